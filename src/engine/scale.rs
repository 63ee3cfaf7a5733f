//! Puts one list's scores on a common scale.

use std::f64::consts::PI;

use super::number::{larger, smaller};
use super::{Finite, ParamError, sum};

/// How a list's document scores are scaled. Every method keeps the list's order.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scaling {
    /// Leaves the scores as they are.
    Raw,
    /// `(s - lowest) / (highest - lowest)`.
    MinMax {
        /// Fixed ends, to which scores are clamped.
        bounds: Bounds,
        /// The value for a list of equal scores, where no bound is set. Default 1.
        flat: Option<Finite>,
    },
    /// `s` over the list's largest absolute score; 0 if that is 0.
    Max,
    /// `(s - mean) / deviation`; 0 for a list of equal scores.
    ZScore {
        /// Uses the population deviation instead of the sample deviation.
        population: bool,
    },
    /// `0.5 + z / 6`, not clamped.
    Dbsf {
        /// Uses the population deviation instead of the sample deviation.
        population: bool,
        /// The value for a list of equal scores. Default 0.5.
        flat: Option<Finite>,
    },
    /// `s` over the list's Euclidean norm; 0 if that is 0.
    L2,
    /// `1 / (1 + exp(-s))`.
    Sigmoid,
    /// `0.5 + atan(s) / pi`.
    Arctan {
        /// Uses `2 * atan(s) / pi`, for scores that start at 0.
        one_sided: bool,
    },
}

/// The least and greatest score that a retriever can give, in its own units.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Bounds {
    min: Option<Finite>,
    max: Option<Finite>,
}

impl Bounds {
    /// Checks that `max` is above `min`, where both are given.
    pub fn new(min: Option<Finite>, max: Option<Finite>) -> Result<Self, ParamError> {
        match (min, max) {
            (Some(min), Some(max)) if min >= max => Err(ParamError::EmptyRange { min: min.0, max: max.0 }),
            _ => Ok(Self { min, max }),
        }
    }

    /// The worst and the best bound, where higher is better.
    fn oriented(self, distances: bool) -> (Option<f64>, Option<f64>) {
        let (min, max) = (self.min.map(Finite::get), self.max.map(Finite::get));
        if distances { (max.map(|max| -max), min.map(|min| -min)) } else { (min, max) }
    }
}

impl Scaling {
    /// Min-max over the list's own range.
    pub const MIN_MAX: Self = Self::MinMax { bounds: Bounds { min: None, max: None }, flat: None };

    /// Scales `scores`, which come best first and are already negated if they are `distances`.
    pub(super) fn apply<'s>(self, scores: &'s [f64], distances: bool, scaled: &'s mut Vec<f64>) -> &'s [f64] {
        let (Some(&highest), Some(&lowest)) = (scores.first(), scores.last()) else { return scores };
        let largest = larger(highest.abs(), lowest.abs());
        match self {
            Self::Raw => scores,
            Self::MinMax { bounds, flat } => {
                let (worst, best) = bounds.oriented(distances);
                let (low, high) = (worst.unwrap_or(lowest), best.unwrap_or(highest));
                if high > low {
                    return map(scores, scaled, |s| (smaller(larger(s, low), high) - low) / (high - low));
                }
                // With one bound and no range, every score was clamped to that bound.
                let flat = worst.map(|_| 0.0).or(best.map(|_| 1.0)).unwrap_or(flat.map_or(1.0, Finite::get));
                map(scores, scaled, |_| flat)
            }
            Self::Max | Self::L2 if largest == 0.0 => map(scores, scaled, |_| 0.0),
            Self::Max => map(scores, scaled, |s| s / largest),
            Self::L2 => {
                // Dividing first keeps tiny scores from vanishing when squared.
                let norm = sum::in_lanes(map(scores, scaled, |s| s / largest), |x| x * x).sqrt();
                scaled.iter_mut().for_each(|x| *x /= norm);
                scaled
            }
            // The computed deviation of equal scores need not be 0, so the ends are compared instead.
            Self::ZScore { .. } if highest == lowest => map(scores, scaled, |_| 0.0),
            Self::Dbsf { flat, .. } if highest == lowest => {
                map(scores, scaled, |_| flat.map_or(0.5, Finite::get))
            }
            Self::ZScore { population } => standardize(scores, population, scaled, |z| z),
            Self::Dbsf { population, .. } => {
                standardize(scores, population, scaled, |z| 0.5 + z * (1.0 / 6.0))
            }
            Self::Sigmoid => map(scores, scaled, |s| 1.0 / (1.0 + (-s).exp())),
            Self::Arctan { one_sided: false } => map(scores, scaled, |s| 0.5 + s.atan() / PI),
            Self::Arctan { one_sided: true } => map(scores, scaled, |s| 2.0 * s.atan() / PI),
        }
    }
}

fn map<'s>(scores: &[f64], scaled: &'s mut Vec<f64>, scale: impl Fn(f64) -> f64) -> &'s [f64] {
    scaled.clear();
    scaled.extend(scores.iter().map(|&score| scale(score)));
    scaled
}

/// Standard scores of a list that is not flat. They do not change under a shift and a stretch, and on
/// 0..1 neither do tiny scores underflow nor do close ones cancel.
fn standardize<'s>(
    scores: &[f64],
    population: bool,
    scaled: &'s mut Vec<f64>,
    finish: impl Fn(f64) -> f64,
) -> &'s [f64] {
    let count = scores.len() as f64;
    let unit = Scaling::MIN_MAX.apply(scores, false, scaled);
    let mean = sum::in_lanes(unit, |x| x) / count;
    let squares = sum::in_lanes(unit, |x| (x - mean) * (x - mean));
    let per_deviation = (if population { count } else { count - 1.0 } / squares).sqrt();
    scaled.iter_mut().for_each(|x| *x = finish((*x - mean) * per_deviation));
    scaled
}
