//! Pools the scores of one document's chunks.

use std::num::NonZero;

use super::number::{larger, smaller};
use super::{Fraction, Positive, softmax, sum};

/// How the scores of a repeated id become one. Default: `LogSumExp` at 1.5.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Combiner {
    /// The total.
    Sum,
    /// The best score.
    Max,
    /// The mean.
    Avg,
    /// The softmax-weighted mean, the sum of `softmax(temperature * s) * s`. It never exceeds the best score.
    LogSumExp {
        /// High is near `Max`, low is near `Avg`.
        temperature: Positive,
    },
    /// The sum of `decay^i * s` over the `k` best scores, `i` from 0.
    WeightedTopK {
        /// How many scores count.
        k: NonZero<u32>,
        /// How much less each next one counts.
        decay: Fraction,
        /// Divides by the sum of the weights used, so that chunk count earns nothing.
        normalize: bool,
    },
}

impl Default for Combiner {
    fn default() -> Self {
        Self::LogSumExp { temperature: Self::DEFAULT_TEMPERATURE }
    }
}

impl Combiner {
    /// The usual `temperature` of `LogSumExp`.
    pub const DEFAULT_TEMPERATURE: Positive = Positive(1.5);
    /// The usual `k` of `WeightedTopK`.
    pub const DEFAULT_K: NonZero<u32> = NonZero::new(5).expect("5 is not 0");
    /// The usual `decay` of `WeightedTopK`.
    pub const DEFAULT_DECAY: Fraction = Fraction(0.7);

    /// Whether a further chunk adds its score, which for a distance would hurt the document.
    pub fn adds(self) -> bool {
        match self {
            Self::Sum => true,
            Self::WeightedTopK { k, decay, normalize } => !normalize && k.get() > 1 && decay.get() > 0.0,
            Self::Max | Self::Avg | Self::LogSumExp { .. } => false,
        }
    }

    pub(super) fn rule(self) -> Rule {
        match self {
            Self::Sum => Rule::Sum,
            Self::Max => Rule::Max,
            Self::Avg => Rule::Avg,
            Self::LogSumExp { temperature } => Rule::LogSumExp { temperature: temperature.get() },
            Self::WeightedTopK { k, decay, normalize } => {
                Rule::WeightedTopK { k: k.get() as usize, decay: decay.get(), normalize }
            }
        }
    }
}

/// A combiner with unchecked parameters, which the library's infallible `combine` needs.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    Sum,
    Max,
    Avg,
    LogSumExp { temperature: f64 },
    WeightedTopK { k: usize, decay: f64, normalize: bool },
}

impl Rule {
    /// Combines one or more scores. `WeightedTopK` needs them best first.
    #[inline]
    pub fn apply<T>(self, chunks: &[T], score: impl Fn(&T) -> f64) -> f64 {
        let scores = || chunks.iter().map(&score);
        // A mean that rounding took out of its scores' range would break ties between equal chunks.
        let within = |mean: f64, count: usize| {
            let least = scores().take(count).fold(f64::INFINITY, smaller);
            smaller(larger(mean, least), scores().take(count).fold(f64::NEG_INFINITY, larger))
        };
        match self {
            Self::Sum => sum::compensated(scores()),
            Self::Max => scores().fold(f64::NEG_INFINITY, larger),
            Self::Avg => within(sum::compensated(scores()) / chunks.len() as f64, chunks.len()),
            Self::LogSumExp { temperature } => softmax::mean(chunks, &score, temperature),
            Self::WeightedTopK { k, decay, normalize } => {
                let weights = || std::iter::successors(Some(1.0), |weight| Some(weight * decay));
                let count = k.min(chunks.len());
                let total = sum::compensated(scores().zip(weights()).take(count).map(|(s, w)| w * s));
                if normalize { within(total / weights().take(count).sum::<f64>(), count) } else { total }
            }
        }
    }
}
