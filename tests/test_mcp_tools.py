"""`[tools.NAME]`, as a model meets it."""

# ruff: noqa: F811

import json

import pytest
from harness import until
from mcp_clients import python
from mcp_servers import NODE, command, everything, modern
from mcp_servers import calls as counted
from scripted_model import calls, model, say, tool  # noqa: F401

pytestmark = pytest.mark.usefixtures("on_sqlite")

LEGACY = "\n[tools.old]\n" + command("node", NODE / "mcp_legacy.js")


def start(hub, scripted, server, names, more=""):
    hub.start(f"""
[models.scripted]
url = "{scripted.url}"
model = "scripted"

[agents.helper]
kind = "llm"
model = "scripted"
builtins = []
tools = {json.dumps(names)}
{more}
{server}""")


def results(hub, scripted, *tools):
    """What the model is told when it makes these calls."""
    scripted.script(calls(*tools), say("done"))
    hub.run("send", "helper", "go")
    return scripted.requests[-1].results


def test_prompts_and_resources_of_both_eras(hub, model):
    secret = 'env = { SERVICE_TOKEN = "hunter2!", REGION = "the-north" }\n'
    start(hub, model, modern("new", hub.folder) + everything("old") + secret, ["new", "old"])
    style, review, unknown, document, weather, simple, variables = results(
        hub,
        model,
        tool("new__read_resource", uri="notes://style"),
        tool("new__get_prompt", name="review", arguments={"topic": "otters"}),
        tool("new__read_resource", uri="notes://nothing"),
        tool("old__read_resource", uri="demo://resource/dynamic/text/3"),
        tool("old__get_prompt", name="args-prompt", arguments={"city": "Oslo"}),
        tool("old__get_prompt", name="simple-prompt", arguments=None),
        tool("old__get-env"),
    )
    assert (style, review) == ("Use short words.", "Review otters harshly.")
    assert "notes://nothing" in unknown and "Resource 3" in document and "Oslo" in weather
    assert "simple prompt" in simple
    assert "the-north" in variables and "hunter2!" not in variables
    offered = model.requests[0].tools
    assert "vault://{name}" in offered["new__read_resource"]["description"]
    assert "review(topic)" in offered["new__get_prompt"]["description"]


def test_allow_lists_and_limits(hub, model):
    keys = 'allow = ["b*"]\nresources = ["notes://*"]\nmax_output = "1KiB"\n'
    start(hub, model, modern("new", hub.folder) + keys, ["new"])
    count, vault, big = results(
        hub,
        model,
        tool("new__count", label="a"),
        tool("new__read_resource", uri="vault://bank"),
        tool("new__big", size=5000),
    )
    assert set(model.requests[0].tools) == {"new__big", "new__block", "new__read_resource"}
    assert "vault" not in model.requests[0].tools["new__read_resource"]["description"]
    assert "no tool named" in count and "is not allowed" in vault
    assert big == "x" * 1024 + "\n[The output is cut at 1 KiB: 3976 more bytes are left out.]"


def test_a_call_that_takes_too_long_is_given_up(hub, model):
    start(hub, model, LEGACY + 'timeout = "100ms"', ["old"])
    assert "no result in 100 ms" in results(hub, model, tool("old__dawdle"))[0]


def test_after_a_crash_only_a_tool_that_says_it_is_safe_is_called_again(hub, model):
    start(hub, model, modern("new", hub.folder), ["new"])
    model.script(
        calls(tool("new__peek", label="safe"), tool("new__block", label="once")), say("ok")
    )
    task = hub.send("helper", "go")
    until(lambda: len(counted(hub.folder)) == 2)
    hub.kill()
    hub.start()
    until(lambda: counted(hub.folder).count("safe") == 2)
    hub.write("release", "")
    hub.reach(task, "completed")
    safe, once = model.requests[-1].results
    assert safe == "released safe" and "not known whether the call took effect" in once
    assert counted(hub.folder).count("once") == 1


def test_an_answer_that_outlived_its_call_serves_when_the_model_calls_again(hub, model):
    start(hub, model, LEGACY, ["old"])
    model.script(calls(tool("old__paint")), calls(tool("old__paint")), say("ok"))
    task = hub.send("helper", "go")
    hub.reach(task, "question")
    hub.kill()
    hub.start()
    hub.answer(task, "red")
    hub.reach(task, "completed")
    first, second = model.requests[-1].results
    assert "ended before it had the answer" in first and second == "painted red"


def test_a_question_that_could_be_another_callers_goes_to_operators(hub, model):
    start(hub, model, LEGACY, ["old"], 'doors = ["mcp"]')
    model.otherwise = lambda request: (
        say(request.results[0])
        if request.results
        else calls(tool(request.said("user")[-1].split()[-1]))
    )
    hesitation = hub.write("hesitate", "")
    with python(f"{hub.url}/mcp") as call:
        asking = call("helper", message="old__paint", wait=0)["structuredContent"]["task"]
        until(lambda: counted(hub.folder))
        slow = call("helper", message="old__dawdle", wait=0)["structuredContent"]["task"]
        until(lambda: "dawdle" in counted(hub.folder))
    hesitation.unlink()
    [question] = until(lambda: hub.json("inbox"))
    assert question["to"] == "operators"
    hub.write("release", "")
    until(lambda: "dawdled" in counted(hub.folder))
    hub.answer(question["id"], "blue")
    said = [hub.run("wait", task).stdout.strip() for task in [slow, asking]]
    assert said == ["dawdled", "painted blue"]
