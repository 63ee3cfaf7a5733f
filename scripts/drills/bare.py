"""A bare HTTP/2 client, for what a gRPC library will not do: send zstd, stop halfway, or never read."""

import select
import socket
import struct
from urllib.parse import unquote

import h2.config
import h2.connection
import h2.events
from harness import check
from queries import SERVICE


def framed(message: bytes, *, compressed: bool = False) -> bytes:
    return struct.pack(">?I", compressed, len(message)) + message


class Connection:
    """Unless `reads`, it answers pings but never opens its flow-control window for more of an answer."""

    def __init__(self, address: str, *, reads: bool = True) -> None:
        host, port = address.split(":")
        self.socket, self.reads = socket.create_connection((host, int(port)), timeout=30), reads
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(header_encoding="utf-8"))
        self.h2.initiate_connection()
        # By stream: the gRPC code and message, or -1 for a reset without them.
        self.ended: dict[int, tuple[int, str]] = {}
        self.received: dict[int, bytes] = {}
        self.poll(5)

    def open(self, method: str, encoding: str = "identity") -> int:
        stream = self.h2.get_next_available_stream_id()
        route = {
            ":method": "POST",
            ":scheme": "http",
            ":authority": "localhost",
            ":path": f"/{SERVICE}/{method}",
        }
        grpc = {"content-type": "application/grpc", "te": "trailers", "grpc-encoding": encoding}
        self.h2.send_headers(stream, [*route.items(), *grpc.items()])
        return stream

    def send(self, stream: int, data: bytes, *, end: bool = False, patience: float = 10) -> bool:
        """False if the server ended the stream first, or made no room for `patience` seconds."""
        rest = memoryview(data)
        while rest and stream not in self.ended:
            room = min(self.h2.local_flow_control_window(stream), self.h2.max_outbound_frame_size)
            if room:
                self.h2.send_data(stream, bytes(rest[:room]), end_stream=end and len(rest) <= room)
                rest = rest[room:]
                self.poll(0)
            elif not self.poll(patience):
                break
        return not rest

    def poll(self, seconds: float) -> bool:
        """Handles what the server sends within this time, and tells whether there was anything."""
        self.socket.sendall(self.h2.data_to_send())
        if not select.select([self.socket], [], [], seconds)[0]:
            return False
        data = self.socket.recv(1 << 20)
        check(bool(data), "the server closed a live connection")
        for event in self.h2.receive_data(data):
            match event:
                case h2.events.ResponseReceived() | h2.events.TrailersReceived():
                    headers = {str(name): str(value) for name, value in event.headers}
                    if "grpc-status" in headers:
                        message = unquote(headers.get("grpc-message", ""))
                        self.ended[event.stream_id] = (int(headers["grpc-status"]), message)
                case h2.events.StreamReset():
                    self.ended.setdefault(event.stream_id, (-1, f"reset with {event.error_code!r}"))
                case h2.events.DataReceived() if self.reads:
                    self.received[event.stream_id] = self.received.get(event.stream_id, b"") + event.data
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                case h2.events.ConnectionTerminated():
                    check(False, f"the server sent GOAWAY {event.error_code!r} {event.additional_data!r}")
        self.socket.sendall(self.h2.data_to_send())
        return True

    def status(self, stream: int) -> tuple[int, str]:
        while stream not in self.ended:
            check(self.poll(30), "a call got no status")
        return self.ended[stream]

    def crash(self) -> None:
        """Resets the TCP connection, as a killed process's kernel does."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.socket.close()
