"""Running agents until told to stop."""

import asyncio
import contextlib
import logging
import signal
import threading
from collections.abc import Coroutine
from typing import Any

from ._agent import Agent
from ._bus import BusFiles
from ._errors import ParlorError
from ._http import Http
from ._locate import Locator, log
from ._worker import Worker

_FAREWELL_SECONDS = 2
_BLOB_PATIENCE_SECONDS = 60


def run(*agents: Agent, url: str | None = None, token: str | None = None, grace: float = 5) -> None:
    """Serves the agents until SIGTERM or SIGINT. If the hub refuses one, the process exits with 1.

    Running turns get `grace` seconds to finish, and the rest go back in the queue at no cost.
    The same signal again ends the process at once.
    """
    if not log.hasHandlers():
        handler = logging.StreamHandler()
        handler.setFormatter(logging.Formatter("parlor: %(message)s"))
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
    try:
        asyncio.run(_until_signal(serve(*agents, url=url, token=token, grace=grace)))
    except ParlorError as error:
        raise SystemExit(f"parlor: {error}") from None


async def _until_signal(serving: Coroutine[Any, Any, None]) -> None:
    loop, task, is_stopping = asyncio.get_running_loop(), asyncio.ensure_future(serving), False

    # Not the loop's own handler, which could not end a process whose loop is blocked.
    def on_signal(number: int, _: object) -> None:
        nonlocal is_stopping
        signal.signal(number, signal.SIG_DFL)
        if not is_stopping:
            is_stopping = True
            loop.call_soon_threadsafe(task.cancel)

    with contextlib.ExitStack() as undo, contextlib.suppress(asyncio.CancelledError):
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                undo.callback(signal.signal, number, signal.signal(number, on_signal))
        await task


async def serve(
    *agents: Agent, url: str | None = None, token: str | None = None, grace: float = 5
) -> None:
    """`run`, inside your own event loop. Cancel it to stop. A refusal raises `ParlorError`."""
    if not agents or not all(isinstance(agent, Agent) for agent in agents):
        hint = 'Decorate each handler with @parlor.agent("name").'
        raise ParlorError("invalid", f"{agents!r} is not one or more agents.", hint)
    locator = Locator(url, token)
    http = (BusFiles if locator.is_bus else Http)(locator, _BLOB_PATIENCE_SECONDS)
    workers = [Worker(agent, http) for agent in agents]
    connections = [asyncio.create_task(worker.work()) for worker in workers]
    try:
        refused, _ = await asyncio.wait(connections, return_when=asyncio.FIRST_COMPLETED)
        await refused.pop()
    finally:
        try:
            await asyncio.gather(*(_wind_down(worker, grace) for worker in workers))
        finally:
            for connection in connections:
                connection.cancel()
            await asyncio.gather(*connections, return_exceptions=True)
            http.close()


async def _wind_down(worker: Worker, grace: float) -> None:
    worker.drain()
    for seconds in (grace, _FAREWELL_SECONDS):
        with contextlib.suppress(asyncio.TimeoutError):
            await asyncio.wait_for(worker.idle(), seconds)
        worker.abandon()
