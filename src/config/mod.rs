//! The configuration file: `[broker]`, profiles and limits, and which setting wins.

mod fault;
mod file;
mod params;
mod settings;

pub use fault::ConfigError;
pub use file::{Parsed, parse};
pub use settings::Settings;
