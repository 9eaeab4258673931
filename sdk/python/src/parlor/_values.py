"""Checks values before they are sent: a malformed frame would close every turn's connection."""

import json
import math
from datetime import timedelta
from typing import Any

from ._errors import ParlorError

Json = dict[str, Any]
Duration = float | timedelta

# The hub reads 64 levels, and a frame wraps a value in as many as four.
_DEPTH = 60
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def encode(value: object) -> bytes:
    """A lone surrogate, which is not Unicode, becomes `?`."""
    return _ENCODER.encode(value).encode(errors="replace")


def through_json(value: object, what: str) -> Any:
    """The value as it will be when it comes back from the hub."""
    try:
        copy = json.loads(_ENCODER.encode(value).encode())
        _check(copy, _DEPTH)
    except (TypeError, ValueError, RecursionError) as error:
        hint = "Use dicts, lists, strings, finite numbers, booleans and None."
        raise ParlorError("invalid", f"{what} is not JSON: {error}.", hint) from None
    return copy


def _check(value: object, levels: int) -> None:
    if isinstance(value, dict | list):
        if levels == 0:
            raise ValueError(f"it is nested more than {_DEPTH} deep")
        for item in value.values() if isinstance(value, dict) else value:
            _check(item, levels - 1)
    elif isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise ValueError("it has an integer of more than 64 bits")


def string(value: object, what: str) -> str:
    if not isinstance(value, str):
        raise ParlorError("invalid", f"{what} must be a string, not {type(value).__name__}.")
    return value


def integer(value: object, what: str, least: int, most: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        message = f"{what} must be an integer from {least} to {most}, not {value!r}."
        raise ParlorError("invalid", message)
    return value


def amount(value: object, what: str) -> float:
    if not isinstance(value, int | float) or not 0 <= value < 1e15:
        raise ParlorError("invalid", f"{what} must be a number from 0 to 1e15, not {value!r}.")
    return float(value)


def milliseconds(duration: Duration | None, what: str) -> int | None:
    if duration is None:
        return None
    seconds = duration.total_seconds() if isinstance(duration, timedelta) else duration
    return math.ceil(amount(seconds, f"{what}, in seconds,") * 1000)


def given(**fields: object) -> Json:
    """The fields that are not None."""
    return {name: value for name, value in fields.items() if value is not None}
