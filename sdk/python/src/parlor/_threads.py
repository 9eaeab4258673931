"""Runs plain functions off the event loop.

The standard executor would not do: it has few threads, which stopped handlers would use up, and
it keeps the process from exiting while one of them runs.
"""

import asyncio
import contextlib
import contextvars
import inspect
import os
import queue
import threading
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")
_Inbox = queue.SimpleQueue[Callable[[], Callable[[], None]]]

_IDLE_SECONDS = 30
_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


def _work(inbox: _Inbox) -> None:
    while True:
        try:
            deliver = inbox.get(timeout=_IDLE_SECONDS)()
        except queue.Empty:
            try:
                _idle.remove(inbox)
            except ValueError:
                continue  # Somebody has just taken this thread.
            return
        # Idle first, so that the caller's next function finds this thread.
        _idle.append(inbox)
        deliver()
        del deliver


def in_thread(function: Callable[..., T], /, *args: Any, **kwargs: Any) -> asyncio.Future[T]:
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    future: asyncio.Future[T] = loop.create_future()

    def deliver(setter: Callable[[Any], None], outcome: object) -> None:
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lambda: None if future.done() else setter(outcome))

    def job() -> Callable[[], None]:
        try:
            value = context.run(function, *args, **kwargs)
        except StopIteration:  # A future cannot carry it.
            failure: BaseException = RuntimeError(f"{function!r} raised StopIteration")
        except BaseException as error:
            failure = error
        else:
            return lambda: deliver(future.set_result, value)
        return lambda: deliver(future.set_exception, failure)

    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = queue.SimpleQueue()
        threading.Thread(target=_work, args=(inbox,), name="parlor", daemon=True).start()
    inbox.put(job)
    return future


def is_async(function: object) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))


async def invoke(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls a function of either kind without blocking the loop."""
    if is_async(function):
        return await function(*args, **kwargs)
    value = await in_thread(function, *args, **kwargs)
    return await value if inspect.isawaitable(value) else value
