"""The command line as a program sees it: through pipes."""

import json
import os
import re
import subprocess

import pytest
from harness import DEMO, PATIENCE, clean_env, free_port, until
from websockets.sync.client import connect

AGENTS = r"""
[agents.echo]
kind = "command"
description = "Says it back."
command = ["cat"]

[agents.shell]
kind = "command"
command = ["sh"]
calls = ["echo", "shell"]

[agents.absent]
kind = "worker"
"""
ESSAY = "Bees dance to share directions. The café hive moved east. Bees dance in the dark."
ID = "[0-9a-z]{24}"
ASKS = 'ink=$(parlor ask ink "Ink or oil?" --choice Ink --choice Oil) || exit; echo "in $ink"'


@pytest.fixture
def hub(hub):
    """The agent `shell` runs whatever script it is sent."""
    return hub.start(DEMO + AGENTS)


def raw(hub, *args, stdin=b"", **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    argv = [hub.binary, *args]
    return subprocess.run(
        argv, cwd=hub.folder, env=clean_env(), input=stdin, timeout=PATIENCE, **options
    )


def test_the_hand_off(hub):
    asked = hub.run("send", "summarizer", ESSAY, status=3)
    assert asked.stdout == ""
    assert "summarizer asks: Short or long summary?" in asked.stderr
    task = re.search(f"parlor answer ({ID}) ANSWER", asked.stderr)[1]

    assert "Short or long summary?" in hub.run("inbox").stdout
    question = hub.json("inbox")[0]["id"][:8]
    assert hub.run("why", task[:6]).stdout.endswith(f"  parlor answer {question} ANSWER\n")
    assert hub.run("answer", task[:6], "short").stdout == ""

    done = hub.run("wait", task[:6])
    assert done.stdout == hub.task(task)["text"] != ""
    assert hub.task(task)["message"] in done.stderr
    assert "\x1b" not in asked.stderr + done.stderr

    shown = hub.run("show", task).stdout
    assert re.search(r"Answered by \S+ \(person, via api\): short", shown)
    assert re.search(r"turn_started +turn 2 started on \S+", shown)
    assert "input_re" not in shown


def test_json_keeps_the_exit_status(hub):
    task = hub.json("send", "shell", ASKS, status=3)
    assert (task["state"], task["reason"]["kind"]) == ("waiting", "question")
    assert hub.json("why")[0]["count"] == 1
    assert hub.json("why", task["id"])["chain"][0]["task"] == task["id"]
    assert hub.json("answer", task["id"], "2")["answer"]["text"] == "Oil"
    assert hub.json("wait", task["id"])["text"].strip() == "in Oil"
    shown = hub.json("show", task["id"])
    assert shown["asked"][0]["answer"]["by"]["via"] == "api"
    assert [event["seq"] for event in shown["events"]] == list(range(1, shown["seq"] + 1))
    assert hub.json("send", "shell", "exit 9", status=1)["state"] == "failed"


def test_an_unfit_answer_leaves_the_question_open(hub):
    task = hub.json("send", "shell", ASKS, status=3)["id"]
    assert "not one of its choices" in hub.run("answer", task, "chalk", status=1).stderr
    hub.run("answer", task, "-", stdin="ink\r\n")
    assert hub.run("wait", task).stdout.strip() == "in Ink"


def test_several_questions_are_answered_by_their_own_ids(hub):
    asked = hub.run("send", "shell", "parlor ask a First; parlor ask b Second", status=3)
    ids = re.findall(f"parlor answer ({ID})", asked.stderr)
    assert ids == [open["id"] for open in hub.json("inbox")]
    assert len(ids) == 2


@pytest.mark.parametrize(
    "saved",
    [
        "café\nthé".encode(),
        "\ufeffcafé\r\nthé".encode(),
        "café\r\nthé".encode("utf-16"),
        "café\r\nthé".encode("utf-16-be"),
        "café\r\nthé".encode("cp1252"),
    ],
    ids=["plain", "bom", "utf-16", "utf-16-be", "cp1252"],
)
@pytest.mark.usefixtures("on_sqlite")
def test_stdin_is_read_as_people_save_it(hub, saved):
    for dash in ([], ["-"]):
        assert raw(hub, "send", "echo", *dash, stdin=saved).stdout == "café\nthé".encode()


def test_binary_on_stdin_is_refused(hub):
    done = raw(hub, "send", "echo", stdin=b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert done.returncode == 2
    assert b"--file" in done.stderr
    assert hub.json("board") == []


def test_prose_may_begin_with_a_hyphen_but_a_misspelt_option_is_not_prose(hub):
    assert hub.run("send", "echo", "- milk\n- eggs").stdout == "- milk\n- eggs"
    assert hub.run("send", "echo", "--", "--detch").stdout == "--detch"
    assert "no such option" in hub.run("send", "echo", "--detch", status=2).stderr


def test_files_go_and_return_byte_for_byte_and_overwrite_nothing(hub):
    files = {"é 1.png": os.urandom(300_000), "notes.txt": "a\r\n".encode("utf-16")}
    for name, content in files.items():
        (hub.folder / name).write_bytes(content)
    script = 'cp "$PARLOR_IN"/* "$PARLOR_OUT"'
    sent = hub.run("send", "shell", script, "--file", "é 1.png", "--file", "notes.txt")
    assert sent.stdout == ""
    assert "Not saved: é 1.png" in sent.stderr
    task = re.search(f"parlor wait ({ID}) --out DIR", sent.stderr)[1]
    request = hub.events(task, "submitted")[0]["parts"]
    assert [part.get("media_type") for part in request[1:]] == ["image/png", "text/plain"]

    out = hub.folder / "out"
    out.mkdir()
    (out / "notes.txt").write_text("mine")
    for _ in range(2):
        hub.run("wait", task, "--out", "out")
        assert {path.name: path.read_bytes() for path in out.iterdir()} == {
            "é 1.png": files["é 1.png"],
            "notes.txt": b"mine",
            "notes-2.txt": files["notes.txt"],
        }


def test_send_passes_its_options_on(hub):
    first = hub.run("send", "absent", "a", "--detach", "--key", "k", "--thread", "t").stdout
    assert re.fullmatch(f"{ID}\n", first)
    assert hub.run("send", "absent", "a", "--detach", "--key", "k", "--thread", "t").stdout == first
    options = ["--after", first[:8], "--priority", "-2", "--deadline", "2h", "--thread", "t"]
    second = hub.json("send", "absent", "b", "--detach", *options)
    assert (second["after"], second["priority"]) == ([first.strip()], -2)
    assert second["thread"] == hub.task(first.strip())["thread"]
    assert second["deadline"] > second["created_at"]


@pytest.mark.parametrize(
    ("args", "status", "words"),
    [
        (["send", "sumarizer", "x"], 1, "Did you mean `summarizer`?"),
        (["show", "zzzzzzzz"], 1, "There is no task"),
        (["wait", "../agents"], 1, "There is no task"),
        (["answer", "zzzzzzzz", "x"], 1, "There is no task or question"),
        (["pause", "--agent", "ecko", "--dry-run"], 1, "Did you mean `echo`?"),
        (["send", "shell", "echo broke >&2; exit 9"], 1, "parlor show"),
        (["send", "echo", "--file", "missing.txt"], 2, "Cannot read missing.txt"),
        (["send", "echo", "--file", "."], 2, "Cannot read ."),
        (["send", "echo", "x", "--out", "parlor.toml"], 2, "Cannot make the folder"),
        (["send", "echo", "x", "--deadline", "soon"], 2, "`soon`"),
        (["board", "--state", "faild"], 2, "Did you mean `failed`?"),
        (["cancel"], 2, "Say which tasks to cancel"),
        (["retry", "--dry-run"], 2, "Say which tasks to retry"),
        (["cancel", "abc", "--agent", "echo"], 2, "cannot be used with"),
        (["retry", "abc", "--fresh", "--from-step", "a"], 2, "cannot be used with"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_an_error_says_what_is_wrong(hub, args, status, words):
    done = hub.run(*args, status=status)
    assert words in done.stderr
    assert done.stdout == ""


@pytest.mark.usefixtures("on_sqlite")
def test_no_hub_is_status_4(hub):
    nowhere = {"PARLOR_URL": f"http://127.0.0.1:{free_port()}", "PARLOR_TOKEN": "x"}
    hub.stop()
    for args in (["board"], ["watch"], ["send", "echo", "x"], ["wait", "a"], ["cancel", "a", "b"]):
        for env in (None, nowhere):
            assert hub.run(*args, status=4, env=env).stderr.count("parlor up") == 1


def test_empty_lists_say_so_on_stderr(hub):
    for command, words in [("board", "parlor send"), ("inbox", "No question")]:
        done = hub.run(command)
        assert (done.stdout, words in done.stderr) == ("", True)
        assert hub.json(command) == []
    assert hub.run("why").stdout == "Nothing is stalled.\n"


def test_the_board_is_whole_and_filters(hub):
    done = hub.json("send", "echo", "long " * 12 + "end")["id"]
    stuck = [hub.send("absent", str(number)) for number in range(1_005)]
    cut = hub.run("board")
    assert len(cut.stdout.splitlines()) == 1_001 and "Raise --limit" in cut.stderr
    assert len(hub.json("board")) == 1_006
    rows = [line.split() for line in hub.run("board", "--limit", 2_000).stdout.splitlines()]
    assert [row[0] for row in rows] == ["ID", *reversed(stuck), done]
    assert rows[1][1:4] == ["absent", "queued", "no_worker"]
    assert rows[-1][1:4] == ["echo", "completed", "-"]
    assert "end" in rows[-1]

    def listed(*options):
        return [task["id"] for task in hub.json("board", *options)]

    assert listed("--agent", "echo") == listed("--state", "completed,failed") == [done]
    assert listed("--reason", "no_worker", "--since", "1h", "--limit", "2") == stuck[:-3:-1]
    assert listed("--since", "2999-01-01") == []
    assert len(hub.run("why").stdout.splitlines()) == 1


def test_agents_lists_their_standing_and_doors(hub):
    hub.send("absent")
    listed = hub.run("agents").stdout
    assert re.search(r"absent +worker +no_worker +1 +0 +0", listed)
    assert re.search(r"echo +command +ready +0 +0 +0 +Says it back\.", listed)
    assert re.search(f"summarizer +a2a +{hub.url}/agents/summarizer", listed)


def test_show_draws_the_tree_and_the_error(hub):
    script = """parlor call a shell 'parlor call c echo x' --detach; parlor call b echo y --detach
        parlor call a shell 'parlor call c echo x' && parlor call b echo y || exit
        echo 'line 7: no ink' >&2; exit 9"""
    task = hub.json("send", "shell", script, status=1)
    shown = hub.run("show", task["id"]).stdout
    tree = f"{task['id']} shell failed.*\n  ├─ {ID} shell .*\n  │  └─ {ID} echo .*\n  └─ {ID} echo"
    assert re.search(tree, shown)
    error = shown[shown.index("\nError\n") : shown.index("\nTimeline\n")]
    assert task["error"]["code"] in error
    assert "line 7: no ink" in error


def work(hub, report):
    """Has a worker end a new task's turn with `report`."""
    task = hub.send("absent")
    url = hub.url.replace("http", "ws") + "/api/v1/work"
    hello = {"protocol": 1, "agent": "absent", "slots": 1, "name": "studio", "version": "1.2"}
    with connect(url, additional_headers={"Authorization": f"Bearer {hub.token}"}) as socket:
        socket.send(json.dumps({"type": "hello", **hello}))
        frames = map(json.loads, socket)
        turn = next(frame["turn"] for frame in frames if frame["type"] == "turn")
        end = {"type": "report", "task": task, "turn": turn, "seq": 1, "report": report}
        socket.send(json.dumps(end))
        next(frame for frame in frames if frame["type"] == "reply")
    return task


def test_show_gives_the_traceback_and_the_workers_version(hub):
    error = {"code": "KeyError", "message": "no ink", "detail": "Traceback:\n  line 7"}
    task = work(hub, {"op": "fail", "message": "Sorry.", "error": error})
    shown = hub.run("show", task).stdout
    assert "  KeyError: no ink\n    Traceback:\n      line 7\n" in shown
    assert "started on studio, version 1.2" in shown
    assert "Sorry.\nno ink" in hub.run("wait", task, status=1).stderr
    task = work(hub, {"op": "retry", "error": error, "after_ms": 3_600_000})
    assert "Latest error\n  KeyError: no ink\n    Traceback:" in hub.run("show", task).stdout


def test_no_part_of_a_result_is_dropped_in_silence(hub):
    data, link = {"data": {"n": 1}}, {"url": "https://example.com/a"}
    done = hub.run("wait", work(hub, {"op": "complete", "result": [data], "message": "Counted."}))
    assert (done.stdout, done.stderr) == ('{"n":1}\n', "Counted.\n")
    done = hub.run("wait", work(hub, {"op": "complete", "result": [{"text": "a"}, data, link]}))
    assert done.stdout == "a"
    assert "--json" in done.stderr
    assert link["url"] in done.stderr
    done = hub.run("wait", work(hub, {"op": "complete", "message": "Only words."}))
    assert (done.stdout, done.stderr) == ("Only words.", "")


def test_cancel_takes_ids_or_a_filter(hub):
    one, two, three = (hub.send("absent") for _ in range(3))
    ended = hub.json("send", "echo", "x")["id"]
    assert one in hub.run("cancel", one, "--dry-run").stdout
    assert "already ended" in hub.run("cancel", ended, "--dry-run", status=1).stderr
    assert "Would cancel 3 tasks" in hub.run("cancel", "--agent", "absent", "--dry-run").stderr
    assert len(hub.json("board", "--state", "queued")) == 3

    mixed = hub.run("cancel", ended, one[:8], status=1)
    assert (mixed.stdout, "already ended" in mixed.stderr) == (f"{one}\n", True)
    assert "was canceled" in hub.run("wait", one, status=1).stderr
    assert {task["id"] for task in hub.json("cancel", "--reason", "no_worker")} == {two, three}
    assert "nothing to cancel" in hub.run("cancel", "--agent", "absent").stderr


def test_retry_keeps_what_it_is_told_to(hub):
    steps = "for s in a b; do parlor step $s -- sh -c 'echo $0 >> ran' $s; done; exit 9"
    task = hub.json("send", "shell", steps, status=1)["id"]
    for options, ran in [([], "ab"), (["--from-step", "b"], "abb"), (["--fresh"], "abbab")]:
        task = hub.run("retry", task, *options).stdout.strip()
        hub.run("wait", task, status=1)
        assert "".join(hub.lines("ran")) == ran
    assert [new["retry_of"] for new in hub.json("retry", "--agent", "shell")] == [task]


def test_pause_with_only_an_agent_holds_its_future_tasks(hub):
    assert hub.json("pause", "--agent", "echo", "--dry-run")["status"] == "ready"
    assert hub.json("pause", "--agent", "echo", "--state", "queued") == []
    assert "parlor resume --agent echo" in hub.run("pause", "--agent", "echo").stderr
    task = hub.send("echo", "later")
    hub.reach(task, "paused")
    hub.run("pause", task)
    assert hub.json("resume", "--agent", "echo")["status"] == "ready"
    assert hub.task(task)["reason"]["kind"] == "paused"
    hub.run("resume", task)
    assert hub.run("wait", task).stdout == "later"


def test_reload_says_what_changed_or_what_is_wrong(hub):
    hub.configure(DEMO + AGENTS + '[agents.extra]\nkind = "demo"')
    assert "extra" in hub.run("reload").stdout
    hub.configure(DEMO + "atempts = 2")
    assert "attempts" in hub.run("reload", status=2).stderr


def test_control_characters_survive_only_in_a_result(hub):
    odd = "a\x1b[2Jb\x07c\x9bd\u202ee"
    task = hub.json("send", "shell", f"parlor progress '{odd}'; parlor ask k '{odd}'", status=3)
    assert task["questions"][0]["text"] == odd
    for args in (["board"], ["inbox"], ["why"], ["show", task["id"]], ["wait", task["id"]]):
        for form in ([], ["--json"]):
            done = raw(hub, *args, *form)
            assert not set((done.stdout + done.stderr).decode()) & set("\x1b\x07\x9b\u202e")
    assert raw(hub, "send", "echo", odd).stdout == odd.encode()


@pytest.mark.usefixtures("on_sqlite")
def test_a_closed_pipe_is_not_an_error(hub):
    task = hub.json("send", "echo", "x")["id"]
    reader, writer = os.pipe()
    os.close(reader)
    for args in (["board"], ["board", "--json"], ["show", task], ["wait", task], ["--help"]):
        assert raw(hub, *args, stdout=writer, stderr=writer).returncode == 0
    watch = hub.spawn(hub.binary, "watch", stdout=writer)
    os.close(writer)
    until(lambda: hub.send("absent") and watch.poll() is not None, "watch to notice")
    assert watch.returncode == 0


def test_followers_say_why_they_wait_and_ride_out_a_restart(hub):
    hub.run("pause", "--agent", "echo")
    send = hub.spawn(hub.binary, "send", "echo", "patience", log="send.log")
    hub.spawn(hub.binary, "watch", log="watch.log")
    hub.spawn(hub.binary, "watch", "--json", log="json.log")

    def said(log, words):
        return until(lambda: [line for line in hub.lines(log) if words in line], f"{log}: {words}")

    said("send.log", "paused echo")
    for log in ("watch.log", "json.log"):
        until(lambda log=log: hub.send("absent") and hub.lines(log)[1:], "watch to print")
    hub.kill()
    said("send.log", "not answering")
    hub.start()
    hub.run("resume", "--agent", "echo")
    assert send.wait(PATIENCE) == 0
    assert hub.lines("send.log")[-1] == "patience"
    assert re.search(f"{ID}  echo +ended +completed", said("watch.log", "ended")[0])
    assert json.loads(said("json.log", '"ended"')[0])["agent"] == "echo"
