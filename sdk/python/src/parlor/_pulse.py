"""Heartbeats, from a thread of their own so that a blocked event loop keeps its leases."""

import asyncio
import sys
import threading
import time
from collections.abc import Mapping

from ._bus import BusSocket
from ._locate import log
from ._socket import Socket
from ._turn import Turn

_HEARTBEAT = b'{"type":"heartbeat"}'


class Pulse:
    def __init__(
        self,
        socket: Socket | BusSocket,
        turns: Mapping[tuple[str, int], Turn],
        interval: float,
        lease: float,
    ) -> None:
        self._socket, self._turns, self._interval, self._lease = socket, turns, interval, lease
        self._loop, self._loop_thread = asyncio.get_running_loop(), threading.get_ident()
        self._closed = threading.Event()
        self._missed = 0
        socket.closed.add_done_callback(lambda _: self._closed.set())
        threading.Thread(target=self._beat, name="parlor heartbeat", daemon=True).start()

    def _beat(self) -> None:
        while not self._closed.wait(self._interval):
            self._socket.send(_HEARTBEAT)
            self._missed += 1
            if self._missed == 2:
                self._warn_blocked()
            try:
                if self._missed == 1:
                    self._loop.call_soon_threadsafe(self._check_in)
            except RuntimeError:  # The loop has closed.
                return
            # A blocked loop cannot finish writing a large report, and the heartbeat is behind it.
            while self._missed and not self._socket.flush():
                time.sleep(0.01)

    def _check_in(self) -> None:
        self._missed = 0
        # What arrived while the loop was blocked counts.
        self._socket.read()
        if self._loop.time() - self._socket.heard_at > self._lease:
            self._socket.close("it has not answered for a whole lease")

    def _warn_blocked(self) -> None:
        turns, running = list(self._turns.values()), asyncio.current_task(self._loop)
        suspects = [turn for turn in turns if turn.runner is running] or turns
        frame = sys._current_frames().get(self._loop_thread)
        if suspects and frame:
            log.warning(
                "The event loop is blocked at %s:%s, while running task %s. Heartbeats go on, but "
                "no other turn can. Move blocking work into a step with a plain function.",
                frame.f_code.co_filename,
                frame.f_lineno,
                " or ".join(turn.task for turn in suspects[:10]),
            )
