use serde_json::json;
use tonic::Code;

use crate::support::{Server, from_json, ids, listing, piece};

#[tokio::test]
async fn each_list_gets_a_provisional_answer_and_queries_interleave() {
    let server = Server::start();
    let mut stream = server.client().await.stream("Fuse").await;
    stream.send(piece("q", listing("fast", ["a", "b"])));
    let first = stream.next().await;
    assert_eq!((first.provisional, first.messages), (true, 1));
    assert_eq!(ids(&first.outcome.unwrap()), ["a", "b"]);
    assert_eq!(ids(&stream.ask("other", listing("", ["z"])).await.unwrap()), ["z"]);
    assert_eq!(ids(&stream.ask("q", listing("slow", ["b"])).await.unwrap()), ["b", "a"]);
    assert_eq!(ids(&stream.ask("q", listing("fast", ["new"])).await.unwrap()), ["new"]);
    assert!(stream.finish().await.is_empty());
}

#[tokio::test]
async fn a_provisional_answer_waits_for_what_a_later_message_can_bring() {
    let server = Server::start();
    let stream = server.client().await.stream("Rank").await;
    stream.send(piece("q", json!({"lists": [{"ids": ["a"]}], "token_budget": 9})));
    stream.send(piece("q", json!({"documents": [{"id": "a", "tokens": 4}]})));
    stream.send(piece("q", listing("", ["b"])));
    let answers = stream.finish().await;
    assert_eq!(
        answers.iter().map(|answer| (answer.provisional, answer.messages)).collect::<Vec<_>>(),
        [(true, 2), (false, 3)]
    );
    assert_eq!(answers[1].outcome.clone().unwrap_err().reason, "MISSING_FIELD");
}

#[tokio::test]
async fn after_an_error_a_query_is_dropped_through_its_last_message() {
    let server = Server::start();
    let mut stream = server.client().await.stream("Fuse").await;
    stream.send(json!({"query_id": "q", "request": {"lists": [{}, {"name": "l", "ids": ["a"]}]}, "more": true, "quiet": true}));
    stream.send(json!({"query_id": "q", "request": listing("l", ["b", ""]), "more": true, "quiet": true}));
    let error = stream.next().await;
    assert_eq!((error.provisional, error.messages), (false, 2));
    assert_eq!(error.outcome.unwrap_err().is(), ("EMPTY_ID", "lists[1].ids[2]"));
    stream.send(piece("q", listing("l", ["dropped"])));
    stream.send(json!({"query_id": "q"}));
    assert_eq!(ids(&stream.ask("q", listing("l", ["new"])).await.unwrap()), ["new"]);
}

#[tokio::test]
async fn a_later_message_may_not_change_a_parameter() {
    let server = Server::start();
    let mut stream = server.client().await.stream("Rank").await;
    for (later, expected) in [
        (json!({"top_k": 2}), ("CONFLICT", "top_k")),
        (json!({"explain": true}), ("CONFLICT", "explain")),
        (json!({"lists": [{"name": "l", "weight": 2}]}), ("CONFLICT", "lists[0].weight")),
        (json!({"documents": [{"id": "a", "tokens": 2}]}), ("CONFLICT", "documents[1]")),
        (json!({"lists": [{"name": "l"}, {"name": "l"}]}), ("DUPLICATE_NAME", "lists[1].name")),
    ] {
        stream.send(piece(
            "q",
            json!({"top_k": 1, "lists": [{"name": "l", "weight": 3}], "documents": [{"id": "a"}]}),
        ));
        assert!(stream.next().await.provisional);
        assert_eq!(stream.ask("q", later).await.unwrap_err().is(), expected);
    }
}

#[tokio::test]
async fn only_an_unreadable_query_id_ends_the_stream() {
    let server = Server::start();
    let mut stream = server.client().await.stream("Fuse").await;
    for broken in [&[0x12, 2, 0x0A, 9][..], &[0x12, 9], &[0x10, 1]] {
        stream.send_raw([&from_json("FuseStreamRequest", &json!({"query_id": "q"}))[..], broken].concat());
        assert_eq!(stream.next().await.outcome.unwrap_err().reason, "MALFORMED");
    }
    stream.send_raw(vec![0x0A, 1, 0xFF]);
    let fault = stream.try_next().await.unwrap_err();
    assert_eq!((fault.code, fault.is()), (Code::InvalidArgument, ("MALFORMED", "query_id")));
}

#[tokio::test]
async fn a_long_query_gets_ever_fewer_provisional_answers() {
    let server = Server::start();
    let stream = server.client().await.stream("Fuse").await;
    stream.send(piece("q", json!({"top_k": 1})));
    (1..3000).for_each(|at| stream.send(piece("q", listing("l", [at]))));
    let answers = stream.finish().await;
    assert!(
        answers.iter().take(100).map(|answer| answer.messages).eq(1..=100) && answers.len() < 120,
        "{}",
        answers.len()
    );
    assert_eq!(answers.last().unwrap().outcome.as_ref().unwrap()["total"], 2999);
}

#[tokio::test]
async fn heavy_queries_keep_their_own_order() {
    let server = Server::start();
    let stream = server.client().await.stream("Fuse").await;
    for round in 0..2 {
        for query in ["a", "b", "c", "d", "e"] {
            let mut request = listing("l", round * 30_000..(round + 1) * 30_000);
            request["top_k"] = 1.into();
            stream.send(piece(query, request));
        }
    }
    let answers = stream.finish().await;
    for query in ["a", "b", "c", "d", "e"] {
        let own = answers.iter().filter(|answer| answer.query_id == query);
        let seen: Vec<_> = own
            .map(|answer| (answer.provisional, answer.outcome.as_ref().unwrap()["total"].as_u64().unwrap()))
            .collect();
        assert_eq!(seen, [(true, 30_000), (true, 60_000), (false, 60_000)]);
    }
    server.metric_reaches("rankmeld_memory_used_bytes", 0.0).await;
}

#[tokio::test]
async fn a_cancelled_stream_frees_its_queries() {
    let server = Server::start();
    let mut stream = server.client().await.stream("Fuse").await;
    stream.send(piece("q", listing("l", 0..1000)));
    stream.next().await;
    server.metric_reaches("rankmeld_open_queries", 1.0).await;
    assert!(server.metric("rankmeld_memory_used_bytes") > 4000.0);
    drop(stream);
    for gauge in ["rankmeld_memory_used_bytes", "rankmeld_open_queries", "rankmeld_open_streams"] {
        server.metric_reaches(gauge, 0.0).await;
    }
}

#[tokio::test]
async fn an_idle_query_fails_alone() {
    let server = Server::with_config("[limits]\nmax_idle_ms = 300");
    let mut stream = server.client().await.stream("Fuse").await;
    stream.send(json!({"query_id": "q", "more": true, "quiet": true}));
    let fault = stream.next().await.outcome.unwrap_err();
    assert_eq!((fault.code, &*fault.reason), (Code::DeadlineExceeded, "TIMED_OUT"));
    stream.send(json!({"query_id": "q", "request": listing("", ["late"])}));
    assert_eq!(ids(&stream.ask("next", listing("", ["a"])).await.unwrap()), ["a"]);
}

#[tokio::test]
async fn a_deadline_ends_a_stream() {
    let server = Server::start();
    let mut stream = server.client().await.with_header("grpc-timeout", "1S").stream("Fuse").await;
    assert_eq!(stream.try_next().await.unwrap_err().code, Code::DeadlineExceeded);
}
