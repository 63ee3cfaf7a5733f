//! Logs, metrics and spans.
//!
//! All three are fed from one [`Record`], which has no room for an id, a score, a token or an error's
//! message, since that quotes the caller.

mod metrics;
mod spans;

pub(super) use metrics::serve_metrics;
pub(super) use spans::Parent;

use std::io::{IsTerminal, stderr};

use http::HeaderMap;
use tokio::time::Instant;
use tonic::Code;
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::call::Method;
use super::compute::Summary;
use super::options::{LogFormat, Options};
use crate::wire::Reason;

/// How a call, a streamed query or a stream ended.
pub(super) struct Record<'r> {
    pub method: Method,
    pub summary: Summary,
    pub code: Code,
    pub reason: Option<Reason>,
    pub started: Instant,
    pub parent: Option<&'r Parent>,
}

pub(super) struct Telemetry {
    pub metrics: metrics::Metrics,
    spans: Option<spans::Exporter>,
}

impl Telemetry {
    pub fn new(options: &Options) -> anyhow::Result<Self> {
        Ok(Self {
            metrics: metrics::Metrics::new(),
            spans: spans::Exporter::new(options.otlp_endpoint.as_deref())?,
        })
    }

    /// The caller's trace, if spans are exported.
    pub fn parent(&self, headers: &HeaderMap) -> Option<Parent> {
        self.spans.as_ref().map(|_| Parent::of(headers))
    }

    /// For a unary call, or one query of a stream.
    pub fn call_ended(&self, record: Record<'_>) {
        self.trace(&record, "call");
        self.metrics.call_ended(record);
    }

    pub fn stream_ended(&self, record: &Record<'_>) {
        self.trace(record, "stream");
        self.metrics.stream_ended(record);
    }

    fn trace(&self, record: &Record<'_>, what: &'static str) {
        tracing::debug!(
            rpc = record.method.name(),
            profile = record.summary.profile,
            code = code_name(record.code),
            reason = record.reason.map(Reason::name),
            candidates = record.summary.candidates,
            micros = record.started.elapsed().as_micros() as u64,
            "{what} ended"
        );
        if let Some(spans) = &self.spans {
            spans.export(record, what);
        }
    }

    pub async fn flush(&self) {
        if let Some(spans) = &self.spans {
            spans.flush().await;
        }
    }
}

pub(super) fn start_logging(options: &Options) {
    // The transport's own debug lines can hold a caller's bytes.
    let filter = Targets::new()
        .with_default(options.log_level.min(Level::WARN))
        .with_target("rankmeld", options.log_level);
    let lines =
        tracing_subscriber::fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match options.log_format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    tracing_subscriber::registry().with(lines).with(filter).init();
}

/// The code as gRPC's own documents and other languages spell it.
fn code_name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled | Code::Aborted => "CANCELLED",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::Unauthenticated => "UNAUTHENTICATED",
        _ => "UNKNOWN",
    }
}
