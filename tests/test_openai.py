"""The OpenAI door, through the official client."""

import base64
import contextlib
import json
import threading
from http.client import HTTPConnection

import httpx
import httpx2
import openai
import pytest
from harness import PATIENCE, until
from llm_rig import agent, table
from scripted_model import Raw, calls, chunk, say, tool

DOCUMENT = "Otters hold hands while they sleep. Otters keep a favourite stone. Rivers feed otters."
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def script(name, text, more=""):
    command = json.dumps(["sh", "-c", text])
    return f'[agents.{name}]\nkind = "command"\ncommand = {command}\ndoors = ["openai"]\n{more}\n'


SUMMARIZER = '[agents.summarizer]\nkind = "demo"\ndoors = ["openai"]\n'
ECHO = script("echo", "cat")
GATED = script(
    "gated",
    "echo run >> runs; parlor progress begun; until [ -e open ]; do sleep 0.02; done; "
    "printf through",
)
CHOOSER = script("chooser", "parlor ask colour 'Which colour?' --choice red --choice blue")


def client(hub, *agents, name="app", **options):
    reach = [word for each in agents for word in ("--agent", each)]
    key = hub.run("key", "create", name, *reach).stdout.strip()
    return openai.OpenAI(
        base_url=f"{hub.url}/v1",
        api_key=key,
        timeout=PATIENCE,
        _strict_response_validation=True,
        **options,
    )


def user(content):
    return {"role": "user", "content": content}


class Chat:
    """Keeps a history and sends it whole, as a front end does."""

    def __init__(self, api, model, stream=False, **options):
        self.api, self.model, self.stream, self.options = api, model, stream, options
        self.history, self.progress, self.facts = [], "", None

    def say(self, content):
        self.history.append(user(content))
        asked = {"model": self.model, "messages": self.history} | self.options
        if self.stream:
            with self.api.chat.completions.stream(**asked) as stream:
                done = stream.get_final_completion()
            self.progress += getattr(done.choices[0].message, "reasoning_content", "")
        else:
            done = self.api.chat.completions.create(**asked)
            self.facts = done.parlor
        message = done.choices[0].message
        assert (message.role, done.choices[0].finish_reason) == ("assistant", "stop")
        self.history.append({"role": "assistant", "content": message.content})
        return message.content


class Responses:
    """Names the previous response."""

    def __init__(self, api, model, stream=False):
        self.api, self.model, self.stream = api, model, stream
        self.previous, self.progress = openai.omit, ""

    def say(self, content):
        asked = {"model": self.model, "input": content, "previous_response_id": self.previous}
        if self.stream:
            with self.api.responses.stream(**asked) as stream:
                events = list(stream)
                done = stream.get_final_response()
            assert [event.sequence_number for event in events] == list(range(len(events)))
            assert deltas(events, "output_text") == done.output_text
            self.progress += deltas(events, "reasoning_summary_text")
        else:
            done = self.api.responses.create(**asked)
        assert done.status == "completed"
        self.previous = done.id
        return done.output_text


def deltas(events, kind):
    return "".join(event.delta for event in events if event.type == f"response.{kind}.delta")


def tasks(hub):
    return hub.get("/tasks")["tasks"][::-1]


@pytest.mark.parametrize("kill", [False, True], ids=["steady", "killed"])
@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
@pytest.mark.parametrize("kind", [Chat, Responses])
def test_the_hand_off(hub, kind, stream, kill):
    hub.start(SUMMARIZER)
    talk = kind(client(hub, "summarizer"), "summarizer", stream)
    assert talk.say(DOCUMENT).startswith("Short or long summary?")
    if kill:
        hub.kill()
        hub.start()
    result = talk.say("short")
    assert "Otters" in result and 'You answered "short"' in result
    assert [task["state"] for task in tasks(hub)] == ["completed"]
    assert (talk.progress.count("Read 14 words"), talk.progress.count("Wrote a")) == (
        stream,
        stream,
    )


@pytest.mark.parametrize("kind", [Chat, Responses])
def test_a_question_that_was_answered_elsewhere_gives_way_to_the_result(hub, kind):
    hub.start(SUMMARIZER)
    talk = kind(client(hub, "summarizer"), "summarizer")
    talk.say(DOCUMENT)
    hub.run("answer", tasks(hub)[0]["id"], "long")
    result = talk.say("And?")
    assert "your message was not passed on" in result and 'You answered "long"' in result
    assert len(tasks(hub)) == 1
    assert talk.say(DOCUMENT).startswith("Short or long")
    assert len({task["thread"] for task in tasks(hub)}) == 1


@pytest.mark.parametrize("kind", [Chat, Responses])
def test_an_answer_that_does_not_fit_leaves_the_question_open(hub, kind):
    hub.start(CHOOSER)
    talk = kind(client(hub, "chooser"), "chooser")
    assert talk.say("Paint.").startswith("Which colour?\n1. red\n2. blue")
    with pytest.raises(openai.BadRequestError, match="not one of its choices"):
        talk.say("green")
    assert talk.say("2").strip() == "blue"


def test_after_a_canceled_question_the_next_message_is_a_new_task(hub):
    hub.start(CHOOSER)
    chat = Chat(client(hub, "chooser"), "chooser")
    chat.say("Paint.")
    hub.run("cancel", chat.facts["task"])
    assert chat.say("Paint again.").startswith("Which colour?")
    assert [task["state"] for task in tasks(hub)] == ["canceled", "waiting"]


def test_going_back_in_a_chat_repeats_the_same_answer_and_forks_on_another(hub):
    hub.start(CHOOSER)
    chat = Chat(client(hub, "chooser"), "chooser")
    chat.say("Paint.")
    for _ in range(2):
        del chat.history[2:]
        assert chat.say("red").strip() == "red"
    del chat.history[2:]
    assert chat.say("blue").startswith("Which colour?")
    assert len({task["thread"] for task in tasks(hub)}) == len(tasks(hub)) == 2


def test_a_chat_keeps_its_thread_and_two_alike_never_share_one(hub):
    hub.start(ECHO)
    api = client(hub, "echo")
    one, two = Chat(api, "echo"), Chat(api, "echo")
    for chat in (one, two):
        chat.say("hi")
    threads = [[], []]
    for text in ("a", "b"):
        for number, chat in enumerate((one, two)):
            chat.history[-1]["content"] = f"<think>hm</think>\n{chat.history[-1]['content']} "
            assert chat.say(f"{text}{number}") == f"{text}{number}"
            threads[number].append(chat.facts["thread"])
    assert threads[0][0] == threads[0][1] != threads[1][0] == threads[1][1]


def test_another_caller_gets_nothing_from_a_reference_or_an_id(hub):
    hub.start(CHOOSER)
    chat = Chat(client(hub, "chooser"), "chooser")
    chat.say("Paint.")
    other = client(hub, "chooser", name="other")
    mine = chat.api.responses.create(model="chooser", input="Paint.")
    chat.api = other
    assert chat.say("red").startswith("Which colour?")
    for act in (other.responses.retrieve, other.responses.cancel):
        with pytest.raises(openai.NotFoundError):
            act(mine.id)
    with pytest.raises(openai.BadRequestError, match="gave you no response"):
        other.responses.create(model="chooser", input="red", previous_response_id=mine.id)
    assert [task["state"] for task in tasks(hub)] == ["waiting"] * 3


def test_the_public_cannot_join_a_chat_by_guessing_it(hub):
    hub.start(script("public", "cat", "anonymous = true") + ECHO)

    def ask(name, *messages):
        body, retry = {"model": name, "messages": messages}, {"x-stainless-retry-count": "1"}
        got = httpx.post(
            f"{hub.url}/v1/chat/completions", json=body, headers=retry, timeout=PATIENCE
        )
        return got.json()["parlor"]["thread"]

    reply = {"role": "assistant", "content": "hi"}
    for name, threads in (("public", 3), ("echo", 1)):
        seen = {
            ask(name, user("hi")),
            ask(name, user("hi")),
            ask(name, user("hi"), reply, user("more")),
        }
        assert len(seen) == threads


def test_a_header_or_a_conversation_names_the_thread(hub):
    hub.start(CHOOSER)
    api = client(hub, "chooser")
    for header in ("X-Parlor-Thread", "X-OpenWebUI-Chat-Id"):
        named = {"extra_headers": {header: f"by {header}"}}
        Chat(api, "chooser", **named).say("Paint.")
        assert Chat(api, "chooser", **named).say("red").strip() == "red"
    api.responses.create(model="chooser", input="Paint.", conversation="c1")
    done = api.responses.create(model="chooser", input="blue", conversation={"id": "c1"})
    assert (done.output_text.strip(), done.parlor["thread"]) == ("blue", "c1")


def test_responses_with_the_whole_history_find_their_question(hub):
    hub.start(SUMMARIZER)
    api = client(hub, "summarizer")
    with api.responses.stream(model="summarizer", input=DOCUMENT) as stream:
        output = [item.to_dict() for item in stream.get_final_response().output]
    assert [item["type"] for item in output] == ["reasoning", "message"]
    done = api.responses.create(model="summarizer", input=[user(DOCUMENT), *output, user("short")])
    assert 'You answered "short"' in done.output_text


def test_a_model_behind_the_door_streams_and_gets_the_callers_context_as_data(hub, model):
    gate = threading.Event()
    model.script(say("Hello, Ada.", gate=gate))
    model.script(Raw([chunk(content="Half a")]), say("A whole one."))
    model.script(calls(tool("hold", name="desk"), text="One moment."), say("Ready."))
    hub.start(table(model) + agent('prompt = "Ours."\ndoors = ["openai"]'))
    api = client(hub, "writer")
    earlier = [user("I am Ada."), {"role": "assistant", "content": "Noted."}]
    history = [{"role": "system", "content": "Theirs."}, *earlier, user("Greet me.")]
    stream = api.chat.completions.create(
        model="writer", messages=history, stream=True, stream_options={"include_usage": True}
    )
    text = ""
    for piece in stream:
        text += "".join(choice.delta.content or "" for choice in piece.choices)
        if text == "Hello, Ada.":
            gate.set()
    assert text == "Hello, Ada." and piece.usage.total_tokens == 0
    assert model.requests[0].said("system") == ["Ours."]
    assert all(it in model.requests[0].said("user")[0] for it in ("Theirs.", "User: I am Ada."))

    chat = Chat(api, "writer", stream=True)
    assert chat.say("Go.") == "Half a\n\nA whole one."
    chat.stream = False
    assert chat.say("More.") == "Ready."
    assert model.requests[-1].said("assistant")[0] == "A whole one."


@pytest.mark.parametrize("kind", [Chat, Responses])
def test_the_clients_own_retries_start_no_second_task(hub, kind):
    hub.start(GATED + script("broken", "echo run >> broken; exit 1"))
    tries = []

    def note(request):
        tries.append(request)
        if len(tries) == 1:
            # This try is made by hand, so that it gives up only once the task runs.
            with contextlib.closing(HTTPConnection(request.url.host, request.url.port)) as line:
                line.request("POST", request.url.path, request.content, dict(request.headers))
                until(lambda: hub.lines("runs"), "the task to run")
            raise httpx2.ReadTimeout("Too slow.")
        if len(tries) == 3:
            (hub.folder / "open").touch()
        request.extensions["timeout"]["read"] = 0.3 if len(tries) < 3 else PATIENCE

    http = openai.DefaultHttpxClient(event_hooks={"request": [note]})
    api = client(hub, "gated", "broken", http_client=http)
    assert kind(api, "gated").say("go") == "through"
    assert (len(tries), hub.lines("runs")) == (3, ["run"])
    with pytest.raises(openai.InternalServerError, match="failed"):
        kind(api, "broken").say("go")
    assert (len(tries), hub.lines("broken")) == (4, ["run"])
    kind(api, "gated").say("go")
    assert len(hub.lines("runs")) == 2


def test_a_retry_rides_out_a_restart(hub):
    hub.start(GATED)
    chat, results = Chat(client(hub, "gated", max_retries=20), "gated"), []
    asking = threading.Thread(target=lambda: results.append(chat.say("go")))
    asking.start()
    until(lambda: hub.lines("runs"), "the task to run")
    hub.kill()
    (hub.folder / "open").touch()
    hub.start()
    asking.join()
    assert (results, len(tasks(hub))) == (["through"], 1)


def test_an_idempotency_key_gives_the_first_reply_again(hub):
    hub.start(ECHO)
    api = client(hub, "echo")
    ids = [
        api.responses.create(model="echo", input="hi", extra_headers={"Idempotency-Key": key}).id
        for key in "aab"
    ]
    assert ids[0] == ids[1] != ids[2]


def test_a_front_ends_chores_neither_start_work_nor_answer(hub):
    hub.start(CHOOSER)
    api, named = client(hub, "chooser"), {"X-OpenWebUI-Chat-Id": "chat-1"}
    chat = Chat(api, "chooser", extra_headers=named)
    chat.say("Paint the door.")

    def chore(text, **headers):
        return Chat(api, "chooser", extra_headers=named | headers).say(text)

    quoted = "\n<chat_history>\nUSER: Paint the door.\nASSISTANT: Which colour?\n</chat_history>"
    assert json.loads(chore(f"### Task:\nGive a title.{quoted}"))["title"] == "Paint the door."
    assert json.loads(chore("### Task:\nGive tags."))["tags"] == []
    assert (
        json.loads(chore("red", **{"X-Parlor-Chore": "follow_up_generation"}))["follow_ups"] == []
    )
    librechat = "Provide a concise, 5-word-or-less title for the conversation.\n\nUser: Paint it."
    assert chore(librechat) == "Paint it."
    assert [task["state"] for task in tasks(hub)] == ["waiting"]
    from_documents = "### Task:\nAnswer from the sources.\n<context>A title.</context>"
    assert Chat(api, "chooser").say(from_documents).startswith("Which colour?")


def test_a_background_response_is_polled_and_its_stream_resumed_after_a_restart(hub):
    hub.start(GATED)
    api = client(hub, "gated")
    with api.responses.create(model="gated", input="go", background=True, stream=True) as stream:
        first = [next(stream) for _ in range(5)]
    id = first[0].response.id
    assert (first[0].response.status, first[-1].delta) == ("queued", "begun")
    assert api.responses.retrieve(id).status == "in_progress"
    with pytest.raises(openai.ConflictError, match="still in progress"):
        api.responses.create(model="gated", input="more", previous_response_id=id)
    hub.kill()
    (hub.folder / "open").touch()
    hub.start()
    rest = list(api.responses.retrieve(id, stream=True, starting_after=4))
    assert first + rest == list(api.responses.retrieve(id, stream=True))
    assert rest[-1].response.output_text == api.responses.retrieve(id).output_text == "through"
    with api.responses.stream(response_id=id, starting_after=4) as stream:
        assert stream.get_final_response().output_text == "through"
    with pytest.raises(openai.BadRequestError, match="already ended"):
        api.responses.cancel(id)


def test_cancelling_ends_the_task_and_its_streams(hub):
    hub.start(GATED + CHOOSER)
    api = client(hub, "gated", "chooser")
    begun = api.responses.create(model="gated", input="go", background=True)
    assert begun.status == "queued"
    stream = api.responses.retrieve(begun.id, stream=True)
    assert [api.responses.cancel(begun.id).status for _ in range(2)] == ["cancelled"] * 2
    assert (
        list(stream)[-1].response.status == api.responses.retrieve(begun.id).status == "cancelled"
    )

    chunks = api.chat.completions.create(model="gated", messages=[user("go")], stream=True)
    api.responses.cancel(next(chunks).id)
    with pytest.raises(openai.APIError, match="was canceled"):
        list(chunks)
    api.responses.cancel(api.responses.create(model="chooser", input="Paint.").id)
    assert [task["state"] for task in tasks(hub)] == ["canceled"] * 3


def test_a_failure_is_an_error_everywhere_and_its_cause_stays_inside(hub):
    hub.start(script("broken", "echo private >&2; exit 1") + SUMMARIZER)
    api = client(hub, "broken", "summarizer")
    with pytest.raises(openai.APIError, match=r"^Task \w+ failed\.$"):
        Chat(api, "broken", stream=True).say("go")
    last = list(api.responses.create(model="broken", input="go", stream=True))[-1]
    assert last.type == "response.failed" and "private" not in last.to_json()
    assert api.responses.retrieve(last.response.id).error.code == "server_error"
    with pytest.raises(openai.UnprocessableEntityError, match="not links or data"):
        Chat(api, "summarizer").say(
            [{"type": "image_url", "image_url": {"url": "https://a.test/"}}]
        )


def test_files_go_in_and_come_out(hub):
    hub.start(script("copier", "cp $PARLOR_IN/* $PARLOR_OUT/; ls $PARLOR_IN | wc -l"))
    api, large = client(hub, "copier"), bytes(range(256)) * 200
    encoded = base64.b64encode(large).decode()
    picture = f"data:image/png;base64,{base64.b64encode(PNG).decode()}"
    in_chat = [
        {"type": "image_url", "image_url": {"url": picture}},
        {"type": "input_audio", "input_audio": {"data": "UklGRg==", "format": "wav"}},
        {"type": "file", "file": {"filename": "a[1].bin", "file_data": encoded}},
    ]
    in_responses = [
        {"type": "input_image", "image_url": picture},
        {"type": "input_file", "filename": "a[1].bin", "file_data": encoded},
    ]
    for text, files in (
        (Chat(api, "copier").say(in_chat), 3),
        (Responses(api, "copier").say([user(in_responses)]), 2),
    ):
        assert text.split()[0] == str(files) and f"]({picture})" in text
        id = text.split(f"[a_1_.bin]({hub.url}/v1/files/")[1].split("/")[0]
        assert api.files.content(id).read() == large
    with pytest.raises(openai.NotFoundError):
        client(hub, "copier", name="other").files.content(id)


def test_models_are_the_agents_that_this_key_may_call(hub):
    hub.start(ECHO + CHOOSER + '[agents.private]\nkind = "demo"\n')
    api = client(hub, "echo")
    assert [each.id for each in api.models.list()] == [api.models.retrieve("echo").id] == ["echo"]
    for name in ("gpt", "chooser", "private"):
        with pytest.raises(openai.NotFoundError, match=r"You may use: echo\.") as caught:
            Chat(api, name).say("hi")
        assert caught.value.code == "model_not_found"
    wrong = api.with_options(api_key="sk-anything")
    for act in (
        wrong.models.list,
        lambda: Chat(wrong, "echo").say("hi"),
        lambda: Chat(wrong, "gpt").say("hi"),
    ):
        with pytest.raises(openai.AuthenticationError, match="parlor key create"):
            act()


def test_bad_input_gets_the_apis_own_errors(hub):
    hub.start(ECHO, server='max_body = "64KiB"')
    good = {"model": "echo", "messages": [user("hi")]}

    def holding(part):
        return good | {"messages": [user([part])]}

    with httpx.Client(base_url=f"{hub.url}/v1", timeout=PATIENCE) as http:
        for body, status, words in (
            (b"{", 400, "JSON is broken"),
            ([], 400, "wrong shape"),
            (good | {"model": 1}, 400, "`model`"),
            (good | {"messages": "hi"}, 400, "`messages`"),
            (good | {"messages": []}, 400, "ends with something from the user"),
            (good | {"messages": [user(" ")]}, 400, "ends with something from the user"),
            (good | {"messages": [7]}, 400, "`role`"),
            (good | {"messages": [user("hi"), {"role": "tool"}]}, 400, "its own tools"),
            (good | {"n": 2}, 400, "`n` must be 1"),
            (holding({"type": "video"}), 400, "no part of type `video`"),
            (holding({"type": "file", "file": {"file_id": "f"}}), 400, "no uploads"),
            (holding({"type": "image_url", "image_url": {"url": "data:,!"}}), 400, "base64"),
            (good | {"messages": [user("x" * 70_000)]}, 413, "64 KiB"),
        ):
            content = body if isinstance(body, bytes) else json.dumps(body)
            got = http.post("/chat/completions", content=content)
            assert (got.status_code, words in got.json()["error"]["message"]) == (status, True), (
                got.text
            )
        for path, status in (("/responses", 405), ("/embeddings", 404), ("/responses/resp_1", 404)):
            got = http.get(path)
            assert (got.status_code, got.json()["error"]["type"]) == (
                status,
                "invalid_request_error",
            )
        assert not tasks(hub)
        ignored = {"tools": [{"type": "function"}], "temperature": 9, "novelty": True}
        got = http.post("/chat/completions/", json=good | ignored)
        assert got.json()["choices"][0]["message"]["content"] == "hi"
