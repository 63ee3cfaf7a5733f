"""Answers a question from a folder of text: a first ranking at once, then a context for a prompt."""

import argparse
import textwrap
import time
from pathlib import Path

from client import connect
from cross_encoder import CrossEncoder
from rankmeld.v1 import ranking_pb2 as pb
from search import HybridSearch

RERANK_DEPTH = 20


def show(title: str, ranking: pb.RankResponse, count: int = 5) -> None:
    print(f"\n{title}")
    for place, result in enumerate(ranking.results[:count], start=1):
        print(f"{place:2}. {result.id}  {explain(result)}")


def explain(result: pb.RankedResult) -> str:
    parts = (
        f"{part.list} {part.value:#.3g} (rank {part.rank}, score {part.combined:.2f})"
        for part in result.contributions
        if part.HasField("rank")
    )
    return f"{result.raw_relevance:#.3g} = {' + '.join(parts)}"


def show_context(search: HybridSearch, context: pb.RankResponse, budget: int, milliseconds: float) -> None:
    print(f"\nFinal context after {milliseconds:.1f} ms: {context.tokens_used} of {budget} tokens")
    for place, result in enumerate(context.results, start=1):
        chunk = search.chunks[result.id]
        print(f"{place:2}. {result.id}  {explain(result)}")
        print(f"    {chunk.tokens} tokens: {textwrap.shorten(chunk.text, 90)}")
    for excluded in context.excluded[:3]:
        reason = pb.ExclusionReason.Name(excluded.reason).removeprefix("EXCLUSION_REASON_")
        print(f"    passed over: {excluded.id} ({reason})")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("question")
    parser.add_argument(
        "--folder",
        type=Path,
        default=Path(__file__).resolve().parents[2] / "docs",
        help=".md and .txt files, or a corpus.jsonl",
    )
    parser.add_argument("--budget", type=int, default=800, help="the most tokens in the context")
    parser.add_argument(
        "--rerank", action="store_true", help=f"a cross-encoder orders the top {RERANK_DEPTH}"
    )
    args = parser.parse_args()
    if not 0 < args.budget < 2**32:
        parser.error(f"--budget must be from 1 to {2**32 - 1}, got {args.budget}")

    # RRF is named, so that the provisional ranking of one list is on the final one's scale.
    fusing = pb.RankRequest(fusion=pb.Fusion(rrf=pb.Fusion.Rrf()), explain=True, top_k=RERANK_DEPTH)
    packing = pb.RankRequest(token_budget=args.budget, max_per_group=2, explain=True)
    if not args.rerank:
        fusing.MergeFrom(packing)

    with connect() as channel:
        search = HybridSearch(channel, args.folder)
        model = CrossEncoder() if args.rerank else None
        for answer in search.ask(args.question, fusing):
            if answer.provisional:
                show(f"Provisional ranking after {answer.milliseconds:.1f} ms", answer.ranking)
        context, milliseconds = answer.ranking, answer.milliseconds

        if model:
            show(f"Fused ranking after {milliseconds:.1f} ms", answer.ranking)
            start = time.perf_counter()
            ids = [result.id for result in answer.ranking.results]
            logits = pb.CandidateList(
                name="cross-encoder",
                ids=ids,
                scores=[model.score(args.question, search.chunks[id].text) for id in ids],
                direction=pb.DIRECTION_HIGHER_IS_BETTER,
                scaling=pb.Scaling(sigmoid=pb.Scaling.Sigmoid()),
            )
            context = search.rank(logits, packing)
            milliseconds += 1000 * (time.perf_counter() - start)
        show_context(search, context, args.budget, milliseconds)


if __name__ == "__main__":
    main()
