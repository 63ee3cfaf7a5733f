//! What the caller lends the engine: lists and documents.

use super::{Combiner, Finite, NonNegative, Scaling};

/// Which end of a list's scale is better.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Direction {
    /// Higher is better, and the list comes best first. Scores that rise are refused: they may be distances.
    #[default]
    Unspecified,
    /// Similarities, in any order.
    HigherIsBetter,
    /// Distances, in any order. They are negated on entry.
    LowerIsBetter,
}

/// One list's own settings.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListParams {
    /// Which scores are better.
    pub direction: Direction,
    /// How much the list counts. Default 1; 0 leaves the list out.
    pub weight: NonNegative,
    /// Scores worse than this, in the retriever's own units, are dropped first.
    pub floor: Option<Finite>,
    /// Overrides the query's combiner.
    pub combiner: Option<Combiner>,
    /// Overrides the query's scaling.
    pub scaling: Option<Scaling>,
    /// Overrides the `k` of RRF.
    pub rrf_k: Option<NonNegative>,
}

impl Default for ListParams {
    fn default() -> Self {
        Self {
            direction: Direction::Unspecified,
            weight: NonNegative(1.0),
            floor: None,
            combiner: None,
            scaling: None,
            rrf_k: None,
        }
    }
}

/// What one retriever returned for one query.
#[derive(Clone, Debug)]
pub struct List<'a, Id> {
    /// Document ids. An id repeats once for each of its chunks.
    pub ids: &'a [Id],
    /// One score for each id, or none to rank by position.
    pub scores: &'a [f64],
    /// The kind of content in the list; empty for none. Lists of two kinds may not share an id.
    pub kind: &'a str,
    /// The list's own settings.
    pub params: ListParams,
}

impl<'a, Id> List<'a, Id> {
    /// A list of no kind, with the default settings.
    pub fn new(ids: &'a [Id], scores: &'a [f64]) -> Self {
        Self { ids, scores, kind: "", params: ListParams::default() }
    }

    pub(super) fn weight(&self) -> f64 {
        self.params.weight.get()
    }

    pub(super) fn counts(&self) -> bool {
        self.weight() > 0.0
    }

    pub(super) fn holds_distances(&self) -> bool {
        self.params.direction == Direction::LowerIsBetter
    }

    /// What turns the retriever's units into "higher is better", and back.
    pub(super) fn sign(&self) -> f64 {
        if self.holds_distances() { -1.0 } else { 1.0 }
    }

    /// An empty list stands for a retriever that failed, and suits any fusion.
    pub(super) fn lacks_scores(&self) -> bool {
        self.scores.is_empty() && !self.ids.is_empty()
    }
}

/// What the caller knows about a candidate, besides its scores.
#[derive(Clone, Debug)]
pub struct Document<'a, Id> {
    /// The id used in the lists.
    pub id: Id,
    /// Overrides the kind of the lists that hold it, unless empty.
    pub kind: &'a str,
    /// What `max_per_group` counts by. Empty is no group.
    pub group: &'a str,
    /// Its cost against the token budget.
    pub tokens: Option<u32>,
    /// Values for the signals, each name once.
    pub signals: &'a [(&'a str, f64)],
    /// Its vector, for MMR.
    pub embedding: &'a [f32],
}

impl<Id> Document<'_, Id> {
    /// A document of which only the id is known.
    pub fn new(id: Id) -> Self {
        Self { id, kind: "", group: "", tokens: None, signals: &[], embedding: &[] }
    }
}
