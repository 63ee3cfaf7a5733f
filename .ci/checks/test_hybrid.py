"""The hybrid example, with its real models, against the server at RANKMELD_ADDR."""

import re
import subprocess

import pytest
from corpus import MAX_TOKENS, read_chunks
from cross_encoder import CrossEncoder
from retrievers import Embedder

QUESTION = "How do I make a loaf rise?"


def hybrid(*arguments):
    return subprocess.run(["examples/python/run", "hybrid.py", *arguments], capture_output=True, text=True)


def context(result):
    assert result.returncode == 0, result.stderr
    assert result.stdout.startswith("\nProvisional ranking after ")
    return result.stdout.split("Final context after ")[1]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "my bread.md").write_bytes(
        b"\xef\xbb\xbfYeast makes a loaf rise.\r\nKeep the dough warm.\r\n"
    )
    (tmp_path / "tides.txt").write_text("The moon makes the sea rise and fall. " * 100)
    (tmp_path / "empty.md").write_text("")
    return tmp_path


def test_the_default_folder_is_the_manual():
    text = context(hybrid("How do I get the same scores as LangChain's EnsembleRetriever?"))
    assert re.search(r"\d\. migrating\.md#", text)
    assert 0 < int(re.search(r"(\d+) of 800 tokens", text)[1]) <= 800


def test_both_retrievers_explain_the_best_chunk_and_the_budget_holds(folder):
    text = context(hybrid("--folder", folder, "--budget", "50", QUESTION))
    assert re.search(
        r" 1\. my bread\.md#1  0\.0328 = \w+ 0\.0164 \(rank 1, .* \+ \w+ 0\.0164 \(rank 1, ", text
    )
    assert re.search(r"passed over: tides\.txt#\d \(OVER_BUDGET\)", text)


def test_rerank_lets_the_cross_encoder_decide(folder):
    assert re.search(
        r" 1\. my bread\.md#1  \S+ = cross-encoder", context(hybrid("--folder", folder, "--rerank", QUESTION))
    )


@pytest.mark.parametrize("question", ["?", 'NEAR("loaf" AND -*', "loaf " * 600])
def test_any_question_gets_an_answer(folder, question):
    assert " 1. " in context(hybrid("--folder", folder, question))


@pytest.mark.parametrize(
    "name, content, message",
    [
        ("a.md", b"", "holds no text"),
        ("a.md", b"caf\xe9", "a.md is not UTF-8"),
        ("corpus.jsonl", b'{"_id": "1", "text": "a"}\n[]', "corpus.jsonl:2"),
    ],
)
def test_a_bad_folder_is_named(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    result = hybrid("--folder", tmp_path, QUESTION)
    assert result.returncode == 1 and message in result.stderr and "Traceback" not in result.stderr


def test_chunks_fit_the_model_and_lose_no_text(tmp_path):
    text = "Some words. " * 300 + "\n## Next\n" + "|-" * 900 + "\n## Last\nend"
    (tmp_path / "a.md").write_text(text)
    chunks = read_chunks(tmp_path, Embedder().count_tokens)
    assert max(chunk.tokens for chunk in chunks) <= MAX_TOKENS
    assert "".join("".join(chunk.text for chunk in chunks).split()) == "".join(text.split())


# The logits are those of sentence-transformers' CrossEncoder.
@pytest.mark.parametrize(
    "passage, logit", [("Yeast makes a loaf rise.", 5.7709), ("The moon makes the sea rise.", -8.0389)]
)
def test_the_cross_encoder_agrees_with_its_reference(passage, logit):
    assert CrossEncoder().score(QUESTION, passage) == pytest.approx(logit, abs=0.02)
