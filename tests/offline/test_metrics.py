"""fuse, rank and eval against an independent reference's figures, and against pytrec_eval."""

import json
import random

import pytest
import pytrec_eval
from support import DATA, DISTANCES, nested, qrels, rankmeld, rankmeld_json, runs

EXPECTED = [json.loads(line) for line in (DATA / "expected.jsonl").read_text().splitlines()]
SINGLE_RUNS = [(row["set"], row["runs"][0]) for row in EXPECTED if "rpc" not in row]

CUT = {"ndcg": "ndcg_cut", "map": "map_cut", "precision": "P", "recall": "recall", "success": "success"}
METRICS = {"ndcg": "ndcg", "map": "map", "mrr": "recip_rank", "precision": "set_P", "recall": "set_recall"}
METRICS |= {f"{ours}@{k}": f"{theirs}.{k}" for ours, theirs in CUT.items() for k in (1, 3, 10, 100, 1000)}


def flag(value):
    if isinstance(value, str):
        return value
    [(method, params)] = value.items()
    return f"{method}:{','.join(f'{k}={v}' for k, v in params.items())}".rstrip(":")


@pytest.mark.parametrize("row", EXPECTED, ids=lambda row: f"{row['runs']} {row.get('request', '')}")
def test_every_expected_row_is_reproduced(row):
    lists, judge = runs(row["set"], row["runs"]), ["eval", "--qrels", qrels(row["set"])]
    if "rpc" in row:
        flags = [f"--{field}={flag(value)}" for field, value in row["request"].items()]
        found = rankmeld_json(*judge, "-", stdin=rankmeld(row["rpc"].lower(), *lists, *flags))
    else:
        found = rankmeld_json(*judge, *lists)
    [metrics] = found["runs"].values()
    assert metrics == pytest.approx(row["metrics"], abs=0.0005 if "rpc" in row else 0.00005001)


def assert_agreement(qrels_path, run_text, level, lower_is_better=False):
    judgments = nested(qrels_path.read_text(), 3, int)
    run = nested(run_text, 4, lambda score: -float(score) if lower_is_better else float(score))
    theirs = pytrec_eval.RelevanceEvaluator(judgments, set(METRICS.values()), level).evaluate(run)
    flags = ["--per-query", "--metric", ",".join(METRICS), "--relevance-level", level]
    flags += ["--lower-is-better=stdin"] * lower_is_better
    ours = rankmeld_json("eval", "--qrels", qrels_path, "-", *flags, stdin=run_text)
    for metric, name in METRICS.items():
        # trec_eval -c counts a query that the run lacks as 0.
        expected = {q: theirs[q][name.replace(".", "_")] if q in run else 0 for q in judgments}
        found = {query: values[metric] for query, values in ours["per_query"]["stdin"].items()}
        assert found == pytest.approx(expected, abs=1e-9), metric
        assert ours["runs"]["stdin"][metric] == pytest.approx(sum(expected.values()) / len(expected))


@pytest.mark.parametrize("level", [1, 2])
@pytest.mark.parametrize(("collection", "name"), SINGLE_RUNS)
def test_eval_agrees_with_pytrec_eval_on_every_query(collection, name, level):
    text = (DATA / collection / f"{name}.run").read_text()
    assert_agreement(qrels(collection), text, level, name in DISTANCES)


@pytest.mark.parametrize("level", [1, 3])
def test_eval_agrees_on_ties_negative_grades_and_missing_queries(tmp_path, level):
    rng = random.Random(1)
    documents = [f"{prefix}{at}" for prefix in ("", "0", "D", "é") for at in range(12)]
    judged, results = [], []
    for query in range(300):
        # pytrec_eval reads out of bounds on a query whose every grade is negative.
        grades = [0, *rng.choices([-2, -1, 0, 0, 1, 2, 3], k=rng.randrange(12))]
        judged += [f"{query} 0 {d} {g}\n" for d, g in zip(rng.sample(documents, 12), grades, strict=False)]
        for rank, document in enumerate(rng.sample(documents, rng.randrange(30))):
            score = rng.choice([-1.0, -0.0, 0.0, 1.0, 1 + 1e-9, 1 + 2e-7, 3e-50, 16777217.0, 16777216.0])
            results.append(f"{query + 5} Q0 {document} {rank} {score} t\n")
    (tmp_path / "qrels").write_text("".join(judged))
    assert_agreement(tmp_path / "qrels", "".join(results), level)
