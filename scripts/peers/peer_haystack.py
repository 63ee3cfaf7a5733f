"""Haystack's DocumentJoiner."""

from collections.abc import Iterator

from haystack import Document
from haystack.components.joiners import DocumentJoiner
from recipe import SHARES, SUM, WEIGHTS, Scores, Trial, request, rrf


def trials(runs: list[Scores]) -> Iterator[Trial]:
    # A flat list keeps its raw score.
    dbsf = request(runs, {"maximum": {}})
    for candidates in dbsf["lists"]:
        candidates["scaling"] = {"dbsf": {"population": True, "flat": candidates["scores"][0]}}
    for mode, ours in [
        ("reciprocal_rank_fusion", request(runs, rrf(60), weight=[61 * share for share in SHARES])),
        ("merge", request(runs, SUM, {"raw": {}}, weight=SHARES)),
        ("concatenate", request(runs, {"maximum": {}}, {"raw": {}})),
        ("distribution_based_rank_fusion", dbsf),
    ]:
        lists = [[Document(id=id, score=score) for id, score in run.items()] for run in runs]
        joined = DocumentJoiner(mode, weights=WEIGHTS).run(lists)["documents"]
        yield Trial(f"`{mode}`", {document.id: document.score for document in joined}, ours)
