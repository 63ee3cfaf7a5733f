"""Runs a command against a proxy that is UNAVAILABLE in each way that rankmeld can be.

The proxy stands before the server at RANKMELD_ADDR, and the command gets the proxy's address.
"""

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import grpc
from rankmeld.v1 import ranking_pb2 as pb
from rankmeld.v1 import ranking_pb2_grpc as rpc

UNAVAILABLE = grpc.StatusCode.UNAVAILABLE


class Flaky(rpc.RankingServiceServicer):
    def __init__(self, channel: grpc.Channel) -> None:
        self.real = rpc.RankingServiceStub(channel)
        self.calls: Counter[str] = Counter()

    def attempt(self, method: str, context: grpc.ServicerContext) -> int:
        if context.time_remaining() > 60:
            context.abort(grpc.StatusCode.FAILED_PRECONDITION, "the call has no deadline")
        self.calls[method] += 1
        return self.calls[method]

    def Fuse(self, request: pb.FuseRequest, context: grpc.ServicerContext) -> pb.FuseResponse:
        if self.attempt("Fuse", context) <= 2:
            context.abort(UNAVAILABLE, "overloaded")
        try:
            return self.real.Fuse(request)
        except grpc.RpcError as error:
            context.set_trailing_metadata(error.trailing_metadata())
            context.abort(error.code(), error.details())

    def FuseStream(
        self, request_iterator: Iterator[pb.FuseStreamRequest], context: grpc.ServicerContext
    ) -> Iterator[pb.FuseStreamResponse]:
        attempt = self.attempt("FuseStream", context)
        provisional, final = self.real.FuseStream(request_iterator)
        yield provisional
        if attempt == 1:
            context.abort(UNAVAILABLE, "reconnect")
        if attempt == 2:
            final.error.CopyFrom(pb.QueryError(code=UNAVAILABLE.value[0], reason="OVERLOADED"))
        yield final


def main() -> int:
    with grpc.insecure_channel(os.environ["RANKMELD_ADDR"]) as channel:
        proxy = grpc.server(ThreadPoolExecutor(4))
        rpc.add_RankingServiceServicer_to_server(Flaky(channel), proxy)
        port = proxy.add_insecure_port("127.0.0.1:0")
        proxy.start()
        environment = {**os.environ, "RANKMELD_ADDR": f"127.0.0.1:{port}"}
        status = subprocess.run(sys.argv[1:], env=environment, timeout=60).returncode
        proxy.stop(None).wait()
        return status


if __name__ == "__main__":
    sys.exit(main())
