"""qdrant-client's local mode. Each list is a one-dimensional vector whose dot product is the score."""

from collections.abc import Iterator
from typing import Any

from qdrant_client import QdrantClient, models
from recipe import SUM, WEIGHTS, Scores, Trial, request, rrf


def trials(runs: list[Scores]) -> Iterator[Trial]:
    ids = sorted({id for run in runs for id in run})
    by_name = {f"list{i}": run for i, run in enumerate(runs)}
    client = QdrantClient(":memory:")
    client.create_collection(
        "c", {name: models.VectorParams(size=1, distance=models.Distance.DOT) for name in by_name}
    )
    points = [
        models.PointStruct(id=number, vector={name: [run[id]] for name, run in by_name.items() if id in run})
        for number, id in enumerate(ids)
    ]
    client.upsert("c", points)
    prefetch = [models.Prefetch(query=[1.0], using=name, limit=len(ids)) for name in by_name]

    def search(query: Any, **options: Any) -> Scores:
        found = client.query_points("c", query, limit=len(ids), **options).points
        return {ids[int(point.id)]: point.score for point in found}

    lists = [search([1.0], using=name) for name in by_name]
    dbsf: dict[str, Any] = {"dbsf": {}}
    for mode, query, ours in [
        ("RRF", models.FusionQuery(fusion=models.Fusion.RRF), request(lists, rrf(1))),
        (
            "RRF with `k` and weights",
            models.RrfQuery(rrf=models.Rrf(k=60, weights=WEIGHTS)),
            request(lists, {"rrf": {}}, weight=WEIGHTS, rrf_k=[w * 59 for w in WEIGHTS]),
        ),
        ("DBSF", models.FusionQuery(fusion=models.Fusion.DBSF), request(lists, SUM, dbsf)),
        (
            "DBSF with weights",
            models.DbsfQuery(dbsf=models.Dbsf(weights=WEIGHTS)),
            request(lists, SUM, dbsf, weight=WEIGHTS),
        ),
    ]:
        yield Trial(mode, search(query, prefetch=prefetch), ours)
