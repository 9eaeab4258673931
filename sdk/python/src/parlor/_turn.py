"""One run of a handler: its reports, its waits and its end."""

from __future__ import annotations

import asyncio
import contextlib
import sys
import threading
from collections.abc import Awaitable, Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple, NoReturn, Protocol

from ._ending import ABANDON, SUSPEND, ending_for
from ._errors import ParlorError, TurnOver, refusal
from ._files import Blobs, apack, draft_content
from ._locate import Outage, log
from ._model import Reply
from ._values import Json, encode, string, through_json

_MOST_UNANSWERED = 256
_STOPPED: Json = {"status": "stopped"}


class Link(Protocol):
    """Where a turn's reports go: a worker's connection, or a rehearsal's board."""

    @property
    def blobs(self) -> Blobs: ...

    @property
    def max_frame_bytes(self) -> int: ...

    def transmit(self, frame: bytes) -> None: ...

    def forget(self, turn: Turn) -> None: ...


class Operation:
    """Something in flight, which may finish before the turn ends to wait."""

    __slots__ = ("step",)

    def __init__(self, step: str | None) -> None:
        self.step = step


# The operations that the running code is inside, outermost first.
enclosing: ContextVar[tuple[Operation, ...]] = ContextVar("enclosing", default=())


class Unanswered(NamedTuple):
    frame: bytes
    reply: asyncio.Future[Json] | None


class Turn:
    """Lives on the event loop. A plain handler's thread may use the methods that say so."""

    def __init__(self, frame: Json, link: Link) -> None:
        self.frame, self.link = frame, link
        self.task: str = frame["task"]
        self.number: int = frame["turn"]
        self.loop = asyncio.get_running_loop()
        self.runner: asyncio.Task[None] | None = None
        self.unanswered: dict[int, Unanswered] = {}
        # The handler may report no more: it has ended, or was stopped.
        self.is_over = False
        self._is_stopped = False
        self._seq = 0
        self._keys: set[str] = set()
        self._in_flight: set[Operation] = set()
        self._watchers: list[asyncio.Future[None]] = []
        self._must_wait = self._warned = False
        # The asyncio tasks and threads that have been told to unwind.
        self._unwound: set[object] = set()

    def begin(self, handler: Callable[[], Awaitable[object]]) -> None:
        self.runner = self.loop.create_task(self._run(handler), name=f"parlor {self.task}")

    def abandon(self) -> None:
        """Gives the turn back, unless it is ending already."""
        if not self.is_over:
            self._silence()
            self.runner = self.loop.create_task(self._end(ABANDON))

    def stop(self, reason: str | None) -> None:
        if not self.is_over:
            if reason:
                log.warning("Task %s was stopped: %s.", self.task, reason.rstrip("."))
            self._silence()
        self._is_stopped = True
        for _, reply in self.unanswered.values():
            if reply and not reply.done():
                reply.set_result(_STOPPED)
        self.unanswered.clear()
        self.link.forget(self)

    def on_reply(self, seq: int, reply: Json) -> None:
        if reply["status"] == "refused" and reply["error"]["code"] == "stale":
            return self.stop(reply["error"]["message"])
        self._must_wait |= reply["status"] == "pending"
        _, awaited = self.unanswered.pop(seq, (None, None))
        if awaited and not awaited.done():
            awaited.set_result(reply)
        elif reply["status"] == "refused":
            log.warning("A report of task %s was refused: %s", self.task, refusal(reply["error"]))

    def check(self) -> None:
        """Lets an operation begin, or ends the turn again. For any thread."""
        if self.is_over:
            raise TurnOver("The turn is over.")
        if self._unwound:
            # In a `finally` block the exception is still on its way up.
            if _strand() in self._unwound and sys.exc_info()[1] is None:
                self._warn_swallowed()
            self.unwind()

    def unwind(self) -> NoReturn:
        """For any thread."""
        self._unwound.add(_strand())
        raise TurnOver("The turn ends here, and the task waits. Do not catch this.")

    def claim(self, key: str) -> None:
        """For any thread."""
        self.check()
        if string(key, "A key") in self._keys:
            hint = "Give each step, question, call and sleep its own key; in a loop, add the index."
            raise ParlorError("invalid", f"The key `{key}` was used twice in one turn.", hint)
        self._keys.add(key)

    @contextlib.contextmanager
    def operation(self, step: str | None = None) -> Iterator[None]:
        """For any thread. A step that raises may be tried again under its key."""
        operation = Operation(step)
        self._in_flight.add(operation)
        outer = enclosing.get()
        enclosing.set((*outer, operation))
        try:
            yield
        except Exception:
            if step is not None:
                self._keys.discard(step)
            raise
        finally:
            enclosing.set(outer)
            self._in_flight.discard(operation)
            if self._watchers and not self.is_over:
                self.loop.call_soon_threadsafe(self._wake_watchers)

    async def save(self, key: str, value: object) -> Any:
        what = f"The result of the step `{key}`"
        saved = through_json(value, what)
        await self.request({"op": "step", "key": key, "value": saved}, what)
        return saved

    async def tell(self, report: Json) -> None:
        """Reports without waiting for the reply, unless too many are outstanding."""
        if len(self.unanswered) >= _MOST_UNANSWERED:
            await self.request(report)
        else:
            self.check()
            self._send(report, None)

    async def request(self, report: Json, what: str | None = None) -> Json:
        """The reply. After `pending`, it unwinds the handler once nothing else is in flight."""
        self.check()
        with self.operation():
            reply = await self._exchange(report, what)
        if self.is_over:
            raise TurnOver("The turn is over.")
        if reply["status"] == "pending":
            self._in_flight.difference_update(enclosing.get())
            self._wake_watchers()
            await self._quiet()
            self.unwind()
        return reply

    async def _exchange(self, report: Json, what: str | None = None) -> Json:
        awaited: asyncio.Future[Json] = self.loop.create_future()
        self._send(report, awaited, what)
        reply = await awaited
        if reply["status"] == "refused":
            raise refusal(reply["error"])
        return reply

    def _send(
        self, report: Json, awaited: asyncio.Future[Json] | None, what: str | None = None
    ) -> None:
        seq = self._seq + 1
        frame = encode(
            {"type": "report", "task": self.task, "turn": self.number, "seq": seq, "report": report}
        )
        if len(frame) > (most := self.link.max_frame_bytes):
            what = what or f"The `{report['op']}` report"
            message = f"{what} needs a frame of {len(frame)} bytes, and the limit is {most}."
            raise ParlorError("limit", message, "Use a file, or raise `max_body` under [server].")
        self._seq = seq
        self.unanswered[seq] = Unanswered(frame, awaited)
        self.link.transmit(frame)

    async def _quiet(self) -> None:
        while True:
            watcher = self.loop.create_future()
            self._watchers.append(watcher)
            if not self._in_flight or self.is_over:
                self._watchers.remove(watcher)
                return
            await watcher

    def _wake_watchers(self) -> None:
        if not self._in_flight or self.is_over:
            watchers, self._watchers = self._watchers, []
            for watcher in watchers:
                if not watcher.done():
                    watcher.set_result(None)

    def _silence(self) -> None:
        self.is_over = True
        self._wake_watchers()
        if self.runner:
            self.runner.cancel()

    def _warn_swallowed(self) -> None:
        if not self._warned:
            self._warned = True
            log.warning(
                "The handler of task %s swallowed the end of its turn. The task waits all the "
                "same. Catch Exception, not BaseException, around ask, call, hold and sleep.",
                self.task,
            )

    async def _run(self, handler: Callable[[], Awaitable[object]]) -> None:
        enclosing.set(())
        try:
            result = await handler()
            if isinstance(result, Reply):
                ending: Json = {"op": "complete", "message": string(result.text, "A reply")}
            else:
                drafts = draft_content(result, "The handler's result")
                ending = {"op": "complete", "result": await apack(drafts, self.link.blobs)}
        except (KeyboardInterrupt, GeneratorExit):
            raise
        except BaseException as error:
            try:
                ending = ending_for(error)
            except ParlorError as misuse:
                ending = ending_for(misuse)
        if ending["op"] in ("suspend", "retry"):
            await self._quiet()  # The next turn should not have to repeat a running step.
        if self.is_over:
            return
        went_on = self._unwound or (self._must_wait and ending["op"] == "complete")
        if went_on and ending is not SUSPEND:
            self._warn_swallowed()
        await self._end(ending)

    async def _end(self, ending: Json) -> None:
        self.is_over = True
        self._wake_watchers()
        if fault := ending.get("error"):
            log.warning("Task %s raised:\n%s", self.task, fault["detail"].rstrip())
        try:
            await self._insist(ending)
        except ParlorError as error:
            log.warning("The end of task %s was refused: %s", self.task, error)
            fallback = ending_for(error)
            del fallback["error"]["detail"]  # So that it fits any frame.
            with contextlib.suppress(ParlorError):
                await self._insist(fallback)
        finally:
            self.link.forget(self)

    async def _insist(self, ending: Json) -> None:
        """Giving up while the hub cannot write would lose the result and leave the turn running."""
        outage = Outage()
        while not self._is_stopped:
            try:
                await self._exchange(ending, "The handler's result")
                return
            except ParlorError as error:
                if error.code != "unavailable":
                    raise
                await asyncio.sleep(outage.pause_after(error))


def _strand() -> object:
    try:
        return asyncio.current_task()
    except RuntimeError:
        return threading.current_thread()
