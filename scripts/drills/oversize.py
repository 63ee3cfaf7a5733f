"""Under a memory cap, every kind of oversize query is refused within a second, by the limit's name."""

import argparse
import gzip
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import ranking_pb2 as pb
import zstandard
from bare import Connection, framed
from google.protobuf.message import Message
from harness import MIB, Server, check, serve

CAP_MIB, MOST_PEAK_MIB = 400, 200
INVALID_ARGUMENT = 3
PACKERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": lambda message: gzip.compress(message, 1),
    "zstd": zstandard.compress,
}


@dataclass
class Case:
    name: str
    limit: str
    messages: list[bytes]
    method: str = "Rank"


def repeated(part: Message, size: int = 16_000_000) -> bytes:
    """Joined encodings merge, which spares Python millions of objects."""
    encoded = part.SerializeToString()
    return encoded * (size // len(encoded))


def streamed(request: pb.RankRequest, query_id: str = "q") -> bytes:
    return pb.RankStreamRequest(query_id=query_id, request=request, more=True, quiet=True).SerializeToString()


def one_list(ids: list[str], name: str = "") -> pb.RankRequest:
    return pb.RankRequest(lists=[pb.CandidateList(name=name, ids=ids)])


def cases() -> Iterator[Case]:
    ids = [str(number) for number in range(100_000)]
    for name, limit, message in (
        ("17 MiB", "max_message_bytes", bytes(17 * MIB)),
        ("256 MiB", "max_message_bytes", bytes(256 * MIB)),
        ("16 MB of empty lists", "max_lists", repeated(one_list([]))),
        ("16 MB of empty documents", "max_documents", repeated(pb.RankRequest(documents=[pb.Document()]))),
        ("16 MB of one-byte ids", "max_candidates", one_list(["a"] * 5_333_000).SerializeToString()),
        ("16 MB of empty signals", "max_signals", repeated(pb.RankRequest(signals=[pb.Signal()]))),
        ("16 MB of kind caps", "max_kind_caps", repeated(pb.RankRequest(max_per_kind={"": 0}))),
        ("a 16 MB id", "max_id_bytes", one_list(["a" * 16_000_000]).SerializeToString()),
    ):
        yield Case(name, limit, [message])
    signals = pb.RankRequest(documents=[pb.Document(id="a", signals=dict.fromkeys(ids, 0.0))])
    yield Case("a document of 100,000 signals", "max_signals", [signals.SerializeToString()])
    explained = pb.RankRequest(lists=[pb.CandidateList(ids=ids[at::200]) for at in range(200)], explain=True)
    yield Case("an explanation of 20 million parts", "max_explanation_parts", [explained.SerializeToString()])
    diverse = one_list(ids)
    diverse.MergeFrom(
        pb.RankRequest(mmr_lambda=0.5, documents=[pb.Document(id=id_, embedding=[1]) for id_ in ids])
    )
    yield Case("MMR over 100,000 candidates", "max_mmr_work", [diverse.SerializeToString()])
    long_kind = pb.RankRequest(lists=[pb.CandidateList(ids=ids, kind="k" * 2000)])
    yield Case("a 200 MB answer", "max_answer_bytes", [long_kind.SerializeToString()])
    documents = pb.RankRequest(documents=[pb.Document(id=id_) for id_ in ids])
    for name, limit, messages in (
        ("candidates over 20 messages", "max_candidates", [streamed(one_list(ids, "a"))] * 20),
        ("documents over 20 messages", "max_documents", [streamed(documents)] * 20),
        ("lists over 300 messages", "max_lists", [streamed(one_list(["a"]))] * 300),
        ("1,025 open queries", "max_open_queries", [streamed(one_list(["a"]), id_) for id_ in ids[:1025]]),
        ("17 MiB on a stream", "max_message_bytes", [bytes(17 * MIB)]),
    ):
        yield Case(name, limit, messages, "RankStream")


def refusal_seconds(server: Server, case: Case, encoding: str) -> float:
    body = b"".join(
        framed(PACKERS[encoding](message), compressed=encoding != "identity") for message in case.messages
    )
    connection, started = Connection(server.address), time.monotonic()
    stream = connection.open(case.method, encoding)
    connection.send(stream, body, end=True)
    code, message = connection.status(stream)
    seconds = time.monotonic() - started
    connection.crash()
    if code == 0 and case.method == "RankStream":
        # The query's error is the stream's first answer.
        answers = connection.received[stream]
        error = pb.RankStreamResponse.FromString(answers[5 : 5 + int.from_bytes(answers[1:5])]).error
        code, message = error.code, error.message
    check(code == INVALID_ARGUMENT and case.limit in message, f"{case.name}, {encoding}: {code} {message}")
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--untimed", action="store_true", help="do not fail on a slow refusal")
    untimed = parser.parse_args().untimed
    with serve("--threads=2", under=["prlimit", f"--data={CAP_MIB * MIB}"]) as server:
        for case in cases():
            slowest = max(refusal_seconds(server, case, encoding) for encoding in PACKERS)
            print(
                f"{case.name:36} {case.limit:22} {slowest * 1000:4.0f} ms, peak {server.peak_mib():.0f} MiB"
            )
            check(untimed or slowest < 1, "the refusal took over a second")
            check(server.peak_mib() < MOST_PEAK_MIB, f"the peak passed {MOST_PEAK_MIB} MiB")
        print(f"afterwards: {server.settle():.0f} MiB")


if __name__ == "__main__":
    main()
