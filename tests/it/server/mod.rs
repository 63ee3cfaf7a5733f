//! The server's behaviour beyond the formulas.

mod errors;
mod limits;
mod restarts;
mod security;
mod streams;
mod telemetry;
