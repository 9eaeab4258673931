"""The console's sessions, links, forms and files, without a browser."""

import html
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from a2a_strangers import stranger  # noqa: F401
from access import bearer, client, make_key
from browser import sign_in_link
from console_rig import AGENTS, APPROVE, NOTIFY, csrf_of, file, listed, signed_in
from fleet import ASK, call, child_of, result, serve, tasks, worker
from harness import PATIENCE, clean_env, until

PAGES = ["/", "/tasks/abc", *(f"/console/{name}" for name in ["inbox", "fleet", "fleet/main"])]
PAGES += [f"/console/{name}" for name in ["chat", "chat/main", "audit", "live", "files/abc"]]
FORMS = [f"/console/{name}" for name in ["act", "agent", "answer", "say", "files", "sign-out"]]


def test_nothing_is_shown_or_done_without_an_operator(hub):
    hub.start(AGENTS)
    caller = make_key(hub, "caller", agents=["main"])
    for token, status in [(None, 401), ("parlor_wrong", 401), (caller, 403)]:
        visitor = client(hub, token)
        assert {visitor.get(path).status_code for path in PAGES} == {status}
        assert {visitor.post(path).status_code for path in FORMS} == {status}
        assert visitor.post("/api/v1/console-links").status_code == status
    assert client(hub).post("/console/sign-in", data={"key": caller}).status_code == 401
    page = client(hub, hub.token).get("/")
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert (page.status_code, page.headers["Cache-Control"]) == (200, "no-store")


def test_a_link_signs_in_once_and_its_cookie_is_for_the_console_alone(hub):
    hub.start(AGENTS)
    link = hub.run("console").stdout.strip()
    client(hub).head(link)
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(lambda _: client(hub).get(link), range(4)))
    assert sorted(reply.status_code for reply in replies) == [303, 401, 401, 401]
    cookie = min(replies, key=lambda reply: reply.status_code).headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "SameSite=Lax" in cookie

    browser = client(hub, headers={"Cookie": cookie.split(";")[0]})
    assert browser.get("/").status_code == 200
    assert browser.get("/api/v1/tasks").status_code == 401
    assert browser.get(f"{link}&to=//example.com").headers["Location"] == "/"
    assert browser.post("/console/sign-out", data={"csrf": csrf_of(browser)}).status_code == 303
    assert browser.get("/").status_code == 401
    assert "signed_in" in [entry["action"] for entry in hub.get("/audit")["entries"]]


def test_a_session_acts_as_its_key_and_dies_with_it(hub):
    hub.start(AGENTS)
    as_ops = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": make_key(hub, "ops", operator=True)}
    used, unused = (hub.json("console", env=as_ops)["url"] for _ in range(2))
    browser = signed_in(hub, used)
    browser.post("/console/say", data={"csrf": csrf_of(browser), "agent": "absent", "text": "hi"})
    [task] = hub.get("/tasks")["tasks"]
    assert task["caller"] == {"kind": "person", "name": "ops", "via": "console"}
    assert task["thread"] in browser.get("/console/chat").text
    assert task["thread"] not in client(hub, hub.token).get("/console/chat").text

    assert "<strong>ops</strong>" in browser.get("/console/fleet").text

    with browser.stream("GET", "/console/live") as live:
        hub.run("key", "revoke", "ops")
        assert live.read().startswith(b"data:")
    assert browser.get("/").status_code == 401
    assert client(hub).get(unused).status_code == 401


def test_a_form_needs_its_sessions_token_and_our_origin(hub):
    hub.start(AGENTS)
    browser, other, task = signed_in(hub), signed_in(hub), hub.send("absent")
    form, csrf = {"verb": "cancel", "task": task}, {"csrf": csrf_of(browser)}
    for path in FORMS:
        assert browser.post(path, data=form).status_code == 403
    for fields, headers in [
        ({"csrf": csrf_of(other)}, {}),
        (csrf, {"Origin": "https://example.com"}),
        (csrf, {"Sec-Fetch-Site": "same-site"}),
    ]:
        assert browser.post("/console/act", data=form | fields, headers=headers).status_code == 403
    assert hub.task(task)["state"] == "queued"
    done = browser.post("/console/act", data=form | csrf | {"back": f"tasks/{task}"})
    assert (done.headers["Location"], hub.task(task)["state"]) == (f"/tasks/{task}", "canceled")


def notified_link(hub):
    [line] = until(lambda: hub.lines("notified"), "the notification")
    return json.loads(line)["notices"][0]["link"]


def test_an_answer_link_answers_its_one_question_and_nothing_else(hub):
    hub.start(AGENTS + NOTIFY)
    task = hub.reach(hub.send("main", APPROVE), "question")
    link, visitor = notified_link(hub), client(hub)
    other = hub.reach(hub.send("main", ASK), "question")["questions"][0]["id"]
    page = visitor.get(f"{link}?choice=0")
    assert "Publish" in page.text and "Ink" not in page.text and "Set-Cookie" not in page.headers
    assert hub.task(task["id"])["seq"] == task["seq"]
    token = link.rsplit("/", 1)[1]
    assert visitor.get("/", headers=bearer(token)).status_code == 401
    assert visitor.get(f"/console/sign-in?token={token}").status_code == 401
    assert visitor.get(link[:-1]).status_code == 404

    assert visitor.post(link, data={"choice": "0", "question": other}).status_code == 303
    late = visitor.post(link, data={"choice": "1"})
    assert late.status_code == 409 and "notify.ops" in late.text
    assert [question["id"] for question in hub.get("/questions")] == [other]
    hub.configure(AGENTS)
    hub.run("reload")
    assert visitor.get(link).status_code == 404


def test_links_and_sessions_work_on_every_node(cluster):
    first, second = cluster.start(2, AGENTS + NOTIFY)
    browser = signed_in(second, sign_in_link(first).replace(first.url, second.url))
    with browser.stream("GET", f"{first.url}/console/live") as live:
        assert live.status_code == 200
    task = second.send("main", ASK)
    sender = until(lambda: next((it for it in cluster.nodes if it.lines("notified")), None))
    elsewhere = first if sender is second else second
    client(elsewhere).post(notified_link(sender).replace(sender.url, ""), data={"text": "oil"})
    assert result(first, task) == "oil"
    assert listed(browser.get(f"{first.url}/?state=completed").text) == [task]


@pytest.mark.parametrize("prefix", ["", "/fleet"], ids=["stripped", "passed on"])
def test_behind_a_proxy_every_path_has_the_public_prefix(hub, prefix):
    hub.start(AGENTS, server='public_url = "https://example.com/fleet"')
    link = hub.post("/console-links")["url"]
    entered = client(hub).get(link.replace("https://example.com/fleet", prefix))
    assert entered.headers["Location"] == "/fleet/"
    cookie = entered.headers["Set-Cookie"]
    assert "Path=/fleet/;" in cookie and cookie.endswith("Secure")
    browser = client(hub, headers={"Cookie": cookie.split(";")[0]})
    for path, title in [("/", "Board"), ("/console/fleet/main", "main")]:
        page = browser.get(prefix + path).text
        assert f"<title>{title} " in page
        assert re.findall(r'(?:href|src|action)="(/[^"]*)', page) == ["/fleet/"]
    assert "https://example.com/fleet/agents/main/" in page and "PARLOR_KEY" in page


def test_a_search_takes_words_as_they_are_and_pages_reach_every_task(hub):
    hub.start(AGENTS)
    browser = client(hub, hub.token)
    odd = hub.send("absent", "100% _sure_ O'Neil\0")
    plain = [hub.send("absent", f"plain {number}") for number in range(60)]
    parent = hub.send("main", call("absent", "plain child"))
    child = child_of(hub, parent)

    def found(**query):
        return listed(browser.get("/", params=query).text)

    assert [found(q=words) for words in ["%", "_", "o'n", "\0", odd[:7]]] == [[odd]] * 5
    assert (found(q="child"), found(q="child", roots=1)) == ([child, parent], [parent])
    first = browser.get("/", params={"q": "plain", "agent": "absent", "roots": 1}).text
    older = re.search(r'href="([^"]*)">Older', first)[1].replace("&amp;", "&")
    assert listed(first) + listed(browser.get(older[1:]).text) == plain[::-1]
    for query, words in [({"state": "faild"}, "failed"), ({"cursor": "<b>"}, "&lt;b&gt;")]:
        refused = browser.get("/", params=query)
        assert refused.status_code == 400 and words in refused.text


def test_a_file_comes_in_ranges_and_never_as_a_page(hub):
    hub.start(AGENTS)
    content = bytes(range(256)) * 1_000
    task = hub.send("absent", parts=[file("a.bin", "text/html", content)])
    path = f"/console/files/{hub.events(task)[0]['parts'][1]['blob']['id']}"
    browser = client(hub, hub.token)
    whole = browser.get(path, params={"type": "text/html", "name": '../"a\r\n.html'})
    assert (whole.content, whole.headers["Content-Type"]) == (content, "application/octet-stream")
    assert whole.headers["Content-Disposition"] == "attachment; filename*=UTF-8''%22a%5F%2Ehtml"
    assert whole.headers["Content-Security-Policy"].startswith("sandbox;")
    for asked, part in [("0-1", content[:2]), ("70000-", content[70_000:]), ("9-3", content)]:
        assert browser.get(path, headers={"Range": f"bytes={asked}"}).content == part


def test_the_timeline_of_a_large_tree_keeps_the_task_and_its_line(hub):
    budget = "budget = { tasks = 500 }"
    hub.start(worker("fan", 'calls = ["fan", "absent"]', budget) + worker("absent"))
    serve(hub, "fan")
    root = hub.send("fan", "50 2")
    until(lambda: len(tasks(hub, agent="absent")) == 100, "the leaves")
    last = tasks(hub, parent=root)[-1]["id"]
    leaves = [task["id"] for task in tasks(hub, parent=last)]

    def lanes(task):
        page = client(hub, hub.token).get(f"/tasks/{task}").text
        assert "The tree is larger than this" in page
        return re.findall(r'id="lane-(\w+)"', page)

    assert len(lanes(root)) == 40
    assert lanes(last) == [root, last, *leaves]


def test_a_strangers_changed_card_waits_on_the_fleet_page(hub, stranger):  # noqa: F811
    hub.start(stranger.table())
    hub.reach(hub.send("vendor"), "completed")
    hub.kill()
    hub.start()
    stranger.card["description"] = "<b>New</b>"
    task = hub.reach(hub.send("vendor"), "question")
    browser = client(hub, hub.token)
    for path in ["/console/fleet", "/console/fleet/vendor"]:
        cards = re.search('id="cards".*?</section>', browser.get(path).text, re.DOTALL)[0]
        assert "+ description: &quot;&lt;b&gt;New" in cards and "Approve" in cards
    browser.post("/console/answer", data={"question": task["questions"][0]["id"], "choice": 0})
    hub.reach(task["id"], "completed")
    assert 'id="cards"' not in browser.get("/console/fleet").text


DOORS = ["a2a", "nlip", "mcp", "openai", "ag-ui", "amtp"]


def test_each_doors_snippet_works_as_it_is(hub):
    echo = f'[agents.echo]\nkind = "command"\ncommand = ["cat"]\ndoors = {json.dumps(DOORS)}'
    hub.start(echo, server=f'public_url = "{hub.url}"\ndomain = "news.example"')
    page = client(hub, hub.token).get("/console/fleet/echo").text
    export, *snippets = map(html.unescape, re.findall("<pre><code>(.*?)</code>", page, re.DOTALL))
    snippets = dict(zip(re.findall('id="door-([^"]+)"', page), snippets, strict=True))
    [server] = json.loads(snippets.pop("mcp"))["mcpServers"].values()
    assert server["url"] == f"{hub.url}/mcp"
    script = "\n".join([f'parlor() {{ "{hub.binary}" "$@"; }}', export, *snippets.values()])
    subprocess.run(
        ["sh", "-ec", script], cwd=hub.folder, env=clean_env(), timeout=PATIENCE, check=True
    )
    done = {(task["caller"]["via"], result(hub, task["id"])) for task in tasks(hub)}
    assert done == {(door, "Hello") for door in DOORS if door != "mcp"}
