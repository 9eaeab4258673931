"""The async client."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping
from datetime import datetime
from typing import TypeVar

from . import _requests as requests
from ._decode import decode
from ._files import File, apack, draft_message
from ._http import LOST, Http, Request, check, describe
from ._locate import Locator, Outage, Unreachable
from ._model import Event, Question, TaskInfo, Why
from ._requests import Follower, TaskOrId
from ._values import Duration

T = TypeVar("T")


class AsyncClient:
    """`Client`, for asyncio. Each method does what that class's does."""

    def __init__(
        self, url: str | None = None, token: str | None = None, *, patience: float = 60
    ) -> None:
        self._http = Http(Locator(url, token), patience)

    async def __aenter__(self) -> AsyncClient:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._http.aclose()

    async def send(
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
        parts = await apack(draft_message(text, data, files), self._http)
        request = requests.submit(agent, parts, metadata, thread, after, priority, deadline, key)
        return await self._fetch(TaskInfo, request)

    async def get(self, task: TaskOrId) -> TaskInfo:
        return await self._fetch(TaskInfo, requests.read(task))

    def follow(self, task: TaskOrId, after: int = 0) -> AsyncIterator[Event]:
        return self._events(Follower(task, after, self._http))

    async def wait(self, task: TaskOrId) -> TaskInfo:
        follower = Follower(task, 0, self._http)
        while follower.last is None:
            async for _ in self._events(follower):
                pass
        return follower.last

    async def answer(
        self,
        to: TaskOrId | Question,
        answer: object,
        *,
        files: Iterable[File] = (),
        key: str | None = None,
    ) -> Question:
        parts = await apack(requests.draft_answer(answer, files), self._http)
        return await self._fetch(Question, requests.answer(to, parts, key))

    async def cancel(self, task: TaskOrId) -> TaskInfo:
        return await self._fetch(TaskInfo, requests.act(task, "cancel"))

    async def retry(
        self, task: TaskOrId, *, fresh: bool = False, from_step: str | None = None
    ) -> TaskInfo:
        return await self._fetch(TaskInfo, requests.retry(task, fresh, from_step))

    async def pause(self, task: TaskOrId) -> TaskInfo:
        return await self._fetch(TaskInfo, requests.act(task, "pause"))

    async def resume(self, task: TaskOrId) -> TaskInfo:
        return await self._fetch(TaskInfo, requests.act(task, "resume"))

    async def why(self, task: TaskOrId) -> Why:
        return await self._fetch(Why, requests.read(task, "/why"))

    async def inbox(self) -> list[Question]:
        return await self._fetch(list[Question], requests.INBOX)

    async def _fetch(self, kind: type[T], request: Request) -> T:
        return decode(kind, await self._http.asend(request), self._http)

    async def _events(self, follower: Follower) -> AsyncIterator[Event]:
        http, outage = self._http, Outage(self._http.patience)
        while follower.last is None:
            try:
                async with http.async_pool.stream(**http.arguments(follower.request())) as response:
                    if not response.is_success:
                        await response.aread()
                        check(response)
                    async for chunk in response.aiter_bytes():
                        outage.end()
                        for event in follower.feed(chunk):
                            yield event
                if follower.last is None:
                    raise Unreachable("the stream was cut")
            except LOST as error:
                await asyncio.sleep(max(0.05, outage.pause_after(describe(error))))
