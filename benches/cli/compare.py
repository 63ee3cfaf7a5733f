"""Times rankmeld's fuse, eval and tune beside ranx, as whole processes, and prints a Markdown table."""

import argparse
import os
import random
import shlex
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

JOBS = ("fuse", "eval", "tune")
SAMPLE = Path(__file__).parents[2] / "examples" / "sample"
MS_MARCO_PASSAGES = 8_841_823

Command = Sequence[str | Path]


class Data(NamedTuple):
    title: str
    qrels: Path
    runs: list[Path]


class Cost(NamedTuple):
    seconds: float
    mib: float


def generate(folder: Path, queries: int, run_count: int) -> Data:
    """Runs 1,000 deep that draw on 2,000 documents a query, 20 of them relevant. Kept for the next time."""
    folder /= f"{queries}x{run_count}"
    runs = [folder / f"run{at}.run" for at in range(run_count)]
    data = Data(f"{run_count} runs of {queries:,} x 1,000", folder / "qrels.txt", runs)
    if data.qrels.exists():
        return data
    folder.mkdir(parents=True, exist_ok=True)
    rng = random.Random(1)
    pools = [rng.sample(range(MS_MARCO_PASSAGES), 2000) for _ in range(queries)]
    grades = [1 + at % 3 for at in range(20)]
    gains = grades + [0] * 1980
    for at, path in enumerate(runs):
        with path.open("w") as out:
            for query, pool in enumerate(pools):
                scores = [gain + (1 + at) * rng.expovariate(2) for gain in gains]
                best = sorted(zip(scores, pool, strict=True), reverse=True)[:1000]
                out.writelines(f"{query} Q0 {d} {rank} {s:.6f} run\n" for rank, (s, d) in enumerate(best, 1))
    judged = (f"{q} 0 {d} {g}\n" for q, pool in enumerate(pools) for d, g in zip(pool, grades, strict=False))
    data.qrels.write_text("".join(judged))
    return data


def measure(command: Command, repeats: int, wrapper: list[str]) -> Cost:
    """The median wall time and the greatest peak memory. `wrapper` is outside the measurement."""
    costs = []
    with tempfile.NamedTemporaryFile("r") as report:
        for _ in range(repeats):
            # GNU time gives the peak memory, but its clock is too coarse for milliseconds.
            timed = 'TIMEFORMAT=%3R; { time /usr/bin/time -f %M -o "$0" "$@" >/dev/null 2>&3; } 3>&2 2>>"$0"'
            subprocess.run([*wrapper, "bash", "-c", timed, report.name, *command], check=True)
            kib, seconds = Path(report.name).read_text().split()
            costs.append(Cost(float(seconds), int(kib) / 1024))
            Path(report.name).write_text("")
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.mib for cost in costs))


def rankmeld(job: str, data: Data, output: Path) -> Command:
    binary = os.environ.get("RANKMELD", "target/release/rankmeld")
    flag = f"--output={output}" if job == "fuse" else f"--qrels={data.qrels}"
    return [binary, job, *data.runs, flag]


def ranx(job: str, data: Data, output: Path) -> Command:
    script = Path(__file__).with_name("with_ranx.py")
    return [sys.executable, "-W", "ignore", script, job, data.qrels, *data.runs, output]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--dl19", type=Path, help="a folder with TREC DL 2019's qrels.txt, bm25.run and ada2.run"
    )
    parser.add_argument("--work", type=Path, default=Path("target/bench-cli"), help="for generated runs")
    parser.add_argument("--ranx-repeats", type=int, default=1)
    parser.add_argument(
        "--wrapper", type=shlex.split, default=[], help="starts each measurement, as taskset does"
    )
    args = parser.parse_args()

    sets = [generate(args.work, 1000, 2)]
    if args.dl19:
        runs = [args.dl19 / "bm25.run", args.dl19 / "ada2.run"]
        sets.insert(0, Data("DL 2019, 2 runs of 43 x 100", args.dl19 / "qrels.txt", runs))
    output = args.work / "fused.run"
    # ranx compiles its functions on first use, and keeps them on disk.
    sample = Data("sample", SAMPLE / "qrels.txt", [SAMPLE / "keyword.run", SAMPLE / "vector.run"])
    for job in JOBS:
        measure(ranx(job, sample, output), 1, args.wrapper)

    print("| Data | Job | rankmeld | ranx | Times as fast | Share of the memory |\n|---|---|--:|--:|--:|--:|")
    for data in sets:
        for job in JOBS:
            ours = measure(rankmeld(job, data, output), 3, args.wrapper)
            theirs = measure(ranx(job, data, output), args.ranx_repeats, args.wrapper)
            print(
                f"| {data.title} | `{job}` | {ours.seconds:.3f} s, {ours.mib:,.0f} MiB "
                f"| {theirs.seconds:.1f} s, {theirs.mib:,.0f} MiB "
                f"| {theirs.seconds / ours.seconds:,.0f} | {ours.mib / theirs.mib:.0%} |",
                flush=True,
            )
    large = generate(args.work, 7000, 3)
    ours = measure(rankmeld("fuse", large, output), 3, args.wrapper)
    print(f"| {large.title} | `fuse` | {ours.seconds:.3f} s, {ours.mib:,.0f} MiB | not run | | |")
    output.unlink()


if __name__ == "__main__":
    main()
