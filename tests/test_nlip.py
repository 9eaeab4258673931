"""The NLIP door. Every reply is read by the reference library."""

import base64
import json
import random
import sys
import uuid

import httpx
import pytest
from harness import DEMO, PATIENCE, ROOT
from nlip_sdk.nlip import NLIP_Factory, NLIP_Message

TEXT = "Bees carry pollen. Pollen lets orchards fruit. Orchards need bees. Rain fell on Monday."
QUESTION = "Short or long summary?"
AT_ONCE = {"Prefer": "wait=0"}
SLOW = """
until [ -e gate ]; do sleep 0.05; done
colour=$(parlor ask colour "Which colour?") || exit
until [ -e second-gate ]; do sleep 0.05; done
echo "painted $colour"
"""


def part(format, subformat, content, **more):
    return {"format": format, "subformat": subformat, "content": content} | more


def text(content, *submessages):
    return part("text", "english", content, submessages=list(submessages))


def post(hub, body, status=200, path="/nlip", headers=None):
    content = body if isinstance(body, bytes) else json.dumps(body)
    response = httpx.post(hub.url + path, content=content, headers=headers, timeout=PATIENCE)
    assert response.status_code == status, response.text
    reply = NLIP_Message(**response.json())
    assert (reply.messagetype == "error") == (status != 200)
    return reply


def tokens(reply):
    return [p.model_dump(exclude_none=True) for p in reply.submessages or [] if p.format == "token"]


def facts(reply):
    return reply.find_labeled_submessage("parlor").content


class Chat:
    """Like the reference clients, it returns only the latest bare conversation token."""

    def __init__(self, hub, token=None):
        self.hub, self.token = hub, token

    def say(self, words, **options):
        message = NLIP_Factory.create_text(words)
        if self.token:
            message.add_conversation_token(self.token)
        reply = post(self.hub, message.to_dict(), **options)
        self.token = reply.extract_conversation_token()
        return reply


class FaithfulChat:
    """It brings its own conversation token, and returns every token as the standard says."""

    def __init__(self, hub):
        self.hub, self.tokens = hub, {"conversation": part("token", "conversation", "my-chat")}

    def say(self, words, **options):
        reply = post(self.hub, text(words, *self.tokens.values()), **options)
        assert reply.extract_conversation_token() == "my-chat"
        self.tokens |= {token["subformat"]: token for token in tokens(reply)}
        return reply


def scripted(hub, script):
    hub.write("agent.sh", "#!/bin/sh\n" + script)
    return hub.start('[agents.x]\nkind = "command"\ncommand = ["./agent.sh"]\ndoors = ["nlip"]')


def over_a2a(hub, words, **ids):
    message = {"messageId": uuid.uuid4().hex, "role": "ROLE_USER", "parts": [{"text": words}]}
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "SendMessage",
        "params": {"message": message | ids},
    }
    reply = httpx.post(f"{hub.url}/agents/summarizer/", json=call, timeout=PATIENCE)
    return reply.json()["result"]["task"]


@pytest.mark.parametrize("killed", [False, True])
def test_the_reference_library_finishes_the_hand_off(hub, killed):
    chat = Chat(hub.start(DEMO))
    asked = chat.say(TEXT, path="/agents/summarizer/nlip")
    assert (asked.extract_text(), facts(asked)["state"]) == (QUESTION, "asking")
    token, task = chat.token, facts(asked)["task"]
    if killed:
        hub.kill()
        hub.start()
    done = chat.say("short, please", path="/nlip/")
    summary, last_words = done.extract_text().rsplit("\n\n", 1)
    assert "bees" in summary.lower()
    assert "short, please" in last_words
    assert facts(done) == {"task": task, "state": "completed", "passed_on": True}
    assert len(hub.events(task, "progress")) == 4

    again = chat.say(TEXT)
    assert (again.content, chat.token) == (QUESTION, token)
    assert facts(again)["task"] != task
    assert hub.task(facts(again)["task"])["thread"] == hub.task(task)["thread"]


def test_a_conversation_moves_between_doors(hub):
    chat = Chat(hub.start(DEMO))
    task = facts(chat.say(TEXT))["task"]
    done = over_a2a(hub, "short", taskId=task, contextId=chat.token)
    assert (done["status"]["state"], done["contextId"]) == ("TASK_STATE_COMPLETED", chat.token)

    asked = over_a2a(hub, TEXT)
    reply = Chat(hub, asked["contextId"]).say("long")
    assert (facts(reply)["task"], facts(reply)["state"]) == (asked["id"], "completed")
    assert '"long"' in reply.content


@pytest.mark.parametrize("client", [Chat, FaithfulChat])
def test_after_still_working_the_next_message_fetches_what_was_missed(hub, client):
    chat = client(scripted(hub, SLOW))
    first = chat.say("Paint the door.", headers=AT_ONCE)
    task = facts(first)["task"]
    assert first.content.startswith("Still working")
    impatient = chat.say("Hello?", headers=AT_ONCE)
    assert facts(impatient) == {"task": task, "state": "working", "passed_on": False}

    hub.write("gate", "")
    hub.reach(task, "question")
    hub.kill()
    hub.start()
    assert chat.say("Are you done?").content == "Which colour?"
    assert facts(chat.say("red", headers=AT_ONCE))["passed_on"]

    hub.write("second-gate", "")
    hub.reach(task, "completed")
    assert chat.say("And now?").content.strip() == "painted red"
    assert len(hub.json("board")) == 1
    assert facts(chat.say("Paint the wall."))["task"] != task


def test_slow_work_gets_a_reply_and_an_empty_message_asks_again(hub):
    chat = Chat(scripted(hub, "parlor progress Mixing\n" + SLOW), token="mine")
    assert chat.say("Paint the door.").content.startswith("Still working: Mixing")
    assert not facts(chat.say("Paint the door.", headers=AT_ONCE))["passed_on"]
    hub.write("gate", "")
    assert chat.say("").content == "Which colour?"
    assert post(hub, part("token", "conversation", "mine")).content == "Which colour?"
    assert len(hub.json("board")) == 1


def test_choices_and_several_questions_are_answered_in_plain_text(hub):
    script = """
        style=$(parlor ask style "Which style?" --choice ink --choice oil)
        size=$(parlor ask size "What size?" --schema '{"type": "integer"}') || exit
        echo "$style $size"
    """
    chat = Chat(scripted(hub, script))
    asked = chat.say("Paint.")
    question = facts(asked)["question"]
    assert asked.content.startswith("Which style?\n1. ink\n2. oil")
    assert asked.content.endswith(question)
    assert (facts(asked)["choices"], facts(asked)["open"]) == (["ink", "oil"], 2)
    assert "What size?" in chat.say("oil", status=409).content
    assert "not one of its choices" in chat.say(f"{question} chalk", status=400).content
    assert facts(chat.say(f"{question} 2"))["schema"] == {"type": "integer"}
    assert chat.say("12").content.strip() == "oil 12"


def test_parts_reach_the_agent_and_come_back_but_tokens_do_not_reach_it(hub):
    hub.write(
        "worker.py",
        """
        import parlor

        @parlor.agent("x")
        async def x(task):
            print(task.thread, task.metadata, task.history, task.parts, file=open("seen", "w"))
            await task.artifact("list", [1, 2])
            return {"text": task.text}

        parlor.run(x)
        """,
    )
    hub.start(f"""
        [agents.x]
        kind = "worker"
        command = ["{sys.executable}", "worker.py"]
        env = {{ PYTHONPATH = "{ROOT}/sdk/python/src" }}
        doors = ["nlip"]
    """)
    theirs = [
        part("token", "Conversation_app", {"hush": 1}),
        part("token", "authentication_app", "hush-2", label="mine"),
        part("token", "trace", "hush-3"),
    ]
    parts = [
        part("structured", "JSON", ["listed", 2]),
        part("structured", "uri", "https://example.com/a"),
        part("structured", "python", "print(1)"),
        part("location", "GPS", "51.5,0.1"),
    ]
    reply = post(hub, text("Hello", *theirs, *parts))
    assert tokens(reply)[1:] == theirs
    data = {p.label: p.content for p in reply.submessages if p.format == "structured"}
    assert data["list"] == {"value": [1, 2]}
    assert data["result"] == {"text": "Hello\nprint(1)"}
    assert reply.content.startswith("[1,2]")

    [seen] = hub.lines("seen")
    for expected in ("['listed', 2]", "https://example.com/a", "text/x-python", "51.5,0.1"):
        assert expected in seen
    assert "hush" not in seen
    second = post(hub, text("Again", theirs[0]))
    assert hub.task(facts(second)["task"])["thread"] == hub.task(facts(reply)["task"])["thread"]
    minted = post(hub, text("Anew")).extract_conversation_token()
    assert minted not in hub.lines("seen")[0]


def test_a_file_comes_back_byte_for_byte(hub):
    scripted(hub, 'cp "$PARLOR_IN/cat.png" "$PARLOR_OUT/copy.png"')
    picture = random.Random(1).randbytes(100_000)
    unpadded = base64.encodebytes(picture).decode().rstrip("=\n")
    reply = post(hub, text("Copy it.", part("image", "png", unpadded, label="cat.png")))
    copy = reply.find_labeled_submessage("copy.png")
    assert (copy.format, copy.subformat) == ("binary", "image/png")
    assert base64.b64decode(copy.content, validate=True) == picture


def test_loose_spellings_mean_the_same(hub):
    hub.start(DEMO)
    for body in [
        {"MessageType": "Request", "Format": "TEXT", "Subformat": "en-US", "Content": TEXT},
        {"format": "text", "content": TEXT, "metadata": {"unknown": 1}},
        text(TEXT) | {"messagetype": None, "label": None, "submessages": None},
        text(TEXT, part("token", "conversation", "")),
        part("token", "conversation_x", "t", SubMessages=[part("text", "plain", TEXT)]),
        part("binary", "generic/.txt", base64.b64encode(TEXT.encode()).decode()),
        b"\xef\xbb\xbf" + json.dumps(text(TEXT)).encode(),
    ]:
        reply = post(hub, body)
        assert (reply.format, reply.subformat, reply.content) == ("text", "english", QUESTION)
        assert reply.extract_conversation_token()


def test_control_messages_are_answered_as_control_and_reach_no_agent(hub):
    chat = Chat(hub.start(DEMO))
    task = facts(chat.say(TEXT))["task"]
    control = NLIP_Factory.create_control("Where can I upload?")
    control.add_conversation_token(chat.token)
    reply = post(hub, control.to_dict())
    assert reply.is_control_msg()
    assert reply.extract_conversation_token() == chat.token
    flagged = httpx.post(f"{hub.url}/nlip", json=text("Policy?") | {"control": True}).json()
    assert (flagged["messagetype"], flagged["control"]) == ("control", True)
    assert [(each["id"], each["state"]) for each in hub.json("board")] == [(task, "waiting")]


def test_a_forwarded_request_needs_a_key_unless_the_agent_is_anonymous(hub):
    hub.start(DEMO + '[agents.open]\nkind = "demo"\ndoors = ["nlip"]\nanonymous = true')
    forwarded = {"Forwarded": "for=203.0.113.9"}
    private = {"path": "/agents/summarizer/nlip", "headers": forwarded}
    post(hub, text(TEXT), 401, **private)
    post(hub, text(TEXT, part("token", "authentication", "wrong")), 401, **private)
    for spelling in ("authentication", "Authorization"):
        reply = post(hub, text(TEXT, part("token", spelling, hub.token)), **private)
        assert hub.task(facts(reply)["task"])["caller"]["name"] == "owner"
        assert hub.token not in reply.to_json()
    assert post(hub, text(TEXT), path="/agents/open/nlip", headers=forwarded).content == QUESTION
    assert "/agents/open/nlip" in post(hub, text(TEXT), 404).content


def test_a_stranger_sees_no_logs_errors_or_other_conversations(hub):
    scripted(hub, 'echo secret-log >&2\n[ "$(cat)" = wait ] || exit 9\nparlor ask go "Secret?"')
    owners = Chat(hub, "shared").say("wait", headers={"Authorization": f"Bearer {hub.token}"})
    task = hub.task(facts(owners)["task"])
    for token in ("shared", task["thread"]):
        failed = Chat(hub, token).say("yes", status=500)
        assert (failed.content, facts(failed)["state"]) == ("The task failed.", "failed")
        assert "secret" not in failed.to_json().lower()
    Chat(hub, f"shared~{task['id']}").say("yes", status=404)
    assert hub.task(task["id"])["state"] == "waiting"


def test_bad_messages_get_nlip_errors_and_store_nothing(hub):
    hub.start(DEMO, server='max_body = "64KiB"')
    for body, status, words in [
        (b'{"format": "text",', 400, "broken"),
        (b"[]", 400, "an object"),
        (b'{"content":' + b"[" * 30_000, 400, "limit of 64"),
        (b" " * 5_000_000, 413, "64 KiB"),
        (b'{"format": "text", "content": "a", "Content": "b"}', 400, "`content` is given twice"),
        ({"content": "a"}, 400, "`format` is missing"),
        ({"format": "text"}, 400, "`content` is missing"),
        ({"format": "binary", "content": "AA"}, 400, "`subformat` is missing"),
        (part("smell", "rose", "a"), 400, "`smell`"),
        (text(" "), 400, "empty"),
        (text("a") | {"submessages": "b"}, 400, "`submessages`"),
        (text("a", text("b", text("c"))), 400, "of its own"),
        (text("a", *[{}] * 1001), 400, "limit is 1000"),
        (text("a", *[part("token", "t", "t")] * 17), 400, "limit of 16"),
        (text("a", part("token", "t", "t" * 9000)), 400, "8192 bytes"),
    ]:
        assert words in post(hub, body, status).content
    token = part("token", "trace", "t1")
    refused = post(hub, text("a", part("binary", "image/png", "*"), token), 400)
    assert "`submessages[0]`" in refused.content
    assert tokens(refused) == [token]
    assert "`summarizer`" in post(hub, text("a"), 404, "/agents/sumarizer/nlip").content
    wrong = httpx.get(f"{hub.url}/nlip")
    assert (wrong.status_code, wrong.json()["messagetype"]) == (405, "error")
    assert hub.json("board") == []
