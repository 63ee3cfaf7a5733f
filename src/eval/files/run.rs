//! A run: what one retriever returned for each query.

use std::io::Read;

use indexmap::IndexMap;
use rayon::prelude::*;

use super::text::Blocks;
use super::{FileError, json, trec};
use crate::engine::Finite;
use crate::wire::Id;

/// One query's results, in flat arrays.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ranking {
    /// The ids, end to end.
    pub(super) text: Vec<u8>,
    pub(super) lengths: Vec<u16>,
    pub scores: Vec<f64>,
    /// The rank column, while the file is being read.
    pub(super) ranks: Vec<i32>,
}

impl Ranking {
    pub fn ids(&self) -> Vec<Id<'_>> {
        let mut rest = &self.text[..];
        let next = |&length: &u16| {
            let id;
            (id, rest) = rest.split_at(length.into());
            Id(id)
        };
        self.lengths.iter().map(next).collect()
    }

    #[inline]
    pub(super) fn push(&mut self, id: &str, score: f64) -> Result<(), String> {
        Finite::new(score).map_err(|cause| format!("the score {cause}"))?;
        let length = u16::try_from(id.len()).ok().filter(|&length| length > 0);
        self.lengths
            .push(length.ok_or_else(|| format!("an id must have 1 to 65535 bytes, got {}", id.len()))?);
        self.text.extend_from_slice(id.as_bytes());
        self.scores.push(score);
        Ok(())
    }

    /// Puts the results in the order of their ranks, so that the order of a file's lines changes nothing.
    fn finish(&mut self) {
        let ranks = std::mem::take(&mut self.ranks);
        if !ranks.is_sorted() {
            let (mut order, ids): (Vec<usize>, _) = ((0..ranks.len()).collect(), self.ids());
            order.sort_by_key(|&at| ranks[at]);
            *self = Self {
                text: order.iter().flat_map(|&at| ids[at].0).copied().collect(),
                lengths: order.iter().map(|&at| self.lengths[at]).collect(),
                scores: order.iter().map(|&at| self.scores[at]).collect(),
                ranks: Vec::new(),
            };
        }
        self.text.shrink_to_fit();
        self.lengths.shrink_to_fit();
        self.scores.shrink_to_fit();
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// In order of first appearance.
    pub queries: IndexMap<String, Ranking, foldhash::fast::RandomState>,
}

impl Run {
    /// Whether the scores rise with rank somewhere and fall nowhere, as distances do.
    pub fn only_rises(&self) -> bool {
        let steps = || self.queries.values().flat_map(|ranking| ranking.scores.windows(2));
        !steps().any(|pair| pair[1] < pair[0]) && steps().any(|pair| pair[1] > pair[0])
    }

    pub(super) fn ranking(&mut self, query: &str) -> &mut Ranking {
        let known = self.queries.get_index_of(query);
        let at = known.unwrap_or_else(|| self.queries.insert_full(query.to_owned(), Ranking::default()).0);
        &mut self.queries[at]
    }
}

/// Reads a TREC run, or JSON of the form `{query: {document: score}}`.
pub fn read_run(input: impl Read + Send) -> Result<Run, FileError> {
    let (first, rest) = Blocks::open(input, "results")?;
    let mut run = Run::default();
    if first.holds_json()? {
        json::read_nested(rest.join(first)?, &mut |query, id, score| run.ranking(query).push(id, score))?;
    } else {
        trec::read(std::iter::once(Ok(first)).chain(rest), &mut run)?;
    }
    if run.queries.is_empty() {
        return Err(FileError::new(1, "the file holds no results"));
    }
    run.queries.values_mut().collect::<Vec<_>>().into_par_iter().for_each(Ranking::finish);
    Ok(run)
}
