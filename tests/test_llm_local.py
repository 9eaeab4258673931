"""A real model, served by llama.cpp. docs/conformance.md says how to make the file that it needs.

SmolLM2's own chat template has no tools, so the server is given llm_smollm.jinja.
"""

import contextlib
import os
import sys

import httpx
import mcp_servers
import pytest
from harness import ROOT, free_port, until
from llm_rig import agent

GGUF = os.environ.get("PARLOR_TEST_GGUF")
PATIENCE = 600

pytestmark = [
    pytest.mark.skipif(not GGUF, reason="opt-in: set PARLOR_TEST_GGUF; see docs/conformance.md"),
    pytest.mark.timeout(3 * PATIENCE),
]


def serve(hub):
    port = free_port()
    server = hub.spawn(
        *("llama-server", "-m", GGUF, "--host", "127.0.0.1", "--port", port, "-c", 4096),
        *("-np", 1, "-t", 1, "--offline", "--no-ui"),
        *("--chat-template-file", ROOT / "tests/llm_smollm.jinja"),
        log="llama.log",
    )

    def is_ready():
        assert server.poll() is None, hub.lines("llama.log")
        with contextlib.suppress(httpx.TransportError):
            return httpx.get(f"http://127.0.0.1:{port}/health").is_success

    until(is_ready, "llama-server", PATIENCE)
    return f"http://127.0.0.1:{port}/v1"


def work(hub, name, text):
    task = hub.send(name, text)
    until(lambda: hub.task(task)["state"] not in ("queued", "running"), "the model", PATIENCE)
    print(hub.run("show", task).stdout)
    return hub.reach(task, "completed"), [event["work"] for event in hub.events(task, "work")]


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_local_model_calls_a_real_tool_and_keeps_to_a_schema(hub, api):
    schema = """
        builtins = []
        [agents.extractor.output_schema]
        type = "object"
        properties = { town = { type = "string" } }
        required = ["town"]
        additionalProperties = false
    """
    cap = "max_tokens" if api == "chat" else "max_output_tokens"
    hub.start(
        f'[models.main]\nurl = "{serve(hub)}"\nmodel = "{os.path.basename(GGUF)}"\napi = "{api}"\n'
        + f"parameters = {{ temperature = 0, {cap} = 100 }}\n"
        + agent('prompt = "You are a travel helper."\ntools = ["m"]\nbuiltins = []', "adder")
        + "budget = { turns = 4 }\n"
        + agent(schema, "extractor")
        + "[tools.m]\n"
        + mcp_servers.command(sys.executable, ROOT / "tests/llm_adder.py")
    )
    assert "warning" not in hub.run("check").stderr
    done, works = work(hub, "adder", "Add 17 and 25.")
    assert [it["output"] for it in works if it["kind"] == "tool"] == ["The sum of 17 and 25 is 42."]
    assert "42" in done["text"] and works[0]["input_tokens"] > 0
    if api == "responses":
        return  # There llama.cpp ignores the schema, and this model cannot follow one by itself.
    done, _ = work(hub, "extractor", "I live in Oslo. Which town do I live in?")
    assert done["artifacts"][0]["parts"] == [{"data": {"town": "Oslo"}}]
