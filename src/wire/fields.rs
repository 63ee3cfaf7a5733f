//! Walks the fields of a protobuf message without copying them.

use prost::Message;
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::{Reason, RequestError};

#[derive(Clone, Copy)]
pub(super) enum Value<'a> {
    Varint(u64),
    Fixed32([u8; 4]),
    Fixed64([u8; 8]),
    Bytes(&'a [u8]),
    Group,
}

/// The bytes are not protobuf, or not the message expected.
#[derive(Clone, Copy)]
pub(super) enum Malformed {
    Encoding,
    Text,
}

impl From<prost::DecodeError> for Malformed {
    fn from(_: prost::DecodeError) -> Self {
        Self::Encoding
    }
}

impl Malformed {
    #[cold]
    pub fn at(self, field: impl Into<String>) -> RequestError {
        let problem = match self {
            Self::Encoding => {
                "does not decode as rankmeld.v1; check that the stubs come from this server's proto"
            }
            Self::Text => "must be UTF-8; send binary ids as hex or base64",
        };
        RequestError::new(Reason::Malformed, field, problem)
    }
}

/// The unread part of a message.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    /// The next field's number and value.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<(u32, Value<'a>)>, Malformed> {
        let (field, rest) = match *self.0 {
            [] => return Ok(None),
            [key @ 8..0x80, length @ ..0x80, ref rest @ ..] if key & 7 == 2 => {
                let (bytes, rest) = rest.split_at_checked(length.into()).ok_or(Malformed::Encoding)?;
                ((u32::from(key >> 3), Value::Bytes(bytes)), rest)
            }
            [key @ 8..0x80, ref rest @ ..] if key & 7 == 1 => {
                let (bytes, rest) = rest.split_first_chunk().ok_or(Malformed::Encoding)?;
                ((u32::from(key >> 3), Value::Fixed64(*bytes)), rest)
            }
            // One byte or two, with no branch between them: token counts are either.
            [key @ 8..0x80, low, high, ..] if key & 7 == 0 && low & high < 0x80 => {
                let more = low >> 7;
                let value = u64::from(low & 0x7F) | u64::from(high * more) << 7;
                ((u32::from(key >> 3), Value::Varint(value)), &self.0[2 + usize::from(more)..])
            }
            _ => {
                // A copy, so that the fast paths can keep their place in a register.
                let mut rest = *self;
                (rest.next_of_any_form()?, rest.0)
            }
        };
        self.0 = rest;
        Ok(Some(field))
    }

    fn next_of_any_form(&mut self) -> Result<(u32, Value<'a>), Malformed> {
        let (number, wire_type) = decode_key(&mut self.0)?;
        let value = match wire_type {
            WireType::Varint => Value::Varint(decode_varint(&mut self.0)?),
            WireType::ThirtyTwoBit => Value::Fixed32(self.array()?),
            WireType::SixtyFourBit => Value::Fixed64(self.array()?),
            WireType::LengthDelimited => {
                let length = usize::try_from(decode_varint(&mut self.0)?).unwrap_or(usize::MAX);
                Value::Bytes(self.0.split_off(..length).ok_or(Malformed::Encoding)?)
            }
            WireType::StartGroup | WireType::EndGroup => {
                skip_field(wire_type, number, &mut self.0, DecodeContext::default())?;
                Value::Group
            }
        };
        Ok((number, value))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (bytes, rest) = self.0.split_first_chunk().ok_or(Malformed::Encoding)?;
        self.0 = rest;
        Ok(*bytes)
    }

    /// Has prost merge into `message` what was read since `before`.
    pub fn merge_since(self, before: Self, message: &mut impl Message) -> Result<(), Malformed> {
        Ok(message.merge(&before.0[..before.0.len() - self.0.len()])?)
    }
}

#[inline]
pub(super) fn text(bytes: &[u8]) -> Result<&str, Malformed> {
    std::str::from_utf8(bytes).map_err(|_| Malformed::Text)
}

/// The elements of a packed field of fixed width.
pub(super) fn packed<const N: usize>(bytes: &[u8]) -> Result<&[[u8; N]], Malformed> {
    match bytes.as_chunks() {
        (elements, []) => Ok(elements),
        _ => Err(Malformed::Encoding),
    }
}
