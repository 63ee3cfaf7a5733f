//! Checks the caller's documents and joins them to the fused candidates.

use std::convert::Infallible;
use std::hash::Hash;

use foldhash::{HashMap, HashMapExt};

use super::fuse::Query;
use super::hash::Recent;
use super::intern::NONE;
use super::{Document, Error, Finite};

/// What is known of each fused document, by slot.
pub(super) struct Facts<'a, Id> {
    documents: &'a [Document<'a, Id>],
    document_of: Vec<u32>,
    pub kind_of: Vec<u32>,
    /// The first is the empty kind.
    pub kinds: Vec<&'a str>,
}

impl<'a, Id: Hash + Ord> Facts<'a, Id> {
    /// `check_embeddings` may be false if the caller will check the candidates' embeddings itself.
    pub fn join(
        query: &mut Query<'a, '_, Id>,
        documents: &'a [Document<'a, Id>],
        check_embeddings: bool,
    ) -> Result<Self, Error> {
        let mut document_of = vec![NONE; query.interner.ids.len() + documents.len()];
        let mut slots = Vec::with_capacity(documents.len());
        query.interner.extend(documents, |document| &document.id, &mut slots);
        for (at, (document, slot)) in
            documents.iter().zip(slots.into_iter().map(|slot| slot as usize)).enumerate()
        {
            for (entry, &(_, value)) in document.signals.iter().enumerate() {
                Finite::new(value).map_err(|cause| Error::BadSignal { document: at, entry, cause })?;
            }
            let known = document_of[slot];
            if check_embeddings || slot >= query.total || known != NONE {
                check_embedding(document.embedding, at)?;
            }
            if known == NONE {
                document_of[slot] = at as u32;
            } else if !same(document, &documents[known as usize]) {
                check_embedding(documents[known as usize].embedding, known as usize)?;
                return Err(Error::DocumentConflict { document: at, other: known as usize });
            }
        }
        document_of.truncate(query.total);

        let mut kinds = Kinds { names: vec![""], numbers: HashMap::new(), recent: Recent::default() };
        let of_list: Vec<u32> = query.lists.iter().map(|list| kinds.number(list.kind)).collect();
        let kind_of = (0..query.total)
            .map(|slot| match documents.get(document_of[slot] as usize) {
                Some(document) if !document.kind.is_empty() => kinds.number(document.kind),
                _ => query
                    .work
                    .kind_from
                    .get(slot)
                    .and_then(|&at| of_list.get(at as usize))
                    .copied()
                    .unwrap_or(0),
            })
            .collect();
        Ok(Self { documents, document_of, kind_of, kinds: kinds.names })
    }
}

impl<'a, Id> Facts<'a, Id> {
    pub fn document(&self, slot: usize) -> Option<&'a Document<'a, Id>> {
        self.documents.get(self.index(slot))
    }

    /// The index of the slot's document among those given.
    pub fn index(&self, slot: usize) -> usize {
        self.document_of[slot] as usize
    }

    pub fn tokens(&self, slot: usize) -> Option<u32> {
        self.document(slot)?.tokens
    }

    pub fn embedding(&self, slot: usize) -> &'a [f32] {
        self.document(slot).map_or(&[], |document| document.embedding)
    }
}

fn check_embedding(embedding: &[f32], document: usize) -> Result<(), Error> {
    let finite = embedding.iter().fold(true, |finite, value| finite & value.is_finite());
    if finite { Ok(()) } else { Err(bad_embedding(embedding, document)) }
}

pub(super) fn bad_embedding(embedding: &[f32], document: usize) -> Error {
    Error::BadEmbedding { document, index: embedding.iter().take_while(|value| value.is_finite()).count() }
}

/// Signals are a map, so their order does not count.
fn same<Id>(a: &Document<'_, Id>, b: &Document<'_, Id>) -> bool {
    (a.kind, a.group, a.tokens, a.embedding, a.signals.len())
        == (b.kind, b.group, b.tokens, b.embedding, b.signals.len())
        && a.signals.iter().all(|signal| b.signals.contains(signal))
}

struct Kinds<'a> {
    names: Vec<&'a str>,
    numbers: HashMap<&'a str, u32>,
    recent: Recent<'a, u32>,
}

impl<'a> Kinds<'a> {
    fn number(&mut self, kind: &'a str) -> u32 {
        if kind.is_empty() {
            return 0;
        }
        let Ok(number) = self.recent.get_or(kind.as_bytes(), || {
            Ok::<_, Infallible>(*self.numbers.entry(kind).or_insert_with(|| {
                self.names.push(kind);
                self.names.len() as u32 - 1
            }))
        });
        number
    }
}
