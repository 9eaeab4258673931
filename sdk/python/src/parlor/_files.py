"""Files, and turning what a user gives into the parts of a message."""

from __future__ import annotations

import base64
import mimetypes
import os
import secrets
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from ._errors import ParlorError
from ._threads import in_thread
from ._values import Json, given, string, through_json

_INLINE_FILE_BYTES = 32 << 10
_INLINE_MESSAGE_BYTES = 256 << 10
_CHUNK_BYTES = 1 << 20


class Blobs(Protocol):
    """Where large files are kept. Both methods block."""

    def download(self, blob: str) -> Iterator[bytes]: ...

    def upload(self, chunks: Callable[[], Iterator[bytes]], size: int) -> Json: ...


class File:
    """Bytes with a name. Make one from bytes, or from a path, which is read when it is sent.

    The `name` of a file that you receive is its sender's text. Do not use it as a path.
    """

    def __init__(
        self,
        content: bytes | os.PathLike[str] | str,
        name: str | None = None,
        media_type: str | None = None,
    ) -> None:
        self._content: bytes | Path | tuple[Blobs, Json]
        if isinstance(content, bytes | bytearray | memoryview):
            self._content = bytes(content)
        else:
            self._content = Path(content)
            name = name or self._content.name
        self.name = name
        self.media_type = media_type or (mimetypes.guess_type(name)[0] if name else None)

    def __repr__(self) -> str:
        return f"File(name={self.name!r}, media_type={self.media_type!r})"

    @property
    def size(self) -> int:
        if isinstance(self._content, bytes):
            return len(self._content)
        if isinstance(self._content, Path):
            return self._content.stat().st_size
        return int(self._content[1]["size"])

    def read(self) -> bytes:
        """The bytes. A large file is fetched from the hub, so use `aread` on an event loop."""
        return b"".join(self._chunks())

    def save(self, path: os.PathLike[str] | str) -> None:
        """Writes the file a piece at a time. `path` changes only once the file is whole."""
        partial = Path(path).with_name(f".parlor-{secrets.token_hex(8)}")
        try:
            with partial.open("xb") as output:
                output.writelines(self._chunks())
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    async def aread(self) -> bytes:
        return self._content if isinstance(self._content, bytes) else await in_thread(self.read)

    async def asave(self, path: os.PathLike[str] | str) -> None:
        await in_thread(self.save, path)

    def _chunks(self) -> Iterator[bytes]:
        if isinstance(self._content, bytes):
            yield self._content
        elif isinstance(self._content, Path):
            with self._content.open("rb") as source:
                yield from iter(lambda: source.read(_CHUNK_BYTES), b"")
        else:
            blobs, blob = self._content
            yield from blobs.download(blob["id"])


def file_in(part: Json, blobs: Blobs) -> File | None:
    if "bytes" not in part and "blob" not in part:
        return None
    file = File(base64.b64decode(part.get("bytes", "")))
    file.name, file.media_type = part.get("name"), part.get("media_type")
    if "blob" in part:
        file._content = (blobs, part["blob"])
    return file


# A part that is ready to send, or a file that has yet to become one.
Draft = Json | File


def draft_message(text: str, data: object, files: Iterable[File]) -> list[Draft]:
    drafts: list[Draft] = [{"text": text}] if string(text, "The text") else []
    if data is not None:
        drafts.append({"data": through_json(data, "The data")})
    for file in files:
        if not isinstance(file, File):
            message = f"`files` takes parlor.File objects, not {type(file).__name__}."
            raise ParlorError("invalid", message, "Wrap a path or bytes in parlor.File(...).")
        drafts.append(file)
    return drafts


def draft_content(content: object, what: str) -> list[Draft]:
    """Text, bytes, a file, JSON, or a list that has files among these."""
    if content is None:
        return []
    if isinstance(content, str):
        return [{"text": content}]
    if isinstance(content, bytes | File):
        return [File(content) if isinstance(content, bytes) else content]
    if isinstance(content, list | tuple) and any(isinstance(item, File) for item in content):
        return [draft for item in content for draft in draft_content(item, what)]
    return [{"data": through_json(content, what)}]


def pack(drafts: list[Draft], blobs: Blobs) -> list[Json]:
    """Reads small files into their parts, and uploads large ones."""
    parts, room = [], _INLINE_MESSAGE_BYTES
    for draft in drafts:
        if not isinstance(draft, File):
            parts.append(draft)
            continue
        labels = given(name=draft.name, media_type=draft.media_type)
        part: Json = {key: string(label, f"A file's {key}") for key, label in labels.items()}
        if isinstance(draft._content, tuple) and draft._content[0] is blobs:
            part["blob"] = draft._content[1]
        elif (size := draft.size) <= min(room, _INLINE_FILE_BYTES):
            part["bytes"] = base64.b64encode(draft.read()).decode()
            room -= size
        else:
            part["blob"] = blobs.upload(draft._chunks, size)
        parts.append(part)
    return parts


async def apack(drafts: list[Draft], blobs: Blobs) -> list[Json]:
    has_files = any(isinstance(draft, File) for draft in drafts)
    return await in_thread(pack, drafts, blobs) if has_files else pack(drafts, blobs)
