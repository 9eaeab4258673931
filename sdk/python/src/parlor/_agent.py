"""Declaring an agent."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ._blocking_task import BlockingTask
from ._task import Task
from ._threads import in_thread, is_async
from ._turn import Turn
from ._values import integer, string

Handler = Callable[[Task], Awaitable[object]] | Callable[[BlockingTask], object]


@dataclass(frozen=True)
class Agent:
    """A handler under an agent's name. Give it to `run` or `serve`."""

    name: str
    handler: Handler
    slots: int = 8
    version: str | None = None

    def __post_init__(self) -> None:
        string(self.name, 'The name in @parlor.agent("name")')
        integer(self.slots, "`slots`", 1, 2**32 - 1)
        string(self.version or "", "`version`")


def agent(name: str, *, slots: int = 8, version: str | None = None) -> Callable[[Handler], Agent]:
    """Makes a function the handler of the agent `name`, running `slots` turns at once.

    An async function is given a `Task`. A plain one runs in a thread, with a `BlockingTask`.
    It returns nothing, text, JSON, a `File` or a list of files. `version` is recorded on each turn.
    """
    return lambda handler: Agent(name, handler, slots, version)


def begin(agent: Agent, turn: Turn) -> None:
    handler: Callable[..., Awaitable[object]] = agent.handler  # type: ignore[assignment]
    if is_async(handler):
        turn.begin(lambda: handler(Task(turn)))
    else:
        turn.begin(lambda: in_thread(handler, BlockingTask(turn)))
