"""The framework examples, unchanged, with the real frameworks and a scripted model."""

import json
import operator
import queue
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Annotated, TypedDict

import parlor
import pytest
from harness import ROOT, until
from parlor.testing import Rehearsal, effect

pytestmark = pytest.mark.usefixtures("on_sqlite")

NO_TRACING = {
    "LANGSMITH_TRACING": "false",
    "LANGSMITH_TRACING_V2": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
}


@pytest.fixture
def model():
    """A chat completions server. It gives `script` in order, waiting whenever that runs out."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.seen.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            if (message := server.script.get()) is None:
                return
            choice = {
                "index": 0,
                "finish_reason": "stop",
                "message": {"role": "assistant"} | message,
            }
            usage = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}
            reply = {"id": "c", "object": "chat.completion", "created": 1, "model": "scripted"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply | {"choices": [choice], "usage": usage}).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.script, server.seen = queue.Queue(), []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def example(hub, model, path):
    """Starts the example's hub, and gives a function that starts its worker."""
    program = ROOT / "examples" / path
    hub.start(program.with_name("parlor.toml").read_text())
    env = NO_TRACING | {
        "OPENAI_BASE_URL": f"http://127.0.0.1:{model.server_port}/v1",
        "OPENAI_API_KEY": "none",
        "MODEL": "scripted",
        "NO_PROXY": "127.0.0.1",
        "no_proxy": "127.0.0.1",
    }
    return lambda: hub.spawn(sys.executable, program, log="hub.log", env=env)


def kill(hub, worker):
    worker.kill()
    until(lambda: not hub.get("/agents")[0]["workers"], "the worker to be gone")


def test_a_graph_carries_on_in_another_process(hub, model):
    start_worker = example(hub, model, "langgraph/writer.py")
    worker = start_worker()
    model.script.put({"content": "Owls hunt at night."})
    task = hub.send("writer", "owls")
    [question] = hub.reach(task, "question")["questions"]
    assert question["text"] == "What should change?\n\nOwls hunt at night."

    kill(hub, worker)
    hub.answer(task, "Shorter.")
    worker = start_worker()
    until(lambda: len(model.seen) == 2, "the last node to call the model")
    kill(hub, worker)
    model.script.put(None)
    hub.reach(task, "no_worker")
    model.script.put({"content": "Owls hunt."})
    start_worker()

    assert hub.reach(task, "completed")["text"] == "Owls hunt."
    revise = "Revise this. Shorter.\n\nOwls hunt at night."
    prompts = [request["messages"][0]["content"] for request in model.seen]
    assert prompts == ["Write a paragraph about owls.", revise, revise]
    assert len(hub.events(task, "asked")) == 1


def test_a_graph_with_branches_and_a_subgraph_survives_a_crash_at_every_write(monkeypatch):
    for name, value in NO_TRACING.items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(ROOT / "examples/langgraph")
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import interrupt
    from parlor_langgraph import run_graph

    class State(MessagesState):
        notes: Annotated[list, operator.add]

    class Inner(TypedDict):
        notes: list

    def research(state):
        effect("research")
        return {"messages": [("ai", "facts")]}

    def twice(state):
        return {"notes": [interrupt("First?"), interrupt("Second?")]}

    def count(state):
        return {"notes": [interrupt("How many?", response_schema=int) + 1]}

    inner = StateGraph(Inner).add_node(count).add_edge(START, "count").compile()
    builder = StateGraph(State).add_node(research).add_node(twice).add_node("inner", inner)
    for node in ("research", "twice", "inner"):
        builder.add_edge(START, node)

    @parlor.agent("graph")
    async def graph(task):
        state = await run_graph(task, builder, {"messages": [("human", task.text)]})
        return [message.content for message in state["messages"]] + state["notes"]

    answers = {"First?": "a", "Second?": "b", "How many?": 2}
    rehearsal = Rehearsal(graph, "owls", answers=answers)
    outcome = rehearsal.run()
    assert (outcome.data, outcome.effects) == (["owls", "facts", 3, "a", "b"], ["research"])

    # A node runs again only if the crash comes before its own write is saved.
    report = rehearsal.crash_everywhere()
    assert {finding.problem for finding in report.findings} == {
        "`research` is repeated outside a step"
    }
    assert all(crashed.data == outcome.data for crashed in report.outcomes.values())
    last = list(outcome.steps)[-1]
    assert report.outcomes[f"before the step `{last}` is saved"].effects == ["research"]


def tool_calls(*calls):
    def call(name, order):
        function = {"name": name, "arguments": json.dumps({"order": order})}
        return {"id": f"{name}-{order}", "type": "function", "function": function}

    return {"content": None, "tool_calls": [call(*each) for each in calls]}


def test_an_agents_tool_approvals_wait_for_a_person_and_outlive_the_worker(hub, model):
    start_worker = example(hub, model, "openai-agents/support.py")
    worker = start_worker()
    model.script.put(tool_calls(("look_up", "A1")))
    model.script.put(tool_calls(("refund", "A1"), ("refund", "B2")))
    model.script.put({"content": "A1 is refunded."})
    task = hub.send("support", "Refund A1 and B2.")
    first, second = hub.reach(task, "question")["questions"]
    assert (first["text"], first["approval"]) == ('Run refund with {"order": "A1"}?', True)
    assert hub.lines("ledger.txt") == ["found A1"]

    kill(hub, worker)
    hub.answer(second["id"], "no")
    hub.answer(first["id"], "yes")
    start_worker()

    done = hub.reach(task, "completed")
    assert (done["text"], done["usage"]["tokens"]) == ("A1 is refunded.", 30)
    assert hub.lines("ledger.txt") == ["found A1", "refunded A1"]
    assert len(model.seen) == 3
    told = {m.get("tool_call_id"): m.get("content") for m in model.seen[-1]["messages"]}
    assert told["refund-A1"] == "refunded A1"
    assert "not approved" in told["refund-B2"]
