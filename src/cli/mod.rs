//! The command line: one file for each subcommand.

use std::process::ExitCode;

use clap::Parser;

/// Fuses the ranked lists of several retrievers into one ranking.
#[derive(Parser)]
#[command(name = "rankmeld", version)]
struct Cli {}

pub fn run() -> anyhow::Result<ExitCode> {
    Cli::parse();
    Ok(ExitCode::SUCCESS)
}
