"""`kind = "nlip"` and `parlor probe`: the reference server, rhea, and another hub."""

import base64
import json
import random
import shutil
import socket
import sys

import pytest
from access import make_key
from harness import DEMO, ROOT, Hub, free_port, until
from nlip_peers import DOOR, QUESTION, SLOW, TEXT, Rhea, tokens, with_amqp
from pki import start_with_tls
from shell_agents import start_script


def caller(name, url, more=""):
    return f'[agents.{name}]\nkind = "nlip"\nurl = "{url}"\n{more}\n'


@pytest.fixture(scope="module")
def _reference(tmp_path_factory):
    peer = Hub(None, tmp_path_factory.mktemp("reference"))
    port = peer.url.rsplit(":")[-1]
    arguments = ["--app-dir", ROOT / "tests", "--port", port, "nlip_server_app:app"]
    peer.spawn(sys.executable, "-m", "uvicorn", *arguments, log="hub.log")

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(port))) == 0

    until(is_listening, "the reference server")
    yield peer
    peer.close()


@pytest.fixture
def reference(_reference):
    for name in ("heard", "release", "troubles"):
        (_reference.folder / name).unlink(missing_ok=True)
    return _reference


def heard(reference):
    return [json.loads(line) for line in reference.lines("heard")]


@pytest.fixture
def peer(binary, tmp_path):
    """Somebody else's hub."""
    (tmp_path / "peer").mkdir()
    peer = Hub(binary, tmp_path / "peer")
    yield peer
    peer.close()
    assert "panicked" not in peer.log()
    shutil.rmtree(peer.folder)


def urls(peer, agent):
    """One for each binding."""
    secure = "s" * peer.url.startswith("https")
    path = f"{peer.url.split('://')[1]}/agents/{agent}/nlip"
    return {
        "http": f"http{secure}://{path}",
        "cbor": f"ws{secure}://{path}/ws",
        "json": f"ws{secure}://{path}/ws/text",
        "amqp": f"amqp{secure}://127.0.0.1:{peer.amqp}/{agent}",
    }


def test_the_reference_servers_tokens_and_cookies_are_kept_per_thread(hub, reference):
    hub.start(caller("vendor", reference.url))
    first = hub.reach(hub.send("vendor", "one"), "completed")
    assert first["text"] == "heard one"
    hub.kill()
    hub.start()
    hub.reach(hub.send("vendor", "two", thread=first["thread"]), "completed")
    assert reference.lines("visits") == ["2"]
    hub.reach(hub.send("vendor", "other"), "completed")
    assert reference.lines("visits") == ["1"]

    one, [token], other = map(tokens, heard(reference))
    assert (one, token["subformat"], other) == ([], "conversation", [])
    [call] = hub.events(first["id"], "work")
    assert (call["work"]["input"], call["work"]["output"]) == ("one", "heard one")
    assert "hush" not in json.dumps(hub.events(first["id"])) + hub.log()


def test_every_kind_of_part_crosses_the_reference_server(hub, reference):
    hub.start(caller("vendor", f"{reference.url}/nlip"))
    picture = random.Random(2).randbytes(100_000)
    place = {"format": "location", "subformat": "GPS", "content": "51.5,0.1"}
    parts = [
        {"data": place},
        {"data": {"a": 1}},
        {"url": "https://example.com/a"},
        {"text": "<p>Hi</p>", "media_type": "text/html"},
        {"bytes": base64.b64encode(picture).decode(), "media_type": "image/png", "name": "a.png"},
    ]
    done = hub.reach(hub.send("vendor", "look", parts=parts), "completed")
    formats = [part["format"] for part in heard(reference)[0]["submessages"]]
    assert formats == ["location", "structured", "structured", "structured", "binary"]
    _, *returned, file = done["artifacts"][0]["parts"]
    assert returned == parts[:-1]
    assert (file["name"], file["media_type"]) == ("a.png", "image/png")
    assert hub.http.get(f"/blobs/{file['blob']['id']}").content == picture


def test_a_question_in_ag2s_form_ends_the_turn(hub, reference):
    task = hub.start(caller("vendor", reference.url)).send("vendor", "ask")
    assert hub.reach(task, "question")["questions"][0]["text"] == "Ink or oil?"
    hub.answer(task, "oil")
    assert hub.reach(task, "completed")["text"] == "heard oil"
    assert [message["content"] for message in heard(reference)] == ["ask", "oil"]


def test_only_a_message_that_was_surely_not_read_is_sent_again_unasked(hub, reference):
    hub.start(caller("vendor", reference.url) + caller("absent", f"ws://127.0.0.1:{free_port()}"))
    absent = hub.send("absent", "one")
    reference.write("troubles", "503 429")
    assert hub.reach(hub.send("vendor", "one"), "completed")["text"] == "heard one"

    refused = hub.reach(hub.send("vendor", "raise"), "failed")
    assert "(400)" in refused["error"]["message"]
    assert "out of ink" in refused["error"]["message"]
    reference.write("troubles", "200")
    assert "NLIP" in hub.reach(hub.send("vendor", "one"), "failed")["error"]["message"]

    reference.write("troubles", "504")
    lost = hub.reach(hub.send("vendor", "two"), "question")
    assert "Send it again?" in lost["questions"][0]["text"]
    hub.answer(lost["id"], "no")
    hub.reach(lost["id"], "failed")
    assert [message["content"] for message in heard(reference)] == ["one", "raise"]

    assert "cannot be reached" in until(lambda: hub.events(absent, "crashed"))[0]["text"]
    assert "[agents.absent]" in hub.run("check").stderr


def test_a_call_that_a_crash_cut_short_is_repeated_only_if_a_person_says_so(hub, reference):
    task = hub.start(caller("vendor", reference.url)).send("vendor", "hang")
    until(lambda: reference.lines("heard"))
    hub.kill()
    reference.write("release", "")
    [question] = hub.start().reach(task, "question")["questions"]
    assert question["approval"]
    assert "It is not known whether" in hub.run("why", task).stdout
    assert len(heard(reference)) == 1
    hub.answer(task, "yes")
    assert hub.reach(task, "completed")["text"] == "heard hang"
    assert len(heard(reference)) == 2


@pytest.mark.parametrize("login", ["", "ann:s3cret@"])
@pytest.mark.usefixtures("on_sqlite")
def test_an_amqp_agent_that_we_did_not_write(hub, login):
    port, user = free_port(), {"username": "ann", "password": "s3cret"} if login else {}
    Rhea(hub, "serve", port=port, **user).expect("ready")
    url = f"amqp://{login}127.0.0.1:{port}/queue%2Fa"
    hub.start(caller("vendor", url) + caller("wrong", f"amqp://ann:guess@127.0.0.1:{port}"))
    long = "word " * 50_000
    assert hub.reach(hub.send("vendor", long), "completed")["text"] == f"queue/a: {long}"
    task = hub.send("wrong", "hello")
    why = until(lambda: hub.events(task, "crashed"))[0]["text"]
    assert "cannot be reached" in why
    assert "guess" not in why


def test_the_hand_off_with_another_hub_over_each_binding_with_tls_and_a_key(hub, peer):
    ca = start_with_tls(peer, DEMO, with_amqp(peer) + 'public_url = "https://localhost"')
    more = f'api_key = "{make_key(peer, "buyer")}"\ntls = {{ ca = "{ca.path}" }}'
    bindings = urls(peer, "summarizer")
    hub.start("".join(caller(name, url, more) for name, url in bindings.items()))
    tasks = [hub.send(name, TEXT) for name in bindings]
    for task in tasks:
        assert hub.reach(task, "question")["questions"][0]["text"] == QUESTION
    hub.kill()
    hub.start()
    for task in tasks:
        hub.answer(task, "short")
        assert '"short"' in hub.reach(task, "completed")["text"]
    theirs = peer.get("/tasks")["tasks"]
    assert [(it["state"], it["caller"]["name"]) for it in theirs] == [("completed", "buyer")] * 4


def test_slow_work_is_awaited_with_no_turn_and_outlasts_both_hubs(hub, peer):
    start_script(peer, SLOW, DOOR)
    task = hub.start(caller("vendor", peer.url, 'headers = { Prefer = "wait=0" }')).send(
        "vendor", "Go"
    )
    until(lambda: hub.events(task, "progress"), "the progress")
    assert peer.url in hub.reach(task, "remote")["reason"]["text"]
    assert [event["text"] for event in hub.events(task, "progress")] == ["Mixing"]
    hub.kill()
    peer.kill()
    hub.start()
    until(lambda: "cannot be reached" in hub.task(task).get("reason", {}).get("text", ""))
    peer.write("gate", "")
    peer.write("second-gate", "")
    peer.start()
    hub.reach(task, "question")
    hub.answer(task, "red")
    assert hub.reach(task, "completed")["text"].strip() == "painted red"
    assert len(peer.json("board")) == 1


def test_tasks_of_one_thread_take_turns_and_a_cancel_is_passed_on(hub, peer):
    script = 'echo "$(cat): $(parlor ask style Style? --choice ink --choice oil)"'
    start_script(peer, script, DOOR)
    first = hub.reach(hub.start(caller("vendor", peer.url)).send("vendor", "first"), "question")
    assert first["questions"][0]["choices"] == ["ink", "oil"]
    second = hub.send("vendor", "second", thread=first["thread"])
    hub.reach(second, "hold")
    hub.run("cancel", first["id"])
    hub.reach(second, "question")
    hub.answer(second, "2")
    assert hub.reach(second, "completed")["text"].strip() == "second: oil"

    third = hub.reach(hub.send("vendor", "third"), "question")
    hub.run("cancel", third["id"])
    states = ["canceled", "completed", "canceled"]
    until(lambda: [task["state"] for task in peer.json("board")] == states)


def test_a_file_too_large_for_a_message_is_uploaded_first(hub, peer):
    start_script(peer, 'cmp "$PARLOR_IN/film.bin" ../film.bin && ls "$PARLOR_IN"', DOOR)
    (hub.folder / "film.bin").write_bytes(random.Random(3).randbytes(17 << 20))
    hub.start(caller("vendor", peer.url))
    assert hub.run("send", "vendor", "Watch.", "--file", "film.bin").stdout.strip() == "film.bin"


def probe(hub, url, *more, status=0):
    report = hub.run("probe", url, *more, status=status)
    return " ".join((report.stdout + report.stderr).split())


@pytest.mark.usefixtures("on_sqlite")
def test_probe_names_what_the_reference_server_gets_wrong(hub, reference):
    report = probe(hub, reference.url, status=1)
    for finding in (
        "control message with a data message",
        "does not echo the tokens",
        "refuses field names with capitals",
        "redirects to /nlip/",
        "errors are not NLIP",
    ):
        assert finding in report
    assert {message["messagetype"] for message in heard(reference)} == {"control"}


@pytest.mark.usefixtures("on_sqlite")
def test_probe_finds_nothing_wrong_with_our_own_door_and_starts_no_task_unasked(hub):
    hub.start(f'[agents.summarizer]\nkind = "demo"\n{DOOR}', with_amqp(hub))
    report = probe(hub, f"{hub.url}/agents/summarizer/")
    assert "HTTP, WebSocket with CBOR, WebSocket with JSON" in report
    bindings = urls(hub, "summarizer")
    assert "WebSocket with CBOR" in probe(hub, bindings["cbor"])
    assert hub.json("board") == []
    assert QUESTION in probe(hub, bindings["amqp"], "--send", TEXT)
    assert [task["state"] for task in hub.json("board")] == ["canceled"]
