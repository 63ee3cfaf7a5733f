use serde_json::json;
use tonic::Code;

use crate::support::{Server, from_json, ids, listing};

#[tokio::test]
async fn each_fault_names_its_reason_and_field() {
    let server = Server::start();
    let client = server.client().await;
    let one = json!([{"ids": ["a"]}]);
    let two = json!([{"ids": ["a", "b"]}]);
    let signal = json!({"name": "s", "weight": 0.5});
    for (request, reason, field) in [
        (json!({"lists": [{"ids": ["a"], "scores": [1e101]}]}), "OUT_OF_RANGE", "lists[0].scores[0]"),
        (
            json!({"lists": [{"ids": ["a"], "scores": ["-Infinity"], "weight": 0}]}),
            "NOT_FINITE",
            "lists[0].scores[0]",
        ),
        (json!({"lists": [{"scores": [1]}]}), "LENGTH_MISMATCH", "lists[0].scores"),
        (json!({"lists": [{"ids": ["a"], "floor": 0}]}), "SCORES_REQUIRED", "lists[0].scores"),
        (json!({"lists": [{}, {"rrf_k": -1}]}), "OUT_OF_RANGE", "lists[1].rrf_k"),
        (json!({"lists": [{"scaling": {}}]}), "UNKNOWN_VALUE", "lists[0].scaling"),
        (
            json!({"lists": [{"combiner": {"weighted_top_k": {"k": 0}}}]}),
            "OUT_OF_RANGE",
            "lists[0].combiner.weighted_top_k.k",
        ),
        (json!({"fusion": {"weighted": {"avg_weight": "NaN"}}}), "NOT_FINITE", "fusion.weighted.avg_weight"),
        (json!({"mmr_lambda": 1.5}), "OUT_OF_RANGE", "mmr_lambda"),
        (json!({"max_per_group": 0}), "OUT_OF_RANGE", "max_per_group"),
        (json!({"signals": [signal, signal]}), "DUPLICATE_NAME", "signals[1].name"),
        (json!({"signals": [{"name": "s"}]}), "OUT_OF_RANGE", "signals[0].weight"),
        (json!({"documents": [{"id": "a"}, {}]}), "EMPTY_ID", "documents[1].id"),
        (
            json!({"documents": [{"id": "a", "signals": {"s": "NaN"}}]}),
            "NOT_FINITE",
            "documents[0].signals[\"s\"]",
        ),
        (json!({"lists": one, "mmr_lambda": 0.5}), "MISSING_FIELD", "documents"),
        (
            json!({"lists": one, "mmr_lambda": 0.5, "documents": [{"id": "a", "embedding": [1, "NaN"]}]}),
            "NOT_FINITE",
            "documents[0].embedding[1]",
        ),
        (
            json!({"lists": two, "mmr_lambda": 0.5, "documents": [{"id": "a", "embedding": [1]}, {"id": "b", "embedding": [1, 2]}]}),
            "LENGTH_MISMATCH",
            "documents[1].embedding",
        ),
    ] {
        let fault = client.call("Rank", request.clone()).await.unwrap_err();
        assert_eq!((fault.code, fault.is()), (Code::InvalidArgument, (reason, field)), "{request}");
    }
}

#[tokio::test]
async fn a_failed_retriever_and_a_list_left_out_cause_no_error() {
    let server = Server::start();
    let distances = json!({"ids": ["a", "b"], "scores": [0.1, 0.2], "direction": "DIRECTION_LOWER_IS_BETTER", "kind": "x"});
    let left_out = json!({"ids": ["b"], "weight": 0, "kind": "y"});
    let request = json!({"lists": [distances, {}, left_out], "fusion": {"average": {}}});
    assert_eq!(ids(&server.client().await.call("Fuse", request).await.unwrap()), ["a", "b"]);
}

#[tokio::test]
async fn ids_of_any_length_and_script_come_back_ordered_by_their_bytes() {
    let server = Server::start();
    let mut sent: Vec<String> = (1..40)
        .chain([126, 127, 128, 129, 2046])
        .flat_map(|n| ["é", "a", "\0"].map(|end| "x".repeat(n) + end))
        .collect();
    let request = json!({"lists": sent.iter().map(|id| json!({"ids": [id, id]})).collect::<Vec<_>>()});
    sent.sort();
    assert_eq!(ids(&server.client().await.call("Fuse", request).await.unwrap()), sent);
}

#[tokio::test]
async fn bytes_that_do_not_decode_are_malformed() {
    let server = Server::start();
    let client = server.client().await;
    for (bytes, field) in [
        // Each of the two ids is half of one letter.
        (&[0x0A, 9, 0x12, 1, b'a', 0x12, 1, 0xC3, 0x12, 1, 0xA9][..], "lists[0].ids[1]"),
        (&[0x0A, 5, 0x12, 1], "request"),
        (&[0x0A, 5, 0x1A, 3, 0, 0, 0], "lists[0]"),
        (&[0x12, 1, 0xFF], "profile"),
        (&[0x4A, 3, 0x0A, 1, 0xFF], "documents[0].id"),
    ] {
        assert_eq!(client.call_raw("Rank", bytes.to_vec()).await.unwrap_err().is(), ("MALFORMED", field));
    }
}

#[tokio::test]
async fn unknown_fields_are_skipped() {
    let server = Server::start();
    // To `Fuse`, field 9 is unknown too.
    let bytes = [from_json("FuseRequest", &listing("", ["a"])), vec![0x4A, 1, 0xFF, 0xF8, 0x07, 1]].concat();
    assert_eq!(ids(&server.client().await.call_raw("Fuse", bytes).await.unwrap()), ["a"]);
}

#[tokio::test]
async fn a_message_quotes_little_of_a_long_value() {
    let profiles: String = (0..30).map(|at| format!("[profiles.\"{}{at}\"]\n", "é".repeat(60))).collect();
    let server = Server::with_config(&profiles);
    let fault = server.client().await.call("Fuse", json!({"profile": "é\n".repeat(600)})).await.unwrap_err();
    assert_eq!(fault.reason, "UNKNOWN_PROFILE");
    assert!(
        fault.message.len() < 700 && fault.message.ends_with("and 20 more") && !fault.message.contains('\n'),
        "{fault:?}"
    );
}
