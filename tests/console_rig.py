"""The fleet that the console's tests look at."""

import base64
import re
import struct
import sys
import zlib

from access import client
from browser import sign_in_link
from fleet import shell, worker
from harness import ROOT

AGENTS = (
    shell("main", 'calls = ["main", "absent", "mirror"]', 'doors = ["a2a", "nlip"]')
    + worker("absent")
    + worker("mirror", 'description = "Says it back."')
    + worker("talker")
    + worker("refunds")
)
CHOOSE = "parlor ask style 'Ink or oil?' --choice ink --choice oil || exit\n"
APPROVE = "parlor ask go 'Publish *it*?' --approval || exit\n"
NOTIFY = '[notify.ops]\ncommand = ["sh", "-c", "cat >> notified"]\ngroup = "0s"\n'


def start(hub, more="", server=""):
    hub.start(AGENTS + more, server)
    hub.spawn(sys.executable, ROOT / "tests/console_worker.py", log="worker.log")


def picture(width, height):
    """A PNG that is stored as it is, so that its size follows its area."""

    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    head = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0))
    rows = zlib.compress((b"\0" + b"\x80" * width) * height, 0)
    return b"\x89PNG\r\n\x1a\n" + head + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def file(name, media_type, content):
    return {"name": name, "media_type": media_type, "bytes": base64.b64encode(content).decode()}


def signed_in(hub, link=None):
    """A client with the console's cookie."""
    browser = client(hub)
    assert browser.get(link or sign_in_link(hub)).status_code == 303
    return browser


def csrf_of(browser):
    return re.search(r'name="csrf" value="(\w+)"', browser.get("/").text)[1]


def listed(html):
    """The ids of the tasks in a page's list."""
    return re.findall(r'<tr id="t-(\w+)"', html)
