//! The command line: one file for each subcommand.

mod check;
mod eval;
mod fuse;
mod health;
mod input;
mod output;
mod params;
mod serve;
mod tune;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::wire::Rpc;

const EXAMPLES: &str = "Examples:
  rankmeld serve --config rankmeld.toml
  rankmeld fuse keyword.run vector.run > fused.run
  rankmeld eval --qrels qrels.txt vector.run fused.run
  rankmeld tune --qrels qrels.txt keyword.run vector.run --output rankmeld.toml";

const COMPLETIONS_EXAMPLES: &str = "Examples:
  source <(rankmeld completions bash)
  rankmeld completions fish > ~/.config/fish/completions/rankmeld.fish";

/// Fuses the ranked lists of several retrievers into one ranking.
#[derive(Parser)]
#[command(name = "rankmeld", version, after_help = EXAMPLES)]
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
    /// Validates a configuration file
    #[command(after_help = check::EXAMPLES)]
    Check(check::Args),
    /// Fuses run files into one run, as the Fuse RPC does
    #[command(after_help = fuse::FUSE_EXAMPLES)]
    Fuse(Box<fuse::Args>),
    /// Fuses, scores across kinds and selects, as the Rank RPC does
    #[command(after_help = fuse::RANK_EXAMPLES)]
    Rank {
        #[command(flatten)]
        args: Box<fuse::Args>,
        #[command(flatten)]
        rank: Box<params::RankFlags>,
    },
    /// Scores runs against judgments, and compares each with the first
    #[command(after_help = eval::EXAMPLES)]
    Eval(eval::Args),
    /// Searches for better settings, checks them on held-out queries, and writes them as a profile
    #[command(after_help = tune::EXAMPLES)]
    Tune(Box<tune::Args>),
    /// Prints a shell's completion script
    #[command(after_help = COMPLETIONS_EXAMPLES)]
    Completions { shell: clap_complete::Shell },
}

pub fn run() -> anyhow::Result<ExitCode> {
    let result = match Cli::parse().command {
        Command::Serve(options) => return serve::run(*options),
        Command::Health(args) => return health::run(args),
        Command::Check(args) => check::run(&args),
        Command::Fuse(args) => fuse::run(&args, Rpc::Fuse, &params::RankFlags::default()),
        Command::Rank { args, rank } => fuse::run(&args, Rpc::Rank, &rank),
        Command::Eval(args) => eval::run(&args),
        Command::Tune(args) => tune::run(&args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "rankmeld", &mut script);
            output::print(script)
        }
    };
    match result {
        Err(error) if !output::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::SUCCESS),
    }
}
