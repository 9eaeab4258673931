"""One task's record in memory. It answers a turn's reports from a script."""

import asyncio
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .._agent import Agent, begin
from .._decode import decode
from .._errors import Fail, ParlorError, QuestionExpired, Reject
from .._files import draft_content, pack
from .._model import Produced
from .._turn import Turn, enclosing
from .._values import Json

_OK: Json = {"status": "ok"}
_PENDING: Json = {"status": "pending"}
_STATES = {"complete": "completed", "fail": "failed", "reject": "rejected"}
# The hub's defaults.
_ATTEMPTS, _TURNS, _FRAME_BYTES = 3, 500, 16 << 20

_running: ContextVar[tuple["Board", int] | None] = ContextVar("running", default=None)


def effect(name: str) -> None:
    """Call it from a fake of anything that must not happen twice, such as sending an email."""
    if running := _running.get():
        board, turn = running
        board.effects.append(name)
        if all(operation.step is None for operation in enclosing.get()):
            board.loose_effects.setdefault(name, Counter())[turn] += 1


@dataclass(frozen=True, kw_only=True)
class Outcome(Produced):
    """How a rehearsal ended: `completed`, `failed`, `rejected`, or `waiting` on the script."""

    turns: int
    # What the script did not have, by key.
    waiting_for: list[str] = field(default_factory=list)
    steps: dict[str, Any] = field(default_factory=dict)
    # The text of each question and call, by key.
    questions: dict[str, str] = field(default_factory=dict)
    calls: dict[str, str] = field(default_factory=dict)
    progress: list[str] = field(default_factory=list)
    logs: list[str] = field(default_factory=list)
    effects: list[str] = field(default_factory=list)
    tokens: int = 0
    cost: float = 0.0


class MemoryBlobs:
    def __init__(self) -> None:
        self._blobs: dict[str, bytes] = {}

    def upload(self, chunks: Callable[[], Iterator[bytes]], size: int) -> Json:
        content = b"".join(chunks())
        name = hashlib.sha256(content).hexdigest()
        self._blobs[name] = content
        return {"id": name, "size": size}

    def download(self, blob: str) -> Iterator[bytes]:
        yield self._blobs[blob]


@dataclass(frozen=True)
class Script:
    agent: Agent
    # The fields of the turn frame that never change.
    request: Json
    answers: Mapping[str, object]
    results: Mapping[str, object]
    blobs: MemoryBlobs


def _text_of(parts: list[Json]) -> str:
    return "\n".join(part["text"] for part in parts if "text" in part)


class Board:
    max_frame_bytes = _FRAME_BYTES

    def __init__(self, script: Script, crash_at: str | None = None) -> None:
        self.blobs, self._script, self._crash_at = script.blobs, script, crash_at
        # The moments at which it could have been crashed.
        self.points: list[str] = []
        self.effects: list[str] = []
        # How often each effect happened outside any step, by turn.
        self.loose_effects: dict[str, Counter[int]] = {}
        self.artifacts: dict[str, list[Json]] = {}
        self.asks: dict[str, Json] = {}
        self.starts: dict[str, Json] = {}
        self.changed_questions: list[str] = []
        self._steps: Json = {}
        self._progress: list[str] = []
        self._logs: list[str] = []
        self._usage: Counter[str] = Counter()
        # The turn that began each question, wait and sleep.
        self._begun: dict[tuple[str, str], int] = {}

    async def play(self) -> Outcome:
        failures = 0
        for number in range(1, _TURNS + 1):
            await self._take_turn(number, failures + 1)
            if self._ending["op"] == "crash":
                failures += 1
            elif self._must_wait:
                failures = 0
                if self._unscripted:
                    return self._outcome("waiting", {})
            elif self._ending["op"] != "retry":
                if result := self._ending.get("result"):
                    self.artifacts["result"] = result
                return self._outcome(_STATES[self._ending["op"]], self._ending)
            elif (failures := failures + 1) >= _ATTEMPTS:
                return self._outcome("failed", self._ending)
        error = {"code": "budget", "message": f"The task used up its budget of {_TURNS} turns."}
        return self._outcome("failed", {"error": error})

    async def _take_turn(self, number: int, attempt: int) -> None:
        slept = [key for op, key in self._begun if op == "sleep"]
        frame = {"turn": number, "attempt": attempt, "steps": self._steps, "slept": slept}
        self._turn = Turn(json.loads(json.dumps(self._script.request | frame)), self)
        self._ending: Json = {}
        self._must_wait = False
        self._unscripted: list[str] = []
        self._said: Counter[str] = Counter()
        self._drafts: dict[str, Json] = {}
        _running.set((self, number))
        begin(self._script.agent, self._turn)
        if self._turn.runner:
            await self._turn.runner
        if isinstance(fault := self._ending.get("script"), BaseException):
            raise fault

    def _outcome(self, state: str, ending: Json) -> Outcome:
        texts = (_text_of(parts) for parts in self.artifacts.values())
        last_words = ending.get("message", "") if state == "completed" else ""
        fields = {
            "agent": self._script.agent.name,
            "state": state,
            "text": "\n".join(filter(None, texts)) or last_words,
            "artifacts": [{"name": name, "parts": parts} for name, parts in self.artifacts.items()],
            "message": ending.get("message"),
            "error": ending.get("error"),
            "turns": self._turn.number,
            "waiting_for": self._unscripted,
            "steps": self._steps,
            "questions": {key: ask["text"] for key, ask in self.asks.items()},
            "calls": {key: _text_of(start["parts"]) for key, start in self.starts.items()},
            "progress": self._progress,
            "logs": self._logs,
            "effects": self.effects,
        }
        return decode(Outcome, fields | self._usage, self.blobs)

    def forget(self, turn: Turn) -> None:
        pass

    def transmit(self, frame: bytes) -> None:
        asyncio.get_running_loop().call_soon(self._take, self._turn, json.loads(frame))

    def _take(self, turn: Turn, frame: Json) -> None:
        if turn is not self._turn or self._ending:
            return
        try:
            reply = self._apply(frame["report"])
        except Exception as fault:  # The script's, so the test must hear of it.
            self._ending, reply = {"script": fault}, None
        if reply is None:
            self._ending = self._ending or {"op": "crash"}
            turn.stop(None)
        else:
            self._must_wait |= reply is _PENDING
            turn.on_reply(frame["seq"], reply)

    def _crashes(self, point: str) -> bool:
        if point in self.points:
            return False
        self.points.append(point)
        return point == self._crash_at

    def _is_new(self, op: str, key: str) -> bool:
        return self._begun.setdefault((op, key), self._turn.number) == self._turn.number

    def _apply(self, report: Json) -> Json | None:
        """The reply, or None if the worker dies here."""
        match report["op"]:
            case "step":
                if self._crashes(f"before the step `{report['key']}` is saved"):
                    return None
                self._steps[report["key"]] = report["value"]
                if self._crashes(f"after the step `{report['key']}` is saved"):
                    return None
            case "progress":
                self._said[report["text"]] += 1
                if self._said[report["text"]] > self._progress.count(report["text"]):
                    self._progress.append(report["text"])
            case "log":
                self._logs.append(report["text"])
            case "usage":
                self._usage.update(tokens=report["tokens"], cost=report["cost"])
            case "artifact":
                self.artifacts[report["name"]] = report["parts"]
            case "stream":
                draft = self._drafts.setdefault(report["name"], {"text": ""})
                draft["text"] += report["text"]
                self.artifacts[report["name"]] = [draft]
            case "ask":
                return self._ask(report)
            case "start":
                self.starts.setdefault(report["key"], report)
                return {"status": "started", "task": f"child-{report['key']}"}
            case "wait":
                return self._wait(report["keys"])
            case "sleep":
                return _PENDING if self._is_new("sleep", report["key"]) else _OK
            case "complete" | "fail" | "reject" | "retry" | "suspend":
                if report["op"] in _STATES and self._crashes("before the task's end is saved"):
                    return None
                self._ending = report
        return _OK

    def _ask(self, ask: Json) -> Json:
        key, answers = ask["key"], self._script.answers
        before, self.asks[key] = self.asks.get(key, ask), ask
        if any(before.get(name) != ask.get(name) for name in ("text", "choices", "schema")):
            self.changed_questions.append(key)
        if key not in answers and ask["text"] not in answers:
            self._unscripted.append(key)
            return _PENDING
        if self._is_new("ask", key):
            return _PENDING
        value = answers[key if key in answers else ask["text"]]
        if value is QuestionExpired:
            return {"status": "expired"}
        choices = ["yes", "no"] if ask.get("approval") else ask.get("choices")
        if ask.get("approval") and isinstance(value, bool):
            value = "yes" if value else "no"
        if choices and value not in choices:
            raise ParlorError("unfit", f"The answer {value!r} to `{key}` is not one of {choices}.")
        text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        return {
            "status": "answered",
            "answer": {"text": text, "data": json.loads(json.dumps(value))},
        }

    def _wait(self, keys: list[str]) -> Json:
        unscripted = [key for key in keys if key not in self._script.results]
        self._unscripted += unscripted
        if [key for key in keys if self._is_new("wait", key)] or unscripted:
            return _PENDING
        return {"status": "ended", "results": [self._result(key) for key in keys]}

    def _result(self, key: str) -> Json:
        child = {"task": f"child-{key}", "agent": self.starts[key]["agent"]}
        value = self._script.results[key]
        if isinstance(value, Fail | Reject):
            state = "failed" if isinstance(value, Fail) else "rejected"
            return child | {"state": state, "message": str(value)}
        parts = pack(draft_content(value, f"The result of `{key}`"), self.blobs)
        artifacts = [{"name": "result", "parts": parts}] if parts else []
        return child | {"state": "completed", "text": _text_of(parts), "artifacts": artifacts}
