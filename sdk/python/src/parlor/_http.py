"""Requests to the hub's API, repeated while it is away."""

import asyncio
import functools
import json
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import httpx

from ._errors import ParlorError, refusal
from ._locate import TOKEN_HINT, Locator, Outage, Unreachable, tls
from ._values import Json, encode

LOST = (httpx.TransportError, Unreachable)
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, Unreachable)


class Request(NamedTuple):
    method: str
    path: str
    body: Json | None = None
    # False if it must not be sent again when nobody knows whether it arrived.
    repeatable: bool = True
    timeout: float = 60


def error_of(status: int, body: bytes) -> ParlorError:
    try:
        error = refusal(json.loads(body)["error"])
    except (ValueError, LookupError, TypeError):
        code = {401: "unauthorized", 403: "forbidden"}.get(status, "internal")
        error = ParlorError(code, f"The server answered HTTP {status}.", "Check PARLOR_URL.")
    return ParlorError(error.code, error.message, TOKEN_HINT) if status == 401 else error


def check(response: httpx.Response) -> None:
    """Raises what a response that is not a success stands for. Its body has been read."""
    if response.is_success:
        return
    error = error_of(response.status_code, response.content)
    if response.status_code == 503:
        raise Unreachable(error.message)
    if response.status_code in (502, 504):  # A proxy's: the hub may have had the request.
        raise httpx.RemoteProtocolError(error.message)
    raise error


def _body(response: httpx.Response) -> Any:
    check(response)
    try:
        return response.json()
    except ValueError:
        message = f"{response.url} did not answer with JSON."
        raise ParlorError("internal", message, "Check PARLOR_URL.") from None


def describe(error: Exception) -> str:
    return str(error) or type(error).__name__


def _pause(outage: Outage, request: Request, error: Exception) -> float:
    if not request.repeatable and not isinstance(error, _NEVER_SENT):
        message = f"The hub did not reply ({describe(error)}), but may have acted."
        raise ParlorError("unavailable", message, "Look at the task before you try again.")
    return outage.pause_after(describe(error))


def _settings() -> Json:
    # A proxy from the environment would be given the token, and could capture loopback.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32)
    return {"trust_env": False, "verify": tls(), "limits": limits}


class Http:
    """Blocking and async requests. Each pool of connections is made when it is first needed."""

    def __init__(self, locator: Locator, patience: float) -> None:
        self.locator, self.patience = locator, patience

    @functools.cached_property
    def pool(self) -> httpx.Client:
        return httpx.Client(**_settings())

    @functools.cached_property
    def async_pool(self) -> httpx.AsyncClient:
        return httpx.AsyncClient(**_settings())

    def close(self) -> None:
        if pool := vars(self).pop("pool", None):
            pool.close()

    async def aclose(self) -> None:
        self.close()
        if pool := vars(self).pop("async_pool", None):
            await pool.aclose()

    def arguments(self, request: Request) -> Json:
        if self.locator.is_bus:
            hint = "Give a client the hub's HTTP address."
            raise ParlorError("invalid", "Only workers can dial NATS.", hint)
        url, token = self.locator.find()
        return {
            "method": request.method,
            "url": f"{url}/api/v1{request.path}",
            "headers": {"Authorization": f"Bearer {token}", "Content-Type": "application/json"},
            "content": None if request.body is None else encode(request.body),
            "timeout": request.timeout,
        }

    def send(self, request: Request, amend: Callable[[Json], None] | None = None) -> Any:
        outage = Outage(self.patience)
        while True:
            try:
                arguments = self.arguments(request)
                if amend:
                    amend(arguments)
                return _body(self.pool.request(**arguments))
            except LOST as error:
                time.sleep(_pause(outage, request, error))

    async def asend(self, request: Request) -> Any:
        outage = Outage(self.patience)
        while True:
            try:
                return _body(await self.async_pool.request(**self.arguments(request)))
            except LOST as error:
                await asyncio.sleep(_pause(outage, request, error))

    def upload(self, chunks: Callable[[], Iterator[bytes]], size: int) -> Json:
        def attach(arguments: Json) -> None:
            arguments["content"] = chunks()
            arguments["headers"]["Content-Type"] = "application/octet-stream"
            arguments["headers"]["Content-Length"] = str(size)

        return dict(self.send(Request("POST", "/blobs"), attach))

    def download(self, blob: str) -> Iterator[bytes]:
        outage, delivered = Outage(self.patience), 0
        while True:
            try:
                seen = 0
                for chunk in self._download_once(blob):
                    seen += len(chunk)
                    if seen > delivered:
                        yield chunk[delivered - seen :]
                        delivered = seen
                        outage.end()
                return
            except LOST as error:
                time.sleep(outage.pause_after(describe(error)))

    def _download_once(self, blob: str) -> Iterator[bytes]:
        with self.pool.stream(**self.arguments(Request("GET", f"/blobs/{blob}"))) as response:
            if not response.is_success:
                response.read()
                check(response)
            yield from response.iter_bytes()
