"""The `llm` kind: its conversation, its built-in tools and its subagents."""

import base64
import json
import threading

import httpx
import pytest
from harness import until
from llm_rig import agent, failure, finish, question, table, texts
from scripted_model import calls, error, say, tool

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"
ASKER = """
[agents.asker]
kind = "command"
command = ["sh", "-c", "parlor ask colour 'Which colour?' --choice red --choice blue"]
"""


def file(name, media_type, content):
    return {"name": name, "media_type": media_type, "bytes": base64.b64encode(content).decode()}


def test_the_reply_streams_and_its_tokens_and_cost_are_counted(hub, model):
    gate = threading.Event()
    model.script(say("Hello there, reader.", usage=(1000, 500), gate=gate))
    hub.write("prompt.md", "You write.")
    hub.write("style.md", "Use short words.")
    hub.start(
        table(model, "price = { input = 2, output = 10 }\nparameters = { temperature = 0.5 }")
        + agent('prompt_file = "prompt.md"\nprompt = "Be kind."\ndocuments = ["style.md"]')
    )
    task = hub.send("writer", "Greet me.")
    until(lambda: hub.task(task).get("text") == "Hello there, reader.", "the draft")
    assert hub.task(task)["state"] == "running"
    gate.set()
    done = hub.reach(task, "completed")
    assert (done["text"], done["usage"]) == (
        "Hello there, reader.",
        {"tokens": 1500, "cost": 0.007},
    )
    (request,) = model.requests
    assert request.said("system") == ["You write.\n\nBe kind."]
    (user,) = request.said("user")
    assert "Use short words." in user and user.endswith("Greet me.")
    assert request.body["temperature"] == 0.5
    assert list(request.tools) == ["ask", "hold", "release", "attach"]
    (work,) = [event["work"] for event in hub.events(task, "work")]
    assert (work["kind"], work["name"], work["input_tokens"]) == ("model", "scripted", 1000)


def test_a_question_ends_the_turn_and_the_thread_remembers_it(hub, model):
    model.script(calls(tool("ask", question="Ink or oil?", choices=["ink", "oil"])))
    model.script(say("Done in oil."), say("You chose oil."))
    hub.start(table(model) + agent())
    task = hub.send("writer", "Paint.")
    assert question(hub, task)["choices"] == ["ink", "oil"]
    hub.answer(task, "2")
    thread = hub.reach(task, "completed")["thread"]
    assert model.requests[1].results == ["oil"]
    finish(hub, "What did I choose?", thread=thread)
    assert [m["content"] for m in model.requests[2].messages] == [
        "Paint.",
        "Ink or oil?",
        "oil",
        "Done in oil.",
        "What did I choose?",
    ]


def test_words_before_a_call_are_not_the_result(hub, model):
    model.script(calls(tool("hold", name="desk"), text="One moment."), say("Ready."))
    hub.start(table(model) + agent())
    assert finish(hub)["text"] == "Ready."


def test_an_expired_question_is_told_to_the_model(hub, model):
    model.script(calls(tool("ask", question="Well?")), lambda request: say(request.results[0]))
    hub.start(table(model) + agent('question_timeout = "50ms"'))
    assert "Nobody answered in time" in finish(hub)["text"]


def test_subagents_run_at_once_and_a_failed_one_is_told(hub, model):
    hub.write(
        "meet.sh",
        '#!/bin/sh\ntouch "$(cat)"\nuntil [ -e a -a -e b ]; do sleep 0.02; done\necho met',
    )
    model.script(
        calls(
            tool("call_meeter", message="a"),
            tool("call_meeter", message="b"),
            tool("call_broken", message="c"),
        ),
        say("All in."),
    )
    hub.start(
        table(model)
        + agent('calls = ["meeter", "broken"]')
        + '[agents.meeter]\nkind = "command"\ncommand = ["./meet.sh"]\ndescription = "Meets."\n'
        + '[agents.broken]\nkind = "command"\ncommand = ["false"]\n'
    )
    done = finish(hub)
    assert "Meets." in model.requests[0].tools["call_meeter"]["description"]
    first, second, third = model.requests[1].results
    assert (first.strip(), second.strip()) == ("met", "met")
    assert third.startswith("Error:\nThe task for `broken` failed.")
    assert texts(hub, done["id"], "progress") == ["Round 1: meeter, broken."]


def test_a_subagents_question_rises_to_the_caller(hub, model):
    model.script(calls(tool("call_asker", message="go")), lambda request: say(request.results[0]))
    hub.start(table(model) + agent('calls = ["asker"]') + ASKER)
    task = hub.send("writer")
    until(lambda: hub.task(task).get("questions"), "the question")
    hub.answer(task, "blue")
    assert hub.reach(task, "completed")["text"].strip() == "blue"
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (calls(tool("answer", text="red")), "red"),
        (calls(tool("pass")), "blue"),
        (calls(tool("answer", text="no such choice")), "blue"),
        (error(400, "no"), "blue"),
    ],
    ids=["answers", "passes", "misfit", "fails"],
)
def test_the_model_answers_a_subagent_or_passes_its_question_on(hub, model, reply, expected):
    model.script(calls(tool("call_asker", message="Paint the door.")), reply)
    model.script(lambda request: say(request.results[0]))
    hub.start(table(model) + agent('calls = ["asker"]\nanswers = ["asker"]') + ASKER)
    task = hub.send("writer", "I like red.")
    if expected == "blue":
        until(lambda: [q for q in hub.task(task).get("questions", []) if q["to"] == "owner"])
        hub.answer(task, "blue")
    assert hub.reach(task, "completed")["text"].strip() == expected
    aside = model.requests[1]
    assert list(aside.tools) == ["answer", "pass"]
    for words in ("I like red.", "Paint the door.", "Which colour?", '["red","blue"]'):
        assert words in aside.said("user")[0]


def holder(request):
    """Takes the hold, asks, releases it, asks again, and ends."""
    steps = [
        calls(tool("hold", name="desk"), tool("ask", question="Release?")),
        calls(tool("release", name="desk"), tool("ask", question="End?")),
        say("Ended."),
    ]
    return steps[len(request.results) // 2]


def test_a_hold_comes_before_the_calls_after_it_and_can_be_released(hub, model):
    model.otherwise = holder
    hub.start(table(model) + agent())
    first = hub.send("writer")
    question(hub, first)
    second = hub.send("writer")
    assert "questions" not in hub.reach(second, "hold")
    hub.answer(first, "yes")
    assert question(hub, second)["text"] == "Release?"
    assert question(hub, first)["text"] == "End?"


def test_a_retry_keeps_the_replies_and_takes_its_holds_again(hub, model):
    model.script(calls(tool("hold", name="desk")), error(400, "no"))
    model.script(calls(tool("ask", question="Still there?")))
    hub.start(table(model) + agent())
    failed = hub.reach(hub.send("writer"), "failed")["id"]
    hub.run("retry", failed)
    (again,) = [task["id"] for task in hub.json("board") if task["id"] != failed]
    question(hub, again)
    assert len(model.requests) == 3 and hub.events(again, "hold_taken")


def test_the_models_mistakes_go_back_to_it_as_text(hub, model):
    broken = tool("ask") | {"arguments": '{"question": "cut'}
    mistakes = [
        broken,
        tool("asc"),
        tool("ask", q=1),
        tool("hold", name=""),
        tool("attach", name="x"),
    ]
    model.script(calls(*mistakes), say("Sorry."))
    hub.start(table(model) + agent())
    done = finish(hub)
    expected = ["JSON is broken", "Did you mean `ask`?", "`question`", "1 to 256", "no file named"]
    for words, result in zip(expected, model.requests[1].results, strict=True):
        assert result.startswith("Error:") and words in result
    assert model.requests[1].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"
    works = [event["work"] for event in hub.events(done["id"], "work")]
    assert sum(work["kind"] == "tool" and work["failed"] for work in works) == 5


@pytest.mark.parametrize(("budget", "asked"), [("turns = 4", 4), ("tokens = 20", 2)])
def test_a_model_that_never_stops_meets_the_budget(hub, model, budget, asked):
    model.otherwise = lambda _: calls(tool("nothing"))
    hub.start(table(model) + agent(f"budget = {{ {budget} }}"))
    assert f"budget.{budget.split()[0]}" in failure(hub)["message"]
    assert len(model.requests) == asked


def test_an_answer_must_fit_the_schema(hub, model):
    schema = {"type": "object", "properties": {"stars": {"type": "integer"}}, "required": ["stars"]}
    hub.write("schema.json", json.dumps(schema))
    model.script(say('{"stars": "many"}'), say('```json\n{"stars": 4}\n```'))
    model.otherwise = lambda _: say("No.")
    hub.start(
        table(model)
        + agent('output_schema = "schema.json"')
        + agent('output_schema = { type = "array", maxItems = 2 }\ncalls = ["writer"]', "boss")
    )
    assert finish(hub)["artifacts"] == [{"name": "result", "parts": [{"data": {"stars": 4}}]}]
    first, second = model.requests
    assert first.body["response_format"]["json_schema"]["schema"] == schema
    assert "at /stars" in second.said("user")[-1]
    assert "does not fit `output_schema`" in failure(hub, agent="boss")["message"]
    assert ["response_format" in request.body for request in model.requests[2:]] == [0, 1, 1]
    assert '{"type":"array","maxItems":2}' in model.requests[2].said("system")[0]


def test_files_reach_a_model_that_takes_them_and_can_be_passed_on(hub, model):
    large = PNG + bytes(50_000)
    parts = [
        file("cat.png", "image/png", large),
        file("purr.wav", "audio/wav", b"RIFF\0"),
        file("vet.pdf", "application/pdf", b"%PDF-1"),
        file("../notes.txt", "text/plain", "Café".encode("utf-16")),
        {"url": "http://example.com/dog.png", "media_type": "image/png"},
    ]
    model.script(say("Seen."), calls(tool("call_copier", message="copy", files=["cat.png"])))
    model.script(
        calls(tool("attach", name="copy.png"), tool("attach", name="a.svg", text="<svg/>"))
    )
    model.script(say("Here."))
    hub.start(
        table(model, 'accepts = ["image", "audio", "pdf"]', "seeing")
        + table(model)
        + agent(model="seeing", name="seer")
        + agent('calls = ["copier"]')
        + '[agents.copier]\nkind = "command"\n'
        + 'command = ["sh", "-c", "cp $PARLOR_IN/cat.png $PARLOR_OUT/copy.png"]\n'
    )
    finish(hub, agent="seer", parts=parts)
    sent = [part for part in model.requests[0].messages[0]["content"] if part["type"] != "text"]
    assert [part["type"] for part in sent] == ["image_url", "input_audio", "file"]
    assert sent[0]["image_url"]["url"] == f"data:image/png;base64,{parts[0]['bytes']}"
    assert sent[1]["input_audio"] == {"data": parts[1]["bytes"], "format": "wav"}

    done = finish(hub, parts=parts)
    blind = model.requests[1].messages[0]["content"]
    assert blind.count("You cannot read its kind") == 3 and "Café" in blind
    hub.run("wait", done["id"], "--out", "out")
    assert (hub.folder / "out/copy.png").read_bytes() == large
    assert (hub.folder / "out/a.svg").read_text() == "<svg/>"


def test_history_is_trimmed_by_whole_exchanges_and_it_shows(hub, model):
    model.otherwise = lambda _: say("Noted.")
    hub.start(table(model, "context = 1000") + agent("builtins = []"))
    thread = finish(hub, "a" * 1000)["thread"]
    finish(hub, "b" * 1000, thread=thread)
    last = finish(hub, "c" * 1000, thread=thread)
    request = model.requests[-1]
    assert "tools" not in request.body
    assert request.said("user") == [
        "[Left out here, to fit your context: 1 earlier exchange.]\n\n" + "b" * 1000,
        "c" * 1000,
    ]
    assert "Left out 1 earlier exchange" in texts(hub, last["id"], "progress")[0]
    assert "does not fit the `context` of [models.main]" in failure(hub, "d" * 10_000)["message"]


def test_earlier_rounds_are_left_out_whole(hub, model):
    model.script(*[calls(tool("attach", name=f"{name}.txt", text=name * 1000)) for name in "abc"])
    model.script(say("Done."))
    hub.start(table(model, "context = 1000") + agent('builtins = ["attach"]'))
    finish(hub)
    request = model.requests[-1]
    assert request.said("user") == ["go\n\n[Left out here, to fit your context: 1 earlier round.]"]
    assert [message["role"] for message in request.messages[1:]] == ["assistant", "tool"] * 2


def test_a_task_gets_the_results_of_those_that_it_comes_after(hub, model):
    model.script(say("The first."), say("The second."))
    hub.start(table(model) + agent())
    finish(hub, after=[hub.send("writer")])
    assert model.requests[1].said("user") == [
        "An earlier task, by writer, gave this:\n\nThe first.\n\ngo"
    ]


def test_a_stranger_learns_nothing_of_the_calls_or_the_cause_of_a_failure(hub, model):
    model.script(calls(tool("hold", name="private-desk")), error(400, "private-cause"))
    hub.start(table(model) + agent('doors = ["a2a"]'))
    message = {"messageId": "1", "role": "ROLE_USER", "parts": [{"text": "go"}]}
    call = {
        "jsonrpc": "2.0",
        "id": 1,
        "method": "SendStreamingMessage",
        "params": {"message": message},
    }
    seen = httpx.post(
        f"{hub.url}/agents/writer/", json=call, headers={"A2A-Version": "1.0"}, timeout=60
    ).text
    assert "TASK_STATE_FAILED" in seen
    assert not any(word in seen for word in ("private", "hold", "models.main"))


def test_cancelling_stops_a_reply_under_way(hub, model):
    gate = threading.Event()
    model.script(say("Slow.", gate=gate), say("Quick."))
    hub.start(table(model) + agent("concurrency = 1"))
    task = hub.send("writer")
    until(lambda: hub.task(task).get("text"), "the draft")
    hub.run("cancel", task)
    assert finish(hub)["text"] == "Quick."
    gate.set()


@pytest.mark.parametrize(
    ("of_model", "of_agent", "words"),
    [
        ("", 'fallback = "mian"', "Did you mean `main`?"),
        ("", 'prompt_file = "absent.md"', "Cannot read absent.md"),
        ("", 'documents = ["absent.md"]', "Cannot read absent.md"),
        ("", 'documents = [{ server = "wiki", uri = "a:b" }]', "no server in `tools` named `wiki`"),
        ("", 'approve = ["file.write_*"]', "`file.write_*` names no SERVER.TOOL"),
        ("", 'answers = ["writer"]', "no agent in `calls` named `writer`"),
        ("", 'output_schema = { type = "thing" }', "not a JSON Schema"),
        ('api = "response"', "", "Did you mean `responses`?"),
        ('accepts = ["images"]', "", "Did you mean `image`?"),
        ("parameters = { messages = [] }", "", "`messages` is Parlor's to fill in"),
        ("parameters = { temperature = nan }", "", "a value that JSON can hold"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_a_wrong_configuration_is_explained(hub, model, of_model, of_agent, words):
    hub.configure(table(model, of_model) + agent(of_agent))
    assert words in hub.run("check", status=2).stderr
