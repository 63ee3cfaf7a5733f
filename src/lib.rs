//! Fuses the ranked lists of several retrievers into one ranking.
//!
//! [`engine`] is the whole pipeline, on borrowed ids of your own type: start at [`engine::fuse()`] and
//! [`engine::rank()`]. [`MultiValueCombiner`] and [`FusionStrategy`] are short forms of its two commonest jobs.
//!
//! With `default-features = false` the crate holds only these, and pulls in no tokio or tonic. The default
//! `service` feature adds the `rankmeld` binary and `proto`, the contract's messages and client.

pub mod engine;
mod library;

pub use engine::Normalization;
pub use library::{FusionError, FusionStrategy, MultiValueCombiner};

#[cfg(feature = "service")]
pub mod proto;

// Public for the binary, the benchmarks and the fuzz targets. They are no part of the library's API.
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod config;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod eval;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod server;
#[cfg(feature = "service")]
#[doc(hidden)]
pub mod wire;
