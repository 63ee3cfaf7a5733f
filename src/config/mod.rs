//! The configuration file: `[broker]`, profiles and limits, and which setting wins.

mod settings;

pub use settings::Settings;
