//! Turns one list's candidates into documents, best first: negate distances, combine repeats, sort.

use super::intern::NONE;
use super::order::Sorter;
use super::{Combiner, Direction, Error, Finite, List, MAX_MAGNITUDE};

/// Checks a list's scores, and tells whether they already come best first.
pub(super) fn check<Id>(list: &List<'_, Id>, at: usize) -> Result<bool, Error> {
    let scores = list.scores;
    if !scores.is_empty() && scores.len() != list.ids.len() {
        return Err(Error::LengthMismatch { list: at, ids: list.ids.len(), scores: scores.len() });
    }
    // Folds, unlike searches, vectorize; a search runs only once a fault is known.
    let pairs = || scores.iter().zip(scores.get(1..).unwrap_or_default());
    let sorted = if list.holds_distances() {
        pairs().fold(true, |sorted, (a, b)| sorted & (a <= b))
    } else {
        pairs().fold(true, |sorted, (a, b)| sorted & (a >= b))
    };
    // A NaN is in no order, so a sorted list is valid if its ends are.
    let valid = |all: bool, score: &f64| all & (score.abs() <= MAX_MAGNITUDE);
    if !(if sorted {
        scores.first().into_iter().chain(scores.last()).fold(true, valid)
    } else {
        scores.iter().fold(true, valid)
    }) {
        for (index, &score) in scores.iter().enumerate() {
            Finite::new(score).map_err(|cause| Error::BadScore { list: at, index, cause })?;
        }
    }
    if !sorted && list.counts() && list.params.direction == Direction::Unspecified {
        let index = 1 + pairs().take_while(|(a, b)| a >= b).count();
        return Err(Error::AmbiguousDirection { list: at, index });
    }
    Ok(sorted)
}

/// What is known of a list once its ids have slots.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub sorted: bool,
    pub repeats: bool,
}

/// A list's documents, best first.
pub(super) struct Pooled<'s> {
    pub slots: &'s [u32],
    /// Higher is better. Empty for a list with no scores.
    pub scores: &'s [f64],
    /// Indexes into `entries`, in rank order. Empty where each candidate is a document, in its place.
    order: &'s [u32],
    entries: &'s [Entry],
}

impl Pooled<'_> {
    /// The index as given of the best chunk, and the number of chunks, of the document at `place`.
    pub fn chunks(&self, place: usize) -> (u32, u32) {
        self.order.get(place).map_or((place as u32, 1), |&entry| {
            let entry = &self.entries[entry as usize];
            (entry.best_index, entry.chunks)
        })
    }

    /// Each document's rank, from 1. Equal scores take their places, or with `share_ties` the first of them.
    pub fn ranks(&self, share_ties: bool) -> impl Iterator<Item = u32> {
        let scores = if share_ties { self.scores } else { &[] };
        (0..self.slots.len()).scan(0, move |rank, place| {
            if place == 0 || scores.get(place).is_none_or(|score| *score != scores[place - 1]) {
                *rank = place as u32 + 1;
            }
            Some(*rank)
        })
    }
}

#[derive(Clone, Copy)]
struct Entry {
    slot: u32,
    best_index: u32,
    chunks: u32,
    /// Where its next chunk goes in `Pooler::chunks`.
    next: u32,
}

#[derive(Default)]
pub(super) struct Pooler {
    /// By slot: the document's index in `entries`. All `NONE` between lists.
    entry_of: Vec<u32>,
    /// In order of first appearance.
    entries: Vec<Entry>,
    chunks: Vec<f64>,
    combined: Vec<f64>,
    order: Vec<u32>,
    slots: Vec<u32>,
    scores: Vec<f64>,
    sorter: Sorter,
}

impl Pooler {
    /// Pools `list`, whose candidates have `slots` among `total` documents.
    pub fn pool<'s, Id>(
        &'s mut self,
        list: &List<'s, Id>,
        slots: &'s [u32],
        shape: Shape,
        combiner: Combiner,
        total: usize,
    ) -> Pooled<'s> {
        self.scores.clear();
        if shape.sorted && !shape.repeats {
            // In a sorted list, what fell under the floor is the tail.
            let kept = slots.partition_point(|&slot| slot != NONE);
            let mut scores = list.scores.get(..kept).unwrap_or_default();
            if list.holds_distances() {
                self.scores.extend(scores.iter().map(|score| -score));
                scores = &self.scores;
            }
            return Pooled { slots: &slots[..kept], scores, order: &[], entries: &[] };
        }
        self.group(list, slots, shape, total);
        if list.scores.is_empty() {
            self.order.clear();
            self.order.extend(0..self.entries.len() as u32);
        } else {
            self.combine(list, slots, shape, combiner);
            self.sorter.best(&self.combined, usize::MAX, |a, b| a.cmp(&b), &mut self.order);
            self.scores.extend(self.order.iter().map(|&entry| self.combined[entry as usize]));
        }
        self.slots.clear();
        self.slots.extend(self.order.iter().map(|&entry| self.entries[entry as usize].slot));
        if shape.repeats {
            self.slots.iter().for_each(|&slot| self.entry_of[slot as usize] = NONE);
        }
        Pooled { slots: &self.slots, scores: &self.scores, order: &self.order, entries: &self.entries }
    }

    fn group<Id>(&mut self, list: &List<'_, Id>, slots: &[u32], shape: Shape, total: usize) {
        let first = |index: u32, slot: u32| Entry { slot, best_index: index, chunks: 1, next: 0 };
        self.entries.clear();
        if !shape.repeats {
            self.entries.extend(kept(slots).map(|(index, slot)| first(index, slot)));
            return;
        }
        self.entry_of.resize(total.max(self.entry_of.len()), NONE);
        let score = |index: u32| list.sign() * list.scores[index as usize];
        for (index, slot) in kept(slots) {
            let known = &mut self.entry_of[slot as usize];
            if let Some(entry) = self.entries.get_mut(*known as usize) {
                entry.chunks += 1;
                if !shape.sorted && score(index) > score(entry.best_index) {
                    entry.best_index = index;
                }
            } else {
                *known = self.entries.len() as u32;
                self.entries.push(first(index, slot));
            }
        }
    }

    fn combine<Id>(&mut self, list: &List<'_, Id>, slots: &[u32], shape: Shape, combiner: Combiner) {
        let sign = list.sign();
        self.combined.clear();
        self.combined.extend(self.entries.iter().map(|entry| sign * list.scores[entry.best_index as usize]));
        if !shape.repeats || combiner == Combiner::Max {
            return;
        }
        self.entries.iter_mut().fold(0, |start, entry| {
            entry.next = start;
            start + entry.chunks
        });
        self.chunks.resize(slots.len(), 0.0);
        for (index, slot) in kept(slots) {
            let entry = &mut self.entries[self.entry_of[slot as usize] as usize];
            self.chunks[entry.next as usize] = sign * list.scores[index as usize];
            entry.next += 1;
        }
        let rule = combiner.rule();
        for (entry, combined) in self.entries.iter().zip(&mut self.combined).filter(|(e, _)| e.chunks > 1) {
            let chunks = &mut self.chunks[(entry.next - entry.chunks) as usize..entry.next as usize];
            // Always best first, so that the order of the chunks changes no bit.
            if !shape.sorted {
                chunks.sort_unstable_by(|a, b| b.total_cmp(a));
            }
            *combined = rule.apply(chunks, |&score| score);
        }
    }
}

/// The index and slot of each candidate that the floor kept.
fn kept(slots: &[u32]) -> impl Iterator<Item = (u32, u32)> {
    (0..).zip(slots.iter().copied()).filter(|&(_, slot)| slot != NONE)
}
