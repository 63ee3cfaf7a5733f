"""Writes the invented sample beside this file. The same seed gives the same files."""

import math
import random
from pathlib import Path

QUERIES = 60
DOCUMENTS = 400
POOL = 40
DEPTH = 15
GRADES = [3, 2, 2, 1, 1]


def main() -> None:
    rng = random.Random(7)
    lines: dict[str, list[str]] = {"qrels.txt": [], "keyword.run": [], "vector.run": []}
    for number in range(1, QUERIES + 1):
        query = f"q{number:02}"
        pool = [f"doc-{document:03}" for document in rng.sample(range(DOCUMENTS), POOL)]
        grades = dict(zip(pool, GRADES, strict=False))
        lines["qrels.txt"] += [f"{query} 0 {document} {grade}" for document, grade in grades.items()]
        # Each retriever sees a document's grade through its own noise, and the keyword one has more.
        keyword = {d: 8 * math.exp(0.1 * rng.gauss(grades.get(d, 0), 1.8)) for d in pool}
        vector = {d: 0.6 + 0.05 * rng.gauss(grades.get(d, 0), 1.0) for d in pool}
        for name, scores in (("keyword", keyword), ("vector", vector)):
            best = sorted(scores.items(), key=lambda result: -result[1])[:DEPTH]
            lines[f"{name}.run"] += [
                f"{query} Q0 {document} {rank} {score:.4f} {name}"
                for rank, (document, score) in enumerate(best, 1)
            ]
    for file, text in lines.items():
        Path(__file__).with_name(file).write_text("\n".join(text) + "\n")


if __name__ == "__main__":
    main()
