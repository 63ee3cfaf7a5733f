//! The short forms that the crate root exports, for `f32` scores and integer ids. They run on the engine.

mod combiner;
mod strategy;

pub use combiner::MultiValueCombiner;
pub use strategy::{FusionError, FusionStrategy};
