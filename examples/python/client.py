"""Calls rankmeld: one unary call, one stream, and one request that it refuses."""

import json
import os
import random
import time
from collections.abc import Iterator
from pathlib import Path

import grpc
from google.rpc import error_details_pb2
from grpc_status import rpc_status
from rankmeld.v1 import ranking_pb2 as pb
from rankmeld.v1.ranking_pb2_grpc import RankingServiceStub

DEADLINE_SECONDS = 5
MAX_ATTEMPTS = 5
# Overload and shutdown are UNAVAILABLE, and every call is safe to repeat.
SERVICE_CONFIG = {
    "methodConfig": [
        {
            "name": [{"service": "rankmeld.v1.RankingService"}],
            "retryPolicy": {
                "maxAttempts": MAX_ATTEMPTS,
                "initialBackoff": "0.05s",
                "maxBackoff": "1s",
                "backoffMultiplier": 3,
                "retryableStatusCodes": ["UNAVAILABLE"],
            },
        }
    ]
}
ADDRESS = os.environ.get("RANKMELD_ADDR", "127.0.0.1:50051")
TOKEN = os.environ.get("RANKMELD_TOKEN")
METADATA = (("authorization", f"Bearer {TOKEN}"),) if TOKEN else ()


class QueryFailed(Exception):
    """The server failed one query of a stream."""

    def __init__(self, error: pb.QueryError) -> None:
        super().__init__(f"{error.reason}: {error.message}")
        self.error = error


def connect() -> grpc.Channel:
    """Opens a channel, with TLS if RANKMELD_CA names an authority. Keep it and share it."""
    options = [("grpc.service_config", json.dumps(SERVICE_CONFIG))]
    if authority := os.environ.get("RANKMELD_CA"):
        tls = grpc.ssl_channel_credentials(Path(authority).read_bytes())
        return grpc.secure_channel(ADDRESS, tls, options)
    return grpc.insecure_channel(ADDRESS, options)


def show(label: str, response: pb.FuseResponse) -> None:
    print(f"{label}:", ", ".join(f"{r.id} {r.score:.4f}" for r in response.results))


def stream(stub: RankingServiceStub, lists: list[pb.CandidateList]) -> None:
    """Sends one query a list at a time, as you would when each retriever answers."""

    def messages() -> Iterator[pb.FuseStreamRequest]:
        for sent, candidates in enumerate(lists, start=1):
            request = pb.FuseRequest(lists=[candidates])
            yield pb.FuseStreamRequest(query_id="q1", request=request, more=sent < len(lists))

    for answer in stub.FuseStream(messages(), timeout=DEADLINE_SECONDS, metadata=METADATA):
        if answer.HasField("error"):
            raise QueryFailed(answer.error)
        show("provisional" if answer.provisional else "final", answer.response)


def unavailable(error: grpc.RpcError | QueryFailed) -> bool:
    if isinstance(error, QueryFailed):
        return error.error.code == grpc.StatusCode.UNAVAILABLE.value[0]
    return error.code() == grpc.StatusCode.UNAVAILABLE


def reason_and_field(error: grpc.RpcError) -> tuple[str, str]:
    """Reads the details of a failed call. Branch on the reason: the message may be reworded."""
    info, bad = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    status = rpc_status.from_call(error)  # type: ignore[arg-type]  # An RpcError is also a Call.
    for detail in status.details if status else []:
        detail.Unpack(info)
        detail.Unpack(bad)
    return info.reason, bad.field_violations[0].field if bad.field_violations else ""


def main() -> None:
    keyword = pb.CandidateList(name="keyword", ids=["a", "b", "c"], scores=[12.1, 9.4, 3.2])
    vector = pb.CandidateList(
        name="vector",
        ids=["b", "d", "a"],
        scores=[0.12, 0.31, 0.45],
        direction=pb.DIRECTION_LOWER_IS_BETTER,
    )
    with connect() as channel:
        stub = RankingServiceStub(channel)

        request = pb.FuseRequest(lists=[keyword, vector], top_k=10)
        show("fused", stub.Fuse(request, timeout=DEADLINE_SECONDS, metadata=METADATA))

        # gRPC stops retrying a stream once it has begun, so resend what has no final answer.
        for attempt in range(1, MAX_ATTEMPTS + 1):
            try:
                stream(stub, [keyword, vector])
                break
            except (grpc.RpcError, QueryFailed) as error:
                if attempt == MAX_ATTEMPTS or not unavailable(error):
                    raise
                time.sleep(random.uniform(0, min(0.05 * 3 ** (attempt - 1), 1)))

        # Distances that do not say so are refused, rather than ranked backwards.
        vector.ClearField("direction")
        try:
            stub.Fuse(pb.FuseRequest(lists=[vector]), timeout=DEADLINE_SECONDS, metadata=METADATA)
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.INVALID_ARGUMENT:
                raise
            reason, field = reason_and_field(error)
            print(f"refused: {reason} at {field}")


if __name__ == "__main__":
    main()
