"""An ACP agent that does what `plan.json` says, and adds all that it hears to `heard.jsonl`.

The plan's `prompts` hold a list of moves for each prompt, whichever process gets it. A move is the
name of a method of `Prompt`, and its arguments.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

PLAN = json.loads(Path("plan.json").read_text())
HEARD = Path("heard.jsonl")


def note(message):
    with HEARD.open("a") as heard:
        heard.write(json.dumps(message) + "\n")


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def hear():
    message = json.loads(sys.stdin.readline() or sys.exit())
    note(message)
    return message


def count(method):
    return sum(json.loads(line).get("method") == method for line in HEARD.read_text().splitlines())


class Prompt:
    """A move that returns something ends the prompt with it."""

    def __init__(self, session, opening):
        self.session, self.opening, self.tools, self.calls = session, opening, None, 0

    def update(self, kind, fields):
        update = {"sessionUpdate": kind, **fields}
        send(method="session/update", params={"sessionId": self.session, "update": update})

    def say(self, text):
        self.update("agent_message_chunk", {"content": {"type": "text", "text": text}})

    def request(self, method, params):
        send(id="r", method=method, params={"sessionId": self.session, **params})
        while (reply := hear()).get("id") != "r":
            pass
        if reply.get("result") == {"outcome": {"outcome": "cancelled"}}:
            return self.stop("cancelled")

    def permit(self, kind, title, raw_input):
        call = {"toolCallId": "p", "kind": kind, "title": title, "rawInput": raw_input}
        kinds = ["allow_always", "reject_once", "allow_once"]
        options = [{"optionId": f"id-{kind}", "name": kind, "kind": kind} for kind in kinds]
        return self.request("session/request_permission", {"toolCall": call, "options": options})

    def tool(self, name, arguments):
        """Calls one of the board's tools."""
        if not self.tools:
            [server] = self.opening["mcpServers"]
            env = {each["name"]: each["value"] for each in server["env"]}
            argv, pipe = [server["command"], *server["args"]], subprocess.PIPE
            self.tools = subprocess.Popen(argv, env=env, stdin=pipe, stdout=pipe, text=True)
            self._mcp("initialize", {"protocolVersion": "2025-11-25", "capabilities": {}})
        self.calls += 1
        call = {"toolCallId": f"t{self.calls}"}
        self.update("tool_call", call | {"title": name, "rawInput": arguments})
        result = self._mcp("tools/call", {"name": name, "arguments": arguments})
        note({"tool": name, "said": result["content"][0]["text"]})
        self.update("tool_call_update", call | {"status": "completed"})

    def _mcp(self, method, params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        print(json.dumps(request), file=self.tools.stdin, flush=True)
        return json.loads(self.tools.stdout.readline())["result"]

    def shell(self, command):
        subprocess.run(command, shell=True, cwd=self.opening["cwd"], check=True, stdout=sys.stderr)

    def print(self, line, times=1):
        print(line * times, flush=True)

    def hang(self):
        note({"pid": os.getpid()})
        while hear().get("method") != "session/cancel":
            pass
        return self.stop("cancelled")

    def exit(self, words):
        sys.exit(words)

    def error(self, code, message):
        return {"error": {"code": code, "message": message}}

    def stop(self, reason, more=None):
        return {"result": {"stopReason": reason, **(more or {})}}

    def play(self, moves):
        endings = (getattr(self, name)(*arguments) for name, *arguments in moves)
        return next(filter(None, endings), self.stop("end_turn"))


def main():
    opening = None
    while True:
        message = hear()
        method, params = message.get("method"), message.get("params")
        if method == "initialize":
            abilities = PLAN.get("abilities", {"sessionCapabilities": {"resume": {}}})
            version = PLAN.get("version", 1)
            reply = {"result": {"protocolVersion": version, "agentCapabilities": abilities}}
        elif method == "session/new":
            opening, reply = params, {"result": {"sessionId": f"s{count(method)}"}}
        elif method in ("session/resume", "session/load") and PLAN.get("forgets"):
            reply = {"error": {"code": -32002, "message": "no such session"}}
        elif method in ("session/resume", "session/load"):
            opening, reply = params, {"result": None}
            if method == "session/load":
                Prompt(params["sessionId"], opening).say("A replay.")
        elif method == "session/prompt":
            moves = PLAN["prompts"][count(method) - 1]
            reply = Prompt(params["sessionId"], opening).play(moves)
        else:
            continue
        send(id=message["id"], **reply)


if __name__ == "__main__":
    main()
