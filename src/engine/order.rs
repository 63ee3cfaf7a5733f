//! Finds the best scores, in order.
//!
//! A comparison sort of floats spends its time on mispredicted branches. A short page is therefore
//! selected against a rising threshold, and a long one is radix-sorted on coarse keys, which leaves only
//! near and exact ties to compare.

use std::cmp::Ordering;

use super::number::extremes;

/// Up to this many scores, comparing them is fastest.
const FEW: usize = 20;

#[derive(Default)]
pub(super) struct Sorter {
    /// A coarse key in the high half, an index in the low half.
    keyed: Vec<u64>,
    spare: Vec<u64>,
    counts: Vec<u32>,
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
            shortlist(scores, limit, best);
        } else {
            best.extend(0..scores.len() as u32);
        }
        if best.len() <= FEW {
            best.sort_unstable_by(compare);
        } else {
            self.sort_coarsely(scores, best);
            let mut start = 0;
            while start < limit.min(best.len()) {
                let key = self.keyed[start] >> 32;
                let length = 1 + self.keyed[start + 1..].iter().take_while(|next| *next >> 32 == key).count();
                let run = &mut best[start..start + length];
                if length > 1 {
                    let wanted = length.min(limit - start);
                    if wanted < length / 2 {
                        run.select_nth_unstable_by(wanted, compare);
                        run[..wanted].sort_unstable_by(compare);
                    } else {
                        run.sort_unstable_by(compare);
                    }
                }
                start += length;
            }
        }
        best.truncate(limit);
    }

    /// Sorts `indexes` by where their scores fall between the highest and the lowest.
    fn sort_coarsely(&mut self, scores: &[f64], indexes: &mut [u32]) {
        let size = indexes.len().ilog2();
        let (passes, bits) = if size < 13 { (2, (size + 1).min(11)) } else { (3, 10) };
        let digits = 1_usize << bits;
        let (lowest, highest) = extremes(scores);
        // If the span is 0 or too small to divide by, every key is 0 and comparison does all the work.
        let stretch = ((1_u32 << (passes * bits)) - 1) as f64 / (highest - lowest);
        let stretch = if stretch.is_finite() { stretch } else { 0.0 };
        self.keyed.clear();
        self.keyed.extend(indexes.iter().map(|&index| {
            u64::from(((highest - scores[index as usize]) * stretch) as u32) << 32 | u64::from(index)
        }));
        self.spare.resize(indexes.len(), 0);
        for pass in 0..passes {
            let digit = |item: u64| (item >> (32 + pass * bits)) as usize & (digits - 1);
            self.counts.clear();
            self.counts.resize(digits, 0);
            let (counts, spare) = (&mut self.counts[..digits], &mut self.spare[..]);
            self.keyed.iter().for_each(|&item| counts[digit(item)] += 1);
            counts.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
            for &item in &self.keyed {
                let next = &mut counts[digit(item)];
                spare[*next as usize] = item;
                *next += 1;
            }
            std::mem::swap(&mut self.keyed, &mut self.spare);
        }
        indexes.iter_mut().zip(&self.keyed).for_each(|(index, &item)| *index = item as u32);
    }
}

/// Finds a few more indexes than `limit`, among them all of the best.
///
/// The scores are dealt into `limit` or more hands. At least `limit` scores reach the `limit`th highest of
/// the hands' maxima, so nothing under it can be among the best.
fn shortlist(scores: &[f64], limit: usize, indexes: &mut Vec<u32>) {
    let mut maxima = vec![f64::NEG_INFINITY; (2 * limit).next_multiple_of(4).max(4)];
    for round in scores.chunks(maxima.len()) {
        maxima.iter_mut().zip(round).for_each(|(most, &score)| *most = super::number::larger(*most, score));
    }
    let threshold = *maxima.select_nth_unstable_by(limit.max(1) - 1, |a, b| b.total_cmp(a)).1;
    const BLOCK: usize = 8;
    for (block, start) in scores.chunks(BLOCK).zip((0..).step_by(BLOCK)) {
        if block.iter().fold(false, |any, &score| any | (score >= threshold)) {
            indexes.extend(
                (start..).zip(block).filter(|(_, score)| **score >= threshold).map(|(index, _)| index),
            );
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
