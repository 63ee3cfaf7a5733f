//! The flat arrays that one query works in, kept by each thread for its next query.

use std::cell::Cell;

use super::merge::Merger;
use super::order::Sorter;
use super::pool::{Pooler, Shape};

/// Arrays for up to this many ids, some 10 MB at the most, are kept whatever comes next.
const ALWAYS_KEPT_IDS: usize = 100_000;

#[derive(Default)]
pub(super) struct Scratch {
    pub cells: Vec<u32>,
    pub work: Work,
    /// The size of the largest query that they have served.
    most_ids: usize,
}

/// Everything but the id table, which the interner borrows for the whole query.
#[derive(Default)]
pub(super) struct Work {
    /// Each candidate's slot, list after list.
    pub slots: Vec<u32>,
    /// By list.
    pub shapes: Vec<Shape>,
    /// By slot: the last list to hold it.
    pub seen_in: Vec<u32>,
    /// By slot: the first list with a kind to hold it. Empty if no list has a kind.
    pub kind_from: Vec<u32>,
    /// By slot.
    pub fused: Vec<f64>,
    pub scaled: Vec<f64>,
    pub best: Vec<u32>,
    pub pooler: Pooler,
    pub merger: Merger,
    pub sorter: Sorter,
}

thread_local! {
    static KEPT: Cell<Option<Box<Scratch>>> = const { Cell::new(None) };
}

/// Lends arrays for a query of `ids` ids. If `query` panics they are dropped, so none is seen half-written.
pub(super) fn with<T>(ids: usize, query: impl FnOnce(&mut Scratch) -> T) -> T {
    let mut scratch = KEPT.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = query(&mut scratch);
    scratch.most_ids = scratch.most_ids.max(ids);
    // Mapping large arrays afresh would cost as much as the query, so they stay while queries stay large.
    if scratch.most_ids <= ALWAYS_KEPT_IDS.max(ids.saturating_mul(16)) {
        // A thread that is ending has no next query.
        let _ = KEPT.try_with(|kept| kept.set(Some(scratch)));
    }
    result
}

/// Frees the arrays that this thread keeps between queries.
///
/// They take up to 100 bytes for each candidate of its largest recent query. They are also freed when the
/// thread ends, and large ones after a much smaller query.
pub fn free_scratch() {
    let _ = KEPT.try_with(Cell::take);
}
