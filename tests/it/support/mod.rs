//! Starts the real binary and talks to it.

mod client;
mod server;

pub use client::{Client, Fault, Stream, from_json, piece};
pub use server::{Server, eventually};
