//! The softmax-weighted mean behind `log_sum_exp`, a vector of scores at a time.
//!
//! The standard library's `exp` takes one number a call, so a polynomial stands in for it. The lanes are
//! fixed and no operation is fused, so every processor gives the same bits.

use std::array::from_fn;
use std::ops::{Add, Div, Mul, Sub};

use pulp::{Arch, Simd, WithSimd};

use super::number::larger;

/// `f64` for the pipeline, and `f32` for the library's short form.
pub(crate) trait Real:
    Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    /// Enough terms of the series for this precision.
    const DEGREE: usize;
    /// Under this, a power of two is taken as 0.
    const LEAST_EXPONENT: Self;
    /// Adding it leaves the nearest integer, plus the exponent's bias, in the lowest bits.
    const ROUNDER: Self;

    fn of(value: f64) -> Self;
    /// Moves those lowest bits into the exponent.
    fn into_exponent(self) -> Self;
}

macro_rules! real {
    ($float:ident, $degree:literal) => {
        impl Real for $float {
            const DEGREE: usize = $degree;
            const LEAST_EXPONENT: Self = $float::MIN_EXP as $float;
            const ROUNDER: Self = 1.5 / $float::EPSILON + ($float::MAX_EXP - 1) as $float;

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn into_exponent(self) -> Self {
                Self::from_bits(self.to_bits() << ($float::MANTISSA_DIGITS - 1))
            }
        }
    };
}

real!(f32, 6);
real!(f64, 12);

/// The Taylor series of `2^x`: `ln(2)^k / k!`.
const SERIES: [f64; 13] = {
    let (mut series, mut k) = ([1.0; 13], 1);
    while k < series.len() {
        series[k] = series[k - 1] * std::f64::consts::LN_2 / k as f64;
        k += 1;
    }
    series
};

/// `2^x` for `x` from `LEAST_EXPONENT` to 0; exactly 1 at 0.
#[inline(always)]
fn exp2<F: Real>(x: F) -> F {
    let rounded = x + F::ROUNDER;
    let fraction = x - (rounded - F::ROUNDER);
    let mut power = F::of(SERIES[F::DEGREE]);
    for &term in SERIES[..F::DEGREE].iter().rev() {
        power = power * fraction + F::of(term);
    }
    power * rounded.into_exponent()
}

/// The sum of `softmax(temperature * s) * s` over one or more chunks, for a temperature of at least 0.
///
/// It is measured from the best score, so that nothing overflows and equal scores give exactly that score.
#[inline]
pub(crate) fn mean<F: Real, T>(chunks: &[T], score: impl Fn(&T) -> F, temperature: F) -> F {
    let rate = temperature * F::of(std::f64::consts::LOG2_E);
    if chunks.len() <= 4 {
        Arch::new().dispatch(Mean::<_, _, _, 4> { chunks, score, rate })
    } else {
        Arch::new().dispatch(Mean::<_, _, _, 8> { chunks, score, rate })
    }
}

struct Mean<'c, T, S, F, const LANES: usize> {
    chunks: &'c [T],
    score: S,
    rate: F,
}

impl<T, S: Fn(&T) -> F, F: Real, const LANES: usize> WithSimd for Mean<'_, T, S, F, LANES> {
    type Output = F;

    #[inline(always)]
    fn with_simd<V: Simd>(self, _: V) -> F {
        let (Self { chunks, score, rate }, zero) = (self, F::of(0.0));
        let Some((_, but_last)) = chunks.split_last() else { return zero };
        let load = |block: &[T; LANES]| -> [F; LANES] { from_fn(|lane| score(&block[lane])) };
        // The last block is filled up with scores that count elsewhere; those lanes are given no weight.
        let blocks = if LANES == 4 { &[] } else { but_last.as_chunks::<LANES>().0 };
        let repeated = ((blocks.len() + 1) * LANES - chunks.len()) as i32;
        let last: [F; LANES] = match chunks.last_chunk() {
            Some(block) if LANES > 4 => load(block),
            _ => from_fn(|lane| score(&chunks[(chunks.len() + lane).saturating_sub(LANES)])),
        };

        let mut most = last;
        for block in blocks {
            let scores = load(block);
            most = from_fn(|lane| larger(most[lane], scores[lane]));
        }
        let best = across(most, larger);

        let (mut weights, mut shortfall) = ([zero; LANES], [zero; LANES]);
        weigh(last, best, rate, repeated, &mut weights, &mut shortfall);
        for block in blocks {
            weigh(load(block), best, rate, 0, &mut weights, &mut shortfall);
        }
        best + across(shortfall, F::add) / across(weights, F::add)
    }
}

/// Adds each score's weight, and its weighted gap to the best, except in the first `skipped` lanes.
#[inline(always)]
fn weigh<F: Real, const LANES: usize>(
    scores: [F; LANES],
    best: F,
    rate: F,
    skipped: i32,
    weights: &mut [F; LANES],
    shortfall: &mut [F; LANES],
) {
    for lane in 0..LANES {
        let gap = scores[lane] - best;
        let weight = exp2(rate * gap);
        // A NaN is not negligible, so it reaches the result.
        let negligible = (rate * gap < F::LEAST_EXPONENT) | ((lane as i32) < skipped);
        let (weight, weighted_gap) =
            if negligible { (F::of(0.0), F::of(0.0)) } else { (weight, weight * gap) };
        weights[lane] = weights[lane] + weight;
        shortfall[lane] = shortfall[lane] + weighted_gap;
    }
}

#[inline(always)]
fn across<F: Copy, const LANES: usize>(mut lanes: [F; LANES], join: impl Fn(F, F) -> F) -> F {
    let mut width = LANES / 2;
    while width > 0 {
        for lane in 0..width {
            lanes[lane] = join(lanes[lane], lanes[lane + width]);
        }
        width /= 2;
    }
    lanes[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powers_of_two_match_the_standard_library() {
        for step in 0..100_000 {
            let x = f64::from(step) * -0.010_21;
            assert!((exp2(x) / x.exp2() - 1.0).abs() < 1e-15, "{x}");
            let x = x as f32 / 8.2;
            assert!((exp2(x) / x.exp2() - 1.0).abs() < 4e-7, "{x}");
        }
    }
}
