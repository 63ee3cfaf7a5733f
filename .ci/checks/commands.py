"""Runs a page's grpcurl and rankmeld commands, and compares what they print with what it shows.

A `json` or `text` block straight after a `sh` block is that block's output. With --update, a
differing output is rewritten. The server is at RANKMELD_ADDR.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BLOCK = re.compile(
    r"^```sh\n(?P<script>.*?)^```\n(?:\n*```(?P<kind>json|text)\n(?P<shown>.*?)^```\n)?", re.M | re.S
)
OURS = re.compile(r"(^|[|&;] *)(grpcurl|rankmeld|cargo run) ", re.M)
# `cargo run` is the binary under test, and `serve` ends once it is healthy. Other steps of CI run
# cargo's other commands.
PRELUDE = f"""
source '{ROOT}/.ci/lib.sh'
cd - >/dev/null
healthy() {{ "$RANKMELD" health "$RANKMELD_ADDR"; }}
rankmeld() {{ if [[ $1 == serve ]]; then with_server "${{@:2}}" -- healthy; else "$RANKMELD" "$@"; fi; }}
cargo() {{ [[ $1 == run ]] || return 0; while [[ $1 != -- ]]; do shift; done; rankmeld "${{@:2}}"; }}
"""


def values(text: str) -> list[object]:
    """A series of JSON values, with numbers to 12 digits: the last ones vary with the maths library."""
    decoder = json.JSONDecoder(parse_float=lambda number: f"{float(number):.12g}")
    found = []
    while text := text.lstrip():
        value, end = decoder.raw_decode(text)
        found.append(value)
        text = text[end:]
    return found


def layout(value: object, indent: str = "") -> str:
    """JSON with each value on one line if it fits."""
    line, inner = json.dumps(value), indent + "  "
    if len(indent + line) <= 96:
        return line
    if isinstance(value, dict):
        members = [f"{inner}{json.dumps(key)}: {layout(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(members) + f"\n{indent}}}"
    if isinstance(value, list):
        return "[\n" + ",\n".join(inner + layout(item, inner) for item in value) + f"\n{indent}]"
    return line


def fault(block: re.Match[str], result: subprocess.CompletedProcess[str]) -> str | None:
    shown = block["shown"]
    if (result.returncode != 0) != (shown or "").startswith("ERROR:"):
        return f"exited with {result.returncode}"
    if shown is None:
        return "shows no output" if "grpcurl " in block["script"] else None
    same = values(shown) == values(result.stdout) if block["kind"] == "json" else shown == printed(result)
    return None if same else "prints something else"


def printed(result: subprocess.CompletedProcess[str]) -> str:
    text = result.stderr if result.returncode else result.stdout
    return "".join(f"{line.expandtabs(2).rstrip()}\n" for line in text.splitlines())


def check(page: Path, folder: Path, update: bool) -> bool:
    text = page.read_text()
    for config in re.findall(r"^```toml\n(.*?)^```", text, re.M | re.S):
        (folder / "rankmeld.toml").write_text(config)
    blocks = [block for block in BLOCK.finditer(text) if OURS.search(block["script"])]
    passed, changes = bool(blocks), []
    for block in blocks:
        script = re.sub(r"(localhost|127\.0\.0\.1):50051", os.environ["RANKMELD_ADDR"], block["script"])
        result = subprocess.run(
            ["bash", "-c", PRELUDE + script], cwd=folder, capture_output=True, text=True, timeout=120
        )
        if not (problem := fault(block, result)):
            continue
        if update and block["kind"] == "text":
            changes.append((block.span("shown"), printed(result)))
        elif update and block["kind"] == "json" and result.returncode == 0:
            answers = json.loads("[" + result.stdout.replace("\n}\n{", "\n},{") + "]")
            changes.append((block.span("shown"), "".join(f"{layout(answer)}\n" for answer in answers)))
        else:
            line = text.count("\n", 0, block.start()) + 1
            print(f"{page}:{line}: {problem}\n{result.stdout}{result.stderr}")
            passed = False
    for (start, end), output in reversed(changes):
        text = text[:start] + output + text[end:]
    if changes:
        page.write_text(text)
    print(f"{page}: ran {len(blocks)} blocks")
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("--update", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "examples").symlink_to(ROOT / "examples")
        return not check(args.page, Path(folder), args.update)


if __name__ == "__main__":
    sys.exit(main())
