//! Real retrieval runs through the server, scored against an independent reference.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::support::{Server, ids, items};

/// By query: each line's id and the number in `column`.
fn read(path: &Path, column: usize) -> BTreeMap<String, Vec<(String, f64)>> {
    let mut queries = BTreeMap::<_, Vec<_>>::new();
    for line in std::fs::read_to_string(path).unwrap().lines() {
        let fields: Vec<&str> = line.split_whitespace().collect();
        queries
            .entry(fields[0].to_owned())
            .or_default()
            .push((fields[2].to_owned(), fields[column].parse().unwrap()));
    }
    queries
}

fn ndcg_at_10(ranking: &[String], judged: &[(String, f64)]) -> f64 {
    let dcg = |gains: Vec<f64>| {
        gains.iter().zip(2..12).map(|(gain, at)| gain.max(0.0) / f64::from(at).log2()).sum::<f64>()
    };
    let mut ideal: Vec<f64> = judged.iter().map(|judgment| judgment.1).collect();
    ideal.sort_by(|a, b| b.total_cmp(a));
    let gain =
        |id: &String| judged.iter().find(|judgment| judgment.0 == *id).map_or(0.0, |judgment| judgment.1);
    dcg(ranking.iter().take(10).map(gain).collect()) / dcg(ideal).max(f64::MIN_POSITIVE)
}

#[tokio::test]
#[ignore = "needs the real data, in the folder that RANKMELD_DATA names"]
async fn fused_runs_reach_the_expected_ndcg_whole_and_streamed() {
    let data = PathBuf::from(std::env::var("RANKMELD_DATA").unwrap());
    let server = Server::start();
    let client = server.client().await;
    let rows = std::fs::read_to_string(data.join("expected.jsonl")).unwrap();
    let rows: Vec<Value> = rows
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .filter(|row: &Value| row["rpc"].is_string())
        .collect();
    assert!(!rows.is_empty());
    for row in rows {
        let (set, rpc) = (data.join(row["set"].as_str().unwrap()), row["rpc"].as_str().unwrap());
        let names = items(&row["runs"]).iter().map(|name| name.as_str().unwrap());
        let runs: Vec<_> = names.map(|name| (name, read(&set.join(format!("{name}.run")), 4))).collect();
        let (qrels, mut stream, mut total) = (read(&set.join("qrels.txt"), 3), client.stream(rpc).await, 0.0);
        for (query, judged) in &qrels {
            let mut request = row["request"].clone();
            for (name, run) in &runs {
                let (ids, scores): (Vec<_>, Vec<_>) = run.get(query).into_iter().flatten().cloned().unzip();
                let direction = if ["fts5", "minilm-l2"].contains(name) {
                    "DIRECTION_LOWER_IS_BETTER"
                } else {
                    "DIRECTION_HIGHER_IS_BETTER"
                };
                let kind = if row["set"] == "two-kinds" { name } else { "" };
                let list =
                    json!({"name": name, "ids": ids, "scores": scores, "direction": direction, "kind": kind});
                let mut message = row["request"].clone();
                message["lists"] = json!([list]);
                stream.send(json!({"query_id": query, "request": message, "more": true, "quiet": true}));
                request["lists"] = [items(&request["lists"]), &[list]].concat().into();
            }
            let whole = client.call(rpc, request).await.unwrap();
            assert_eq!(stream.ask(query, json!({})).await.unwrap(), whole);
            total += ndcg_at_10(&ids(&whole), judged);
        }
        let ndcg = total / qrels.len() as f64;
        println!("{ndcg:.4} {} {} {}", row["set"], row["runs"], row["request"]);
        assert!((ndcg - row["metrics"]["ndcg@10"].as_f64().unwrap()).abs() <= 0.0005, "{ndcg} for {row}");
    }
}
