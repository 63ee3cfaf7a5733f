"""What tune finds on real data, and that the server ranks as the profile was measured."""

import json
import random
import subprocess
import tomllib

import pytest
from support import BINARY, DATA, nested, qrels, rankmeld, rankmeld_json, rows, runs

DL19 = ("trec-dl-2019", ["bm25", "ada2"])
TWO_KINDS = ("two-kinds", ["aero", "library"])
CHUNKS = ("cranfield", ["minilm-chunks"])


def tune(collection, names, *flags):
    return rankmeld_json("tune", "--qrels", qrels(collection), *runs(collection, names), *flags)


@pytest.mark.parametrize("seed", range(3))
def test_dl_2019_gains_over_rrf_held_out(seed):
    found = tune(*DL19, "--seed", seed)
    assert found["default"] == pytest.approx(0.6643, abs=0.0005)
    assert found["held_out"] - found["default"] >= 0.03
    assert found["recommend"] == "tuned"


def test_two_kinds_want_global_normalization():
    found = tune(*TWO_KINDS)
    assert tomllib.loads(found["profile"])["profiles"]["tuned"]["normalization"] == "global"
    assert found["held_out"] > 0.375


def test_chunks_want_max():
    found = tune(*CHUNKS)
    assert found["recommend"] == "tuned"
    assert tomllib.loads(found["profile"])["profiles"]["tuned"]["combiner"] == "max"
    assert found["held_out"] == pytest.approx(0.3374, abs=0.005)


def test_random_judgments_rarely_earn_a_change():
    collection, names = DL19
    lists = [nested((DATA / collection / f"{name}.run").read_text(), 4, float) for name in names]
    changes = 0
    for seed in range(100):
        rng = random.Random(seed)
        pools = {query: sorted({d for run in lists for d in run[query]}) for query in lists[0]}
        lines = [f"{q} 0 {d} {rng.randint(1, 3)}\n" for q in pools for d in pools[q] if rng.random() < 0.2]
        found = rankmeld_json("tune", "--qrels", "-", *runs(*DL19), stdin="".join(lines))
        changes += found["recommend"] == "tuned"
    assert changes <= 10


def serve(config, rpc, requests):
    command = [BINARY, "serve", "--config", config, "--log-format", "json"]
    command += ["--listen", "127.0.0.1:0", "--metrics-listen", "127.0.0.1:0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = map(json.loads, server.stderr)
            address = next(line["address"] for line in lines if line["message"] == "listening")
            method = f"rankmeld.v1.RankingService/{rpc}Stream"
            call = ["grpcurl", "-plaintext", "-max-time", "60", "-d", "@", address, method]
            printed = subprocess.check_output(call, input=requests, text=True)
        finally:
            server.kill()
    return json.loads("[" + printed.replace("}\n{", "},{") + "]")


def hits(answer):
    return [(result["id"], result["score"]) for result in answer["response"]["results"]]


@pytest.mark.parametrize(
    ("collection", "names"), [DL19, TWO_KINDS, CHUNKS, ("cranfield", ["fts5", "minilm-l2"])]
)
def test_the_server_returns_what_the_command_writes(tmp_path, collection, names):
    config = tmp_path / "rankmeld.toml"
    rpc = tune(collection, names, "--output", config)["rpc"]
    # The callers send names, ids and scores. Directions and kinds come from the profile.
    paths = [DATA / collection / f"{name}.run" for name in names]
    queries = {}
    for path in paths:
        for query, _, document, _, score, _ in rows(path.read_text()):
            own = queries.setdefault(query, {}).setdefault(path, {"name": path.stem, "ids": [], "scores": []})
            own["ids"].append(document)
            own["scores"].append(float(score))
    requests = "\n".join(
        json.dumps({"query_id": query, "request": {"profile": "tuned", "lists": list(lists.values())}})
        for query, lists in queries.items()
    )
    served = {answer["queryId"]: hits(answer) for answer in serve(config, rpc, requests)}
    assert served.keys() == queries.keys()

    command = [rpc.lower(), "--config", config, "--profile", "tuned"]
    for source, stdin in ((paths, None), (["--requests", "-"], requests)):
        answers = map(json.loads, rankmeld(*command, *source, "--json", stdin=stdin).splitlines())
        assert {answer["query_id"]: hits(answer) for answer in answers} == served
    written = [(row[0], row[2]) for row in rows(rankmeld(*command, *paths))]
    assert written == [(query, document) for query in queries for document, _ in served[query]]
