"""Follows a page of the manual as a reader would: in an empty folder, at a terminal.

A fenced block's language and first line say what is done with it:

    # painter.py            It is saved as that file.
    # Add to parlor.toml    It is appended to that file.
    # From PATH             It must be an excerpt of that file in the repository.
    # Not run in the ...    It is left alone.
    Any other `sh`          It is run, and must succeed.
    Any other `console`     Each `$ ` command is run, and must print what follows it.

In shown output, `…` stands for anything, and spacing and "N seconds ago" are free. An id stands for
the real one from then on, in commands too. A line that begins with a prompt is typed.
"""

import os
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import pyte
from harness import PATIENCE, ROOT, until
from test_cli_terminal import Terminal

FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.S | re.M)
LABEL = re.compile(r"(?:#|//|--) (?:(Not run) in the tests: .+|(From |Add to |)([\w/.-]+\.\w+))\n")
CODE = {"sh", "console", "python", "js", "ts", "rust", "sql"}

# The tests of the packages cover these, and scripts/setup has already done their work.
INSTALLS = re.compile(r"(cargo install|pip install|npm install|python3 -m venv|scripts/|\(cd sdk)")
# These only look, so they are repeated until the hub has got as far as the page says.
LOOKS = re.compile(r"parlor (why|inbox)|tail |curl \S+ \S+/inbox/")

ID = r"\b(?=[a-z]*\d)(?:[0-9a-z]{24}|[0-9a-z]{8})\b"
AGO = r"\d+ \w+ ago"
PROMPTS = ("> ", "? ")
COLUMNS = 1000  # So that no word is cut at the edge.


@dataclass
class Block:
    language: str
    text: str
    label: str | None
    file: str | None

    @property
    def is_command(self):
        return self.language in ("sh", "console") and self.label is None

    def commands(self):
        """Each with the output that is shown, or None. An indented line goes on a command."""
        if self.language == "sh":
            lines = [line for line in self.text.splitlines() if not INSTALLS.match(line)]
            return [("\n".join(lines), None)] if lines else []
        return re.findall(r"^\$ (.*(?:\n {4}.*)*)\n((?:(?!\$ ).*\n)*)", self.text, re.M)


def blocks(page):
    found = []
    for language, text in FENCE.findall((ROOT / page).read_text()):
        match = LABEL.match(text)
        label = match and (match[1] or match[2].strip() or "Save")
        found.append(Block(language, text, label, match and match[3]))
    return found


def line_of(screen, row):
    cells = screen.buffer[row]
    return "".join(cells[at].data for at in range(max(cells, default=-1) + 1)).rstrip()


class Reader:
    """Unless the page has `parlor up`, the hub is started before its first command."""

    def __init__(self, hub, model):
        self.hub, self.ids = hub, {}
        self.stand_ins = {
            "http://127.0.0.1:7410": hub.url,
            "http://127.0.0.1:11434/v1": model.url,
            "cargo run -- ": "parlor ",
        }
        path = [Path(hub.binary).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.env = {
            "PATH": os.pathsep.join(map(str, path)),
            "NO_COLOR": "1",
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        }
        modules = hub.folder / "node_modules"
        modules.mkdir()
        (modules / "parlor").symlink_to(ROOT / "sdk/typescript")
        (modules / "@ag-ui").symlink_to(ROOT / "tests/node/node_modules/@ag-ui")
        self.variables = hub.write(".variables", "")

    def follow(self, page):
        starts_hub = "$ parlor up\n" in (ROOT / page).read_text()
        for block in blocks(page):
            if block.label in ("Save", "Add to"):
                mode = "w" if block.label == "Save" else "a"
                with (self.hub.folder / block.file).open(mode) as file:
                    file.write(self.localised(block.text))
            for command, shown in block.commands() if block.is_command else []:
                if command == "parlor up":
                    self.up()
                    until(lambda shown=shown: self.fits(shown, self.hub.log()), "the greeting")
                    continue
                if not (starts_hub or self.hub.process or command.startswith("cargo run")):
                    self.up()
                self.check(command, shown)

    def up(self):
        if self.hub.process:
            self.hub.kill()
        config = self.hub.folder / "parlor.toml"
        if not config.exists():
            self.hub.run("init")
        text, listen = config.read_text(), self.hub.url.removeprefix("http://")
        if "[server]" not in text:
            text = f'[server]\nlisten = "{listen}"\n{text}'
        config.write_text(text.replace("127.0.0.1:7410", listen))
        self.hub.start(env=self.env)

    def localised(self, text):
        for shown, real in self.stand_ins.items():
            text = text.replace(shown, real)
        return text

    def check(self, command, shown):
        deadline = time.monotonic() + PATIENCE
        while True:
            status, output = self.run(command, shown)
            if status == 0 and (shown is None or self.fits(shown, output)):
                return
            assert LOOKS.match(command) and time.monotonic() < deadline, (
                f"$ {command}\ngave {status}, and printed:\n{output}\nThe page has:\n{shown}"
            )
            time.sleep(0.1)

    def run(self, command, shown):
        def real(word):
            known = self.ids.get(word[0][:4]) if len(word[0]) in (4, 8, 24) else None
            return known[: max(8, len(word[0]))] if known else word[0]

        command = re.sub(r"\w+", real, self.localised(command))
        if shown is None:
            command, shown = f"exec </dev/null\n{command}", ""
        script = f'set -aeo pipefail; . "$0"\n{command}\nexport -p > "$0"'
        terminal = Terminal(self.hub, ["bash", "-c", script, self.variables], COLUMNS, self.env)
        typed = [line for line in shown.splitlines() if line.startswith(PROMPTS)]
        screen = pyte.Screen(COLUMNS, 200)
        stream, fed, answered = pyte.Stream(screen), 0, -1

        def has_exited():
            nonlocal fed, answered
            status, raw = terminal.process.poll(), terminal.raw.rstrip("\ufffd")
            stream.feed(raw[fed:])
            fed = len(raw)
            row = screen.cursor.y
            if typed and row > answered and line_of(screen, row) == typed[0][0]:
                terminal.type(typed.pop(0)[2:] + "\r")
                answered = row
            return status is not None

        try:
            until(has_exited, f"`{command}` to end")
        finally:
            output = "\n".join(line_of(screen, row) for row in range(screen.lines)).rstrip()
            print(f"$ {command}\n{output}")
            os.close(terminal.master)
        return terminal.process.returncode, output

    def fits(self, shown, output):
        """If it does, the ids in it are remembered."""
        pieces = re.split(f"(…|{AGO}|{ID})", " ".join(self.localised(shown).split()))
        pattern, ids = "", []
        for piece in pieces:
            if re.fullmatch(ID, piece):
                pattern += rf"(\w{{{len(piece)}}})"
                ids.append(piece[:4])
            elif re.fullmatch(AGO, piece):
                pattern += AGO
            else:
                pattern += ".*?" if piece == "…" else re.escape(piece)
        # The space on either side of a gap may be one and the same, or the edge of the output.
        pattern = pattern.replace(r".*?\ ", ".*?").replace(r"\ .*?", ".*?")
        if not (match := re.fullmatch(pattern, " ".join(output.split()))):
            return False
        known = dict(self.ids)
        for key, real in zip(ids, match.groups(), strict=True):
            if known.setdefault(key, real)[:8] != real[:8]:
                return False
        self.ids = known
        return True
