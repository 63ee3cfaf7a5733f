//! Finds the best scores, in order.
//!
//! A comparison sort of floats spends its time on mispredicted branches. A short page is therefore
//! selected against a threshold, and a long one is radix-sorted on coarse keys, which leaves only
//! near and exact ties to compare.

use std::cmp::Ordering;

use super::number::{extremes, larger, smaller};

/// Up to this many scores, comparing them is fastest.
const FEW: usize = 24;

#[derive(Default)]
pub(super) struct Sorter {
    /// A coarse key in the high half, an index in the low half.
    keyed: Vec<u64>,
    spare: Vec<u64>,
    /// The start and end of each run of equal keys.
    runs: Vec<(u32, u32)>,
    maxima: Vec<f64>,
}

impl Sorter {
    /// Fills `best` with the indexes of the `limit` highest scores, highest first; `tie` orders equal ones.
    pub fn best(
        &mut self,
        scores: &[f64],
        limit: usize,
        tie: impl Fn(u32, u32) -> Ordering,
        best: &mut Vec<u32>,
    ) {
        let compare = |a: &u32, b: &u32| {
            let order = scores[*b as usize].partial_cmp(&scores[*a as usize]);
            order.filter(|order| order.is_ne()).unwrap_or_else(|| tie(*a, *b))
        };
        best.clear();
        if limit < scores.len() / 4 {
            shortlist(scores, limit, &mut self.maxima, best);
        } else {
            best.extend(0..scores.len() as u32);
        }
        if best.len() <= FEW {
            sort_few(scores, best);
            let ties = best.chunk_by_mut(|&a, &b| scores[a as usize] == scores[b as usize]);
            ties.for_each(|run| run.sort_unstable_by(|&a, &b| tie(a, b)));
            return best.truncate(limit);
        }
        self.sort_coarsely(scores, best);
        for &(start, end) in self.runs.iter().take_while(|(start, _)| (*start as usize) < limit) {
            let wanted = (end as usize).min(limit) - start as usize;
            match &mut best[start as usize..end as usize] {
                // The commonest run, two lists' documents of one rank, is ordered with no branch on the outcome.
                [a, b] => {
                    (*a, *b) = std::hint::select_unpredictable(compare(a, b).is_gt(), (*b, *a), (*a, *b))
                }
                run => {
                    let first = scores[run[0] as usize];
                    // A long run is mostly one score, and then only `tie` need be asked.
                    if run.len() > FEW && run.iter().all(|&index| scores[index as usize] == first) {
                        sort_first(run, wanted, |&a, &b| tie(a, b));
                    } else {
                        sort_first(run, wanted, compare);
                    }
                }
            }
        }
        best.truncate(limit);
    }

    /// Sorts `indexes` by where their scores fall between the highest and the lowest, and finds the runs
    /// that this leaves undecided.
    fn sort_coarsely(&mut self, scores: &[f64], indexes: &mut [u32]) {
        match indexes.len() {
            ..400 => self.sort_by_digits::<2, 128>(scores, indexes),
            400..4000 => self.sort_by_digits::<2, 1024>(scores, indexes),
            _ => self.sort_by_digits::<3, 1024>(scores, indexes),
        }
        // Whether a run goes on is unpredictable, so each position writes an entry and only runs keep theirs.
        self.runs.resize(indexes.len() / 2 + 1, (0, 0));
        let (runs, mut count, mut start) = (&mut self.runs[..], 0, 0);
        for (pair, end) in self.keyed.windows(2).zip(1..) {
            let ends = (pair[0] ^ pair[1]) >> 32 != 0;
            runs[count] = (start, end);
            count += usize::from(ends & (end - start > 1));
            start = std::hint::select_unpredictable(ends, end, start);
        }
        runs[count] = (start, indexes.len() as u32);
        self.runs.truncate(count + usize::from(indexes.len() as u32 - start > 1));
    }

    fn sort_by_digits<const PASSES: usize, const BASE: usize>(
        &mut self,
        scores: &[f64],
        indexes: &mut [u32],
    ) {
        let (lowest, highest) = extremes(scores);
        // If the span is 0 or too small to divide by, every key is 0 and comparison does all the work.
        let stretch = (BASE.pow(PASSES as u32) - 2) as f64 / (highest - lowest);
        let stretch = if stretch.is_finite() { stretch } else { 0.0 };
        // Adding 2^52 leaves the nearest integer in the low bits, in fewer instructions than a cast.
        let key = |index: u32| ((highest - scores[index as usize]) * stretch + 1.0 / f64::EPSILON).to_bits();
        self.keyed.clear();
        self.keyed.extend(indexes.iter().map(|&index| key(index) << 32 | u64::from(index)));
        let digit = |item: u64, pass: usize| (item >> (32 + pass as u32 * BASE.ilog2())) as usize % BASE;
        let mut next = [[0_u32; BASE]; PASSES];
        for &item in &self.keyed {
            (0..PASSES).for_each(|pass| next[pass][digit(item, pass)] += 1);
        }
        let mut starts = [0; PASSES];
        for digit in 0..BASE {
            for (next, start) in next.iter_mut().zip(&mut starts) {
                *start += std::mem::replace(&mut next[digit], *start);
            }
        }
        self.spare.resize(indexes.len(), 0);
        for (pass, next) in next.iter_mut().enumerate() {
            let spare = &mut self.spare[..];
            for &item in &self.keyed {
                let next = &mut next[digit(item, pass)];
                spare[*next as usize] = item;
                *next += 1;
            }
            std::mem::swap(&mut self.keyed, &mut self.spare);
        }
        indexes.iter_mut().zip(&self.keyed).for_each(|(index, &item)| *index = item as u32);
    }
}

/// Puts the first `wanted` of `run` in order.
fn sort_first(mut run: &mut [u32], wanted: usize, compare: impl Fn(&u32, &u32) -> Ordering) {
    if wanted < run.len() / 2 {
        run = run.select_nth_unstable_by(wanted, &compare).0;
    }
    run.sort_unstable_by(compare);
}

/// How many of `values` are above `value`. For a few, counting beats sorting, as it has no branches.
#[inline(always)]
fn count_above(values: &[f64], value: f64) -> usize {
    values.iter().map(|&other| usize::from(other > value)).sum()
}

/// Sorts up to `FEW` indexes by score, leaving equal scores together.
fn sort_few(scores: &[f64], indexes: &mut [u32]) {
    let (mut values, mut given, mut tied) = ([0.0; FEW], [0; FEW], [0; FEW]);
    for (at, &index) in indexes.iter().enumerate() {
        (values[at], given[at]) = (scores[index as usize], index);
    }
    let values = &values[..indexes.len()];
    for (&value, &index) in values.iter().zip(&given) {
        let above = count_above(values, value);
        indexes[above + tied[above]] = index;
        tied[above] += 1;
    }
}

/// Finds a few more indexes than `limit`, among them all of the best.
///
/// The scores are dealt into `limit` or more hands. At least `limit` scores reach the `limit`th highest of
/// the hands' maxima, so nothing under it can be among the best.
fn shortlist(scores: &[f64], limit: usize, maxima: &mut Vec<f64>, indexes: &mut Vec<u32>) {
    maxima.clear();
    maxima.resize((2 * limit).next_multiple_of(4).max(4), f64::NEG_INFINITY);
    for round in scores.chunks(maxima.len()) {
        maxima.iter_mut().zip(round).for_each(|(most, &score)| *most = larger(*most, score));
    }
    let threshold = if maxima.len() <= FEW {
        let if_among_best = |&most: &f64| {
            std::hint::select_unpredictable(count_above(maxima, most) < limit, most, f64::INFINITY)
        };
        maxima.iter().map(if_among_best).fold(f64::INFINITY, smaller)
    } else {
        *maxima.select_nth_unstable_by(limit - 1, |a, b| b.total_cmp(a)).1
    };
    for (block, start) in scores.chunks(64).zip((0..).step_by(64)) {
        let mut reached = 0;
        let (eights, rest) = block.as_chunks::<8>();
        for (eight, shift) in eights.iter().zip((0..).step_by(8)) {
            reached |= (0..8).fold(0, |bits, at| bits | u64::from(eight[at] >= threshold) << at) << shift;
        }
        for (&score, at) in rest.iter().zip(8 * eights.len()..) {
            reached |= u64::from(score >= threshold) << at;
        }
        while reached != 0 {
            indexes.push(start + reached.trailing_zeros());
            reached &= reached - 1;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        // Few distinct values make ties common; the magnitudes make keys collide and spans vanish.
        #[test]
        fn the_best_match_a_full_sort(
            values in prop::collection::vec(-40..=40_i32, 0..400),
            copies in prop::sample::select(vec![1, 1, 1, 1, 1, 1, 1, 30]),
            unit in prop::sample::select(vec![1.0, 0.0, 5e-324, 1e90]),
            outlier in prop::option::of(Just(1e100)),
            limit in prop_oneof![1..30_usize, 1..500_usize, Just(usize::MAX)],
        ) {
            let scores: Vec<f64> = values.repeat(copies).iter().map(|&v| f64::from(v) * unit).chain(outlier).collect();
            let mut expected: Vec<u32> = (0..scores.len() as u32).rev().collect();
            expected.sort_by(|&a, &b| scores[b as usize].partial_cmp(&scores[a as usize]).unwrap());
            expected.truncate(limit);
            let mut best = Vec::new();
            Sorter::default().best(&scores, limit, |a, b| b.cmp(&a), &mut best);
            prop_assert_eq!(best, expected);
        }
    }
}
