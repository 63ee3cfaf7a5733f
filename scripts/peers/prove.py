"""Prints the largest difference between each peer's scores and rankmeld's, and fails on a real one."""

import argparse
import importlib
import math
import os
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import grpc
from google.protobuf.json_format import ParseDict
from rankmeld.v1 import ranking_pb2 as pb
from rankmeld.v1.ranking_pb2_grpc import RankingServiceStub
from recipe import WEIGHTS, Scores, Trial

PEERS = ["qdrant", "lancedb", "milvus", "langchain", "llamaindex", "haystack", "ranx"]
# Some peers round to 32-bit floats.
TOLERANCE = 1e-6


def read_run(path: Path) -> dict[str, Scores]:
    run: dict[str, Scores] = defaultdict(dict)
    rows = [line.split() for line in path.read_text().splitlines()]
    for query, _, id, _, score, _ in sorted(rows, key=lambda row: -float(row[4])):
        run[query][id] = float(score)
    return run


def read_queries(folder: Path) -> Iterator[list[Scores]]:
    """Each query's lists from the folder's first runs; then the last query with a flat list, twice."""
    runs = [read_run(path) for path in sorted(folder.glob("*.run"))[: len(WEIGHTS)]]
    if len(runs) < len(WEIGHTS):
        raise SystemExit(f"{folder} must hold at least {len(WEIGHTS)} .run files")
    queries = [[run[query] for run in runs] for query in runs[0]]
    yield from queries
    first, *others = queries[-1]
    for length in (1, 4):
        yield [dict.fromkeys(list(first)[:length], 0.75), *others]


def difference(stub: RankingServiceStub, trial: Trial) -> float:
    """Absolute, or relative for scores above 1. Infinite unless both sides return the same documents."""
    ours = {r.id: r.score for r in stub.Fuse(ParseDict(trial.request, pb.FuseRequest()), timeout=10).results}
    if ours.keys() != trial.theirs.keys() or not all(map(math.isfinite, trial.theirs.values())):
        return math.inf
    return max(abs(score - trial.theirs[id]) / max(1, abs(score)) for id, score in ours.items())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    parser.add_argument("--only", choices=PEERS, action="append", metavar="PEER")
    args = parser.parse_args()
    queries = [lists for folder in args.folders for lists in read_queries(folder)]
    stub = RankingServiceStub(grpc.insecure_channel(os.environ["RANKMELD_ADDR"]))

    print(f"{len(queries)} queries\n\n| Peer | Mode | Largest difference |\n|---|---|---|")
    failed = False
    for peer in args.only or PEERS:
        module = importlib.import_module(f"peer_{peer}")
        largest: dict[str, float] = defaultdict(float)
        for trial in (trial for lists in queries for trial in module.trials(lists)):
            largest[trial.mode] = max(largest[trial.mode], difference(stub, trial))
        for mode, gap in largest.items():
            print(f"| {peer} | {mode} | {gap:.1e}{' MISMATCH' if gap > TOLERANCE else ''} |", flush=True)
            failed |= gap > TOLERANCE
    return failed


if __name__ == "__main__":
    sys.exit(main())
