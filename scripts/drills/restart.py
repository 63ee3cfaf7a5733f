"""Three replicas behind deploy/haproxy.cfg are restarted in turn under load, and no query is lost.

Unary callers have the documented retry policy. Stream callers send a query again on a new stream, as
often as that policy allows, when it or its stream ends with UNAVAILABLE.
"""

import argparse
import asyncio
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from harness import BINARY, DEPLOY, Program, Server, check, free_port, running, serve, wait_for
from queries import Query, Stream, connect, fusion

ATTEMPTS = 5


async def unary_caller(address: str, query: Query, stop: asyncio.Event, tally: Counter[str]) -> None:
    async with connect(address, retry=True) as channel:
        while not stop.is_set():
            tally[f"unary {await query.ask(channel, timeout=10)}"] += 1


async def stream_caller(
    address: str, query: Query, stop: asyncio.Event, tally: Counter[str], pause: float
) -> None:
    with closing(Stream(address)) as stream:
        while not stop.is_set():
            for attempt in range(ATTEMPTS):
                if (
                    status := await asyncio.wait_for(asyncio.to_thread(stream.ask, query), 30)
                ) != "UNAVAILABLE":
                    break
                tally["resent"] += 1
                await asyncio.sleep(min(0.05 * 3**attempt, 1))
            tally[f"streamed {status}"] += 1
            await asyncio.sleep(pause)


def restart_each(replicas: list[Server], ports: list[int], haproxy: Program, stack: ExitStack) -> None:
    for at, port in enumerate(ports):
        wait_for(lambda: replicas[at].metric("calls_total") > 200, "a replica to get its share")  # noqa: B023
        refusals = haproxy.log.read_text().count("is DOWN, reason: Layer7 invalid response")
        replicas[at].stop()
        seen = haproxy.log.read_text().count("is DOWN, reason: Layer7 invalid response") > refusals
        check(seen, "HAProxy did not see NOT_SERVING")
        replicas[at] = stack.enter_context(serve("--threads=1", port=port))
    wait_for(lambda: replicas[-1].metric("calls_total") > 200, "the last replica to get its share")


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, tally, stop = parser.parse_args().rounds, Counter[str](), asyncio.Event()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(16))
    small, medium, heavy = fusion(2, 100), fusion(4, 1000), fusion(4, 25_000)
    with ExitStack() as stack:
        replicas = [stack.enter_context(serve("--threads=1")) for _ in range(3)]
        ports, front = (
            [int(replica.address.split(":")[1]) for replica in replicas],
            f"127.0.0.1:{free_port()}",
        )
        addresses = {f"RANKMELD_REPLICA_{at}": replica.address for at, replica in enumerate(replicas, 1)}
        haproxy = stack.enter_context(
            running(
                ["haproxy", "-db", "-f", DEPLOY / "haproxy.cfg"], {"RANKMELD_FRONTEND": front, **addresses}
            )
        )
        probe = [BINARY, "health", front]
        wait_for(lambda: subprocess.run(probe, capture_output=True, check=False).returncode == 0, "HAProxy")
        callers = asyncio.gather(
            *(unary_caller(front, query, stop, tally) for query in [small, small, medium, medium, heavy]),
            *(stream_caller(front, query, stop, tally, 0) for query in [small, small, medium, medium, heavy]),
            # These streams are idle when their replica stops.
            *(stream_caller(front, small, stop, tally, 1.5) for _ in range(6)),
        )
        for _ in range(rounds):
            await asyncio.to_thread(restart_each, replicas, ports, haproxy, stack)
        stop.set()
        await callers
    print(f"{3 * rounds} restarts: {dict(sorted(tally.items()))}")
    check(set(tally) == {"unary OK", "streamed OK", "resent"}, "queries were lost, or no stream had to move")


if __name__ == "__main__":
    asyncio.run(main())
