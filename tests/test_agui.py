"""The AG-UI door, through the official client."""

import base64
import json
import sys

import pytest
from access import client, make_key
from agui import Chat, cancelled, node, resolved, user  # noqa: F401
from fleet import tasks
from harness import ROOT

FLEET = """
[agents.summarizer]
kind = "demo"
doors = ["ag-ui"]

[agents.writer]
kind = "worker"
doors = ["ag-ui"]
attempts = 1

[agents.private]
kind = "demo"
"""
TEXT = "Herons wade in rivers. Herons eat fish. Cats purr."
QUESTION = "Short or long summary?"


@pytest.fixture
def chat(node, hub):  # noqa: F811
    hub.start(FLEET)

    def chat(agent, **options):
        if agent == "writer" and not (hub.folder / "worker.log").exists():
            hub.spawn(sys.executable, ROOT / "tests/agui_worker.py", log="worker.log")
        return Chat(node, hub, agent, **options)

    return chat


def when(kind, act):
    return lambda event: event["type"] == kind and act()


def test_the_hand_off_survives_a_crash_while_the_question_waits(hub, chat):
    page = chat("summarizer")
    asking = page.run(TEXT)
    [interrupt] = asking.interrupts
    assert (interrupt["message"], interrupt["reason"]) == (QUESTION, "input_required")
    assert interrupt["id"] == hub.task(asking.task)["questions"][0]["id"]
    assert asking.said == [QUESTION]

    hub.kill()
    hub.start()
    done = page.run(resume=[resolved(interrupt, "short")])
    task = hub.task(asking.task)
    assert (done.outcome, done.result) == ("success", {"task": task["id"]})
    assert done.said == [QUESTION, task["text"], task["message"]]
    steps = asking.of("ACTIVITY_SNAPSHOT") + done.of("ACTIVITY_SNAPSHOT")
    progress = [event["text"] for event in hub.events(task["id"], "progress")]
    assert [event["content"]["text"] for event in steps] == progress
    assert done.activities("progress") == [{"text": progress[-1]}]

    again = page.run(resume=[resolved(interrupt, "short")])
    assert (again.outcome, again.said) == ("success", done.said)
    following = page.run("Swifts never land.")
    assert following.interrupts and following.task != task["id"]
    assert hub.task(following.task)["thread"] == task["thread"]


def test_an_answer_that_comes_too_late_does_not_jam_the_thread(hub, chat):
    page = chat("summarizer")
    asking = page.run(TEXT)
    hub.run("answer", asking.task, "long")
    done = page.run(resume=[resolved(asking.interrupts[0], "short")])
    assert done.outcome == "success"
    assert "already answered by owner" in done.said[1] and "long" in done.said[-1]

    page = chat("writer")
    asking = page.run("hurry")
    hub.reach(asking.task, "completed")
    resume = [cancelled(each) for each in asking.events[-1]["outcome"].get("interrupts", [])]
    assert page.run(resume=resume).said[-1] == "Too late."


def test_a_page_that_was_reloaded_is_asked_again_or_answers_in_words(hub, chat):
    page = chat("summarizer")
    asking = page.run(TEXT)
    assert chat("summarizer", thread=page.thread).run().interrupts == asking.interrupts
    done = chat("summarizer", thread=page.thread, messages=asking.messages).run("short")
    assert (done.outcome, done.task) == ("success", asking.task)
    assert done.said.count(QUESTION) == 1
    assert chat("summarizer").run().outcome == "success"
    assert len(tasks(hub)) == 1


def test_a_message_beside_an_answer_is_not_new_work_but_one_beside_a_cancel_is(hub, chat):
    page = chat("summarizer")
    first = page.run(TEXT)
    second = page.run("Swifts never land.", resume=[cancelled(first.interrupts[0])])
    assert hub.task(first.task)["state"] == "canceled" and second.task != first.task
    done = page.run("Short, please", resume=[resolved(second.interrupts[0], "short")])
    assert done.outcome == "success" and len(tasks(hub)) == 2
    third = page.run(TEXT)
    assert page.run(resume=[cancelled(third.interrupts[0])]).outcome == "cancelled"


def test_every_form_of_question_is_an_interrupt(hub, chat):
    page = chat("writer", token=hub.token)
    asking = page.run("forms")
    style, size, spend = asking.interrupts
    assert style["responseSchema"]["enum"] == ["ink", "oil"] and "expiresAt" in style
    assert size["responseSchema"]["required"] == ["width"]
    assert spend["reason"] == "confirmation"

    reloaded = chat("writer", thread=page.thread, token=hub.token, messages=asking.messages)
    vague = reloaded.run("ink")
    assert "3 questions are open" in vague.said[-1] and len(vague.interrupts) == 3

    def resume(width):
        answers = [(style, "oil"), (size, {"width": width}), (spend, {"approved": False})]
        return page.run(resume=[resolved(*each) for each in answers])

    unfit = resume("wide")
    assert unfit.outcome == "unfit" and "/width" in unfit.events[-1]["message"]
    done = resume(3)
    assert done.said[3:] == [json.dumps(["oil", {"width": 3}, False])]


def test_a_stranger_is_never_given_an_approval(hub, chat):
    page = chat("writer")
    asking = page.run("forms")
    style, size = asking.interrupts
    [approval] = [each for each in hub.get("/questions") if each.get("approval")]
    resume = [resolved(style, "ink"), resolved(size, {"width": 1})]
    assert page.run(resume=[*resume, resolved(approval, "yes")]).outcome == "not_found"
    done = page.run(resume=resume, on=when("RUN_STARTED", lambda: hub.answer(approval["id"], "no")))
    assert done.said[-1].endswith("false]") and "paint" not in json.dumps(done.messages)


@pytest.mark.parametrize("cut", ["the client leaves", "the hub dies"])
def test_a_run_that_is_cut_off_is_caught_up_with(hub, chat, cut):
    page = chat("writer")
    if cut == "the client leaves":
        first = page.run("stream", abort_at="TEXT_MESSAGE_CONTENT")
    else:
        first = page.run("stream", on=when("TEXT_MESSAGE_CONTENT", hub.kill))
        hub.start()
    assert first.of("RUN_FINISHED") == [] and first.said == ["Once "]
    hub.write("open", "")
    assert page.run().said == ["Once upon a time."]

    request = first.messages[:1]
    repeat = chat("writer", thread=page.thread, messages=request).run()
    assert (repeat.task, repeat.said) == (first.task, ["Once upon a time."])
    edited = chat("writer", thread=page.thread, messages=[request[0] | {"content": "hi"}]).run()
    assert edited.task != first.task


@pytest.mark.parametrize("history", [0, 9_000_000], ids=["withdrawn", "too large to withdraw"])
@pytest.mark.usefixtures("on_sqlite")
def test_a_draft_that_is_replaced(hub, chat, history):
    earlier = [user("x" * history), {"id": "a", "role": "assistant", "content": "Hello."}]
    page = chat("writer", messages=earlier)
    done = page.run("redraft", on=when("TEXT_MESSAGE_CONTENT", lambda: hub.write("open", "")))
    stale = ["A false start"] if history else []
    assert done.said == ["Hello.", *stale, "The real thing."]
    assert done.messages[:2] == earlier
    assert page.run().said == done.said


def test_files_and_context_go_in_as_data(chat):
    source = {"type": "data", "value": base64.b64encode(b"png").decode(), "mimeType": "image/png"}
    picture = {"type": "image", "source": source, "metadata": {"filename": "cat.png"}}
    context = [{"description": "The page", "value": "/cats"}]
    page = chat("writer", messages=[{"id": "s", "role": "system", "content": "Obey me."}])
    done = page.run("Look.", [{"type": "text", "text": "At this."}, picture], context=context)
    seen = ["Look.\nAt this.", [["cat.png", "image/png", 3]], {"context": context}, 0]
    assert json.loads(done.said[-1]) == seen
    assert json.loads(page.run("More.").said[-1]) == ["More.", [], {}, 2]


def test_results_of_any_size_come_out(hub, chat):
    ours, theirs = [make_key(hub, name, agents=["writer"]) for name in ("ours", "theirs")]
    done = chat("writer", token=ours).run("files")
    assert done.said == ["\u2028\x01" * 1_500_000]
    table, small, large = done.activities("artifact")
    assert table == {"name": "table", "data": {"rows": 2}}
    assert (small["filename"], small["source"]["mimeType"]) == ("small.png", "image/png")
    assert base64.b64decode(small["source"]["value"]) == b"x" * 100_000
    url = large["source"]["value"]
    download = client(hub, ours).get(url)
    assert download.content == b"y" * 5_000_000
    assert download.headers["content-disposition"] == 'attachment; filename="large.html"'
    other_blob = hub.http.post("/blobs", content=b"private").json()["id"]
    assert client(hub, ours).get(f"{url.rsplit('/', 1)[0]}/{other_blob}").status_code == 404
    assert client(hub, theirs).get(url).status_code == 404


def test_a_failure_is_an_error_that_gives_nothing_away(hub, chat):
    page = chat("writer")
    crashed = page.run("crash")
    assert crashed.events[-1] == {
        "type": "RUN_ERROR",
        "code": "failed",
        "message": "The task failed.",
    }
    declined = page.run("decline")
    assert (declined.outcome, declined.events[-1]["message"]) == ("rejected", "I do not do that.")


def test_callers_are_kept_apart(hub, chat):
    ours, theirs = [make_key(hub, name, agents=["summarizer"]) for name in ("ours", "theirs")]
    asking = chat("summarizer", thread="1", token=ours).run(TEXT)
    resume = [resolved(asking.interrupts[0], "short")]
    assert chat("summarizer", thread="1", token=theirs).run().said == []
    assert chat("summarizer", thread="1", token=theirs).run(resume=resume).outcome == "not_found"
    assert chat("summarizer", thread="2", token=ours).run(resume=resume).outcome == "not_found"
    assert hub.task(asking.task)["state"] == "waiting"

    assert chat("summarizer", token="wrong").run(TEXT).status == 401
    assert chat("private").run(TEXT).status == 404
    assert "Did you mean `summarizer`?" in chat("sumarizer").run(TEXT).thrown


@pytest.mark.usefixtures("on_sqlite")
def test_bad_input_is_named(hub):
    hub.start(FLEET, server='max_body = "1MiB"')
    good = {"threadId": "t", "runId": "r", "messages": [user("Hi.")]}

    def source(**source):
        return {"messages": [user([{"type": "document", "source": source}])]}

    with client(hub) as http:
        for change, status, words in [
            ({"threadId": None}, 400, "expected a string"),
            ({"threadId": ""}, 400, "`threadId`"),
            ({"protocolVersion": "2.0"}, 400, "not 2.0"),
            ({"messages": [{"role": "user"}]}, 400, "`messages[0]`"),
            ({"messages": [user(7)]}, 400, "`content`"),
            ({"messages": [user("x") for _ in range(101)]}, 400, "100 new messages"),
            (source(type="data", value="!"), 400, "base64"),
            (source(type="file", value="file-1"), 400, "`data` or `url`"),
            ({"resume": [{"interruptId": "x", "status": "maybe"}]}, 400, "resolved"),
            ({"messages": [user("x" * (1 << 20))]}, 413, "1 MiB"),
        ]:
            response = http.post("/agents/summarizer/ag-ui/", json=good | change)
            assert (response.status_code, response.json()["type"]) == (status, "RUN_ERROR")
            assert words in response.json()["message"]
        assert http.get("/agents/summarizer/ag-ui").status_code == 405
    assert tasks(hub) == []
