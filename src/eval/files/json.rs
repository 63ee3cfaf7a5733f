//! Parses `{query: {document: number}}` without building a tree, keeping the order and any repeated key.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, Visitor};

use super::FileError;
use super::text::{Block, is_comment, trim};

/// Takes a query, a document and its number, or says why not.
type Each<'e> = dyn FnMut(&str, &str, f64) -> Result<(), String> + 'e;

/// Reads one object, or several in a row as JSON Lines has them.
pub(super) fn read_nested(mut block: Block, each: &mut Each<'_>) -> Result<(), FileError> {
    blank_comments(&mut block)?;
    let mut parser = serde_json::Deserializer::from_str(block.text()?);
    while parser.end().is_err() {
        Object { query: None, each }.deserialize(&mut parser).map_err(|error| located(&error, block.line))?;
    }
    Ok(())
}

/// No line of JSON starts with `#` or `//`, so such a line is a comment. Its newline stays, to keep the count.
pub(super) fn blank_comments(block: &mut Block) -> Result<(), FileError> {
    let (mut start, mut blanks) = (0, Vec::new());
    for line in block.text()?.split('\n') {
        if is_comment(trim(line)) {
            blanks.push(start..start + line.len());
        } else if line.starts_with('\u{feff}') {
            blanks.push(start..start + '\u{feff}'.len_utf8());
        }
        start += line.len() + 1;
    }
    blanks.into_iter().for_each(|range| block.bytes[range].fill(b' '));
    Ok(())
}

/// Places an error in JSON that began on `first_line`.
pub(super) fn located(error: &serde_json::Error, first_line: usize) -> FileError {
    let message = error.to_string();
    let cause = message.rsplit_once(" at line ").map_or(&*message, |(cause, _)| cause);
    let cause: String =
        cause.chars().take(200).map(|letter| if letter.is_control() { ' ' } else { letter }).collect();
    let cause = cause.replace("expected value", "expected a value (NaN and Infinity are none)");
    let verdict = if error.is_eof() { "the JSON is cut off" } else { "bad JSON" };
    FileError::new(
        first_line + error.line().saturating_sub(1),
        format!("{verdict} at column {}: {cause}", error.column()),
    )
}

#[derive(Deserialize)]
struct Key<'t>(#[serde(borrow)] Cow<'t, str>);

/// The outer object, or with a `query` an inner one.
struct Object<'o, 'e> {
    query: Option<&'o str>,
    each: &'o mut Each<'e>,
}

impl<'t> DeserializeSeed<'t> for Object<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'t>>(self, parser: D) -> Result<(), D::Error> {
        parser.deserialize_map(self)
    }
}

impl<'t> Visitor<'t> for Object<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object, as in {query: {document: number}}")
    }

    fn visit_map<M: MapAccess<'t>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(Key(key)) = map.next_key()? {
            match self.query {
                None => map.next_value_seed(Object { query: Some(&key), each: self.each })?,
                Some(query) => (self.each)(query, &key, map.next_value()?).map_err(M::Error::custom)?,
            }
        }
        Ok(())
    }
}
