"""Real MCP servers. Each function gives a `[tools.NAME]` table, to which more keys may be added."""

import json
import socket
import sys

from harness import ROOT, free_port, until

NODE = ROOT / "tests/node"
EVERYTHING = [NODE / "node_modules/.bin/mcp-server-everything", "stdio"]


def command(*argv):
    return f"command = {json.dumps([str(arg) for arg in argv])}\n"


def modern_argv(folder):
    return [sys.executable, ROOT / "tests/mcp_modern.py", folder]


def filesystem(name, folder):
    program = NODE / "node_modules/.bin/mcp-server-filesystem"
    return f"\n[tools.{name}]\n{command(program, folder)}"


def everything(name):
    return f"\n[tools.{name}]\n{command(*EVERYTHING)}"


def modern(name, folder):
    """See mcp_modern.py for its tools."""
    return f"\n[tools.{name}]\n{command(*modern_argv(folder))}"


def calls(folder):
    """The labels of the calls that the modern server has counted."""
    path = folder / "calls.txt"
    return path.read_text().splitlines() if path.exists() else []


def serve(hub, *argv, port=None):
    """Starts a server that takes its port as its last argument. Gives its URL and its process."""
    port = port or free_port()
    process = hub.spawn(*argv, port, log="server.log")

    def is_listening():
        assert process.poll() is None, hub.lines("server.log")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(is_listening, "the MCP server to listen")
    return f"http://127.0.0.1:{port}/mcp", process
