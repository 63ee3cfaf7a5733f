use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{
    TraceService, TraceServiceServer,
};
use opentelemetry_proto::tonic::collector::trace::v1::{
    ExportTraceServiceRequest, ExportTraceServiceResponse,
};
use rustix::process::Signal;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_stream::wrappers::TcpListenerStream;
use tonic::{Request, Response, Status};

use crate::support::{Client, Server};

/// Sends queries, good and bad, in which everything that the caller chooses is marked.
async fn send_secrets(client: Client) {
    let list = json!({"name": "SECRET", "ids": ["SECRET-1", "SECRET-2"], "scores": [0.987654, 0.1]});
    let mut stream = client.stream("Rank").await;
    for request in [
        json!({"lists": [list], "profile": "docs"}),
        json!({"lists": [list, list]}),
        json!({"profile": "SECRET"}),
    ] {
        assert_eq!(client.call("Rank", request.clone()).await, stream.ask("SECRET", request).await);
    }
    stream.finish().await;
    assert_eq!(client.call_raw("SECRET", vec![]).await.unwrap_err().code, tonic::Code::Unimplemented);
}

#[track_caller]
fn assert_discreet(text: &str) {
    assert!(!text.contains("SECRET") && !text.contains("987654"), "{text}");
}

#[tokio::test]
async fn logs_and_metrics_count_calls_and_hold_nothing_of_the_callers() {
    let files = [("toml", "[profiles.docs]"), ("tokens", "SECRET")];
    let server =
        Server::with(&files, &["--config", "toml", "--token-file", "tokens", "--log-level", "debug"]);
    send_secrets(server.client().await.with_header("authorization", "Bearer SECRET")).await;
    for (series, value) in [
        (r#"rankmeld_calls_total{rpc="Rank",profile="docs",code="OK"}"#, 1.0),
        (r#"rankmeld_calls_total{rpc="RankStream",profile="",code="INVALID_ARGUMENT"}"#, 2.0),
        (r#"rankmeld_calls_total{rpc="Unknown",profile="",code="UNIMPLEMENTED"}"#, 1.0),
        (r#"rankmeld_streams_total{rpc="RankStream",code="OK"}"#, 1.0),
        (r#"rankmeld_call_duration_seconds_count{rpc="Rank"}"#, 3.0),
        (r#"rankmeld_candidates_sum{rpc="Rank"}"#, 2.0),
    ] {
        server.metric_reaches(series, value).await;
    }
    server.logged("call ended", 7);
    assert!(server.log().contains("DUPLICATE_NAME"));
    assert_discreet(&(server.log() + &server.metrics()));
}

#[tokio::test]
async fn a_profile_name_stays_text_in_a_label() {
    let server = Server::with_config(r#"[profiles.'a"b\c']"#);
    server.client().await.call("Fuse", json!({"profile": r#"a"b\c"#})).await.unwrap();
    server.metric_reaches(r#"rankmeld_calls_total{rpc="Fuse",profile="a\"b\\c",code="OK"}"#, 1.0).await;
}

struct Collector(mpsc::UnboundedSender<ExportTraceServiceRequest>);

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.0.send(request.into_inner()).unwrap();
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

#[tokio::test]
async fn spans_continue_the_callers_trace_and_are_flushed_at_shutdown() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("http://{}", listener.local_addr().unwrap());
    let (sender, mut exports) = mpsc::unbounded_channel();
    let collector = TraceServiceServer::new(Collector(sender));
    tokio::spawn(
        tonic::transport::Server::builder().serve_with_incoming(collector, TcpListenerStream::new(listener)),
    );

    let mut server =
        Server::with(&[("toml", "[profiles.docs]")], &["--config", "toml", "--otlp-endpoint", &endpoint]);
    let parent = format!("00-{}-{}-01", "11".repeat(16), "22".repeat(8));
    send_secrets(server.client().await.with_header("traceparent", &parent)).await;
    server.signal(Signal::INT);
    assert!(server.exit().await.success());

    let batches = std::iter::from_fn(|| exports.try_recv().ok()).flat_map(|export| export.resource_spans);
    let spans: Vec<_> = batches.flat_map(|batch| batch.scope_spans).flat_map(|scope| scope.spans).collect();
    let named = |name: &str| {
        spans.iter().filter(|span| span.name == format!("rankmeld.v1.RankingService/{name}")).count()
    };
    assert_eq!((named("Rank"), named("RankStream query"), named("RankStream")), (3, 3, 1));
    assert!(spans.iter().all(|span| span.trace_id == [0x11; 16] && span.parent_span_id == [0x22; 8]));
    assert_discreet(&format!(
        "{:?}",
        spans.iter().map(|span| (&span.name, &span.attributes, &span.status)).collect::<Vec<_>>()
    ));
}
