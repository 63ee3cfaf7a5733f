//! What is wrong with a setting, and where.

use std::path::PathBuf;

use crate::wire::quote;

/// Why a configuration file was refused.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}:{line}: {cause}", path.display())]
pub struct ConfigError {
    pub path: PathBuf,
    pub line: usize,
    pub cause: String,
}

/// A key of a TOML document.
#[derive(Clone, Debug, Default)]
pub(super) struct Place {
    /// Such as `profiles.docs.top_k`.
    pub key: String,
    /// In bytes from the start of the text.
    pub offset: usize,
}

#[derive(Debug, thiserror::Error)]
#[error("{}{}{problem}", place.key, if place.key.is_empty() { "" } else { ": " })]
pub(super) struct Fault {
    pub place: Place,
    pub problem: String,
    /// The value is a name, but none of the methods or enum values that the key takes.
    pub unknown_name: bool,
}

impl Place {
    pub fn child(&self, key: &toml_edit::Key) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        let bare = key.chars().all(|letter| letter.is_ascii_alphanumeric() || "_-".contains(letter));
        let shown =
            if bare && (1..=64).contains(&key.len()) { key.get().to_owned() } else { quote(key.get()) };
        Self {
            key: format!("{}{dot}{shown}", self.key),
            offset: key.span().map_or(self.offset, |span| span.start),
        }
    }

    pub fn fault(&self, problem: impl Into<String>) -> Fault {
        Fault { place: self.clone(), problem: problem.into(), unknown_name: false }
    }

    pub fn mistyped(&self, wanted: &str, got: &toml_edit::Item) -> Fault {
        let got = match got.as_value() {
            Some(toml_edit::Value::String(text)) => format!("the string {}", quote(text.value())),
            Some(toml_edit::Value::Integer(number)) => number.value().to_string(),
            Some(toml_edit::Value::Float(number)) => format!("{:?}", number.value()),
            _ => format!("a value of type {}", got.type_name()),
        };
        self.fault(format!("must be {wanted}, got {got}"))
    }

    pub fn unknown_key(&self, key: &str, known: &[impl AsRef<str>]) -> Fault {
        self.fault(format!("unknown key; {}", choices(key, known)))
    }

    pub fn unknown_name(&self, name: &str, known: &[impl AsRef<str>]) -> Fault {
        Fault {
            unknown_name: true,
            ..self.fault(format!("unknown value {}; {}", quote(name), choices(name, known)))
        }
    }
}

/// Names the nearest of `known` to `given`, and then them all.
pub fn choices(given: &str, known: &[impl AsRef<str>]) -> String {
    let given: String = given.to_lowercase().chars().take(64).collect();
    let known: Vec<&str> = known.iter().map(AsRef::as_ref).collect();
    let likeness = |name: &str| {
        strsim::normalized_damerau_levenshtein(&given, name) + strsim::jaro_winkler(&given, name)
    };
    match known.iter().rev().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) => format!("the nearest is {} (of {})", quote(nearest), known.join(", ")),
        None => "none is allowed here".to_owned(),
    }
}
