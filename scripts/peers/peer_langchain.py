"""LangChain's EnsembleRetriever. It returns no scores, so they are read from the key of its sort."""

from collections.abc import Iterator
from unittest import mock

from langchain_classic.retrievers import ensemble
from langchain_core.documents import Document
from langchain_core.runnables import RunnableLambda
from recipe import WEIGHTS, Scores, Trial, request, rrf


def retriever(run: Scores) -> RunnableLambda[str, list[Document]]:
    return RunnableLambda(lambda _: [Document(id) for id in run])


def trials(runs: list[Scores]) -> Iterator[Trial]:
    for mode, weights in [("`EnsembleRetriever`", []), ("`EnsembleRetriever` with weights", WEIGHTS)]:
        peer = ensemble.EnsembleRetriever(retrievers=[retriever(run) for run in runs], weights=weights)
        with mock.patch.object(ensemble, "sorted", wraps=sorted, create=True) as sort:
            documents = peer.invoke("question")
        theirs = {document.page_content: sort.call_args.kwargs["key"](document) for document in documents}
        yield Trial(mode, theirs, request(runs, rrf(60), weight=weights or [1 / len(runs)] * len(runs)))
