"""The official MCP clients, each as a function that calls a tool and gives plain JSON."""

import contextlib
import json
import subprocess

import mcp
from anyio.from_thread import start_blocking_portal
from harness import ROOT


@contextlib.contextmanager
def python(server, **options):
    """`call.client` is the client itself, and `call.run` runs one of its methods."""
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(mcp.Client(server, **options)) as client,
    ):

        def call(name, **arguments):
            progress = []

            async def watch(_done, _total, message):
                progress.append(message)

            try:
                result = portal.call(client.call_tool, name, arguments, None, watch)
            except mcp.MCPError as error:
                return {"error": {"code": error.code, "message": error.message}}
            return result.model_dump(by_alias=True, mode="json") | {"progress": progress}

        call.client, call.run = client, portal.call
        yield call


@contextlib.contextmanager
def typescript(hub, *options):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    node = hub.spawn("node", ROOT / "tests/node/mcp_client.js", f"{hub.url}/mcp", *options, **pipes)

    def call(name, **arguments):
        print(json.dumps({"name": name, "arguments": arguments}), file=node.stdin, flush=True)
        return json.loads(node.stdout.readline())

    with node:
        yield call


def stdio(hub, **env):
    command = {"command": str(hub.binary), "args": ["mcp"], "cwd": hub.folder, "env": env}
    return mcp.StdioServerParameters(**command)


def filling(fill):
    """A client's option: `fill` takes a form and gives its content, or None to decline."""

    async def callback(_context, form):
        content = fill(form)
        return mcp.types.ElicitResult(action="accept" if content else "decline", content=content)

    return {"elicitation_callback": callback}
