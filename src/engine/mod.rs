//! Turns scored candidate lists into one ranking.
//!
//! Pure: no I/O, clock, async or protobuf, so the server, the command line and the library rank alike.
//! Parameters arrive validated by their types; what only the data shows comes back as an [`Error`].
//! Ids are borrowed, and of any type that hashes and orders.
//!
//! [`fuse`] pools, scales and merges the lists. [`rank`] goes on to score and select.

mod combine;
mod cosine;
mod documents;
mod error;
mod explain;
mod fuse;
mod hash;
mod input;
mod intern;
mod merge;
mod mmr;
mod normalize;
mod number;
mod order;
mod output;
mod params;
mod pool;
mod rank;
mod scale;
mod scratch;
mod select;
mod signals;
mod softmax;
mod sum;

pub use combine::Combiner;
pub use error::{Error, ParamError};
pub use fuse::{fuse, fuse_within};
pub use input::{Direction, Document, List, ListParams};
pub use merge::{Blend, Fusion};
pub use normalize::Normalization;
pub use number::{Finite, Fraction, MAX_MAGNITUDE, NonNegative, Positive};
pub use output::{Contribution, Exclusion, ExclusionReason, Fused, Hit, Ranked, RankedHit, Rows, Term};
pub use params::{FuseParams, Guards, RankParams};
pub use rank::{rank, rank_within};
pub use scale::{Bounds, Scaling};
pub use scratch::free_scratch;
pub use signals::{Decay, DecayShape, Signal, Signals};

pub(crate) use combine::Rule;
#[cfg(feature = "service")]
pub(crate) use hash::{Recent, is_ascii, same_text};
pub(crate) use softmax::mean as softmax_mean;
