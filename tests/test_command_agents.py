"""Programs that the hub runs: `command` agents, and workers that it keeps running."""

import base64
import json
import os
import random
import signal

import pytest
from harness import is_alive, until
from shell_agents import FAMILY, NOTE_OVERLAPS, await_death, family, files_of, start_script

pytestmark = pytest.mark.usefixtures("on_sqlite")


def run(hub, goal="completed", text="", **more):
    return hub.reach(hub.send("script", text, **more), goal)


def attachment(name, content):
    return {"name": name, "bytes": base64.b64encode(content).decode()}


def log_of(hub, task):
    return "\n".join(event["text"] for event in hub.events(task["id"], "log"))


def test_stdin_is_the_request_stdout_the_result_and_stderr_the_log(hub):
    start_script(hub, "echo one >&2; cat; printf 'two \\377' >&2")
    text = "é 世界 $(touch hacked) `x`\r\n\0" * 20_000
    done = run(hub, text=text)
    assert done["text"] == text
    assert log_of(hub, done) == "one\ntwo \ufffd"


def test_a_program_need_not_read_its_input_or_print_anything(hub):
    done = run(start_script(hub, "exit 0"), text="x" * 1_000_000)
    assert "artifacts" not in done


def test_output_that_is_not_text_is_a_file(hub):
    done = run(start_script(hub, "printf 'a\\377b'"))
    assert files_of(hub, done) == {"result": b"a\xffb"}


def test_endless_output_fails_the_task_and_names_the_limit(hub):
    failed = run(start_script(hub, "cat /dev/zero"), "failed")
    assert (failed["turns"], failed["error"]["code"]) == (1, "limit")
    assert "256 MiB" in failed["error"]["message"]


def test_a_flood_on_stderr_is_cut_and_says_so(hub):
    done = run(start_script(hub, "yes 'a line of the log' | head -c 5000000 >&2; printf done"))
    assert done["text"] == "done"
    assert log_of(hub, done).endswith("a task keeps 4 MiB.]")


@pytest.mark.parametrize(
    ("ending", "code", "turns"),
    [
        ("exit 1", "exit_1", 1),
        ("exit 3", "exit_3", 1),
        ("exit 137", "exit_137", 1),
        ("exit 75", "exit_75", 2),
        ("kill -9 $$", "signal_9", 2),
        ("kill 0", "signal_15", 2),
        ("kill -9 0", "signal_9", 2),
    ],
)
def test_only_75_and_signals_are_retried(hub, ending, code, turns):
    start_script(hub, f"echo half; echo first >&2; echo 'the cause' >&2; {ending}", "attempts = 2")
    failed = run(hub, "failed")
    assert (failed["error"]["code"], failed["turns"]) == (code, turns)
    assert "the cause" in failed["error"]["message"]
    assert "artifacts" not in failed


@pytest.mark.parametrize("ending", ["exit 0", "exit 1", "exit 75", "kill -9 $$"])
def test_an_unmet_wait_overrules_the_exit_status(hub, ending):
    start_script(hub, f'parlor ask go "Go on?" || {{ echo early; {ending}; }}', "attempts = 1")
    task = run(hub, "question")["id"]
    hub.answer(task, "yes")
    assert hub.reach(task, "completed")["text"] == "yes\n"


@pytest.mark.parametrize(
    ("content", "mode", "words"),
    [
        (None, 0, "there is no file `./agent.sh`"),
        (b"#!/bin/sh\n", 0o644, "chmod +x"),
        (b"#!/bin/sh\r\necho\r\n", 0o755, "LF line ends"),
        (b"#!/no/such/shell -e\n", 0o755, "`/no/such/shell`, which is not there"),
        (b"echo hello\n", 0o755, "#!/bin/sh"),
    ],
)
def test_a_program_that_cannot_start_says_why(hub, content, mode, words):
    if content:
        (hub.folder / "agent.sh").write_bytes(content)
        (hub.folder / "agent.sh").chmod(mode)
    hub.start('[agents.script]\nkind = "command"\ncommand = ["./agent.sh"]\nattempts = 1')
    assert words in run(hub, "failed")["error"]["message"]
    assert words in hub.run("check", status=2).stderr


def test_a_timeout_ends_every_process_before_the_next_attempt(hub):
    is_retry = """! grep -qw '"attempt": *1' "$PARLOR_CONTEXT\""""
    script = f"if {is_retry}; then {NOTE_OVERLAPS} exit 0; fi\n{FAMILY}\ntrap '' TERM; wait"
    # A reload gives the second attempt all the time that it needs.
    task = start_script(hub, script, 'timeout = "2s"').send("script")
    config = hub.folder / "parlor.toml"
    config.write_text(config.read_text().replace('"2s"', '"1h"'))
    hub.post("/reload")
    hub.reach(task, "completed")
    assert hub.events(task, "crashed")[0]["error"]["code"] == "timeout"
    assert hub.lines("overlaps") == []


def test_cancel_asks_first_and_then_kills(hub):
    start_script(hub, f"trap 'echo asked > asked' TERM\n{FAMILY}\nwait; wait")
    task, pids = hub.send("script"), family(hub)
    assert hub.post(f"/tasks/{task}/cancel")["state"] == "canceled"
    await_death(pids)
    assert hub.lines("asked") == ["asked"]


def test_what_a_program_leaves_running_ends_with_its_turn(hub):
    start_script(hub, f"{FAMILY}\nuntil [ -e go ]; do sleep 0.05; done")
    task, pids = hub.send("script"), family(hub)
    hub.write("go", "")
    hub.reach(task, "completed")
    assert not any(map(is_alive, pids))
    until(lambda: not any((hub.folder / ".parlor/scratch").iterdir()), "its files to go")


def test_a_program_has_no_terminal_to_hang_on(hub):
    start_script(hub, 'ps -o sess=,tty= -p $$; ps -o sess= -p "$(cat hub.pid)"')
    hub.write("hub.pid", str(hub.process.pid))
    session, terminal, hubs_session = run(hub)["text"].split()
    assert terminal.startswith("?") and session != hubs_session


def test_concurrency_limits_the_processes(hub):
    script = "mkdir busy || exit; until [ -e go ]; do sleep 0.05; done; rmdir busy"
    start_script(hub, script, "concurrency = 1")
    tasks = [hub.send("script") for _ in range(3)]
    hub.reach(tasks[-1], "capacity")
    hub.write("go", "")
    for task in tasks:
        hub.reach(task, "completed")


def test_the_environment_holds_only_what_is_promised(hub):
    hub.write(".env", "UNLISTED=secret\nLISTED=from the file\n")
    config = '[agents.script]\nkind = "command"\ncommand = ["env"]\nenv = { MINE = "${LISTED}" }'
    hub.start(config, env={"SECRET": "secret", "LC_TIME": "C", "HOME": "/home/somebody"})
    done = run(hub)
    env = dict(line.split("=", 1) for line in done["text"].splitlines())
    ours = {"URL", "TOKEN", "TASK", "AGENT", "IN", "OUT", "CONTEXT", "MARK"}
    names = {name for name in env if not name.startswith(("LC_", "LANG"))}
    assert names == {"PATH", "HOME", "MINE"} | {f"PARLOR_{name}" for name in ours}
    assert (env["MINE"], env["LC_TIME"], env["HOME"]) == ("from the file", "C", "/home/somebody")
    assert (env["PARLOR_URL"], env["PARLOR_TASK"]) == (hub.url, done["id"])
    assert env["PARLOR_TOKEN"] != hub.token


def test_a_program_starts_beside_the_configuration_and_gets_its_context(hub):
    (hub.folder / "elsewhere").mkdir()
    start_script(hub, 'pwd -P > folder; cat "$PARLOR_CONTEXT"', cwd=hub.folder / "elsewhere")
    run(hub, text="first", thread="talk")
    context = json.loads(run(hub, text="second", thread="talk", metadata={"a": 1})["text"])
    assert (context["metadata"], context["attempt"]) == ({"a": 1}, 1)
    assert context["history"][0] == {"role": "caller", "parts": [{"text": "first"}]}
    assert hub.lines("folder") == [str(hub.folder.resolve())]


def test_a_turns_token_serves_that_turn_and_nothing_else(hub):
    script = """
    echo "$PARLOR_TOKEN" >> tokens
    until [ -e go ]; do sleep 0.05; done
    parlor ask go "Go on?" && sleep 600
    """
    task = start_script(hub, script).send("script")
    [token] = until(lambda: hub.lines("tokens"))

    def call(method, path, **body):
        headers = {"Authorization": f"Bearer {token}"}
        return hub.http.request(method, path, json=body, headers=headers)

    def report(**report):
        return call("POST", "/turn/reports", report=report)

    assert report(op="progress", text="hello").json() == {"status": "ok"}
    assert report(op="complete").json()["status"] == "refused"
    for path in ("/tasks", "/answers", "/reload", f"/tasks/{task}/cancel"):
        assert call("POST", path).status_code == 403
    for path in ("/tasks", f"/tasks/{task}", "/stream", "/work"):
        assert call("GET", path).status_code == 403
    assert hub.http.post("/turn/steps", json={"key": "a"}).status_code == 403

    hub.write("go", "")
    hub.reach(task, "question")
    hub.answer(task, "yes")
    until(lambda: len(set(hub.lines("tokens"))) == 2, "a new token")
    assert report(op="progress", text="late").status_code == 401


def test_a_large_file_goes_in_and_comes_out(hub):
    start_script(hub, 'cp "$PARLOR_IN/big.bin" "$PARLOR_OUT/copy.bin"', server='max_body = "64KiB"')
    content = random.Random(1).randbytes(20 << 20)
    blob = hub.http.post("/blobs", content=content).json()
    done = run(hub, parts=[{"name": "big.bin", "blob": blob}])
    assert files_of(hub, done) == {"copy.bin": content}


def test_incoming_names_are_made_safe_and_no_file_hides_another(hub):
    start_script(hub, 'cp -R "$PARLOR_IN/." "$PARLOR_OUT"')
    names = {
        "../../../../escaped": "escaped",
        "C:\\Users\\me\\été 1.txt": "été 1.txt",
        "a.txt": "a.txt",
        "A.TXT": "2-A.TXT",
        "-rf": "rf",
        "..": "file",
        "new\nline\0": "new_line_",
        "$(touch x);*": "$(touch x);*",
        "x" * 5_000 + ".png": "x" * 196 + ".png",
        "result": "./result",
    }
    parts = [attachment(name, name.encode()) for name in names]
    others = [{"data": [1]}, {"url": "https://example.com/"}, attachment("empty", b"")]
    expected = {"data.json": b"[1]", "url.txt": b"https://example.com/", "empty": b""}
    expected |= {saved: given.encode() for given, saved in names.items()}
    assert files_of(hub, run(hub, parts=parts + others)) == expected


def test_outgoing_files_may_be_nested_linked_or_oddly_named(hub):
    script = """
    cd "$PARLOR_OUT"
    mkdir -p a/b empty; printf deep > a/b/c.txt; printf hidden > .hidden
    ln -s a/b/c.txt link; ln -s . loop; ln -s nowhere broken; mkfifo pipe
    printf 1 > "$(printf 'x\\ty')"; printf 2 > "$(printf 'x\\ny')"
    """
    assert files_of(hub, run(start_script(hub, script))) == {
        "a/b/c.txt": b"deep",
        ".hidden": b"hidden",
        "link": b"deep",
        "x%09y": b"1",
        "x%0Ay": b"2",
    }


def test_removing_the_folder_for_files_is_harmless(hub):
    assert run(start_script(hub, 'rmdir "$PARLOR_OUT"; printf done'))["text"] == "done"


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("touch $(seq 1001)", "more than 1000 files"),
        ("long=$(printf %0200d 0); mkdir $long; touch $long/$long", "256 bytes"),
    ],
)
def test_files_past_a_limit_fail_the_task_at_once(hub, script, words):
    failed = run(start_script(hub, f'cd "$PARLOR_OUT"; {script}'), "failed")
    assert failed["turns"] == 1
    assert words in failed["error"]["message"]


@pytest.mark.parametrize("interruption", ['parlor ask go "Go on?"; exit', "kill -9 $$"])
def test_files_that_a_step_wrote_come_back_in_the_next_turn(hub, interruption):
    script = f"""
    parlor step make -- sh -c 'echo >> runs; cd "$PARLOR_OUT"; mkdir d; printf 1 | tee d/a b result'
    [ -e again ] || {{ touch again; {interruption}; }}
    cd "$PARLOR_OUT"; cat d/a b result
    touch -r b ../time; printf 2 > b; touch -r ../time b
    """
    task = start_script(hub, script).send("script")
    if "ask" in interruption:
        hub.reach(task, "question")
        hub.answer(task, "yes")
    done = hub.reach(task, "completed")
    assert files_of(hub, done) == {"d/a": b"1", "b": b"2", "./result": b"1"}
    assert (done["text"], len(hub.lines("runs"))) == ("1111", 1)


def test_a_file_may_become_a_folder_between_turns(hub):
    script = """
    cd "$PARLOR_OUT"
    parlor step file -- touch a
    parlor step folder -- sh -c 'rm a; mkdir a; printf inside > a/b'
    parlor sleep nap 1ms || exit
    cat a/b
    """
    assert run(start_script(hub, script))["text"] == "inside"


def test_a_retry_keeps_the_files_of_the_steps_that_it_keeps(hub):
    script = """
    parlor step make -- sh -c 'echo >> runs; printf made > "$PARLOR_OUT/a"'
    [ -e fixed ] && cat "$PARLOR_OUT/a"
    """
    failed = run(start_script(hub, script), "failed")
    hub.write("fixed", "")
    done = hub.reach(hub.post(f"/tasks/{failed['id']}/retry")["id"], "completed")
    assert (done["text"], files_of(hub, done), hub.lines("runs")) == ("made", {"a": b"made"}, [""])


def worker_log(hub):
    return hub.lines(".parlor/logs/script.log")


def test_a_worker_that_keeps_dying_is_started_ever_more_slowly(hub):
    start_script(hub, "echo out; echo err >&2; exit 7", kind="worker")
    until(lambda: len(worker_log(hub)) >= 9)
    news = "[parlor] The worker for script exited with status 7; starting it again in {}."
    gaps = ["250 ms", "500 ms", "1 second"]
    assert worker_log(hub)[:9] == [
        line for gap in gaps for line in ("out", "err", news.format(gap))
    ]
    task = hub.reach(hub.send("script"), "no_worker")["id"]
    assert "script.log" in json.dumps(hub.get(f"/tasks/{task}/why"))


def test_a_dead_workers_processes_are_gone_before_it_starts_again(hub):
    script = f"if [ -e pids ]; then {NOTE_OVERLAPS} echo again; exec sleep 600; fi\n{FAMILY}\nwait"
    start_script(hub, f"echo $$ > worker\n{script}", kind="worker")
    family(hub)
    os.kill(int(hub.lines("worker")[0]), signal.SIGKILL)
    until(lambda: "again" in worker_log(hub))
    assert hub.lines("overlaps") == []


def test_a_workers_log_is_moved_aside_when_it_is_large(hub):
    start_script(hub, "head -c 22000000 /dev/zero; echo; echo end; exec sleep 600", kind="worker")
    logs = hub.folder / ".parlor/logs"
    until(lambda: (logs / "script.log.1").exists() and worker_log(hub)[-1:] == ["end"])
    assert sorted(log.name for log in logs.iterdir()) == ["script.log", "script.log.1"]
    assert all(log.stat().st_size < 11 << 20 for log in logs.iterdir())


@pytest.mark.parametrize("cause", ["stop", "reload"])
def test_a_worker_is_asked_to_stop_when_it_is_no_longer_wanted(hub, cause):
    script = f"trap 'echo asked > asked; exit' TERM\n{FAMILY}\nwait"
    pids = family(start_script(hub, script, kind="worker"))
    if cause == "stop":
        assert hub.stop() == 0
    else:
        hub.configure('[agents.script]\nkind = "worker"')
        hub.post("/reload")
    await_death(pids)
    assert hub.lines("asked") == ["asked"]
