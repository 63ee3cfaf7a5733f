"""Writes the first inputs of each target's corpus."""

import gzip
import json
import random
from collections.abc import Iterator
from pathlib import Path

import ranking_pb2 as pb
from google.protobuf.json_format import ParseDict

ROOT = Path(__file__).resolve().parents[1]
REQUESTS = [json.loads(line)["request"] for line in (ROOT / "tests/cases.jsonl").read_text().splitlines()]

FILES = [
    "q1 Q0 a 1 2.5 tag\nq1 Q0 b 2 -1e3 tag\n# note\nq2\tQ0\t007\t1\t0\ttag\n",
    "q1 0 a 1\nq1 0 b 0\nq2 0 a -2\n",
    'query-id\tcorpus-id\tscore\nq1\t"a b"\t2\nq1\tc\t1.0\n',
    "qid,docid,label\nq1,a,1\n",
    '{"q1": {"a": 2, "b\\u00e9": 1},\n "q2": {"a": 0.5}}\n',
]

EVERY_SETTING = """
[broker]
normalization = "global"
combiner = { log_sum_exp = { temperature = 50 } }
scaling.min_max = { min = 0, max = 1, flat = 0.5 }
[profiles.a]
fusion.weighted = { avg_weight = 0.5, max_weight = 0.25, hit_weight = 0.25 }
min_score = 0.1
max_per_group = 2
max_per_kind = { file = 3 }
signals = [{ name = "age", weight = 0.2, decay = { half_life = 7, origin = 0, shape = "linear" } }]
[[profiles.a.lists]]
name = "x"
direction = "lower_is_better"
floor = 4
rrf_k = 10
kind = "file"
"""


def requests() -> Iterator[bytes]:
    for request in REQUESTS:
        message = ParseDict({"query_id": "q", "request": request, "more": True}, pb.RankStreamRequest())
        yield from (message.request.SerializeToString(), message.SerializeToString())
        # Fields and map keys that occur twice, which mutation seldom builds.
        yield message.SerializeToString() * 2
        for key, parts in ((b"\x0a", message.request.lists), (b"\x4a", message.request.documents)):
            doubled = (part.SerializeToString() * 2 for part in parts[:1])
            yield from (key + bytes([len(body)]) + body for body in doubled if len(body) < 128)


def files() -> Iterator[bytes]:
    for text in FILES:
        yield from (text.encode(), text.encode("utf-16"), gzip.compress(text.encode(), mtime=0))
    for request in REQUESTS[::10]:
        pieces = [{"query_id": "q", "request": request, "more": True}, {"query_id": "q"}]
        yield from ("\n".join(map(json.dumps, pieces)).encode(), json.dumps(pieces).encode())


def main() -> None:
    corpora = {
        "request": list(requests()),
        "stream": [random.Random(seed).randbytes(500) for seed in range(100)],
        "files": list(files()),
        "config": [(ROOT / "deploy/config/rankmeld.toml").read_bytes(), EVERY_SETTING.encode()],
    }
    for target, seeds in corpora.items():
        (directory := ROOT / "fuzz/corpus" / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (directory / f"seed-{number}").write_bytes(seed)


if __name__ == "__main__":
    main()
