//! The `rankmeld` binary.

use std::process::ExitCode;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    rankmeld::cli::run().unwrap_or_else(|error| {
        eprintln!("rankmeld: {error:#}");
        ExitCode::FAILURE
    })
}
