"""Clients that never read, never finish a query or vanish leave no memory behind."""

import time
from collections.abc import Callable
from functools import cache

import ranking_pb2 as pb
from bare import Connection, framed
from harness import MIB, Server, check, serve, wait_for
from queries import Query, fusion

CONNECTIONS, CALLS = 8, 16
BUDGET_MIB, ALLOWANCE_MIB = 256, 128
CONFIG = f"[limits]\nmax_idle_ms = 3000\nmax_memory_bytes = {BUDGET_MIB * MIB}\n"


@cache
def large() -> Query:
    """About 1 MB each way."""
    return fusion(2, 30_000, top_k=60_000)


def never_read_unary(connection: Connection) -> None:
    connection.send(connection.open("Fuse"), framed(large().request), end=True)


def never_read_stream(connection: Connection) -> None:
    whole = framed(
        pb.FuseStreamRequest(request=pb.FuseRequest.FromString(large().request)).SerializeToString()
    )
    connection.send(connection.open("FuseStream"), whole * 8, patience=0.02)


def half_a_message(connection: Connection) -> None:
    connection.send(connection.open("Fuse"), framed(large().request)[:-1])


def half_a_query(connection: Connection) -> None:
    first = pb.FuseStreamRequest.FromString(large().pieces[0])
    first.quiet = True
    connection.send(connection.open("FuseStream"), framed(first.SerializeToString()))


def stay(server: Server, connections: list[Connection]) -> None:
    """The clients answer pings, so only max_idle_ms can free what they hold."""
    deadline = time.monotonic() + 30
    # A stream outlives its expired query, and keeps a buffer as large as its largest message.
    while (
        server.metric("open_queries")
        or server.metric("memory_used_bytes") > server.metric("open_streams") * MIB / 2
    ):
        check(time.monotonic() < deadline, "the server still holds memory for idle calls")
        for connection in connections:
            connection.poll(0.02)
    crash(server, connections)


def crash(_: Server, connections: list[Connection]) -> None:
    for connection in connections:
        connection.crash()


def freeze(server: Server, connections: list[Connection]) -> None:
    """The sockets stay open and silent, as when a host loses power, so only keepalive can find out."""
    wait_for(lambda: server.metric("connections") == 0, "keepalive to drop silent peers")
    crash(server, connections)


Start = Callable[[Connection], None]
End = Callable[[Server, list[Connection]], None]
CASES: dict[str, tuple[Start, End]] = {
    "never read a unary answer": (never_read_unary, stay),
    "never read a stream": (never_read_stream, stay),
    "never finish a message": (half_a_message, stay),
    "never finish a query": (half_a_query, stay),
    "crash with answers unread": (never_read_stream, crash),
    "crash mid-query": (half_a_query, crash),
    "fall silent mid-query": (half_a_query, freeze),
}


def main() -> None:
    for name, (start, end) in CASES.items():
        with serve("--threads=2", f"--keepalive={3 if end is freeze else 20}s", config=CONFIG) as server:
            before, held = server.resident_mib(), 0.0
            connections = [
                Connection(server.address, reads=start is half_a_query) for _ in range(CONNECTIONS)
            ]
            for _ in range(CALLS):
                for connection in connections:
                    start(connection)
                held = max(held, server.metric("memory_used_bytes") / MIB)
            check(held > 8, f"{name}: the clients made the server hold only {held:.0f} MiB")
            end(server, connections)
            after, peak = server.settle(), server.peak_mib()
            print(f"{name:26} charged {held:3.0f} MiB; RSS {before:.0f}, peak {peak:3.0f}, then {after:.0f}")
            check(peak < BUDGET_MIB + ALLOWANCE_MIB, "memory passed the budget")


if __name__ == "__main__":
    main()
