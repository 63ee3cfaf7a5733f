//! The configuration file: `[broker]`, profiles and limits, and which setting wins.

mod fault;
mod file;
mod flags;
mod params;
mod profile;
mod save;
mod settings;

pub use fault::{ConfigError, choices};
pub use file::{Parsed, parse};
pub use flags::{Flag, Overrides};
pub use profile::{common_profile, profile_toml, set_fields};
pub use save::{OnClash, add_profile};
pub use settings::Settings;
