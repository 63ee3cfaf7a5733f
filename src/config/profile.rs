//! Writes parameters out again, under the names that `params` reads.

use indexmap::IndexMap;
use prost::Message;
use prost_reflect::{DynamicMessage, FieldDescriptor, Kind, ReflectMessage, Value};
use toml_edit::{DocumentMut, InlineTable, Item, Table};

use super::params::{PER_QUERY, is_choice, short_names};
use crate::proto::{self, CandidateList, RankRequest};

/// `message`, whose type is the contract's `name`, with its fields open to be read by name.
pub(super) fn reflect(name: &str, message: &impl Message) -> DynamicMessage {
    DynamicMessage::decode(proto::message(name), &*message.encode_to_vec())
        .expect("the name is that of the message's type")
}

/// The names of the fields that `message`, of the contract's type `name`, sets.
pub fn set_fields(name: &str, message: &impl Message) -> Vec<String> {
    reflect(name, message).fields().map(|(field, _)| field.name().to_owned()).collect()
}

/// The profile that holds what all of `requests` agree on. It names its lists only if they all have names.
pub fn common_profile(requests: &[RankRequest]) -> RankRequest {
    let mut lists = IndexMap::<&str, Vec<&CandidateList>>::new();
    for list in requests.iter().flat_map(|request| &request.lists) {
        lists.entry(&list.name).or_default().push(list);
    }
    if lists.contains_key("") {
        lists.clear();
    }
    let lists = lists.into_values().map(|same_name| common("CandidateList", same_name)).collect();
    RankRequest { lists, ..common("RankRequest", requests.iter().collect()) }
}

fn common<M: Message + Default + PartialEq>(name: &str, mut messages: Vec<&M>) -> M {
    messages.dedup();
    let messages: Vec<_> = messages.into_iter().map(|message| reflect(name, message)).collect();
    let mut agreed = DynamicMessage::new(proto::message(name));
    for (field, value) in messages.iter().take(1).flat_map(DynamicMessage::fields) {
        let same = |other: &DynamicMessage| other.has_field(&field) && *other.get_field(&field) == *value;
        if !PER_QUERY.contains(&field.name()) && messages.iter().all(same) {
            agreed.set_field(&field, value.clone());
        }
    }
    agreed.transcode_to().expect("the message was built from this type's descriptor")
}

/// The TOML of `[profiles.NAME]` and the tables under it.
pub fn profile_toml(name: &str, profile: &RankRequest) -> String {
    let mut document = DocumentMut::new();
    document["profiles"] = by_name([(name.to_owned(), table(&reflect("RankRequest", profile)))]);
    document.to_string().trim_start().to_owned()
}

fn by_name(tables: impl IntoIterator<Item = (String, Table)>) -> Item {
    let mut parent = Table::from_iter(tables.into_iter().map(|(name, table)| (name, Item::Table(table))));
    parent.set_implicit(true);
    Item::Table(parent)
}

fn table(message: &DynamicMessage) -> Table {
    let named = |member: &DynamicMessage| {
        let name = member.get_field_by_name("name").and_then(|name| name.as_str().map(str::to_owned));
        (name.unwrap_or_default(), table(member))
    };
    let item = |field: &FieldDescriptor, value: &Value| match value {
        Value::List(members) => by_name(members.iter().filter_map(Value::as_message).map(named)),
        value => Item::Value(toml(field, value)),
    };
    let fields = message.fields().filter(|(field, _)| field.name() != "name");
    fields.map(|(field, value)| (field.name().to_owned(), item(&field, value))).collect()
}

fn inline(message: &DynamicMessage) -> InlineTable {
    message.fields().map(|(field, value)| (field.name().to_owned(), toml(&field, value))).collect()
}

fn toml(field: &FieldDescriptor, value: &Value) -> toml_edit::Value {
    match (value, field.kind()) {
        (Value::F64(number), _) => (*number).into(),
        (Value::U32(number), _) => i64::from(*number).into(),
        (Value::Bool(flag), _) => (*flag).into(),
        (Value::EnumNumber(number), Kind::Enum(values)) => {
            short_names(&values).into_iter().find(|known| known.1 == *number).unwrap_or_default().0.into()
        }
        (Value::Map(map), _) => {
            let entries =
                map.iter().map(|(key, value)| (key.as_str().unwrap_or_default(), toml(field, value)));
            let mut table: InlineTable = entries.collect();
            table.sort_values();
            table.into()
        }
        (Value::Message(message), _) => match message.fields().next() {
            Some((method, params))
                if is_choice(&message.descriptor()) && params.is_default(&method.kind()) =>
            {
                method.name().into()
            }
            _ => inline(message).into(),
        },
        (other, _) => other.as_str().unwrap_or_default().into(),
    }
}
