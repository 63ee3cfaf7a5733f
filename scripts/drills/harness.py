"""Starts programs on loopback, watches them, and fails a drill by its exit code."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from prometheus_client.openmetrics.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
BINARY = os.environ["RANKMELD"]
MIB = 1 << 20

Command = Sequence[str | Path]


def check(holds: bool, failure: str) -> None:
    if not holds:
        raise SystemExit(f"FAILED: {failure}")


def wait_for(condition: Callable[[], object], what: str, seconds: float = 30) -> None:
    """Polls, since another process's memory and metrics send no events. A closed port is not yet ready."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if condition():
                return
        except OSError:
            pass
        check(time.monotonic() < deadline, f"waited {seconds} s for {what}")
        time.sleep(0.05)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def fetch(url: str) -> str:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
        return str(response.read().decode())


def output(*command: str | Path) -> str:
    """What a command that must succeed printed, on either stream."""
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    check(done.returncode == 0, f"{' '.join(map(str, command))}:\n{done.stdout}")
    return done.stdout


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rankmeld-drill-") as directory:
        yield Path(directory)


@dataclass
class Program:
    process: subprocess.Popen[bytes]
    log: Path

    def logged_address(self, message: str) -> str:
        """The address in one of a server's JSON log lines, once it is there."""

        def find() -> str:
            check(self.process.poll() is None, "the server exited")
            lines = map(json.loads, self.log.read_text().split("\n")[:-1])
            return next((str(line["address"]) for line in lines if line["message"] == message), "")

        wait_for(find, f"the log line {message!r}")
        return find()


@contextmanager
def running(command: Command, environment: Mapping[str, str] | None = None) -> Iterator[Program]:
    """Runs a program for the length of the block, and shows the end of its log if the block fails."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("RANKMELD_", "OTEL_"))}
    with scratch() as directory, (directory / "log").open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env={**own, **(environment or {})})
        try:
            yield Program(process, Path(log.name))
        except BaseException:
            print(f"--- {Path(command[0]).name}\n{Path(log.name).read_text()[-1000:]}", file=sys.stderr)
            raise
        finally:
            process.kill()
            process.wait()


class Server:
    def __init__(self, program: Program, config: Path) -> None:
        self.process, self.config = program.process, config
        self.address = program.logged_address("listening")
        self.metrics_address = program.logged_address("serving metrics")

    def _status_mib(self, key: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{key}:")[2].split()[0]) / 1024

    def resident_mib(self) -> float:
        return self._status_mib("VmRSS")

    def peak_mib(self) -> float:
        return self._status_mib("VmHWM")

    def metric(self, name: str) -> float:
        """The sum of a metric's series."""
        families = text_string_to_metric_families(fetch(f"http://{self.metrics_address}/metrics"))  # type: ignore[no-untyped-call]
        values = [s.value for family in families for s in family.samples if s.name == f"rankmeld_{name}"]
        check(bool(values), f"there is no metric {name}")
        return float(sum(values))

    def settle(self, most_mib: float = 48) -> float:
        """Waits until the server holds nothing for anyone, and gives its resident memory."""
        for gauge in ("memory_used_bytes", "open_queries", "open_streams"):
            wait_for(lambda: self.metric(gauge) == 0, f"{gauge} to return to 0")  # noqa: B023
        deadline = time.monotonic() + 20
        while (resident := self.resident_mib()) > most_mib:
            check(time.monotonic() < deadline, f"an idle server still holds {resident:.0f} MiB")
            time.sleep(0.25)
        return resident

    def stop(self) -> None:
        self.process.terminate()
        check(self.process.wait(30) == 0, f"the server exited with {self.process.returncode}")


@contextmanager
def serve(*flags: str, config: str = "", port: int = 0, under: Command = ()) -> Iterator[Server]:
    """`under` is a command that becomes the server, such as prlimit."""
    with scratch() as directory:
        (file := directory / "rankmeld.toml").write_text(config)
        listen = [f"--listen=127.0.0.1:{port}", "--metrics-listen=127.0.0.1:0"]
        with running(
            [*under, BINARY, "serve", *listen, f"--config={file}", "--log-format=json", *flags]
        ) as program:
            yield Server(program, file)
