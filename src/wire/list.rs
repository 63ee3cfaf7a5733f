//! Decodes one `CandidateList`.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};

use super::fields::{Fields, Malformed, Value, packed, text};
use super::{Limit, Limits, Reason, RequestError};
use crate::engine::{is_ascii, same_text};
use crate::proto;

/// An id, borrowed from a message. Its bytes are UTF-8, and order it.
#[derive(Clone, Copy, Debug, Eq)]
pub struct Id<'a>(pub &'a [u8]);

impl PartialEq for Id<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        same_text(self.0, other.0)
    }
}

impl Ord for Id<'_> {
    /// Eight bytes mostly decide, with no call to `memcmp`.
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        let start = |id: &Self| id.0.first_chunk().map(|&bytes| u64::from_be_bytes(bytes));
        match (start(self), start(other)) {
            (Some(a), Some(b)) if a != b => a.cmp(&b),
            _ => self.0.cmp(other.0),
        }
    }
}

impl PartialOrd for Id<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for Id<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write(self.0);
    }
}

impl fmt::Display for Id<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        String::from_utf8_lossy(self.0).fmt(out)
    }
}

impl Id<'_> {
    /// The error's field is empty, for the caller to fill.
    #[inline(always)]
    pub(super) fn check(self, limits: &Limits) -> Result<(), RequestError> {
        if self.0.is_empty() {
            return Err(RequestError::new(
                Reason::EmptyId,
                "",
                "must not be empty; give every document an id",
            ));
        }
        limits.check(Limit::IdBytes, self.0.len(), "")?;
        if !is_ascii(self.0) {
            text(self.0).map_err(|malformed| malformed.at(""))?;
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Candidates<'a> {
    pub ids: Vec<Id<'a>>,
    pub scores: Vec<f64>,
}

/// A list, or on a stream a piece of one.
#[derive(Default)]
pub(super) struct Piece<'a> {
    /// Everything but the ids and scores.
    pub settings: proto::CandidateList,
    pub candidates: Candidates<'a>,
    /// Some id may be empty, too long or not UTF-8.
    suspect: bool,
}

pub(super) enum PieceError {
    Malformed(Malformed),
    TooManyCandidates,
}

impl From<Malformed> for PieceError {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}

/// The key of `ids`: field 2, length-delimited.
const ID_KEY: u8 = 0x12;

impl<'a> Piece<'a> {
    /// Stores no more than `room` ids, and as many scores.
    pub fn decode(bytes: &'a [u8], room: usize, limits: &Limits) -> Result<Self, PieceError> {
        let (mut piece, mut fields) = (Self::default(), Fields(bytes));
        loop {
            piece.read_short_ids(&mut fields, room, limits);
            let before = fields;
            let Candidates { ids, scores } = &mut piece.candidates;
            match fields.next()? {
                None => return Ok(piece),
                Some((2, Value::Bytes(_))) if ids.len() >= room => return Err(PieceError::TooManyCandidates),
                Some((2, Value::Bytes(id))) => {
                    piece.suspect = piece.suspect || Id(id).check(limits).is_err();
                    ids.push(Id(id));
                }
                Some((3, Value::Bytes(bytes))) if scores.len() + bytes.len() / 8 <= room => {
                    scores.extend(packed(bytes)?.iter().map(|&score| f64::from_le_bytes(score)));
                }
                Some((3, Value::Fixed64(score))) if scores.len() < room => {
                    scores.push(f64::from_le_bytes(score))
                }
                Some((3, Value::Bytes(_) | Value::Fixed64(_))) => return Err(PieceError::TooManyCandidates),
                Some(_) => fields.merge_since(before, &mut piece.settings)?,
            }
        }
    }

    /// Reads a run of ids of 1 to 127 bytes, which is nearly all of a usual request.
    #[inline]
    fn read_short_ids(&mut self, fields: &mut Fields<'a>, room: usize, limits: &Limits) {
        let (run, mut rest) = (fields.0, fields.0);
        let [ID_KEY, first_length @ 1..0x80, ..] = *run else { return };
        let ids = &mut self.candidates.ids;
        if ids.is_empty() {
            ids.reserve((run.len() / (usize::from(first_length) + 2)).min(room));
        }
        let longest = limits[Limit::IdBytes].min(0x7F) as u8;
        while let [ID_KEY, length, tail @ ..] = rest
            && (1..=longest).contains(length)
            && ids.len() < room
            && let Some((id, tail)) = tail.split_at_checked(usize::from(*length))
        {
            ids.push(Id(id));
            rest = tail;
        }
        // The keys and lengths between the ids are ASCII, so the run is UTF-8 exactly when each id is.
        self.suspect |= simdutf8::basic::from_utf8(&run[..run.len() - rest.len()]).is_err();
        fields.0 = rest;
    }

    /// Checks the ids, of which the first is number `first` in its list, and the names.
    pub fn check(&self, first: usize, limits: &Limits) -> Result<(), RequestError> {
        limits.check(Limit::IdBytes, self.settings.name.len(), "name")?;
        limits.check(Limit::IdBytes, self.settings.kind.len(), "kind")?;
        if self.suspect {
            for (id, index) in self.candidates.ids.iter().zip(first..) {
                id.check(limits).map_err(|error| error.within(&format!("ids[{index}]")))?;
            }
        }
        Ok(())
    }
}
