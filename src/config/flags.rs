//! Parameters given as flags. Each becomes a key of a TOML table, which is read as a profile is.

use anyhow::{Context, Result, anyhow, bail, ensure};
use prost::Message;
use toml_edit::{InlineTable, Item, Value};

use super::fault::{Fault, Place, choices};
use super::params;
use super::profile::reflect;
use crate::proto::{CandidateList, RankRequest};
use crate::wire::quote;

/// One use of a flag.
#[derive(Clone, Debug)]
pub struct Flag {
    /// As typed, such as `--weight bm25=0.3`.
    shown: String,
    /// Where it goes in a request, such as `lists`, `bm25`, `weight`.
    path: Vec<String>,
    value: Value,
}

impl Flag {
    /// A flag that sets the request's `field` to `text`: a number, a name, `NAME:KEY=VALUE,...` or a TOML value.
    pub fn request(field: &str, text: &str) -> Result<Self> {
        let shown = format!("--{} {text}", field.replace('_', "-"));
        let value = if field == "profile" { text.into() } else { value(text).context(shown.clone())? };
        Ok(Self { shown, path: vec![field.to_owned()], value })
    }

    /// The flag `name`, whose `text` is `LIST=VALUE`, for a list's `field`.
    pub fn list(name: &str, field: &str, text: &str) -> Result<Self> {
        let shown = format!("--{name} {text}");
        // A run may be named after a file such as `k1=0.9.run`, and a number holds no equals sign.
        let is_number = !matches!(field, "kind" | "combiner" | "scaling");
        let halves = if is_number { text.rsplit_once('=') } else { text.split_once('=') };
        let (list, text) =
            halves.with_context(|| format!("{shown}: must be NAME=VALUE, where NAME is a list's"))?;
        let value = if field == "kind" { text.into() } else { value(text).context(shown.clone())? };
        Ok(Self { shown, path: ["lists", list, field].map(String::from).into(), value })
    }

    /// `direction` is `lower_is_better` or `higher_is_better`.
    pub fn direction(direction: &str, list: &str) -> Self {
        let shown = format!("--{} {list}", direction.replace('_', "-"));
        Self { shown, path: ["lists", list, "direction"].map(String::from).into(), value: direction.into() }
    }

    /// `KIND=COUNT`.
    pub fn max_per_kind(text: &str) -> Result<Self> {
        let shown = format!("--max-per-kind {text}");
        let (kind, count) = text.rsplit_once('=').with_context(|| format!("{shown}: must be KIND=COUNT"))?;
        Ok(Self { shown, path: vec!["max_per_kind".into(), kind.into()], value: scalar(count) })
    }

    /// `NAME=WEIGHT` or `NAME:KEY=VALUE,...`.
    pub fn signal(text: &str) -> Result<Self> {
        let shown = format!("--signal {text}");
        let (head, last) = text
            .split_once('=')
            .with_context(|| format!("{shown}: must be NAME=WEIGHT or NAME:KEY=VALUE,..."))?;
        let (name, pairs) = match head.rsplit_once(':') {
            Some((name, _)) => (name, text[name.len() + 1..].to_owned()),
            None => (head, format!("weight={last}")),
        };
        let value = table(&pairs).context(shown.clone())?.into();
        Ok(Self { shown, path: vec!["signals".into(), name.into()], value })
    }
}

fn value(text: &str) -> Result<Value> {
    if text.trim_start().starts_with('{') {
        return text
            .trim()
            .parse()
            .map_err(|error: toml_edit::TomlError| anyhow!("is not a TOML value: {}", error.message()));
    }
    Ok(match text.split_once(':') {
        Some((method, pairs)) => InlineTable::from_iter([(method.trim(), table(pairs)?)]).into(),
        None => scalar(text),
    })
}

fn scalar(text: &str) -> Value {
    let text = text.trim();
    let number = text.parse::<i64>().map(Value::from).or_else(|_| text.parse::<f64>().map(Value::from));
    number.ok().or_else(|| text.parse::<bool>().ok().map(Value::from)).unwrap_or_else(|| text.into())
}

/// `KEY=VALUE,...`, where a key may be dotted.
fn table(pairs: &str) -> Result<InlineTable> {
    let mut table = InlineTable::new();
    for pair in pairs.split(',') {
        let (key, text) =
            pair.split_once('=').with_context(|| format!("{} must be KEY=VALUE", quote(pair)))?;
        insert(&mut table, &key.trim().split('.').collect::<Vec<_>>(), scalar(text))?;
    }
    Ok(table)
}

fn insert(mut table: &mut InlineTable, path: &[impl AsRef<str>], value: Value) -> Result<()> {
    const TWICE: &str = "sets a parameter that is already set";
    let [parents @ .., last] = path else { bail!("names no parameter") };
    ensure!(parents.len() < 4, "names no parameter");
    for key in parents {
        table = table.get_or_insert(key.as_ref(), InlineTable::new()).as_inline_table_mut().context(TWICE)?;
    }
    let shown = value.to_string();
    ensure!(table.insert(last.as_ref(), value).is_none_or(|earlier| earlier.to_string() == shown), TWICE);
    Ok(())
}

/// What the flags set. It wins over whatever a request sets.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub params: RankRequest,
}

impl Overrides {
    pub fn new(flags: &[Flag]) -> Result<Self> {
        if flags.is_empty() {
            return Ok(Self::default());
        }
        let read = |table| params::read(&Item::Value(Value::InlineTable(table)), &Place::default(), &[]);
        let mut all = InlineTable::new();
        for Flag { shown, path, value } in flags {
            // Reading each alone as well lets a fault name its flag.
            let mut alone = InlineTable::new();
            for table in [&mut alone, &mut all] {
                insert(table, path, value.clone()).context(shown.clone())?;
            }
            read(alone).map_err(|Fault { place, problem, .. }| {
                match place.key.strip_prefix(&path.join(".")).and_then(|inner| inner.strip_prefix('.')) {
                    Some(inner) => anyhow!("{shown}: {inner}: {problem}"),
                    None => anyhow!("{shown}: {problem}"),
                }
            })?;
        }
        Ok(Self { params: read(all)? })
    }

    /// Fails if a flag names a list that is not among `lists`.
    pub fn check_names<'l>(&self, lists: impl Iterator<Item = &'l CandidateList>) -> Result<()> {
        let known: indexmap::IndexSet<&str> = lists.map(|list| &*list.name).collect();
        if let Some(list) = self.params.lists.iter().find(|list| !known.contains(&*list.name)) {
            let known: Vec<_> = known.into_iter().take(20).collect();
            bail!(
                "a flag names the list {}, and there is none; {}",
                quote(&list.name),
                choices(&list.name, &known)
            );
        }
        Ok(())
    }

    /// `request` with each parameter that a flag sets replaced whole.
    pub fn onto(&self, request: &RankRequest) -> RankRequest {
        let mut lists = request.lists.clone();
        for list in &mut lists {
            if let Some(flags) = self.params.lists.iter().find(|flags| flags.name == list.name) {
                *list = overlay("CandidateList", list, flags);
            }
        }
        RankRequest { lists, ..overlay("RankRequest", request, &self.params) }
    }
}

fn overlay<M: Message + Default + Clone>(name: &str, under: &M, over: &M) -> M {
    if over.encoded_len() == 0 {
        return under.clone();
    }
    let mut message = reflect(name, under);
    reflect(name, over).take_fields().for_each(|(field, value)| message.set_field(&field, value));
    message.transcode_to().expect("the message came from this type")
}
