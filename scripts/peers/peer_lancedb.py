"""LanceDB's Python reranker, given the tables that its two searches would return."""

from collections.abc import Iterator

import pyarrow as pa
from lancedb.rerankers import RRFReranker
from recipe import Scores, Trial, request, rrf


def trials(runs: list[Scores]) -> Iterator[Trial]:
    lists = runs[:2]
    ids = sorted({id for run in lists for id in run})
    vector, keyword = (
        pa.table({"_rowid": [ids.index(id) for id in run], column: [sign * score for score in run.values()]})
        for run, column, sign in zip(lists, ["_distance", "_score"], [-1, 1], strict=True)
    )
    rows = RRFReranker().rerank_hybrid("question", vector, keyword).to_pylist()
    yield Trial(
        "`RRFReranker`",
        {ids[row["_rowid"]]: row["_relevance_score"] for row in rows},
        request(lists, rrf(60)),
    )
