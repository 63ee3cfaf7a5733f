"""ranx's fuse."""

from collections.abc import Iterator

from ranx import Run, fuse
from recipe import SUM, WEIGHTS, Json, Scores, Trial, request, rrf


def trials(runs: list[Scores]) -> Iterator[Trial]:
    theirs = [Run({"q": run}, name=str(i)) for i, run in enumerate(runs)]
    # ranx sorts each run, and its sort reorders equal scores.
    lists: list[Scores] = [run.to_dict()["q"] for run in theirs]
    by_rank = [{id: 1 - index / len(run) for index, id in enumerate(run)} for run in lists]
    min_max: Json = {"min_max": {"flat": 0}}
    for method, norm, ours in [
        ("rrf", None, request(lists, rrf(60))),
        ("sum", "min-max", request(lists, SUM, min_max)),
        ("wsum", "min-max", request(lists, SUM, min_max, weight=WEIGHTS)),
        ("mnz", "min-max", request(lists, {"comb_mnz": {}}, min_max)),
        ("sum", "max", request(lists, SUM, {"max": {}})),
        ("sum", "zmuv", request(lists, SUM, {"z_score": {"population": True}})),
        ("sum", "rank", request(by_rank, SUM, {"raw": {}})),
    ]:
        fused = fuse(theirs, norm, method, {"weights": WEIGHTS} if method == "wsum" else {})
        yield Trial(f"`{method}`" + (f", `{norm}`" if norm else ""), fused.to_dict()["q"], ours)
