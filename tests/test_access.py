"""Who is let in, and what each may see."""

import base64
import hashlib
import json
import time

import jwt
import pytest
from access import (
    AFAR,
    FLEET,
    TEXT,
    bearer,
    client,
    dial,
    hello,
    knock,
    make_key,
    message,
    name_of,
    rpc,
    started,
    submit,
)
from cluster import stream
from harness import PATIENCE, until
from issuer import AUDIENCE, Issuer, new_key
from pki import Ca


@pytest.fixture
def issuer():
    with Issuer() as issuer:
        yield issuer


def test_a_key_is_made_listed_and_revoked_from_the_command_line(hub):
    hub.start(FLEET)
    assert "parlor key create" in hub.run("key", "list").stderr
    made = hub.run("key", "create", "acme", "--agent", "summarizer", "--daily-cost", 2.5)
    [token] = made.stdout.splitlines()
    hub.run("key", "create", "box", "--worker", "painter", "--expires", "90d")
    acme, box = hub.json("key", "list")
    assert (acme["kind"], acme["agents"]) == ("caller", ["summarizer"])
    assert (acme["limits"], box["kind"]) == ({"daily_cost": 2.5}, "worker")
    assert "token" not in acme
    assert "serve painter" in hub.run("key", "list").stdout

    hub.stop()
    hub.start()
    assert name_of(hub, client(hub, token)) == "acme"
    assert name_of(hub, client(hub, headers={"X-API-Key": token})) == "acme"
    assert knock(client(hub, token), "painter").status_code == 403
    for path in (hub.folder / ".parlor").rglob("*"):
        assert not path.is_file() or token.encode() not in path.read_bytes(), path

    assert "Did you mean `acme`" in hub.run("key", "revoke", "acne", status=1).stderr
    hub.run("key", "revoke", "acme")
    refused = knock(client(hub, token))
    assert refused.status_code == 401
    assert refused.headers["WWW-Authenticate"] == 'Bearer error="invalid_token"'
    trail = [(it["action"], it.get("subject")) for it in hub.get("/audit")["entries"]]
    assert {("key_created", "acme"), ("key_revoked", "acme")} <= set(trail)


def test_a_key_that_cannot_be_made_says_why(hub):
    hub.start(FLEET)
    make_key(hub, "taken")
    for args, status, words in [
        (["Acme Inc"], 2, "cannot be a name"),
        (["a" * 49], 2, "cannot be a name"),
        (["owner"], 2, "the hub's own"),
        (["taken"], 1, "parlor key revoke taken"),
        (["k", "--agent", "summariser"], 1, "Did you mean `summarizer`"),
        (["k", "--worker", "summarizer"], 2, "takes no workers"),
        (["k", "--operator", "--agent", "summarizer"], 2, "cannot be used with"),
        (["k", "--operator", "--open-tasks", 1], 2, "Only a key that calls"),
        (["k", "--expires", "2001-01-01"], 2, "expired already"),
        (["k", "--daily-cost", "nan"], 2, "write an amount"),
    ]:
        assert words in hub.run("key", "create", *args, status=status).stderr
    assert [key["name"] for key in hub.get("/keys")] == ["taken"]


def test_each_scope_reaches_what_it_names(hub):
    hub.start(FLEET)
    anyone, named = (
        client(hub, make_key(hub, "anyone")),
        client(hub, make_key(hub, "named", agents=["private"])),
    )
    assert [it["name"] for it in anyone.get("/api/v1/agents").json()] == ["painter", "summarizer"]
    assert (submit(anyone).status_code, submit(anyone, "private").status_code) == (201, 404)
    assert (submit(named).status_code, submit(named, "private").status_code) == (404, 201)
    assert submit(anyone, priority=1).status_code == 403

    person = client(hub, make_key(hub, "on-call", operator=True))
    task = submit(anyone).json()["id"]
    hub.reach(task, "question")
    answered = person.post("/api/v1/answers", json={"to": task, "text": "short"}).json()
    assert answered["answer"]["by"] == {"kind": "person", "name": "on-call", "via": "api"}
    for path in ("questions", "events"):
        assert "on-call" not in anyone.get(f"/api/v1/tasks/{task}/{path}").text

    with dial(hub, make_key(hub, "box", workers=["painter"])) as socket:
        socket.send(hello("summarizer"))
        assert "may serve `painter`" in json.loads(socket.recv(PATIENCE))["error"]["message"]


def test_a_callers_key_works_with_the_command_line_and_sees_no_internals(hub):
    hub.write(
        "boss.sh",
        """
        #!/bin/sh
        echo SECRET-log >&2
        parlor progress "under way"
        parlor step SECRET-step -- true
        parlor call SECRET-call secret-helper hello || exit
        head -c 100000 /dev/zero > "$PARLOR_OUT/big.bin"
        """,
    )
    hub.write("helper.sh", '#!/bin/sh\nparlor ask SECRET-key "Which colour?"\n')
    hub.write("broken.sh", "#!/bin/sh\necho SECRET-fault >&2; exit 1\n")
    table = '[agents.{}]\nkind = "command"\ncommand = ["./{}.sh"]\n'.format
    boss = table("boss", "boss") + 'calls = ["secret-helper"]\n'
    hub.start(
        boss + table("broken", "broken") + table("secret-helper", "helper") + 'doors = ["a2a"]'
    )
    # Named like an agent, whose children must still not be taken for its own.
    token = make_key(hub, "boss", agents=["boss", "broken", "secret-helper"])
    env, caller = {"PARLOR_TOKEN": token}, client(hub, token)

    task = hub.json("send", "boss", "go", env=env, status=3)
    [question] = task["questions"]
    assert (question["text"], question["task"]) == ("Which colour?", task["id"])
    hub.run("answer", question["id"], "red", env=env)
    done = hub.run("wait", task["id"], "--out", "results", env=env)
    assert done.stdout.strip() == "red"
    assert (hub.folder / "results/big.bin").stat().st_size == 100_000
    failed = hub.json("send", "broken", "go", env=env, status=1)
    assert [it["id"] for it in hub.json("board", env=env)] == [failed["id"], task["id"]]

    for own in (task["id"], failed["id"]):
        assert "SECRET" in json.dumps(hub.events(own))
        for path in ("", "/events", "/questions", "/stream"):
            seen = caller.get(f"/api/v1/tasks/{own}{path}")
            assert seen.status_code == 200
            assert "secret" not in seen.text.lower(), seen.text
    assert "under way" in caller.get(f"/api/v1/tasks/{task['id']}/events").text
    [_, child] = hub.get(f"/tasks/{task['id']}/tree")
    assert caller.get(f"/api/v1/tasks/{child['id']}").status_code == 404
    listed = caller.post("/agents/secret-helper/", **rpc("ListTasks")).json()["result"]
    assert (listed["tasks"], listed["totalSize"]) == ([], 0)


def test_another_callers_tasks_threads_questions_and_blobs_are_not_found(hub):
    hub.start(FLEET)
    own, other = (client(hub, make_key(hub, name)) for name in ("own", "other"))
    blob = own.post("/api/v1/blobs", content=b"private").json()
    task = hub.reach(submit(own, parts=[{"blob": blob}]).json()["id"], "question")
    question = task["questions"][0]["id"]

    def alike(ask, real):
        """What is another's gets the very answer that nothing at all gets."""
        absent = real[:-4] + ("0000" if real[-4:] != "0000" else "1111")
        answer, to_nothing = ask(real), ask(absent)
        assert answer.text.replace(real, absent) == to_nothing.text
        return answer

    answer = lambda to: other.post("/api/v1/answers", json={"to": to, "text": "long"})  # noqa: E731
    for ask, real in [
        (lambda it: other.get(f"/api/v1/tasks/{it}"), task["id"]),
        (lambda it: other.get(f"/api/v1/tasks/{it}"), task["id"][:10]),
        (lambda it: submit(other, after=[it]), task["id"]),
        (answer, task["id"]),
        (answer, question),
        (lambda it: other.get(f"/api/v1/blobs/{it}"), blob["id"]),
        (lambda it: submit(other, parts=[{"blob": blob | {"id": it}}]), blob["id"]),
    ]:
        assert alike(ask, real).status_code == 404
    for method in ("GetTask", "CancelTask", "SubscribeToTask"):
        ask = lambda it: other.post("/agents/summarizer/", **rpc(method, id=it))  # noqa: B023, E731
        assert "-32001" in alike(ask, task["id"]).text
    assert other.get("/api/v1/tasks").json()["tasks"] == []
    assert submit(other, thread=task["thread"]).json()["thread"] != task["thread"]
    assert hub.task(task["id"])["questions"][0]["state"] == "open"
    assert own.get(f"/api/v1/blobs/{hashlib.sha256(b'private').hexdigest()}").content == b"private"


def assert_revoking_ends_everything(hub, other):
    """The keys are made and revoked on `other`, and used on `hub`."""
    caller = client(hub, make_key(other, "caller"))
    person = client(hub, make_key(other, "person", operator=True))
    task = submit(caller, "painter").json()["id"]
    held = rpc("SendStreamingMessage", message=message())
    with (
        dial(hub, make_key(other, "box", workers=["painter"])) as worker,
        caller.stream("POST", "/agents/painter/", **held) as at_door,
        caller.stream("GET", f"/api/v1/tasks/{task}/stream") as on_api,
        person.stream("GET", f"/api/v1/tasks/{task}/stream") as following,
        person.stream("GET", "/api/v1/stream") as watching,
    ):
        worker.send(hello())
        assert json.loads(worker.recv(PATIENCE))["type"] == "welcome"
        for name in ("caller", "person", "box"):
            other.post(f"/keys/{name}/revoke")
        for response in (at_door, on_api, following, watching):
            assert response.status_code == 200
            assert "task" not in dict(stream(response))
        assert "revoked" in [json.loads(frame) for frame in worker][-1]["error"]["message"]
    assert submit(caller).status_code == 401
    assert hub.task(task)["state"] in ("queued", "running")


def test_revoking_a_key_ends_its_streams_and_its_workers(hub):
    hub.start(FLEET, 'lease = "1h"')
    assert_revoking_ends_everything(hub, hub)


def test_keys_are_good_at_once_and_revoked_on_every_node(cluster):
    assert_revoking_ends_everything(*cluster.start(2, FLEET, 'lease = "1h"'))


def test_the_owners_token_can_be_changed_on_a_shared_board(cluster, postgres):
    [hub] = cluster.start(1, FLEET)
    old = hub.token
    hub.stop()
    (hub.folder / ".parlor/token").unlink()
    postgres.sql("DELETE FROM parlor.settings WHERE name = 'owner_token'")
    assert client(hub.start(), old).get("/api/v1/agents").status_code == 401


def test_a_known_key_needs_no_store(cluster, postgres):
    [hub] = cluster.start(1, FLEET)
    caller = client(hub, make_key(hub, "caller"))
    postgres.kill()
    assert caller.get("/api/v1/agents").status_code == 200


def test_expiry_ends_a_stream_and_a_new_key_of_that_name_takes_over(hub):
    hub.start(FLEET)
    task = submit(client(hub, make_key(hub, "acme")), "painter").json()["id"]
    hub.post("/keys/acme/revoke")
    brief = client(hub, make_key(hub, "acme", expires="4s"))
    assert brief.get(f"/api/v1/tasks/{task}/stream").status_code == 200
    assert brief.get(f"/api/v1/tasks/{task}").json()["error"]["message"].endswith("expired.")


def test_each_subject_of_a_provider_is_its_own_caller(hub, issuer):
    issuer.add_key("curve", "ES256")
    issuer.add_key("edwards", "EdDSA")
    issuer.add_key("padded", "PS256")
    hub.start(FLEET + issuer.table(more='scopes = ["call"]\nagents = ["summarizer"]'))
    first = client(hub, issuer.token(scope="openid call"))
    task = started(knock(first))
    assert hub.task(task)["caller"] == {"kind": "stranger", "name": "company:u1", "via": "a2a"}
    assert first.get(f"/api/v1/tasks/{task}").status_code == 200
    assert knock(first, "painter").status_code == 403
    for key in issuer.keys:
        token = issuer.token(key, sub=key, scp=["call"], aud=["elsewhere", AUDIENCE])
        assert name_of(hub, client(hub, token)) == f"company:{key}"
        assert client(hub, token).get(f"/api/v1/tasks/{task}").status_code == 404
    # The longest name, made of what compresses worst, fits PostgreSQL's index.
    longest = base64.b85encode(hashlib.shake_128(b"").digest(204)).decode()
    assert name_of(hub, client(hub, issuer.token(sub=longest, scope="call"))).endswith(longest)
    assert issuer.fetches == 1
    refused = knock(client(hub, issuer.token(scope="caller")))
    assert (refused.status_code, "scope `call`" in refused.text) == (403, True)


@pytest.mark.usefixtures("on_sqlite")
def test_tokens_that_are_wrong_in_any_way_are_refused(hub, issuer):
    hub.start(FLEET + issuer.table())
    now, (_, secret) = int(time.time()), issuer.keys["first"]

    def signed(key, algorithm, kid="first"):
        return jwt.encode(issuer.claims(), key, algorithm, headers={"kid": kid})

    head, _, signature = issuer.token().split(".")
    tampered = ".".join([head, issuer.token(sub="u2").split(".")[1], signature])
    for token, words in [
        (issuer.token(iss=issuer.url + "/other"), "takes no tokens from"),
        (issuer.token(iss=None), "not valid"),
        (issuer.token(aud="https://other.test"), "is not for"),
        (issuer.token(aud=None), "`aud`"),
        (issuer.token(exp=now - 120), "expired"),
        (issuer.token(exp=None), "`exp`"),
        (issuer.token(nbf=now + 600), "not valid yet"),
        (issuer.token(sub=None), "`sub`"),
        (issuer.token(sub="u" * 256), "255 bytes"),
        (issuer.token(sub="a\0b"), "control characters"),
        (issuer.token(cnf={"jkt": "x"}), "bound to a key"),
        (signed(None, "none"), ""),
        (signed(b"a shared secret of sufficient length", "HS256"), "algorithm"),
        (signed(secret, "RS512"), "not signed"),
        (signed(new_key("ES256"), "ES256"), "not signed"),
        (signed(new_key("RS256"), "RS256"), "not signed"),
        (signed(secret, "RS256", kid="unlisted"), "not signed"),
        (tampered, "not signed"),
        ("a.b.c", "not valid"),
    ]:
        refused = knock(client(hub, token))
        assert (refused.status_code, words in refused.text) == (401, True), refused.text
        assert token not in refused.text + hub.log()
    assert hub.get("/tasks")["tasks"] == []
    assert name_of(hub, client(hub, issuer.token())) == "company:u1"


@pytest.mark.usefixtures("on_sqlite")
def test_a_providers_keys_are_followed_as_they_rotate_and_through_its_outage(hub, issuer):
    issuer.is_down = True
    hub.start(FLEET + issuer.table())
    assert "[auth.company] cannot" in hub.run("check").stderr
    old = client(hub, issuer.token())
    assert knock(old).status_code == 503
    issuer.is_down = False
    until(lambda: knock(old).status_code == 200)
    assert "warning" not in hub.run("check").stderr

    issuer.is_down = True
    assert knock(old).status_code == 200
    issuer.add_key("second", "ES256")
    del issuer.keys["first"]
    issuer.is_down, issuer.fetches = False, 0
    new = client(hub, issuer.token("second"))
    until(lambda: knock(new).status_code == 200)
    assert issuer.fetches == 1
    assert knock(old).status_code == 401


def test_a_plain_oauth_server_with_a_private_ca_and_a_list_of_subjects(hub):
    identity = Ca(hub.folder).issue("login")
    with Issuer(identity, "/.well-known/oauth-authorization-server/realm") as issuer:
        hub.start(FLEET + issuer.table(more='ca = "ca.pem"\nsubjects = ["u1"]'))
        assert knock(client(hub, issuer.token(sub="u2"))).status_code == 403
        caller = client(hub, issuer.token())
        task = started(knock(caller, "painter"))
        with caller.stream("GET", f"/api/v1/tasks/{task}/stream") as following:
            hub.configure(FLEET + issuer.table(more='ca = "ca.pem"\nsubjects = []'))
            hub.post("/reload")
            assert "task" not in dict(stream(following))
        assert knock(caller).status_code == 403


@pytest.mark.usefixtures("on_sqlite")
def test_only_a_named_proxy_is_believed(hub):
    table = '[auth.{}]\nkind = "proxy"\nheader = "X-User"\n'.format
    config = FLEET + table("admins") + 'subjects = ["root"]\n' + table("sso")
    hub.start(config, 'proxies = ["127.0.0.0/8"]')
    plain, named = client(hub), {"X-User": "u1", "Authorization": "Basic dTE6cHc="}
    assert name_of(hub, plain, headers=named) == "sso:u1"
    assert name_of(hub, plain, headers=named | bearer(make_key(hub, "acme"))) == "acme"
    assert name_of(hub, plain, headers={"X-User": "root"}) == "admins:root"
    assert knock(plain).status_code == 401
    twice = plain.get("/api/v1/tasks", headers=[("X-User", "u1"), ("X-User", "u2")])
    assert (twice.status_code, "more than once" in twice.text) == (401, True)

    hub.configure(config, 'proxies = ["127.0.0.2"]')
    hub.post("/reload")
    assert knock(plain, headers={"X-User": "u1"}).status_code == 401


def test_callers_with_no_key_need_loopback_or_an_anonymous_agent(hub):
    hub.start(FLEET + '[agents.open]\nkind = "demo"\ndoors = ["a2a"]\nanonymous = true')
    assert name_of(hub, client(hub)) == "anonymous"
    afar = client(hub, headers=AFAR)
    assert name_of(hub, afar, agent="open") == "anonymous"
    assert knock(afar).headers["WWW-Authenticate"] == "Bearer"
    assert knock(client(hub, "parlor_wrong"), "open").status_code == 401


@pytest.mark.usefixtures("on_sqlite")
def test_only_listed_sites_may_call_from_a_page(hub):
    hub.start(FLEET, 'origins = ["https://App.test:443/"]')
    page, other = (client(hub, headers={"Origin": f"https://{it}.test"}) for it in ("app", "x"))
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    leave = page.options("/agents/summarizer/", headers=asking)
    assert leave.status_code == 204
    assert leave.headers["Access-Control-Allow-Headers"] == "authorization,content-type"
    for response in (leave, knock(page), page.get("/api/v1/tasks")):
        assert response.headers["Access-Control-Allow-Origin"] == "https://app.test"
        assert "origin" in response.headers["Vary"]
        assert "Access-Control-Allow-Credentials" not in response.headers
    for response in (other.options("/agents/summarizer/", headers=asking), knock(other)):
        assert response.status_code == 403
        assert "Access-Control-Allow-Origin" not in response.headers


def test_the_api_can_have_a_listener_of_its_own(hub):
    config = FLEET + '[agents.script]\nkind = "command"\ncommand = ["parlor", "progress", "hi"]'
    hub.start(config, 'api_listen = "127.0.0.1:0"')
    api_url = json.loads((hub.folder / ".parlor/hub.json").read_text())["url"]
    doors, api = client(hub, hub.token), client(hub, hub.token, base_url=api_url)
    for path in ("/api/v1/tasks", "/metrics"):
        assert (doors.get(path).status_code, api.get(path).status_code) == (404, 200)
    assert (doors.get("/").status_code, knock(api).status_code) == (404, 404)
    assert doors.get("/healthz").text == api.get("/healthz").text == "ok\n"
    assert hub.json("show", started(knock(doors)))["title"] == TEXT
    assert hub.json("send", "script", "go")["progress"] == "hi"
    assert hub.json("agents")[0]["doors"][0]["url"].startswith(hub.url)


@pytest.mark.parametrize(
    ("server", "more", "words"),
    [
        ('origins = ["*"]', "", "name each site"),
        ('proxies = ["nginx"]', "", "not an address or a range"),
        ('api_listen = "0.0.0.0:0"', "", "plain HTTP beyond this machine"),
        ('tls = { cert = "no.pem", key = "no.key" }', "", "no.pem cannot be read"),
        ("", '[auth.a]\nkind = "mtls"\nca = "ca.pem"', "need `tls`"),
        ("", '[auth.a]\nkind = "proxy"\nheader = "X-User"', "Name the proxy"),
        ("", '[auth.a]\nkind = "oidc"\nissuer = "http://a.test"', "begins with https://"),
        ("", '[auth.a]\nkind = "oidc"\nissuer = "https://a.test"', "needs `audience`"),
        ("", '[auth.a]\nkind = "oidc"\nagents = []', "must name one"),
        ("", "[callers]\nrates = 5", "Did you mean `rate`"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_a_wrong_setting_says_what_to_write(hub, server, more, words):
    hub.configure(FLEET + more, server)
    assert words in hub.run("check", status=2).stderr
