"""A worker's frames and files over NATS.

Pipes live on an event loop of their own, so heartbeats go out while the handlers' loop is blocked.
"""

import asyncio
import collections
import contextlib
import functools
import json
import os
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from ._errors import refusal
from ._http import Http
from ._locate import Address, Outage, Unreachable
from ._pipe import Pipe
from ._values import Json

T = TypeVar("T")

_UPLOAD_FRAME_BYTES = 1 << 20


@functools.cache
def _bus_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="parlor nats", daemon=True).start()
    return loop


os.register_at_fork(after_in_child=_bus_loop.cache_clear)


class BusSocket:
    """Does for a worker what `Socket` does. A failure to connect closes it."""

    def __init__(self, address: Address, on_frame: Callable[[Json], None]) -> None:
        self._pipe, self._on_frame = Pipe(address), on_frame
        self._loop, self._bus = asyncio.get_running_loop(), _bus_loop()
        self._outgoing: asyncio.Queue[bytes] = asyncio.Queue()
        # Frames, and at last the reason that there are no more.
        self._incoming: collections.deque[bytes | str] = collections.deque()
        self.heard_at = self._loop.time()
        self.closed: asyncio.Future[str] = self._loop.create_future()
        self._carrying = asyncio.run_coroutine_threadsafe(self._carry(), self._bus)

    def send(self, frame: bytes) -> None:
        """For any thread."""
        self._bus.call_soon_threadsafe(self._outgoing.put_nowait, frame)

    def flush(self) -> bool:
        """The bus's own loop does the writing."""
        return True

    def read(self) -> None:
        while self._incoming and not self.closed.done():
            if isinstance(frame := self._incoming.popleft(), str):
                return self.close(frame)
            self.heard_at = self._loop.time()
            try:
                self._on_frame(json.loads(frame))
            except (ValueError, LookupError, TypeError) as error:
                self.close(f"it sent a frame that cannot be read ({error!r})")

    def close(self, reason: str) -> None:
        self._carrying.cancel()
        if not self.closed.done():
            self.closed.set_result(reason)

    async def _carry(self) -> None:
        try:
            await self._pipe.open({"open": "work"})
            writing = asyncio.create_task(self._write())
            try:
                while True:
                    self._deliver(await self._pipe.receive())
            finally:
                writing.cancel()
        except Exception as error:
            self._deliver(str(error))
        finally:
            await self._pipe.close()

    async def _write(self) -> None:
        while True:
            await self._pipe.send(await self._outgoing.get())

    def _deliver(self, item: bytes | str) -> None:
        self._incoming.append(item)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self.read)


class _Transfer:
    """A pipe for one file, whose methods block."""

    def __init__(self, address: Address) -> None:
        self._pipe, self._bus = Pipe(address), _bus_loop()

    def open(self, request: Json) -> None:
        self._wait(self._pipe.open(request))

    def send(self, frame: bytes) -> None:
        self._wait(self._pipe.send(frame))

    def receive(self) -> bytes:
        return self._wait(self._pipe.receive())

    def blob(self) -> Json:
        frame = json.loads(self.receive())
        if "error" not in frame:
            return dict(frame["blob"])
        error = refusal(frame["error"])
        raise Unreachable(error.message) if error.code == "unavailable" else error

    def close(self) -> None:
        # It does not wait, since the collector may close a download on any thread.
        asyncio.run_coroutine_threadsafe(self._pipe.close(), self._bus)

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._bus).result()


class BusFiles(Http):
    """Moves files over the bus, for a worker that may have no other way to the hub."""

    def upload(self, chunks: Callable[[], Iterator[bytes]], size: int) -> Json:
        outage = Outage(self.patience)
        while True:
            try:
                return self._upload_once(chunks())
            except Unreachable as error:
                time.sleep(outage.pause_after(error))

    def _upload_once(self, chunks: Iterator[bytes]) -> Json:
        with contextlib.closing(_Transfer(self.locator.find())) as transfer:
            transfer.open({"open": "upload"})
            for chunk in chunks:
                for at in range(0, len(chunk), _UPLOAD_FRAME_BYTES):
                    transfer.send(chunk[at : at + _UPLOAD_FRAME_BYTES])
            transfer.send(b"")
            return transfer.blob()

    def _download_once(self, blob: str) -> Iterator[bytes]:
        with contextlib.closing(_Transfer(self.locator.find())) as transfer:
            transfer.open({"open": "download", "blob": blob})
            transfer.blob()
            yield from iter(transfer.receive, b"")
