"""Beside four callers of 400,000 candidates, nine in ten small calls take under a fifth of a heavy one."""

import asyncio
import multiprocessing
import statistics
import time
from multiprocessing.synchronize import Barrier

from harness import check, serve
from queries import Query, connect, fusion

SECONDS, HEAVY_CALLERS = 10, 4


async def milliseconds(address: str, query: Query, seconds: float, pause: float = 0) -> list[float]:
    times, until = [], time.monotonic() + seconds
    async with connect(address) as channel:
        await channel.channel_ready()
        while (started := time.monotonic()) < until:
            check(await query.ask(channel) == "OK", "a call failed")
            times.append(1000 * (time.monotonic() - started))
            await asyncio.sleep(pause)
    return times


def heavy_callers(address: str, query: Query, start: Barrier) -> None:
    """In a process of their own, so that the small calls do not wait for Python to copy their bytes."""

    async def callers() -> None:
        runs = await asyncio.gather(
            *(milliseconds(address, query, SECONDS + 1) for _ in range(HEAVY_CALLERS))
        )
        print(f"heavy calls together: median {statistics.median(t for run in runs for t in run):.1f} ms")

    start.wait()
    asyncio.run(callers())


async def main() -> None:
    small, heavy = fusion(2, 100), fusion(4, 100_000)
    with serve() as server:
        alone = statistics.median(await milliseconds(server.address, heavy, 2))
        context = multiprocessing.get_context("spawn")
        start = context.Barrier(2)
        load = context.Process(target=heavy_callers, args=(server.address, heavy, start), daemon=True)
        load.start()
        start.wait(60)
        times = await milliseconds(server.address, small, SECONDS, pause=0.005)
        load.join()
    check(load.exitcode == 0, "the heavy callers failed")
    slow = statistics.quantiles(times, n=10)[-1]
    print(f"a heavy call alone: median {alone:.1f} ms")
    print(
        f"{len(times)} small calls: median {statistics.median(times):.2f} ms, 90th percentile {slow:.2f} ms"
    )
    print(f"that is {slow / alone:.0%} of a heavy call alone")
    check(slow < alone / 5, "small calls waited behind heavy ones")


if __name__ == "__main__":
    asyncio.run(main())
