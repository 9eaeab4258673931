"""Builds the model's records from the hub's JSON, ignoring fields from later releases."""

import dataclasses
import functools
import re
import types
import typing
from collections.abc import Callable
from datetime import datetime
from typing import Any, TypeVar

from ._files import Blobs, file_in
from ._model import Part
from ._values import Json

T = TypeVar("T")
_Decoder = Callable[[Any, Blobs], Any]


def decode(kind: type[T], value: object, blobs: Blobs) -> T:
    return typing.cast(T, _decoder(typing.cast(Any, kind))(value, blobs))


@functools.cache
def _decoder(kind: Any) -> _Decoder:
    origin = typing.get_origin(kind)
    if origin is list:
        item = _decoder(typing.get_args(kind)[0])
        return lambda values, blobs: [item(value, blobs) for value in values]
    if origin is types.UnionType:
        return _decoder(typing.get_args(kind)[0])
    if kind is datetime:
        return lambda text, _: _time(text)
    if not (isinstance(kind, type) and dataclasses.is_dataclass(kind)):
        return lambda value, _: value
    fields = {
        field.name: _decoder(typing.cast(Any, field.type)) for field in dataclasses.fields(kind)
    }

    def record(raw: Json, blobs: Blobs) -> Any:
        if kind is Part:
            raw = raw | {"file": file_in(raw, blobs)}
        known = (name for name, value in raw.items() if name in fields and value is not None)
        return kind(**{name: fields[name](raw[name], blobs) for name in known})

    return record


def _time(text: str) -> datetime:
    # Python 3.10 reads no `Z`, and only fractions of three or six digits.
    text = re.sub(r"\.\d+", lambda fraction: fraction[0].ljust(7, "0")[:7], text)
    return datetime.fromisoformat(text.replace("Z", "+00:00"))
