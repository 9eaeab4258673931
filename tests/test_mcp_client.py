"""The `mcp` kind, and through it the client, against real servers of both eras."""

import json
import subprocess
import sys

import pytest
from harness import ROOT, free_port, is_alive, until
from mcp_servers import EVERYTHING, NODE, calls, command, filesystem, modern, modern_argv, serve

pytestmark = pytest.mark.usefixtures("on_sqlite")

LEGACY = ["node", NODE / "mcp_legacy.js"]


def agent(name, server, tool=None, more=""):
    tool = f'tool = "{tool}"\n' if tool else ""
    return f'\n[agents.{name}]\nkind = "mcp"\n{server}{tool}{more}\n'


def odd(fault, more=""):
    return agent("odd", command(sys.executable, ROOT / "tests/mcp_odd.py", fault), more=more)


def reached(hub, transport, argv):
    return command(*argv) if transport == "stdio" else f'url = "{serve(hub, *argv)[0]}"\n'


def question(hub, task):
    hub.reach(task, "question")
    [asked] = [each for each in hub.json("inbox") if each["task"] == task]
    return asked


def result(hub, task):
    return hub.run("wait", task).stdout.strip()


def test_a_modern_server_over_http(hub):
    url = reached(hub, "http", modern_argv(hub.folder))
    names = ["whereabouts", "fail", "picture", "block", "confirm"]
    hub.start("".join(agent(name, url, name) for name in names))

    assert hub.run("send", "whereabouts", "Tromsø").stdout.startswith(
        "Tromsø 2026-07-28 =?base64?VHJvbXPDuA==?="
    )
    assert "the printer is on fire" in hub.run("send", "fail", "x", status=1).stderr
    hub.run("send", "picture", "", "--out", "out")
    [picture] = (hub.folder / "out").iterdir()
    assert picture.read_bytes().startswith(b"\x89PNG")

    task = hub.send("block", "a")
    until(lambda: "halfway" in json.dumps(hub.events(task, "progress")), "the tool's progress")
    hub.run("cancel", task)
    until(lambda: calls(hub.folder) == ["a", "a cancelled"], "the server to hear of the cancel")

    task = hub.send("confirm", "launch")
    asked = question(hub, task)
    assert (asked["text"], asked["choices"]) == ("Really launch?", ["yes", "no"])
    hub.kill()
    hub.start()
    hub.answer(task, "yes")
    assert result(hub, task) == "launch: confirmed"
    assert calls(hub.folder).count("launch") == 1


def test_a_server_that_has_died_is_started_again_and_dies_with_the_hub(hub):
    hub.start(agent("where", command(*modern_argv(hub.folder)), "whereabouts"))

    def pid():
        return int(hub.run("send", "where", "here").stdout.split()[-1])

    first = pid()
    assert pid() == first
    supervisor = int(subprocess.check_output(["ps", "-o", "ppid=", "-p", str(first)]))
    hub.spawn("kill", "-9", first).wait()
    # Until then its pipes are open, and a call that went into them would be of unknown outcome.
    until(lambda: not is_alive(supervisor), "the server's supervisor to end")
    second = pid()
    hub.kill()
    until(lambda: not is_alive(second), "the server to die with the hub")


def test_an_answer_is_not_asked_for_twice_when_the_server_disowns_its_state(hub):
    server = command(*modern_argv(hub.folder))
    hub.start(agent("confirm", server, "confirm", "idempotent = true"))
    task = hub.send("confirm", "launch")
    question(hub, task)
    hub.kill()
    hub.start()
    hub.answer(task, "no")
    assert result(hub, task) == "launch: refused"
    assert calls(hub.folder) == ["launch"]


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_a_legacy_question_ends_the_turn_while_the_call_stays_open(hub, transport):
    server = reached(hub, transport, LEGACY)
    hub.start(agent("paint", server, "paint", "concurrency = 1"))
    first = hub.send("paint")
    assert question(hub, first)["choices"] == ["red", "blue"]
    second = hub.send("paint")
    question(hub, second)
    hub.answer(first, "blue")
    assert result(hub, first) == "painted blue"

    hub.run("cancel", second)
    until(lambda: "paint cancelled" in calls(hub.folder), "the held call to be cancelled")
    assert calls(hub.folder).count("paint") == 2


@pytest.mark.parametrize("loss", ["hub killed", "server gives up"])
def test_a_legacy_call_that_ends_before_its_answer_is_repeated_only_if_a_person_agrees(hub, loss):
    hub.start(agent("paint", command(*LEGACY), "paint"))
    task = hub.send("paint")
    question(hub, task)
    if loss == "hub killed":
        hub.kill()
        hub.start()
    else:
        hub.write("enough", "")
        until(lambda: "paint gave up" in calls(hub.folder))
    hub.answer(task, "red")
    asked = question(hub, task)
    assert asked["approval"] and "ended before it had the answer" in asked["text"]
    assert calls(hub.folder).count("paint") == 1
    hub.answer(task, "yes")
    assert result(hub, task) == "painted red"


def test_the_everything_server(hub):
    server = command(*EVERYTHING)
    hub.start(
        agent("sum", server, "get-sum") + agent("form", server, "trigger-elicitation-request")
    )
    assert "is 5" in hub.run("send", "sum", '{"a": 2, "b": 3}').stdout
    assert "with the fields a, b" in hub.run("send", "sum", "two and three", status=1).stderr
    assert "at /a" in hub.run("send", "sum", '{"a": "2", "b": 3}', status=1).stderr

    task = hub.send("form")
    assert question(hub, task)["schema"]["required"] == ["name"]
    hub.answer(task, '{"name": "Tester"}')
    assert "Name: Tester" in result(hub, task)


def test_credentials_and_a_forgotten_session(hub, monkeypatch):
    monkeypatch.setenv("SECRET", "the-right-token")
    port = free_port()
    url, server = serve(hub, *LEGACY, port=port)
    token_url = url.replace("/mcp", "/token")
    ways = {
        "header": 'headers = { Authorization = "Bearer the-right-token" }',
        "oauth": f'oauth = {{ token_url = "{token_url}", client_id = "parlor", '
        'client_secret = "open-sesame" }',
        "wrong": 'api_key = "the-wrong-token"\nattempts = 1',
    }
    hub.start("".join(agent(name, f'url = "{url}"\n', "echo", way) for name, way in ways.items()))
    for name in ["header", "oauth"]:
        assert hub.run("send", name, "hello").stdout.strip() == "Echo: hello"

    task = hub.send("wrong", "hello")
    hub.reach(task, "failed")
    record = json.dumps(hub.events(task))
    assert "401" in record and "check `api_key`" in record
    assert "the-wrong-token" not in record + hub.log()

    server.kill()
    server.wait()
    serve(hub, *LEGACY, port=port)
    task = hub.send("header", "again")
    assert result(hub, task) == "Echo: again"
    assert len(hub.events(task, "turn_started")) == 1


@pytest.mark.parametrize("fault", ["dies-of-probe", "ignores-probe"])
def test_an_old_server_that_cannot_stand_the_probe(hub, fault):
    hub.start(odd(fault))
    assert hub.run("send", "odd", "go").stdout.strip() == "worked"


def test_a_remote_task_with_an_empty_list_of_questions_is_left_to_work(hub):
    hub.start(odd("asks-nothing"))
    assert hub.run("send", "odd", "").stdout.strip() == "worked"


def test_noise_is_skipped_and_what_cannot_be_read_is_named(hub):
    hub.start(odd("chatters"))
    said = hub.run("send", "odd", "go").stdout
    assert '"hologram", which is left out' in said and "not base64" in said


def test_an_idempotent_call_is_repeated_when_its_server_dies(hub):
    hub.start(odd("dies", "idempotent = true"))
    assert hub.run("send", "odd", "go").stdout.strip() == "worked"
    assert calls(hub.folder) == ["work", "work"]
    assert hub.lines(".parlor/logs/agents.odd.log") == ["out of ink"]


@pytest.mark.parametrize(
    ("fault", "why"),
    [("dies", "exited with status 1, after saying: out of ink"), ("floods", "over 32 MiB")],
)
def test_any_other_call_is_not(hub, fault, why):
    hub.start(odd(fault))
    task = hub.send("odd")
    assert why in question(hub, task)["text"]
    hub.answer(task, "no")
    hub.reach(task, "failed")
    assert calls(hub.folder) == ["work"]


def test_a_call_that_the_hub_died_in_is_not_repeated_unasked(hub):
    hub.start(agent("block", command(*modern_argv(hub.folder)), "block"))
    task = hub.send("block", "a")
    until(lambda: calls(hub.folder))
    hub.kill()
    hub.write("release", "")
    hub.start()
    assert "not known whether the call took effect" in question(hub, task)["text"]
    assert calls(hub.folder).count("a") == 1
    hub.answer(task, "yes")
    assert result(hub, task) == "released a"


def test_check_tries_each_server(hub):
    (hub.folder / "workspace").mkdir()
    hub.configure(
        f'[models.m]\nurl = "http://127.0.0.1:{free_port()}/v1"\nmodel = "m"\n'
        + '[agents.a]\nkind = "llm"\nmodel = "m"\ntools = ["wide"]\n'
        + 'approve = ["wide.edit_*", "wide.wirte_file"]\n'
        + filesystem("safe", "./workspace")
        + 'allow = ["read_*", "wirte_file"]\n'
        + filesystem("wide", ".")
        + modern("new", hub.folder / "workspace")
        + f'[tools.away]\nurl = "http://127.0.0.1:{free_port()}/mcp"\n'
    )
    said = hub.run("check").stderr
    assert "[tools.safe] is secure-filesystem-server, on MCP 2025-11-25: 4 tools" in said
    assert "[tools.new] is modern, on MCP 2026-07-28: 8 tools, 1 prompt, 2 resources" in said
    assert "`wirte_file` in `allow` matches nothing. Did you mean `write_file`?" in said
    assert "warning: [tools.wide] is given the folder `.`, which holds the configuration" in said
    assert said.count("`approve` matches nothing. Did you mean `wide.write_file`?") == 1
    assert "edit_*" not in said
    assert said.count("holds the configuration") == 1
    assert "warning: [tools.away] cannot be used" in said


@pytest.mark.parametrize(
    ("config", "said"),
    [
        (odd("will-not-start", 'env = { API_KEY = "hunter2!" }'), "bad key $API_KEY �[2J"),
        (odd("none", 'tool = "wrok"'), "there is no tool `wrok`. Did you mean `work`?"),
        (odd("none", 'api_key = "k"'), "`api_key` cannot go with `command`"),
        (agent("odd", ""), "needs `command`"),
        (agent("odd", command("no-such-server")), "`no-such-server` is not on the PATH"),
        (odd("none") + '[tools.a]\ncommand = ["x"]\nalow = []', "Did you mean `allow`?"),
    ],
    ids=range(6),
)
def test_check_refuses_what_cannot_work(hub, config, said):
    hub.configure(config)
    assert said in hub.run("check", status=2).stderr


def test_probe_says_what_a_server_speaks(hub):
    def probe(argv):
        found = hub.json("probe", serve(hub, *argv)[0])
        [mcp] = [each for each in found if each["protocol"] == "mcp"]
        assert mcp["faults"] == []
        return {fact["name"]: fact["value"] for fact in mcp["facts"]}, mcp["warnings"]

    facts, warnings = probe(modern_argv(hub.folder))
    assert (facts["versions"], facts["prompts"], warnings) == (
        "2026-07-28, 2025-11-25",
        "review",
        [],
    )
    facts, warnings = probe(LEGACY)
    assert facts["versions"] == "2025-11-25" and "get-sum" in facts["tools"]
    assert warnings == ["It gives no description of 2 tools."]
    assert calls(hub.folder) == []
