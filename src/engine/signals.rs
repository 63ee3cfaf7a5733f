//! The composite score: relevance and the caller's signals, weighted.

use super::hash::same_text;
use super::number::larger;
use super::{Finite, Fraction, ParamError, Positive, Term, sum};

/// One term of the composite score, such as confidence or freshness.
#[derive(Clone, Debug, PartialEq)]
pub struct Signal {
    /// The key in a document's signals.
    pub name: String,
    /// Its share of the score.
    pub weight: Positive,
    /// Without it, the documents' values must lie from 0 to 1.
    pub decay: Option<Decay>,
    /// The term of a document that lacks the signal.
    pub missing: Fraction,
}

/// Maps a value to 0..1 by its distance from an origin.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Decay {
    /// The distance at which the result is 0.5.
    pub half_life: Positive,
    /// The value that gives 1.
    pub origin: Finite,
    /// The curve.
    pub shape: DecayShape,
}

/// A curve of `x = |value - origin| / half_life`.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum DecayShape {
    /// `0.5^x`.
    #[default]
    Exponential,
    /// `0.5^(x * x)`.
    Gaussian,
    /// `max(0, 1 - x / 2)`.
    Linear,
}

impl Decay {
    fn apply(self, value: f64) -> f64 {
        let x = (value - self.origin.get()).abs() / self.half_life.get();
        match self.shape {
            DecayShape::Exponential => (-x).exp2(),
            DecayShape::Gaussian => (-x * x).exp2(),
            DecayShape::Linear => larger(1.0 - x / 2.0, 0.0),
        }
    }
}

/// Signals with distinct names, whose weights leave relevance the rest of 1.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Signals {
    signals: Vec<Signal>,
    weight: f64,
}

impl Signals {
    /// Checks that the names differ and that the weights sum to at most 1, within 1e-9.
    pub fn new(signals: Vec<Signal>) -> Result<Self, ParamError> {
        if let Some(at) =
            (0..signals.len()).find(|&at| signals[..at].iter().any(|s| s.name == signals[at].name))
        {
            return Err(ParamError::DuplicateSignal(at));
        }
        let weight = sum::exact(signals.iter().map(|signal| signal.weight.get()));
        if weight > 1.0 + 1e-9 {
            Err(ParamError::SignalsOverweight(weight))
        } else {
            Ok(Self { signals, weight })
        }
    }

    /// The signals, in the order given.
    pub fn as_slice(&self) -> &[Signal] {
        &self.signals
    }

    /// Gives `each` the terms of a document's score: relevance, then every signal. An error holds the index
    /// in `values` of one that is out of range.
    #[inline]
    pub(super) fn terms(
        &self,
        relevance: f64,
        values: &[(&str, f64)],
        mut each: impl FnMut(Term),
    ) -> Result<(), (usize, ParamError)> {
        each(Term { input: relevance, value: larger(1.0 - self.weight, 0.0) * relevance, missing: false });
        for signal in &self.signals {
            let found =
                values.iter().position(|(name, _)| same_text(name.as_bytes(), signal.name.as_bytes()));
            let input = match (found, signal.decay) {
                (None, _) => signal.missing.get(),
                (Some(at), Some(decay)) => decay.apply(values[at].1),
                (Some(at), None) => Fraction::new(values[at].1).map_err(|cause| (at, cause))?.get(),
            };
            each(Term { input, value: signal.weight.get() * input, missing: found.is_none() });
        }
        Ok(())
    }
}
