"""Asks the hybrid search every question of a test collection, and writes runs for `rankmeld eval`."""

import argparse
from pathlib import Path
from statistics import median

from client import connect
from corpus import read_jsonl
from rankmeld.v1 import ranking_pb2 as pb
from search import HybridSearch


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds corpus.jsonl and queries.jsonl, in BEIR's form")
    parser.add_argument("output", type=Path, help="a folder for hybrid.run, keyword.run and vector.run")
    args = parser.parse_args()
    if not (args.folder / "queries.jsonl").is_file():
        parser.error(f"{args.folder} has no queries.jsonl")

    # Judgments are of documents, so each is ranked by its best chunk.
    parameters = pb.RankRequest(fusion=pb.Fusion(rrf=pb.Fusion.Rrf()), max_per_group=1, top_k=100)
    runs: dict[str, list[str]] = {}
    times = []
    with connect() as channel:
        search = HybridSearch(channel, args.folder)
        for query, question in read_jsonl(args.folder / "queries.jsonl").items():
            first, final = search.ask(question, parameters)
            times.append((first.milliseconds, final.milliseconds))
            rankings = {r.name: search.rank(r.search(question), parameters) for r in search.retrievers}
            for name, ranking in {**rankings, "hybrid": final.ranking}.items():
                # Minus the rank stands for the score, so that an evaluator keeps the order of ties.
                runs.setdefault(name, []).extend(
                    f"{query} Q0 {search.chunks[result.id].document} {rank} {-rank} {name}\n"
                    for rank, result in enumerate(ranking.results, start=1)
                )

    args.output.mkdir(parents=True, exist_ok=True)
    for name, lines in runs.items():
        (args.output / f"{name}.run").write_text("".join(lines), encoding="utf-8")
    provisional_ms, final_ms = map(median, zip(*times, strict=True))
    print(f"{len(times)} questions, {len(search.chunks)} chunks")
    print(f"median time: provisional {provisional_ms:.1f} ms, final {final_ms:.1f} ms")


if __name__ == "__main__":
    main()
