"""LlamaIndex's QueryFusionRetriever. Its language model adds no phrasings, so no list is repeated."""

from collections.abc import Iterator

from llama_index.core.llms import MockLLM
from llama_index.core.retrievers import BaseRetriever, QueryFusionRetriever
from llama_index.core.retrievers.fusion_retriever import FUSION_MODES
from llama_index.core.schema import NodeWithScore, QueryBundle, TextNode
from recipe import SHARES, SUM, WEIGHTS, Scores, Trial, request, rrf

NUM_QUERIES = 4


class RunRetriever(BaseRetriever):
    def __init__(self, run: Scores) -> None:
        super().__init__()
        self.run = run

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return [NodeWithScore(node=TextNode(id_=id, text=id), score=score) for id, score in self.run.items()]


def trials(runs: list[Scores]) -> Iterator[Trial]:
    weights = [share / NUM_QUERIES for share in SHARES]
    for mode, ours in [
        ("reciprocal_rerank", request(runs, rrf(59))),
        ("relative_score", request(runs, SUM, {"min_max": {}}, weight=weights)),
        ("dist_based_score", request(runs, SUM, {"dbsf": {"population": True, "flat": 1}}, weight=weights)),
        ("simple", request(runs, {"maximum": {}}, {"raw": {}})),
    ]:
        peer = QueryFusionRetriever(
            [RunRetriever(run) for run in runs],
            llm=MockLLM(),
            query_gen_prompt=" ",
            mode=FUSION_MODES(mode),
            similarity_top_k=sum(map(len, runs)),
            num_queries=NUM_QUERIES,
            use_async=False,
            retriever_weights=WEIGHTS,
        )
        yield Trial(f"`{mode}`", {node.node_id: node.get_score() for node in peer.retrieve("question")}, ours)
