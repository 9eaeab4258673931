"""Finding the hub, and saying so while it cannot be found."""

import functools
import json
import logging
import os
import ssl
import time
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ._errors import ParlorError

log = logging.getLogger("parlor")

TOKEN_HINT = "Set PARLOR_TOKEN to a key for this hub, or unset it to use .parlor/hub.json."
_REMINDER_SECONDS = 30


class Unreachable(Exception):
    """Trying again later may work."""


class Address(NamedTuple):
    url: str
    token: str

    @property
    def shown(self) -> str:
        """The URL without its credentials."""
        split = urlsplit(self.url)
        return split._replace(netloc=split.netloc.rpartition("@")[2]).geturl()


class Locator:
    """Looks afresh each time, since the hub may come back on another port."""

    def __init__(self, url: str | None, token: str | None) -> None:
        self._url = (url or os.environ.get("PARLOR_URL", "")).rstrip("/")
        self._token = (token or os.environ.get("PARLOR_TOKEN", "")).strip()
        self.is_bus = self._url.strip().lower().startswith(("nats:", "tls:"))
        self._folder = Path.cwd()
        self._file: Path | None = None

    def find(self) -> Address:
        url, token = self._url, self._token
        if self.is_bus:
            _check_bus(url, token)
            return Address(url, token)
        if not (url and token):
            if os.environ.get("PARLOR_TASK"):
                message = "Inside a turn, .parlor/hub.json is not read."
                raise ParlorError("unauthorized", message, "Set PARLOR_URL and PARLOR_TOKEN.")
            local, plain_url = self._read_file()
            if not token and url not in ("", local.url):
                message = f"There is no token for {url}: .parlor/hub.json is for {local.url}."
                raise ParlorError("unauthorized", message, "Set PARLOR_TOKEN.")
            url, token = url or plain_url, token or local.token
        _check(url, token)
        return Address(url, token)

    def _read_file(self) -> tuple[Address, str]:
        """Also gives the URL that needs no certificate on this machine."""
        # Once found, stay with that file: while its hub is down, one further up is another board.
        folders = (self._folder, *self._folder.parents)
        for path in [self._file] if self._file else (at / ".parlor/hub.json" for at in folders):
            try:
                found = json.loads(path.read_bytes())
                self._file = path
                url = found["url"].rstrip("/")
                return Address(url, found["token"]), found.get("local", url)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
                raise Unreachable(f"{path} cannot be read: {error!r}") from None
        raise Unreachable(
            f"there is no .parlor/hub.json in or above {self._folder}; "
            "run `parlor up`, or set PARLOR_URL and PARLOR_TOKEN"
        )


def _check(url: str, token: str) -> None:
    try:
        split = urlsplit(url)
        is_http = split.scheme in ("http", "https") and split.hostname and split.port != 0
    except ValueError:
        is_http = False
    if not is_http:
        hint = "Set PARLOR_URL to one such as http://127.0.0.1:7410."
        raise ParlorError("invalid", f"{url!r} is not an HTTP address.", hint)
    if not (token.isascii() and token.isprintable()):
        raise ParlorError("unauthorized", "The token has characters that no key has.", TOKEN_HINT)


def _check_bus(url: str, token: str) -> None:
    try:
        split = urlsplit(url)
        is_sound = split.hostname and split.port != 0 and "@" not in split.path
        is_sound = is_sound and not (split.query or split.fragment)
    except ValueError:
        is_sound = False
    if not is_sound:
        # A mistyped password can land in any part of a URL, so none of it is quoted.
        hint = "Write it as nats://USER:PASSWORD@HOST:4222, with the password percent-encoded."
        raise ParlorError("invalid", "The NATS URL is malformed.", hint)
    if not token:
        raise ParlorError("unauthorized", "A worker on NATS needs a token.", "Set PARLOR_TOKEN.")


@functools.cache
def tls() -> ssl.SSLContext:
    """What PARLOR_CA names is trusted in place of the system's authorities."""
    path = os.environ.get("PARLOR_CA") or None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError as error:
        message = f"PARLOR_CA names {path}, which cannot be used: {error}."
        raise ParlorError("invalid", message, "Set it to a CA's certificate in PEM.") from None


class Outage:
    """One stretch of failed tries. It warns at the first, and then now and then."""

    def __init__(self, patience: float = float("inf")) -> None:
        self._patience = patience
        self._since: float | None = None
        self._remind_at = self._pause = 0.0

    def end(self) -> None:
        self._since = None

    def pause_after(self, why: object) -> float:
        """How long to wait before the next try."""
        now = time.monotonic()
        if self._since is None:
            self._since, self._remind_at, self._pause = now, now, 0.0
        else:
            self._pause = min(1.0, max(0.05, self._pause * 2))
        words = f"The hub cannot be reached: {str(why).rstrip('.')}."
        if now - self._since >= self._patience:
            raise ParlorError("unavailable", words, "Check that `parlor up` is running.")
        if now >= self._remind_at:
            self._remind_at = now + _REMINDER_SECONDS
            log.warning("%s Retrying.", words)
        return self._pause
