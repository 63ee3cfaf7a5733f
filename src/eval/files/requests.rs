//! Stream requests in protobuf's JSON form, as grpcurl sends them.

use std::collections::HashMap;
use std::io::Read;

use prost::Message;
use prost_reflect::DynamicMessage;
use rayon::prelude::*;
use serde_json::value::RawValue;

use super::FileError;
use super::json::{blank_comments, located};
use super::text::{Blocks, count_lines};
use crate::proto;
use crate::wire::{Envelope, Limit, Limits, Request, Rpc, Unmetered, quote};

/// One query's messages.
#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub query_id: String,
    /// Each encoded request, with the line on which it starts.
    messages: Vec<(usize, bytes::Bytes)>,
}

impl Recorded {
    /// Merges the messages as the server does.
    pub fn decode(&self, rpc: Rpc) -> Result<Request<'_>, FileError> {
        let (mut request, limits) = (Request::default(), unlimited());
        for (line, message) in &self.messages {
            let refused = |error| FileError::new(*line, format!("query {}: {error}", quote(&self.query_id)));
            request.read(message, rpc, &limits, &Unmetered).map_err(refused)?;
        }
        Ok(request)
    }

    pub fn line(&self) -> usize {
        self.messages.first().map_or(1, |(line, _)| *line)
    }
}

/// The limits guard a shared server, and a file has the process to itself.
fn unlimited() -> Limits {
    let mut limits = Limits::default();
    Limit::ALL.iter().for_each(|&limit| limits[limit] = u32::MAX.into());
    limits
}

/// Reads `RankStreamRequest`s or `FuseStreamRequest`s, one after another or in an array, and groups them
/// into queries, in order of first appearance. The end of the file ends every open query.
pub fn read_requests(input: impl Read + Send) -> Result<Vec<Recorded>, FileError> {
    let (first, rest) = Blocks::open(input, "requests")?;
    let mut block = rest.join(first)?;
    blank_comments(&mut block)?;
    let text = block.text()?;
    let values: Result<Vec<&RawValue>, _> = if text.trim_ascii_start().starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    };
    let (mut line, mut counted) = (block.line, 0);
    let with_line = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        line += count_lines(&block.bytes[std::mem::replace(&mut counted, start)..start]);
        (line, &text[start..start + value.get().len()])
    };
    let values: Vec<_> =
        values.map_err(|error| located(&error, block.line))?.into_iter().map(with_line).collect();
    let envelopes: Vec<_> = values.par_iter().map(|&(line, json)| encode(line, json)).collect();

    let (mut queries, mut open) = (Vec::new(), HashMap::new());
    for (envelope, &(line, _)) in envelopes.into_iter().zip(&values) {
        let Envelope { query_id, request, more, .. } = envelope?;
        let at = open.remove(&query_id).unwrap_or_else(|| {
            queries.push(Recorded { query_id: query_id.clone(), messages: Vec::new() });
            queries.len() - 1
        });
        queries[at].messages.push((line, request.map_err(|error| FileError::new(line, error.to_string()))?));
        if more {
            open.insert(query_id, at);
        }
    }
    if queries.is_empty() { Err(FileError::new(1, "the file holds no requests")) } else { Ok(queries) }
}

fn encode(line: usize, json: &str) -> Result<Envelope, FileError> {
    let parser = &mut serde_json::Deserializer::from_str(json);
    let message =
        DynamicMessage::deserialize(proto::message("RankStreamRequest"), parser).map_err(|error| {
            let mut error = located(&error, line);
            if error.cause.contains("unrecognized field") {
                error.cause += "; a request is {\"query_id\": ..., \"request\": {\"lists\": [...]}}";
            }
            error
        })?;
    Envelope::decode(&message.encode_to_vec().into(), &unlimited())
        .map_err(|error| FileError::new(line, error.to_string()))
}
