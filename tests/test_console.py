"""The console, in a real browser."""

import io
import json
import re
import subprocess
import wave

import pytest
from browser import PHONE, browse, chromium, violations  # noqa: F401
from console_rig import APPROVE, CHOOSE, NOTIFY, file, picture, start
from fleet import ASK, GATE, agent_named, call, child_of, result, tasks
from harness import PATIENCE, until
from playwright.sync_api import expect
from scripted_model import ScriptedModel, calls, say, tool

# ruff: noqa: F811


def mark(page):
    """Gives a check that the page has not been loaded again since."""
    page.evaluate("window.isSameLoad = true")
    return lambda: page.evaluate("window.isSameLoad") is True


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def enter(box, text):
    """A form takes nothing while its last message is on its way."""
    expect(box.page.locator("form[aria-busy]")).to_have_count(0)
    box.fill(text)
    box.press("Enter")


def test_sign_in_watch_a_task_move_and_answer_it(hub, browse):
    start(hub)
    printed = until(lambda: re.search(r"http\S+/sign-in\S+", hub.log()), "the link")[0]
    page = browse(printed)
    expect(page.get_by_text("No tasks yet")).to_be_visible()
    assert page.url == f"{hub.url}/"
    is_same_load = mark(page)

    task = hub.send("main", f"{GATE}\n{ASK}")
    row = page.locator(f"#t-{task}")
    expect(row).to_have_attribute("data-state", "running")
    hub.write("open", "")
    expect(row).to_contain_text("waits for an answer")
    expect(page.locator("#attention")).to_contain_text("main asks “Ink or oil?”")
    expect(page).to_have_title("(1) Board · Parlor")
    assert is_same_load()

    row.get_by_role("link").click()
    answer = page.get_by_role("textbox", name="Your answer")
    answer.fill("oil, please")
    # What is being typed outlives a refresh.
    hub.send("main", ASK)
    expect(page.locator(".badge")).to_have_text("2")
    expect(answer).to_be_focused()
    answer.press("Enter")
    expect(page.locator("#state")).to_have_text("Completed")
    expect(page.locator(".answer")).to_contain_text("owneranswered")
    assert result(hub, task) == "oil, please"
    assert hub.get(f"/tasks/{task}/questions")[0]["answer"]["by"]["via"] == "console"
    bars = page.locator(f"#lane-{task} .track")
    expect(bars).to_have_attribute("aria-label", re.compile("Turn 1 .*Question .*Turn 2 "))


def test_why_leads_to_the_blocked_child_and_its_button_helps(hub, browse):
    start(hub)
    hub.post("/agents/mirror/pause")
    root = hub.send("main", call("main", call("mirror", "hello")))
    blocked = child_of(hub, child_of(hub, root))
    page = browse(f"tasks/{root[:8]}")
    why = page.get_by_role("region", name="Why")
    expect(why.get_by_role("listitem")).to_have_count(3)
    expect(page.locator(".lane[id]")).to_have_count(3)
    why.get_by_role("link", name="mirror").click()
    expect(page).to_have_url(f"{hub.url}/tasks/{blocked}")
    expect(why).to_contain_text("owner paused mirror")
    button(why, "Resume mirror").click()
    assert result(hub, root) == "hello"

    failed = hub.reach(hub.send("main", "parlor step one -- echo saved; test -e open"), "failed")
    page.goto(f"{hub.url}/tasks/{failed['id']}")
    page.get_by_role("link", name="Steps").click()
    expect(page.locator(".entry summary")).to_contain_text("onesaved")
    hub.write("open", "")
    button(why, "Retry").click()
    expect(page.locator("#state")).to_have_text("Completed")
    assert page.url.endswith(hub.task(failed["id"])["retried_as"])


def test_chat_sends_a_picture_streams_a_reply_and_keeps_threads(hub, browse):
    start(hub)
    page = browse("console/chat/mirror")
    box = page.get_by_role("textbox")
    with page.expect_file_chooser() as chooser:
        button(page, "Attach files").click()
    sent = picture(300, 200)
    chooser.value.set_files({"name": "cat.png", "mimeType": "image/png", "buffer": sent})
    enter(box, "Look at this")
    pictures = page.get_by_role("img", name="cat.png")
    expect(pictures).to_have_count(2)
    expect(pictures.last).to_have_js_property("naturalWidth", 300)
    assert page.request.get(pictures.last.evaluate("it => it.src")).body() == sent
    expect(box).to_have_value("")

    page.goto(f"{hub.url}/console/chat/talker")
    enter(box, "First words")
    replies = page.locator(".message:not(.from-caller) .body")
    expect(replies).to_have_text(["So far,"])
    hub.write("open", "")
    expect(replies.locator("strong")).to_have_text("good")
    enter(box, "Second words")
    expect(replies.last).to_contain_text("You said 2 things before.")
    page.get_by_role("link", name="New thread").click()
    expect(replies).to_have_count(0)
    page.get_by_role("link", name="First words").click()
    expect(replies).to_have_count(2)

    page.goto(f"{hub.url}/console/chat/main")
    enter(box, ASK)
    enter(page.get_by_role("textbox", name="Answer main"), "ink")
    expect(replies).to_have_text(["ink"])


def test_a_page_rides_out_a_restart_and_catches_up(hub, browse):
    start(hub)
    task = hub.reach(hub.send("main", ASK), "question")["id"]
    page = browse("console/inbox")
    is_same_load = mark(page)
    answer, notice = (
        page.locator(f"article:has([href='tasks/{task}']) textarea"),
        page.locator("#offline"),
    )
    answer.fill("half a thought")
    hub.kill()
    expect(notice).to_be_visible()
    answer.press("Enter")
    expect(page.locator(".error")).to_contain_text("The hub cannot be reached")
    hub.start()
    hub.send("main", CHOOSE)
    expect(notice).to_be_hidden()
    expect(button(page, "oil")).to_be_visible()
    answer.press("Enter")
    assert result(hub, task) == "half a thought"
    assert is_same_load()


@pytest.mark.usefixtures("on_sqlite")
def test_the_inbox_answers_with_a_click_or_a_form(hub, browse):
    start(hub)
    choice, approval = hub.send("main", CHOOSE), hub.send("main", APPROVE)
    refund = hub.send("refunds")
    page = browse("console/inbox")
    # A question that comes or goes moves the others, so each click waits for that.
    questions = page.locator(".question.open")
    expect(questions).to_have_count(3)
    button(page, "oil").click()
    assert result(hub, choice) == "oil"
    expect(questions).to_have_count(2)
    expect(page.get_by_text("Publish *it*?", exact=True)).to_be_visible()
    button(page, "Deny").click()
    until(lambda: hub.events(approval, "answered"), "the answer")
    assert hub.get(f"/tasks/{approval}/questions")[0]["answer"]["text"] == "no"
    expect(questions).to_have_count(1)

    page.get_by_label("Amount").fill("12.5")
    page.get_by_label("credit").check()
    page.get_by_label("broken").check()
    page.get_by_label("Code").fill("abc")
    button(page, "Send answer").click()
    expect(page.locator(".error")).to_contain_text("/code")
    page.get_by_label("Code").fill("")
    button(page, "Send answer").click()
    expect(page.get_by_text("Nothing to answer")).to_be_visible()
    [part] = hub.reach(refund, "completed")["artifacts"][0]["parts"]
    assert part["data"] == {"amount": 12.5, "method": "credit", "reasons": ["broken"]}


@pytest.mark.usefixtures("on_sqlite")
def test_a_notifications_link_answers_on_a_phone_with_no_script_or_session(hub, browse):
    start(hub, NOTIFY)
    task = hub.send("main", CHOOSE)
    [line] = until(lambda: hub.lines("notified"), "the notification")
    link = json.loads(line)["notices"][0]["link"]
    assert violations(browse(link, **PHONE)) == []
    page = browse(link, java_script_enabled=False, **PHONE)
    assert hub.get("/questions")[0]["task"] == task
    button(page, "ink").tap()
    expect(page.get_by_role("heading")).to_have_text("This has been answered")
    expect(page.locator(".answer")).to_contain_text("notify.ops via link")
    assert result(hub, task) == "ink"


def test_filters_live_in_the_url_and_keys_drive_bulk_actions(hub, browse):
    start(hub)
    pears, apples, more = (hub.send("absent", text) for text in ["Pears", "Äpfel red", "red äpfel"])
    page = browse()
    expect(page.locator("#attention")).to_contain_text("3 tasks with no worker")
    rows = page.locator("tbody tr")
    page.keyboard.press("/")
    page.keyboard.type("äPF red")
    expect(rows).to_have_count(2)
    page.get_by_role("combobox", name="Agent").select_option("absent")
    expect(page).to_have_url(f"{hub.url}/?q=%C3%A4PF+red&agent=absent")
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("äPF red")

    for key in "jjxjx":
        page.keyboard.press(key)
    expect(page.get_by_text("2 selected")).to_be_visible()
    # A new task does not move the rows from under a selection.
    newest = hub.send("absent", "red äpfel too")
    expect(page.locator("#attention")).to_contain_text("4 tasks with no worker")
    expect(rows).to_have_count(2)
    button(page, "Cancel").click()
    button(page, "Confirm").click()
    expect(page.get_by_role("status")).to_have_text("Canceled 2 tasks.")
    expect(rows).to_have_count(3)
    states = [hub.task(task)["state"] for task in (pears, apples, more, newest)]
    assert states == ["queued", "canceled", "canceled", "queued"]

    for number in range(55):
        hub.send("absent", str(number))
    page.goto(f"{hub.url}/?agent=absent&state=queued")
    page.get_by_label("Select all").check()
    page.get_by_label("All that fit the filter").check()
    button(page, "Pause").click()
    button(page, "Confirm").click()
    expect(page.get_by_role("status")).to_have_text("Paused 57 tasks.")
    assert len(tasks(hub, reason="paused")) == 57
    page.keyboard.type("gf")
    expect(page).to_have_url(f"{hub.url}/console/fleet")


def test_the_fleet_shows_counts_holds_and_snippets_that_work(hub, browse):
    start(hub)
    result(hub, hub.send("main", call("mirror", "hello")))
    hub.reach(hub.send("main", "exit 1"), "failed")
    hub.reach(hub.send("main", f"parlor hold desk || exit\n{ASK}"), "question")
    hub.reach(hub.send("main", "parlor hold desk || exit"), "hold")
    page = browse("console/fleet", permissions=["clipboard-read", "clipboard-write"])
    for span in ["1h", "24h", "7d"]:
        page.get_by_role("link", name=span, exact=True).click()
        expect(page.locator(".ends").first).to_contain_text(f"{span} ago")
        told = ["2 of 3 ended", "median", "1 33.3%", "1.2k at a cost of 0.25"]
        expect(page.locator("figcaption")).to_contain_text(told)
    expect(page.locator(".edge:not(.unused)")).to_have_text(
        ["People to main: 4", "main to mirror: 1"]
    )
    expect(page.locator("#holds tbody td")).to_contain_text(["desk", "main", "1"])

    page.locator(".graph").get_by_role("link", name="main").click()
    # Copying needs the page's script.
    page.wait_for_url("**/fleet/main")
    button(page.locator("#door-a2a"), "Copy").click()
    expect(page.get_by_role("status")).to_have_text("Copied.")
    command = page.evaluate("navigator.clipboard.readText()").replace("Hello", "echo knock")
    ran = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=PATIENCE)
    assert "TASK_STATE_COMPLETED" in ran.stdout
    button(page, "Pause").click()
    expect(page.locator("#state")).to_have_text("Paused")
    assert agent_named(hub, "main")["status"] == "paused"


@pytest.mark.usefixtures("on_sqlite")
def test_a_search_goes_on_into_older_tasks(hub, browse, shared_postgres):
    hub.board = shared_postgres.database()
    start(hub)
    old = hub.send("absent", "A needle")
    # As if this many tasks had come and gone since.
    shared_postgres.sql("UPDATE head SET tasks = 45000", hub.board)
    hub.send("absent", "Hay")
    page = browse("?q=needle")
    expect(page.locator(f"#t-{old}")).to_be_visible()
    page.get_by_role("searchbox").fill("thimble")
    expect(page.get_by_text("No task fits")).to_be_visible()
    page.goto(f"{hub.url}/console/chat/absent")
    expect(page.get_by_role("link", name="A needle")).to_be_visible()


def sound():
    with wave.open(written := io.BytesIO(), "wb") as out:
        out.setparams((1, 2, 16_000, 0, "NONE", ""))
        out.writeframes(bytes(64_000))
    return written.getvalue()


@pytest.mark.usefixtures("on_sqlite")
def test_what_agents_and_callers_send_never_runs_or_loads(hub, browse):
    start(hub)
    script = "<script>document.title = 'ran'</script>"
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9">{script}</svg>'
    text = (
        f"{script}<img src=x onerror=alert(1)>\n\n"
        "**bold** [a link](javascript:alert(1)) ![remote](https://pictures.invalid/a.png)"
    )
    parts = [
        file(f"{size}.{ending}", media_type, (content + " " * size).encode())
        for size in (0, 40_000)
        for ending, media_type, content in [
            ("svg", "image/svg+xml", svg),
            ("html", "text/html", script),
        ]
    ]
    task = hub.send("mirror", text, parts=[*parts, file("said.wav", "audio/wav", sound())])
    hub.reach(task, "completed")
    page = browse(f"tasks/{task}")
    reply = page.locator(".message").last
    expect(page.get_by_role("heading", level=1)).to_contain_text(script)
    expect(reply).to_contain_text(script)
    expect(reply.locator(".markdown strong")).to_have_text("bold")
    expect(reply.locator(".markdown a")).to_have_text(["[picture] remote"])
    expect(reply.locator("audio")).to_have_js_property("duration", 2)
    expect(reply.locator("img")).to_have_count(2)
    for shown in reply.locator("img").all():
        expect(shown).to_have_js_property("naturalWidth", 9)
    assert page.locator("body script").count() == 0

    for name in ["40000.svg", "40000.html"]:
        address = reply.get_by_role("link", name=name).evaluate("it => it.href")
        for asked in (address, re.sub("&type=.*|$", "&type=text/html", address, count=1)):
            with page.expect_download() as download:
                page.evaluate("to => location.assign(to)", asked)
            assert download.value.suggested_filename == name
    assert page.title() != "ran"


@pytest.mark.parametrize(
    "options", [{"color_scheme": "light"}, {"color_scheme": "dark", **PHONE}], ids=["desk", "phone"]
)
@pytest.mark.usefixtures("on_sqlite")
def test_axe_finds_nothing_serious_and_nothing_overflows(hub, browse, options):
    with ScriptedModel() as model:
        model.script(calls(tool("hold", name="desk")), say("# Done\n\n[Read](https://a.invalid)"))
        writer = '[agents.writer]\nkind = "llm"\nmodel = "m"\nprompt = "Write."\n'
        start(hub, f'[models.m]\nurl = "{model.url}"\nmodel = "scripted"\n{writer}')
        written = hub.reach(hub.send("writer", "Write " + "long" * 40), "completed")
    hub.send("absent")
    hub.send("main", APPROVE)
    hub.send("refunds")
    failed = hub.reach(hub.send("main", "echo oops >&2; exit 1"), "failed")["id"]
    root = hub.send("main", call("main", CHOOSE))
    until(lambda: len(hub.get("/questions")) == 3, "the questions")

    page = browse(f"tasks/{written['id']}?tab=calls", **options)
    expect(page.locator(".entry strong")).to_contain_text(["scripted", "scripted"])
    expect(page.locator(".lane.calls").first).to_contain_text(re.compile("scripted.2"))
    pages = [
        "",
        "?view=columns",
        "console/inbox",
        "console/fleet",
        "console/fleet/main",
        "console/chat",
        "console/audit",
        f"tasks/{root}",
    ]
    pages += [f"tasks/{failed}?tab=events", f"console/chat/writer?thread={written['thread']}"]
    for path in [None, *pages]:
        if path is not None:
            page.goto(f"{hub.url}/{path}")
        assert violations(page) == [], path
        assert page.evaluate("main.scrollWidth <= main.clientWidth"), path

    button(page, "Switch theme").click()
    page.reload()
    other = {"light": "dark", "dark": "light"}[options["color_scheme"]]
    expect(page.locator("html")).to_have_attribute("data-theme", other)
    button(page, "Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("Sign in")
    assert violations(page) == []
    page.get_by_label("key").fill(hub.token)
    button(page, "Sign in").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Board")
