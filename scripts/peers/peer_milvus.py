"""Milvus Lite. The scores are stored as vectors and term counts, which Milvus searches by each metric."""

import math
import tempfile
from collections.abc import Iterator
from typing import Any

from pymilvus import (
    AnnSearchRequest,
    DataType,
    Function,
    FunctionType,
    MilvusClient,
    RRFRanker,
    WeightedRanker,
)
from recipe import SUM, WEIGHTS, Json, Scores, Trial, request, rrf

FOLDER = tempfile.TemporaryDirectory()
DENSE = ["COSINE", "IP", "L2"]
# For each metric: the scaling, the direction, and the factor on the weight.
RECIPES: dict[str, tuple[Json, str, int]] = {
    "COSINE": ({"min_max": {"min": -1, "max": 1}}, "DIRECTION_HIGHER_IS_BETTER", 1),
    "IP": ({"arctan": {}}, "DIRECTION_HIGHER_IS_BETTER", 1),
    "L2": ({"arctan": {}}, "DIRECTION_LOWER_IS_BETTER", 2),
    "BM25": ({"arctan": {"one_sided": True}}, "DIRECTION_HIGHER_IS_BETTER", 1),
}


def load(client: Any, runs: list[Scores]) -> int:
    schema, indexes = client.create_schema(), client.prepare_index_params()
    schema.add_field("id", DataType.VARCHAR, is_primary=True, max_length=512)
    schema.add_field("text", DataType.VARCHAR, max_length=512, enable_analyzer=True)
    schema.add_field("BM25", DataType.SPARSE_FLOAT_VECTOR)
    schema.add_function(Function("bm25", FunctionType.BM25, ["text"], ["BM25"]))
    indexes.add_index("BM25", "SPARSE_INVERTED_INDEX", metric_type="BM25")
    for metric in DENSE:
        schema.add_field(metric, DataType.FLOAT_VECTOR, dim=2)
        indexes.add_index(metric, "FLAT", metric_type=metric)
    client.drop_collection("c")
    client.create_collection("c", schema=schema, index_params=indexes)
    rows = []
    for id in sorted({id for run in runs for id in run}):
        shares = [run.get(id, 0) / max(run.values()) for run in runs]
        vectors = {metric: [x, 1 - x] for metric, x in zip(DENSE, shares, strict=True)}
        rows.append({"id": id, "text": "other " + "hit " * math.ceil(50 * shares[0]), **vectors})
    client.insert("c", rows)
    return len(rows)


def trials(runs: list[Scores]) -> Iterator[Trial]:
    client = MilvusClient(f"{FOLDER.name}/milvus.db")
    count = load(client, runs)
    depths = dict(zip(RECIPES, map(len, [*runs, runs[0]]), strict=True))
    data: dict[str, list[Any]] = {metric: ["hit" if metric == "BM25" else [1.0, 0.0]] for metric in RECIPES}

    def scores(hits: Any) -> Scores:
        return {hit["id"]: hit["distance"] for hit in hits[0]}

    found = {m: scores(client.search("c", data[m], anns_field=m, limit=depths[m])) for m in RECIPES}
    # Milvus Lite negates BM25 in a plain search, though not in a hybrid one.
    found["BM25"] = {id: -score for id, score in found["BM25"].items()}

    def hybrid(metrics: list[str], ranker: Any) -> Scores:
        searches = [AnnSearchRequest(data[m], m, {"metric_type": m}, depths[m]) for m in metrics]
        return scores(client.hybrid_search("c", searches, ranker, limit=count))

    directions = [direction for _, direction, _ in RECIPES.values()]
    ours = request(list(found.values()), rrf(60), direction=directions)
    yield Trial("`RRFRanker`", hybrid(list(RECIPES), RRFRanker()), ours)
    for metrics in (["COSINE", "BM25"], ["IP", "L2"]):
        scaling, direction, factors = zip(*(RECIPES[m] for m in metrics), strict=True)
        weights = WEIGHTS[:2]
        ours = request([found[m] for m in metrics], SUM, direction=direction)
        for candidates, own, factor, weight in zip(ours["lists"], scaling, factors, weights, strict=True):
            candidates.update(scaling=own, weight=factor * weight)
        yield Trial(
            f"`WeightedRanker`, {' with '.join(metrics)}", hybrid(metrics, WeightedRanker(*weights)), ours
        )
    client.close()
