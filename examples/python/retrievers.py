"""A keyword retriever and a vector retriever. Each returns its own scores, untouched."""

import re
import sqlite3
import sys
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import numpy as np
import onnxruntime
from corpus import MAX_TOKENS, Chunk
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from rankmeld.v1 import ranking_pb2 as pb
from tokenizers import Tokenizer, Truncation

MODEL = "Xenova/all-MiniLM-L6-v2"
CACHE = Path(__file__).with_name("embeddings.db")
DEPTH = 100


class Embedder:
    """all-MiniLM-L6-v2 on ONNX Runtime."""

    def __init__(self) -> None:
        self.tokenizer = Tokenizer.from_pretrained(MODEL).compile()
        options = onnxruntime.SessionOptions()
        # Idle threads would otherwise spin on the cores that the keyword search needs.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self.session = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"), options)

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None))

    def embed(self, text: str) -> NDArray[np.float32]:
        """The mean of the tokens' vectors, at unit length."""
        tokens = self.tokenizer.encode(text, padding=None, truncation=Truncation(max_length=MAX_TOKENS + 2))
        inputs = {
            "input_ids": [tokens.ids],
            "attention_mask": [tokens.attention_mask],
            "token_type_ids": [tokens.type_ids],
        }
        vector: NDArray[np.float32] = self.session.run(None, inputs)[0][0].mean(axis=0)
        vector /= np.linalg.norm(vector)
        return vector


class Keyword:
    """SQLite's FTS5, whose bm25() is lower for a better match."""

    name = "keyword"

    def __init__(self, chunks: Sequence[Chunk]) -> None:
        self.db = sqlite3.connect(":memory:", check_same_thread=False)
        self.db.execute("CREATE VIRTUAL TABLE chunks USING fts5(id UNINDEXED, text, tokenize=porter)")
        self.db.executemany("INSERT INTO chunks VALUES (?, ?)", ((c.id, c.text) for c in chunks))
        self.db.commit()

    def search(self, question: str) -> pb.CandidateList:
        # Quoted, so that no word of the question is read as FTS5's syntax.
        match = " OR ".join(f'"{word}"' for word in re.findall(r"\w+", question)) or '""'
        sql = "SELECT id, bm25(chunks) AS score FROM chunks(?) ORDER BY score LIMIT ?"
        rows = self.db.execute(sql, (match, DEPTH)).fetchall()
        return pb.CandidateList(
            name=self.name,
            ids=[id for id, _ in rows],
            scores=[score for _, score in rows],
            direction=pb.DIRECTION_LOWER_IS_BETTER,
        )


class Vector:
    """Exact cosine search. Embeddings are kept on disk, so a later run embeds only what changed."""

    name = "vector"

    def __init__(self, chunks: Sequence[Chunk], embedder: Embedder) -> None:
        self.embedder = embedder
        self.ids = [chunk.id for chunk in chunks]
        with closing(sqlite3.connect(CACHE)) as db, db:
            db.execute("CREATE TABLE IF NOT EXISTS vectors (text TEXT PRIMARY KEY, vector BLOB)")
            known = dict(db.execute("SELECT text, vector FROM vectors"))
            if new := {chunk.text for chunk in chunks} - known.keys():
                print(f"Embedding {len(new)} chunks", file=sys.stderr)
                known.update((text, embedder.embed(text).tobytes()) for text in new)
                db.executemany("REPLACE INTO vectors VALUES (?, ?)", ((text, known[text]) for text in new))
        self.vectors = np.stack([np.frombuffer(known[chunk.text], np.float32) for chunk in chunks])

    def search(self, question: str) -> pb.CandidateList:
        cosines = np.einsum("ij,j->i", self.vectors, self.embedder.embed(question))
        best = np.argsort(-cosines)[:DEPTH]
        return pb.CandidateList(
            name=self.name, ids=[self.ids[i] for i in best], scores=cosines[best].tolist()
        )
