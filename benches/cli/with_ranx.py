"""Does with ranx what one rankmeld command does: with_ranx.py fuse|eval|tune QRELS RUN RUN OUTPUT."""

import sys

from ranx import Qrels, Run, compare, fuse, optimize_fusion


def main() -> None:
    job, qrels_path, *run_paths, output = sys.argv[1:]
    runs = [Run.from_file(path, kind="trec", name=path) for path in run_paths]
    if job == "fuse":
        fuse(runs, norm=None, method="rrf").save(output, kind="trec")
        return
    qrels = Qrels.from_file(qrels_path, kind="trec")
    if job == "eval":
        metrics = ["ndcg@10", "map", "mrr", "recall@100"]
        print(compare(qrels, runs, metrics, stat_test="fisher", n_permutations=10_000))
    else:
        for norm, method in (("min-max", "wsum"), (None, "rrf")):
            print(optimize_fusion(qrels, runs, norm, method, metric="ndcg@10", show_progress=False))


if __name__ == "__main__":
    main()
