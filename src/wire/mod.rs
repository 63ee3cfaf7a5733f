//! Protobuf to the engine and back, with field paths for errors.
//!
//! Ids, scores and documents are decoded by hand, borrowed from the message's bytes and counted against
//! the limits before they are stored. Parameters are left to prost. Nothing here is async or does I/O.

mod answer;
mod documents;
mod encode;
mod envelope;
mod error;
mod faults;
mod fields;
mod gathered;
mod inherit;
mod limits;
mod list;
mod plan;
mod request;

pub use answer::{Meter, Unmetered};
pub use envelope::Envelope;
pub use error::{Reason, RequestError, names, quote};
pub use faults::describe;
pub use gathered::Gathered;
pub use limits::{Limit, Limits};
pub use list::Id;
pub use plan::Plan;
pub use request::{Parts, Request, Rpc};
