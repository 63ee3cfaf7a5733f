"""Reads a folder, and cuts its documents into chunks that the embedding model can take whole."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

# The model reads 256 tokens, two of which mark the ends.
MAX_TOKENS = 254


@dataclass(frozen=True)
class Chunk:
    id: str
    document: str
    text: str
    tokens: int


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise SystemExit(f"{path} is not UTF-8: {error}") from None


def read_jsonl(path: Path) -> dict[str, str]:
    """Reads BEIR's corpus.jsonl or queries.jsonl, as text by id."""
    texts = {}
    for number, line in enumerate(read_text(path).split("\n"), start=1):
        try:
            if line.strip():
                row = json.loads(line)
                texts[str(row["_id"])] = f"{row.get('title', '')} {row['text']}".strip()
        except (ValueError, KeyError, AttributeError):
            raise SystemExit(f'{path}:{number}: expected a JSON object with "_id" and "text"') from None
    return texts


def read_folder(folder: Path) -> dict[str, str]:
    """Reads the folder's corpus.jsonl if it has one, or else its text and Markdown files."""
    if (folder / "corpus.jsonl").exists():
        return read_jsonl(folder / "corpus.jsonl")
    paths = (p for p in sorted(folder.rglob("*")) if p.suffix.lower() in (".md", ".txt") and p.is_file())
    return {path.relative_to(folder).as_posix(): read_text(path) for path in paths}


def split(text: str, count_tokens: Callable[[str], int]) -> Iterator[str]:
    """Cuts at Markdown's subheadings, and then between words into pieces of about equal length."""
    for section in re.split(r"^(?=##+ )", text, flags=re.MULTILINE):
        words = [(word, count_tokens(word)) for word in re.findall(r"\S{1,100}\s*", section)]
        if total := sum(tokens for _, tokens in words):
            target = total / math.ceil(total / MAX_TOKENS)
            piece, used = "", 0
            for word, tokens in words:
                if used >= target or used + tokens > MAX_TOKENS:
                    yield piece.strip()
                    piece, used = "", 0
                piece, used = piece + word, used + tokens
            yield piece.strip()


def read_chunks(folder: Path, count_tokens: Callable[[str], int]) -> list[Chunk]:
    chunks = [
        Chunk(f"{name}#{number}", name, piece, count_tokens(piece))
        for name, text in read_folder(folder).items()
        for number, piece in enumerate(split(text, count_tokens), start=1)
    ]
    if not chunks:
        raise SystemExit(f"{folder} holds no text: expected .md or .txt files, or a corpus.jsonl")
    return chunks
