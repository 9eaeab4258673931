"""The AMTP gateway, driven with plain HTTP."""

# ruff: noqa: F811

import hashlib
import uuid
from concurrent.futures import ThreadPoolExecutor

from access import AFAR, make_key
from amtp_peers import Sender, gateway, refusal  # noqa: F401
from harness import until
from kept_fleet import stored
from shell_agents import start_script

HOME = 'domain = "home.test"'
DOOR = 'doors = ["amtp"]\n'
OTHERS = """
[agents.second]
kind = "worker"
doors = ["amtp"]
skills = ["painting"]
anonymous = true

[agents.private]
kind = "worker"
"""
PAINTER = """
style=$(parlor ask style "Ink or oil?" --choice ink --choice oil) || exit
printf '%s in %s' "$(cat)" "$style"
"""


def start(hub, script="cat", more="", server=""):
    return start_script(hub, script, DOOR + OTHERS + more, f"{HOME}\n{server}")


def peer(gateway, keys=""):
    return f'[peers.partner]\ndomain = "partner.test"\nurl = "{gateway.url}"\n{keys}\n'


def test_a_question_and_a_result_come_to_the_inbox_and_replies_continue(hub):
    me = Sender(start(hub, PAINTER))
    first = me.send(payload={"text": "A cat"}, subject="Portrait")
    question = me.take()
    assert (question["in_reply_to"], question["subject"]) == (first, "Re: Portrait")
    assert (question["sender"], question["recipients"]) == ("script@home.test", [me.address])
    asked = {"text": "Ink or oil?", "choices": ["ink", "oil"], "status": "input_required"}
    assert question["payload"] == asked
    assert [uuid.UUID(question[it]).version for it in ("message_id", "idempotency_key")] == [7, 4]

    hub.kill()
    me = Sender(hub.start())
    to_question = {"in_reply_to": question["message_id"]}
    assert refusal(me.post(payload="chalk", **to_question)) == (400, "SCHEMA_VALIDATION_FAILED")
    answer = me.send(payload="oil", idempotency_key="answer", **to_question)
    assert me.send(payload="oil", idempotency_key="answer", **to_question) == answer
    assert refusal(me.post(payload="ink", **to_question)) == (409, "QUESTION_CLOSED")
    result = until(lambda: [it for it in me.inbox() if it["in_reply_to"] == answer])[0]
    assert result["payload"] == {"text": "A cat in oil", "status": "completed"}

    me.send(payload="A dog", in_reply_to=result["message_id"])
    Sender(hub, "other@client.test").send(payload="A cow", in_reply_to=result["message_id"])
    cow, dog, cat = (task["thread"] for task in hub.json("board"))
    assert dog == cat != cow
    assert hub.json("audit")[0]["actor"]["via"] == "amtp"


def test_one_mail_is_one_task_for_each_recipient_however_it_is_repeated(hub):
    me = Sender(start(hub))
    with ThreadPoolExecutor(6) as pool:
        ids = set(pool.map(lambda n: me.send(payload=f"Try {n}", idempotency_key="k"), range(6)))
    # As the reference gateway forwards: one request for each recipient, with blanks for the unset.
    blanks = {"subject": "", "schema": "", "in_reply_to": "", "headers": None, "attachments": None}
    (id,) = ids
    me.send("Second@HOME.test", message_id=id, idempotency_key="k", coordination=None, **blanks)
    Sender(hub, "other@client.test").send(idempotency_key="k")
    assert [task["agent"] for task in hub.json("board")] == ["script", "second", "script"]

    status = me.http.get(f"/messages/{id}/status").json()
    assert status["status"] == "delivered" and status == me.http.get(f"/messages/{id}").json()
    assert [it["address"] for it in status["recipients"]] == [
        "script@home.test",
        "second@home.test",
    ]

    def listed(**query):
        page = me.http.get("/messages", params=query).json()
        return [it["recipients"][0]["address"].split("@")[0] for it in page["messages"]]

    assert listed(sender=me.address) == ["second", "script"]
    assert listed(offset=1, limit=1) == listed(recipient="second@home.test") == ["second"]
    assert listed(status="failed") == listed(since="2999-01-01T00:00:00Z") == []


def test_bad_mail_is_refused_by_field_and_nothing_is_relayed(hub, gateway):
    me = Sender(start(hub, more=peer(gateway), server='max_body = "8KiB"'))
    form = (400, "INVALID_MESSAGE_FORMAT")
    for change, expected, names in [
        ({"version": "2.0"}, (400, "UNSUPPORTED_VERSION"), "version"),
        ({"sender": "nobody"}, form, "sender"),
        ({"sender": None}, form, "sender"),
        ({"recipients": []}, (400, "INVALID_RECIPIENT"), "recipients"),
        ({"recipients": ["a@b c"]}, (400, "INVALID_RECIPIENT"), "recipients"),
        ({"recipients": ["a@home.test"] * 101}, form, "100 `recipients`"),
        ({"payload": None}, form, "payload"),
        ({"payload": "x" * 9000}, (413, "MESSAGE_TOO_LARGE"), "8 KiB"),
        ({"message_id": 7}, form, "message_id"),
        ({"idempotency_key": "k" * 201}, form, "idempotency_key"),
        ({"headers": []}, form, "headers"),
        ({"attachments": [{"url": "file:///x"}]}, form, "url"),
        ({"to": "private@home.test"}, (404, "AGENT_UNKNOWN"), "private"),
        ({"to": "anyone@partner.test"}, (400, "RECIPIENT_NOT_FOUND"), "relays none"),
    ]:
        response = me.post(**change)
        assert refusal(response) == expected and names in response.json()["error"]["message"]
    for body in (b"", b"{", b"[]"):
        assert refusal(me.http.post("/messages", content=body)) == form
    assert refusal(me.http.get("/messages?limit=many")) == form
    assert hub.json("board") == [] and gateway.heard == []

    mixed = me.post(recipients=["script@home.test", "x@home.test", "SCRIPT@home.test"]).json()
    assert [it["status"] for it in mixed["recipients"]] == ["delivered", "failed"]
    assert len(hub.json("board")) == 1


def test_a_peers_key_and_its_domain_go_only_together(hub, gateway):
    start(hub, more=peer(gateway, 'api_key = "theirs"'))
    partner, outsider = make_key(hub, "partner"), make_key(hub, "outsider")
    denied = "AUTHENTICATION_FAILED"
    for key in (None, outsider):
        assert refusal(Sender(hub, "a@partner.test", key).post()) == (401, denied)
    assert refusal(Sender(hub, "a@else.test", partner).post()) == (403, denied)
    assert hub.json("board") == []

    gateway.script = [(503, {}), (None, None)]
    sender = Sender(hub, "a@Partner.test", partner, AFAR)
    id = sender.send(headers={"Reply-To": "b@partner.test"}, coordination={"type": "parallel"})
    reply = gateway.mail(2)
    assert [mail | {"http": 0} for mail in gateway.heard] == [reply | {"http": 0}] * 3
    assert (reply["in_reply_to"], reply["recipients"]) == (id, ["b@partner.test"])
    assert reply["response_type"] == "workflow_response"
    assert (reply["http"]["Authorization"], reply["http"]["X-AMTP-Version"]) == (
        "Bearer theirs",
        "1.0",
    )

    gateway.script = [(400, {"error": {"message": "No thanks, theirs."}})]
    sender.send(headers={"reply-to": "victim@else.test"})
    assert gateway.mail(3)["recipients"] == ["a@partner.test"]
    task = hub.json("board")[0]["id"]
    until(lambda: "No thanks, [secret]" in hub.run("show", task).stdout)


def test_each_caller_sees_only_its_own_mail(hub):
    start(hub)
    mine, theirs = (Sender(hub, key=make_key(hub, name), headers=AFAR) for name in ("a", "b"))
    ids = [mine.send(payload=text) for text in ("one", "two", "three")]
    until(lambda: len(mine.inbox()) == 3)
    page = mine.http.get(f"/inbox/{mine.address}", params={"limit": 1, "offset": 1}).json()
    assert (page["messages"], page["has_more"]) == (mine.inbox()[1:2], True)
    assert mine.inbox(since="2999-01-01T00:00:00Z") == []

    reply = f"/inbox/{mine.address}/{mine.inbox()[0]['message_id']}"
    assert theirs.inbox() == theirs.http.get("/messages").json()["messages"] == []
    assert theirs.http.delete(reply).status_code == 404
    assert theirs.http.get(f"/messages/{ids[0]}/status").status_code == 404
    assert [mine.http.delete(reply).status_code for _ in range(2)] == [200, 404]

    nobody = Sender(hub, headers=AFAR)
    assert nobody.post().status_code == 401
    id = nobody.send("second@home.test")
    for path in (f"/inbox/{nobody.address}", "/messages", f"/messages/{id}"):
        assert nobody.http.get(path).status_code == 401

    def found(sender, **query):
        agents = sender.http.get("/discovery/agents", params=query).json()["agents"]
        return [agent["address"] for agent in agents]

    assert found(mine) == ["script@home.test", "second@home.test"]
    assert found(nobody) == found(mine, capability="painting") == ["second@home.test"]
    assert found(mine, address="private@home.test") == []


def test_send_and_forget_and_failures(hub):
    script = 'text=$(cat); [ "$text" = fail ] && echo Zyzzyva >&2 && exit 1; echo "$text"'
    me = Sender(start(hub, script + '; [ "$text" != big ] || yes | head -c 3200000'))
    me.send(headers={"no-reply": True})
    hub.reach(hub.json("board")[0]["id"], "completed")
    id = me.send(payload="fail")
    failure = me.take()
    assert (failure["in_reply_to"], failure["headers"]["task-state"]) == (id, "failed")
    assert "Zyzzyva" not in str(failure)
    me.send(payload="big")
    assert "limit of 3 MiB" in me.take()["payload"]["text"]
    assert me.inbox() == []


def test_automatic_repliers_cannot_loop(hub):
    me = Sender(start(hub))
    for mark in (
        {"headers": {"Auto-Submitted": "auto-replied"}},
        {"response_type": "workflow_response"},
    ):
        assert refusal(me.post(**mark)) == (400, "LOOP_DETECTED")
    assert me.post(payload={"message_type": "delivery_failure"}).status_code == 404
    assert hub.json("board") == []
    response = me.post()
    while response.status_code == 202:
        response = me.post(in_reply_to=me.take()["message_id"])
    assert refusal(response) == (400, "LOOP_DETECTED") and len(hub.json("board")) == 51


def test_only_a_peers_attachments_are_fetched_and_they_are_checked(hub, gateway):
    script = 'cp "$PARLOR_IN"/*.bin "$PARLOR_OUT/back.bin" || echo none'
    start(hub, script, peer(gateway))
    content = gateway.files["/a"] = bytes(range(256)) * 400
    file = {"filename": "../a.bin", "size": len(content), "url": f"{gateway.url}/a"}
    file["hash"] = f"sha256:{hashlib.sha256(content).hexdigest()}"
    me, partner = Sender(hub), Sender(hub, "a@partner.test", make_key(hub, "partner"))
    me.send(attachments=[file])
    (link,) = me.take()["attachments"]
    assert me.http.get(link["url"]).text.strip() == file["url"]
    elsewhere = partner.post(
        attachments=[file | {"url": file["url"].replace("127.0.0.1", "localhost")}]
    )
    assert "private address" in elsewhere.text and gateway.fetched == []
    for wrong in ({"hash": "sha256:00"}, {"size": 5}, {"url": f"{gateway.url}/gone"}):
        assert refusal(partner.post(attachments=[file | wrong])) == (400, "INVALID_MESSAGE_FORMAT")

    partner.send(payload="Zyzzyva", attachments=[file])
    (back,) = gateway.mail(0)["attachments"]
    assert (back["filename"], back["hash"], back["size"]) == (
        "back.bin",
        file["hash"],
        file["size"],
    )
    assert me.http.get(back["url"], headers=AFAR).content == content

    for task in hub.json("board"):
        hub.run("erase", "--thread", task["thread"])
    assert me.http.get(back["url"]).status_code == 404
    left = stored(hub)
    assert not any(word in left for word in (b"Zyzzyva", b"client.test", b"partner.test", content))
