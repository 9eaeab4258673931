"""parlor.toml and .env."""

import json
import re

import pytest
from harness import DEMO, until

pytestmark = pytest.mark.usefixtures("on_sqlite")

AGENT = '[agents.critic]\nkind = "command"\ncommand = ["cat"]\n'


def complaint(hub, config):
    hub.write("parlor.toml", config)
    return hub.run("check", status=2).stderr


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ("atempts = 2", "no key `atempts` in [agents.critic]. Did you mean `attempts`?"),
        ("pace = '1s'", "no key `pace`"),
        ("budget = { token = 5 }", "Did you mean `tokens`?"),
        ('calls = ["critc"]', "Did you mean `critic`?"),
        ('doors = ["A2A"]', "Did you mean `a2a`?"),
        ('skills = [{ nmae = "a" }]', "Did you mean `name`?"),
        ("timeout = 30", 'such as "30s"'),
        ('timeout = "30"', "`30`"),
        ('timeout = "0s"', "at least 1ms"),
        ("attempts = 0", "from 1"),
        ("attempts = -1", "from 1"),
        ('attempts = "3"', "no quotes"),
        ("budget.cost = nan", "an amount"),
        ('anonymous = "yes"', "true or false"),
        ('doors = "a2a"', "a list"),
        ("env = { A = 1 }", "in quotes"),
        ('env = { "A=B" = "" }', "cannot be a variable's name"),
        ('kind = "demo"', "duplicate"),
        ("description = \u201cFancy\u201d", "not TOML"),
        ('description = "${NOT_SET_ANYWHERE}"', "`NOT_SET_ANYWHERE` is not set"),
        ('description = "${HOME:-x}"', "write `$${`"),
        ("[agent.other]", "Did you mean `agents`?"),
        ("[agents.Other]", "`Other` cannot be a name"),
        ("[agents.other]", "needs `kind`"),
        ('[agents.other]\nkind = "comand"', "Did you mean `command`?"),
        ('[agents.other]\nknid = "demo"', "Did you mean `kind`?"),
        ('[agents.other]\nkind = "command"\ncommand = []', "needs a program"),
        ('[agents.other]\nkind = "command"\ncommand = ["a\\u0000"]', "cannot hold"),
        ('[server]\nlisen = "1"', "Did you mean `listen`?"),
        ('[server]\nlisten = "127.0.0.1:99999"', "not an address"),
        ('[server]\nmax_body = "16"', "not a size"),
        ('[server]\npublic_url = "example.com"', "https://"),
        ('[server]\nfront = "critic"', "until it has `doors`"),
        ('[schedules.a]\nagent = "critic"\ncron = "61 * * * *"', "61"),
        ('[schedules.a]\nzone = "Europe/Pariss"', "Europe/Paris"),
        ('[notify.a]\ncommand = ["cat"]\non = ["failures"]', "Did you mean `failure`?"),
    ],
)
def test_a_mistake_is_shown_with_its_line_and_its_cure(hub, mistake, words):
    lines = (AGENT + mistake).splitlines()
    said = complaint(hub, AGENT + mistake)
    assert f"parlor.toml, line {len(lines)}: " in said
    assert f"{len(lines)} | {lines[-1]}" in said
    assert words in said


def test_up_refuses_a_mistake_before_it_touches_anything(hub):
    assert complaint(hub, AGENT + "atempts = 2") == hub.run("up", status=2).stderr
    assert not (hub.folder / ".parlor").exists()


def test_a_missing_empty_or_binary_file_says_so(hub):
    assert "parlor init" in hub.run("up", status=2).stderr
    assert "no file other.toml" in hub.run("up", "--config", "other.toml", status=2).stderr
    assert "no agents" in complaint(hub, "")
    assert "not text" in complaint(hub, "\x01\x02\x03")


def test_check_finds_a_program_that_is_not_there(hub):
    hub.write("agent.sh", "#!/bin/sh\n")
    assert "write `./agent.sh`" in complaint(hub, AGENT.replace("cat", "agent.sh"))
    assert "each argument" in complaint(hub, AGENT.replace("cat", "cat -n"))


def test_plain_http_beyond_loopback_must_be_asked_for(hub):
    exposed = AGENT + '[server]\nlisten = "0.0.0.0:0"\n'
    for server in ("", 'public_url = "http://example.com"'):
        assert "insecure = true" in complaint(hub, exposed + server)
    for server in ("insecure = true", 'public_url = "https://example.com"'):
        hub.write("parlor.toml", exposed + server)
        hub.run("check")
    hub.write("parlor.toml", AGENT)
    assert "insecure = true" in hub.run("up", "--listen", "0.0.0.0:0", status=2).stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_files_are_read_as_people_save_them(hub, encoding):
    hub.configure(AGENT + 'description = """café\n${WORD}"""')
    config = (hub.folder / "parlor.toml").read_text()
    for name, text in [("parlor.toml", config), (".env", "WORD=crème\nOTHER=1")]:
        (hub.folder / name).write_bytes(text.replace("\n", "\r\n").encode(encoding))
    assert hub.start().get("/agents")[0]["description"] == "café\ncrème"


def test_variables_come_from_the_environment_and_then_from_dotenv(hub):
    cases = {
        "PLAIN=two words  # a comment": "two words",
        "export SPACED = x": "x",
        "EMPTY= # nothing": "",
        "SECRET=pa$word#1==": "pa$word#1==",
        "WINDOWS=C:\\new\\temp": "C:\\new\\temp",
        "SINGLE='${PLAIN} \\n # \"' # a comment": '${PLAIN} \\n # "',
        'DOUBLE="${SPACED}\\n\\"\\\\ $${A}"': 'x\n"\\ ${A}',
        'TALL="one\ntwo"': "one\ntwo",
        "BOTH=from the file": 'from the "environment"\n[oops]',
    }
    hub.write(".env", "# A comment\n\n" + "\n".join(cases))
    names = [re.search(r"(\w+) ?=", line)[1] for line in cases]
    description = "|".join(f"${{{name}}}" for name in names) + "|$${A}|$A"
    config = f'{AGENT}description = "{description}"  # ${{UNSET}} in a comment'
    hub.start(config, env={"BOTH": cases["BOTH=from the file"]})
    assert hub.get("/agents")[0]["description"].split("|") == [*cases.values(), "${A}", "$A"]


@pytest.mark.parametrize("line", ["hunter2", "B='hunter2", "B='a'hunter2", "B=hunter2${NOT_SET}"])
def test_a_mistake_in_dotenv_gives_its_line_but_not_its_value(hub, line):
    hub.write(".env", f'A="one\ntwo"\n{line}\n')
    said = complaint(hub, AGENT)
    assert ".env, line 3" in said and "hunter2" not in said


def test_a_virtualenv_named_dotenv_is_ignored(hub):
    (hub.folder / ".env").mkdir()
    hub.write("parlor.toml", AGENT)
    assert "1 agent" in hub.run("check").stdout


def test_paths_are_relative_to_the_file_and_port_0_picks_one(hub):
    (hub.folder / "my fleet").mkdir()
    hub.write("my fleet/agent.sh", "#!/bin/sh\nparlor step read -- cat note")
    hub.write("my fleet/note", "found")
    hub.write("my fleet/other.toml", AGENT.replace("cat", "./agent.sh"))
    hub.spawn(hub.binary, "up", "--config", "my fleet/other.toml", "--listen", "0", log="hub.log")
    ready = hub.folder / "my fleet/.parlor/hub.json"
    until(ready.exists)
    found = json.loads(ready.read_text())
    env = {"PARLOR_URL": found["url"], "PARLOR_TOKEN": found["token"]}
    assert hub.run("send", "critic", "hello", env=env).stdout == "found"


def test_init_writes_a_file_that_is_valid_with_every_example_in_it(hub):
    hub.run("init")
    config = hub.folder / "parlor.toml"
    assert "1 agent." in hub.run("check").stdout
    examples = re.sub(r"(?m)^# (\[|\w+ = )", r"\1", config.read_text())
    # `check` connects to each webhook and model.
    config.write_text(re.sub(r'(?m)^url = "[^"]*"', f'url = "{hub.url}"', examples))
    assert "5 agents, 1 schedule, 1 notifier" in hub.run("check").stdout
    config.write_text(DEMO)
    assert "already exists" in hub.run("init", status=1).stderr
    assert config.read_text() == DEMO
