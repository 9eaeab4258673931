"""`kind = "amtp"`: between two real hubs, and against a gateway that misbehaves."""

# ruff: noqa: F811

import random

import pytest
from access import AFAR, TEXT, make_key
from amtp_peers import Sender, far, gateway, names  # noqa: F401
from harness import DEMO, until

LOOPBACK = 'allow_private = ["127.0.0.1"]'


def mailing(address, keys="", name="vendor"):
    return f'[agents.{name}]\nkind = "amtp"\naddress = "{address}"\n{keys}\n'


def link(names, near, near_agents, far, far_agents):
    """Starts near.test and far.test, which find each other in DNS and hold each other's keys."""
    hubs = {"near": (near, near_agents, "far"), "far": (far, far_agents, "near")}
    keys = {other: make_key(hub.start(DEMO), other) for hub, _, other in hubs.values()}
    for name, (hub, agents, other) in hubs.items():
        record = f'"v=amtp1;gateway=" "{hub.url}/amtp;auth=apikey"'
        names.records[f"{name}.test"] = ['"v=spf1 -all"', record]
        peer = f'[peers.{other}]\ndomain = "{other}.test"\napi_key = "{keys[name]}"\n'
        hub.configure(peer + agents, f'domain = "{name}.test"\n{names.key}\n{LOOPBACK}')
        hub.run("reload")


def waits_for(hub, task, words):
    until(lambda: words in hub.task(task).get("reason", {}).get("text", ""), words)


def test_the_hand_off_by_mail_outlives_both_hubs_and_makes_one_task(hub, far, names):
    summarizer = '[agents.summarizer]\nkind = "demo"\ndoors = ["amtp"]'
    link(names, hub, mailing("summarizer@far.test"), far, summarizer)
    assert "warning" not in hub.run("check").stderr
    far.stop()
    assert "mail cannot go to far.test" in hub.run("check").stderr
    hub.write("report.txt", TEXT)
    task = hub.run("send", "vendor", "--file", "report.txt", "--detach").stdout.strip()
    waits_for(hub, task, "far.test to take its mail")
    until(lambda: "cannot be reached" in " ".join(hub.run("why", task).stdout.split()))
    hub.kill()
    far.start()
    hub.start()

    assert hub.reach(task, "question")["questions"][0]["text"] == "Short or long summary?"
    far.kill()
    hub.answer(task, "short")
    waits_for(hub, task, "far.test to take its mail")
    far.start()
    done = hub.reach(task, "completed")
    (theirs,) = far.json("board")
    assert done["text"] == far.task(theirs["id"])["text"] and "Cats purr." in done["text"]
    assert theirs["caller"] == {"kind": "stranger", "name": "near", "via": "amtp"}
    assert len(hub.json("board")) == 1

    hub.reach(hub.send("vendor", TEXT, thread=done["thread"]), "question")
    assert [task["thread"] for task in far.json("board")] == [theirs["thread"]] * 2


def test_files_data_failures_and_answers_given_over_there(hub, far, names):
    far.write(
        "agent.sh",
        """
        #!/bin/sh
        case $(cat) in
        copy) cp "$PARLOR_IN/big" "$PARLOR_IN/small" "$PARLOR_OUT" ;;
        ask) parlor ask n "How many?" --schema '{"type": "integer"}' ;;
        *) exit 1 ;;
        esac
        """,
    )
    script = '[agents.script]\nkind = "command"\ncommand = ["./agent.sh"]\ndoors = ["amtp"]'
    agents = mailing("script@far.test") + mailing("nobody@far.test", name="lost")
    link(names, hub, agents + mailing("script@far.test", "reply = false", "told"), far, script)

    files = {"big": random.Random(1).randbytes(300_000), "small": b"\0\xff"}
    blobs = {name: hub.http.post("/blobs", content=it).json() for name, it in files.items()}
    task = hub.send("vendor", "copy", parts=[{"name": n, "blob": it} for n, it in blobs.items()])
    parts = hub.reach(task, "completed")["artifacts"][0]["parts"]
    assert {part["name"]: part["blob"] for part in parts} == blobs

    task = hub.send("vendor", "ask")
    assert hub.reach(task, "question")["questions"][0]["schema"] == {"type": "integer"}
    hub.answer(task, "7")
    assert hub.reach(task, "completed")["text"].strip() == "7"

    task = hub.send("vendor", "ask")
    hub.reach(task, "question")
    far.answer(far.json("inbox")[0]["id"], "8")
    hub.answer(task, "9")
    assert hub.reach(task, "completed")["text"].strip() == "8"

    assert hub.reach(hub.send("vendor", "fail"), "failed")["error"]["code"] == "remote_failed"
    lost = hub.reach(hub.send("lost", "copy"), "failed")["error"]
    assert lost["code"] == "undeliverable" and "No agent named `nobody`" in lost["message"]
    assert (
        hub.reach(hub.send("told", "ask"), "completed")["message"]
        == "Delivered to script@far.test."
    )
    far.reach(far.json("board")[0]["id"], "question")


def test_two_fleets_that_hand_work_back_and_forth_stop(hub, far, names):
    hub.write("lead.sh", '#!/bin/sh\nparlor call on vendor "$(cat)"')
    lead = '[agents.lead]\nkind = "command"\ncommand = ["./lead.sh"]\ncalls = ["vendor"]\n'
    near_agents = f'{lead}doors = ["amtp"]\n{mailing("vendor@far.test")}'
    link(names, hub, near_agents, far, mailing("lead@near.test", 'doors = ["amtp"]'))
    hub.reach(hub.send("lead", "Round and round."), "failed")
    assert len(far.json("board")) == 4
    assert "more than 8 times" in hub.json("board")[0]["error"]["message"]


@pytest.fixture
def sender(hub, gateway):
    """The hub mails a gateway that sends no key, as the reference one does."""
    peer = f'[peers.far]\ndomain = "far.test"\nurl = "{gateway.url}"\nanonymous = true\n'
    hasty = mailing("a@far.test", 'patience = "1s"', "hasty")
    hub.start(peer + mailing("a@far.test") + hasty, 'domain = "near.test"')
    return Sender(hub, "a@far.test", headers=AFAR)


def test_a_mail_whose_fate_is_unknown_is_sent_again_unchanged(hub, gateway, sender):
    gateway.script = [(None, None), (429, {})]
    task = hub.send("vendor", "Hello.", parts=[{"data": {"n": 1}}])
    mail = gateway.mail(2)
    assert [it | {"http": 0} for it in gateway.heard] == [mail | {"http": 0}] * 3
    assert mail["payload"] == {"text": "Hello.", "data": {"n": 1}}
    waits_for(hub, task, "a reply from a@far.test")

    reply = {"to": mail["sender"], "in_reply_to": mail["message_id"], "payload": {"total": 3}}
    assert Sender(hub, "a@else.test", headers=AFAR).post(**reply).status_code == 404
    assert sender.post(**reply | {"in_reply_to": "guess"}).status_code == 404
    sender.send(**reply, idempotency_key="k")
    assert hub.reach(task, "completed")["artifacts"][0]["parts"] == [{"data": {"total": 3}}]
    sender.send(**reply, idempotency_key="k")
    assert len(hub.json("board")) == 1


def test_every_other_way_in_which_a_mail_ends(hub, gateway, sender):
    def fault(task):
        error = hub.reach(task, "failed")["error"]
        return f"{error['code']}: {error['message']}"

    task = hub.send("vendor", "Hello.")
    report = {"message_type": "delivery_failure", "error_message": "Mailbox on fire"}
    report["original_message_id"] = gateway.mail(0)["message_id"]
    assert sender.http.post("/messages", json=report).status_code == 202
    assert "Mailbox on fire" in fault(task)

    gateway.script = [(200, {"payload": "At once."})]
    retry = hub.post(f"/tasks/{task}/retry")["id"]
    assert hub.reach(retry, "completed")["text"] == "At once."
    gateway.script = [(202, {"recipients": [{"status": "failed", "error_message": "Who?"}]})]
    assert fault(hub.send("vendor", "Hello.")).endswith("Who?")
    assert fault(hub.send("hasty", "Hello.")).startswith("no_reply")
    gateway.script = [(503, {})] * 9
    assert "503 Service Unavailable, after" in fault(hub.send("hasty", "Hello."))


def test_what_dns_says_is_not_trusted(hub, gateway, names):
    port = gateway.server_port
    names.records = {
        "plain.test": [f'"v=amtp1;gateway=http://127.0.0.1:{port}"'],
        "number.test": [f'"v=amtp1;gateway=https://127.0.0.1:{port}"'],
        "name.test": [f'"v=amtp1;gateway=https://localhost:{port}"'],
        "keyed.test": [f'"v=amtp1;gateway=https://localhost:{port}"'],
        "broken.test": None,
    }
    says = {"plain": "does not use TLS", "number": "private address", "name": "private address"}
    says |= {"keyed": "is not given its key", "absent": "has no TXT record"}
    agents = "".join(mailing(f"a@{name}.test", name=name) for name in [*says, "broken"])
    peer = '[peers.keyed]\ndomain = "keyed.test"\napi_key = "s3cret"\n'
    hub.start(peer + agents, f'domain = "near.test"\n{names.key}')
    for name, words in says.items():
        assert words in hub.reach(hub.send(name, "Hello."), "failed")["error"]["message"]
    waits_for(hub, hub.send("broken", "Hello."), "looking up _amtp.broken.test failed")
    assert gateway.heard == []

    hub.configure(agents, names.key)
    assert "Mail needs a domain" in hub.run("check", status=2).stderr
