//! Tests that drive the real binary over real sockets.

mod cases;
mod cli;
mod library;
mod properties;
mod real_runs;
mod server;
mod support;
