//! Decodes a query: one `FuseRequest` or `RankRequest`, or the several of a streamed query, merged.

use super::documents::Documents;
use super::fields::{Fields, Value};
use super::list::{Candidates, Piece, PieceError};
use super::{Id, Limit, Limits, Meter, Reason, RequestError, inherit, quote};
use crate::engine::Document;
use crate::proto::RankRequest;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Rpc {
    Fuse,
    Rank,
}

impl Rpc {
    /// A `FuseRequest` is the first eight fields of a `RankRequest`.
    fn has_field(self, number: u32) -> bool {
        self == Self::Rank || number <= 8
    }
}

/// A query without its candidates and documents: enough to check its next message.
#[derive(Clone, Debug, Default)]
pub struct Outline {
    /// The parameters, and each list's settings.
    pub params: RankRequest,
    /// By list: how many ids it has.
    sizes: Vec<usize>,
    /// Counts a score with no id as a candidate too.
    pub candidates: usize,
    pub documents: usize,
    pub messages: usize,
}

/// A query, borrowed from its messages.
#[derive(Default)]
pub struct Request<'a> {
    pub outline: Outline,
    pub(super) lists: Vec<Candidates<'a>>,
    pub(super) documents: Documents<'a>,
}

/// The parts of a request, as the engine takes them.
pub struct Parts<'r> {
    pub params: &'r RankRequest,
    /// By list: its ids and scores.
    pub candidates: Vec<(&'r [Id<'r>], &'r [f64])>,
    pub documents: Vec<Document<'r, Id<'r>>>,
}

impl<'a> Request<'a> {
    /// Adds a message to the query.
    pub fn read(
        &mut self,
        message: &'a [u8],
        rpc: Rpc,
        limits: &Limits,
        meter: &dyn Meter,
    ) -> Result<(), RequestError> {
        self.count_first(message, rpc, limits, meter)?;
        let (mut params, mut fields) = (RankRequest::default(), Fields(message));
        // Which lists this message has named so far.
        let mut named = Vec::new();
        loop {
            let before = fields;
            match fields.next().map_err(|malformed| malformed.at("request"))? {
                None => break,
                Some((number, _)) if !rpc.has_field(number) => {}
                Some((1, Value::Bytes(list))) => self.read_list(list, &mut named, limits)?,
                Some((9, Value::Bytes(document))) => {
                    let at = self.outline.documents;
                    self.documents
                        .decode(document, limits)
                        .map_err(|error| error.within(&format!("documents[{at}]")))?;
                    self.outline.documents += 1;
                }
                Some((number, _)) => {
                    fields
                        .merge_since(before, &mut params)
                        .map_err(|malformed| malformed.at(field_name(number)))?;
                }
            }
        }
        check_names(&params, limits)?;
        self.outline.messages += 1;
        if self.outline.messages > 1 {
            return inherit::check_params(&self.outline.params, &params);
        }
        params.lists = std::mem::take(&mut self.outline.params.lists);
        self.outline.params = params;
        Ok(())
    }

    /// Counts what is small on the wire and large in memory, before any of it is stored.
    fn count_first(
        &mut self,
        message: &[u8],
        rpc: Rpc,
        limits: &Limits,
        meter: &dyn Meter,
    ) -> Result<(), RequestError> {
        let (mut lists, mut documents, mut signals, mut caps) = (0, 0, 0, 0);
        let (mut list_bytes, mut document_bytes, mut fields) = (0, 0, Fields(message));
        while let Some((number, value)) = fields.next().map_err(|malformed| malformed.at("request"))? {
            let (Value::Bytes(bytes), true) = (value, rpc.has_field(number)) else { continue };
            match number {
                1 => (lists, list_bytes) = (lists + 1, list_bytes + bytes.len()),
                9 => (documents, document_bytes) = (documents + 1, document_bytes + bytes.len()),
                11 => signals += 1,
                15 => caps += 1,
                _ => {}
            }
        }
        limits.check(Limit::Lists, lists, "lists")?;
        limits.check(Limit::Documents, self.outline.documents + documents, "documents")?;
        limits.check(Limit::Signals, signals, "signals")?;
        limits.check(Limit::KindCaps, caps, "max_per_kind")?;
        let ids = (list_bytes / 8).min(limits.size(Limit::Candidates));
        self.reserve(ids, documents, document_bytes, meter)
    }

    /// Asks for the memory that decoding will take.
    pub(super) fn reserve(
        &mut self,
        ids: usize,
        documents: usize,
        document_bytes: usize,
        meter: &dyn Meter,
    ) -> Result<(), RequestError> {
        meter.reserve(
            ids * size_of::<(Id<'_>, f64)>() + documents * Documents::BYTES_EACH + 2 * document_bytes,
        )?;
        self.documents.reserve(documents);
        Ok(())
    }

    fn read_list(
        &mut self,
        bytes: &'a [u8],
        named: &mut Vec<usize>,
        limits: &Limits,
    ) -> Result<(), RequestError> {
        let Outline { params, sizes, candidates, .. } = &mut self.outline;
        let new = params.lists.len();
        let room = limits.size(Limit::Candidates).saturating_sub(*candidates);
        let piece = Piece::decode(bytes, room, limits).map_err(|error| match error {
            PieceError::Malformed(malformed) => malformed.at(format!("lists[{}]", place_of(bytes, params))),
            PieceError::TooManyCandidates => limits.exceeded(Limit::Candidates, None, "lists"),
        })?;
        let name = &piece.settings.name;
        let at = find(name, params).unwrap_or(new);
        if named.contains(&at) {
            let problem = format!("{} is also the name of lists[{at}]; give each list its own", quote(name));
            return Err(RequestError::new(Reason::DuplicateName, format!("lists[{new}].name"), problem));
        }
        named.extend((!name.is_empty()).then_some(at));
        let within = |error: RequestError| error.within(&format!("lists[{at}]"));
        piece.check(sizes.get(at).copied().unwrap_or(0), limits).map_err(within)?;

        let Piece { settings, candidates: Candidates { ids, scores }, .. } = piece;
        if at == new {
            limits.check(Limit::Lists, new + 1, "lists")?;
            params.lists.push(settings);
            sizes.push(0);
        } else {
            inherit::check_list(&params.lists[at], &settings).map_err(within)?;
        }
        sizes[at] += ids.len();
        *candidates += ids.len().max(scores.len());
        self.lists.resize_with(params.lists.len(), Candidates::default);
        append(&mut self.lists[at].ids, ids);
        append(&mut self.lists[at].scores, scores);
        Ok(())
    }

    /// Lends the query out, once.
    pub fn parts(&mut self) -> Parts<'_> {
        Parts {
            params: &self.outline.params,
            candidates: self.lists.iter().map(|list| (&list.ids[..], &list.scores[..])).collect(),
            documents: self.documents.lend(),
        }
    }
}

fn append<T>(to: &mut Vec<T>, more: Vec<T>) {
    if to.is_empty() { *to = more } else { to.extend(more) }
}

/// The earlier list that a piece of this name extends.
fn find(name: &str, params: &RankRequest) -> Option<usize> {
    params.lists.iter().position(|list| !name.is_empty() && list.name == name)
}

/// Where a list that does not decode would stand in the merged query, as far as its name can be read.
#[cold]
fn place_of(list: &[u8], params: &RankRequest) -> usize {
    let mut fields = Fields(list);
    let name = std::iter::from_fn(|| fields.next().ok()?).find_map(|field| match field {
        (1, Value::Bytes(name)) => std::str::from_utf8(name).ok(),
        _ => None,
    });
    name.and_then(|name| find(name, params)).unwrap_or(params.lists.len())
}

fn check_names(params: &RankRequest, limits: &Limits) -> Result<(), RequestError> {
    limits.check(Limit::IdBytes, params.profile.len(), "profile")?;
    for (at, signal) in params.signals.iter().enumerate() {
        limits
            .check(Limit::IdBytes, signal.name.len(), "name")
            .map_err(|error| error.within(&format!("signals[{at}]")))?;
    }
    params.max_per_kind.keys().try_for_each(|kind| limits.check(Limit::IdBytes, kind.len(), "max_per_kind"))
}

#[cold]
fn field_name(number: u32) -> String {
    let field = crate::proto::message("RankRequest").get_field(number);
    field.map_or("request".to_owned(), |field| field.name().to_owned())
}
