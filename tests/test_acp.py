"""The `acp` kind against a scripted harness, for what a real one does rarely or slowly."""

import base64
import re

import pytest
from acp_helpers import PEER, decisions, git, heard, prompts, repository, start_peer
from harness import DEMO, is_alive, until

pytestmark = pytest.mark.usefixtures("on_sqlite")

LIST = ["permit", "execute", "ls", {"command": "ls", "cwd": "/"}]
REMOVE = ["permit", "execute", "rm x", {"command": "rm x"}]
DONE = ["say", "Done."]


def test_updates_become_progress_work_log_and_usage(hub):
    def plan(*states):
        steps = [{"content": "Read", "priority": "high", "status": state} for state in states]
        return ["update", "plan", {"entries": steps}]

    def cost(amount):
        usage = {"used": 1, "size": 9, "cost": {"amount": amount, "currency": "USD"}}
        return ["update", "usage_update", usage]

    call = {"toolCallId": "c", "title": "grep", "status": "in_progress", "rawInput": {"for": "x"}}
    output = [{"type": "content", "content": {"type": "text", "text": "no match"}}]
    tokens = {"usage": {"inputTokens": 5, "outputTokens": 2, "totalTokens": 7}}
    moves = [
        ["print", "Welcome to the harness!"],
        ["update", "agent_thought_chunk", {"content": {"type": "text", "text": "Hmm."}}],
        ["say", "Let me "],
        ["say", "look."],
        ["update", "tool_call", call],
        plan("completed", "in_progress"),
        ["update", "tool_call_update", {"toolCallId": "c", "status": "failed", "content": output}],
        ["update", "kind_of_the_future", {}],
        ["request", "fs/read_text_file", {"path": "/x"}],
        ["say", "Nothing "],
        ["say", "there."],
        cost(0.25),
        ["stop", "end_turn", tokens],
    ]
    start_peer(hub, moves, [DONE, cost(1.0)], keys='prompt = "Be brief."')
    task = hub.reach(hub.send("coder", "Find x.", thread="t"), "completed")
    assert (task["text"], task["usage"]) == ("Nothing there.", {"tokens": 7, "cost": 0.25})
    progress = [event["text"] for event in hub.events(task["id"], "progress")]
    assert progress == ["Let me look.", "Step 2 of 2: Read"]
    begun, ended = [event["work"] for event in hub.events(task["id"]) if "work" in event]
    assert (begun["name"], begun["input"], "output" in begun) == ("grep", '{"for":"x"}', False)
    assert (ended["id"], ended["output"], ended["failed"]) == (begun["id"], "no match", True)
    assert "Hmm." in hub.events(task["id"], "log")[0]["text"]
    assert [each["error"]["code"] for each in heard(hub) if "error" in each] == [-32601]

    second = hub.reach(hub.send("coder", "Now y.", thread="t"), "completed")
    assert second["usage"]["cost"] == 0.75
    assert [each["sessionId"] for each in heard(hub, "session/prompt")] == ["s1", "s1"]
    first, then = prompts(hub)
    assert first.startswith("Be brief.") and "Find x." in first
    assert "Now y." in then and "Find x." not in then and "Be brief." not in then


def test_a_yes_is_spent_once_on_the_very_call(hub):
    reordered = ["permit", "execute", "ls", {"cwd": "/", "command": "ls"}]
    read = ["permit", "read", "a.txt", {}]
    script = [read, LIST], [REMOVE], [REMOVE, reordered, LIST], [LIST, DONE]
    start_peer(hub, *script, keys='allow = ["read"]')
    task = hub.send("coder", "Tidy up.")
    asked = []
    for answer in ("yes", "no", "no"):
        [question] = hub.reach(task, "question")["questions"]
        asked.append(question["text"])
        hub.answer(task, answer)
    hub.reach(task, "completed")
    listing = "Allow this? execute: ls\ncommand: ls\ncwd: /"
    assert asked == [listing, "Allow this? execute: rm x\ncommand: rm x", listing]
    yes, no, stop = "id-allow_once", "id-reject_once", "cancelled"
    assert decisions(hub) == [yes, stop, stop, no, yes, stop, no]
    assert "approved" in prompts(hub)[1] and "Tidy up." in prompts(hub)[1]
    assert "refused" in prompts(hub)[2] and "approved" not in prompts(hub)[2]


def test_an_approval_that_expires_is_not_called_a_refusal(hub):
    start_peer(hub, [LIST], [LIST, DONE], keys='question_timeout = "50ms"')
    hub.reach(hub.send("coder", "Look."), "completed")
    assert "Nobody decided" in prompts(hub)[1] and "refused" not in prompts(hub)[1]
    assert decisions(hub)[-1] == "id-reject_once"


@pytest.mark.parametrize("plan", [{"forgets": True}, {"abilities": {}}], ids=["lost", "unable"])
def test_a_conversation_that_cannot_resume_is_told_again(hub, plan):
    ask = ["tool", "ask", {"text": "Which?"}]
    start_peer(hub, [["say", "Herons."]], [ask, ["hang"]], [DONE], **plan)
    hub.reach(hub.send("coder", "Name birds.", thread="t"), "completed")
    task = hub.send("coder", "Draw one.", thread="t")
    hub.reach(task, "question")
    hub.answer(task, "The grey one")
    hub.reach(task, "completed")
    assert re.search("Name birds.*Herons.*Draw one.*Which.*The grey one", prompts(hub)[2], re.S)
    assert "starts anew" in hub.events(task, "log")[-1]["text"]


def test_the_replay_of_a_loaded_conversation_is_not_the_result(hub):
    start_peer(hub, [DONE], [DONE], abilities={"loadSession": True})
    for _ in range(2):
        assert hub.reach(hub.send("coder", "Go.", thread="t"), "completed")["text"] == "Done."
    assert len(heard(hub, "session/load")) == 1


def test_work_that_is_handed_off_is_waited_for_even_if_the_model_forgets(hub):
    def hand_off(agent):
        return ["tool", "hand_off", {"agent": agent, "text": "Herons wade.", "wait": False}]

    script = [hand_off("coder"), hand_off("summarizer"), DONE], [["say", "Who knows."]], [DONE]
    start_peer(hub, *script, keys=f'calls = ["summarizer"]\n{DEMO}')
    task = hub.send("coder", "Delegate.")
    [question] = until(lambda: hub.get("/questions"), "the question to be passed on")
    hub.answer(question["id"], "short")
    assert hub.reach(task, "completed")["text"] == "Done."
    assert "may not call `coder`" in next(each["said"] for each in heard(hub) if "said" in each)
    opening, asked, ended = prompts(hub)
    assert "summarizer Summarises a document" in opening
    assert "Short or long summary?" in asked
    assert "ended as completed:\nHerons wade." in ended


def test_a_call_is_not_allowed_while_the_task_waits_for_a_hold(hub):
    hold = ["tool", "hold", {"name": "repo"}]
    edit = ["permit", "edit", "a.txt", {}]
    busy = ["update", "tool_call", {"toolCallId": "p", "title": "edit"}]
    first, second = [hold, ["hang"]], [busy, hold, edit]
    start_peer(hub, first, second, [edit, DONE], keys='allow = ["edit"]')
    holder = hub.send("coder", "One.")
    [pid] = until(lambda: [each["pid"] for each in heard(hub) if "pid" in each])
    waiter = hub.send("coder", "Two.")
    hub.reach(waiter, "hold")
    hub.run("cancel", holder)
    hub.reach(waiter, "completed")
    assert decisions(hub) == ["cancelled", "id-allow_once"]
    assert "You have the hold `repo`." in prompts(hub)[2]
    until(lambda: not is_alive(pid), "the cancelled harness to end")
    assert "s1" in [each["sessionId"] for each in heard(hub, "session/cancel")]


@pytest.mark.parametrize(
    ("moves", "plan", "words"),
    [
        ([["say", "Half"], ["exit", "out of memory"]], {}, "exited with status 1: out of memory"),
        ([["error", -32000, "Authentication required"]], {}, "sign in with its own command"),
        ([["error", -32603, "Wrong key sk-12345678."]], {}, "Wrong key $API_KEY."),
        ([["stop", "max_tokens"]], {}, "ran out of tokens"),
        ([["stop", "cancelled"]], {}, "without being asked"),
        ([["stop", "bored"]], {}, "not ACP"),
        ([], {}, "nothing said or done"),
        ([["print", '{"jsonrpc": "2.0", "id"']], {}, "broken message"),
        ([["print", "x", 33 << 20]], {}, "over 32 MiB"),
        ([], {"version": 2}, "version 2"),
    ],
)
def test_a_harness_that_fails_says_how(hub, moves, plan, words):
    start_peer(hub, moves, keys='attempts = 1\nenv = { API_KEY = "sk-12345678" }', **plan)
    task = hub.reach(hub.send("coder", "Go."), "failed")
    assert words in task["error"]["message"] and "text" not in task


def test_a_refusal_rejects_the_task(hub):
    start_peer(hub, [["say", "I will not."], ["stop", "refusal"]])
    assert hub.reach(hub.send("coder", "Go."), "rejected")["message"] == "I will not."


def test_each_task_has_a_worktree_and_leaves_a_branch_if_it_changed_anything(hub):
    repo = repository(hub.folder)
    hook = hub.write(".git/hooks/pre-commit", f"#!/bin/sh\ntouch {repo}/hooked\n")
    script = (
        [["shell", "echo one > one.txt"], DONE],
        [["shell", "cat one.txt && git checkout -qb side && git mv old.txt two.txt"], DONE],
        [["shell", "test ! -e one.txt"], DONE],
        [["shell", "echo half > half.txt"], ["hang"]],
    )
    start_peer(hub, *script, keys='cwd = "src"\nworktree = true')
    first = hub.reach(hub.send("coder", "Add\x00 one.", thread="t"), "completed")
    second = hub.reach(hub.send("coder", "Move.", thread="t"), "completed")
    idle = hub.reach(hub.send("coder", "Only look."), "completed")
    cut = hub.send("coder", "Never end.")
    until(lambda: any("pid" in each for each in heard(hub)), "the harness to hang")
    hub.run("cancel", cut)

    one, two, half = [f"parlor/{task[:12]}" for task in (first["id"], second["id"], cut)]
    listing = ["branch", "--list", "parlor/*", "--format=%(refname:short)"]
    until(lambda: len(git(repo, "worktree", "list").splitlines()) == 1, "the worktrees to go")
    until(lambda: set(git(repo, *listing).split()) == {one, two, half}, "the idle branch to go")
    assert first["message"] == f"The changes are on the branch {one}." and "message" not in idle
    [diff] = [made["parts"][0] for made in first["artifacts"] if made["name"] == "changes.diff"]
    assert b"+++ b/src/one.txt\n@@ -0,0 +1 @@\n+one\n" in base64.b64decode(diff["bytes"])
    assert git(repo, "log", "--format=%an", two).split() == ["coder", "coder", "Tester"]
    assert git(repo, "show", f"{half}:src/half.txt") == "half"
    assert [path.name for path in (repo / "src").iterdir()] == ["old.txt"]
    assert hook.exists() and not (repo / "hooked").exists()


def test_a_damaged_worktree_never_commits_to_the_checkout_around_it(hub):
    repo = repository(hub.folder)
    start_peer(hub, [["shell", "rm .git"], DONE], keys="worktree = true\nattempts = 1")
    assert hub.reach(hub.send("coder", "Go."), "failed")["error"]["code"] == "worktree"
    assert git(repo, "log", "--format=%s") == "Begin"
    assert git(repo, "diff", "--cached") == ""


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('command = ["no-such-harness"]', "`no-such-harness` is not on the PATH"),
        (f'command = {PEER}\ncwd = "gone"', "there is no folder"),
        (f"command = {PEER}\nworktree = true", "needs a git repository"),
        (f'command = {PEER}\nallow = ["edits"]', "Did you mean `edit`?"),
        ("", "opencode"),
    ],
)
def test_check_names_what_is_wrong(hub, keys, words):
    hub.configure(f'[agents.coder]\nkind = "acp"\n{keys}')
    assert words in hub.run("check", status=2).stderr
