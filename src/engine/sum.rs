//! Exact sums.
//!
//! A correctly rounded sum does not depend on the order of its terms. That is why the order of the lists
//! changes no bit of a score, and why documents with the same shares tie.

use fsum::FSum;

/// `a + b`, and what rounding took from it (Knuth's TwoSum).
#[inline(always)]
fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

/// The correctly rounded sum.
pub(super) fn exact(terms: impl IntoIterator<Item = f64>) -> f64 {
    FSum::with_all(terms).value()
}

/// A running sum to twice the working precision, for terms whose order is already fixed.
#[derive(Default)]
pub(super) struct Compensated {
    sum: f64,
    lost: f64,
}

impl Compensated {
    #[inline]
    pub fn add(&mut self, term: f64) {
        let (sum, error) = two_sum(self.sum, term);
        (self.sum, self.lost) = (sum, self.lost + error);
    }

    pub fn value(&self) -> f64 {
        // An infinite term makes `lost` NaN.
        if self.sum.is_finite() { self.sum + self.lost } else { self.sum }
    }
}

/// The [`Compensated`] sum of `terms`.
pub(super) fn compensated(terms: impl IntoIterator<Item = f64>) -> f64 {
    let mut total = Compensated::default();
    terms.into_iter().for_each(|term| total.add(term));
    total.value()
}

/// One correctly rounded sum for each document.
#[derive(Default)]
pub(super) struct Sums {
    sums: Vec<f64>,
    /// What rounding took from each sum. Empty where plain addition is exact enough.
    lost: Vec<f64>,
    /// What rounding took from `lost`, which needs terms some 2^50 apart.
    spilled: Vec<(u32, f64)>,
}

impl Sums {
    /// Starts again from zero. `plain` promises at most one rounding in each sum: two terms, or integers.
    pub fn reset(&mut self, documents: usize, plain: bool) {
        self.sums.clear();
        self.sums.resize(documents, 0.0);
        self.lost.clear();
        self.lost.resize(if plain { 0 } else { documents }, 0.0);
        self.spilled.clear();
    }

    #[inline(always)]
    pub fn add(&mut self, terms: impl Iterator<Item = (u32, f64)>) {
        let sums = &mut self.sums[..];
        if self.lost.is_empty() {
            terms.for_each(|(slot, term)| sums[slot as usize] += term);
            return;
        }
        let lost = &mut self.lost[..sums.len()];
        for (slot, term) in terms {
            let at = slot as usize;
            let (sum, error) = two_sum(sums[at], term);
            let (all_lost, spill) = two_sum(lost[at], error);
            (sums[at], lost[at]) = (sum, all_lost);
            if spill != 0.0 {
                self.spilled.push((slot, spill));
            }
        }
    }

    /// Adds all of `terms` to every sum, in far fewer passes than there are terms.
    pub fn add_to_all(&mut self, terms: impl Iterator<Item = f64>) {
        let mut rest = FSum::with_all(terms);
        while rest.value() != 0.0 {
            let part = rest.value();
            self.add((0..self.sums.len() as u32).map(|slot| (slot, part)));
            rest.add(-part);
        }
    }

    /// Rounds each sum, once.
    pub fn finish(&mut self) -> &mut Vec<f64> {
        self.spilled.sort_unstable_by_key(|&(slot, _)| slot);
        for spills in self.spilled.chunk_by(|a, b| a.0 == b.0) {
            let at = spills[0].0 as usize;
            let held = [self.sums[at], std::mem::take(&mut self.lost[at])];
            self.sums[at] = exact(spills.iter().map(|&(_, spill)| spill).chain(held));
        }
        self.sums.iter_mut().zip(&self.lost).for_each(|(sum, lost)| *sum += lost);
        &mut self.sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_far_apart_survive_cancellation() {
        let mut sums = Sums::default();
        sums.reset(1, false);
        sums.add([1e100, 1.0, 1e-100, -1e100, -1.0].into_iter().map(|term| (0, term)));
        assert_eq!(sums.finish()[0], 1e-100);
    }
}
