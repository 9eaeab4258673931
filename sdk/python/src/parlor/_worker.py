"""One agent's connection to the hub, kept up for as long as the worker runs."""

import asyncio
import os
import socket

from ._agent import Agent, begin
from ._bus import BusSocket
from ._errors import ParlorError, refusal
from ._http import Http
from ._locate import Outage, Unreachable, log
from ._pulse import Pulse
from ._socket import CONNECT_SECONDS, Socket, dial
from ._threads import in_thread
from ._turn import Turn
from ._values import Json, encode, given

_PROTOCOL = 1
_DRAIN = b'{"type":"drain"}'
_FINAL_CODES = ("unauthorized", "unknown_agent", "forbidden", "unsupported_version")
_BAD_FRAME_CODES = ("invalid", "limit")


class Worker:
    def __init__(self, agent: Agent, http: Http) -> None:
        self.blobs = http
        self.max_frame_bytes = 0
        self._agent = agent
        self._turns: dict[tuple[str, int], Turn] = {}
        self._socket: Socket | BusSocket | None = None
        self._outage = Outage()
        self._refusal: ParlorError | None = None
        self._is_welcome = self._is_draining = False
        self._welcomed_at = float("-inf")
        self._idle = asyncio.Event()
        self._idle.set()

    async def work(self) -> None:
        """Runs until it is cancelled, or the hub refuses it for good."""
        loop = asyncio.get_running_loop()
        try:
            while True:
                try:
                    why = await self._connect()
                    # A hub that welcomes and then hangs up is not dialled in a tight loop.
                    if self._is_welcome and loop.time() - self._welcomed_at > 0.1:
                        self._outage.end()
                except Unreachable as error:
                    why = str(error)
                await asyncio.sleep(self._outage.pause_after(why))
        finally:
            for turn in list(self._turns.values()):
                turn.stop("its worker is stopping")

    def drain(self) -> None:
        self._is_draining = True
        self.transmit(_DRAIN)

    def abandon(self) -> None:
        for turn in list(self._turns.values()):
            turn.abandon()

    async def idle(self) -> None:
        while self._turns:
            await self._idle.wait()

    def transmit(self, frame: bytes) -> None:
        if self._socket and self._is_welcome:
            self._socket.send(frame)

    def forget(self, turn: Turn) -> None:
        self._turns.pop((turn.task, turn.number), None)
        if not self._turns:
            self._idle.set()

    async def _connect(self) -> str:
        """Serves one connection, and says why it closed."""
        self._is_welcome = False
        address = self.blobs.locator.find()
        link = self._socket = (
            BusSocket(address, self._on_frame)
            if self.blobs.locator.is_bus
            else Socket(*await in_thread(dial, address), self._on_frame)
        )
        hello = given(
            type="hello",
            protocol=_PROTOCOL,
            agent=self._agent.name,
            slots=self._agent.slots,
            name=f"{socket.gethostname()}:{os.getpid()}",
            version=self._agent.version,
            reclaim=[{"task": task, "turn": number} for task, number in self._turns],
        )
        try:
            link.send(encode(hello))
            await asyncio.wait([link.closed], timeout=CONNECT_SECONDS)
            if not self._is_welcome:
                link.close("it did not answer the hello")
            why = await link.closed
        finally:
            link.close("the worker is stopping")
        if self._refusal:
            raise self._refusal
        return f"{address.shown}: {why}"

    def _on_frame(self, frame: Json) -> None:
        match frame["type"]:
            case "reply":
                if turn := self._turns.get((frame["task"], frame["turn"])):
                    turn.on_reply(frame["seq"], frame["reply"])
            case "turn":
                self._on_turn(frame)
            case "stop":
                if turn := self._turns.get((frame["task"], frame["turn"])):
                    turn.stop(frame["reason"])
            case "welcome":
                self._on_welcome(frame)
            case "error":
                self._on_error(refusal(frame["error"]))

    def _on_turn(self, frame: Json) -> None:
        turn = Turn(frame, self)
        self._turns[turn.task, turn.number] = turn
        self._idle.clear()
        if self._is_draining:
            turn.abandon()
        else:
            begin(self._agent, turn)

    def _on_welcome(self, frame: Json) -> None:
        if not self._socket:
            return
        self._is_welcome, self._welcomed_at = True, asyncio.get_running_loop().time()
        self.max_frame_bytes = frame["max_frame_bytes"]
        Pulse(self._socket, self._turns, frame["heartbeat_ms"] / 1000, frame["lease_ms"] / 1000)
        log.info("Connected to the hub as %s.", self._agent.name)
        if self._is_draining:
            self.transmit(_DRAIN)
        reclaimed = {(ref["task"], ref["turn"]) for ref in frame.get("reclaimed", [])}
        for key, turn in list(self._turns.items()):
            if key not in reclaimed:
                turn.stop("the hub took its turn back while the connection was down")
            for report in turn.unanswered.values():
                self.transmit(report.frame)

    def _on_error(self, error: ParlorError) -> None:
        is_bad_frame = error.code in _BAD_FRAME_CODES
        if error.code in _FINAL_CODES or (is_bad_frame and not self._is_welcome):
            self._refusal = error
        elif is_bad_frame:
            # The hub does not say which report it was, so none of them may be sent again.
            for turn in [turn for turn in self._turns.values() if turn.unanswered]:
                turn.stop(f"the hub refused a frame: {error}")
        if self._socket:
            self._socket.close(str(error))
