//! Turns fused scores into relevance from 0 to 1.

use super::number::{extremes, larger, smaller};

/// What a fused score is measured against.
///
/// ```
/// use rankmeld::Normalization;
///
/// assert_eq!(Normalization::from_config("GLOBAL"), Normalization::Global);
/// assert_eq!(Normalization::from_config("something else"), Normalization::PerKind);
/// ```
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq)]
pub enum Normalization {
    /// The best of the document's kind: the top of every kind gets 1.
    #[default]
    PerKind,
    /// The best of all: the best of a poor kind stays low.
    Global,
}

impl Normalization {
    /// Reads `per_kind` or `global`, in any letter case. Anything else is the default.
    pub fn from_config(name: &str) -> Self {
        if name.eq_ignore_ascii_case("global") { Self::Global } else { Self::default() }
    }

    /// `(raw - base) / (best - base)`, or 1 where that span is 0. `base` is the lowest score of all, or 0.
    pub(super) fn relevance(self, fused: &[f64], kind_of: &[u32], kinds: usize) -> Vec<f64> {
        let (lowest, highest) = extremes(fused);
        let base = smaller(lowest, 0.0);
        let relevance =
            |raw: f64, best: f64| if best > base { (raw - base) / (best - base) + 0.0 } else { 1.0 };
        if self == Self::Global || kinds == 1 {
            return fused.iter().map(|&raw| relevance(raw, highest)).collect();
        }
        let mut best = vec![f64::NEG_INFINITY; kinds];
        for (&raw, &kind) in fused.iter().zip(kind_of) {
            best[kind as usize] = larger(best[kind as usize], raw);
        }
        fused.iter().zip(kind_of).map(|(&raw, &kind)| relevance(raw, best[kind as usize])).collect()
    }
}
