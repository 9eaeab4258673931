"""A real Chromium that can reach nothing but this machine."""

import shutil

import pytest
from harness import PATIENCE, ROOT
from playwright.sync_api import expect, sync_playwright

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
AXE = ROOT / "tests/node/node_modules/axe-core/axe.min.js"
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}

expect.set_options(timeout=PATIENCE * 1_000)


def launch(playwright):
    program = shutil.which("chromium")
    assert program, "chromium is not on the PATH; run scripts/setup"
    return playwright.chromium.launch(executable_path=program, args=FLAGS)


# Playwright runs an event loop in this thread, so it must be gone before other files' tests begin.
@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def browse(chromium, hub):
    """Opens a URL in a new profile, or else signs in and opens a page of the console.

    The test fails if a page throws, breaks its content security policy, or asks another host.
    """
    contexts, faults = [], []

    def is_foreign(url):
        return not url.startswith(("http://127.0.0.1:", "data:"))

    def browse(where="", **options):
        options = {"viewport": {"width": 1280, "height": 800}, "reduced_motion": "reduce"} | options
        contexts.append(chromium.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(PATIENCE * 1_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda said: "Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda asked: is_foreign(asked.url) and faults.append(asked.url))
        page.goto(where if where.startswith("http") else sign_in_link(hub, where))
        return page

    yield browse
    for context in contexts:
        context.close()
    assert faults == []


def sign_in_link(hub, page=""):
    link = hub.post("/console-links")["url"]
    return f"{link}&to={page.replace('&', '%26')}"


def violations(page):
    """What axe finds serious or critical."""
    page.wait_for_load_state()
    page.evaluate(AXE.read_text())
    found = page.evaluate("axe.run({ resultTypes: ['violations'], preload: false })")["violations"]
    return [
        f"{fault['id']} at {node['target']}: {node['failureSummary']}"
        for fault in found
        if fault["impact"] in ("serious", "critical")
        for node in fault["nodes"]
    ]
