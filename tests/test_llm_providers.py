"""The ways in which providers differ, and fail."""

import email.utils
import json
import threading
import time

import pytest
from harness import free_port, until
from llm_rig import agent, failure, finish, question, table, texts
from scripted_model import Plain, Raw, ScriptedModel, calls, chunk, error, say, tool

pytestmark = pytest.mark.usefixtures("on_sqlite")

A, B = '{"name": "a"}', '{"name": "b"}'


def piece(index=None, id=None, name=None, arguments=None, **more):
    function = {k: v for k, v in {"name": name, "arguments": arguments}.items() if v is not None}
    fields = {k: v for k, v in {"index": index, "id": id}.items() if v is not None}
    return chunk(tool_calls=[fields | {"function": function} | more])


def whole(index=(None, None), id=(None, None), arguments=(A, B)):
    return [piece(i, j, "hold", a) for i, j, a in zip(index, id, arguments, strict=True)]


END = [chunk("tool_calls"), "[DONE]"]
TWO_CALLS = {
    "no index": whole(id="xy") + END,
    "index always 0": whole((0, 0), "xy") + END,
    "index always 0, no id": whole((0, 0)) + END,
    "neither": whole() + END,
    "index from 1": whole((1, 2), "xy") + END,
    "one id for both": whole((0, 1), "xx") + END,
    "arguments as objects": whole((0, 1), "xy", ({"name": "a"}, {"name": "b"})) + END,
    "stop with calls": [*whole((0, 1), "xy"), chunk("stop"), "[DONE]"],
    "empty finish reason": [*whole((0, 1), "xy"), chunk(""), "[DONE]"],
    "eos and no DONE": [*whole((0, 1), "xy"), chunk("eos")],
    "id and name repeated": [
        piece(index, id, "hold", part)
        for index, id, text in ((0, "x", A), (1, "y", B))
        for part in (text[:5], text[5:], "")
    ]
    + END,
    "id and name empty": [
        piece(0, "x", "hold", ""),
        piece(0, "", "", A),
        piece(1, "y", "hold", B[:5]),
        piece(1, "", "", B[5:]),
        *END,
    ],
    "interleaved": [
        *whole((0, 1), "xy", (A[:5], B[:5])),
        piece(0, arguments=A[5:]),
        piece(1, arguments=B[5:]),
        *END,
    ],
    "fragments with no index": [
        piece(id="x", name="hold", arguments=A[:5]),
        piece(arguments=A[5:]),
        piece(id="y", name="hold"),
        piece(arguments=B),
        *END,
    ],
}


def test_every_way_of_streaming_two_calls_gives_the_same_two(hub, model):
    hub.start(table(model) + agent())
    for quirk, events in TWO_CALLS.items():
        model.script(Raw(events), say("Done."))
        finish(hub)
        _, reply, *results = model.requests[-1].messages
        made = [(it["function"]["name"], it["function"]["arguments"]) for it in reply["tool_calls"]]
        assert [(name, json.loads(text)["name"]) for name, text in made] == [
            ("hold", "a"),
            ("hold", "b"),
        ], quirk
        ids = [it["id"] for it in reply["tool_calls"]]
        assert len(set(ids)) == 2 and all(ids), quirk
        assert [(it["tool_call_id"], it["content"]) for it in results] == [
            (id, "You hold it.") for id in ids
        ], quirk


def test_empty_arguments_go_back_as_an_object_and_missing_usage_is_estimated(hub, model):
    model.script(Raw([piece(0, "x", "release", ""), *END]), say("Done.", usage=None))
    hub.start(table(model) + agent())
    assert finish(hub)["usage"]["tokens"] > 100
    assert model.requests[0].body["stream_options"] == {"include_usage": True}
    assert model.requests[1].messages[1]["tool_calls"][0]["function"]["arguments"] == "{}"


def test_a_reply_that_is_not_streamed_is_taken(hub, model):
    model.script(calls(tool("hold", name="a")), say("Whole."))
    hub.start(table(model, "parameters = { stream = false, max_completion_tokens = 9 }") + agent())
    assert finish(hub)["text"] == "Whole."
    body = model.requests[0].body
    assert "stream_options" not in body and body["max_completion_tokens"] == 9


def thinking():
    text = {"type": "reasoning.text", "index": 0}
    return Raw(
        [
            chunk(
                reasoning_content="I ", reasoning="I ", reasoning_details=[text | {"text": "I "}]
            ),
            chunk(reasoning_content="see", reasoning="see"),
            chunk(reasoning_details=[text | {"text": "see", "signature": "s1"}]),
            chunk(thinking_blocks=[{"type": "thinking", "thinking": "Hm", "signature": None}]),
            chunk(thinking_blocks=[{"type": "thinking", "thinking": "", "signature": "s2"}]),
            piece(0, "x", "hold", A, extra_content={"google": {"thought_signature": "s3"}}),
            *END,
        ]
    )


def test_reasoning_and_signatures_go_back_to_their_author_alone(hub, model):
    with ScriptedModel() as other:
        hub.start(
            table(model)
            + table(model, "echo_reasoning = false", "quiet")
            + table(other, name="other")
            + agent('fallback = "other"')
            + agent(model="quiet", name="quiet")
        )
        model.script(thinking(), error(503, "down"), thinking(), say("Done."))
        other.script(say("Done."))
        assert finish(hub)["text"] == "Done."
        finish(hub, agent="quiet")
    echoed = model.requests[1].messages[1]
    assert (echoed["reasoning"], echoed["reasoning_content"]) == ("I see", "I see")
    assert echoed["reasoning_details"] == [
        {"type": "reasoning.text", "index": 0, "text": "I see", "signature": "s1"}
    ]
    assert echoed["thinking_blocks"] == [{"type": "thinking", "thinking": "Hm", "signature": "s2"}]
    assert echoed["tool_calls"][0]["extra_content"] == {"google": {"thought_signature": "s3"}}
    for plain in (other.requests[0].messages[1], model.requests[3].messages[1]):
        assert set(plain) == {"role", "content", "tool_calls"}
        assert "extra_content" not in plain["tool_calls"][0]


def test_the_responses_api_carries_calls_reasoning_and_a_schema(hub, model):
    ask = tool("ask", question="How many?")
    model.script(calls(ask, text="Hm.", reasoning="sealed"), say("[3]"))
    hub.start(
        table(model, 'api = "responses"')
        + agent('prompt = "Count."\noutput_schema = { type = "array" }')
    )
    task = hub.send("writer", "go")
    question(hub, task)
    hub.answer(task, "three")
    done = hub.reach(task, "completed")
    assert (done["artifacts"][0]["parts"], done["usage"]["tokens"]) == ([{"data": [3]}], 30)
    request = model.requests[1]
    assert (request.path, request.body["store"]) == ("/v1/responses", False)
    assert request.body["instructions"].startswith("Count.")
    assert request.body["text"]["format"]["schema"] == {"type": "array"}
    assert request.tools["ask"]["strict"] is False
    user, reasoning, message, call, result = request.messages
    assert (user["content"], reasoning["encrypted_content"], message["content"]) == (
        "go",
        "sealed",
        "Hm.",
    )
    assert (call["call_id"], result["call_id"], result["output"]) == (ask["id"], ask["id"], "three")


DELTA = {"type": "response.output_text.delta", "delta": "Half a"}
BROKEN = {
    "chat": [
        [chunk(content="Half a")],
        [chunk(content="Half a"), {"error": {"message": "overloaded"}}, "[DONE]"],
        [chunk(content="Half a"), chunk("error"), "[DONE]"],
        [chunk(content="Half a"), "{not json", "[DONE]"],
        [piece(0, "x", "hold", A)],
        [chunk("stop"), "[DONE]"],
    ],
    "responses": [
        [DELTA, "[DONE]"],
        [DELTA, {"type": "error", "message": "overloaded"}],
        [DELTA, {"type": "response.failed", "response": {"error": {"message": "overloaded"}}}],
    ],
}


@pytest.mark.parametrize("api", BROKEN)
def test_a_stream_that_breaks_is_a_failed_attempt(hub, model, api):
    hub.start(table(model, f'api = "{api}"') + agent())
    for events in BROKEN[api]:
        model.script(Raw(events), say("A whole one."))
        done = finish(hub)
        assert done["text"] == "A whole one.", events
        assert len(hub.events(done["id"], "crashed")) == 1, events
        assert model.requests[-1].messages == model.requests[-2].messages


def test_the_fallback_replaces_a_broken_draft(hub, model):
    with ScriptedModel() as other:
        model.script(Raw([chunk(content="Half a")]))
        other.script(say("A whole one."))
        hub.start(table(model) + table(other, name="other") + agent('fallback = "other"'))
        done = finish(hub)
    assert done["text"] == "A whole one."
    assert "Trying [models.other]" in texts(hub, done["id"], "log")[0]


def test_a_model_that_said_to_wait_is_left_alone_while_its_fallback_serves(hub, model):
    with ScriptedModel() as other:
        model.script(error(429, "slow down", headers={"Retry-After": 3600}))
        other.script(
            calls(tool("hold", name="a")), error(429, "no", "insufficient_quota"), say("Done.")
        )
        hub.start(table(model) + table(other, name="other") + agent('fallback = "other"'))
        assert finish(hub)["text"] == "Done."
    assert (len(model.requests), len(other.requests)) == (1, 3)


def test_a_response_that_met_the_cap_is_cut_whatever_its_status(hub, model):
    model.script(say("Half a", usage=(10, 5)))
    hub.start(table(model, 'api = "responses"\nparameters = { max_output_tokens = 5 }') + agent())
    assert "limit of tokens" in failure(hub)["message"]


def test_a_model_that_falls_silent_is_a_failed_attempt(hub, model):
    gate = threading.Event()
    model.otherwise = lambda _: say("Half a", gate=gate)
    hub.start(table(model, 'timeout = "200ms"') + agent("attempts = 1"))
    assert "raise its `timeout`" in failure(hub)["message"]
    gate.set()


def test_a_reply_that_is_cut_or_refused_is_no_result(hub, model):
    hub.start(table(model) + agent())
    model.script(calls(tool("hold", name="a"), finish="length"), say("Half a", finish="length"))
    for _ in range(2):
        cut = hub.reach(hub.send("writer"), "failed")
        assert "limit of tokens" in cut["error"]["message"] and cut["usage"]["tokens"] == 15
        assert not hub.events(cut["id"], "hold_taken")
    model.script(Raw([chunk(refusal="I will not."), chunk("stop")]))
    assert hub.reach(hub.send("writer"), "rejected")["message"] == "I will not."


def test_every_shape_of_error_is_quoted(hub, model):
    hub.start(table(model) + agent())
    inner = {"message": "no such field", "code": 400}
    for body in (
        {"error": inner},
        [{"error": inner}],
        inner,
        {"error": "no such field"},
        "no such field",
    ):
        model.script(Plain(400, body))
        assert failure(hub)["message"].endswith("refused the request (400: no such field).")
    assert len(model.requests) == 5


def test_a_busy_endpoint_is_asked_again_within_the_turn(hub, model):
    model.script(error(500, "oops"), error(408, "late", headers={"Retry-After": 0}), say("Done."))
    hub.start(table(model) + agent("attempts = 1"))
    works = hub.events(finish(hub)["id"], "work")
    assert [event["work"].get("failed", False) for event in works] == [True, True, False]


def test_every_way_of_saying_wait_is_honoured(hub, model):
    hub.start(table(model) + agent())
    in_an_hour = email.utils.formatdate(time.time() + 3600, usegmt=True)
    gemini = [{"error": {"message": "slow down", "details": [{}, {"retryDelay": "3600s"}]}}]
    for reply in (
        error(429, "slow down", headers={"Retry-After": 3600}),
        error(503, "slow down", headers={"Retry-After": in_an_hour}),
        error(429, "slow down", headers={"retry-after-ms": 3_600_000, "Retry-After": 1}),
        Plain(429, gemini),
    ):
        model.script(reply)
        task = hub.reach(hub.send("writer"), "backoff")["id"]
        why = hub.run("why", task).stdout
        assert "slow down" in why and ("59 minutes" in why or "60 minutes" in why), why
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    "trouble",
    [
        error(429, "You exceeded your current quota", "insufficient_quota"),
        error(503, "down for repairs", headers={"Retry-After": 6}),
    ],
    ids=["quota", "outage"],
)
def test_lasting_trouble_parks_the_tasks_and_they_finish_after_it(hub, model, trouble):
    model.otherwise = lambda _: trouble
    hub.start(table(model) + agent())
    hub.run("pause", "--agent", "writer")
    tasks = [hub.send("writer") for _ in range(8)]
    hub.run("resume", "--agent", "writer")
    until(lambda: hub.task(tasks[0]).get("reason", {}).get("kind") == "parked", "parking")
    # `why` describes the oldest task, which may be running as a probe just then.
    until(lambda: trouble.body["error"]["message"] in " ".join(hub.run("why").stdout.split()))
    model.otherwise = lambda _: say("Back.")
    assert [hub.reach(task, "completed")["text"] for task in tasks] == ["Back."] * 8


@pytest.mark.parametrize(
    "words",
    [
        "context_length_exceeded",
        "This model's maximum context length is 8192 tokens",
        "prompt is too long",
        "the request exceeds the available context size",
        "exceeds the maximum number of tokens allowed",
    ],
)
def test_an_overflow_is_met_by_leaving_things_out(hub, model, words):
    def reply(request):
        if len(json.dumps(request.messages)) > 4000:
            return error(400, words)
        return say("Done.") if request.results else calls(tool("call_talker", message="talk"))

    model.otherwise = reply
    talker = '[agents.talker]\nkind = "command"\ncommand = ["seq", "3000"]\n'
    hub.start(table(model) + agent('calls = ["talker"]') + talker)
    done = finish(hub)
    assert model.requests[-1].results[0].endswith("[Cut here: the whole has 13893 bytes.]")
    assert "the end of a long result" in texts(hub, done["id"], "progress")[-1]
    assert "finds the conversation too long" in failure(hub, "x" * 5000)["message"]


def test_a_wrong_key_model_or_url_is_named_and_the_key_is_not(hub, model):
    secret, closed = "sk-wrong-0123456789abcdef", f"http://127.0.0.1:{free_port()}"
    model.key = "sk-right-0123456789abcdef"
    model.otherwise = lambda _: error(404, 'model "scripted-2" not found, try pulling it first')
    tables = {
        "key": (model.url, "scripted", secret, "refused the key", "`api_key`"),
        "name": (model.url, "scripted-2", model.key, "the model `scripted-2`", "[models.name]"),
        "path": (model.url.removesuffix("/v1"), "scripted", model.key, "`url`", "/v1"),
        "port": (closed, "scripted", secret, f"{closed} cannot be reached", "`url`"),
    }
    hub.start(
        "".join(
            f'[models.{name}]\nurl = "{url}"\nmodel = "{id}"\napi_key = "{key}"\n'
            + agent("attempts = 1", name, name)
            for name, (url, id, key, *_) in tables.items()
        )
    )
    warnings, seen = hub.run("check").stderr, ""
    for name, (_, _, _, *expected) in tables.items():
        task = hub.reach(hub.send(name), "failed")
        (warning,) = [line for line in warnings.splitlines() if f"[models.{name}]" in line]
        for words in (f"[models.{name}]", *expected):
            assert words in task["error"]["message"] and words in warning
        seen += json.dumps(hub.events(task["id"]))
    assert "Incorrect API key" in seen
    assert "0123456789abcdef" not in seen + warnings + hub.log()


def test_check_spends_no_tokens_on_a_good_model(hub, model):
    hub.configure(table(model) + agent())
    assert "warning" not in hub.run("check").stderr
    assert not model.requests
