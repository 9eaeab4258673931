"""`parlor chat`, on a real pseudo-terminal and in a pipe."""

import random
import sys

import pyte
import pytest
from access import make_key
from harness import DEMO, free_port, until
from nlip_peers import COPIES, QUESTION, SLOW, TEXT, with_amqp
from shell_agents import start_script
from test_cli_terminal import terminal  # noqa: F401

pytestmark = pytest.mark.usefixtures("on_sqlite")

DOORS = 'doors = ["a2a", "nlip"]\ndescription = "Does as it is told."'
UP, LEFT, HOME, ALT_ENTER = "\x1b[A", "\x1b[D", "\x01", "\x1b\r"
CTRL_C, CTRL_D = "\x03", "\x04"
everywhere = pytest.mark.parametrize("where", ["board", "a2a", "http", "ws", "amqp"])


def target(hub, where, agent="script"):
    path = f"{hub.url.removeprefix('http://')}/agents/{agent}"
    return {
        "board": agent,
        "a2a": f"http://{path}/",
        "http": f"http://{path}/nlip",
        "ws": f"ws://{path}/nlip/ws",
        "amqp": f"amqp://127.0.0.1:{hub.amqp}/{agent}",
    }[where]


class Person:
    """Sees what a terminal would show, and types only at a prompt."""

    def __init__(self, terminal):  # noqa: F811
        self.terminal, self.screen, self.fed = terminal, pyte.Screen(80, 100), 0
        self.stream = pyte.ByteStream(self.screen)

    @property
    def lines(self):
        assert self.terminal.raw is not None
        self.stream.feed(self.terminal.received[self.fed :])
        self.fed = len(self.terminal.received)
        return "\n".join(line.rstrip() for line in self.screen.display).rstrip().split("\n")

    def see(self, words):
        until(lambda: words in "\n".join(self.lines), repr(words))

    def type(self, keys, prompt=">"):
        until(lambda: self.lines[-1] == prompt, f"the prompt {prompt}")
        row = self.screen.cursor.y
        self.terminal.type(keys)
        until(lambda: self.lines and self.screen.cursor.y > row, "the line to be taken")

    def leave(self, status=0, prompt=">"):
        self.type(CTRL_D, prompt)
        self.terminal.finish(status)
        return self.lines


@pytest.fixture
def chat(terminal):  # noqa: F811
    return lambda *args: Person(terminal("chat", *args))


@everywhere
def test_progress_a_question_and_its_result(hub, chat, where):
    start_script(hub, SLOW, DOORS, with_amqp(hub))
    person = chat(target(hub, where))
    person.type("Paint.\r")
    person.see("Mixing")
    hub.write("gate", "")
    hub.write("second-gate", "")
    person.type("red\r", "?")
    screen = person.leave()
    assert screen[1] == "Type a message, or /help. Ctrl-D leaves."
    assert screen[3:9] == ["> Paint.", "Which colour?", "? red", "painted red", "", ">"]
    assert len(hub.json("board")) == 1


@everywhere
def test_files_go_and_come_back_in_a_pipe(hub, where):
    start_script(hub, COPIES, DOORS, with_amqp(hub))
    picture = random.Random(4).randbytes(100_000)
    (hub.folder / "my cat.png").write_bytes(picture)
    said = "/attach my cat.png\nCopy it.\n"
    done = hub.run("chat", target(hub, where), "--out", "got", stdin=said)
    assert done.stdout == "my cat.png\n"
    assert "Saved got/my cat.png" in done.stderr
    assert (hub.folder / "got/my cat.png").read_bytes() == picture


@pytest.mark.parametrize("where", ["board", "a2a", "ws"])
def test_ctrl_c_cancels_the_task_and_the_chat_goes_on(hub, chat, where):
    start_script(hub, '[ "$(cat)" = quick ] && exec echo done' + SLOW, DOORS, with_amqp(hub))
    person = chat(target(hub, where))
    person.type("Paint.\r")
    person.see("Mixing")
    person.terminal.type(CTRL_C)
    person.see("Canceled.")
    person.type("half a thought" + CTRL_C)
    person.type("quick\r")
    assert "done" in person.leave()
    newer, older = hub.json("board")
    assert (newer["state"], older["state"]) == ("completed", "canceled")
    assert newer["thread"] == older["thread"]


def test_lines_can_be_edited_recalled_continued_and_pasted(hub, chat):
    start_script(hub, "cat > said; printf '[%s]' \"$(tr '\\n' + < said)\"", DOORS)
    person = chat("script")
    for keys, said in [
        (f"héllo wörd{LEFT}l{HOME}Oh \r", "Oh héllo wörld"),
        (f"{UP}!\r", "Oh héllo wörld!"),
        (f"one{ALT_ENTER}two\\\rthree\r", "one+two+three"),
        ("\x1b[200~pasted\rlines\x1b[201~\r", "pasted+lines"),
        ("//help\r", "/help"),
        ("/usr/bin is full\r", "/usr/bin is full"),
    ]:
        person.type(keys)
        person.see(f"[{said}]")
    assert person.leave()[0] == "script  Does as it is told."


def test_commands_complete_and_explain_themselves(hub, chat):
    start_script(hub, COPIES, DOORS)
    hub.write("annual report.txt", "figures")
    person = chat("script")
    for keys, words in [
        ("/help\r", "/attach   Send a file"),
        ("/atach x\r", "`/attach`"),
        ("/attach nothing.txt\r", "Cannot read nothing.txt"),
        ("/att\tannu\t\r", "Attached annual report.txt (text/plain, 7 bytes"),
        ("/detach\r", "Took off 1 file."),
        ("/attach 'annual report.txt' \r", "Attached"),
        ("\r", "Saved parlor-files/annual report.txt"),
        ("/new\r", "new conversation"),
    ]:
        person.type(keys)
        person.see(words)
    person.type("/quit\r")
    person.terminal.finish()
    assert hub.lines("parlor-files/annual report.txt") == ["figures"]
    assert len(hub.json("board")) == 1


def test_an_open_question_waits_for_the_person_to_come_back(hub, chat):
    start_script(hub, 'echo "in $(parlor ask ink "Ink or oil?" --choice Ink --choice Oil)"', DOORS)
    person = chat("script")
    person.type("Paint.\r")
    person.type("chalk\r", "?")
    person.see("not one of its choices")
    _, _, *again = person.leave(3, "?")[-1].split()

    person = chat(*again)
    person.see("Ink or oil?\n  1. Ink\n  2. Oil")
    person.type("2\r", "?")
    person.see("in Oil")
    person.type("Again.\r")
    person.type("/cancel\r", "?")
    person.leave()
    assert [task["state"] for task in hub.json("board")] == ["canceled", "completed"]


def test_text_appears_as_it_is_written_and_only_once(hub, chat):
    worker = """
        import asyncio, os, parlor

        @parlor.agent("script")
        async def script(task):
            await task.stream("Once upon")
            while not os.path.exists("gate"):
                await asyncio.sleep(0.02)
            await task.stream(" a time")
            return "Once upon a time"

        parlor.run(script)
    """
    hub.write("worker.py", worker)
    start_script(hub, f"exec {sys.executable} worker.py", kind="worker")
    person = chat("script")
    person.type("A story.\r")
    person.see("Once upon")
    hub.write("gate", "")
    assert person.leave()[3:7] == ["> A story.", "Once upon a time", "", ">"]


@pytest.mark.parametrize("where", ["board", "http"])
def test_an_agents_text_and_file_names_are_only_text(hub, chat, where):
    script = r"""
        parlor progress "$(printf '\033]0;title\007')"
        printf x > "$PARLOR_OUT/$(printf '.\033[2Jrc')"
        printf '\033[2J\033]0;title\007words'
    """
    start_script(hub, script, DOORS, with_amqp(hub))
    person = chat(target(hub, where))
    person.type("Go.\r")
    assert "\ufffd[2J\ufffd]0;title\ufffdwords" in person.leave()
    assert (person.screen.title, "\x1b[2J" in person.terminal.raw) == ("", False)


def test_exit_statuses_in_a_pipe(hub):
    hub.run("chat", "summarizer", status=4)
    assert "cannot be reached" in hub.run("chat", f"ws://127.0.0.1:{free_port()}", status=4).stderr
    hub.start(DEMO, 'public_url = "https://fleet.example"')
    assert "`summarizer`" in hub.run("chat", "sumarizer", status=1).stderr
    assert hub.run("chat", "summarizer", stdin=TEXT, status=3).stdout == f"{QUESTION}\n"
    hub.run("chat", hub.url, "--thread", "t", status=2)

    url, own = f"{hub.url}/nlip", {"PARLOR_TOKEN": hub.token}
    assert "(401)" in hub.run("chat", url, stdin=TEXT, status=1, env=own).stderr
    keyed = hub.run("chat", url, "--api-key", make_key(hub, "guest"), stdin=f"{TEXT}\nshort\n")
    assert "bees" in keyed.stdout.lower()
