//! OpenTelemetry spans, exported over OTLP/gRPC.

use std::time::{Duration, SystemTime};

use anyhow::Context as _;
use http::HeaderMap;
use opentelemetry::propagation::{Extractor, TextMapPropagator};
use opentelemetry::trace::{Span, SpanKind, Status, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_otlp::{SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{SdkTracer, SdkTracerProvider};
use tonic::Code;

use super::{Record, code_name};
use crate::server::service::SERVICE_NAME;

/// The trace that a call belongs to, from its `traceparent`.
pub(in crate::server) struct Parent(Context);

impl Parent {
    pub(super) fn of(headers: &HeaderMap) -> Self {
        struct Headers<'h>(&'h HeaderMap);

        impl Extractor for Headers<'_> {
            fn get(&self, key: &str) -> Option<&str> {
                self.0.get(key)?.to_str().ok()
            }

            fn keys(&self) -> Vec<&str> {
                self.0.keys().map(|key| key.as_str()).collect()
            }
        }

        Self(TraceContextPropagator::new().extract(&Headers(headers)))
    }
}

pub(super) struct Exporter {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

impl Exporter {
    /// `None` unless the flag or one of OpenTelemetry's own variables names an endpoint.
    pub fn new(endpoint: Option<&str>) -> anyhow::Result<Option<Self>> {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let mut exporter = SpanExporter::builder().with_tonic();
        if let Some(endpoint) = endpoint.filter(|endpoint| !endpoint.is_empty()) {
            exporter = exporter.with_endpoint(endpoint);
        } else if !is_set("OTEL_EXPORTER_OTLP_ENDPOINT") && !is_set("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") {
            return Ok(None);
        }
        let mut resource =
            Resource::builder().with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")));
        if !is_set("OTEL_SERVICE_NAME") {
            resource = resource.with_service_name("rankmeld");
        }
        let exporter = exporter.build().context("cannot export to the OTLP endpoint")?;
        let provider = SdkTracerProvider::builder()
            .with_resource(resource.build())
            .with_batch_exporter(exporter)
            .build();
        Ok(Some(Self { tracer: provider.tracer("rankmeld"), provider }))
    }

    pub fn export(&self, record: &Record<'_>, what: &'static str) {
        let Some(Parent(parent)) = record.parent else { return };
        let suffix = if record.method.carries_queries() && what == "call" { " query" } else { "" };
        let mut span = self
            .tracer
            .span_builder(format!("{SERVICE_NAME}/{}{suffix}", record.method.name()))
            .with_kind(SpanKind::Server)
            .with_start_time(SystemTime::now() - record.started.elapsed())
            .start_with_context(&self.tracer, parent);
        span.set_attributes([
            KeyValue::new("rpc.system", "grpc"),
            KeyValue::new("rpc.service", SERVICE_NAME),
            KeyValue::new("rpc.method", record.method.name()),
            KeyValue::new("rpc.grpc.status_code", record.code as i64),
            KeyValue::new("rankmeld.profile", record.summary.profile.clone()),
        ]);
        span.set_attributes(
            record.summary.candidates.map(|count| KeyValue::new("rankmeld.candidates", count as i64)),
        );
        span.set_attributes(record.reason.map(|reason| KeyValue::new("rankmeld.reason", reason.name())));
        // OpenTelemetry counts only the server's own faults as errors of a server span.
        if matches!(
            record.code,
            Code::Internal | Code::Unavailable | Code::DeadlineExceeded | Code::Unimplemented
        ) {
            span.set_status(Status::error(code_name(record.code)));
        }
        span.end();
    }

    /// Sends what is batched. The export needs this runtime, so the wait is on another thread.
    pub async fn flush(&self) {
        let provider = self.provider.clone();
        let (sender, done) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || sender.send(provider.shutdown_with_timeout(Duration::from_secs(2))));
        if let Ok(Err(error)) = done.await {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}
