"""What an async handler is given."""

import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ParamSpec, TypeVar, overload

from ._decode import decode
from ._errors import CallFailed, ParlorError, QuestionExpired
from ._files import File, apack, draft_content, draft_message
from ._model import Actor, OwnParts, Part, Question, Result, Said
from ._threads import invoke
from ._turn import Turn
from ._values import Duration, Json, amount, given, integer, milliseconds, string, through_json

P = ParamSpec("P")
T = TypeVar("T")
OnQuestion = Callable[[Question], object]


@dataclass(frozen=True)
class Child:
    """A task that `start` began. `task` is its id."""

    key: str
    task: str
    _on_question: OnQuestion | None = field(default=None, repr=False, compare=False)


class TaskFacts(OwnParts):
    """The request, which is the same in every turn, and where this turn stands."""

    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        self.id: str = turn.task
        self.agent: str = turn.frame["agent"]
        self.thread: str = turn.frame["thread"]
        self.turn: int = turn.number
        self.attempt: int = turn.frame["attempt"]
        self.metadata: dict[str, Any] = turn.frame.get("metadata", {})
        self.message_id: str | None = turn.frame.get("message_id")
        self.traceparent: str | None = turn.frame.get("traceparent")
        self.parts = self._decode(list[Part], turn.frame.get("parts", []))

    @cached_property
    def caller(self) -> Actor:
        return self._decode(Actor, self._turn.frame["caller"])

    @cached_property
    def history(self) -> list[Said]:
        """What was said in the thread's earlier tasks, oldest first."""
        return self._decode(list[Said], self._turn.frame.get("history", []))

    @cached_property
    def after(self) -> list[Result]:
        """The results of the tasks that this one comes after."""
        return self._decode(list[Result], self._turn.frame.get("after", []))

    @property
    def stopped(self) -> bool:
        """The turn is over. A thread cannot be cancelled, so long work in one should look."""
        return self._turn.is_over

    def idempotency_key(self, key: str) -> str:
        """The same each time that the step `key` of this task is tried."""
        return f"{self.id}:{key}"

    def _decode(self, kind: type[T], value: object) -> T:
        return decode(kind, value, self._turn.link.blobs)


class Task(TaskFacts):
    """One turn of a task. The handler runs again from the top on each turn.

    Steps, questions, calls and sleeps are found by key, and a turn may use a key once. An operation
    that must wait ends the turn. Durations are seconds, or a `timedelta`.
    """

    def __init__(self, turn: Turn) -> None:
        super().__init__(turn)
        self._streams: set[str] = set()

    @overload
    async def step(
        self, key: str, function: Callable[P, Awaitable[T]], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...

    @overload
    async def step(
        self, key: str, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...

    async def step(self, key: str, function: Callable[..., Any], /, *args: Any, **kw: Any) -> Any:
        """Calls the function and saves its result as JSON, or gives what was saved before.

        A plain function runs in a thread.
        """
        turn = self._turn
        turn.claim(key)
        if key in turn.frame["steps"]:
            return turn.frame["steps"][key]
        with turn.operation(step=key):
            return await turn.save(key, await invoke(function, *args, **kw))

    async def progress(self, text: str) -> None:
        """Tells the caller. What an earlier turn sent is not sent again."""
        await self._turn.tell({"op": "progress", "text": string(text, "Progress")})

    async def log(self, text: str) -> None:
        """Tells operators only."""
        await self._turn.tell({"op": "log", "text": string(text, "A log line")})

    async def stream(self, text: str, name: str = "result") -> None:
        """Adds text to an artifact. Each turn begins a new draft."""
        report = {"op": "stream", "name": string(name, "A name"), "text": string(text, "The text")}
        if name in self._streams:
            return await self._turn.tell(report)
        # Only the first piece waits, so that a name that is refused does not lose text in silence.
        await self._turn.request(report)
        self._streams.add(name)

    async def artifact(self, name: str, content: object) -> None:
        """Stores text, JSON, a file or a list of files, replacing any artifact of that name."""
        what = f"The artifact `{string(name, 'A name')}`"
        with self._turn.operation():
            parts = await apack(draft_content(content, what), self._turn.link.blobs)
            await self._turn.request({"op": "artifact", "name": name, "parts": parts}, what)

    async def usage(self, *, tokens: int = 0, cost: float = 0) -> None:
        """Counts what was spent, and raises if the budget is used up. Call it inside the step."""
        spent = {"tokens": integer(tokens, "`tokens`", 0, 2**63), "cost": amount(cost, "`cost`")}
        await self._turn.request({"op": "usage", **spent})

    async def ask(
        self,
        key: str,
        text: str,
        *,
        choices: Sequence[str] | None = None,
        operator: bool = False,
        auth: bool = False,
        timeout: Duration | None = None,
    ) -> str:
        """The answer's text. With `operator` it comes from a person, whoever the caller is.

        `auth` marks it as a request to sign in or grant access elsewhere.
        """
        if isinstance(choices, str):
            raise ParlorError("invalid", f"The choices of `{key}` must be a list, not a string.")
        listed = None if choices is None else [string(choice, "A choice") for choice in choices]
        answer = await self._ask(
            key, text, timeout, choices=listed, operator=bool(operator), auth=bool(auth) or None
        )
        return str(answer["text"])

    async def ask_json(
        self,
        key: str,
        text: str,
        schema: Mapping[str, object],
        *,
        operator: bool = False,
        auth: bool = False,
        timeout: Duration | None = None,
    ) -> Any:
        """An answer that fits the JSON Schema."""
        form = through_json(dict(schema), f"The schema of `{key}`")
        answer = await self._ask(
            key, text, timeout, schema=form, operator=bool(operator), auth=bool(auth) or None
        )
        return answer.get("data")

    async def approve(self, key: str, text: str, *, timeout: Duration | None = None) -> bool:
        """Yes or no, from a person and never from a stranger."""
        return bool((await self._ask(key, text, timeout, approval=True))["text"] == "yes")

    async def _ask(self, key: str, text: str, timeout: Duration | None, **form: object) -> Json:
        text, timeout_ms = string(text, "A question"), milliseconds(timeout, "The timeout")
        self._turn.claim(key)
        report = given(op="ask", key=key, text=text, timeout_ms=timeout_ms, **form)
        reply = await self._turn.request(report)
        if reply["status"] == "expired":
            raise QuestionExpired(key)
        return dict(reply["answer"])

    async def call(
        self,
        key: str,
        agent: str,
        text: str = "",
        *,
        files: Iterable[File] = (),
        data: object = None,
        metadata: Mapping[str, object] | None = None,
        priority: int | None = None,
        timeout: Duration | None = None,
        on_question: OnQuestion | None = None,
    ) -> Result:
        """Starts a child task and waits for it. Raises `CallFailed` unless it completes."""
        child = await self.start(
            key,
            agent,
            text,
            files=files,
            data=data,
            metadata=metadata,
            priority=priority,
            timeout=timeout,
            on_question=on_question,
        )
        return (await self.wait([child]))[0]

    async def start(
        self,
        key: str,
        agent: str,
        text: str = "",
        *,
        files: Iterable[File] = (),
        data: object = None,
        metadata: Mapping[str, object] | None = None,
        priority: int | None = None,
        timeout: Duration | None = None,
        on_question: OnQuestion | None = None,
    ) -> Child:
        """Starts a child task, for `wait`.

        `on_question` gets the child's questions, and returns an answer, or None to pass one on.
        """
        if priority is not None:
            integer(priority, "`priority`", -(2**31), 2**31 - 1)
        report = given(
            op="start",
            key=key,
            agent=string(agent, "An agent's name"),
            metadata=through_json(dict(metadata), "The metadata") if metadata else None,
            answers=on_question is not None,
            priority=priority,
            timeout_ms=milliseconds(timeout, "The timeout"),
        )
        drafts = draft_message(text, data, files) or [{"text": ""}]
        self._turn.claim(key)
        with self._turn.operation():
            report["parts"] = await apack(drafts, self._turn.link.blobs)
            reply = await self._turn.request(report, f"The call `{key}`")
        return Child(key, reply["task"], on_question)

    async def wait(self, children: Iterable[Child], *, check: bool = True) -> list[Result]:
        """The results, in order, once all have ended. With `check`, all must have completed."""
        children = list(children)
        report = {"op": "wait", "keys": [child.key for child in children]}
        with self._turn.operation():
            while (reply := await self._turn.request(report))["status"] == "asked":
                callbacks = {child.key: child._on_question for child in children}
                for asked in reply["questions"]:
                    question = self._decode(Question, asked["question"])
                    await self._answer(question, callbacks[asked["call"]])
        results = self._decode(list[Result], reply["results"])
        for result in results:
            if check and result.state != "completed":
                raise CallFailed(result)
        return results

    async def _answer(self, question: Question, callback: OnQuestion | None) -> None:
        answer = await invoke(callback, question) if callback else None
        parts = await apack(draft_content(answer, "The answer"), self._turn.link.blobs)
        report = {"op": "pass"} if answer is None else {"op": "answer", "parts": parts}
        await self._turn.request({**report, "question": question.id})

    async def hold(self, name: str) -> None:
        """Takes a named lock, and keeps it across turns until `release` or the task's end."""
        await self._turn.request({"op": "hold", "name": string(name, "A hold's name")})

    async def release(self, name: str) -> None:
        await self._turn.request({"op": "release", "name": string(name, "A hold's name")})

    @contextlib.asynccontextmanager
    async def holding(self, name: str) -> AsyncIterator[None]:
        """Holds `name` for a block. An exception keeps it, since the next turn resumes the work."""
        await self.hold(name)
        yield
        await self.release(name)

    async def sleep(self, key: str, duration: Duration) -> None:
        """Ends the turn, and gets a new one when the time is up."""
        ms = milliseconds(duration, "A sleep") or 0
        self._turn.claim(key)
        if key not in self._turn.frame["slept"]:
            await self._turn.request({"op": "sleep", "key": key, "ms": ms})
