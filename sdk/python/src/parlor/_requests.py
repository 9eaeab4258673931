"""What the blocking and the async client both send, and how they read a task's stream."""

import json
import secrets
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from urllib.parse import quote

from ._decode import decode
from ._errors import ParlorError
from ._files import Blobs, Draft, File, draft_content, draft_message
from ._http import Request
from ._model import Event, Question, TaskInfo
from ._values import Duration, Json, given, milliseconds, string, through_json

TaskOrId = TaskInfo | str

INBOX = Request("GET", "/questions")
# A quiet stream carries a comment every two seconds.
_STREAM_SILENCE_SECONDS = 15


def _id(thing: TaskInfo | Question | str) -> str:
    return thing.id if isinstance(thing, TaskInfo | Question) else string(thing, "An id")


def _path(task: TaskOrId, tail: str) -> str:
    if not _id(task).strip("."):
        raise ParlorError("invalid", f"{task!r} is not a task's id.")
    return f"/tasks/{quote(_id(task), safe='')}{tail}"


def read(task: TaskOrId, tail: str = "") -> Request:
    return Request("GET", _path(task, tail))


def act(task: TaskOrId, action: str, body: Json | None = None) -> Request:
    return Request("POST", _path(task, f"/{action}"), body, repeatable=False)


def retry(task: TaskOrId, fresh: bool, from_step: str | None) -> Request:
    return act(task, "retry", given(fresh=fresh, from_step=from_step))


def submit(
    agent: str,
    parts: list[Json],
    metadata: Mapping[str, object] | None,
    thread: str | None,
    after: Iterable[TaskOrId],
    priority: int,
    deadline: datetime | Duration | None,
    key: str | None,
) -> Request:
    if isinstance(deadline, datetime):
        due: str | None = deadline.astimezone().isoformat()
    else:
        due = None if deadline is None else f"{milliseconds(deadline, 'The deadline')}ms"
    body = given(
        agent=agent,
        parts=parts or [{"text": ""}],
        metadata=through_json(dict(metadata), "The metadata") if metadata else None,
        thread=thread,
        after=[_id(task) for task in ([after] if isinstance(after, str) else after)],
        priority=priority,
        deadline=due,
        key=key or secrets.token_hex(16),
    )
    return Request("POST", "/tasks", body)


def draft_answer(value: object, files: Iterable[File]) -> list[Draft]:
    return (draft_content(value, "The answer") or [{"data": None}]) + draft_message("", None, files)


def answer(to: TaskOrId | Question, parts: list[Json], key: str | None) -> Request:
    body = {"to": _id(to), "parts": parts, "key": key or secrets.token_hex(16)}
    return Request("POST", "/answers", body)


class Follower:
    """Keeps the place in a task's events from one connection to the next."""

    def __init__(self, task: TaskOrId, after: int, blobs: Blobs) -> None:
        self._task, self._after, self._blobs = task, after, blobs
        self._line = bytearray()
        self._kind = b""
        self._data: list[bytes] = []
        # The task, once the stream has said that it ended or asks.
        self.last: TaskInfo | None = None

    def request(self) -> Request:
        self._line, self._kind, self._data = bytearray(), b"", []
        path = _path(self._task, f"/stream?until=question&after={self._after}")
        return Request("GET", path, timeout=_STREAM_SILENCE_SECONDS)

    def feed(self, chunk: bytes) -> Iterator[Event]:
        # Lines are split as bytes: JSON may hold characters that Python takes for line breaks.
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line = bytes(self._line + end).removesuffix(b"\r")
            self._line.clear()
            name, _, value = line.partition(b":")
            if name == b"event":
                self._kind = value.strip()
            elif name == b"data":
                self._data.append(value)
            elif not line and self._data:
                yield from self._dispatch()
        self._line += rest

    def _dispatch(self) -> Iterator[Event]:
        kind, data = self._kind, b"\n".join(self._data)
        self._kind, self._data = b"", []
        if kind == b"task":
            self.last = decode(TaskInfo, json.loads(data), self._blobs)
        elif kind == b"event":
            event = decode(Event, json.loads(data), self._blobs)
            self._after = event.seq
            yield event
