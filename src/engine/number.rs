//! Numbers that are checked once, so that the engine never checks them again.

use super::ParamError;

/// The largest magnitude of any number. Products and sums of such numbers stay finite.
pub const MAX_MAGNITUDE: f64 = 1e100;

macro_rules! number {
    ($(#[$doc:meta])* $name:ident, $rule:literal, |$value:ident| $holds:expr) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
        pub struct $name(pub(super) f64);

        impl $name {
            /// Checks the value.
            pub fn new($value: f64) -> Result<Self, ParamError> {
                if !$value.is_finite() {
                    Err(ParamError::NotFinite($value))
                } else if $holds && $value.abs() <= MAX_MAGNITUDE {
                    // Adding zero turns minus zero into zero.
                    Ok(Self($value + 0.0))
                } else {
                    Err(ParamError::OutOfRange { rule: $rule, value: $value })
                }
            }

            /// The value.
            pub const fn get(self) -> f64 {
                self.0
            }
        }
    };
}

number!(
    /// A number from -1e100 to 1e100.
    Finite, "from -1e100 to 1e100", |value| true
);
number!(
    /// A number from 0 to 1e100.
    NonNegative, "from 0 to 1e100", |value| value >= 0.0
);
number!(
    /// A number above 0, and at most 1e100.
    Positive, "above 0 and at most 1e100", |value| value > 0.0
);
number!(
    /// A number from 0 to 1.
    Fraction, "from 0 to 1", |value| (0.0..=1.0).contains(&value)
);

/// The larger of two numbers, in one instruction: `f64::max` pays to handle NaN.
#[inline(always)]
pub(super) fn larger<F: PartialOrd>(a: F, b: F) -> F {
    if a > b { a } else { b }
}

/// The smaller of two numbers; see [`larger`].
#[inline(always)]
pub(super) fn smaller<F: PartialOrd>(a: F, b: F) -> F {
    if a < b { a } else { b }
}

/// The least and the greatest value.
pub(super) fn extremes(values: &[f64]) -> (f64, f64) {
    const LANES: usize = 8;
    let (mut least, mut greatest) = ([f64::INFINITY; LANES], [f64::NEG_INFINITY; LANES]);
    let (blocks, rest) = values.as_chunks::<LANES>();
    for block in blocks {
        least = std::array::from_fn(|lane| smaller(least[lane], block[lane]));
        greatest = std::array::from_fn(|lane| larger(greatest[lane], block[lane]));
    }
    (
        least.iter().chain(rest).copied().fold(f64::INFINITY, smaller),
        greatest.iter().chain(rest).copied().fold(f64::NEG_INFINITY, larger),
    )
}
