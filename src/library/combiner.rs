//! Combines the chunk scores of one document.

use crate::engine::{Combiner, Rule, softmax_mean};

/// How the scores of one document's chunks become one. Default: `LogSumExp` at 1.5.
///
/// ```
/// use rankmeld::MultiValueCombiner;
///
/// let chunks = [(0, 0.5), (1, 1.0), (2, 0.25)];
/// assert_eq!(MultiValueCombiner::Max.combine(&chunks), 1.0);
/// assert_eq!(MultiValueCombiner::weighted_top_k_with_params(2, 0.5).combine(&chunks), 1.25);
/// assert_eq!(MultiValueCombiner::default().combine(&[(0, 0.7); 300]), 0.7);
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MultiValueCombiner {
    /// The total.
    Sum,
    /// The best score.
    Max,
    /// The mean.
    Avg,
    /// The softmax-weighted mean, the sum of `softmax(temperature * s) * s`. It never exceeds the best score.
    LogSumExp {
        /// High is near `Max`, and 0 is `Avg`.
        temperature: f32,
    },
    /// The sum of `decay^i * s` over the `k` best scores, `i` from 0.
    WeightedTopK {
        /// How many scores count.
        k: usize,
        /// How much less each next one counts.
        decay: f32,
    },
}

impl Default for MultiValueCombiner {
    fn default() -> Self {
        Self::log_sum_exp()
    }
}

impl MultiValueCombiner {
    /// `LogSumExp` at a temperature of 1.5.
    pub fn log_sum_exp() -> Self {
        Self::log_sum_exp_with_temperature(Combiner::DEFAULT_TEMPERATURE.get() as f32)
    }

    /// `LogSumExp` at this temperature.
    pub fn log_sum_exp_with_temperature(temperature: f32) -> Self {
        Self::LogSumExp { temperature }
    }

    /// `WeightedTopK` over 5 scores, with a decay of 0.7.
    pub fn weighted_top_k() -> Self {
        Self::weighted_top_k_with_params(
            Combiner::DEFAULT_K.get() as usize,
            Combiner::DEFAULT_DECAY.get() as f32,
        )
    }

    /// `WeightedTopK` with these parameters.
    pub fn weighted_top_k_with_params(k: usize, decay: f32) -> Self {
        Self::WeightedTopK { k, decay }
    }

    /// Combines pairs of chunk ordinal and score, in any order.
    ///
    /// It never panics: no scores give 0, `k: 0` gives 0, and a NaN gives NaN.
    #[inline]
    pub fn combine(&self, scores: &[(u32, f32)]) -> f32 {
        // Within these bounds `f32` does not drift, and has twice the lanes.
        if let Self::LogSumExp { temperature: temperature @ 1e-30..1e30 } = *self
            && scores.len() <= 1024
        {
            let mean = softmax_mean(scores, |&(_, score)| score, temperature);
            if !mean.is_nan() {
                return mean;
            }
        }
        self.combine_as_f64(scores)
    }

    #[inline(never)]
    fn combine_as_f64(&self, scores: &[(u32, f32)]) -> f32 {
        if scores.is_empty() {
            return 0.0;
        }
        if scores.iter().fold(false, |any, (_, score)| any | score.is_nan()) {
            return f32::NAN;
        }
        let apply = |rule: Rule| rule.apply(scores, |&(_, score)| f64::from(score)) as f32;
        match *self {
            Self::Sum => apply(Rule::Sum),
            Self::Max => apply(Rule::Max),
            Self::Avg => apply(Rule::Avg),
            Self::LogSumExp { temperature } => {
                // A negative temperature favours the lowest score as a positive one does the highest.
                let sign = f64::from(temperature.signum());
                let rule = Rule::LogSumExp { temperature: f64::from(temperature.abs().clamp(0.0, f32::MAX)) };
                (sign * rule.apply(scores, |&(_, score)| sign * f64::from(score.clamp(f32::MIN, f32::MAX))))
                    as f32
            }
            Self::WeightedTopK { k, decay } => {
                let mut best: Vec<f64> = scores.iter().map(|&(_, score)| score.into()).collect();
                if k < best.len() {
                    best.select_nth_unstable_by(k, |a, b| b.total_cmp(a));
                    best.truncate(k);
                }
                best.sort_unstable_by(|a, b| b.total_cmp(a));
                Rule::WeightedTopK { k, decay: decay.into(), normalize: false }.apply(&best, |&s| s) as f32
            }
        }
    }
}
