//! `rankmeld check`.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::{input, output};
use crate::config::Parsed;
use crate::wire::names;

pub const EXAMPLES: &str = "Examples:
  rankmeld check rankmeld.toml && echo safe to deploy";

#[derive(clap::Args)]
pub struct Args {
    /// The TOML file, or - for standard input
    file: PathBuf,
}

pub fn run(args: &Args) -> Result<()> {
    let Parsed { settings, warnings } = input::config(&args.file)?;
    ensure!(warnings.is_empty(), "{}", warnings.join("\nrankmeld: "));
    let profiles = names(settings.profiles.keys().map(String::as_str));
    output::print(format!("{} is valid; its profiles: {profiles}\n", args.file.display()))
}
