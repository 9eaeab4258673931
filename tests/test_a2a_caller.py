"""`kind = "a2a"`, calling real servers and ones that misbehave."""

# ruff: noqa: F401, F811
import itertools
import random
import threading
import uuid

import pytest
from a2a_door import ASKING, BINDINGS, TEXT, Caller
from a2a_strangers import Scripted, error, remote_task, result, stranger, stream, vendors
from access import make_key
from harness import DEMO, Hub, until

WAYS = [
    ("1.0", "", "JSONRPC"),
    ("1.0", "", "HTTP+JSON"),
    ("1.0", "", "GRPC"),
    ("1.0", "/plain", "JSONRPC"),
    ("0.3", "", "JSONRPC"),
    ("0.3", "/plain", "JSONRPC"),
]
STREAM = "SendStreamingMessage"


@pytest.fixture(params=WAYS, ids="-".join)
def vendor(request, vendors, hub):
    version, path, binding = request.param
    vendor = vendors[version]
    table = f'url = "{vendor.url}{path}"\nbinding = "{binding}"\ndoors = ["a2a"]'
    hub.start(f'[agents.vendor]\nkind = "a2a"\n{table}', 'allow_private = ["127.0.0.1"]')
    return vendor


def question(hub, task):
    hub.reach(task, "question")
    [asked] = hub.json("inbox")
    return asked


def test_a_real_server_works_asks_replies_and_fails(hub, vendor):
    task = hub.send("vendor", "ask me", thread="talk")
    assert question(hub, task)["text"] == "Which year?"
    hub.answer(task, "1999")
    done = hub.reach(task, "completed")
    assert (done["text"], done["message"]) == ("Facts: 1999", "Done.")
    assert [artifact["name"] for artifact in done["artifacts"]] == ["facts"]

    def hello(**thread):
        return hub.reach(hub.send("vendor", "hello", **thread), "completed")["text"]

    assert hello(thread="talk") == hello(thread="talk") != hello()
    failed = hub.reach(hub.send("vendor", "fail"), "failed")
    assert (failed["message"], failed["error"]["code"]) == ("No facts today.", "remote")
    assert hub.reach(hub.send("vendor", "reject"), "rejected")["message"] == "Not my field."

    outsider = Caller(hub, "vendor")
    task = outsider.send("sign", configuration={"returnImmediately": True})["id"]
    asked = question(hub, task)
    assert (asked["to"], asked["auth"], "at the desk" in asked["text"]) == ("operators", True, True)
    assert outsider.call("GetTask", id=task)["status"]["state"] == "TASK_STATE_WORKING"
    hub.answer(task, "signed in")
    assert hub.reach(task, "completed")["text"] == "Facts: signed in"


def test_a_remote_task_is_picked_up_after_a_kill_and_canceled_with_its_own(hub, vendor):
    def start():
        word = f"slow-{uuid.uuid4().hex}"
        task = hub.send("vendor", word)
        # A poll brings both at once, and they are stored one after the other.
        until(lambda: {"artifacts", "progress"} <= hub.task(task).keys(), "progress and a chunk")
        assert hub.task(task)["progress"] == f"Working on {word}"
        return word, task

    (word, task), (_, unwanted) = start(), start()
    hub.kill()
    hub.start()
    canceled = vendor.lines("vendor.log").count("canceled")
    hub.run("cancel", unwanted)
    until(lambda: vendor.lines("vendor.log").count("canceled") > canceled, "the cancel")
    vendor.write(word, "")
    assert hub.reach(task, "completed")["text"] == f"Facts: {word}"
    assert vendor.lines("vendor.log").count(word) == 1
    assert len(hub.events(task, "progress")) == 1


@pytest.mark.parametrize("binding", BINDINGS)
def test_one_parlor_calls_another_with_a_key_files_and_choices(
    hub, binary, tmp_path_factory, binding
):
    other = Hub(binary, tmp_path_factory.mktemp("other"))
    try:
        other.write(
            "agent.sh",
            """
            #!/bin/sh
            style=$(parlor ask style "Which style?" --choice ink --choice oil)
            size=$(parlor ask size "What size?" --schema '{"type": "integer"}') || exit
            cp "$PARLOR_IN/big.bin" "$PARLOR_OUT/copy.bin"
            echo "$style $size"
            """,
        )
        other.start(
            DEMO + '[agents.x]\nkind = "command"\ncommand = ["./agent.sh"]\ndoors = ["a2a"]'
        )
        table = f'url = "{other.url}/agents/x"\napi_key = "{make_key(other, "acme")}"'
        hub.start(f'[agents.vendor]\nkind = "a2a"\nbinding = "{binding}"\n{table}')
        big = random.Random(1).randbytes(300_000)
        (hub.folder / "big.bin").write_bytes(big)
        task = hub.json("send", "vendor", "--file", "big.bin", "--detach")["id"]
        assert question(hub, task)["choices"] == ["ink", "oil"]
        hub.answer(task, "2")
        assert '"integer"' in question(hub, task)["text"]
        hub.answer(task, "large")
        assert "That answer was refused" in question(hub, task)["text"]
        hub.answer(task, "12")
        assert hub.run("wait", task, "--out", "out").stdout.strip() == "oil 12"
        assert (hub.folder / "out/copy.bin").read_bytes() == big
        assert [each["caller"]["name"] for each in other.json("board")] == ["acme"]
    finally:
        other.close()


def test_a_quiet_stranger_frees_the_turn_and_an_outage_spends_no_attempt(hub, stranger):
    working = remote_task("WORKING")
    stranger.on[STREAM] = lambda request, _: stream(request, [{"task": working}])
    stranger.on["GetTask"] = lambda *_: result(working)
    hub.start(stranger.table('stall_after = "400ms"\nattempts = 1'))
    task = hub.send("vendor", "hi")
    until(lambda: "t1 at http" in hub.run("why", task).stdout, "a wait that names the task")
    stranger.on["GetTask"] = lambda *_: (503, {})
    until(lambda: "cannot be followed just now" in hub.run("why", task).stdout, "the outage")
    stranger.on["GetTask"] = lambda *_: result(remote_task("COMPLETED", "At last"))
    assert hub.reach(task, "completed")["text"] == "At last"
    assert len(stranger.sent()) == 1


def test_a_stranger_that_goes_on_by_itself_is_not_sent_the_answer(hub, stranger):
    stranger.on[STREAM] = lambda *_: result({"task": remote_task("AUTH_REQUIRED", "Sign in")})
    task = hub.start(stranger.table()).send("vendor", "hi")
    hub.reach(task, "question")
    stranger.on["GetTask"] = lambda *_: result(remote_task("COMPLETED", "Thanks"))
    hub.answer(task, "done")
    assert (hub.reach(task, "completed")["text"], len(stranger.sent())) == ("Thanks", 1)


@pytest.mark.parametrize("is_idempotent", [False, True])
def test_a_request_with_an_unknown_outcome_goes_again_only_if_that_is_safe(
    hub, stranger, is_idempotent
):
    works, released = stranger.on[STREAM], threading.Event()
    stranger.on[STREAM] = lambda *_: released.wait() and None
    task = hub.start(stranger.table(f"idempotent = {str(is_idempotent).lower()}")).send("vendor")
    until(stranger.sent, "the request")
    hub.kill()
    stranger.on[STREAM] = works
    released.set()
    hub.start()
    if not is_idempotent:
        assert "Send it again?" in question(hub, task)["text"]
        assert len(stranger.sent()) == 1
        hub.answer(task, "yes")
    hub.reach(task, "completed")
    first, second = stranger.sent()
    assert first == second


def test_a_request_that_was_turned_away_goes_again_and_no_error_shows_the_key(hub, stranger):
    stranger.on[STREAM] = lambda request, _: (401, {"saw": request.headers["Authorization"]})
    hub.start(stranger.table('api_key = "secret-key"\nattempts = 2'))
    failed = hub.reach(hub.send("vendor"), "failed")
    assert (failed["error"]["code"], len(stranger.sent())) == ("credentials", 2)
    assert "secret-key" not in str(hub.events(failed["id"])) + hub.log()


def test_retry_starts_a_new_remote_task(hub, stranger):
    works = stranger.on[STREAM]
    stranger.on[STREAM] = lambda *_: result({"task": remote_task("FAILED")})
    task = hub.start(stranger.table()).send("vendor")
    hub.reach(task, "failed")
    stranger.on[STREAM] = works
    hub.run("retry", task)
    hub.reach(hub.json("board")[0]["id"], "completed")
    assert len({message["messageId"] for message in stranger.sent()}) == 2
    assert "CancelTask" not in dict(stranger.calls)


@pytest.mark.usefixtures("on_sqlite")
def test_nonsense_and_endless_streams_fail_only_their_own_tasks(hub, stranger):
    def chunks(name):
        artifacts = ({"artifactId": name(n), "parts": [{"text": "x"}]} for n in itertools.count())
        return ({"artifactUpdate": {"taskId": "t1", "artifact": it}} for it in artifacts)

    def html(request):
        request.begin(200, "text/html")
        request.wfile.write(b"<html>")

    begun = [{"task": remote_task("WORKING")}]
    other_task = {"statusUpdate": {"taskId": "t2", "status": {"state": "TASK_STATE_COMPLETED"}}}
    cases = {
        "html": (html, "nonsense"),
        "empty": (lambda _: result({}), "nonsense"),
        "no id": (lambda _: result({"task": remote_task("WORKING", id="")}), "nonsense"),
        "bad state": (lambda _: result({"task": remote_task("DANCING")}), "nonsense"),
        "no event": (lambda request: stream(request, []), "nonsense"),
        "other task": (lambda request: stream(request, [*begun, other_task]), "nonsense"),
        "refusal": (lambda _: error(-32005), "refused"),
        "forgotten": (lambda request: stream(request, begun), "remote_lost"),
        "endless": (
            lambda request: stream(request, itertools.chain(begun, chunks(str))),
            "endless",
        ),
    }
    stranger.on[STREAM] = lambda request, sent: cases[sent["message"]["parts"][0]["text"]][0](
        request
    )
    hub.start(stranger.table("attempts = 1") + DEMO)
    for name, (_, code) in cases.items():
        assert (name, hub.reach(hub.send("vendor", name), "failed")["error"]["code"]) == (
            name,
            code,
        )
    assert Caller(hub).send(TEXT)["status"]["state"] == ASKING


def test_a_stranger_that_never_replies_leaves_a_question(hub, stranger):
    released = threading.Event()
    stranger.on[STREAM] = lambda *_: released.wait() and None
    task = hub.start(stranger.table('timeout = "2s"')).send("vendor")
    assert "no reply came" in question(hub, task)["text"]
    released.set()
    hub.answer(task, "no")
    assert hub.reach(task, "failed")["error"]["code"] == "unknown_outcome"


def test_a_card_cannot_send_parlor_or_its_key_to_another_private_address(hub, stranger):
    with Scripted() as elsewhere:
        stranger.card["supportedInterfaces"] = elsewhere.card["supportedInterfaces"]
        table = stranger.table('api_key = "secret-key"\nattempts = 1')
        failed = hub.reach(hub.start(table).send("vendor"), "failed")
        assert ("private" in failed["error"]["message"], elsewhere.calls) == (True, [])
        hub.configure(table, 'allow_private = ["127.0.0.1"]')
        hub.post("/reload")
        hub.reach(hub.send("vendor"), "completed")
        assert "Authorization" not in elsewhere.headers
