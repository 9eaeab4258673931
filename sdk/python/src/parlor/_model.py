"""What the hub sends, as plain records. Kinds and codes come from open sets."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from ._files import File


@dataclass(frozen=True, kw_only=True)
class Actor:
    """`kind` is `person`, `stranger`, `agent`, `schedule` or `hub`. `via` is its door."""

    kind: str
    name: str
    via: str | None = None


@dataclass(frozen=True, kw_only=True)
class Fault:
    """What went wrong. Strangers never see it."""

    code: str
    message: str
    detail: str | None = None


@dataclass(frozen=True, kw_only=True)
class Part:
    """One piece of a message: `text`, `data`, a `file` or a `url`."""

    text: str | None = None
    data: Any = None
    file: File | None = None
    url: str | None = None
    media_type: str | None = None
    name: str | None = None


class HasParts:
    def _all_parts(self) -> Iterable[Part]:
        raise NotImplementedError

    @property
    def data(self) -> Any:
        """The first JSON part, or None."""
        return next((part.data for part in self._all_parts() if part.data is not None), None)

    @property
    def files(self) -> list[File]:
        return [part.file for part in self._all_parts() if part.file]


class OwnParts(HasParts):
    parts: list[Part]

    def _all_parts(self) -> Iterable[Part]:
        return self.parts

    @property
    def text(self) -> str:
        """The text parts, one to a line."""
        return "\n".join(part.text for part in self.parts if part.text is not None)


@dataclass(frozen=True, kw_only=True)
class Said(OwnParts):
    """Something said earlier in a thread. `role` is `caller` or `agent`."""

    role: str
    parts: list[Part]


@dataclass(frozen=True, kw_only=True)
class Artifact(OwnParts):
    """What a handler returns is the artifact named `result`."""

    name: str
    parts: list[Part]


@dataclass(frozen=True, kw_only=True)
class Produced(HasParts):
    """`data` and `files` look in the artifact `result` first, and then in the others."""

    agent: str
    state: str
    text: str = ""
    artifacts: list[Artifact] = field(default_factory=list)
    message: str | None = None
    error: Fault | None = None

    def _all_parts(self) -> Iterable[Part]:
        artifacts = sorted(self.artifacts, key=lambda artifact: artifact.name != "result")
        return (part for artifact in artifacts for part in artifact.parts)


@dataclass(frozen=True, kw_only=True)
class Result(Produced):
    """How another task ended. `task` is its id."""

    task: str


@dataclass(frozen=True)
class Reply:
    """A handler's result that is only words: the task's last message, with no artifact."""

    text: str


@dataclass(frozen=True, kw_only=True)
class Question:
    """`state` is `open`, `answered`, `expired` or `withdrawn`."""

    id: str
    task: str
    agent: str
    key: str
    text: str
    to: str
    state: str
    asked_at: datetime
    choices: list[str] = field(default_factory=list)
    schema: Any = None
    approval: bool = False
    auth: bool = False
    deadline: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class Reason:
    """Why a live task is not advancing."""

    kind: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Usage:
    """What a task has spent; for a root, what its whole tree has."""

    tokens: int = 0
    cost: float = 0.0


@dataclass(frozen=True, kw_only=True)
class TaskInfo(Produced):
    """A task as it was when the client asked. `seq` is the number of its latest event."""

    id: str
    thread: str
    caller: Actor
    title: str
    created_at: datetime
    since: datetime
    seq: int
    turns: int
    reason: Reason | None = None
    questions: list[Question] = field(default_factory=list)
    progress: str | None = None
    priority: int = 0
    deadline: datetime | None = None
    parent: str | None = None
    children: int = 0
    after: list[str] = field(default_factory=list)
    holds: list[str] = field(default_factory=list)
    retry_of: str | None = None
    retried_as: str | None = None
    usage: Usage | None = None

    @property
    def ended(self) -> bool:
        return self.state not in ("queued", "running", "waiting")


@dataclass(frozen=True, kw_only=True)
class Event:
    """One line of a task's record. An artifact's `parts` begin a new draft, unless `append`."""

    task: str
    seq: int
    at: datetime
    kind: str
    by: Actor
    state: str
    turn: int
    text: str
    key: str | None = None
    parts: list[Part] = field(default_factory=list)
    append: bool = False
    question: str | None = None
    other_task: str | None = None
    error: Fault | None = None


@dataclass(frozen=True, kw_only=True)
class Cause:
    task: str
    agent: str
    state: str
    text: str
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class Why:
    """The chain from a task to the root cause, and the command that would help."""

    chain: list[Cause]
    text: str
    advice: str | None = None
    command: str | None = None
