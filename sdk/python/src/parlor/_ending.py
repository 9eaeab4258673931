"""The report that ends a turn whose handler raised."""

import builtins
import traceback

from ._errors import CallFailed, Fail, ParlorError, QuestionExpired, Reject, Retry, TurnOver
from ._values import Json, given, milliseconds

SUSPEND: Json = {"op": "suspend"}
ABANDON: Json = {"op": "abandon"}

_PASSING_CODES = ("unavailable", "internal")
_GROUP = getattr(builtins, "BaseExceptionGroup", ())  # From Python 3.11.
# The hub keeps no more than this, and a report must fit in a frame.
_LINE_CHARS, _DETAIL_CHARS = 2_000, 32_000


def ending_for(raised: BaseException) -> Json:
    error = next((leaf for leaf in _leaves(raised) if not isinstance(leaf, TurnOver)), None)
    if error is None:
        return SUSPEND
    if isinstance(error, Fail | Reject):
        op = "fail" if isinstance(error, Fail) else "reject"
        return given(op=op, message=str(error)[:_DETAIL_CHARS] or None)

    code = error.code if isinstance(error, ParlorError) else type(error).__name__
    is_ours = isinstance(error, ParlorError | CallFailed | QuestionExpired | Retry)
    words = str(error) if is_ours else "".join(traceback.format_exception_only(error)).strip()
    detail = "".join(traceback.format_exception(raised))
    fault = {"code": code, "message": words[:_LINE_CHARS], "detail": detail[-_DETAIL_CHARS:]}
    if isinstance(error, Retry):
        return given(op="retry", error=fault, after_ms=milliseconds(error.after, "`after`"))
    would_recur = is_ours and code not in _PASSING_CODES
    return {"op": "fail" if would_recur else "retry", "error": fault}


def _leaves(error: BaseException) -> list[BaseException]:
    members = getattr(error, "exceptions", ()) if isinstance(error, _GROUP) else ()
    return [leaf for member in members for leaf in _leaves(member)] or [error]
