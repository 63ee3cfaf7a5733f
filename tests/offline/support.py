"""Runs the binary, and reads the real runs and judgments in $RANKMELD_DATA."""

import json
import os
import subprocess
from pathlib import Path

BINARY = os.environ["RANKMELD"]
DATA = Path(os.environ["RANKMELD_DATA"])
DISTANCES = {"fts5", "minilm-l2"}


def rankmeld(*arguments, stdin=None):
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def rankmeld_json(*arguments, stdin=None):
    return json.loads(rankmeld(*arguments, "--json", stdin=stdin))


def runs(collection, names):
    """The arguments that name these runs, with their directions and kinds."""
    arguments = [DATA / collection / f"{name}.run" for name in names]
    arguments += [f"--lower-is-better={name}" for name in names if name in DISTANCES]
    return arguments + [f"--kind={name}={name}" for name in names if collection == "two-kinds"]


def qrels(collection):
    return DATA / collection / "qrels.txt"


def rows(text):
    return [line.split() for line in text.splitlines()]


def nested(text, value_column, convert):
    """{query: {document: value}} from a TREC file."""
    result = {}
    for row in rows(text):
        result.setdefault(row[0], {})[row[2]] = convert(row[value_column])
    return result
