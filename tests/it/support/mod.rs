//! Starts the real binary and talks to it.

mod client;
mod server;

pub use client::{Client, Fault, from_json, piece};
pub use server::{Server, eventually};

use serde_json::{Value, json};

/// The elements of an array; none if the field is unset.
pub fn items(array: &Value) -> &[Value] {
    array.as_array().map_or(&[], |items| items)
}

pub fn ids(answer: &Value) -> Vec<String> {
    items(&answer["results"]).iter().map(|result| result["id"].as_str().unwrap().to_owned()).collect()
}

pub fn scores(answer: &Value) -> Vec<f64> {
    items(&answer["results"]).iter().map(|result| result["score"].as_f64().unwrap()).collect()
}

/// A request of one unscored list.
pub fn listing(name: &str, ids: impl IntoIterator<Item = impl ToString>) -> Value {
    json!({"lists": [{"name": name, "ids": ids.into_iter().map(|id| id.to_string()).collect::<Value>()}]})
}
