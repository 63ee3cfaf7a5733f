"""Under a long mixed load, every answer is right and resident memory stays flat."""

import argparse
import asyncio
import itertools
import random
import signal
import statistics
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import replace

import grpc
from abandon import half_a_message, half_a_query, never_read_stream, never_read_unary
from bare import Connection
from harness import Server, check, serve
from queries import Query, Stream, connect, fusion

MOST_GROWTH_MIB = 16


class Mix:
    """Each method is one kind of traffic, and tells whether it ended as it should."""

    def __init__(self, server: Server) -> None:
        self.server, self.channel, self.draw = server, connect(server.address), random.Random(0)
        self.light = [fusion(2 + seed % 3, 20 * (1 + seed), seed=seed) for seed in range(50)]
        self.heavy = [fusion(4, 10_000 * seed, top_k=1000 * seed, seed=seed) for seed in range(1, 6)]
        self.stream = Stream(server.address)
        self.versions = itertools.count(1)

    def any(self) -> Query:
        return self.draw.choice(self.heavy if self.draw.random() < 0.05 else self.light)

    async def unary(self) -> bool:
        return await self.any().ask(self.channel) == "OK"

    async def compressed(self) -> bool:
        return await self.any().ask(self.channel, compression=grpc.Compression.Gzip) == "OK"

    async def invalid(self) -> bool:
        query = self.any()
        return await replace(query, request=query.request[:-1]).ask(self.channel) == "INVALID_ARGUMENT"

    async def hurried(self) -> bool:
        status = await self.draw.choice(self.heavy).ask(self.channel, timeout=self.draw.uniform(0.001, 0.02))
        return status in ("OK", "DEADLINE_EXCEEDED")

    async def lasting_stream(self) -> bool:
        return await asyncio.to_thread(self.stream.ask, self.any()) == "OK"

    async def new_connection(self) -> bool:
        with closing(Stream(self.server.address)) as stream:
            return await asyncio.to_thread(stream.ask, self.any()) == "OK"

    async def crashing_client(self) -> bool:
        start = self.draw.choice([never_read_unary, never_read_stream, half_a_message, half_a_query])
        connection = await asyncio.to_thread(Connection, self.server.address, reads=False)
        await asyncio.to_thread(start, connection)
        connection.crash()
        return True

    async def reload(self) -> bool:
        self.server.config.write_text(f"[profiles.p{next(self.versions) % 10}]\ntop_k = 5\n")
        self.server.process.send_signal(signal.SIGHUP)
        return self.server.metric("reload_failing") == 0


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=600)
    seconds, tally = parser.parse_args().seconds, Counter[str]()
    resident: list[float] = []

    async def repeat(action: Callable[[], Awaitable[bool]], pause: float) -> None:
        while len(resident) < seconds:
            check(await action(), f"{action.__name__} ended in the wrong way")
            tally[action.__name__] += 1
            await asyncio.sleep(pause)

    with serve() as server:

        async def sample() -> bool:
            resident.append(server.resident_mib())
            return True

        mix = Mix(server)
        await asyncio.gather(
            *(repeat(action, 0) for action in [mix.unary] * 4 + [mix.lasting_stream]),
            *(
                repeat(action, 0.05)
                for action in [mix.compressed, mix.invalid, mix.hurried, mix.new_connection]
            ),
            repeat(mix.crashing_client, 0.2),
            repeat(mix.reload, 1),
            repeat(sample, 1),
        )
        await mix.channel.close()
        mix.stream.close()
        fifths = [statistics.median(resident[seconds * at // 5 : seconds * (at + 1) // 5]) for at in range(5)]
        print(f"{seconds} s: {dict(tally)}")
        print(f"median resident MiB in each fifth: {', '.join(f'{mib:.0f}' for mib in fifths)}")
        print(f"peak {server.peak_mib():.0f} MiB; afterwards {server.settle():.0f} MiB")
        # The first fifth warms up.
        check(fifths[-1] <= fifths[1] + MOST_GROWTH_MIB, "memory grew")
        server.stop()


if __name__ == "__main__":
    asyncio.run(main())
