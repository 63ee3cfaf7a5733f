"""At four times what it can serve, a server answers rightly or with UNAVAILABLE, within its budget.

The server has one core and the callers another. Calls are sent on a schedule, whatever becomes of earlier
ones, with a deadline and without retries.
"""

import argparse
import asyncio
import os
import random
import time
from collections import Counter

import grpc
import ranking_pb2 as pb
from harness import BINARY, MIB, Server, check, serve
from queries import SERVICE, Query, connect, fusion

CONNECTIONS, DEADLINE_SECONDS = 16, 2
# What docs/operations.md tells operators to allow besides the budget.
ALLOWANCE_MIB = 128


async def diverse(address: str, count: int, dimensions: int, top_k: int) -> Query:
    """MMR, which is short to send and long to work out. The right answer is the idle server's."""
    draw, ids = random.Random(0), [f"doc-{number}" for number in range(count)]
    request = pb.RankRequest(
        lists=[pb.CandidateList(ids=ids)],
        documents=[pb.Document(id=id_, embedding=[draw.gauss() for _ in range(dimensions)]) for id_ in ids],
        mmr_lambda=0.5,
        top_k=top_k,
    ).SerializeToString()
    async with connect(address) as channel:
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(f"/{SERVICE}/Rank")
        return Query("Rank", request, await call(request))


async def peak_rate(query: Query, channels: list[grpc.aio.Channel], seconds: float) -> float:
    """Answers a second to four callers that each wait for theirs."""
    started = time.monotonic()

    async def caller(channel: grpc.aio.Channel) -> int:
        answers = 0
        while time.monotonic() < started + seconds:
            check(await query.ask(channel) == "OK", "a call failed before the overload")
            answers += 1
        return answers

    return sum(await asyncio.gather(*map(caller, channels[:4]))) / (time.monotonic() - started)


async def probe(address: str, until: float) -> None:
    while time.monotonic() < until:
        health = await asyncio.create_subprocess_exec(
            BINARY, "health", address, stdout=asyncio.subprocess.DEVNULL
        )
        check(await health.wait() == 0, "health did not answer under overload")
        await asyncio.sleep(1)


async def overload(server: Server, name: str, query: Query, seconds: float) -> list[str]:
    """Gives the promises that were broken."""
    channels = [connect(server.address) for _ in range(CONNECTIONS)]
    await asyncio.gather(*(query.ask(channel) for channel in channels))
    peak = await peak_rate(query, channels, 3)
    started, calls = time.monotonic(), []
    health = asyncio.create_task(probe(server.address, started + seconds))
    for number in range(int(4 * peak * seconds)):
        await asyncio.sleep(started + number / (4 * peak) - time.monotonic())
        calls.append(asyncio.create_task(query.ask(channels[number % CONNECTIONS], DEADLINE_SECONDS)))
    offered = len(calls) / (time.monotonic() - started)
    statuses = Counter(await asyncio.gather(*calls))
    served = statuses["OK"] / (time.monotonic() - started)
    await health
    budget = server.metric("memory_budget_bytes") / MIB
    print(
        f"{name}, budget {budget:.0f} MiB: peak {peak:.0f}/s, offered {offered / peak:.1f}x, "
        f"served {served / peak:.0%} of the peak, {dict(statuses)}, peak memory {server.peak_mib():.0f} MiB"
    )
    print(f"  afterwards: {server.settle():.0f} MiB")
    promises = {
        "the callers could not offer four times the peak": offered > 3.8 * peak,
        "calls ended in other ways than an answer or a refusal": set(statuses) == {"OK", "UNAVAILABLE"},
        "throughput fell under 80% of the peak": served >= 0.8 * peak,
        "memory passed the budget": server.peak_mib() <= budget + ALLOWANCE_MIB,
    }
    return [failure for failure, kept in promises.items() if not kept]


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each run")
    seconds = parser.parse_args().seconds
    server_core, *others = sorted(os.sched_getaffinity(0))
    check(bool(others), "this drill needs two cores")
    os.sched_setaffinity(0, others)
    with serve() as idle:
        light, heavy = await diverse(idle.address, 1000, 2, 450), await diverse(idle.address, 4000, 8, 1000)
    large, failures = fusion(4, 25_000), []
    for name, query, budget_mib in (
        ("light MMR", light, 512),
        ("heavy MMR", heavy, 512),
        ("RRF of 4 x 25,000", large, 512),
        ("RRF of 4 x 25,000", large, 64),
    ):
        config = f"[limits]\nmax_memory_bytes = {budget_mib * MIB}"
        with serve(config=config, under=["taskset", "--cpu-list", str(server_core)]) as server:
            failures += [f"{name}: {failure}" for failure in await overload(server, name, query, seconds)]
    check(not failures, "; ".join(failures))


if __name__ == "__main__":
    asyncio.run(main())
