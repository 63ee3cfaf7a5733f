//! The softmax-weighted mean behind `log_sum_exp`.

use super::number::larger;

/// The sum of `softmax(temperature * s) * s`, measured from the best score so that nothing overflows and
/// equal scores give exactly that score.
pub(super) fn mean<T>(chunks: &[T], score: impl Fn(&T) -> f64, temperature: f64) -> f64 {
    let best = chunks.iter().map(&score).fold(f64::NEG_INFINITY, larger);
    let (mut weights, mut shortfall) = (0.0, 0.0);
    for chunk in chunks {
        let gap = score(chunk) - best;
        let weight = (temperature * gap).exp();
        weights += weight;
        shortfall += weight * gap;
    }
    best + shortfall / weights
}
