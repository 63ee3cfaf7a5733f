//! Numbers each distinct id, so that all later work is on flat arrays and no id is hashed twice.

use std::hash::{BuildHasher, Hash};

use foldhash::fast::RandomState;

/// The slot of a candidate that is no document: its list is left out, or it fell under the floor.
pub(super) const NONE: u32 = u32::MAX;

/// The most ids in one query.
pub(super) const MAX_IDS: usize = 1 << 30;

/// An open-addressing table that never grows: a query's size is known before its first id.
///
/// A cell is 0, or holds `slot + 1` in its low bits and some of the hash in the rest, so most collisions
/// are told apart without reading an id.
pub(super) struct Interner<'a, 's, Id> {
    cells: &'s mut [u32],
    /// Seeded per process, since callers choose the ids.
    hasher: RandomState,
    pub ids: Vec<&'a Id>,
}

impl<'a, 's, Id: Hash + Eq> Interner<'a, 's, Id> {
    pub fn new(cells: &'s mut Vec<u32>, capacity: usize) -> Self {
        // A sparse table has few collisions, which is worth more than cache space until it outgrows the cache.
        let spread = if capacity <= 1 << 15 { 4 } else { 2 };
        cells.clear();
        cells.resize((capacity * spread).next_power_of_two(), 0);
        Self { cells, hasher: RandomState::default(), ids: Vec::with_capacity(capacity) }
    }

    /// The id's slot: the number of distinct ids seen before it.
    #[inline(always)]
    pub fn slot(&mut self, id: &'a Id) -> u32 {
        let mask = self.cells.len() - 1;
        let hash = self.hasher.hash_one(id).wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let tag = hash as u32 & !(mask as u32);
        let (mut at, mut step) = ((hash >> 32) as usize & mask, 0);
        loop {
            let cell = self.cells[at];
            if cell == 0 {
                self.ids.push(id);
                self.cells[at] = tag | self.ids.len() as u32;
                return self.ids.len() as u32 - 1;
            }
            let slot = (cell ^ tag).wrapping_sub(1);
            if self.ids.get(slot as usize).is_some_and(|known| *known == id) {
                return slot;
            }
            step += 1;
            at = (at + step) & mask;
        }
    }
}
