"""examples/newsroom, as it is but for its model's table."""

import re
import shutil

import pytest
from harness import ROOT
from scripted_model import calls, say, tool

pytestmark = pytest.mark.usefixtures("on_sqlite")

SVG = '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 360"/>'


def staff(request):
    system, done = request.said("system")[0], len(request.results)
    if "harshest reader" in system:
        assert "House style" in request.said("user")[0]
        return say("Too many words.")
    if "You draw" in system:
        drawn = calls(tool("attach", name="picture.svg", text=SVG))
        return [calls(tool("ask", question="Which mood?")), drawn, say("A tired clock.")][done]
    if "answer" in request.tools:
        return calls(tool("answer", text="Sleepy."))
    return {
        0: calls(tool("ask", question="Who are the readers?")),
        1: calls(
            tool("call_critic", message="The draft."), tool("call_painter", message="A clock.")
        ),
        3: calls(tool("attach", name="picture.svg")),
        4: say("Clock runs slow"),
    }[done]


def test_the_newsroom_delivers_an_article_with_its_picture(hub, model):
    shutil.copytree(
        ROOT / "examples/newsroom",
        hub.folder,
        dirs_exist_ok=True,
        ignore=shutil.ignore_patterns(".parlor", "articles"),
    )
    config = (hub.folder / "parlor.toml").read_text()
    model.otherwise, model.names = staff, ["qwen3"]
    hub.configure(re.sub(r'(?m)^url = "[^"]*"', f'url = "{model.url}"', config))
    assert "warning" not in hub.run("check").stderr
    hub.start()
    task = hub.json("send", "editor", "Why the town clock is slow", status=3)["id"]
    hub.run("answer", task, "Children.")
    assert hub.run("wait", task, "--out", "articles").stdout.strip() == "Clock runs slow"
    assert (hub.folder / "articles/picture.svg").read_text() == SVG
    readers, criticism, picture, _ = model.requests[-1].results
    assert (readers, criticism) == ("Children.", "Too many words.") and "A tired clock." in picture
    assert any(request.results[:1] == ["Sleepy."] for request in model.requests)
