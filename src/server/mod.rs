//! The gRPC server.
//!
//! A call passes `listen` (connections), `gate` (routing, tokens, admission), `intake` (message sizes,
//! decompression), tonic, `service` or `stream`, `compute`, and `outflow` (unread answers).

mod auth;
mod budget;
mod call;
mod codec;
mod compute;
mod gate;
mod inflate;
mod info;
mod intake;
mod lifecycle;
mod linger;
mod listen;
mod options;
mod outflow;
mod pool;
mod reload;
mod service;
mod status;
mod stream;
mod telemetry;
mod tls;

pub use budget::Budget;
pub use codec::RawCodec;
pub use compute::Live;
pub use lifecycle::serve;
pub use options::{DEFAULT_ADDRESS, Options};
pub use stream::{Queries, Turn};

use arc_swap::{ArcSwap, ArcSwapOption};
use tokio_rustls::rustls::ServerConfig;

/// What every thread shares. There is one for the life of the process, so it is borrowed as `'static`.
struct Server {
    options: Options,
    live: ArcSwap<Live>,
    tokens: ArcSwapOption<auth::Tokens>,
    tls: ArcSwapOption<ServerConfig>,
    budget: Budget,
    pool: pool::Pool,
    telemetry: telemetry::Telemetry,
    standard: gate::StandardServices,
}
