"""What only the WebSocket binding, or only the AMQP binding, does."""

import json
import socket
import struct

import cbor2
import pytest
from access import AFAR, bearer, make_key
from harness import DEMO, PATIENCE, until
from nlip_peers import (
    COPIES,
    DOOR,
    QUESTION,
    SLOW,
    TEXT,
    Amqp,
    Chat,
    Http,
    Rhea,
    Socket,
    as_bytes,
    as_json,
    control,
    facts,
    labelled,
    part,
    text,
    tokens,
    with_amqp,
)
from pki import Ca, start_with_tls
from shell_agents import start_script
from websockets.exceptions import ConnectionClosed, InvalidStatus

pytestmark = pytest.mark.usefixtures("on_sqlite")

PUBLIC = 'public_url = "https://fleet.example"\n'


def test_a_socket_replies_in_order_and_in_the_kind_of_frame_that_it_was_sent(hub):
    line = Socket(hub.start(DEMO))
    for number in range(50):
        message = control("push off", part("token", "trace", number))
        line.socket.send(json.dumps(message) if number % 2 else cbor2.dumps(message))
    for number in range(50):
        assert tokens(line.receive())[0]["content"] == number
        assert line.was_text == bool(number % 2)

    assert "CBOR" in line.send(b"\xff not CBOR", 400)["content"]
    assert line.was_text
    line.send({"format": "text"}, 400)
    assert not line.was_text
    whole = cbor2.dumps(text(TEXT), indefinite_containers=True)
    line.socket.send([whole[:9], whole[9:]])
    assert line.receive()["content"] == QUESTION


def test_cbor_that_json_has_no_place_for_reaches_the_agent_as_json(hub):
    line = Socket(start_script(hub, "true", DOOR))
    content = {1: b"abc", "when": cbor2.CBORTag(0, "2026-01-01T00:00:00Z"), "no": cbor2.undefined}
    reply = line.send(text(TEXT.encode(), part("structured", "json", content)))
    [submitted] = hub.events(facts(reply)["task"], "submitted")
    assert submitted["parts"] == [
        {"text": TEXT},
        {"data": {"1": "YWJj", "when": "2026-01-01T00:00:00Z", "no": None}},
    ]
    assert "`content`" in line.send(text(b"\xff\xfe"), 400)["content"]
    assert "values" in line.send(part("structured", "json", [0] * (1 << 20)), 400)["content"]


def test_a_socket_that_asked_is_pushed_progress_questions_and_results(hub):
    script = "until [ -e start ]; do sleep 0.05; done" + SLOW
    line, quiet = Socket(start_script(hub, script, DOOR)), Socket(hub, wait=0)
    assert facts(Http(hub).send(control("push"))) == {"push": False}
    assert facts(line.send(control("push"))) == {"push": True}
    chat, trace = Chat(line), part("token", "trace", "t")
    task = facts(chat.say("Paint.", trace))["task"]
    unpushed = facts(quiet.send(text("Paint quietly.")))["task"]

    hub.write("start", "")
    progress = line.receive()
    assert (facts(progress)["text"], facts(progress)["pushed"]) == ("Mixing", True)
    assert trace in tokens(progress)
    hub.write("gate", "")
    assert chat.hear(line.receive())["content"] == "Which colour?"
    assert facts(chat.say("red")) == {"task": task, "state": "working", "passed_on": True}
    hub.write("second-gate", "")
    assert chat.hear(line.receive())["content"].strip() == "painted red"
    assert not line.was_text

    hub.reach(unpushed, "question")
    for each in (line, quiet):
        assert facts(each.send(control("push off"))) == {"push": False}


def test_a_socket_answers_pings_while_it_waits_and_says_why_it_closes(hub):
    start_script(hub, SLOW, DOOR, 'drain = "0s"')
    with pytest.raises(InvalidStatus, match="401"):
        Socket(hub, headers=bearer("parlor_wrong"))
    revoked = Socket(hub, headers=AFAR | bearer(make_key(hub, "vendor", agents=["script"])))
    hub.run("key", "revoke", "vendor")
    assert facts(revoked.receive())["status"] == 403
    with pytest.raises(ConnectionClosed, match="1008"):
        revoked.receive()

    line = Socket(hub)
    line.socket.send(cbor2.dumps(text("Paint.")))
    until(lambda: hub.json("board"))
    assert line.socket.ping().wait(PATIENCE)
    hub.stop()
    assert facts(line.receive())["state"] == "working"
    assert "stopping" in line.receive()["content"]
    with pytest.raises(ConnectionClosed, match="1001"):
        line.receive()


def test_amqp_replies_are_addressed_and_correlated(hub):
    receivers = [{"source": {"dynamic": True}}, {"source": "audit"}]
    line = Amqp(hub.start(DEMO, with_amqp(hub)), receivers=receivers, target=None)
    for to, correlation in [("nlip", "one"), ("summarizer", 2), ("/agents/summarizer/nlip", "3")]:
        line.post(text(TEXT), to=to, correlation_id=correlation)
        assert line.outcome()["content"] == QUESTION
        assert (line.last["correlation_id"], line.last["to"]) == (correlation, line.address)

    both = {"nlip-reply-application/cbor": "audit", "nlip-reply-application/json": line.address}
    line.post(text(TEXT), reply_to="overridden", application_properties=both)
    line.expect("accepted")
    heard = {(line.receive()["content"], line.last["to"], line.last["content_type"]) for _ in both}
    assert heard == {
        (QUESTION, "audit", "application/cbor"),
        (QUESTION, line.address, "application/json"),
    }


def test_amqp_takes_the_bodies_that_libraries_make(hub):
    line, whole = Amqp(start_script(hub, "true", DOOR, with_amqp(hub))), as_json(text(TEXT))
    line.post([whole[:10], whole[10:]])
    line.outcome()
    line.post(cbor2.dumps(text(TEXT)), content_type=None)
    line.outcome()
    assert line.last["content_type"] == "application/cbor"
    for body in (text(TEXT, part("structured", "json", {"n": [1, -2, 0.5]})), whole.decode()):
        line.command(body=body, reply_to=line.address)
        line.outcome()
    assert [task["state"] for task in hub.json("board")] == ["completed"] * 4

    deep = "x"
    for _ in range(63):
        deep = {"a": deep}
    line.command(body=part("structured", "json", deep), reply_to=line.address)
    assert facts(line.outcome())["state"] == "completed"
    for fields, words in [
        ({"body": part("structured", "json", [deep])}, "limit of 64"),
        ({"body": 7}, "`amqp-value`"),
        ({"body": None}, "no body"),
        ({"body": whole.decode(), "content_type": "text/xml"}, "`content-type`"),
        ({"body": whole.decode(), "user_id": "somebody"}, "`user-id`"),
    ]:
        line.command(reply_to=line.address, **fields)
        refusal = line.outcome()
        assert (refusal["messagetype"], words in refusal["content"]) == ("error", True), refusal
    assert len(hub.json("board")) == 5


def test_an_amqp_message_that_cannot_be_answered_is_settled_with_the_outcome(hub):
    line = Amqp(hub.start(DEMO, with_amqp(hub)))
    for message, properties, words in [
        (text(TEXT), {"reply_to": "elsewhere"}, "`reply-to`"),
        (text(TEXT), {"application_properties": {"nlip-reply-text/plain": "x"}}, "text/plain"),
        ({"content": "a"}, {"reply_to": None}, "`format` is missing"),
    ]:
        line.post(message, **properties)
        assert words in line.expect("rejected")["description"]
    assert hub.json("board") == []
    line.post(text(TEXT), reply_to=None)
    line.expect("accepted")
    hub.kill()
    assert len(hub.start().json("board")) == 1


def test_amqp_keeps_to_the_receivers_credit_window_and_sizes(hub):
    start_script(hub, COPIES, DOOR, with_amqp(hub))
    receiver = {"source": {"dynamic": True}, "credit_window": 0, "max_message_size": 2_000_000}
    line = Amqp(hub, receivers=[receiver], max_frame_size=512, idle_time_out=5_000)
    for number in range(40):
        line.post(control("push"), correlation_id=number + 1)
    for _ in range(40):
        line.expect("accepted")
    line.command(credit=41, drain=True)
    assert {line.expect("message")["correlation_id"] for _ in range(40)} == set(range(1, 41))
    line.expect("drained")

    line.command(credit=2)
    data = bytes(range(256)) * 1_000
    reply = line.send(text("Copy it.", part("binary", "generic/.bin", data, label="a.bin")))
    assert as_bytes(labelled(reply, "a.bin")["content"]) == data
    large = text("Copy it.", part("binary", "generic/.bin", data * 8))
    assert "2000000 bytes" in line.send(large, 413)["content"]


def test_amqp_callers_log_in_with_sasl_over_tls(hub):
    clients = Ca(hub.folder, "clients")
    config = f"""{DEMO}
        [auth.partners]
        kind = "mtls"
        ca = "clients.pem"
    """
    ca = start_with_tls(hub, config, with_amqp(hub) + PUBLIC)
    tls = {"transport": "tls", "ca": ca.path, "servername": "localhost"}
    key = make_key(hub, "vendor", agents=["summarizer"])

    def caller(line, *parts):
        return hub.task(facts(line.send(text(TEXT, *parts)))["task"])["caller"]["name"]

    nameless = Amqp(hub, username="anonymous", **tls)
    nameless.send(text(TEXT), 401)
    assert caller(nameless, part("token", "authentication", key)) == "vendor"
    cert, secret = clients.issue("partner")
    assert "partner" in caller(Amqp(hub, cert=cert, key=secret, enable_sasl_external=True, **tls))

    wrong = Rhea(hub, "call", port=hub.amqp, username="vendor", password="parlor_wrong", **tls)
    assert wrong.expect("closed")["condition"] == "amqp:unauthorized-access"
    Rhea(hub, "call", port=hub.amqp).expect("closed")

    line = Amqp(hub, username="vendor", password=key, **tls)
    assert caller(line) == "vendor"
    line.post(text(TEXT), user_id="vendor")
    assert line.outcome()["content"] == QUESTION
    hub.run("key", "revoke", "vendor")
    assert line.expect("closed")["condition"] == "amqp:unauthorized-access"
    assert key not in hub.log()


def test_broken_amqp_frames_end_only_their_own_connection(hub):
    line = Amqp(hub.start(DEMO, with_amqp(hub)))
    plain, sasl = b"AMQP\0\1\0\0", b"AMQP\3\1\0\0"

    def frame(body, kind=0):
        return struct.pack(">IBBH", len(body) + 8, 2, kind, 0) + body

    opened = plain + frame(b"\0\x53\x10\xc0\x04\x01\xa1\x01x")
    for sent, words in [
        (b"GET / HTTP/1.1\r\n\r\n", sasl),
        (b"AMQP\0\0\x09\1", sasl),
        (sasl + frame(bytes(60_000), 1), b"PLAIN"),
        (plain + frame(bytes(60_000)), b"limit of 64"),
        (plain + b"\xff\xff\xff\xff\2\0\0\0", b"65536 bytes"),
        (opened + b"\0\0\0\4\2\0\0\0", b"header is wrong"),
        (opened + frame(b"\0\x53\x14\xc0\x02\x01\x43"), b"has no session"),
    ]:
        with socket.create_connection(("127.0.0.1", hub.amqp), PATIENCE) as raw:
            raw.sendall(sent)
            assert words in raw.makefile("rb").read()
    assert line.send(text(TEXT))["content"] == QUESTION


def test_amqp_is_not_served_in_the_clear_beyond_this_machine(hub):
    hub.configure(DEMO, PUBLIC + 'amqp_listen = "0.0.0.0:5672"')
    assert "`tls`" in hub.run("check", status=2).stderr
    hub.start(DEMO, with_amqp(hub))
    assert f"amqp://127.0.0.1:{hub.amqp}" in until(lambda: "amqp" in hub.log() and hub.log())
    hub.configure(DEMO)
    assert "`amqp_listen` needs a restart" in "".join(hub.json("reload")["changes"])
