//! Paired statistics over queries. None assumes a distribution, and each is seeded.

use fastrand::Rng;
use serde::Serialize;

const RESAMPLES: usize = 10_000;
/// A difference this small is rounding.
pub(super) const TIE: f64 = 1e-12;
pub(super) const SIGNIFICANT: f64 = 0.05;

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64 + 0.0
}

/// By query: `new` less `old`.
pub(super) fn gains(new: &[f64], old: &[f64]) -> Vec<f64> {
    new.iter().zip(old).map(|(new, old)| if (new - old).abs() > TIE { new - old } else { 0.0 }).collect()
}

/// How one system's scores differ from another's on the same queries.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    pub difference: f64,
    pub wins: usize,
    pub ties: usize,
    pub losses: usize,
    /// Two-sided, from Fisher's randomization test.
    pub p_value: f64,
}

impl Difference {
    pub(super) fn of(gains: &[f64], seed: u64) -> Self {
        let changed: Vec<f64> = gains.iter().copied().filter(|&gain| gain != 0.0).collect();
        let wins = changed.iter().filter(|&&gain| gain > 0.0).count();
        Self {
            difference: mean(gains),
            wins,
            ties: gains.len() - changed.len(),
            losses: changed.len() - wins,
            p_value: sign_flips(&changed, seed),
        }
    }
}

/// How often random signs give a sum at least as far from 0 as that of `gains`.
fn sign_flips(gains: &[f64], seed: u64) -> f64 {
    // Eight queries have 256 signed sums, so one random byte flips them all.
    let (mut rng, mut sums, mut bytes) = (Rng::with_seed(seed), vec![0.0_f64; RESAMPLES], vec![0; RESAMPLES]);
    for eight in gains.chunks(8) {
        let signed = |signs: usize| {
            (0..).zip(eight).map(|(bit, gain)| if signs >> bit & 1 == 0 { *gain } else { -gain }).sum()
        };
        let table: [f64; 256] = std::array::from_fn(signed);
        rng.fill(&mut bytes);
        sums.iter_mut().zip(&bytes).for_each(|(sum, &signs)| *sum += table[usize::from(signs)]);
    }
    let observed = gains.iter().sum::<f64>().abs() - 1e-9;
    (1 + sums.iter().filter(|sum| sum.abs() >= observed).count()) as f64 / (1 + RESAMPLES) as f64
}

/// Holm's correction of a family of p-values.
pub(super) fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut corrected, mut least) = (p_values.to_vec(), 0.0_f64);
    for (done, at) in order.into_iter().enumerate() {
        least = least.max(p_values[at] * (p_values.len() - done) as f64).min(1.0);
        corrected[at] = least;
    }
    corrected
}

/// The 95% interval of the mean, by the percentile bootstrap.
pub(super) fn interval(values: &[f64], seed: u64) -> [f64; 2] {
    let (mut rng, count) = (Rng::with_seed(seed), values.len() as u32);
    let resample = |_| (0..count).map(|_| values[rng.u32(..count) as usize]).sum::<f64>() / f64::from(count);
    let mut means: Vec<f64> = (0..RESAMPLES).map(resample).collect();
    means.sort_unstable_by(f64::total_cmp);
    [means[RESAMPLES / 40], means[RESAMPLES - 1 - RESAMPLES / 40]]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_randomization_test_matches_a_count_of_every_signing() {
        let gains = [0.3, -0.1, 0.25, 0.0, 0.05, 0.4, -0.2, 0.1, 0.1, 0.15, -0.05];
        let sum = |signs: u32| {
            (0..).zip(gains).map(|(bit, gain)| if signs >> bit & 1 == 0 { gain } else { -gain }).sum::<f64>()
        };
        let exact = (0..2048).filter(|&signs| sum(signs).abs() >= sum(0) - 1e-9).count() as f64 / 2048.0;
        let found = Difference::of(&gains, 1);
        assert!((found.p_value - exact).abs() < 0.01, "{} is not {exact}", found.p_value);
        assert_eq!((found.wins, found.ties, found.losses), (7, 1, 3));
        assert_eq!(Difference::of(&[0.0; 3], 1).p_value, 1.0);
    }

    #[test]
    fn holm_steps_down_and_keeps_the_order() {
        assert_eq!(holm(&[0.25, 0.03125, 0.1875, 0.75]), [0.5625, 0.125, 0.5625, 0.75]);
    }

    #[test]
    fn the_interval_spans_about_two_standard_errors_each_way() {
        let [low, high] = interval(&[0.0, 1.0].repeat(200), 1);
        assert!((low - 0.451).abs() < 0.004 && (high - 0.549).abs() < 0.004, "{low} {high}");
    }
}
