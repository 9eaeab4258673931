"""Playing a task from a script, with and without crashes."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from .._agent import Agent
from .._files import File, draft_message, pack
from .._values import through_json
from ._board import Board, MemoryBlobs, Outcome, Script

_NO_CRASH = "with no crash"


@dataclass(frozen=True)
class Finding:
    """`where` is the crash that brought the problem out."""

    where: str
    problem: str

    def __str__(self) -> str:
        return f"{self.where}: {self.problem}"


@dataclass(frozen=True)
class CrashReport:
    """`outcomes` has each run's, by where it was crashed."""

    findings: list[Finding]
    outcomes: dict[str, Outcome]

    def assert_safe(self) -> None:
        if self.findings:
            listed = "".join(f"\n- {finding}" for finding in self.findings)
            raise AssertionError(f"The handler is not safe to run again.{listed}")


class Rehearsal:
    """One task for an agent, with a script in place of the hub.

    `answers` maps a question's key, or its text, to text, JSON, a bool for an approval, or the
    class `QuestionExpired`. `results` maps a call's key to what the child returns, or to a `Fail`
    or a `Reject`. `reset` is called before each run, to put fakes back as they were.
    """

    def __init__(
        self,
        agent: Agent,
        text: str = "",
        *,
        files: Iterable[File] = (),
        data: object = None,
        metadata: Mapping[str, object] | None = None,
        answers: Mapping[str, object] | None = None,
        results: Mapping[str, object] | None = None,
        reset: Callable[[], object] | None = None,
    ) -> None:
        blobs = MemoryBlobs()
        request = {
            "task": "rehearsal",
            "agent": agent.name,
            "thread": "rehearsal",
            "caller": {"kind": "person", "name": "tester"},
            "parts": pack(draft_message(text, data, files), blobs),
            "metadata": through_json(dict(metadata or {}), "The metadata"),
        }
        self._script = Script(agent, request, answers or {}, results or {}, blobs)
        self._reset = reset

    def run(self) -> Outcome:
        """Runs turn after turn, until the task ends or waits for what the script does not have."""
        return self._play(None)[1]

    def crash_everywhere(self) -> CrashReport:
        """Runs the task once untouched, then once for each moment at which a crash could matter."""
        runs = {_NO_CRASH: self._play(None)}
        untouched, expected = runs[_NO_CRASH]
        runs |= {point: self._play(point) for point in untouched.points}
        wanted, findings = _facts(untouched, expected), []
        # What goes wrong with no crash goes wrong with each, and is said once.
        known = set(_repeats(untouched))
        for where, (board, outcome) in runs.items():
            problems = [p for p in _repeats(board) if board is untouched or p not in known]
            for name, fact in _facts(board, outcome).items():
                if fact != wanted[name]:
                    problems.append(f"{name} became {fact!r:.300}, from {wanted[name]!r:.300}")
            findings += [Finding(where, problem) for problem in problems]
        return CrashReport(findings, {where: outcome for where, (_, outcome) in runs.items()})

    def _play(self, crash_at: str | None) -> tuple[Board, Outcome]:
        if self._reset:
            self._reset()
        board = Board(self._script, crash_at)
        if asyncio._get_running_loop() is None:
            return board, asyncio.run(board.play())
        with ThreadPoolExecutor(1) as beside_the_loop:
            return board, beside_the_loop.submit(asyncio.run, board.play()).result()


def _facts(board: Board, outcome: Outcome) -> dict[str, object]:
    return {
        "the end": (outcome.state, outcome.message, outcome.error and outcome.error.code),
        "the artifacts": board.artifacts,
        "the questions": sorted(outcome.questions.values()),
        "the calls": {key: (call["agent"], call["parts"]) for key, call in board.starts.items()},
    }


def _repeats(board: Board) -> Iterator[str]:
    for name, by_turn in board.loose_effects.items():
        if len(by_turn) > 1:
            yield f"`{name}` is repeated outside a step"
    for key in dict.fromkeys(board.changed_questions):
        yield f"the question `{key}` changes between turns, so it would be asked again"
