//! Explains a page. Lists are pooled again for it, so a query that does not ask pays nothing.

use std::hash::Hash;

use super::fuse::{Query, counted};
use super::intern::NONE;
use super::scratch::Work;
use super::{Contribution, Exclusion, ExclusionReason, Rows};

impl<'a, Id: Hash + Ord> Query<'a, '_, Id> {
    /// What each list gave each document of `page`.
    pub fn contributions(&mut self, page: &[u32]) -> Rows<Contribution> {
        let Work { slots, shapes, pooler, merger, scaled, .. } = &mut *self.work;
        let width = self.lists.len();
        let mut cells = vec![Contribution::default(); page.len() * width];
        let mut row_of = vec![NONE; self.total];
        page.iter().zip(0..).for_each(|(&slot, row)| row_of[slot as usize] = row);
        for (at, list, slots) in counted(self.lists, slots) {
            let pooled = pooler.pool(list, slots, shapes[at], list.combiner(self.params), self.total);
            let scaling = list.scaling(self.params, self.fusion);
            let scaled = scaling.apply(pooled.scores, list.holds_distances(), scaled);
            for (place, rank) in pooled.ranks(self.fusion.shares_tied_ranks()).enumerate() {
                let row = row_of[pooled.slots[place] as usize];
                if row != NONE {
                    let (best_index, chunks) = pooled.chunks(place);
                    cells[row as usize * width + at] = Contribution {
                        rank: Some(rank),
                        best_index: Some(best_index),
                        chunks,
                        combined: pooled.scores.get(place).map(|score| list.sign() * score + 0.0),
                        scaled: scaled.get(place).map(|score| score + 0.0),
                        value: 0.0,
                    };
                }
            }
        }
        merger.apportion(self.fusion, self.lists, &mut cells);
        Rows { cells, width }
    }

    /// The documents that no floor kept, by id. Call it before any other id is given a slot.
    pub fn floored(&mut self) -> Vec<Exclusion<'a, Id>> {
        for (_, list, slots) in counted(self.lists, &self.work.slots) {
            for (id, _) in list.ids.iter().zip(slots).filter(|(_, slot)| **slot == NONE) {
                self.interner.slot(id);
            }
        }
        let mut ids = self.interner.ids[self.total..].to_vec();
        ids.sort_unstable();
        ids.into_iter().map(|id| Exclusion { id, reason: ExclusionReason::Floor }).collect()
    }
}
