//! What always holds, on seeded requests sent to the real server.

mod generate;
mod reference;

use std::collections::BTreeMap;

use generate::{EXTREME, Generator, ORDINARY};
use prost::Message;
use rankmeld::proto::RankRequest;
use rankmeld::{engine, wire};
use serde_json::{Value, json};

use crate::support::{Client, Server, from_json, ids, items, scores};

async fn for_each_seed(seeds: u64, numbers: &'static [f64], check: impl AsyncFn(&Client, &mut Generator)) {
    let server = Server::start();
    let client = server.client().await;
    for seed in 0..seeds {
        println!("seed {seed}");
        check(&client, &mut Generator::new(seed, numbers)).await;
    }
}

fn typed(request: &Value) -> RankRequest {
    RankRequest::decode(&*from_json("RankRequest", request)).unwrap()
}

fn with(request: &Value, field: &str, value: impl Into<Value>) -> Value {
    let mut request = request.clone();
    request[field] = value.into();
    request
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is not a finite number"))
}

fn by_id(answer: &Value, field: &str) -> BTreeMap<String, f64> {
    ids(answer)
        .into_iter()
        .zip(items(&answer["results"]).iter().map(|result| number(&result[field])))
        .collect()
}

#[track_caller]
fn assert_close(got: f64, want: f64, context: &Value) {
    assert!((got - want).abs() <= 1e-9 * want.abs().max(1.0), "{got} is not {want} in {context}");
}

#[tokio::test]
async fn fused_scores_match_the_reference_and_ties_go_by_id() {
    for_each_seed(600, ORDINARY, async |client, generator| {
        let request = generator.fuse().0;
        let answer = client.call("Fuse", request.clone()).await.unwrap();
        let (got, want) = (by_id(&answer, "score"), reference::fuse(&typed(&request)));
        assert!(got.keys().eq(want.keys()), "{request}");
        got.iter().for_each(|(id, &score)| assert_close(score, want[id], &request));
        assert!(ids(&answer).is_sorted_by_key(|id| (-got[id], id)), "{answer}");
    })
    .await;
}

#[tokio::test]
async fn ranking_and_selection_match_the_reference() {
    for_each_seed(400, ORDINARY, async |client, generator| {
        let mut request = generator.rank();
        let all = client.call("Rank", request.clone()).await.unwrap();
        let (raw, got, plain) = (by_id(&all, "raw_relevance"), by_id(&all, "score"), typed(&request));
        got.iter().for_each(|(id, &score)| assert_close(score, reference::score(&plain, &raw, id), &request));
        assert!(ids(&all).is_sorted_by_key(|id| (-got[id], -raw[id], id)), "{all}");

        generator.add_rules(&mut request);
        let (picks, passed_over) =
            reference::select(&typed(&request), ids(&all).into_iter().zip(scores(&all)).collect());
        assert_eq!(ids(&client.call("Rank", request.clone()).await.unwrap()), picks, "{request}");
        let explained = client.call("Rank", with(&request, "explain", true)).await.unwrap();
        assert_eq!(ids(&explained), picks, "{request}");
        let excluded =
            items(&explained["excluded"]).iter().filter(|one| one["reason"] != "EXCLUSION_REASON_FLOOR");
        assert_eq!(
            json!(excluded.map(|one| [&one["id"], &one["reason"]]).collect::<Vec<_>>()),
            json!(passed_over),
            "{request}"
        );
    })
    .await;
}

#[tokio::test]
async fn the_order_of_the_lists_changes_no_bit() {
    for numbers in [ORDINARY, EXTREME] {
        for_each_seed(200, numbers, async |client, generator| {
            let mut request = generator.rank();
            generator.add_rules(&mut request);
            let before = client.call("Rank", request.clone()).await.unwrap();
            generator.rng.shuffle(request["lists"].as_array_mut().unwrap());
            assert_eq!(client.call("Rank", request.clone()).await.unwrap(), before, "{request}");
        })
        .await;
    }
}

#[tokio::test]
async fn documents_with_the_same_shares_tie_exactly() {
    for_each_seed(100, ORDINARY, async |client, generator| {
        // Each list is a rotation of one order, so every document has every rank and every score once.
        let count = generator.rng.usize(3..12);
        let mut scores: Vec<f64> = (0..count).map(|_| (generator.rng.f64() - 0.2) * 10_f64.powi(generator.rng.i32(-25..25))).collect();
        scores.sort_by(|a, b| b.total_cmp(a));
        let list = |turn| json!({"ids": (0..count).map(|at| format!("d{:02}", (at + turn) % count)).collect::<Value>(), "scores": scores, "weight": 0.3});
        for fusion in ["rrf", "average", "maximum", "weighted", "sum", "comb_mnz"] {
            let request = json!({"lists": (0..count).map(list).collect::<Value>(), "fusion": {fusion: {}}, "scaling": {"raw": {}}});
            let answer = client.call("Fuse", request).await.unwrap();
            assert!(crate::support::scores(&answer).windows(2).all(|pair| pair[0] == pair[1]) && ids(&answer).is_sorted(), "{answer}");
        }
    })
    .await;
}

#[tokio::test]
async fn a_page_is_a_slice_of_the_full_ranking() {
    for_each_seed(200, ORDINARY, async |client, generator| {
        let mut ranked = generator.rank();
        generator.add_rules(&mut ranked);
        for (rpc, request) in [("Fuse", generator.fuse().0), ("Rank", with(&ranked, "top_k", Value::Null))] {
            let (offset, top_k) = (generator.rng.usize(..8), generator.rng.usize(1..8));
            let full = client.call(rpc, request.clone()).await.unwrap();
            let page =
                client.call(rpc, with(&with(&request, "offset", offset), "top_k", top_k)).await.unwrap();
            assert!(
                items(&page["results"]).iter().eq(items(&full["results"]).iter().skip(offset).take(top_k)),
                "{request}"
            );
            assert_eq!(page["total"], full["total"]);
        }
    })
    .await;
}

#[tokio::test]
async fn an_explanation_changes_no_score_and_adds_up() {
    for_each_seed(250, ORDINARY, async |client, generator| {
        let request = generator.rank();
        let explained = client.call("Rank", with(&request, "explain", true)).await.unwrap();
        assert_eq!(
            by_id(&explained, "score"),
            by_id(&client.call("Rank", request.clone()).await.unwrap(), "score")
        );
        for result in items(&explained["results"]) {
            for (parts, whole) in [("contributions", "raw_relevance"), ("terms", "score")] {
                assert_close(
                    items(&result[parts]).iter().map(|part| number(&part["value"])).sum(),
                    number(&result[whole]),
                    result,
                );
            }
            assert_eq!(items(&result["contributions"]).len(), items(&request["lists"]).len());
            for (part, list) in items(&result["contributions"]).iter().zip(items(&request["lists"])) {
                assert_eq!(part["list"], list["name"]);
                if let Some(best) = part["best_index"].as_u64() {
                    assert_eq!(list["ids"][best as usize], result["id"]);
                }
            }
        }
    })
    .await;
}

#[tokio::test]
async fn extreme_numbers_give_finite_scores_and_no_minus_zero() {
    fn check(value: &Value, whole: &Value) {
        match value {
            Value::String(text) => assert!(!text.contains("NaN") && !text.contains("Infinity"), "{whole}"),
            Value::Number(zero) => {
                assert_ne!(zero.as_f64().unwrap().to_bits(), (-0.0_f64).to_bits(), "{whole}")
            }
            Value::Array(values) => values.iter().for_each(|value| check(value, whole)),
            Value::Object(fields) => fields.values().for_each(|value| check(value, whole)),
            _ => {}
        }
    }
    for_each_seed(500, EXTREME, async |client, generator| {
        let mut request = with(&generator.rank(), "explain", true);
        generator.add_rules(&mut request);
        let answer = client.call("Rank", request.clone()).await.unwrap();
        check(&answer, &request);
        assert!(scores(&answer).iter().all(|score| (0.0..=1.0).contains(score)), "{request}");
    })
    .await;
}

#[tokio::test]
async fn relative_scalings_ignore_the_size_of_the_scores() {
    for_each_seed(20, ORDINARY, async |client, generator| {
        let plain: Vec<f64> = (0..5).map(|_| f64::from(generator.rng.i8(..))).collect();
        for scaling in ["min_max", "max", "z_score", "dbsf", "l2"] {
            let fuse = async |size: f64| {
                let list = json!({"ids": ["a", "b", "c", "d", "e"], "scores": plain.iter().map(|s| s * size).collect::<Value>(), "direction": 1});
                client.call("Fuse", json!({"lists": [list], "fusion": {"sum": {}}, "scaling": {scaling: {}}})).await.unwrap()
            };
            for size in [5e-324, 2_f64.powi(-600), 2_f64.powi(300)] {
                assert_eq!(fuse(size).await, fuse(1.0).await, "{scaling} at {size:e}");
            }
        }
    })
    .await;
}

#[tokio::test]
async fn equal_chunks_combine_to_exactly_their_score() {
    for_each_seed(60, ORDINARY, async |client, generator| {
        let (score, count) = (generator.rng.f64() * 20.0 - 10.0, generator.rng.usize(2..70));
        for combiner in ["max", "avg", "log_sum_exp"] {
            let list = json!({"ids": vec!["a"; count], "scores": vec![score; count]});
            let request = json!({"lists": [list], "combiner": {combiner: {}}, "fusion": {"maximum": {}}});
            assert_eq!(scores(&client.call("Fuse", request).await.unwrap()), [score]);
        }
    })
    .await;
}

#[tokio::test]
async fn the_library_gives_the_servers_answer() {
    for_each_seed(100, ORDINARY, async |client, generator| {
        let json = generator.fuse().0;
        let request = typed(&json);
        let plan = wire::Plan::new(&request).unwrap();
        let lists = plan.lists(request.lists.iter().map(|list| (&list.ids[..], &list.scores[..])));
        let hits = engine::fuse(&lists, &plan.params.fuse).unwrap().hits;
        let answer = client.call("Fuse", json).await.unwrap();
        assert_eq!(
            hits.iter().map(|hit| (hit.id.clone(), hit.score)).unzip(),
            (ids(&answer), scores(&answer))
        );
    })
    .await;
}

/// Cuts a request into messages, in which later pieces repeat or leave out parameters at random.
fn split(request: &Value, rng: &mut fastrand::Rng) -> Vec<Value> {
    let count = rng.usize(1..6);
    let inherit = |first: &Value, later: bool, rng: &mut fastrand::Rng| {
        let mut copy = first.clone();
        copy.as_object_mut().unwrap().retain(|key, _| !later || key == "name" || rng.bool());
        copy
    };
    let cuts = |length: usize, from: usize, rng: &mut fastrand::Rng| {
        let mut cuts: Vec<usize> =
            (from + 1..count).map(|_| rng.usize(..=length)).chain([0, length]).collect();
        cuts.sort_unstable();
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect::<Vec<_>>()
    };
    let mut messages: Vec<Value> =
        (0..count).map(|at| with(&inherit(request, at > 0, rng), "lists", json!([]))).collect();
    let mut from = 0;
    for list in items(&request["lists"]) {
        from = rng.usize(from..count.min(from + 2));
        for (at, range) in (from..).zip(cuts(items(&list["ids"]).len(), from, rng)) {
            let mut piece = inherit(list, at > from, rng);
            for field in ["ids", "scores"] {
                piece[field] = items(&list[field]).get(range.clone()).unwrap_or_default().into();
            }
            messages[at]["lists"].as_array_mut().unwrap().push(piece);
        }
    }
    if let Some(documents) = request["documents"].as_array() {
        messages
            .iter_mut()
            .zip(cuts(documents.len(), 0, rng))
            .for_each(|(message, range)| message["documents"] = documents[range].into());
    }
    messages
}

#[tokio::test]
async fn any_split_into_messages_gives_the_unary_answer() {
    for_each_seed(150, ORDINARY, async |client, generator| {
        let mut ranked = generator.rank();
        generator.add_rules(&mut ranked);
        for (rpc, request) in [("Fuse", generator.fuse().0), ("Rank", ranked)] {
            let request = with(&request, "explain", true);
            let (stream, messages) = (client.stream(rpc).await, split(&request, &mut generator.rng));
            let ends_by_closing = generator.rng.bool();
            for (message, number) in messages.iter().zip(1..) {
                let more = ends_by_closing || number < messages.len();
                stream.send(
                    json!({"query_id": "q", "request": message, "more": more, "quiet": generator.rng.bool()}),
                );
            }
            let mut answers = stream.finish().await;
            let last = answers.pop().unwrap();
            assert!(answers.iter().all(|answer| answer.provisional) && !last.provisional);
            assert_eq!(last.messages, messages.len() as u64);
            assert_eq!(last.outcome, client.call(rpc, request).await, "{messages:?}");
        }
    })
    .await;
}
