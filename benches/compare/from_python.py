"""Times a call to rankmeld from Python beside RRF written in Python, in the same process.

The call's time includes building the request from Python lists and reading the results into Python.
It needs the stubs of proto/ on the path, and the binary in $RANKMELD.
"""

import heapq
import json
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable

import grpc
from rankmeld.v1 import ranking_pb2, ranking_pb2_grpc

Lists = list[list[str]]
Ranking = list[tuple[str, float]]
TOP_K = 10


def in_python(lists: Lists) -> Ranking:
    scores: dict[str, float] = {}
    for ids in lists:
        for denominator, document in enumerate(ids, 61):
            scores[document] = scores.get(document, 0.0) + 1 / denominator
    return [
        (document, scores[document]) for document in heapq.nlargest(TOP_K, scores, key=scores.__getitem__)
    ]


def query(lists: int, depth: int) -> Lists:
    """Each list has strings of its own, not yet hashed, as when they come from a retriever."""
    pool = [random.getrandbits(48) for _ in range(2 * depth)]
    return [[f"doc-{number:012x}" for number in random.sample(pool, depth)] for _ in range(lists)]


def microseconds(fuse: Callable[[Lists], Ranking], lists: Lists) -> float:
    start = time.perf_counter()
    fuse(lists)
    return (time.perf_counter() - start) * 1e6


def table(address: str) -> None:
    stub = ranking_pb2_grpc.RankingServiceStub(grpc.insecure_channel(address))

    def by_call(lists: Lists) -> Ranking:
        request = ranking_pb2.FuseRequest(top_k=TOP_K)
        for ids in lists:
            request.lists.add().ids.extend(ids)
        return [(result.id, result.score) for result in stub.Fuse(request).results]

    print("\n### From Python: RRF, top 10\n")
    print("| Lists x depth | In Python, µs | By a call, µs | Ratio |\n|---|---|---|---|")
    for lists, depth in [
        (2, 100),
        (2, 300),
        (2, 500),
        (2, 1000),
        (3, 1000),
        (4, 1000),
        (4, 3000),
        (8, 10_000),
    ]:
        sample = query(lists, depth)
        assert all(abs(a[1] - b[1]) < 1e-12 for a, b in zip(in_python(sample), by_call(sample), strict=True))
        rounds = range(max(15, 200_000 // (lists * depth)))
        own, call = (
            statistics.median(microseconds(fuse, query(lists, depth)) for _ in rounds)
            for fuse in (in_python, by_call)
        )
        print(f"| {lists} x {depth} | {own:.0f} | {call:.0f} | {own / call:.2f}x |")


def main() -> None:
    random.seed(7)
    command = [os.environ["RANKMELD"], "serve", "--listen", "127.0.0.1:0", "--log-format", "json"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert server.stderr is not None
            table(json.loads(server.stderr.readline())["address"])
        finally:
            server.kill()


if __name__ == "__main__":
    main()
