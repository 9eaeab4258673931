"""The NLIP door: what holds on every binding, and the clients that speak HTTP."""

import asyncio
import base64
import json
import random
import sys
from http.client import HTTPConnection

import cbor2
import httpx
import pytest
from access import AFAR, bearer, client, make_key, message, rpc
from harness import DEMO, NO_TLS, ROOT, until
from nlip_peers import (
    BINDINGS,
    COPIES,
    DOOR,
    QUESTION,
    SLOW,
    TEXT,
    Amqp,
    Chat,
    Http,
    Socket,
    as_bytes,
    control,
    facts,
    labelled,
    part,
    text,
    tokens,
    with_amqp,
)
from nlip_sdk.nlip import NLIP_Factory, NLIP_Message
from shell_agents import start_script

on_every_binding = pytest.mark.parametrize("binding", BINDINGS)
on_each_transport = pytest.mark.parametrize("binding", [Http, Socket, Amqp])

MIRROR = """
import parlor

@parlor.agent("x")
async def x(task):
    print(task.thread, task.metadata, task.history, task.parts, file=open("seen", "w"))
    for number, part in enumerate(task.parts):
        if part.data is not None:
            await task.artifact(part.name or f"data-{number}", part.data)
    return "|".join([*(said.text for said in task.history), task.text])

parlor.run(x)
"""


def start_mirror(hub):
    hub.write("worker.py", MIRROR)
    config = f"""
        [agents.x]
        kind = "worker"
        command = ["{sys.executable}", "worker.py"]
        env = {{ PYTHONPATH = "{ROOT}/sdk/python/src" }}
        {DOOR}
    """
    return hub.start(config, with_amqp(hub))


class FaithfulChat:
    """It brings its own conversation token, and returns every token as the standard says."""

    def __init__(self, binding):
        self.binding = binding
        self.tokens = {"conversation": part("token", "conversation", "my-chat")}

    def say(self, words):
        reply = self.binding.send(text(words, *self.tokens.values()))
        self.tokens |= {token["subformat"]: token for token in tokens(reply)}
        assert self.tokens["conversation"]["content"] == "my-chat"
        return reply


@pytest.mark.parametrize("killed", [False, True])
def test_the_reference_library_finishes_the_hand_off(hub, killed):
    hub.start(DEMO)

    def say(words, path, token=None):
        sent = NLIP_Factory.create_text(words)
        if token:
            sent.add_conversation_token(token)
        reply = NLIP_Message(**client(hub).post(path, json=sent.to_dict()).json())
        return reply, reply.find_labeled_submessage("parlor").content

    asked, about = say(TEXT, "/agents/summarizer/nlip")
    assert (asked.extract_text(), about["state"]) == (QUESTION, "asking")
    token, task = asked.extract_conversation_token(), about["task"]
    if killed:
        hub.kill()
        hub.start()
    done, about = say("short, please", "/nlip/", token)
    summary, last_words = done.extract_text().rsplit("\n\n", 1)
    assert "bees" in summary.lower()
    assert "short, please" in last_words
    assert about == {"task": task, "state": "completed", "passed_on": True}
    assert len(hub.events(task, "progress")) == 4

    again, about = say(TEXT, "/nlip", token)
    assert (again.content, again.extract_conversation_token()) == (QUESTION, token)
    assert about["task"] != task
    assert hub.task(about["task"])["thread"] == hub.task(task)["thread"]


def test_a_conversation_moves_between_bindings_and_keeps_its_history(hub):
    chat = Chat(Http(start_mirror(hub)))
    assert chat.say("one")["content"] == "one"
    chat.binding = Socket(hub)
    assert chat.say("two")["content"] == "one|one|two"
    hub.stop()
    hub.start()
    chat.binding = Amqp(hub)
    assert chat.say("three")["content"] == "one|one|two|one|one|two|three"
    assert len({task["thread"] for task in hub.json("board")}) == 1


def test_a_conversation_moves_between_doors(hub):
    def over_a2a(words, **ids):
        request = rpc("SendMessage", message=message(words) | ids)
        return client(hub).post("/agents/summarizer/", **request).json()["result"]["task"]

    chat = Chat(Http(hub.start(DEMO)))
    task = facts(chat.say(TEXT))["task"]
    done = over_a2a("short", taskId=task, contextId=chat.token)
    assert (done["status"]["state"], done["contextId"]) == ("TASK_STATE_COMPLETED", chat.token)

    asked = over_a2a(TEXT)
    reply = Chat(Http(hub), asked["contextId"]).say("long")
    assert (facts(reply)["task"], facts(reply)["state"]) == (asked["id"], "completed")
    assert '"long"' in reply["content"]


def ag2_agent(hub, agent):
    from ag2 import Agent
    from ag2.extensions.nlip import NlipConfig

    def connection():
        return httpx.AsyncClient(verify=NO_TLS, timeout=60, headers={"Prefer": f"wait={hub.wait}"})

    hub.wait = 25
    url = f"{hub.url}/agents/{agent}"
    return Agent("hub", config=NlipConfig(url=url, httpx_client_factory=connection))


def test_ag2_answers_questions_in_conversations_that_begin_alike(hub):
    hub.start(DEMO + "anonymous = true")

    async def converse():
        agent = ag2_agent(hub, "summarizer")
        first, second = await agent.ask(TEXT), await agent.ask(TEXT)
        assert first.body == second.body == QUESTION
        done = await first.ask("short")
        assert '"short"' in done.body
        assert '"long"' in (await second.ask("long")).body
        assert (await done.ask(TEXT)).body == QUESTION

    asyncio.run(converse())
    newest, second, first = hub.json("board")
    assert (first["state"], second["state"]) == ("completed", "completed")
    assert newest["thread"] == first["thread"] != second["thread"]
    assert "ag2_" not in json.dumps(hub.events(newest["id"]))


def test_ag2_is_known_by_its_history_when_it_keeps_no_variables(hub):
    from ag2 import MemoryStream

    start_script(hub, SLOW, DOOR)

    async def converse():
        agent, stream = ag2_agent(hub, "script"), MemoryStream()
        hub.wait = 0
        assert (await agent.ask("Paint.", stream=stream)).body.startswith("Still working")
        assert (await agent.ask("Well?", stream=stream)).body.startswith("Still working")
        hub.wait = 25
        hub.write("gate", "")
        hub.write("second-gate", "")
        hub.reach(hub.json("board")[0]["id"], "question")
        assert (await agent.ask("Done yet?", stream=stream)).body == "Which colour?"
        assert (await agent.ask("red", stream=stream)).body.strip() == "painted red"

    asyncio.run(converse())
    assert len(hub.json("board")) == 1


def test_a_history_does_not_open_a_conversation_with_an_agent_that_anyone_may_call(hub):
    http = Http(hub.start(DEMO + "anonymous = true"))
    asked = facts(http.send(text(TEXT)))["task"]
    events = [
        {"kind": "user_input", "parts": [{"text": TEXT}]},
        {"kind": "model_response", "content": QUESTION},
    ]
    history = part("structured", "JSON", {"events": events}, label="ag2_chat_history")
    other = facts(http.send(text("short", history), 422))["task"]
    assert hub.task(other)["thread"] != hub.task(asked)["thread"]


@pytest.mark.parametrize("binding", [Http, Socket])
def test_a_message_that_is_repeated_after_a_hang_up_joins_its_task(hub, binding):
    start_script(hub, SLOW, DOOR)
    if binding is Socket:
        impatient = Socket(hub).socket
        impatient.send(cbor2.dumps(text("Paint.")))
    else:
        impatient = HTTPConnection(hub.url.removeprefix("http://"))
        impatient.request("POST", "/nlip", json.dumps(text("Paint.")))
    task = until(lambda: hub.json("board"))[0]["id"]
    until(lambda: hub.events(task, "progress"))
    impatient.close()
    http = Http(hub, wait=0)
    # A repeat that overtakes the news of the hang-up is a new message.
    until(lambda: facts(http.send(text("Paint.")))["task"] == task, "a repeat to join the task")
    assert facts(http.send(text("Paint.")))["task"] != task


@pytest.mark.parametrize(
    ("binding", "kind"), [(Http, Chat), (Http, FaithfulChat), (Socket, Chat), (Amqp, Chat)]
)
def test_after_still_working_the_next_message_fetches_what_was_missed(hub, binding, kind):
    start_script(hub, SLOW, DOOR, with_amqp(hub))
    chat = kind(binding(hub, wait=0))
    first = chat.say("Paint the door.")
    task = facts(first)["task"]
    assert first["content"].startswith("Still working")
    until(lambda: hub.events(task, "progress"))
    impatient = chat.say("Hello?")
    assert impatient["content"].startswith("Still working: Mixing")
    assert facts(impatient) == {
        "task": task,
        "state": "working",
        "passed_on": False,
        "text": "Mixing",
    }

    hub.write("gate", "")
    hub.reach(task, "question")
    hub.kill()
    chat.binding = binding(hub.start(), wait=0)
    assert chat.say("Are you done?")["content"] == "Which colour?"
    assert facts(chat.say("red"))["passed_on"]

    hub.write("second-gate", "")
    hub.reach(task, "completed")
    assert chat.say("And now?")["content"].strip() == "painted red"
    assert len(hub.json("board")) == 1
    assert facts(chat.say("Paint the wall."))["task"] != task


def test_an_empty_message_asks_again(hub):
    start_script(hub, SLOW, DOOR)
    chat = Chat(Http(hub, wait=1), token="mine")
    assert chat.say("Paint the door.")["content"].startswith("Still working")
    assert not facts(chat.say("Paint the door."))["passed_on"]
    hub.write("gate", "")
    chat.binding = Http(hub)
    assert chat.say("")["content"] == "Which colour?"
    assert chat.binding.send(part("token", "conversation", "mine"))["content"] == "Which colour?"
    assert len(hub.json("board")) == 1


def test_choices_and_several_questions_are_answered_in_plain_text(hub):
    script = """
        style=$(parlor ask style "Which style?" --choice ink --choice oil)
        size=$(parlor ask size "What size?" --schema '{"type": "integer"}') || exit
        echo "$style $size"
    """
    chat = Chat(Http(start_script(hub, script, DOOR)))
    asked = chat.say("Paint.")
    question = facts(asked)["question"]
    assert asked["content"].startswith("Which style?\n1. ink\n2. oil")
    assert asked["content"].endswith(question)
    assert (facts(asked)["choices"], facts(asked)["open"]) == (["ink", "oil"], 2)
    assert "What size?" in chat.say("oil", status=409)["content"]
    assert "not one of its choices" in chat.say(f"{question} chalk", status=422)["content"]
    assert facts(chat.say(f"{question} 2"))["schema"] == {"type": "integer"}
    hidden = json.dumps({"$serde_json::private::RawValue": "12"})
    assert "reserved" in chat.say(hidden, status=422)["content"]
    assert chat.say("12")["content"].strip() == "oil 12"


@on_each_transport
def test_parts_reach_the_agent_and_come_back_but_tokens_do_not_reach_it(hub, binding):
    line = binding(start_mirror(hub))
    theirs = [
        part("token", "Conversation_app", {"hush": 1}),
        part("token", "authentication_app", "hush-2", label="mine"),
        part("token", "trace", b"hush-3" if line.is_cbor else "hush-3"),
    ]
    place = part("location", "GPS", "51.5,0.1", label="here")
    extension = part("generic", "chess", {"move": "e4"}, label="game")
    parts = [
        part("structured", "JSON", ["listed", 2], label="list"),
        part("structured", "uri", "https://example.com/a"),
        part("structured", "python", "print(1)", label="user-code"),
    ]
    reply = line.send(text("Hello", *theirs, *parts, place, extension))
    assert tokens(reply)[1:] == theirs
    assert reply["content"] == "Hello\nprint(1)"
    assert labelled(reply, "list")["content"] == {"value": ["listed", 2]}
    assert (labelled(reply, "here"), labelled(reply, "game")) == (place, extension)

    [seen] = hub.lines("seen")
    for expected in ("https://example.com/a", "text/x-python", "user-code"):
        assert expected in seen
    assert "hush" not in seen
    second = line.send(text("Again", theirs[0]))
    assert hub.task(facts(second)["task"])["thread"] == hub.task(facts(reply)["task"])["thread"]
    [minted] = tokens(line.send(text("Anew")))
    assert minted["content"] not in hub.lines("seen")[0]


@on_every_binding
def test_pictures_audio_and_documents_come_back_byte_for_byte(hub, binding):
    line = binding(start_script(hub, COPIES, DOOR, with_amqp(hub)))
    files = {"cat.png": "image/png", "purr.mp3": "audio/mpeg", "vet.pdf": "generic/.pdf"}
    data = {name: random.Random(name).randbytes(300_001) for name in files}
    sent = [part("binary", kind, data[name], label=name) for name, kind in files.items()]
    reply = line.send(text("Copy them.", *sent))
    for name, kind in files.items():
        copy = labelled(reply, name)
        assert (copy["format"], copy["subformat"]) == ("binary", kind)
        assert isinstance(copy["content"], bytes) == line.is_cbor
        assert as_bytes(copy["content"]) == data[name]


@on_every_binding
def test_loose_spellings_mean_the_same(hub, binding):
    line = binding(hub.start(DEMO, with_amqp(hub)))
    unpadded = base64.encodebytes(TEXT.encode() + b" ").decode().rstrip("=\n")
    summaries = set()
    for body in [
        text(TEXT),
        {"MessageType": "Request", "Format": "TEXT", "Subformat": "en-US", "Content": TEXT},
        {"format": "text", "content": TEXT, "metadata": {"unknown": 1}, "label": "top"},
        text(TEXT) | {"messagetype": None, "label": None, "submessages": None},
        text(TEXT, part("token", "conversation", "", control=False)),
        part("token", "conversation_x", "t", SubMessages=[part("text", "plain", TEXT)]),
        part("error", "english", TEXT),
        part("binary", "generic/.txt", TEXT.encode()),
        part("document", "txt", unpadded),
        (b"\xd9\xd9\xf7" if line.is_cbor else b"\xef\xbb\xbf") + line.encode(text(TEXT)),
    ]:
        reply = line.send(body)
        assert [reply[key] for key in ("format", "subformat", "content")] == [
            "text",
            "english",
            QUESTION,
        ]
        summaries.add(line.send(text("long", *tokens(reply)))["content"])
    assert len(summaries) == 1


@on_every_binding
def test_bad_messages_get_nlip_errors_store_nothing_and_leave_the_line_open(hub, binding):
    line = binding(hub.start(DEMO, with_amqp(hub) + 'max_body = "64KiB"'))
    deep = "x"
    for _ in range(64):
        deep = [deep]
    hidden = {"$serde_json::private::RawValue": "[" * 100 + "]" * 100}
    for body, status, words in [
        (line.encode(text("a"))[:-3], 400, "broken"),
        (line.encode(text("a")) * 2, 400, "broken"),
        (line.encode([1]), 400, "an object"),
        (part("structured", "json", deep), 400, "limit of 64"),
        ((b"\x81" if line.is_cbor else b"[") * 60_000, 400, "limit of 64"),
        (part("structured", "json", hidden), 400, "RawValue"),
        (text("a" * 70_000), 413, "64 KiB"),
        (text("a" * 3_000_000), 413, "64 KiB"),
        (text("a") | {"Content": "b"}, 400, "`content` is given twice"),
        ({"content": "a"}, 400, "`format` is missing"),
        ({"format": "text"}, 400, "`content` is missing"),
        ({"format": "binary", "content": "AA"}, 400, "`subformat` is missing"),
        (part("text", 7, "a"), 400, "`subformat` must be a string"),
        (text("a") | {"messagetype": []}, 400, "`messagetype` must be a string"),
        (part("smell", "rose", "a"), 400, "`smell`"),
        (text(" "), 400, "empty"),
        (text("a") | {"submessages": "b"}, 400, "`submessages`"),
        (text("a", "b"), 400, "`submessages`"),
        (text("a", text("b", text("c"))), 400, "of its own"),
        (text("a", *[{}] * 1001), 400, "limit is 1000"),
        (text("a", *[part("token", "t", "t")] * 17), 400, "limit of 16"),
        (text("a", part("token", "t", "t" * 9000)), 400, "8192 bytes"),
    ]:
        assert words in line.send(body, status)["content"]
    token = part("token", "trace", "t1")
    refused = line.send(text("a", part("binary", "image/png", "*"), token), 400)
    assert "`submessages[0]`" in refused["content"]
    assert tokens(refused) == [token]
    assert hub.json("board") == []
    assert line.send(text(TEXT))["content"] == QUESTION


def test_a_wrong_address_gets_an_nlip_error(hub):
    hub.start(DEMO, with_amqp(hub))
    for binding in (Http, Amqp):
        assert "`summarizer`" in binding(hub, "sumarizer").send(text("a"), 404)["content"]
    for path, status in [("/nlip", 405), ("/nlip/ws", 426), ("/agents/nobody/nlip/ws", 404)]:
        wrong = client(hub).get(path)
        assert (wrong.status_code, wrong.json()["messagetype"]) == (status, "error")


@on_each_transport
def test_control_messages_are_answered_as_control_and_reach_no_agent(hub, binding):
    chat = Chat(binding(hub.start(DEMO, with_amqp(hub))))
    task, token = facts(chat.say(TEXT))["task"], chat.token
    reply = chat.say("What is your policy on how to cancel?", kind=control)
    assert (reply["messagetype"], reply["format"], chat.token) == ("control", "text", token)
    flagged = chat.binding.send(text("Policy?") | {"control": True})
    assert (flagged["messagetype"], flagged["control"]) == ("control", True)
    assert [(each["id"], each["state"]) for each in hub.json("board")] == [(task, "waiting")]

    assert chat.say("Cancel", kind=control)["content"] == "The task was canceled."
    assert hub.task(task)["state"] == "canceled"
    assert chat.say(TEXT)["content"] == QUESTION
    done = facts(chat.say("short"))["task"]
    assert "already ended" in chat.say(f"cancel {done}", kind=control)["content"]


def memory_peak(hub):
    with open(f"/proc/{hub.process.pid}/status") as status:
        return next(int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM"))


def test_large_uploads_are_streamed_and_go_with_the_next_message(hub):
    script = 'cd "$PARLOR_IN" && wc -c * | head -n 3 && cmp small.bin "$OLDPWD/small.bin"'
    start_script(hub, script, DOOR, 'max_body = "64KiB"')
    chat, caller = Chat(Http(hub)), client(hub)
    offer = chat.say("Where do I upload?", kind=control)
    address = offer["content"]
    assert (offer["messagetype"], offer["format"], offer["subformat"]) == (
        "control",
        "structured",
        "uri",
    )
    assert labelled(offer, "upload")["content"] == address

    small = random.Random(1).randbytes(200_000)
    (hub.folder / "small.bin").write_bytes(small)
    assert caller.post(address, files={"file": ("small.bin", small)}).is_success
    with (hub.folder / "film.mp4").open("w+b") as film:
        film.truncate(48 << 20)
        before = memory_peak(hub) if sys.platform == "linux" else None
        assert caller.post(address, files={"file": film}).is_success
        if before:
            assert memory_peak(hub) - before < 32 << 20
    hub.kill()
    hub.start()
    raw = client(hub).put(address, params={"name": "notes.txt"}, content=iter([b"abc", b"de"]))
    assert "3 files will go" in raw.json()["content"]

    chat.binding = Http(hub)
    sizes = chat.say("Measure them.")["content"].split()
    assert sizes == [str(48 << 20), "film.mp4", "5", "notes.txt", "200000", "small.bin"]
    again = chat.say("And these.", part("structured", "uri", address), status=400)
    assert "No file waits" in again["content"]


def test_an_upload_address_needs_no_key_and_is_bounded(hub):
    start_script(hub, COPIES, DOOR, 'max_upload = "100KiB"')
    keyed = Http(hub, headers=AFAR | bearer(make_key(hub, "vendor", agents=["script"])))
    Http(hub, headers=AFAR).send(control("upload"), 401)
    address, stranger = keyed.send(control("upload"))["content"], client(hub, headers=AFAR)
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    for request, status, words in [
        ({"content": bytes(200_000)}, 413, "100 KiB"),
        ({"content": iter([bytes(50_000)] * 4)}, 413, "100 KiB"),
        ({"files": {"file": ("a", bytes(110_000))}}, 413, "100 KiB"),
        ({"files": {"remark": (None, "no file")}}, 400, "no file"),
        ({"content": b"--x\r\nContent-", "headers": form}, 400, "broken"),
        ({"files": {"contents": ("../up.txt", b"kept")}}, 200, "1 file"),
    ]:
        response = stranger.post(address, **request)
        assert (response.status_code, words in response.json()["content"]) == (status, True), (
            response.text
        )
    assert stranger.post(address[:-1], content=b"x").status_code == 404
    reply = keyed.send(text("Copy it.", part("structured", "uri", address)))
    assert as_bytes(labelled(reply, "up.txt")["content"]) == b"kept"


@pytest.mark.parametrize("binding", [Http, Socket])
def test_a_forwarded_request_needs_a_key_unless_the_agent_is_anonymous(hub, binding):
    hub.start(DEMO + f'[agents.open]\nkind = "demo"\n{DOOR}\nanonymous = true')
    private = binding(hub, "summarizer", headers=AFAR)
    private.send(text(TEXT), 401)
    private.send(text(TEXT, part("token", "authentication", "wrong")), 401)
    for spelling in ("authentication", "Authorization"):
        reply = private.send(text(TEXT, part("token", spelling, hub.token)))
        assert hub.task(facts(reply)["task"])["caller"]["name"] == "owner"
        assert hub.token not in str(reply)
    assert binding(hub, "open", headers=AFAR).send(text(TEXT))["content"] == QUESTION
    assert "/agents/open/nlip" in Http(hub).send(text(TEXT), 404)["content"]


def test_a_stranger_sees_no_logs_errors_or_other_conversations(hub):
    script = 'echo secret-log >&2\n[ "$(cat)" = wait ] || exit 9\nparlor ask go "Secret?"'
    start_script(hub, script, DOOR)
    owners = Chat(Http(hub, headers=bearer(hub.token)), "shared").say("wait")
    task, http = hub.task(facts(owners)["task"]), Http(hub)
    for token in ("shared", task["thread"]):
        failed = Chat(http, token).say("yes", status=500)
        assert (failed["content"], facts(failed)["state"]) == ("The task failed.", "failed")
        assert "secret" not in str(failed).lower()
    Chat(http, f"shared~{task['id']}").say("yes", status=404)
    Chat(http, "shared").say(f"cancel {task['id']}", kind=control, status=404)
    assert hub.task(task["id"])["state"] == "waiting"
