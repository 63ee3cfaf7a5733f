//! `fuse` and `rank`.

use serde_json::{Value, json};

use super::Folder;
use crate::support::{Server, from_json, ids, scores};

fn column(run: &str, at: usize) -> Vec<&str> {
    run.lines().map(|line| line.split(' ').nth(at).unwrap()).collect()
}

#[test]
fn fuse_writes_a_trec_run() {
    let (x, z, y) = (1.0 / 61.0 + 1.0 / 62.0, 1.0 / 63.0 + 1.0 / 61.0, 1.0 / 62.0);
    let expected = format!(
        "1 Q0 x 1 {x} t\n1 Q0 z 2 {z} t\n1 Q0 y 3 {y} t\n2 Q0 007 1 {} t\n2 Q0 7 2 {y} t\n",
        1.0 / 61.0
    );
    assert_eq!(Folder::new().ok("fuse a.run b.run --tag t"), expected);
}

#[test]
fn written_scores_fall_even_as_f32_and_json_keeps_them_exact() {
    let exact = [1e60, 1e50, 1.00000002, 1.00000001, 1.0, 1.0, 0.0, 0.0, -1e60, -1e60];
    let run: String =
        exact.iter().zip(0..).map(|(score, at)| format!("1 Q0 d{at} {at} {score} t\n")).collect();
    let folder = Folder::new();
    let written = folder.write("ties", run).ok("fuse ties --fusion maximum");
    let narrowed: Vec<f32> =
        column(&written, 4).iter().map(|score| score.parse::<f64>().unwrap() as f32).collect();
    assert!(narrowed.is_sorted_by(|above, below| above > below), "{written}");
    let response = &folder.json("fuse ties --fusion maximum --json")["response"];
    assert_eq!(scores(response), exact);
    assert_eq!(ids(response), column(&written, 2));
}

#[test]
fn direction_is_judged_once_for_a_run() {
    let folder = Folder::new();
    folder.write("l2", "1 Q0 near 1 0.1 t\n1 Q0 far 2 0.9 t\n2 Q0 x 1 1 t\n2 Q0 y 2 1 t\n");
    for command in ["fuse l2", "eval --qrels qrels.txt l2", "tune --qrels qrels.txt l2 a.run"] {
        folder.refuses(command, "--lower-is-better l2");
    }
    assert_eq!(column(&folder.ok("fuse l2 --lower-is-better l2"), 2)[0], "near");
    assert_eq!(column(&folder.ok("fuse l2 --higher-is-better l2"), 2)[0], "far");
    folder.write("c.toml", "[profiles.p.lists.l2]\ndirection = 'lower_is_better'");
    assert_eq!(column(&folder.ok("fuse l2 --config c.toml --profile p"), 2)[0], "near");
    folder.write("mixed", "1 Q0 low 1 0.1 t\n1 Q0 high 2 0.9 t\n2 Q0 x 1 2 t\n2 Q0 y 2 1 t\n");
    assert_eq!(column(&folder.ok("fuse mixed"), 2)[0], "high");
}

#[tokio::test]
async fn every_case_gets_the_servers_answer() {
    let (folder, server) = (Folder::new(), Server::start());
    let client = server.client().await;
    for line in include_str!("../../cases.jsonl").lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let (rpc, mut request) = (case["rpc"].as_str().unwrap(), case["request"].clone());
        request["explain"] = true.into();
        folder.write("q", json!({"query_id": "q", "request": request}).to_string());
        let command = format!("{} --requests q --json", rpc.to_lowercase());
        let encoded = |response: &Value| from_json(&format!("{rpc}Response"), response);
        match client.call(rpc, request).await {
            Ok(served) => assert_eq!(encoded(&folder.json(&command)["response"]), encoded(&served), "{line}"),
            Err(fault) => folder.refuses(&command, &fault.message),
        }
    }
}

#[test]
fn every_parameter_has_a_flag() {
    let documents: Vec<Value> = (0..8)
        .map(|at| json!({"id": format!("d{at}"), "group": format!("g{}", at % 2), "tokens": 10 + at, "embedding": [1, at], "signals": {"age": at, "ok": 0.1}}))
        .collect();
    let plain = json!({"documents": documents, "lists": [
        {"name": "a", "ids": ["d0", "d1", "d0", "d2", "d3"], "scores": [9, 8, 7, 3, 1]},
        {"name": "b", "ids": ["d4", "d5", "d5", "d6", "d7"], "scores": [0.9, 0.5, 0.4, 0.3, 0.2]}]});
    let folder = Folder::new();
    let answer = |request: &Value, flags: &str| {
        folder
            .write("q", json!({"request": request}).to_string())
            .ok(&format!("rank --requests q --json {flags}"))
    };
    let mut request = plain.clone();
    let mut flags = String::new();
    // Each step adds to the earlier ones, and changes the answer.
    for (flag, list, field, value) in [
        ("--explain", None, "explain", json!(true)),
        (
            "--fusion rrf:k=2,share_tied_ranks=true",
            None,
            "fusion",
            json!({"rrf": {"k": 2, "share_tied_ranks": true}}),
        ),
        ("--combiner AVG", None, "combiner", json!({"avg": {}})),
        ("--scaling {z_score={population=true}}", None, "scaling", json!({"z_score": {"population": true}})),
        ("--weight a=.5", Some(0), "weight", json!(0.5)),
        ("--rrf-k a=1", Some(0), "rrf_k", json!(1)),
        ("--floor a=2", Some(0), "floor", json!(2)),
        ("--kind a=7", Some(0), "kind", json!("7")),
        ("--lower-is-better b", Some(1), "direction", json!("DIRECTION_LOWER_IS_BETTER")),
        (
            "--list-scaling b=min_max:min=0,max=2",
            Some(1),
            "scaling",
            json!({"min_max": {"min": 0, "max": 2}}),
        ),
        ("--list-combiner b=max", Some(1), "combiner", json!({"max": {}})),
        ("--normalization global", None, "normalization", json!("NORMALIZATION_GLOBAL")),
        (
            "--signal ok=0.1 --signal age:weight=0.2,decay.half_life=3,decay.origin=0,decay.shape=linear",
            None,
            "signals",
            json!([{"name": "ok", "weight": 0.1}, {"name": "age", "weight": 0.2, "decay": {"half_life": 3, "origin": 0, "shape": "DECAY_SHAPE_LINEAR"}}]),
        ),
        ("--mmr-lambda 0.3", None, "mmr_lambda", json!(0.3)),
        ("--max-per-kind 7=2", None, "max_per_kind", json!({"7": 2})),
        ("--max-per-group 2", None, "max_per_group", json!(2)),
        ("--token-budget 45", None, "token_budget", json!(45)),
        ("--min-score 0.45", None, "min_score", json!(0.45)),
        ("--offset 1", None, "offset", json!(1)),
        ("--top-k 1", None, "top_k", json!(1)),
    ] {
        let before = answer(&request, "");
        match list {
            Some(at) => request["lists"][at][field] = value,
            None => request[field] = value,
        }
        flags += &format!(" {flag}");
        let after = answer(&request, "");
        assert_ne!(after, before, "{flag}");
        assert_eq!(answer(&plain, &flags), after, "{flag}");
    }
}

#[test]
fn a_bad_flag_is_named() {
    let folder = Folder::new();
    for (flags, message) in [
        ("--fusion rff", "--fusion rff: unknown value \"rff\"; the nearest is \"rrf\""),
        ("--fusion rrf:k=-1", "--fusion rrf:k=-1: rrf.k: must be"),
        ("--fusion rrf:kk=1", "rrf.kk: unknown key; the nearest is \"k\""),
        ("--weight a=-1", "--weight a=-1: must be"),
        ("--weight 0.3", "must be NAME=VALUE"),
        ("--weight aa=1", "a flag names the list \"aa\", and there is none; the nearest is \"a\""),
        ("--lower-is-better a --higher-is-better a", "already set"),
        ("--top-k 0", "--top-k 0: must be at least 1"),
        (
            "--kind a=x --kind b=y",
            "query \"1\": run \"b\": is of kind \"y\" and shares the id \"z\" with run \"a\"",
        ),
        ("--explain --format trec", "use --format jsonl"),
    ] {
        folder.refuses(&format!("fuse a.run b.run {flags}"), message);
    }
}

#[test]
fn what_a_trec_run_cannot_hold_is_refused() {
    let folder = Folder::new();
    for run in [r#"{"1": {"two words": 1}}"#, r##"{"#1": {"x": 1}}"##, r#"{"1": {"x 1 1 t\n2 Q0 y": 1}}"#] {
        folder.write("odd", run).refuses("fuse odd", "a TREC run cannot hold the id");
        assert_eq!(folder.ok("fuse odd --json").lines().count(), 1);
    }
    folder.write("twice", "{\"query_id\": \"q\"}\n{\"query_id\": \"q\"}");
    folder.refuses("fuse --requests twice", "twice:2: query \"q\": an earlier query has this id");
    assert_eq!(folder.ok("fuse --requests twice --json").lines().count(), 2);
}

#[test]
fn the_servers_limits_do_not_bind_a_file() {
    let folder = Folder::new();
    folder.write("c.toml", "[limits]\nmax_candidates = 1\nmax_lists = 1");
    assert_eq!(folder.ok("fuse a.run b.run --config c.toml"), folder.ok("fuse a.run b.run"));
    folder
        .write("q", json!({"request": {"lists": vec![json!({"ids": ["x".repeat(3000)]}); 300]}}).to_string());
    assert_eq!(folder.json("fuse --requests q --json")["response"]["total"], 1);
}
