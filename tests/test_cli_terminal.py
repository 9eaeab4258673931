"""The command line as a person sees it, through a pseudo-terminal; and the tour."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import termios
import unicodedata

import httpx
import pytest
from harness import until

pytestmark = pytest.mark.usefixtures("on_sqlite")

AGENTS = """
[agents.shell]
kind = "command"
description = "Runs whatever script it is sent, which takes a great many words to explain."
command = ["sh"]

[agents.absent]
kind = "worker"
"""
ASKS = 'ink=$(parlor ask ink "Ink or oil?" --choice Ink --choice Oil) || exit; echo "in $ink"'
COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    """A command whose controlling terminal this is."""

    def __init__(self, hub, argv, columns, env):
        self.master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self.process = hub.spawn(
            *argv,
            env={"TERM": "xterm"} | env,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.received, self.position = b"", 0

    @property
    def raw(self):
        # Linux reports the other side's end as an error.
        with contextlib.suppress(OSError):
            while select.select([self.master], [], [], 0)[0] and (
                more := os.read(self.master, 4096)
            ):
                self.received += more
        return self.received.decode(errors="replace")

    @property
    def text(self):
        return COLOUR.sub("", self.raw).replace("\r\n", "\n")

    def expect(self, words):
        """Waits for `words` to come after whatever was last expected."""
        self.position = until(lambda: self.text.find(words, self.position) + 1, repr(words))

    def type(self, keys):
        os.write(self.master, keys.encode())

    def finish(self, status=0):
        """The lines that are left on the screen."""
        until(lambda: self.raw is not None and self.process.poll() is not None, "the exit")
        assert self.process.returncode == status, self.text
        return [line.rsplit("\r")[-1] for line in self.text.rstrip("\n").split("\n")]


@pytest.fixture
def terminal(hub):
    opened = []

    def start(*args, columns=80, shell=None, **env):
        argv = ["sh", "-c", shell, hub.binary] if shell else [hub.binary, *args]
        opened.append(Terminal(hub, argv, columns, env))
        return opened[-1]

    yield start
    for each in opened:
        print(each.text)
        os.close(each.master)


@pytest.fixture
def running(hub):
    return hub.start(AGENTS)


def width(line):
    return sum(2 if unicodedata.east_asian_width(letter) in "WF" else 1 for letter in line)


def test_an_unfit_answer_prompts_again(running, terminal):
    send = terminal("send", "shell", ASKS)
    send.expect("shell asks: Ink or oil?\n  1. Ink\n  2. Oil\n> ")
    send.type("chalk\n")
    send.expect("not one of its choices")
    send.expect("> ")
    send.type("\n2\n")
    assert send.finish()[-1] == "in Oil"


def test_an_answer_from_elsewhere_ends_the_prompt_and_drops_what_was_half_typed(running, terminal):
    send = terminal("send", "shell", "parlor ask a First && parlor ask b Second")
    send.expect("First\n> ")
    send.type("half")
    send.expect("half")
    running.answer(running.json("inbox")[0]["id"], "theirs")
    send.expect("(person, via api): theirs")
    send.expect("Second\n> ")
    send.type("mine\n")
    assert send.finish()[-2:] == ["theirs", "mine"]


def test_a_cancel_from_elsewhere_ends_the_prompt(running, terminal):
    send = terminal("send", "shell", ASKS)
    send.expect("> ")
    running.run("cancel", "--agent", "shell")
    assert "was canceled" in "\n".join(send.finish(1))


def test_it_prompts_even_when_the_request_was_piped_in(running, terminal):
    running.write("request", ASKS)
    send = terminal(shell='cat request | "$0" send shell > result')
    send.expect("> ")
    send.type("ink\n")
    send.finish()
    assert running.lines("result") == ["in Ink"]


@pytest.mark.parametrize(("key", "status"), [("\x03", 130), ("\x04", 3)])
def test_giving_up_leaves_the_task_and_says_how_to_return(running, terminal, key, status):
    send = terminal("send", "shell", ASKS)
    send.expect("> ")
    send.type(key)
    lines = send.finish(status)
    [task] = running.json("board", "--reason", "question")
    assert f"  parlor wait {task['id'][:8]}" in lines


def test_the_live_line_shows_progress_and_leaves_no_trace(running, terminal):
    os.mkfifo(running.folder / "gate")
    script = f"parlor progress '{'語' * 60}'; cat gate"
    send = terminal("send", "shell", script, columns=40)
    send.expect("shell: 語語")
    (running.folder / "gate").write_text("done")
    assert send.finish()[1:] == ["done"]
    assert max(map(width, re.split("[\r\n]", send.text))) < 40


def test_the_live_line_says_why_nothing_is_happening(running, terminal):
    send = terminal("send", "absent", "x")
    send.expect("absent has no worker")
    send.type("\x03")
    assert "goes on" in "\n".join(send.finish(130))


def test_with_nothing_to_send_it_does_not_wait_for_typing(running, terminal):
    assert terminal("send", "shell").finish(2)[0] == "error: There is nothing to send."


@pytest.mark.parametrize("columns", [60, 80, 140])
def test_everything_fits_the_width(running, terminal, columns):
    running.send("absent", "日本語の文章" * 20)
    task = running.send("shell", f"parlor ask k '{'Which of these 絵画 is best? ' * 9}'")
    running.reach(task, "question")
    for args in (["board"], ["agents"], ["inbox"], ["why"], ["why", task], ["show", task]):
        assert max(map(width, terminal(*args, columns=columns).finish())) <= columns, args


def test_columns_line_up_around_wide_characters(running, terminal):
    for text in ("日本語", "plain text"):
        running.send("absent", text)
    titles, *rows = terminal("board", columns=140).finish()
    assert {width(row[: row.index("has no worker")]) for row in rows} == {titles.index("LATEST")}


def test_colour_can_be_turned_off(running, terminal):
    def has_codes(**env):
        send = terminal("send", "shell", "parlor progress p; exit 9", **env)
        send.finish(1)
        return "\x1b" in send.raw

    assert [has_codes(), has_codes(NO_COLOR="1"), has_codes(TERM="dumb")] == [True, False, False]


def test_an_agents_text_cannot_steer_the_terminal(running, terminal):
    odd = "a\x1b[2Jb\x1b]0;title\x07c\x9bd\u202ee"
    script = f"""t='{odd}'; parlor progress "$t"; echo "$t" >&2; : > "$PARLOR_OUT/$t"
        parlor ask k "$t" --choice "$t" || exit"""
    watch, send = terminal("watch", NO_COLOR="1"), terminal("send", "shell", script, NO_COLOR="1")
    send.expect("> ")
    send.type("1\n")
    assert "a�[2Jb�]0;title�c�d�e" in send.finish()
    task = running.json("board")[0]["id"]
    shown = [terminal(*args, NO_COLOR="1") for args in (["board"], ["show", task], ["why", task])]
    for each in shown:
        each.finish()
    until(lambda: running.send("absent", odd) and "title" in watch.text, "watch to print")
    for each in (send, watch, *shown):
        assert not set(each.raw) & set("\x1b\x07\x9b\u202e")


def test_the_tour_asks_and_leaves_nothing_behind(hub, terminal):
    (hub.folder / "tmp").mkdir()
    for keys, status in [("long\n", 0), ("\x03", 130)]:
        tour = terminal("demo", TMPDIR=str(hub.folder / "tmp"))
        tour.expect("Short or long summary?\n> ")
        tour.type(keys)
        lines = tour.finish(status)
        assert any('answered "long"' in line for line in lines) == (status == 0)
        assert max(map(width, lines)) <= 80
        assert [path.name for path in hub.folder.rglob("*")] == ["tmp"]


def test_the_tour_can_be_answered_in_the_console_and_then_waits_for_it(terminal):
    tour = terminal("demo")
    tour.expect("Short or long summary?\n> ")
    link = re.search(r"(http\S+)/console/sign-in\S+", tour.text)
    with httpx.Client(base_url=link[1], follow_redirects=True) as browser:
        inbox = browser.get(f"{link[0]}&to=console/inbox").text
        form = dict(re.findall(r'name="(csrf|question)" value="(\w+)"', inbox))
        browser.post("/console/answer", data=form | {"text": "long"})
        tour.expect("Press Enter to end the tour.\n> ")
        assert 'data-state="completed"' in browser.get("/").text
    tour.type("\n")
    tour.finish(0)


def test_the_tour_answers_for_itself_with_no_terminal(hub):
    tour = hub.run("demo")
    assert "time" in tour.stdout
    assert 'answered "short"' in tour.stderr
    assert "parlor init" in tour.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_tour_reads_a_file_as_people_save_it(hub, encoding):
    essay = "The café keeps bees on its roof.\r\nThe café sells the honey of its bees."
    (hub.folder / "essay.txt").write_bytes(essay.encode(encoding))
    assert hub.run("demo", "essay.txt").stdout.startswith("The café")


@pytest.mark.parametrize(
    ("content", "words"),
    [(None, "Cannot read doc"), (b" \r\n", "no text in doc"), (b"%PDF\0\1\2\xff", "not text")],
)
def test_the_tour_refuses_what_it_cannot_summarise(hub, content, words):
    if content:
        (hub.folder / "doc").write_bytes(content)
    assert words in hub.run("demo", "doc", status=2).stderr
