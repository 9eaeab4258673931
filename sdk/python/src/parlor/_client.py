"""The blocking client."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import TypeVar

from . import _requests as requests
from ._decode import decode
from ._files import File, draft_message, pack
from ._http import LOST, Http, Request, check, describe
from ._locate import Locator, Outage, Unreachable
from ._model import Event, Question, TaskInfo, Why
from ._requests import Follower, TaskOrId
from ._values import Duration

T = TypeVar("T")


class Client:
    """Starts, follows and answers tasks. Threads may share one.

    While the hub is away, an operation tries again for `patience` seconds, and then raises a
    `ParlorError` with the code `unavailable`.
    """

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 60
    ) -> None:
        self._http = Http(Locator(url, token), patience)

    def __enter__(self) -> Client:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def send(
        self,
        agent: str,
        text: str = "",
        *,
        files: Iterable[File] = (),
        data: object = None,
        metadata: Mapping[str, object] | None = None,
        thread: str | None = None,
        after: Iterable[TaskOrId] = (),
        priority: int = 0,
        deadline: datetime | Duration | None = None,
        key: str | None = None,
    ) -> TaskInfo:
        """Starts a task. The same `key` and content again give the first task."""
        parts = pack(draft_message(text, data, files), self._http)
        request = requests.submit(agent, parts, metadata, thread, after, priority, deadline, key)
        return self._fetch(TaskInfo, request)

    def get(self, task: TaskOrId) -> TaskInfo:
        return self._fetch(TaskInfo, requests.read(task))

    def follow(self, task: TaskOrId, after: int = 0) -> Iterator[Event]:
        """The events after the number `after`, each once, until the task ends or asks."""
        return self._events(Follower(task, after, self._http))

    def wait(self, task: TaskOrId) -> TaskInfo:
        """The task, once it has ended or asks."""
        follower = Follower(task, 0, self._http)
        while follower.last is None:
            for _ in self._events(follower):
                pass
        return follower.last

    def answer(
        self,
        to: TaskOrId | Question,
        answer: object,
        *,
        files: Iterable[File] = (),
        key: str | None = None,
    ) -> Question:
        """Answers a question, or a task's only open one, with text or JSON."""
        parts = pack(requests.draft_answer(answer, files), self._http)
        return self._fetch(Question, requests.answer(to, parts, key))

    def cancel(self, task: TaskOrId) -> TaskInfo:
        """Cancels the task and its descendants."""
        return self._fetch(TaskInfo, requests.act(task, "cancel"))

    def retry(
        self, task: TaskOrId, *, fresh: bool = False, from_step: str | None = None
    ) -> TaskInfo:
        """Gives a new task, which keeps saved steps and answers unless told otherwise."""
        return self._fetch(TaskInfo, requests.retry(task, fresh, from_step))

    def pause(self, task: TaskOrId) -> TaskInfo:
        return self._fetch(TaskInfo, requests.act(task, "pause"))

    def resume(self, task: TaskOrId) -> TaskInfo:
        return self._fetch(TaskInfo, requests.act(task, "resume"))

    def why(self, task: TaskOrId) -> Why:
        return self._fetch(Why, requests.read(task, "/why"))

    def inbox(self) -> list[Question]:
        """The oldest 1,000 open questions that wait for a person or a stranger."""
        return self._fetch(list[Question], requests.INBOX)

    def _fetch(self, kind: type[T], request: Request) -> T:
        return decode(kind, self._http.send(request), self._http)

    def _events(self, follower: Follower) -> Iterator[Event]:
        http, outage = self._http, Outage(self._http.patience)
        while follower.last is None:
            try:
                with http.pool.stream(**http.arguments(follower.request())) as response:
                    if not response.is_success:
                        response.read()
                        check(response)
                    for chunk in response.iter_bytes():
                        outage.end()
                        yield from follower.feed(chunk)
                if follower.last is None:
                    raise Unreachable("the stream was cut")
            except LOST as error:
                time.sleep(max(0.05, outage.pause_after(describe(error))))
