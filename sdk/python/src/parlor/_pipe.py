"""A two-way connection over NATS: frames of any size, in order, at the reader's pace."""

from __future__ import annotations

import asyncio
import contextlib
import re
import secrets
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from ._errors import ParlorError
from ._locate import Address, Unreachable, tls
from ._socket import CONNECT_SECONDS
from ._values import Json, encode

if TYPE_CHECKING:
    from nats.aio.msg import Msg

# How many pieces may be sent that the other end has not taken.
_WINDOW = 64
_PIECE_BYTES = 64 << 10
# Headers count towards the server's `max_payload`.
_HEADER_BYTES = 128
_STATUS_SECONDS = 1
_MOST_UNANSWERED = 30
_WORD = r"[A-Za-z0-9_-]{1,100}"


class Pipe:
    """It has a NATS connection of its own, so that no file holds up a heartbeat."""

    def __init__(self, address: Address) -> None:
        try:
            from nats.aio.client import Client
            from nats.errors import Error
        except ImportError:
            hint = "Install it with `pip install nats-py`."
            raise ParlorError("invalid", "A NATS URL needs the nats-py package.", hint) from None
        self._client, self._failures = Client(), (Error, OSError, asyncio.TimeoutError)
        self._address, self._url = address, urlsplit(address.url)
        self._prefix = self._url.path.strip("/") or "parlor"
        if not re.fullmatch(rf"{_WORD}(\.{_WORD})*", self._prefix):
            hint = "Make the URL's path the hub's `bus_prefix`."
            raise ParlorError("invalid", f"{self._prefix!r} cannot begin a NATS subject.", hint)
        self._inbox = self._peer = ""
        self._sent = self._received = self._taken = self._told_taken = self._taken_by_peer = 0
        self._unanswered = 0
        # Each with whether more of its frame follows. None once the pipe is broken.
        self._pieces: asyncio.Queue[tuple[bytes, bool] | None] = asyncio.Queue()
        self._news = asyncio.Event()
        self._why: str | None = None
        self._keeper: asyncio.Task[None] | None = None

    async def open(self, request: Json) -> None:
        opening = encode({"token": self._address.token, **request})
        try:
            await asyncio.wait_for(self._connect(opening), CONNECT_SECONDS)
        except self._failures as error:
            await self._on_error(error)
            raise Unreachable(self._why) from None
        self._keeper = asyncio.create_task(self._keep())

    async def _connect(self, opening: bytes) -> None:
        url, login, name = self._url, {}, "_"
        if url.password:
            login = {"user": unquote(url.username or ""), "password": unquote(url.password)}
            # The inbox names the user, so that permissions can keep users from each other's turns.
            name = login["user"] if re.fullmatch(_WORD, login["user"]) else name
        elif url.username:
            login = {"token": unquote(url.username)}
        settings: Json = {"tls": tls() if url.scheme == "tls" else None, **login}
        # These are the fewest tries that the client allows. Dialling again is up to our owner.
        await self._client.connect(
            urlsplit(self._address.shown)._replace(path="").geturl(),
            name="parlor",
            allow_reconnect=False,
            max_reconnect_attempts=1,
            reconnect_time_wait=0,
            connect_timeout=CONNECT_SECONDS,
            # Past this the client would wait for a write, and could swallow a cancellation there.
            pending_size=2 * _WINDOW * _PIECE_BYTES,
            error_cb=self._on_error,
            closed_cb=self._on_closed,
            **settings,
        )
        self._why = None
        self._pieces = asyncio.Queue()
        self._inbox = f"{self._prefix}.worker.{name}.{secrets.token_hex(16)}"
        await self._client.subscribe(self._inbox, cb=self._on_message)
        await self._client.publish(f"{self._prefix}.connect", opening, self._inbox)

    async def send(self, frame: bytes) -> None:
        """Does nothing once the pipe is broken: `receive` has the hub's last words, and why."""
        room = max(1, min(_PIECE_BYTES, self._client.max_payload - _HEADER_BYTES))
        for at in range(0, len(frame) or 1, room):
            while not (self._why or (self._peer and self._sent - self._taken_by_peer < _WINDOW)):
                self._news.clear()
                await self._news.wait()
            if self._why:
                return
            self._sent += 1
            more = {"More": 1} if at + room < len(frame) else {}
            await self._publish(frame[at : at + room], Seq=self._sent, **more)

    async def receive(self) -> bytes:
        pieces, has_more = [], True
        while has_more:
            if (piece := await self._pieces.get()) is None:
                self._pieces.put_nowait(None)
                raise Unreachable(self._why)
            pieces.append(piece[0])
            has_more = piece[1]
            self._taken += 1
            if self._taken - self._told_taken >= _WINDOW // 4:
                await self._send_status()
        return b"".join(pieces)

    async def close(self) -> None:
        self._break("the connection closed")
        if self._keeper:
            self._keeper.cancel()
        await self._publish(b"", Close=1)
        with contextlib.suppress(*self._failures):
            await asyncio.wait_for(self._client.close(), _STATUS_SECONDS)

    async def _keep(self) -> None:
        """A status is also a probe: NATS answers it with "no responders" once the hub is dead."""
        while self._unanswered < _MOST_UNANSWERED:
            await asyncio.sleep(_STATUS_SECONDS)
            self._unanswered += 1
            await self._send_status()
        self._break("it has stopped answering")

    async def _send_status(self) -> None:
        self._told_taken = self._taken
        await self._publish(b"", Sent=self._sent, Taken=self._taken)

    async def _publish(self, payload: bytes, **numbers: int) -> None:
        headers = {f"Parlor-{name}": str(number) for name, number in numbers.items()}
        try:
            if self._peer:
                await self._client.publish(self._peer, payload, self._inbox, headers)
        except self._failures as error:
            await self._on_error(error)

    async def _on_message(self, message: Msg) -> None:
        headers = message.headers or {}
        if headers.get("Status") == "503":
            return self._break("no hub answers on the bus")
        self._peer = self._peer or message.reply
        if self._why or message.reply != self._peer:
            return
        if "Parlor-Close" in headers:
            return self._break("the connection closed")
        seq = headers.get("Parlor-Seq")
        self._received += seq is not None
        if (seq or headers.get("Parlor-Sent")) not in (None, str(self._received)):
            return self._break("NATS lost a message")
        if seq:
            self._pieces.put_nowait((message.data, "Parlor-More" in headers))
        self._taken_by_peer = int(headers.get("Parlor-Taken", self._taken_by_peer))
        self._unanswered = 0
        self._news.set()

    async def _on_error(self, error: BaseException) -> None:
        self._break(str(error) or type(error).__name__)

    async def _on_closed(self) -> None:
        self._break("the connection to NATS was lost")

    def _break(self, why: str) -> None:
        if not self._why:
            self._why = why
            self._pieces.put_nowait(None)
            self._news.set()
