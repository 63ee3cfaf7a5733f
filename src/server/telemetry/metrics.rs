//! Prometheus metrics, and the HTTP port that serves them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::{Request, Response, StatusCode, header};
use http_body_util::Full;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use prometheus_client::encoding::EncodeLabelSet;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::{Record, code_name};
use crate::server::Server;
use crate::server::call::Method;
use crate::server::listen::next_socket;
use crate::wire::Reason;

#[derive(Clone, Debug, Eq, Hash, PartialEq, EncodeLabelSet)]
struct CallLabels {
    rpc: &'static str,
    profile: String,
    code: &'static str,
}

type Labels<const N: usize> = [(&'static str, &'static str); N];

pub(in crate::server) struct Metrics {
    registry: Registry,
    calls: Family<CallLabels, Counter>,
    streams: Family<Labels<2>, Counter>,
    /// By `Method::RANKING`: durations, and candidates.
    histograms: [(Histogram, Histogram); 5],
    shed: Counter,
    reloads: Family<Labels<2>, Counter>,
    reload_failing: Family<Labels<1>, Gauge>,
    memory_used: Gauge,
    memory_budget: Gauge,
    pub open_streams: Gauge,
    pub open_queries: Gauge,
    pub connections: Gauge,
    pub refused_connections: Counter,
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

impl Metrics {
    pub fn new() -> Self {
        let mut all = Registry::with_prefix("rankmeld");
        let durations = Family::<Labels<1>, _, fn() -> Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(0.000_025, 2.0, 20))
        });
        let candidates = Family::<Labels<1>, _, fn() -> Histogram>::new_with_constructor(|| {
            Histogram::new(exponential_buckets(8.0, 4.0, 9))
        });
        let histograms = Method::RANKING.map(|method| {
            let labels = [("rpc", method.name())];
            (durations.get_or_create_owned(&labels), candidates.get_or_create_owned(&labels))
        });
        all.register(
            "call_duration_seconds",
            "Time from the start of a call or a streamed query to its answer",
            durations,
        );
        all.register("candidates", "Candidates in a query", candidates);
        let build: Family<Labels<1>, Gauge> =
            add(&mut all, "build_info", "Always 1, labelled with the version");
        build.get_or_create(&[("version", env!("CARGO_PKG_VERSION"))]).set(1);
        let metrics = Self {
            calls: add(&mut all, "calls", "Unary calls and streamed queries that have ended"),
            streams: add(&mut all, "streams", "Streams that have ended"),
            shed: add(&mut all, "shed", "Calls, queries and streams refused as overload"),
            reloads: add(&mut all, "reloads", "Attempts to load changed files"),
            reload_failing: add(
                &mut all,
                "reload_failing",
                "1 while the files on disk are not the ones in use",
            ),
            memory_used: add(
                &mut all,
                "memory_used_bytes",
                "Memory held by calls, open queries and unread answers",
            ),
            memory_budget: add(&mut all, "memory_budget_bytes", "The limit max_memory_bytes"),
            open_streams: add(&mut all, "open_streams", "Streams open now"),
            open_queries: add(&mut all, "open_queries", "Streamed queries waiting for their next message"),
            connections: add(&mut all, "connections", "Connections open now"),
            refused_connections: add(
                &mut all,
                "refused_connections",
                "Connections closed at --max-connections",
            ),
            histograms,
            registry: all,
        };
        // A series that starts at 0 shows its first increase.
        for rpc in Method::RANKING.map(Method::name) {
            for code in ["OK", "INTERNAL", "UNAVAILABLE"] {
                metrics.calls.get_or_create(&CallLabels { rpc, profile: String::new(), code }).get();
            }
        }
        metrics
    }

    pub(super) fn call_ended(&self, record: Record<'_>) {
        self.count_shed(&record);
        if let Some((duration, candidates)) = self.histograms.get(record.method as usize) {
            duration.observe(record.started.elapsed().as_secs_f64());
            record.summary.candidates.inspect(|&count| candidates.observe(count as f64));
        }
        let labels = CallLabels {
            rpc: record.method.name(),
            profile: record.summary.profile,
            code: code_name(record.code),
        };
        self.calls.get_or_create(&labels).inc();
    }

    pub(super) fn stream_ended(&self, record: &Record<'_>) {
        self.count_shed(record);
        self.streams.get_or_create(&[("rpc", record.method.name()), ("code", code_name(record.code))]).inc();
    }

    fn count_shed(&self, record: &Record<'_>) {
        if record.reason == Some(Reason::Overloaded) {
            self.shed.inc();
        }
    }

    /// Starts the series of a source that is reloaded.
    pub fn watch(&self, source: &'static str) {
        self.reload_failing.get_or_create(&[("source", source)]).set(0);
        for result in ["ok", "refused"] {
            self.reloads.get_or_create(&[("source", source), ("result", result)]).get();
        }
    }

    pub fn reloaded(&self, source: &'static str, ok: bool) {
        self.reloads
            .get_or_create(&[("source", source), ("result", if ok { "ok" } else { "refused" })])
            .inc();
        self.reload_failing.get_or_create(&[("source", source)]).set((!ok).into());
    }
}

pub(in crate::server) async fn serve_metrics(server: &'static Server, listener: TcpListener) {
    let scrapers = Arc::new(Semaphore::new(64));
    loop {
        let socket = next_socket(&listener).await;
        let Ok(permit) = Arc::clone(&scrapers).try_acquire_owned() else { continue };
        let respond =
            service_fn(move |request| std::future::ready(Ok::<_, Infallible>(respond(server, &request))));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(socket), respond);
        tokio::spawn(async move {
            // A scrape that fails is the scraper's to report.
            let _ = tokio::time::timeout(Duration::from_secs(10), connection).await;
            drop(permit);
        });
    }
}

fn respond<B>(server: &Server, request: &Request<B>) -> Response<Full<Bytes>> {
    let (metrics, mut text) = (&server.telemetry.metrics, String::new());
    metrics.memory_used.set(server.budget.used() as i64);
    metrics.memory_budget.set(server.budget.total() as i64);
    let (status, kind) = if request.uri().path() == "/metrics" {
        prometheus_client::encoding::text::encode(&mut text, &metrics.registry)
            .expect("writing to a string cannot fail");
        (StatusCode::OK, "application/openmetrics-text; version=1.0.0; charset=utf-8")
    } else {
        text.push_str("the metrics are at /metrics\n");
        (StatusCode::NOT_FOUND, "text/plain")
    };
    Response::builder()
        .status(status)
        .header(header::CONTENT_TYPE, kind)
        .body(text.into())
        .expect("the headers are valid")
}
