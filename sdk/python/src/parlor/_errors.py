"""What the library raises, and what a handler raises to end its task."""

from __future__ import annotations

from datetime import timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._model import Result


class ParlorError(Exception):
    """The hub refused something, or would have. `code` is stable, and `hint` is the next step."""

    def __init__(self, code: str, message: str, hint: str | None = None) -> None:
        super().__init__(code, message, hint)
        self.code, self.message, self.hint = code, message, hint

    def __str__(self) -> str:
        return f"{self.message} {self.hint}" if self.hint else self.message


def refusal(error: dict[str, Any]) -> ParlorError:
    return ParlorError(error["code"], error["message"], error.get("hint"))


class QuestionExpired(Exception):
    """Nobody answered in time. That is never a "no"."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.key = key

    def __str__(self) -> str:
        return f"The question `{self.key}` expired with no answer."


class CallFailed(Exception):
    """A child did not complete. `result` says how it ended."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        result = self.result
        why = result.error.message if result.error else result.message
        ended = f"The call to `{result.agent}` (task {result.task}) ended as {result.state}"
        return f"{ended}: {why}" if why else f"{ended}."


class Fail(Exception):
    """Raise it to fail the task at once. The caller sees the message, even a stranger."""


class Reject(Exception):
    """Raise it to decline the task. The caller sees the message, even a stranger."""


class Retry(Exception):
    """Raise it to spend an attempt and run again. `after`, in seconds, replaces the back-off."""

    def __init__(self, message: str, *, after: float | timedelta | None = None) -> None:
        super().__init__(message)
        self.after = after


class TurnOver(BaseException):
    """Unwinds a handler whose turn must wait or was stopped. `except Exception` lets it by."""
