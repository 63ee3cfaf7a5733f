//! Reads ranking parameters from TOML. The contract's descriptor gives the names and types, and [`Plan`] the
//! rules, so neither is written twice.

use std::collections::{BTreeMap, HashMap, HashSet};

use prost_reflect::{
    DynamicMessage, EnumDescriptor, FieldDescriptor, Kind, MapKey, MessageDescriptor, Value,
};
use toml_edit::{Item, Key};

use super::fault::{Fault, Place};
use crate::proto::{self, RankRequest};
use crate::wire::{Plan, quote};

/// The fields that belong to one query, and so to no profile.
pub(super) const PER_QUERY: &[&str] = &["profile", "documents", "offset", "explain", "ids", "scores"];

/// Reads and validates the table `item` as a `RankRequest` without the `barred` fields.
pub(super) fn read(item: &Item, place: &Place, barred: &[&str]) -> Result<RankRequest, Fault> {
    let mut reader = Reader { barred, places: BTreeMap::new() };
    let message = reader.message(&proto::message("RankRequest"), item, place, "")?;
    let request = message.transcode_to().expect("the message was built from this type's descriptor");
    if let Err(error) = Plan::new(&request) {
        // A required field has no key of its own, so its fault lies with the nearest table around it.
        let around = |field: &str| {
            error.field.strip_prefix(field).filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        let nearest = reader.places.iter().rev().find_map(|(field, place)| Some((place, around(field)?)));
        let (place, rest) = nearest.unwrap_or((place, ""));
        return Err(Place { key: format!("{}{rest}", place.key), ..*place }.fault(error.problem));
    }
    Ok(request)
}

/// The entries of a table, however it is written.
pub(super) fn entries<'t>(item: &'t Item, place: &Place) -> Result<Vec<(&'t Key, &'t Item)>, Fault> {
    let table = item.as_table_like().ok_or_else(|| place.mistyped("a table", item))?;
    Ok(table.iter().filter_map(|(key, _)| table.get_key_value(key)).collect())
}

/// An enum's values without their prefix, in lower case: `per_kind` for `NORMALIZATION_PER_KIND`.
pub(super) fn short_names(values: &EnumDescriptor) -> Vec<(String, i32)> {
    let prefix = values.default_value().name().trim_end_matches("UNSPECIFIED").len();
    let named = values.values().filter(|value| value.number() != 0);
    named.map(|value| (value.name()[prefix..].to_lowercase(), value.number())).collect()
}

/// Whether the message is one choice among methods, as `Fusion` is.
pub(super) fn is_choice(message: &MessageDescriptor) -> bool {
    message.oneofs().any(|oneof| oneof.name() == "method")
}

struct Reader<'b> {
    barred: &'b [&'b str],
    /// Where each field was set, by its path in the request, such as `lists[1].weight`.
    places: BTreeMap<String, Place>,
}

impl Reader<'_> {
    fn message(
        &mut self,
        shape: &MessageDescriptor,
        item: &Item,
        place: &Place,
        path: &str,
    ) -> Result<DynamicMessage, Fault> {
        let fields: Vec<_> = shape.fields().filter(|field| !self.barred.contains(&field.name())).collect();
        let names: Vec<_> = fields.iter().map(FieldDescriptor::name).collect();
        let mut message = DynamicMessage::new(shape.clone());
        let method = |name: &str| {
            let found = fields.iter().find(|field| field.name().eq_ignore_ascii_case(name));
            found.ok_or_else(|| place.unknown_name(name, &names))
        };
        if is_choice(shape) {
            if let Some(name) = item.as_str() {
                let field = method(name)?;
                message.set_field(field, Value::default_value_for_field(field));
                return Ok(message);
            }
            match item.as_table_like().map(|table| table.len()) {
                Some(1) => {}
                Some(_) => return Err(place.fault(format!("must name one method of {}", names.join(", ")))),
                None => return Err(place.mistyped("a method's name, or a table of one method", item)),
            }
        }
        for (key, item) in entries(item, place)? {
            let inner = place.child(key);
            let field = match fields.iter().find(|field| field.name() == key.get()) {
                Some(field) => field,
                None if is_choice(shape) => method(key)?,
                None if shape.get_field_by_name(key).is_some() => {
                    let owner = if key.get() == "lists" { "a profile" } else { "each request" };
                    return Err(inner.fault(format!("cannot be set here; it belongs to {owner}")));
                }
                None => return Err(inner.unknown_key(key, &names)),
            };
            let path = format!("{path}{}{}", if path.is_empty() { "" } else { "." }, field.name());
            message.set_field(field, self.field(field, item, &inner, &path)?);
            self.places.insert(path, inner);
        }
        Ok(message)
    }

    fn field(
        &mut self,
        field: &FieldDescriptor,
        item: &Item,
        place: &Place,
        path: &str,
    ) -> Result<Value, Fault> {
        match field.kind() {
            Kind::Message(entry) if field.is_map() => {
                let mut map = HashMap::new();
                for (key, item) in entries(item, place)? {
                    let value = self.field(&entry.map_entry_value_field(), item, &place.child(key), path)?;
                    map.insert(MapKey::String(key.get().to_owned()), value);
                }
                Ok(Value::Map(map))
            }
            Kind::Message(shape) if field.is_list() => self.named(&shape, item, place, path).map(Value::List),
            Kind::Message(shape) => self.message(&shape, item, place, path).map(Value::Message),
            kind => scalar(&kind, item, place),
        }
    }

    /// Lists and signals: a table of them by name, or an array of tables that each hold a `name`.
    fn named(
        &mut self,
        shape: &MessageDescriptor,
        item: &Item,
        place: &Place,
        path: &str,
    ) -> Result<Vec<Value>, Fault> {
        let element = |(at, item): (usize, Item)| {
            let offset = item.span().map_or(place.offset, |span| span.start);
            (None, item, Place { key: format!("{}[{at}]", place.key), offset })
        };
        let members: Vec<(Option<&str>, Item, Place)> = if let Some(tables) = item.as_array_of_tables() {
            tables.iter().cloned().map(Item::Table).enumerate().map(element).collect()
        } else if let Some(values) = item.as_array() {
            values.iter().cloned().map(Item::Value).enumerate().map(element).collect()
        } else {
            let by_name = entries(item, place)?.into_iter();
            by_name.map(|(key, item)| (Some(key.get()), item.clone(), place.child(key))).collect()
        };
        let (mut messages, mut seen) = (Vec::new(), HashSet::new());
        for (at, (key, item, place)) in members.into_iter().enumerate() {
            let path = format!("{path}[{at}]");
            let mut message = self.message(shape, &item, &place, &path)?;
            let own = item.get("name").and_then(Item::as_str);
            let name = match (key, own) {
                (Some(key), Some(own)) if key != own => {
                    return Err(
                        place.fault(format!("is named by its key, but also {}; remove name", quote(own)))
                    );
                }
                _ => {
                    key.or(own).filter(|name| !name.is_empty()).ok_or_else(|| place.fault("needs a name"))?
                }
            };
            if !seen.insert(name.to_owned()) {
                return Err(
                    place.fault(format!("{} is also an earlier one's name; give each its own", quote(name)))
                );
            }
            message.set_field_by_name("name", Value::String(name.to_owned()));
            messages.push(Value::Message(message));
            self.places.insert(path, place);
        }
        Ok(messages)
    }
}

fn scalar(kind: &Kind, item: &Item, place: &Place) -> Result<Value, Fault> {
    let (value, wanted) = match kind {
        Kind::Double => {
            (item.as_float().or(item.as_integer().map(|whole| whole as f64)).map(Value::F64), "a number")
        }
        Kind::Uint32 => (
            item.as_integer().and_then(|whole| whole.try_into().ok()).map(Value::U32),
            "a whole number from 0 to 4294967295",
        ),
        Kind::Bool => (item.as_bool().map(Value::Bool), "true or false"),
        Kind::Enum(values) => {
            (item.as_str().map(|name| enum_value(values, name, place)).transpose()?, "a name in quotes")
        }
        _ => (item.as_str().map(|text| Value::String(text.to_owned())), "a string"),
    };
    value.ok_or_else(|| place.mistyped(wanted, item))
}

fn enum_value(values: &EnumDescriptor, name: &str, place: &Place) -> Result<Value, Fault> {
    let short = short_names(values);
    let full = values.get_value_by_name(&name.to_ascii_uppercase()).map(|value| value.number());
    let number = short.iter().find(|(short, _)| short.eq_ignore_ascii_case(name)).map(|&(_, number)| number);
    let unknown = || place.unknown_name(name, &short.iter().map(|(short, _)| short).collect::<Vec<_>>());
    number.or(full).map(Value::EnumNumber).ok_or_else(unknown)
}
