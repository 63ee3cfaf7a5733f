//! Tests that drive the real binary over real sockets.

mod cases;
mod support;
