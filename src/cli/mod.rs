//! The command line: one file for each subcommand.

mod health;
mod serve;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Fuses the ranked lists of several retrievers into one ranking.
#[derive(Parser)]
#[command(name = "rankmeld", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serves the gRPC API, with health and reflection
    #[command(after_help = serve::EXAMPLES)]
    Serve(Box<crate::server::Options>),
    /// Asks a server whether it is serving
    #[command(after_help = health::EXAMPLES)]
    Health(health::Args),
}

pub fn run() -> anyhow::Result<ExitCode> {
    match Cli::parse().command {
        Command::Serve(options) => serve::run(*options),
        Command::Health(args) => health::run(args),
    }
}
