"""Starts a hub whose agent `coder` is acp_peer.py, and reads what that heard."""

import json
import subprocess
import sys

from harness import ROOT

PEER = json.dumps([sys.executable, str(ROOT / "tests/acp_peer.py")])


def start_peer(hub, *prompts, keys="", **plan):
    hub.write("plan.json", json.dumps({"prompts": prompts, **plan}))
    return hub.start(f'[agents.coder]\nkind = "acp"\ncommand = {PEER}\n{keys}')


def heard(hub, method=None):
    messages = [json.loads(line) for line in hub.lines("heard.jsonl")]
    return (
        [each["params"] for each in messages if each.get("method") == method]
        if method
        else messages
    )


def prompts(hub):
    return [params["prompt"][0]["text"] for params in heard(hub, "session/prompt")]


def decisions(hub):
    """How each request for permission was met."""
    outcomes = [each["result"]["outcome"] for each in heard(hub) if "result" in each]
    return [outcome.get("optionId", outcome["outcome"]) for outcome in outcomes]


def git(folder, *arguments):
    person = ["-c", "user.name=Tester", "-c", "user.email=tester@example.com"]
    argv = ["git", *person, "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(
        argv, cwd=folder, check=True, capture_output=True, text=True
    ).stdout.strip()


def repository(folder):
    (folder / "src").mkdir(parents=True)
    (folder / "src/old.txt").write_text("old\n")
    git(folder, "init", "-b", "main")
    git(folder, "add", "src")
    git(folder, "commit", "-m", "Begin")
    return folder
