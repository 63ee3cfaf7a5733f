//! Hashes and compares short texts. The hash is foldhash, seeded per process since callers choose the ids.

use std::hash::{BuildHasher, Hash, Hasher};

use foldhash::fast::{FoldHasher, RandomState};

/// Four words that together hold every byte of a text of 8 to 32 bytes.
///
/// Most ids are of such lengths, mixed, and this reads them with no branch on the length.
#[inline(always)]
fn words(text: &[u8]) -> Option<[u64; 4]> {
    let last = text.len().checked_sub(8).filter(|&last| last <= 24)?;
    let word = |at: usize| text[at..].first_chunk().map_or(0, |&bytes| u64::from_ne_bytes(bytes));
    Some([word(0), word(last.min(8)), word(last.min(16)), word(last)])
}

/// `a == b`, with no call to `memcmp` for texts of the usual lengths.
#[inline(always)]
pub(crate) fn same_text(a: &[u8], b: &[u8]) -> bool {
    if a.len() != b.len() {
        return false;
    }
    if let (Some(a), Some(b)) = (words(a), words(b)) {
        return (0..a.len()).fold(0, |differences, at| differences | (a[at] ^ b[at])) == 0;
    }
    if (4..8).contains(&a.len()) {
        return (a.first_chunk::<4>() == b.first_chunk()) & (a.last_chunk::<4>() == b.last_chunk());
    }
    a == b
}

/// `text.is_ascii()`, with no loop for texts of the usual lengths.
#[cfg(feature = "service")]
#[inline(always)]
pub(crate) fn is_ascii(text: &[u8]) -> bool {
    words(text).map_or_else(|| text.is_ascii(), |[a, b, c, d]| (a | b | c | d) & 0x8080_8080_8080_8080 == 0)
}

/// Remembers something about each of the last few names seen. A query has few kinds and signals, repeated
/// in every document, and this is cheaper than checking or hashing one.
pub(crate) struct Recent<'a, T>([Option<(&'a [u8], T)>; 64]);

impl<T: Copy> Default for Recent<'_, T> {
    fn default() -> Self {
        Self([None; 64])
    }
}

impl<'a, T: Copy> Recent<'a, T> {
    #[inline(always)]
    pub fn get_or<E>(&mut self, name: &'a [u8], find: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
        let end = |byte: Option<&u8>| usize::from(byte.copied().unwrap_or(0));
        let entry = &mut self.0[(name.len() * 11 + end(name.first()) * 5 + end(name.last())) % 64];
        match *entry {
            Some((known, value)) if same_text(known, name) => Ok(value),
            _ => Ok(entry.insert((name, find()?)).1),
        }
    }
}

#[derive(Default)]
pub(super) struct IdHasher(RandomState);

impl IdHasher {
    #[inline(always)]
    pub fn hash(&self, id: &impl Hash) -> u64 {
        let mut state = State(self.0.build_hasher());
        id.hash(&mut state);
        // The table reads both halves, and this spreads every bit over the high one.
        state.finish().wrapping_mul(0x9E37_79B9_7F4A_7C15)
    }
}

struct State(FoldHasher<'static>);

macro_rules! forward {
    ($($method:ident: $integer:ty),*) => {
        $(#[inline(always)]
        fn $method(&mut self, value: $integer) {
            self.0.$method(value);
        })*
    };
}

impl Hasher for State {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        let Some(words) = words(bytes) else { return self.0.write(bytes) };
        words.into_iter().for_each(|word| self.0.write_u64(word));
        self.0.write_u8(bytes.len() as u8);
    }

    forward!(write_u8: u8, write_u16: u16, write_u32: u32, write_u64: u64, write_u128: u128, write_usize: usize);

    #[inline(always)]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
