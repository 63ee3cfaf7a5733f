//! Decodes `Document` messages into flat arrays.

use super::fields::{Fields, Malformed, Value, packed, text};
use super::{Id, Limit, Limits, RequestError};
use crate::engine::{Document, Recent, same_text};

#[derive(Default)]
pub(super) struct Documents<'a> {
    /// Without their signals and embeddings, until `lend` joins them.
    documents: Vec<Document<'a, Id<'a>>>,
    /// By document: how many signals and embedding values are its own.
    sizes: Vec<(usize, usize)>,
    signals: Vec<(&'a str, f64)>,
    embeddings: Vec<f32>,
    /// Kinds and signals' names that are known to be UTF-8. Boxed, as `Fuse` has no use for it.
    names: Option<Box<Recent<'a, &'a str>>>,
}

impl<'a> Documents<'a> {
    /// What a decoded document costs here and in the engine, besides its signals and embedding.
    pub const BYTES_EACH: usize = 200;

    pub fn reserve(&mut self, count: usize) {
        self.documents.reserve(count);
        self.sizes.reserve(count);
        self.signals.reserve(count);
    }

    /// Decodes one more. An error's field is relative to the document.
    pub fn decode(&mut self, bytes: &'a [u8], limits: &Limits) -> Result<(), RequestError> {
        let names = self.names.get_or_insert_default();
        let name = |bytes: &'a [u8], field: &str| {
            limits.check(Limit::IdBytes, bytes.len(), field)?;
            text(bytes).map_err(|malformed| malformed.at(field))
        };
        let (mut document, mut fields) = (Document::new(Id(&[])), Fields(bytes));
        let (first_signal, first_value) = (self.signals.len(), self.embeddings.len());
        while let Some(field) = fields.next().map_err(|malformed| malformed.at(""))? {
            match field {
                (1, Value::Bytes(id)) => {
                    replace_text(&mut document.id.0, id).map_err(|malformed| malformed.at("id"))?
                }
                (2, Value::Bytes(kind)) => document.kind = names.get_or(kind, || name(kind, "kind"))?,
                (3, Value::Bytes(group)) => document.group = name(group, "group")?,
                (4, Value::Varint(tokens)) => document.tokens = Some(tokens as u32),
                (5, Value::Bytes(entry)) => {
                    let (key, value) = signal(entry).map_err(|malformed| malformed.at("signals"))?;
                    let key = names.get_or(key, || name(key, "signals"))?;
                    // In a protobuf map, a key's last value wins.
                    if let Some(known) = self.signals[first_signal..]
                        .iter_mut()
                        .find(|known| same_text(known.0.as_bytes(), key.as_bytes()))
                    {
                        known.1 = value;
                    } else {
                        limits.check(Limit::Signals, self.signals.len() - first_signal + 1, "signals")?;
                        self.signals.push((key, value));
                    }
                }
                (6, Value::Bytes(bytes)) => {
                    let values = packed(bytes).map_err(|malformed| malformed.at("embedding"))?;
                    self.embeddings.extend(values.iter().map(|&value| f32::from_le_bytes(value)));
                }
                (6, Value::Fixed32(value)) => self.embeddings.push(f32::from_le_bytes(value)),
                (1..=6, _) => return Err(Malformed::Encoding.at("")),
                _ => {}
            }
        }
        document.id.check(limits).map_err(|error| error.within("id"))?;
        self.documents.push(document);
        self.sizes.push((self.signals.len() - first_signal, self.embeddings.len() - first_value));
        Ok(())
    }

    /// Gives up the documents, each pointing at its own signals and embedding.
    pub fn lend(&mut self) -> Vec<Document<'_, Id<'_>>> {
        let mut documents: Vec<Document<'_, Id<'_>>> = std::mem::take(&mut self.documents);
        let (mut signals, mut embeddings) = (&self.signals[..], &self.embeddings[..]);
        for (document, &(own_signals, own_values)) in documents.iter_mut().zip(&self.sizes) {
            (document.signals, signals) = signals.split_at(own_signals);
            (document.embedding, embeddings) = embeddings.split_at(own_values);
        }
        documents
    }
}

/// A field's later value replaces an earlier one, which must still have been text.
#[inline(always)]
fn replace_text<'a>(field: &mut &'a [u8], later: &'a [u8]) -> Result<(), Malformed> {
    if !field.is_empty() {
        text(field)?;
    }
    *field = later;
    Ok(())
}

#[inline(always)]
fn signal(entry: &[u8]) -> Result<(&[u8], f64), Malformed> {
    let (mut key, mut value, mut fields) = (&[][..], 0.0, Fields(entry));
    while let Some(field) = fields.next()? {
        match field {
            (1, Value::Bytes(bytes)) => replace_text(&mut key, bytes)?,
            (2, Value::Fixed64(bytes)) => value = f64::from_le_bytes(bytes),
            (1 | 2, _) => return Err(Malformed::Encoding),
            _ => {}
        }
    }
    Ok((key, value))
}
