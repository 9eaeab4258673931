"""What a plain handler is given."""

import asyncio
import contextlib
import functools
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from ._errors import ParlorError, TurnOver
from ._task import Task, TaskFacts
from ._turn import Turn

P = ParamSpec("P")
T = TypeVar("T")


def _blocking(
    method: Callable[Concatenate[Task, P], Coroutine[Any, Any, T]],
) -> Callable[Concatenate["BlockingTask", P], T]:
    @functools.wraps(method)
    def blocking(self: "BlockingTask", /, *args: P.args, **kwargs: P.kwargs) -> T:
        return self._on_loop(lambda: method(self._task, *args, **kwargs))

    return blocking


class BlockingTask(TaskFacts):
    """`Task` for a plain function: the same operations, without `await`."""

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._task = Task(turn)

    progress = _blocking(Task.progress)
    log = _blocking(Task.log)
    stream = _blocking(Task.stream)
    artifact = _blocking(Task.artifact)
    usage = _blocking(Task.usage)
    ask = _blocking(Task.ask)
    ask_json = _blocking(Task.ask_json)
    approve = _blocking(Task.approve)
    call = _blocking(Task.call)
    start = _blocking(Task.start)
    wait = _blocking(Task.wait)
    hold = _blocking(Task.hold)
    release = _blocking(Task.release)
    sleep = _blocking(Task.sleep)

    def step(self, key: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """As `Task.step`. The function runs in the calling thread."""
        turn = self._turn
        turn.claim(key)
        if key in turn.frame["steps"]:
            return cast(T, turn.frame["steps"][key])
        with turn.operation(step=key):
            value = function(*args, **kwargs)
            return cast(T, self._on_loop(lambda: turn.save(key, value)))

    @contextlib.contextmanager
    def holding(self, name: str) -> Iterator[None]:
        """As `Task.holding`."""
        self.hold(name)
        yield
        self.release(name)

    def _on_loop(self, operation: Callable[[], Coroutine[Any, Any, T]]) -> T:
        turn = self._turn
        if asyncio._get_running_loop() is turn.loop:
            message = "A BlockingTask was used on the worker's event loop, where it would hang."
            raise ParlorError("invalid", message, "Use it from plain functions only.")
        turn.check()
        try:
            return asyncio.run_coroutine_threadsafe(operation(), turn.loop).result()
        except TurnOver:
            turn.unwind()
