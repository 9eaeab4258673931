"""A WebSocket that the event loop reads and writes, and that another thread can write too.

Reports and replies then cross no thread, and heartbeats still go out while the loop is blocked.
"""

import asyncio
import contextlib
import json
import socket
import ssl
import threading
from collections.abc import Callable

from websockets.client import ClientProtocol
from websockets.exceptions import WebSocketException
from websockets.frames import Frame, Opcode
from websockets.http11 import Response
from websockets.protocol import State
from websockets.uri import parse_uri

from ._http import error_of
from ._locate import Address, Unreachable, tls
from ._values import Json

CONNECT_SECONDS = 10
_CHUNK_BYTES = 128 << 10
_NOT_READY = (BlockingIOError, InterruptedError, ssl.SSLWantReadError, ssl.SSLWantWriteError)


def dial(address: Address) -> tuple[socket.socket, ClientProtocol]:
    """Connects and upgrades. It blocks."""
    try:
        with contextlib.ExitStack() as on_failure:
            uri = parse_uri(f"ws{address.url[4:]}/api/v1/work")
            stream = socket.create_connection((uri.host, uri.port), CONNECT_SECONDS)
            on_failure.enter_context(stream).setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if uri.secure:
                stream = tls().wrap_socket(stream, server_hostname=uri.host)
                on_failure.enter_context(stream)
            protocol = ClientProtocol(uri, max_size=None)
            _upgrade(stream, protocol, address.token)
            stream.setblocking(False)
            on_failure.pop_all()
            return stream, protocol
    except (OSError, WebSocketException) as error:
        raise Unreachable(f"{address.url}: {error}") from None


def _upgrade(stream: socket.socket, protocol: ClientProtocol, token: str) -> None:
    request = protocol.connect()
    request.headers["Authorization"] = f"Bearer {token}"
    protocol.send_request(request)
    stream.sendall(b"".join(protocol.data_to_send()))
    while protocol.state is State.CONNECTING and protocol.handshake_exc is None:
        if data := stream.recv(_CHUNK_BYTES):
            protocol.receive_data(data)
        else:
            protocol.receive_eof()
            break
    if protocol.state is State.OPEN:
        return
    for response in protocol.events_received():
        if isinstance(response, Response):
            error = error_of(response.status_code, bytes(response.body or b""))
            raise error if response.status_code in (401, 403) else ConnectionError(error)
    raise ConnectionError(protocol.handshake_exc or "the connection closed")


class Socket:
    def __init__(
        self, stream: socket.socket, protocol: ClientProtocol, on_frame: Callable[[Json], None]
    ) -> None:
        self._stream, self._protocol, self._on_frame = stream, protocol, on_frame
        self._loop, self._descriptor = asyncio.get_running_loop(), stream.fileno()
        # Guards the stream, the protocol and the outgoing bytes.
        self._lock = threading.Lock()
        self._outgoing = bytearray()
        self._fragments: list[bytes] = []
        self._is_backed_up = False
        self.is_open = True
        self.heard_at = self._loop.time()
        # Gives the reason.
        self.closed: asyncio.Future[str] = self._loop.create_future()
        self._loop.add_reader(self._descriptor, self.read)

    def send(self, frame: bytes) -> None:
        """Writes at once, as far as the kernel takes it. For any thread."""
        with self._lock:
            if self.is_open and self._protocol.state is State.OPEN:
                self._protocol.send_text(frame)
                self._flush()

    def flush(self) -> bool:
        """True if nothing is left to write. For any thread."""
        with self._lock:
            if self.is_open:
                self._flush()
            return not self._outgoing

    def _flush(self) -> None:
        for data in self._protocol.data_to_send():
            self._outgoing += data
        try:
            while self._outgoing:
                del self._outgoing[: self._stream.send(self._outgoing[:_CHUNK_BYTES])]
        except _NOT_READY:
            if not self._is_backed_up:
                self._is_backed_up = True
                self._loop.call_soon_threadsafe(self._write_when_ready)
        except OSError:
            # Reading finds out too, once it has had the hub's last words.
            self._outgoing.clear()

    def _write_when_ready(self) -> None:
        with self._lock:
            if not self.is_open:
                return
            self._flush()
            if self._outgoing:
                self._loop.add_writer(self._descriptor, self._write_when_ready)
            else:
                self._is_backed_up = False
                self._loop.remove_writer(self._descriptor)

    def read(self) -> None:
        if not self.is_open:
            return
        try:
            with self._lock:
                # One TLS record is smaller than this, so none is left half read.
                if data := self._stream.recv(_CHUNK_BYTES):
                    self._protocol.receive_data(data)
                events = self._protocol.events_received()
                self._flush()
        except _NOT_READY:
            return
        except OSError as error:
            return self.close(str(error))
        self.heard_at = self._loop.time()
        try:
            for event in events:
                if self.is_open and isinstance(event, Frame):
                    self._take(event)
        except (ValueError, LookupError, TypeError) as error:
            self.close(f"it sent a frame that cannot be read ({error!r})")
        if not data or self._protocol.state is not State.OPEN:
            self.close("the connection closed")

    def _take(self, frame: Frame) -> None:
        if frame.opcode in (Opcode.TEXT, Opcode.BINARY, Opcode.CONT):
            self._fragments.append(bytes(frame.data))
            if frame.fin:
                message, self._fragments = b"".join(self._fragments), []
                self._on_frame(json.loads(message.decode()))

    def close(self, reason: str) -> None:
        with self._lock:
            if not self.is_open:
                return
            if self._protocol.state is State.OPEN:
                self._protocol.send_close(1000)
                self._flush()
            self.is_open = False
            self._outgoing.clear()
            self._loop.remove_reader(self._descriptor)
            self._loop.remove_writer(self._descriptor)
            self._stream.close()
        if not self.closed.done():
            self.closed.set_result(reason)
