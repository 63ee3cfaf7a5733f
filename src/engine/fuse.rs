//! The first half of the pipeline: from lists to one fused score for each document.

use std::hash::Hash;

use super::intern::{Interner, MAX_IDS, NONE};
use super::number::extremes;
use super::pool::{self, Shape};
use super::scratch::{self, Work};
use super::{Combiner, Error, FuseParams, Fused, Fusion, Guards, Hit, List, Rows, Scaling};

/// Pools each list's chunks into documents and fuses the lists.
///
/// The highest score comes first, and equal scores are ordered by id. The order of the lists changes no
/// bit of any score.
///
/// ```
/// use rankmeld::engine::{Direction, FuseParams, List, fuse};
///
/// let keyword = List::new(&["a", "b", "c"], &[12.1, 9.4, 7.0]);
/// let mut vector = List::new(&["c", "a"], &[0.17, 0.20]);
/// vector.params.direction = Direction::LowerIsBetter;
///
/// let fused = fuse(&[keyword, vector], &FuseParams::default())?;
/// let ids: Vec<&str> = fused.hits.iter().map(|hit| *hit.id).collect();
/// assert_eq!(ids, ["a", "c", "b"]);
/// assert_eq!(fused.hits[0].score, 1.0 / 61.0 + 1.0 / 62.0);
/// # Ok::<(), rankmeld::engine::Error>(())
/// ```
pub fn fuse<'a, Id: Hash + Ord>(lists: &[List<'a, Id>], params: &FuseParams) -> Result<Fused<'a, Id>, Error> {
    fuse_within(lists, params, Guards::default())
}

/// [`fuse`], refusing work past the `guards`.
pub fn fuse_within<'a, Id: Hash + Ord>(
    lists: &[List<'a, Id>],
    params: &FuseParams,
    guards: Guards<'_>,
) -> Result<Fused<'a, Id>, Error> {
    with_fused(lists, params, params.fusion.unwrap_or(Fusion::RRF), 0, |query| {
        let (ids, work) = (&query.interner.ids, &mut *query.work);
        let mut best = std::mem::take(&mut work.best);
        work.sorter.best(&work.fused, params.depth(), |a, b| ids[a as usize].cmp(ids[b as usize]), &mut best);
        let page = params.page(&best);
        let hit = |&slot: &u32| Hit { id: ids[slot as usize], score: work.fused[slot as usize] + 0.0 };
        let mut fused = Fused {
            hits: page.iter().map(hit).collect(),
            total: query.total,
            contributions: Rows::default(),
        };
        if params.explain {
            guards.allow_explanation(page.len(), lists.len())?;
            fused.contributions = query.contributions(page);
        }
        query.work.best = best;
        Ok(fused)
    })
}

/// A query whose lists are fused.
pub(super) struct Query<'a, 'q, Id> {
    pub lists: &'q [List<'a, Id>],
    pub params: &'q FuseParams,
    pub fusion: Fusion,
    /// Slots under `total` are the fused documents.
    pub interner: Interner<'a, 'q, Id>,
    pub total: usize,
    pub work: &'q mut Work,
}

/// Fuses `lists` and hands the result to `finish`, with room in the id table for `documents` more ids.
pub(super) fn with_fused<'a, Id: Hash + Ord, T>(
    lists: &[List<'a, Id>],
    params: &FuseParams,
    fusion: Fusion,
    documents: usize,
    finish: impl FnOnce(&mut Query<'a, '_, Id>) -> Result<T, Error>,
) -> Result<T, Error> {
    let count = lists.iter().fold(documents, |count, list| count.saturating_add(list.ids.len()));
    if count > MAX_IDS {
        return Err(Error::TooManyIds { count });
    }
    scratch::with(count, |scratch| {
        let interner = Interner::new(&mut scratch.cells, count);
        let mut query = Query { lists, params, fusion, interner, total: 0, work: &mut scratch.work };
        query.index()?;
        query.check_kinds()?;
        query.check_scalings()?;
        query.merge();
        finish(&mut query)
    })
}

impl<Id> List<'_, Id> {
    pub(super) fn combiner(&self, params: &FuseParams) -> Combiner {
        self.params.combiner.unwrap_or(params.combiner)
    }

    pub(super) fn scaling(&self, params: &FuseParams, fusion: Fusion) -> Scaling {
        self.params.scaling.or(params.scaling).unwrap_or(fusion.default_scaling())
    }
}

/// Each list that counts, with its index and the slots of its candidates.
pub(super) fn counted<'l, 'a, 's, Id>(
    lists: &'l [List<'a, Id>],
    mut slots: &'s [u32],
) -> impl Iterator<Item = (usize, &'l List<'a, Id>, &'s [u32])> {
    lists.iter().enumerate().filter(|(_, list)| list.counts()).map(move |(at, list)| {
        let own;
        (own, slots) = slots.split_at(list.ids.len());
        (at, list, own)
    })
}

/// Appends each candidate's slot, or `NONE` for one under the list's floor.
fn give_slots<'a, Id: Hash + Eq>(
    list: &List<'a, Id>,
    sorted: bool,
    interner: &mut Interner<'a, '_, Id>,
    slots: &mut Vec<u32>,
) {
    let Some(floor) = list.params.floor else { return interner.extend(list.ids, |id| id, slots) };
    let is_kept = |score: &f64| list.sign() * score >= list.sign() * floor.get();
    if sorted {
        let end = slots.len() + list.ids.len();
        interner.extend(&list.ids[..list.scores.partition_point(is_kept)], |id| id, slots);
        slots.resize(end, NONE);
    } else {
        let slot = |(id, score)| if is_kept(score) { interner.slot(id) } else { NONE };
        slots.extend(list.ids.iter().zip(list.scores).map(slot));
    }
}

/// Whether a slot occurs twice in the list numbered `at`. `seen_in` holds the last list to mark each slot.
fn has_repeats(slots: &[u32], at: u32, seen_in: &mut Vec<u32>, documents: usize) -> bool {
    seen_in.resize(documents, NONE);
    let seen_in = &mut seen_in[..];
    slots
        .iter()
        .any(|&slot| seen_in.get_mut(slot as usize).is_some_and(|last| std::mem::replace(last, at) == at))
}

impl<Id: Hash + Ord> Query<'_, '_, Id> {
    /// Checks each list, applies its floor and gives its ids their slots.
    fn index(&mut self) -> Result<(), Error> {
        let Work { slots, shapes, seen_in, .. } = &mut *self.work;
        slots.clear();
        shapes.clear();
        seen_in.clear();
        for (at, list) in self.lists.iter().enumerate() {
            let mut shape = Shape { sorted: pool::check(list, at)?, repeats: false };
            if list.counts() {
                if list.lacks_scores() && (self.fusion.reads_scores() || list.params.floor.is_some()) {
                    return Err(Error::ScoresRequired { list: at });
                }
                let (start, known) = (slots.len(), self.interner.ids.len());
                give_slots(list, shape.sorted, &mut self.interner, slots);
                let documents = self.interner.ids.len();
                // A list whose ids were all new has no repeats.
                shape.repeats = documents - known < list.ids.len()
                    && has_repeats(&slots[start..], at as u32, seen_in, documents);
                if shape.repeats
                    && list.holds_distances()
                    && !list.lacks_scores()
                    && list.combiner(self.params).adds()
                {
                    return Err(Error::SummedDistances { list: at });
                }
            }
            shapes.push(shape);
        }
        self.total = self.interner.ids.len();
        Ok(())
    }

    fn check_kinds(&mut self) -> Result<(), Error> {
        let Work { slots, kind_from, .. } = &mut *self.work;
        kind_from.clear();
        for (at, list, slots) in counted(self.lists, slots).filter(|(_, list, _)| !list.kind.is_empty()) {
            kind_from.resize(self.total, NONE);
            let same_kind: Vec<bool> =
                self.lists[..=at].iter().map(|other| other.kind == list.kind).collect();
            for (index, &slot) in slots.iter().enumerate() {
                let Some(first) = kind_from.get_mut(slot as usize) else { continue };
                *first = (*first).min(at as u32);
                if !same_kind[*first as usize] {
                    return Err(Error::KindClash { list: at, index, other: *first as usize });
                }
            }
        }
        Ok(())
    }

    /// Refuses to compare raw scores unasked where the lists show that they are not on one scale.
    fn check_scalings(&self) -> Result<(), Error> {
        // An empty list has no scale, so a failed retriever never causes this error.
        let filled =
            || self.lists.iter().enumerate().filter(|(_, list)| list.counts() && !list.ids.is_empty());
        if !self.fusion.compares_scores()
            || self.params.scaling.is_some()
            || filled().all(|(_, list)| list.params.scaling.is_some())
        {
            return Ok(());
        }
        let scale = |list: &List<'_, Id>| (list.holds_distances(), list.weight());
        match filled().zip(filled().skip(1)).find(|((_, a), (_, b))| scale(a) != scale(b)) {
            Some(((a, _), (b, _))) => Err(Error::ScalingRequired { lists: [a, b] }),
            None => Ok(()),
        }
    }

    fn merge(&mut self) {
        let Work { slots, shapes, pooler, merger, scaled, fused, .. } = &mut *self.work;
        let largest = |list: &List<'_, Id>| match list.scaling(self.params, self.fusion) {
            Scaling::Raw => {
                let (lowest, highest) = extremes(list.scores);
                highest.max(-lowest).max(0.0)
            }
            _ => 1.0,
        };
        merger.begin(self.fusion, self.lists, self.total, largest);
        for (at, list, slots) in counted(self.lists, slots) {
            let pooled = pooler.pool(list, slots, shapes[at], list.combiner(self.params), self.total);
            let scores = if self.fusion.reads_scores() { pooled.scores } else { &[] };
            let scaled = list.scaling(self.params, self.fusion).apply(scores, list.holds_distances(), scaled);
            merger.add(self.fusion, self.lists, at, &pooled, scaled);
        }
        merger.finish(self.fusion, self.lists, fused);
    }

    /// The list and the index at which a document first appears, for an error to point at.
    pub fn locate(&self, slot: usize) -> (usize, usize) {
        counted(self.lists, &self.work.slots)
            .find_map(|(at, _, slots)| Some((at, slots.iter().position(|&s| s as usize == slot)?)))
            .expect("every fused document came from a list")
    }
}
