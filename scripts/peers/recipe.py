"""What each peer's module provides: its own fusion of one query, and the request that should match."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

Scores = dict[str, float]
"""Scores by id, best first."""

Json = dict[str, Any]

WEIGHTS = [0.9, 0.5, 0.2]
"""Unequal, and not summing to 1, so that a recipe must know whether its peer rescales them."""

SHARES = [weight / sum(WEIGHTS) for weight in WEIGHTS]


@dataclass(frozen=True)
class Trial:
    mode: str
    theirs: Scores
    request: Json


def request(
    lists: Sequence[Scores], fusion: Json, scaling: Json | None = None, **each: Sequence[Any]
) -> Json:
    """A FuseRequest. Each keyword is a field of the lists, with a value for each list."""
    return {
        "fusion": fusion,
        "scaling": scaling,
        "lists": [
            {"ids": list(scores), "scores": list(scores.values())} | {field: each[field][i] for field in each}
            for i, scores in enumerate(lists)
        ],
    }


def rrf(k: float) -> Json:
    return {"rrf": {"k": k}}


SUM: Json = {"sum": {"missing": 0}}
