use futures_util::future::join_all;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;
use tonic::Code;
use tonic::codec::CompressionEncoding::{Gzip, Zstd};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::support::{Fault, Server, eventually, from_json, ids, listing, piece};

#[track_caller]
fn assert_past(answer: Result<Value, Fault>, key: &str) {
    let fault = answer.unwrap_err();
    assert_eq!((fault.code, &*fault.reason), (Code::InvalidArgument, "LIMIT_EXCEEDED"), "{fault:?}");
    assert!(fault.message.contains(key), "{fault:?} does not name {key}");
}

#[tokio::test]
async fn each_limit_admits_its_value_and_refuses_one_more() {
    fn many(count: usize, make: impl Fn(String) -> Value) -> Value {
        (0..count).map(|at| make(at.to_string())).collect()
    }
    type OfSize = fn(usize) -> Value;
    let requests: [(&str, OfSize); 8] = [
        ("max_lists", |n| json!({"lists": many(n, |_| json!({}))})),
        ("max_candidates", |n| json!({"lists": [{"ids": ["a"]}, {"ids": many(n - 1, Value::from)}]})),
        ("max_documents", |n| json!({"documents": many(n, |id| json!({"id": id}))})),
        ("max_signals", |n| json!({"signals": many(n, |name| json!({"name": name, "weight": 0.1}))})),
        (
            "max_kind_caps",
            |n| json!({"max_per_kind": (0..n).map(|at| (at.to_string(), 1)).collect::<Value>()}),
        ),
        ("max_id_bytes", |n| listing("", ["x".repeat(n)])),
        ("max_explanation_parts", |n| json!({"lists": [{"ids": many(n, Value::from)}], "explain": true})),
        (
            "max_mmr_work",
            |n| json!({"lists": [{"ids": ["a"]}], "mmr_lambda": 0.5, "documents": [{"id": "a", "embedding": vec![1; n]}]}),
        ),
    ];
    for (key, request) in requests {
        let server = Server::with_config(&format!("[limits]\n{key} = 4"));
        let client = server.client().await;
        assert_eq!(client.call("GetInfo", json!({})).await.unwrap()["limits"][key], 4);
        client.call("Rank", request(4)).await.unwrap();
        assert_past(client.call("Rank", request(5)).await, key);
        assert_past(client.stream("Rank").await.ask("q", request(5)).await, key);
    }
}

#[tokio::test]
async fn limits_count_a_query_over_all_of_its_messages() {
    let server = Server::with_config("[limits]\nmax_candidates = 3\nmax_open_queries = 1");
    let mut stream = server.client().await.stream("Fuse").await;
    let quietly =
        |query| json!({"query_id": query, "request": listing("l", ["a", "b"]), "more": true, "quiet": true});
    stream.send(quietly("q"));
    stream.send(quietly("second"));
    assert_past(stream.next().await.outcome, "max_open_queries");
    stream.ask("whole", listing("", ["a"])).await.unwrap();
    stream.send(quietly("q"));
    assert_past(stream.next().await.outcome, "max_candidates");
}

#[tokio::test]
async fn the_message_limit_holds_after_decompression() {
    let server = Server::with_config("[limits]\nmax_message_bytes = 1000000");
    let plain = server.client().await;
    let of_size = |bytes: usize| listing("", vec!["x".repeat(1000); bytes / 1000]);
    for client in [plain.clone(), plain.clone().compressing(Gzip), plain.compressing(Zstd)] {
        let mut stream = client.stream("Fuse").await;
        for bytes in [1000, 900_000, 1000] {
            assert_eq!(client.call("Fuse", of_size(bytes)).await.unwrap()["total"], 1);
            assert_eq!(stream.ask("q", of_size(bytes)).await.unwrap()["total"], 1);
        }
        assert_past(client.call("Fuse", of_size(1_100_000)).await, "max_message_bytes");
        stream.send(piece("q", of_size(1_100_000)));
        assert_past(stream.try_next().await.map(|_| Value::Null), "max_message_bytes");
    }
}

#[tokio::test]
async fn what_is_small_on_the_wire_and_huge_once_decoded_is_refused() {
    let server = Server::start();
    let client = server.client().await.compressing(Zstd);
    for (field, key) in
        [(0x0A, "max_lists"), (0x4A, "max_documents"), (0x5A, "max_signals"), (0x7A, "max_kind_caps")]
    {
        assert_past(client.call_raw("Rank", [field, 0].repeat(600_000)).await, key);
    }
    // A long name comes back once for each result.
    let mut request = listing(&"n".repeat(2000), 0..70_000);
    request["explain"] = true.into();
    assert_past(client.call("Fuse", request).await, "max_answer_bytes");
}

#[tokio::test]
async fn past_the_budget_calls_are_unavailable_and_health_still_answers() {
    let server = Server::with_config("[limits]\nmax_memory_bytes = 4000000");
    let client = server.client().await;
    let bulk = |count: usize| listing("", vec!["x".repeat(1000); count]);
    assert_past(client.call("Fuse", bulk(5000)).await, "max_memory_bytes");

    let mut stream = client.stream("Fuse").await;
    let mut open = 0;
    let fault = loop {
        open += 1;
        stream.send(piece(&open.to_string(), bulk(100)));
        if let Err(fault) = stream.next().await.outcome {
            break fault;
        }
    };
    assert!((15..=22).contains(&open), "{open} queries of 100 kB were open");
    assert_eq!((fault.code, &*fault.reason), (Code::Unavailable, "OVERLOADED"));
    assert_eq!(client.call("Fuse", bulk(600)).await.unwrap_err().code, Code::Unavailable);
    assert_eq!(ids(&client.call("Fuse", listing("", ["small"])).await.unwrap()), ["small"]);
    HealthClient::new(server.channel().await).check(HealthCheckRequest::default()).await.unwrap();
    server.metric_reaches("rankmeld_shed_total", 2.0).await;

    drop(stream);
    server.metric_reaches("rankmeld_memory_used_bytes", 0.0).await;
    client.call("Fuse", bulk(600)).await.unwrap();
}

#[tokio::test]
async fn an_answer_that_is_never_read_is_let_go() {
    let server = Server::with_config("[limits]\nmax_idle_ms = 1000");
    let mut stream = server.client().await.stream("Fuse").await;
    // Far more than the client's flow-control window.
    let long_ids = listing("", (0..4000).map(|at| format!("{at:02000}")));
    stream.send(json!({"query_id": "q", "request": long_ids}));
    server.metric_reaches("rankmeld_streams_total{rpc=\"FuseStream\",code=\"CANCELLED\"}", 1.0).await;
    server.metric_reaches("rankmeld_memory_used_bytes", 0.0).await;
    assert!(!matches!(stream.try_next().await, Ok(Some(_))));
}

#[tokio::test]
async fn connections_are_bounded_and_silent_ones_are_dropped() {
    let server = Server::with(&[], &["--max-connections", "1", "--keepalive", "2s"]);
    let mut silent = TcpStream::connect(&server.address).await.unwrap();
    server.metric_reaches("rankmeld_connections", 1.0).await;
    let mut refused = TcpStream::connect(&server.address).await.unwrap();
    assert_eq!(refused.read_to_end(&mut Vec::new()).await.unwrap(), 0);
    assert_eq!(server.metric("rankmeld_refused_connections_total"), 1.0);
    silent.read_to_end(&mut Vec::new()).await.unwrap();
    eventually("a free place", async || server.client().await.call("GetInfo", json!({})).await.is_ok()).await;
}

#[tokio::test]
async fn heavy_calls_that_would_wait_too_long_are_shed() {
    let files = [("toml", "[limits]\nmax_queue_ms = 1")];
    let server = Server::with(&files, &["--config", "toml", "--threads", "1"]);
    let (client, request) = (server.client().await, from_json("FuseRequest", &listing("", 0..30_000)));
    let call =
        || client.call_raw("Fuse", [&request[..], &from_json("FuseRequest", &json!({"top_k": 1}))].concat());
    call().await.unwrap();
    let (served, shed): (Vec<_>, Vec<_>) =
        join_all((0..40).map(|_| call())).await.into_iter().partition(Result::is_ok);
    assert!(served.len() >= 4 && !shed.is_empty(), "{} served", served.len());
    assert!(
        shed.into_iter()
            .map(Result::unwrap_err)
            .all(|fault| fault.code == Code::Unavailable && fault.message.contains("max_queue_ms"))
    );
}
