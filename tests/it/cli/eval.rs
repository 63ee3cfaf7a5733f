//! `eval`. The agreement with pytrec_eval on real runs is checked in `tests/offline`.

use serde_json::json;

use super::Folder;

#[track_caller]
fn assert_scores(qrels: &str, run: &str, flags: &str, expected: &[(&str, f64)]) {
    let metrics = Vec::from_iter(expected.iter().map(|(metric, _)| *metric)).join(",");
    let found = Folder::new()
        .write("q", qrels)
        .write("r", run)
        .json(&format!("eval --qrels q r --json -m {metrics} {flags}"));
    for (metric, value) in expected {
        let found = found["runs"]["r"][metric].as_f64().unwrap();
        assert!((found - value).abs() < 1e-12, "{metric} is {found}, not {value}");
    }
}

#[test]
fn metrics_match_hand_arithmetic() {
    let qrels = "1 0 spam -2\n1 0 fair 1\n1 0 good 3\n1 0 lost 2\n";
    let run = "1 Q0 spam 1 4 t\n1 Q0 fair 2 3 t\n1 Q0 new 3 2 t\n1 Q0 good 4 1 t\n";
    let [second, fourth] = [3.0, 5.0].map(|place: f64| 1.0 / place.log2());
    let ndcg = (second + 3.0 * fourth) / (3.0 + 2.0 * second + 0.5);
    let expected = [
        ("ndcg", ndcg),
        ("ndcg@2", second / (3.0 + 2.0 * second)),
        ("map", (0.5 + 0.5) / 3.0),
        ("map@2", 0.5 / 3.0),
        ("mrr", 0.5),
        ("mrr@1", 0.0),
        ("precision", 0.5),
        ("precision@10", 0.2),
        ("recall@3", 1.0 / 3.0),
        ("success@1", 0.0),
        ("success@2", 1.0),
        ("judged@10", 0.75),
    ];
    assert_scores(qrels, run, "", &expected);
    assert_scores(qrels, run, "--relevance-level 2", &[("ndcg", ndcg), ("mrr", 0.25), ("recall", 0.5)]);
}

#[test]
fn ties_are_read_as_trec_eval_reads_them() {
    assert_scores("1 0 a 1", "1 Q0 a 1 1 t\n1 Q0 b 2 1 t", "", &[("mrr", 0.5)]);
    assert_scores("1 0 a 1", "1 Q0 a 1 1.00000001 t\n1 Q0 b 2 1 t", "", &[("mrr", 0.5)]);
    assert_scores("1 0 a 1", "1 Q0 a 1 0 t\n1 Q0 b 2 -0 t", "", &[("mrr", 0.5)]);
    assert_scores(
        "1 0 a 1",
        "1 Q0 a 1 1 t\n1 Q0 b 2 1 t\n1 Q0 c 3 2 t",
        "--lower-is-better r",
        &[("mrr", 0.5)],
    );
}

#[test]
fn a_repeated_id_counts_once_at_its_best() {
    let run = "1 Q0 x 1 5 t\n1 Q0 x 2 4 t\n1 Q0 a 3 3 t\n1 Q0 a 4 2 t";
    assert_scores("1 0 a 1", run, "", &[("mrr", 0.5), ("recall", 1.0)]);
}

#[test]
fn a_missing_query_and_one_with_nothing_relevant_count_as_0() {
    let (qrels, run) = ("1 0 a 1\n2 0 a 1\n3 0 a 0\n4 0 a 1", "1 Q0 a 1 1 t\n3 Q0 a 1 1 t\n04 Q0 a 1 1 t");
    assert_scores(qrels, run, "", &[("ndcg@10", 0.25), ("map", 0.25), ("recall", 0.25)]);
    let text = Folder::new().write("q", qrels).write("r", run).ok("eval --qrels q r");
    assert!(text.contains("r lacks 2 queries") && text.contains("r has 1 query with no judgments"), "{text}");
}

#[test]
fn runs_are_compared_with_the_first_and_corrected_for_their_number() {
    let run = |found: usize| -> String {
        (0..20).map(|at| format!("{at} Q0 {} 1 1 t\n", if at < found { "a" } else { "b" })).collect()
    };
    let folder = Folder::new();
    folder.write("q", String::from_iter((0..20).map(|at| format!("{at} 0 a 1\n"))));
    folder.write("base", run(4)).write("better", run(10)).write("worse", run(3));
    let command = "eval --qrels q base better worse -m P_1";
    let found = folder.json(&format!("{command} --json --per-query"));
    let better = &found["comparisons"]["better"]["precision@1"];
    assert_eq!(
        json!([better["difference"], better["wins"], better["ties"], better["losses"]]),
        json!([0.3, 6, 14, 0])
    );
    // Two of the 64 ways to sign six wins are as extreme, and there are two comparisons.
    assert!((better["p_value"].as_f64().unwrap() - 2.0 * 2.0 / 64.0).abs() < 0.01, "{better}");
    assert_eq!(found["per_query"]["worse"]["3"], json!({"precision@1": 0.0}));
    let text = folder.ok(command);
    assert!(text.starts_with("run     precision@1\nbase         0.2000\nbetter       0.5000\n"), "{text}");
    assert_eq!(text, folder.ok(command));
    assert_ne!(text, folder.ok(&format!("{command} --seed 1")));
}

#[test]
fn a_bad_metric_is_named() {
    Folder::new().refuses("eval --qrels qrels.txt a.run -m ndgc@10", "the nearest is \"ndcg\"");
    Folder::new().refuses("eval --qrels qrels.txt a.run -m ndcg@0", "the cutoff must be");
}
