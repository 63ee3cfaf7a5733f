"""Runs two retrievers side by side, and streams each list to rankmeld as it arrives."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import grpc
from client import ADDRESS, DEADLINE_SECONDS, METADATA, QueryFailed
from corpus import read_chunks
from rankmeld.v1 import ranking_pb2 as pb
from rankmeld.v1.ranking_pb2_grpc import RankingServiceStub
from retrievers import Embedder, Keyword, Vector


@dataclass(frozen=True)
class Answer:
    ranking: pb.RankResponse
    provisional: bool
    milliseconds: float


class HybridSearch:
    def __init__(self, channel: grpc.Channel, folder: Path) -> None:
        self.stub = RankingServiceStub(channel)
        try:
            self.stub.GetInfo(pb.GetInfoRequest(), timeout=DEADLINE_SECONDS, metadata=METADATA)
        except grpc.RpcError as error:
            raise SystemExit(
                f"Cannot use {ADDRESS}. Is `rankmeld serve` running?\n{error.details()}"
            ) from None
        embedder = Embedder()
        chunks = read_chunks(folder, embedder.count_tokens)
        self.chunks = {chunk.id: chunk for chunk in chunks}
        self.retrievers: list[Keyword | Vector] = [Keyword(chunks), Vector(chunks, embedder)]
        self.pool = ThreadPoolExecutor()

    def request(self, candidates: pb.CandidateList) -> pb.RankRequest:
        """A list, with what the token budget and the cap on each file need to know about its chunks."""
        chunks = (self.chunks[id] for id in candidates.ids)
        documents = [pb.Document(id=c.id, group=c.document, tokens=c.tokens) for c in chunks]
        return pb.RankRequest(lists=[candidates], documents=documents)

    def rank(self, candidates: pb.CandidateList, parameters: pb.RankRequest) -> pb.RankResponse:
        """Selects from one list."""
        request = self.request(candidates)
        request.MergeFrom(parameters)
        response: pb.RankResponse = self.stub.Rank(request, timeout=DEADLINE_SECONDS, metadata=METADATA)
        return response

    def ask(self, question: str, parameters: pb.RankRequest) -> Iterator[Answer]:
        """Yields a provisional ranking when the faster retriever answers, and then the final one."""
        start = time.perf_counter()
        searches = [self.pool.submit(retriever.search, question) for retriever in self.retrievers]

        def messages() -> Iterator[pb.RankStreamRequest]:
            for sent, search in enumerate(as_completed(searches), start=1):
                request = self.request(search.result())
                if sent == 1:
                    request.MergeFrom(parameters)
                yield pb.RankStreamRequest(query_id="q", request=request, more=sent < len(searches))

        for answer in self.stub.RankStream(messages(), timeout=DEADLINE_SECONDS, metadata=METADATA):
            if answer.HasField("error"):
                raise QueryFailed(answer.error)
            yield Answer(answer.response, answer.provisional, 1000 * (time.perf_counter() - start))
