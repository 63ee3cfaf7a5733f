//! Numbers each distinct id, so that all later work is on flat arrays and no id is hashed twice.

use std::hash::Hash;

use super::hash::IdHasher;

/// The slot of a candidate that is no document: its list is left out, or it fell under the floor.
pub(super) const NONE: u32 = u32::MAX;

/// The most ids in one query.
pub(super) const MAX_IDS: usize = 1 << 30;

const BLOCK: usize = 128;

/// A table of up to this many cells stays in the nearer caches.
const CACHED_CELLS: usize = 1 << 16;

/// An open-addressing table that never grows: a query's size is known before its first id.
///
/// A cell is 0, or holds `slot + 1` in its low bits and a tag from the hash in the rest, so nearly all
/// collisions are told apart without reading an id.
pub(super) struct Interner<'a, 's, Id> {
    cells: &'s mut [u32],
    slot_mask: u32,
    hasher: IdHasher,
    /// By slot.
    pub ids: Vec<&'a Id>,
}

impl<'a, 's, Id: Hash + Eq> Interner<'a, 's, Id> {
    pub fn new(cells: &'s mut Vec<u32>, capacity: usize) -> Self {
        // A sparse table has few collisions, which is worth more than cache space until it outgrows the cache.
        let spread = match capacity {
            ..=0x2000 => 8,
            0x2001..=0x8000 => 4,
            _ => 2,
        };
        cells.clear();
        cells.resize((capacity * spread).next_power_of_two(), 0);
        let slot_mask = (capacity as u32 + 1).next_power_of_two() - 1;
        Self { cells, slot_mask, hasher: IdHasher::default(), ids: Vec::with_capacity(capacity) }
    }

    /// The id's slot, which is the next free one if the id is new.
    #[inline(never)]
    pub fn slot(&mut self, id: &'a Id) -> u32 {
        let (mask, hash) = (self.slot_mask, self.hasher.hash(id));
        let slot = |cell: u32| (cell & mask) - 1;
        let at = probe(self.cells, hash, mask, |cell| cell == 0 || self.ids[slot(cell) as usize] == id);
        if self.cells[at] == 0 {
            self.ids.push(id);
            self.cells[at] = hash as u32 & !mask | self.ids.len() as u32;
        }
        slot(self.cells[at])
    }

    /// Appends the slot of each item's id to `slots`.
    ///
    /// Whether an id is new is a coin toss, and branching on it would cost more than all the rest. So a
    /// block is hashed, then placed on the strength of its tags alone, and only then are the ids compared.
    #[inline]
    pub fn extend<T>(&mut self, items: &'a [T], id: impl Fn(&'a T) -> &'a Id, slots: &mut Vec<u32>) {
        let mask = self.slot_mask;
        let (mut hashes, mut found) = ([0; BLOCK], [0; BLOCK]);
        let (mut new, mut known) = ([0_u32; BLOCK], [0_u32; BLOCK]);
        for block in items.chunks(BLOCK) {
            let hashes = &mut hashes[..block.len()];
            hashes.iter_mut().zip(block).for_each(|(hash, item)| *hash = self.hasher.hash(id(item)));
            let (cells, first) = (&mut *self.cells, self.ids.len());
            if cells.len() > CACHED_CELLS {
                // Reading the cells in a loop with no branch has their cache misses overlap.
                std::hint::black_box(hashes.iter().fold(0, |any, &hash| any | cells[home(cells, hash)]));
            }

            let mut news = 0;
            for (index, (&hash, slot)) in hashes.iter().zip(&mut found).enumerate() {
                let at = probe(cells, hash, mask, |_| true);
                let is_new = cells[at] == 0;
                (new[news % BLOCK], known[(index - news) % BLOCK]) = (index as u32, index as u32);
                news += usize::from(is_new);
                cells[at] = std::hint::select_unpredictable(
                    is_new,
                    hash as u32 & !mask | (first + news) as u32,
                    cells[at],
                );
                *slot = (cells[at] & mask) - 1;
            }

            self.ids.extend(new[..news].iter().map(|&index| id(&block[index as usize])));
            let known = || known[..block.len() - news].iter().map(|&index| index as usize % BLOCK);
            let ids = &self.ids[..];
            if !known().fold(true, |all, index| all & (ids[found[index] as usize] == id(&block[index]))) {
                // Two ids had one tag.
                known().for_each(|index| found[index] = self.slot(id(&block[index])));
            }
            slots.extend_from_slice(&found[..block.len()]);
        }
    }
}

#[inline(always)]
fn home(cells: &[u32], hash: u64) -> usize {
    (hash >> 32) as usize & (cells.len() - 1)
}

/// The first cell on the hash's path that is empty or has its tag, and that `accept` agrees to.
#[inline(always)]
fn probe(cells: &[u32], hash: u64, slot_mask: u32, accept: impl Fn(u32) -> bool) -> usize {
    let last = cells.len() - 1;
    let (mut at, mut step) = (home(cells, hash), 0);
    // One comparison, so that the compiler cannot make a branch of each half.
    while !(cells[at].min((cells[at] ^ hash as u32) & !slot_mask) == 0 && accept(cells[at])) {
        step += 1;
        at = (at + step) & last;
    }
    at
}

#[cfg(test)]
mod tests {
    use std::hash::Hasher;

    use super::*;

    /// Ids that differ although their hashes are the same.
    #[derive(Debug, PartialEq, Eq)]
    struct Colliding(u32);

    impl Hash for Colliding {
        fn hash<H: Hasher>(&self, state: &mut H) {
            state.write_u32(self.0 / 5);
        }
    }

    #[test]
    fn ids_with_one_hash_keep_their_own_slots() {
        let ids: Vec<Colliding> = (0..1000).map(|at| Colliding(at * at % 211)).collect();
        let (mut cells, mut slots) = (Vec::new(), Vec::new());
        let mut interner = Interner::new(&mut cells, ids.len());
        interner.extend(&ids, |id| id, &mut slots);
        assert!(slots.iter().map(|&slot| interner.ids[slot as usize]).eq(&ids));
        // 0, and the 105 squares modulo 211.
        assert_eq!(interner.ids.len(), 106);
    }
}
