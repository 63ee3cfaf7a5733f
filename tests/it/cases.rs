//! The requests of `tests/cases.jsonl`, whose answers come from an independent reference.

use serde_json::{Value, json};
use tonic::Code;

use crate::support::{Fault, Server};

fn check(case: &Value, answer: &Result<Value, Fault>) {
    let (name, expect) = (&case["name"], &case["expect"]);
    if let Some(error) = expect.get("error") {
        let fault = answer.as_ref().expect_err(&name.to_string());
        assert_eq!(
            (fault.code, &json!(fault.reason)),
            (Code::InvalidArgument, &error["reason"]),
            "{name}: {fault:?}"
        );
        assert!(fault.field.starts_with(error["field"].as_str().unwrap()), "{name}: {fault:?}");
        assert!(fault.message.starts_with(&fault.field), "{name}: {fault:?}");
        return;
    }
    let answer = answer.as_ref().unwrap_or_else(|fault| panic!("{name}: {fault:?}"));
    let (results, expected) = (answer["results"].as_array().unwrap(), expect["results"].as_array().unwrap());
    assert_eq!(results.len(), expected.len(), "{name}: {answer}");
    for (result, expected) in results.iter().zip(expected) {
        for (key, want) in expected.as_object().unwrap() {
            match (want.as_f64(), result[key].as_f64()) {
                (Some(want), Some(got)) => {
                    assert!((got - want).abs() <= 1e-9 * want.abs(), "{name}: {result}")
                }
                _ => assert_eq!(&result[key], want, "{name}: {answer}"),
            }
        }
    }
    assert_eq!(
        (&answer["total"], &answer["tokens_used"]),
        (&expect["total"], &expect["tokens_used"]),
        "{name}"
    );
    if let Some(expected) = expect.get("excluded") {
        let excluded = answer["excluded"]
            .as_array()
            .unwrap()
            .iter()
            .map(|e| (e["id"].as_str().unwrap(), e["reason"].clone()));
        assert_eq!(&excluded.collect::<Value>(), expected, "{name}");
    }
}

#[tokio::test]
async fn every_case_passes_unary_and_streamed() {
    let server = Server::start();
    let client = server.client().await;
    let (mut fuse, mut rank) = (client.stream("Fuse").await, client.stream("Rank").await);
    for line in include_str!("../cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let rpc = case["rpc"].as_str().unwrap();
        let unary = client.call(rpc, case["request"].clone()).await;
        check(&case, &unary);
        let stream = if rpc == "Fuse" { &mut fuse } else { &mut rank };
        assert_eq!(stream.ask("q", case["request"].clone()).await, unary, "{}", case["name"]);
    }
}
