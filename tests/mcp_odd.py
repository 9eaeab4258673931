"""A server with one tool, `work`, that misbehaves in the way that its argument names."""

import json
import os
import sys
from pathlib import Path

FAULT = sys.argv[1]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def is_first_call():
    with open("calls.txt", "a") as calls:
        calls.write("work\n")
    return len(Path("calls.txt").read_text().split()) == 1


def work():
    is_first = is_first_call()
    if FAULT == "dies" and is_first:
        sys.exit("out of ink")
    if FAULT == "floods":
        print("x" * (33 << 20), flush=True)
    if FAULT == "chatters":
        print("Working...\n[1, 2]\n")
        send(id=999, result={})
        for number, method in enumerate(["ping", "roots/list"]):
            send(id=f"s{number}", method=method)
        replies = [json.loads(sys.stdin.readline()) for _ in range(2)]
        assert replies[0]["result"] == {} and replies[1]["error"]["code"] == -32601
        return [{"type": "hologram"}, {"type": "image", "data": "?", "mimeType": "image/png"}]
    return [{"type": "text", "text": "worked"}]


if FAULT == "will-not-start":
    sys.exit(f"bad key {os.environ['API_KEY']} \x1b[2J")
for line in sys.stdin:
    message = json.loads(line)
    match message["method"]:
        case "server/discover" if FAULT == "dies-of-probe":
            sys.exit("what is that?")
        case "server/discover" if FAULT == "asks-nothing":
            hello = {"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}}
            send(id=message["id"], result=hello)
        case "tools/call" if FAULT == "asks-nothing":
            send(id=message["id"], result={"resultType": "task", "taskId": "t"})
        case "tasks/get" if is_first_call():
            working = {"status": "working", "inputRequests": {}, "pollIntervalMs": 0}
            send(id=message["id"], result=working)
        case "tasks/get":
            send(id=message["id"], result={"status": "completed", "result": {"content": work()}})
        case "tasks/update" | "tasks/cancel":
            send(id=message["id"], error={"code": -32602, "message": "nothing was asked"})
        case "server/discover" if FAULT != "ignores-probe":
            send(id=message["id"], error={"code": -32601, "message": "no"})
        case "initialize":
            hello = {"protocolVersion": "2024-11-05", "capabilities": {"tools": {}}}
            send(id=message["id"], result=hello)
        case "tools/list" if "cursor" not in message["params"]:
            send(id=message["id"], result={"tools": [], "nextCursor": "2"})
        case "tools/list":
            send(id=message["id"], result={"tools": [{"name": "work"}]})
        case "tools/call":
            Path("meta.json").write_text(json.dumps(message["params"]["_meta"]))
            send(id=message["id"], result={"content": work()})
