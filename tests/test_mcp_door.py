"""The MCP door, through the official clients."""

import base64
import json
import re

import pytest
from harness import PATIENCE, Hub, until
from mcp_clients import filling, python, stdio, typescript
from opencode import PROGRAM, opencode  # noqa: F401
from scripted_model import calls, say, tool
from shell_agents import start_script

DEMO = '[agents.summarizer]\nkind = "demo"\ndoors = ["mcp"]\n'
DOOR = 'doors = ["mcp"]'
TEXT = "Otters hold hands. Otters sleep on the water. They keep a favourite stone."

CLIENTS = {
    "python": lambda hub: python(f"{hub.url}/mcp"),
    "python legacy": lambda hub: python(f"{hub.url}/mcp", mode="legacy"),
    "python stdio": lambda hub: python(stdio(hub)),
    "typescript 1": lambda hub: typescript(hub, "1"),
    "typescript 2": lambda hub: typescript(hub, "2"),
    "typescript 2 modern": lambda hub: typescript(hub, "2", "modern"),
}


def state(result):
    return result["structuredContent"]


def words(result):
    return "\n".join(block["text"] for block in result["content"] if block["type"] == "text")


def assert_summarised(hub, result):
    assert state(result)["state"] == "completed" and not result["isError"]
    assert 'You answered "short"' in state(result)["message"]
    assert "Otters" in result["content"][0]["text"] == state(result)["text"]
    assert len(hub.json("board", "--state", "completed")) >= 1


@pytest.mark.parametrize("client", CLIENTS)
def test_the_hand_off_with_default_settings(hub, client):
    hub.start(DEMO + 'pace = "50ms"')
    with CLIENTS[client](hub) as call:
        for is_killed in [False, True]:
            asked = call("summarizer", message=TEXT)
            task, question = state(asked)["task"], state(asked)["question"]
            assert question["text"] == "Short or long summary?"
            assert all(piece in words(asked) for piece in [task, *question.values(), "task_answer"])
            assert asked["progress"][0].startswith("Read 13 words")
            if is_killed:
                hub.kill()
                hub.start()
            answered = call("task_answer", task=task, question=question["id"], answer="short")
            assert_summarised(hub, answered)
        assert state(call("task_wait", task=task)) == state(answered)

        unknown = call("summariser", message=TEXT)["error"]
        assert unknown["code"] == -32602 and "Choose from: summarizer," in unknown["message"]
        wrong = call("summarizer", text=TEXT)
        assert wrong["isError"] and "unknown field `text`" in words(wrong)


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@pytest.mark.parametrize("transport", ["http", "stdio"])
def test_the_hand_off_with_elicitation(hub, mode, transport):
    hub.start(DEMO)
    forms = []

    def fill(form):
        forms.append(form.message)
        return {"answer": "short"}

    server = stdio(hub) if transport == "stdio" else f"{hub.url}/mcp"
    with python(server, mode=mode, **filling(fill)) as call:
        assert_summarised(hub, call("summarizer", message=TEXT))
    assert forms == ["Short or long summary?"]
    assert len(hub.json("board", "--state", "completed")) == 1


@pytest.mark.parametrize("options", [["1"], ["2", "modern"]], ids=["1", "2"])
@pytest.mark.usefixtures("on_sqlite")
def test_the_hand_off_with_elicitation_in_typescript(hub, options):
    hub.start(DEMO)
    with typescript(hub, *options, "forms") as call:
        assert_summarised(hub, call("summarizer", message=TEXT))


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_hub_is_killed_while_a_form_is_up(hub, mode):
    hub.start(DEMO)
    first = hub.process

    def fill(_form):
        if hub.process is first:
            hub.kill()
            hub.start()
        return {"answer": "short"}

    with python(f"{hub.url}/mcp", mode=mode, **filling(fill)) as call:
        result = call("summarizer", message=TEXT)
        if mode == "legacy":
            # Its call died with the hub. The same call again finds the same task.
            assert "error" in result
            result = call("summarizer", message=TEXT)
        assert_summarised(hub, result)
    assert len(hub.get("/tasks")["tasks"]) == 1


ASKER = """
colour=$(parlor ask colour "Which colour?" --choice red --choice blue) || exit
flat='{"type":"object","properties":{"n":{"type":"integer","multipleOf":2}},"required":["n"]}'
size=$(parlor ask size "How many?" --schema "$flat") || exit
names=$(parlor ask names "Who?" --schema '{"type":"array","items":{"type":"string"}}') || exit
echo "$colour $size $names"
"""


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_each_kind_of_question_is_a_form_and_one_that_is_declined_stays_open(hub, mode):
    start_script(hub, ASKER, DOOR)
    schemas = []
    replies = [None, {"answer": "blue"}, {"n": 3}, {"n": 4}, {"answer": '["a"]'}]

    def fill(form):
        schemas.append(form.requested_schema["properties"])
        return replies.pop(0)

    with python(f"{hub.url}/mcp", mode=mode, **filling(fill)) as call:
        declined = state(call("script", message="go"))
        assert declined["question"]["choices"] == ["red", "blue"]
        assert "did not answer" in declined["next"]
        result = call("task_wait", task=declined["task"])
        if mode == "legacy":
            assert "not a multiple of 2" in state(result)["next"]
            result = call("task_wait", task=declined["task"])
    assert state(result)["text"].strip() == 'blue {"n":4} ["a"]'
    assert schemas[0]["answer"]["enum"] == ["red", "blue"]
    assert schemas[2] == {"n": {"type": "integer"}}
    assert "JSON that fits" in schemas[4]["answer"]["description"]


def test_waiting_cancelling_and_failing(hub):
    script = 'read -r what; [ "$what" = fail ] && { echo inner detail >&2; exit 1; }; sleep 600'
    start_script(hub, script, DOOR)
    with python(f"{hub.url}/mcp") as call:
        begun = state(call("script", message="dawdle", wait=0))
        assert begun["state"] == "working" and "task_wait" in begun["next"]
        assert state(call("task_wait", task=begun["task"], wait=0.1))["state"] == "working"
        for _ in range(2):
            cancelled = call("task_cancel", task=begun["task"])
            assert state(cancelled)["state"] == "canceled" and not cancelled["isError"]
        assert call("task_wait", task=begun["task"])["isError"]

        failed = call("script", message="fail")
        assert failed["isError"] and state(failed)["state"] == "failed"
        assert "inner detail" not in json.dumps(failed)
        assert "There is no task" in words(call("task_wait", task="nothing"))


def test_threads_keys_and_answers_that_come_late(hub):
    hub.start(DEMO)
    with python(f"{hub.url}/mcp") as call:
        first = state(call("summarizer", message=TEXT, key="k"))
        assert state(call("summarizer", message=TEXT, key="k"))["task"] == first["task"]
        others = [state(call("summarizer", message=TEXT))["task"] for _ in range(2)]
        assert len({first["task"], *others}) == 3

        done = state(call("summarizer", message="short", thread=first["thread"]))
        assert (done["task"], done["state"]) == (first["task"], "completed")
        following = state(call("summarizer", message=TEXT, thread=first["thread"]))
        assert following["task"] != first["task"] and following["thread"] == first["thread"]

        hub.answer(following["task"], "long")
        late = {"task": following["task"], "question": following["question"]["id"], "answer": "x"}
        assert "already answered" in words(call("task_answer", **late))


FILES = r"""
cp "$PARLOR_IN"/* "$PARLOR_OUT"
printf '\211PNG' > "$PARLOR_OUT/dot.png"
echo done
"""


def test_files_go_in_and_artifacts_are_resources(hub):
    start_script(hub, FILES, DOOR)
    large = bytes(range(256)) * 400
    files = [
        {"name": "été 1.txt", "text": "héllo"},
        {"name": "large.bin", "base64": base64.b64encode(large).decode()},
    ]
    with python(f"{hub.url}/mcp") as call:
        result = call("script", message="copy", files=files)
        blocks = {block.get("name", block["type"]): block for block in result["content"]}
        assert base64.b64decode(blocks["image"]["data"]) == b"\x89PNG"

        def read(uri):
            return call.run(call.client.read_resource, uri).contents[0]

        assert read(blocks["été 1.txt"]["uri"]).text == "héllo"
        assert base64.b64decode(read(blocks["large.bin"]["uri"]).blob) == large
        assert read(f"parlor://tasks/{state(result)['task']}/result").text.strip() == "done"
        assert len(state(result)["artifacts"]) == 4
        assert call.run(call.client.list_resources).resources == []
        bad = call("script", message="copy", files=[{"name": "x", "base64": "?"}])
        assert "`x` is not base64" in words(bad)


def test_a_form_may_be_answered_at_the_command_line(hub):
    hub.start(DEMO)

    def fill(_form):
        [question] = hub.json("inbox")
        hub.run("answer", question["id"], "short")
        return {"answer": "long"}

    with python(f"{hub.url}/mcp", **filling(fill)) as call:
        result = call("summarizer", message=TEXT)
    assert_summarised(hub, result)
    assert "already answered" in state(result)["next"]


@pytest.mark.usefixtures("on_sqlite")
def test_stdio_says_when_there_is_no_hub(hub):
    request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})
    replies = hub.run("mcp", stdin=f"{{\n{request}\n").stdout.splitlines()
    assert json.loads(replies[0])["error"]["code"] == -32700
    assert "parlor up" in json.loads(replies[1])["error"]["message"]


@pytest.mark.usefixtures("on_sqlite")
def test_an_agent_cannot_have_the_name_of_one_of_the_doors_own_tools(hub):
    hub.configure(DEMO.replace("summarizer", "task_wait"))
    assert "rename the agent" in hub.run("check", status=2).stderr


@pytest.fixture
def far(binary, tmp_path):
    """A second hub, to be the stranger."""
    (tmp_path / "far").mkdir()
    far = Hub(binary, tmp_path / "far")
    yield far
    far.close()


def test_one_hub_calls_another_through_the_tasks_extension(hub, far):
    script = """
    colour=$(parlor ask colour "Which colour?" --choice red --choice blue) || exit
    until [ -e release ]; do sleep 0.05; done
    echo "$colour" > "$PARLOR_OUT/paint.txt"
    echo painted
    """
    start_script(far, script, DOOR)
    hub.start(f'[agents.vendor]\nkind = "mcp"\nurl = "{far.url}/mcp"\ntool = "script"')
    task, dropped = hub.send("vendor", "paint"), hub.send("vendor", "paint")
    for each in [task, dropped]:
        hub.reach(each, "question")
    for each in [hub, far]:
        each.kill()
        each.start()

    hub.run("cancel", dropped)
    until(lambda: len(far.json("board", "--state", "canceled")) == 1, "the cancel to be passed on")
    hub.answer(task, "blue")
    assert "`script` at [agents.vendor]" in json.dumps(hub.reach(task, "remote")["reason"])
    far.write("release", "")
    assert hub.run("wait", task, "--out", "out").stdout.startswith("painted")
    assert hub.lines("out/paint.txt") == ["blue"]
    assert len(far.get("/tasks")["tasks"]) == 2


@pytest.mark.usefixtures("on_sqlite")
def test_a_real_host_gets_through_with_only_the_text_of_results(hub, opencode):  # noqa: F811
    hub.start(DEMO)

    def answer(request):
        task = re.search(r"giving task (\w+)", request.results[0])[1]
        return calls(tool("parlor_task_answer", task=task, answer="short"))

    opencode.replies = [calls(tool("parlor_summarizer", message=TEXT)), answer, say("Done.")]
    env = opencode.env(mcp={"parlor": {"type": "remote", "url": f"{hub.url}/mcp"}})
    host = hub.spawn(
        PROGRAM, "run", "Summarise.", env=env | {"PWD": str(hub.folder)}, log="host.log"
    )
    assert host.wait(3 * PATIENCE) == 0, hub.lines("host.log")
    assert 'You answered "short"' in opencode.requests[-1].results[1]
