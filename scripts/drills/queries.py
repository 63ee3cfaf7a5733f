"""Encoded queries with their right answers, and grpcio calls that pass bytes through."""

import json
import math
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from queue import SimpleQueue

import grpc
import ranking_pb2 as pb
from harness import check

SERVICE = "rankmeld.v1.RankingService"

# The policy that docs/api.md gives.
RETRY_POLICY = {
    "maxAttempts": 5,
    "initialBackoff": "0.05s",
    "maxBackoff": "1s",
    "backoffMultiplier": 3,
    "retryableStatusCodes": ["UNAVAILABLE"],
}


@dataclass(frozen=True)
class Query:
    method: str
    request: bytes
    answer: bytes

    async def ask(
        self, channel: grpc.aio.Channel, timeout: float = 60, compression: grpc.Compression | None = None
    ) -> str:
        """Gives the name of the status. An answer other than the right one fails the drill."""
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            f"/{SERVICE}/{self.method}"
        )
        try:
            answer = await call(self.request, timeout=timeout, compression=compression)
        except grpc.aio.AioRpcError as error:
            # A broken connection is UNAVAILABLE too, and must not pass for a refusal.
            from_server = any(key == "grpc-status-details-bin" for key, _ in error.trailing_metadata() or ())
            if error.code() == grpc.StatusCode.UNAVAILABLE and not from_server:
                return f"broken connection ({error.details()})"
            return error.code().name
        check(answer == self.answer, f"a wrong answer to {self.method}")
        return "OK"

    @cached_property
    def pieces(self) -> list[bytes]:
        """As a streamed query of one message for each list."""
        request = pb.FuseRequest.FromString(self.request)
        return [
            pb.FuseStreamRequest(
                query_id="query",
                request=pb.FuseRequest(lists=[piece], top_k=request.top_k),
                more=number < len(request.lists),
            ).SerializeToString()
            for number, piece in enumerate(request.lists, 1)
        ]


def fusion(lists: int, depth: int, top_k: int = 10, seed: int = 0) -> Query:
    """Reciprocal rank fusion of overlapping lists, with the answer worked out here."""
    draw, shares = random.Random(seed), defaultdict[str, list[float]](list)
    request = pb.FuseRequest(top_k=top_k)
    for number in range(lists):
        ids = [f"doc-{id_:07}" for id_ in draw.sample(range(2 * depth), depth)]
        request.lists.add(name=f"list-{number}", ids=ids)
        for rank, id_ in enumerate(ids, 1):
            shares[id_].append(1 / (60 + rank))
    best = sorted((-math.fsum(own), id_) for id_, own in shares.items())[:top_k]
    answer = pb.FuseResponse(
        results=[pb.FusedResult(id=id_, score=-score) for score, id_ in best], total=len(shares)
    )
    return Query("Fuse", request.SerializeToString(), answer.SerializeToString())


def channel_options(*, retry: bool) -> list[tuple[str, int | str]]:
    """For a channel with a connection of its own."""
    policy = {"methodConfig": [{"name": [{"service": SERVICE}], "retryPolicy": RETRY_POLICY}]}
    return [
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", 0),
        ("grpc.service_config", json.dumps(policy)) if retry else ("grpc.enable_retries", 0),
    ]


def connect(address: str, *, retry: bool = False) -> grpc.aio.Channel:
    return grpc.aio.insecure_channel(address, channel_options(retry=retry))


class Stream:
    """A FuseStream on a connection of its own, which is opened anew after a failure.

    It blocks, since grpc.aio hides the status of a stream that ends during a write behind INTERNAL.
    """

    def __init__(self, address: str) -> None:
        self.channel = grpc.insecure_channel(address, channel_options(retry=True))
        self._open()

    def _open(self) -> None:
        self.outbox = SimpleQueue[bytes | None]()
        call: grpc.StreamStreamMultiCallable[bytes, pb.FuseStreamResponse] = self.channel.stream_stream(
            f"/{SERVICE}/FuseStream", None, pb.FuseStreamResponse.FromString
        )
        self.replies: Iterator[pb.FuseStreamResponse] = call(iter(self.outbox.get, None))

    def ask(self, query: Query) -> str:
        """Sends a query list by list, and gives the name of the status that ended it or its stream."""
        for piece in query.pieces:
            self.outbox.put(piece)
        try:
            reply = next(reply for reply in self.replies if not reply.provisional)
            status = next(code.name for code in grpc.StatusCode if code.value[0] == reply.error.code)
            check(
                status != "OK" or reply.response.SerializeToString() == query.answer,
                "a wrong streamed answer",
            )
        except grpc.RpcError as error:
            status = error.code().name
        if status != "OK":
            self.outbox.put(None)
            self._open()
        return status

    def close(self) -> None:
        self.outbox.put(None)
        self.channel.close()
