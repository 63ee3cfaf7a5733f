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

/// The sum in four lanes, for terms of one sign and size, whose order is already fixed.
pub(super) fn in_lanes(values: &[f64], term: impl Fn(f64) -> f64) -> f64 {
    let (blocks, rest) = values.as_chunks::<4>();
    let lanes = blocks
        .iter()
        .fold([0.0; 4], |sums, block| std::array::from_fn(|lane| sums[lane] + term(block[lane])));
    lanes.iter().sum::<f64>() + rest.iter().map(|&value| term(value)).sum::<f64>()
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
///
/// Each term is split at a fixed binary place into a coarse and a fine part, as in Rump, Ogita and Oishi's
/// accurate summation. Both parts then add up with no rounding at all, so long as the terms are of
/// ordinary size; the others are set aside and added the slow way.
#[derive(Default)]
pub(super) struct Sums {
    sums: Vec<f64>,
    /// Coarse and fine. Empty where plain addition into `sums` rounds only once anyway.
    parts: Vec<[f64; 2]>,
    /// Adding and subtracting this leaves a term's coarse part.
    splitter: f64,
    /// The least and the greatest magnitude of an ordinary term, 0 apart.
    ordinary: (f64, f64),
    set_aside: Vec<(u32, f64)>,
    /// Set aside for every sum.
    common: Vec<f64>,
}

/// How many terms `add_to_all` can add: an `f64` spans some 2,100 bits, and each term takes 53.
const MOST_COMMON_TERMS: usize = 42;

impl Sums {
    /// Starts again from zero, for sums in which plain addition rounds at most once: of two terms, or of integers.
    pub fn reset_plain(&mut self, documents: usize) {
        self.sums.clear();
        self.sums.resize(documents, 0.0);
        self.parts.clear();
        self.set_aside.clear();
        self.common.clear();
    }

    /// Starts again from zero, for sums of up to `terms` terms. A poor guess at the `largest` costs only time.
    pub fn reset(&mut self, documents: usize, terms: usize, largest: f64) {
        self.reset_plain(0);
        self.parts.resize(documents, [0.0; 2]);
        let terms = (terms + MOST_COMMON_TERMS).next_power_of_two() as f64;
        let power_of_two = f64::from_bits(largest.clamp(1e-250, 1e280).to_bits() & f64::INFINITY.to_bits());
        let greatest = 1024.0 * power_of_two;
        // Coarse parts are multiples of `grain`, and their sums stay under 2^53 grains. Fine parts are under
        // one grain, and their sums stay under 2^53 times the last place of the least ordinary term.
        let grain = 2.0 * terms * greatest * f64::EPSILON;
        self.splitter = 1.5 * grain / f64::EPSILON;
        self.ordinary = (terms * grain, greatest);
    }

    #[inline(always)]
    pub fn add(&mut self, terms: impl Iterator<Item = (u32, f64)>) {
        let (sums, parts, splitter) = (&mut self.sums[..], &mut self.parts[..], self.splitter);
        if parts.is_empty() {
            return terms.for_each(|(slot, term)| sums[slot as usize] += term);
        }
        // Magnitudes order as their bits do, so one comparison checks both ends.
        let (least, greatest) = (self.ordinary.0.to_bits() << 1, self.ordinary.1.to_bits() << 1);
        for (slot, term) in terms {
            if (term.to_bits() << 1).wrapping_sub(least) <= greatest - least {
                let coarse = (term + splitter) - splitter;
                let sum = &mut parts[slot as usize];
                *sum = [sum[0] + coarse, sum[1] + (term - coarse)];
            } else if term != 0.0 {
                set_aside(&mut self.set_aside, slot, term);
            }
        }
    }

    /// Adds all of `terms` to every sum, in far fewer passes than there are terms.
    pub fn add_to_all(&mut self, terms: impl Iterator<Item = f64>) {
        let mut rest = FSum::with_all(terms);
        while rest.value() != 0.0 {
            let term = rest.value();
            rest.add(-term);
            let coarse = (term + self.splitter) - self.splitter;
            // What is left of a sum of ordinary terms is small, but ends on their last place.
            let last_place = self.ordinary.0 * f64::EPSILON;
            if term.abs() <= self.ordinary.1 && (term / last_place).fract() == 0.0 && term.abs() >= last_place
            {
                self.parts.iter_mut().for_each(|sum| *sum = [sum[0] + coarse, sum[1] + (term - coarse)]);
            } else {
                self.common.push(term);
            }
        }
    }

    /// Rounds each sum, once.
    pub fn finish(&mut self) -> &mut Vec<f64> {
        let common = || self.common.iter().copied();
        if self.common.is_empty() {
            self.sums.extend(self.parts.iter().map(|[coarse, fine]| coarse + fine));
        } else {
            self.sums.extend(self.parts.iter().map(|&parts| exact(common().chain(parts))));
        }
        self.set_aside.sort_unstable_by_key(|&(slot, _)| slot);
        for terms in self.set_aside.chunk_by(|a, b| a.0 == b.0) {
            let at = terms[0].0 as usize;
            self.sums[at] = exact(terms.iter().map(|&(_, term)| term).chain(common()).chain(self.parts[at]));
        }
        &mut self.sums
    }
}

#[cold]
fn set_aside(terms: &mut Vec<(u32, f64)>, slot: u32, term: f64) {
    terms.push((slot, term));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sums_are_correctly_rounded_whatever_the_terms_and_the_guess() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..20_000 {
            let spread = [1, 12, 45, 300][round % 4];
            let mut terms = |count: usize| -> Vec<f64> {
                (0..rng.usize(..count))
                    .map(|_| (rng.f64() - 0.4) * 2_f64.powi(rng.i32(-spread..12)))
                    .collect()
            };
            let (mut own, common) = (terms(40), terms(3));
            // Cancelling the first few leaves the others' last bits to decide the sum.
            own.extend(own.clone().iter().take(round % 30).map(|term| -term));
            let mut sums = Sums::default();
            sums.reset(1, own.len(), 1.0);
            sums.add(own.iter().map(|&term| (0, term)));
            sums.add_to_all(common.iter().copied());
            assert_eq!(sums.finish()[0], exact(own.into_iter().chain(common)));
        }
    }
}
