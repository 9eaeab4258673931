"""Traces, metrics and logs, read by OpenTelemetry's and Prometheus's own libraries."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from access import FLEET, TEXT, client, knock, make_key, started
from harness import ROOT, until
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import Span, Status
from opentelemetry.semconv._incubating.attributes import gen_ai_attributes
from prometheus_client.parser import text_string_to_metric_families
from scripted_model import ScriptedModel, calls, say, tool

TRACE, CALLERS_SPAN = "4b" * 16, "0f" * 8
TRACEPARENT = f"00-{TRACE}-{CALLERS_SPAN}-01"
TREE = """
[agents.parent]
kind = "command"
command = ["sh", "-c", "echo $TRACEPARENT >> parents; parlor call part summarizer 'Cats purr.'"]
calls = ["summarizer"]
doors = ["a2a"]

[agents.summarizer]
kind = "demo"
"""
BROKEN = """
[agents.broken]
kind = "command"
command = ["sh", "-c", "parlor usage --tokens 7 --cost 0.25; echo PRIVATE >&2; exit 75"]
attempts = 1
"""


def plain(attributes):
    return {it.key: getattr(it.value, it.value.WhichOneof("value")) for it in attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        self.spans, self.status, self.refusals, self.received = {}, 200, 0, b""
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["Content-Length"]))
                assert self.path == "/v1/traces"
                assert self.headers["Content-Type"] == "application/x-protobuf"
                status, collector.headers = collector.status, self.headers
                if status == 200:
                    collector.take(body)
                else:
                    collector.refusals += 1
                self.send_response(status)
                self.send_header("Content-Length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        super().__init__(("127.0.0.1", 0), Handler)

    def table(self, more=""):
        return f'\n[traces]\nurl = "http://127.0.0.1:{self.server_port}"\n{more}\n'

    def take(self, body):
        self.received += body
        [batch] = ExportTraceServiceRequest.FromString(body).resource_spans
        self.resource = plain(batch.resource.attributes)
        self.spans = self.spans | {span.span_id: span for span in batch.scope_spans[0].spans}

    def of(self, task, name=""):
        own = (it for it in self.spans.values() if plain(it.attributes)["parlor.task.id"] == task)
        named = [span for span in own if span.name.startswith(name)]
        return sorted(named, key=lambda span: span.start_time_unix_nano)

    def whole(self, task):
        """Waits for the task's own span, which is its last."""
        return until(lambda: self.of(task, "invoke_agent"), f"the span of task {task}")[0]


@pytest.fixture
def collector():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.02,), daemon=True).start()
        yield collector
        collector.shutdown()


def assert_one_tree(hub, collector, task):
    [_, child] = hub.get(f"/tasks/{task}/tree")
    root, branch = collector.whole(task), collector.whole(child["id"])
    assert (root.name, branch.name) == ("invoke_agent parent", "invoke_agent summarizer")
    assert branch.parent_span_id == root.span_id
    spans = collector.of(task) + collector.of(child["id"])
    assert {span.trace_id for span in spans} == {root.trace_id}
    assert sorted(span.name for span in spans if span not in (root, branch)) == [
        "question",
        *["turn parent"] * len(hub.events(task, "turn_started")),
        *["turn summarizer"] * len(hub.events(child["id"], "turn_started")),
    ]
    for span in spans:
        if span != root:
            outer = collector.spans[span.parent_span_id]
            assert outer.start_time_unix_nano <= span.start_time_unix_nano
            assert span.start_time_unix_nano <= span.end_time_unix_nano <= outer.end_time_unix_nano
    return root


def test_a_tree_is_one_trace_under_its_callers_span(hub, collector):
    hub.start(TREE + collector.table('service = "fleet"\napi_key = "k3y"'))
    task = started(knock(client(hub), "parent", {"traceparent": TRACEPARENT}))
    until(lambda: hub.task(task).get("questions"))
    hub.answer(task, "short")
    root = assert_one_tree(hub, collector, hub.reach(task, "completed")["id"])

    assert (root.trace_id.hex(), root.parent_span_id.hex()) == (TRACE, CALLERS_SPAN)
    assert (root.kind, root.status.code) == (Span.SPAN_KIND_SERVER, Status.STATUS_CODE_UNSET)
    assert plain(root.attributes).items() >= {
        ("gen_ai.operation.name", "invoke_agent"),
        ("gen_ai.agent.name", "parent"),
        ("gen_ai.conversation.id", hub.task(task)["thread"]),
        ("parlor.door", "a2a"),
    }
    turns = collector.of(task, "turn")
    assert hub.lines("parents") == [f"00-{TRACE}-{turn.span_id.hex()}-01" for turn in turns]
    assert collector.resource["service.name"] == "fleet"
    assert collector.headers["Authorization"] == "Bearer k3y"
    assert b"Cats" not in collector.received


def test_spans_outlive_the_collectors_outage_and_the_hubs_death(hub, collector):
    hub.start(TREE + collector.table())
    task = hub.send("parent")
    until(lambda: len(collector.spans) >= 2 and hub.task(task).get("questions"))
    collector.status = 503
    hub.answer(task, "short")
    hub.reach(task, "completed")
    until(lambda: collector.refusals and "Traces cannot be sent" in hub.log())
    hub.kill()
    collector.status = 200
    hub.start()
    assert assert_one_tree(hub, collector, task).parent_span_id == b""


def test_a_trace_spans_nodes_and_another_node_takes_over(cluster, collector):
    nodes = cluster.start(2, TREE + collector.table(), 'lease = "3s"')
    for leaving, staying in (nodes, nodes[::-1]):
        task = leaving.send("parent")
        until(lambda: staying.task(task).get("questions"))  # noqa: B023
        leaving.stop()
        staying.answer(task, "short")
        assert_one_tree(staying, collector, staying.reach(task, "completed")["id"])
        leaving.start()


def test_a_callers_choice_not_to_sample_is_kept_and_a_broken_header_is_ignored(hub, collector):
    hub.start(TREE + BROKEN + collector.table())
    tasks = [
        hub.http.post("/tasks", json={"agent": "broken"}, headers={"traceparent": parent})
        for parent in (TRACEPARENT[:-1] + "0", "00-nonsense")
    ]
    unsampled, fresh = (hub.reach(it.json()["id"], "failed")["id"] for it in tasks)
    collector.whole(hub.send("broken"))
    assert collector.of(unsampled) == []
    assert collector.whole(fresh).trace_id.hex() != TRACE
    for span in collector.of(fresh):
        assert span.status.code == Status.STATUS_CODE_ERROR
        assert plain(span.attributes)["error.type"] == hub.task(fresh)["error"]["code"]
    assert plain(collector.whole(fresh).attributes)["parlor.cost"] == 0.25
    assert b"PRIVATE" not in collector.received


def test_with_no_collector_a_callers_traceparent_is_only_passed_on(hub):
    hub.start(TREE)
    hub.reach(hub.send("parent"), "children")
    hub.reach(started(knock(client(hub), "parent", {"traceparent": TRACEPARENT})), "children")
    assert hub.lines("parents") == ["", TRACEPARENT]


def test_a_worker_is_told_its_turns_span(hub, collector):
    hub.start(FLEET + collector.table())
    program = """import parlor
@parlor.agent("painter")
async def painter(task): return task.traceparent
parlor.run(painter)"""
    hub.spawn(sys.executable, "-c", program, log="worker.log")
    task = hub.reach(hub.send("painter"), "completed")
    collector.whole(task["id"])
    [turn] = collector.of(task["id"], "turn")
    assert task["text"] == f"00-{turn.trace_id.hex()}-{turn.span_id.hex()}-01"


@pytest.mark.parametrize("content", [False, True])
@pytest.mark.usefixtures("on_sqlite")
def test_calls_to_models_and_tools_follow_the_genai_conventions(hub, collector, content):
    with ScriptedModel() as model:
        model.script(calls(tool("adder__add", a=1, b=2)), say("It is 3.", usage=(20, 4)))
        config = f"""
            [models.main]
            url = "{model.url}"
            model = "scripted"
            [tools.adder]
            command = ["{sys.executable}", "{ROOT}/tests/llm_adder.py"]
            [agents.writer]
            kind = "llm"
            model = "main"
            tools = ["adder"]
        """
        hub.start(config + collector.table(f"content = {json.dumps(content)}"))
        task = hub.send("writer", "Add one and two.")
        collector.whole(task)

    turns, [call] = collector.of(task, "turn"), collector.of(task, "execute_tool")
    chats = collector.of(task, "chat scripted")
    assert {span.parent_span_id for span in (call, *chats)} == {it.span_id for it in turns}
    assert chats[1].kind == Span.SPAN_KIND_CLIENT
    assert plain(chats[1].attributes).items() >= {
        ("gen_ai.request.model", "scripted"),
        ("gen_ai.usage.input_tokens", 20),
        ("gen_ai.usage.output_tokens", 4),
    }
    assert plain(call.attributes)["gen_ai.tool.name"] == "adder.add"
    used = {key for span in collector.of(task) for key in plain(span.attributes)}
    known = {value for value in vars(gen_ai_attributes).values() if isinstance(value, str)}
    assert {key for key in used if key.startswith("gen_ai.")} <= known
    for words in (b"Add one and two.", b"The sum of 1 and 2", b"It is 3."):
        assert (words in collector.received) == content
    sent = {name.lower(): value for name, value in model.requests[0].headers.items()}
    assert sent["traceparent"] == f"00-{turns[0].trace_id.hex()}-{turns[0].span_id.hex()}-01"


def test_a_trace_goes_on_in_another_hub(hub, cluster, collector):
    [vendor] = cluster.start(1, BROKEN + 'doors = ["a2a"]' + collector.table())
    stranger = f'[agents.vendor]\nkind = "a2a"\nurl = "{vendor.url}/agents/broken/"'
    hub.start(stranger + collector.table())
    ours = hub.reach(hub.send("vendor", "x"), "failed")["id"]
    theirs = collector.whole(vendor.get("/tasks")["tasks"][0]["id"])
    assert theirs.trace_id == collector.whole(ours).trace_id
    until(lambda: theirs.parent_span_id in [span.span_id for span in collector.of(ours, "turn")])


def scrape(scraper):
    response = scraper.get("/metrics")
    assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    families = list(text_string_to_metric_families(response.text))
    assert all(family.documentation and family.type != "unknown" for family in families)
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert [family.name for family in families if f"`{family.name}" not in manual] == []
    samples = [sample for family in families for sample in family.samples]
    found = {(it.name.removeprefix("parlor_"), *it.labels.values()): it.value for it in samples}
    assert len(found) == len(samples)
    return found


def test_the_metrics_count_what_happened_and_show_what_is_stalled(hub):
    hub.start(FLEET + BROKEN)
    scraper = client(hub, hub.run("key", "create", "prometheus", "--metrics").stdout.strip())
    assert scrape(scraper)["tasks_ended_total", "broken", "failed"] == 0
    hub.reach(hub.send("broken"), "failed")
    hub.reach(hub.send("painter"), "no_worker")
    done, _ = (hub.reach(started(knock(client(hub))), "question")["id"] for _ in range(2))
    hub.answer(done, "short")
    hub.reach(done, "completed")
    knock(client(hub, "parlor_wrong"))

    wanted = {
        ("tasks_started_total", "summarizer", "a2a"): 2,
        ("tasks_ended_total", "summarizer", "completed"): 1,
        ("tasks_ended_total", "broken", "failed"): 1,
        ("task_duration_seconds_count", "summarizer"): 1,
        ("task_duration_seconds_bucket", "summarizer", "86400"): 1,
        ("task_queue_seconds_bucket", "summarizer", "+Inf"): 2,
        ("turns_started_total", "summarizer"): 3,
        ("turns_crashed_total", "broken"): 1,
        ("tokens_total", "broken"): 7,
        ("cost_total", "broken"): 0.25,
        ("http_requests_total", "a2a", "200"): 2,
        ("http_requests_total", "a2a", "401"): 1,
        ("tasks", "summarizer", "waiting"): 1,
        ("tasks", "painter", "queued"): 1,
        ("tasks_stalled", "painter", "no_worker"): 1,
        ("tasks_stalled", "summarizer", "question"): 1,
        ("agent_status", "painter", "no_worker"): 1,
        ("agent_slots", "painter"): 0,
        ("ready",): 1,
    }
    # A commit can be read a moment before it is counted.
    until(lambda: scrape(scraper)["tasks_ended_total", "summarizer", "completed"], "the count")
    found = scrape(scraper)
    assert {key: found.get(key) for key in wanted} == wanted
    assert found["stalled_since_timestamp_seconds", "painter", "no_worker"] > 1e9


def test_the_metrics_still_answer_when_the_board_is_away(cluster, postgres):
    [hub] = cluster.start(1, FLEET)
    scraper = client(hub, make_key(hub, "prometheus", metrics=True))
    hub.send("painter")
    postgres.kill()
    found = scrape(scraper)
    assert (found["ready",], found["tasks_started_total", "painter", "api"]) == (0, 1)


def test_every_line_of_a_json_log_is_an_object_and_holds_no_secret(hub):
    hub.start(FLEET + BROKEN + '[log]\nformat = "json"')
    until(hub.log, "the first line")
    token = make_key(hub, "acme")
    task = started(knock(client(hub, token), headers={"traceparent": TRACEPARENT}))
    hub.reach(task, "question")
    hub.answer(task, "short")
    hub.reach(task, "completed")
    hub.send("broken")
    until(lambda: '"failed"' in hub.log())
    second = hub.run("up", status=1)
    hub.stop()

    lines = [json.loads(line) for line in hub.lines("hub.log")]
    assert all(line.keys() >= {"time", "level", "message"} for line in lines)
    assert lines[0]["url"] == hub.url
    story = [(it["event"], it["actor"], it["trace_id"]) for it in lines if it.get("task") == task]
    assert story == [
        ("submitted", "acme", TRACE),
        ("asked", "summarizer", TRACE),
        ("answered", "owner", TRACE),
        ("completed", "summarizer", TRACE),
    ]
    for secret in (token, hub.token, "sign-in", TEXT, "PRIVATE"):
        assert secret not in hub.log()
    assert json.loads(second.stderr)["level"] == "error"
