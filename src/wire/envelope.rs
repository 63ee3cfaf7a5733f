//! The messages of a stream, which wrap a request or an answer. `Fuse` and `Rank` wrap theirs alike.

use bytes::Bytes;
use prost::Message;

use super::encode::Writer;
use super::fields::{Fields, Malformed, Value, text};
use super::{Limit, Limits, RequestError};
use crate::proto::QueryError;

/// A `FuseStreamRequest` or a `RankStreamRequest`, with its request still encoded.
#[derive(Debug)]
pub struct Envelope {
    pub query_id: String,
    /// An error here fails this query alone.
    pub request: Result<Bytes, RequestError>,
    pub more: bool,
    pub quiet: bool,
}

impl Envelope {
    /// Fails only if there is no telling which query the message belongs to.
    pub fn decode(message: &Bytes, limits: &Limits) -> Result<Self, RequestError> {
        let (mut query_id, mut more, mut quiet, mut sound) = (None, false, false, true);
        // A message field that occurs twice is merged, which for its bytes means joined.
        let (mut request, mut joined): (&[u8], _) = (&[], Vec::new());
        let mut fields = Fields(message);
        loop {
            match fields.next() {
                Ok(None) => break,
                Ok(Some((1, Value::Bytes(id)))) => {
                    query_id = Some(text(id).map_err(|cause| cause.at("query_id"))?)
                }
                Ok(Some((2, Value::Bytes(bytes)))) if request.is_empty() => request = bytes,
                Ok(Some((2, Value::Bytes(bytes)))) => {
                    // A piece that ends mid-field must not be completed by the next one.
                    sound &= is_whole(bytes) && (!joined.is_empty() || is_whole(request));
                    if joined.is_empty() {
                        joined.extend(request);
                    }
                    joined.extend(bytes);
                }
                Ok(Some((3, Value::Varint(flag)))) => more = flag != 0,
                Ok(Some((4, Value::Varint(flag)))) => quiet = flag != 0,
                Ok(Some((1, _))) => return Err(Malformed::Encoding.at("query_id")),
                Ok(Some((2..=4, _))) => sound = false,
                Ok(Some(_)) => {}
                Err(cause) if query_id.is_none() => return Err(cause.at("query_id")),
                Err(_) => {
                    sound = false;
                    break;
                }
            }
        }
        let query_id = query_id.unwrap_or_default();
        let request = match limits.check(Limit::IdBytes, query_id.len(), "query_id") {
            Err(error) => Err(error),
            Ok(()) if !sound => Err(Malformed::Encoding.at("request")),
            Ok(()) if joined.is_empty() => Ok(message.slice_ref(request)),
            Ok(()) => Ok(joined.into()),
        };
        Ok(Self { query_id: query_id.to_owned(), request, more, quiet })
    }

    /// Encodes a stream response around the answer that `answer` appends.
    pub fn answer(
        query_id: &str,
        provisional: bool,
        messages: usize,
        answer: impl FnOnce(&mut Vec<u8>) -> Result<(), RequestError>,
    ) -> Result<Vec<u8>, RequestError> {
        let mut out = heading(query_id, provisional, messages);
        Writer(&mut out).message(4, |writer| answer(writer.0))?;
        Ok(out)
    }

    /// Encodes a stream response that fails a query.
    pub fn error(query_id: &str, messages: usize, error: &QueryError) -> Vec<u8> {
        let mut out = heading(query_id, false, messages);
        Writer(&mut out).message(5, |writer| writer.0.extend(error.encode_to_vec()));
        out
    }
}

fn heading(query_id: &str, provisional: bool, messages: usize) -> Vec<u8> {
    let mut out = Vec::with_capacity(query_id.len() + 512);
    let mut writer = Writer(&mut out);
    writer.text(1, query_id);
    writer.integer(2, provisional.into());
    writer.integer(3, messages as u64);
    out
}

fn is_whole(message: &[u8]) -> bool {
    let mut fields = Fields(message);
    std::iter::from_fn(|| fields.next().transpose()).all(|field| field.is_ok())
}
