//! The softmax-weighted mean behind `log_sum_exp`, a vector of scores at a time.
//!
//! The standard library's `exp` takes one number a call, so a polynomial stands in for it.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, f32x8, f64x4};

use super::number::{larger, smaller};

/// `f64` for the pipeline, and `f32` for the library's short form.
pub(crate) trait Real: SimdFloatElement + 'static {
    type Vector<S: Simd>: SimdFloat<S, Element = Self>;
    /// Enough terms of the series for this precision.
    const DEGREE: usize;
    const EXPONENT_BIAS: f64;
    const FRACTION_BITS: u32;
    const ZEROS_THEN_ONES: &[Self; 16];

    fn of(value: f64) -> Self;
    fn exp2(self) -> Self;
}

macro_rules! real {
    ($float:ident, $vector:ident, $degree:literal) => {
        impl Real for $float {
            type Vector<S: Simd> = $vector<S>;
            const DEGREE: usize = $degree;
            const EXPONENT_BIAS: f64 = ($float::MAX_EXP - 1) as f64;
            const FRACTION_BITS: u32 = $float::MANTISSA_DIGITS - 1;
            const ZEROS_THEN_ONES: &[Self; 16] =
                &[0., 0., 0., 0., 0., 0., 0., 0., 1., 1., 1., 1., 1., 1., 1., 1.];

            #[inline(always)]
            fn of(value: f64) -> Self {
                value as $float
            }

            #[inline(always)]
            fn exp2(self) -> Self {
                $float::exp2(self)
            }
        }
    };
}

real!(f32, f32x8, 6);
real!(f64, f64x4, 12);

/// The Taylor series of `2^x`: `ln(2)^k / k!`.
const SERIES: [f64; 13] = {
    let (mut series, mut k) = ([1.0; 13], 1);
    while k < series.len() {
        series[k] = series[k - 1] * std::f64::consts::LN_2 / k as f64;
        k += 1;
    }
    series
};

/// `2^x` as two factors, from about 0.7 to 1.4 and a power of two. It is exactly 1 at 0, and 0 where it
/// would not be a normal number; `x` must not be so high that it overflows.
#[inline(always)]
fn exp2<S: Simd, F: Real, V: SimdFloat<S, Element = F>>(simd: S, x: V) -> (V, V) {
    let x = x.max(V::splat(simd, F::of(-F::EXPONENT_BIAS)));
    let whole = x.round_ties_even();
    let (fraction, term) = (x - whole, |k: usize| V::splat(simd, F::of(SERIES[k])));
    // The even and the odd terms are two short chains where Horner's rule would be one long one.
    let squared = fraction * fraction;
    let (mut even, mut odd) = (term(F::DEGREE), term(F::DEGREE - 1));
    for k in (1..F::DEGREE / 2).rev() {
        (even, odd) = (even.mul_add(squared, term(2 * k)), odd.mul_add(squared, term(2 * k - 1)));
    }
    // Adding this leaves an integer, plus the bias, in the lowest bits.
    let rounder = F::of(1.5 * (1_u64 << F::FRACTION_BITS) as f64 + F::EXPONENT_BIAS);
    (
        even.mul_add(squared, odd.mul_add(fraction, term(0))),
        V::from_bits((whole + rounder).to_bits() << F::FRACTION_BITS),
    )
}

/// The sum of `softmax(temperature * s) * s`, for a temperature of at least 0. No chunks give 0.
///
/// Scores are measured from one of them, so that nothing overflows and equal scores give exactly that
/// score. A score, or a difference of two, that is not finite gives NaN.
#[inline(always)]
pub(crate) fn mean<F: Real, T>(chunks: &[T], score: impl Fn(&T) -> F + Copy, temperature: F) -> F {
    let Some((first, rest)) = chunks.split_first() else { return F::of(0.0) };
    // The first score is the best, or near enough, so often that finding the best beforehand does not pay.
    let (origin, rate) = (score(first), temperature * F::of(std::f64::consts::LOG2_E));
    let sums = if rest.len() <= 2 {
        // One or two calls take less time than a vector's long chain of operations.
        let mut sums = Sums { weights: F::of(1.0), gaps: F::of(0.0), best: origin };
        for score in rest.iter().map(score) {
            let weight = F::exp2(rate * (score - origin));
            sums.weights += weight;
            sums.gaps += weight * (score - origin);
            sums.best = larger(sums.best, score);
        }
        sums
    } else {
        sums(chunks, score, rate, origin)
    };
    if rate * (sums.best - origin) > F::of(4.0) {
        return self::sums(chunks, score, rate, sums.best).mean(sums.best);
    }
    sums.mean(origin)
}

/// The sums of the weights and of the weighted gaps from an origin. They hold only if it is near `best`.
struct Sums<F> {
    weights: F,
    gaps: F,
    best: F,
}

impl<F: Real> Sums<F> {
    #[inline(always)]
    fn mean(&self, origin: F) -> F {
        smaller(self.best, origin + self.gaps / self.weights)
    }
}

#[inline(never)]
fn sums<F: Real, T>(chunks: &[T], score: impl Fn(&T) -> F, rate: F, origin: F) -> Sums<F> {
    dispatch!(Level::new(), simd => sums_in::<_, _, F::Vector<_>, _>(simd, chunks, score, rate, origin))
}

#[inline(always)]
fn sums_in<S: Simd, F: Real, V: SimdFloat<S, Element = F>, T>(
    simd: S,
    chunks: &[T],
    score: impl Fn(&T) -> F,
    rate: F,
    origin: F,
) -> Sums<F> {
    // The last vector is filled up with scores that count elsewhere, and those lanes get no weight.
    let blocks = chunks[..chunks.len() - 1].chunks_exact(V::LEN);
    let repeated = (blocks.len() + 1) * V::LEN - chunks.len();
    let counts = V::from_slice(simd, &F::ZEROS_THEN_ONES[8 - repeated..][..V::LEN]);
    let mut most = match chunks.len().checked_sub(V::LEN) {
        Some(start) => load::<S, V, T>(simd, &chunks[start..], &score),
        None => V::from_fn(simd, |lane| score(&chunks[(V::LEN - 1 - lane).min(chunks.len() - 1)])),
    };
    let (near_one, power) = exp2(simd, (most - origin) * rate);
    let mut weights = near_one * (power * counts);
    let mut gaps = near_one * (power * counts * (most - origin));
    for block in blocks {
        let scores = load::<S, V, T>(simd, block, &score);
        let (near_one, power) = exp2(simd, (scores - origin) * rate);
        weights = near_one.mul_add(power, weights);
        gaps = near_one.mul_add(power * (scores - origin), gaps);
        most = most.max(scores);
    }
    Sums { weights: weights.reduce_sum(), gaps: gaps.reduce_sum(), best: most.reduce_max() }
}

#[inline(always)]
fn load<S: Simd, V: SimdFloat<S>, T>(simd: S, block: &[T], score: &impl Fn(&T) -> V::Element) -> V {
    let block = &block[..V::LEN];
    V::from_fn(simd, |lane| score(&block[lane]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn power<F: Real>(x: F) -> F {
        dispatch!(Level::new(), simd => {
            let (near_one, power) = exp2(simd, F::Vector::splat(simd, x));
            near_one[0] * power[0]
        })
    }

    #[test]
    fn powers_of_two_match_the_standard_library() {
        for step in -400..100_000 {
            let x = f64::from(step) * -0.010_21;
            assert!((power(x) / x.exp2() - 1.0).abs() < 1e-15, "{x}");
            let x = x as f32 / 8.2;
            assert!((power(x) / x.exp2() - 1.0).abs() < 4e-7, "{x}");
        }
        assert_eq!(power(-1e300), 0.0);
    }
}
