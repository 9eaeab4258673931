"""Input as people save and type it gives the clean form's result, or a message with the cause."""

import codecs

import pytest
from harness import DEMO
from scripted_model import say

pytestmark = pytest.mark.usefixtures("on_sqlite")

AGENT = '[agents.critic]\nkind = "command"\n'


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("command = [\u201ccat\u201d]", "Use straight quotes"),
        ('command\u00a0= ["cat"]', "invisible character U+00A0"),
        ('\ufeffcommand = ["cat"]', "invisible character U+FEFF"),
        ('command = ["C:\\Users\\me\\critic.exe"]', "backslashes in single quotes"),
        ('Command = ["cat"]', "Did you mean `command`?"),
        ('doors = [" a2a"]', "Did you mean `a2a`?"),
        ('command = ["${program}"]', "Did you mean `PROGRAM`?"),
        ("[server]\nmax_upload = 500", "a size with its unit"),
        ('[server]\nmax_upload = "-5MB"', "not a size"),
        ('[server]\nmax_upload = "1,5 GB"', "not a size"),
    ],
)
def test_a_slip_in_the_configuration_is_named(hub, line, cause):
    hub.write(".env", "PROGRAM=cat")
    hub.write("parlor.toml", AGENT + line)
    assert cause in hub.run("check", status=2).stderr


@pytest.mark.parametrize(
    "line", ["export\tPROGRAM=cat", "\ufeffPROGRAM=cat", " PROGRAM\u00a0= cat "]
)
def test_dotenv_is_read_as_it_was_meant(hub, line):
    hub.write(".env", f"FIRST=1\n{line}")
    hub.write("parlor.toml", AGENT + 'command = ["${PROGRAM}"]')
    assert "1 agent" in hub.run("check").stdout


def test_curly_quotes_never_become_part_of_a_secret(hub):
    hub.write(".env", "KEY=\u201chunter2\u201d")
    hub.write("parlor.toml", DEMO)
    said = hub.run("check", status=2).stderr
    assert ".env, line 1: Use straight quotes" in said and "hunter2" not in said


def test_a_document_gives_the_same_summary_however_it_was_saved(hub):
    hub.start(DEMO)
    text = "The café opens at dawn.\nThe café serves crème brûlée.\n\nBees carry pollen.\n"

    def summary(name, content):
        (hub.folder / name).write_bytes(content)
        task = hub.json("send", "summarizer", "--file", name, status=3)["id"]
        hub.answer(task, "long")
        return hub.reach(task, "completed")["text"]

    clean, windows = summary("a.txt", text.encode()), text.replace("\n", "\r\n")
    assert "crème brûlée" in clean
    assert summary("Été au café.TXT", windows.encode("cp1252")) == clean
    assert summary("no extension", windows.encode("utf-16")) == clean
    assert summary("notes.md", codecs.BOM_UTF8 + windows.encode()) == clean


def test_a_misspelt_limit_does_not_make_a_key_with_none(hub):
    response = hub.start(DEMO).http.post("/keys", json={"name": "a", "limits": {"daily_cots": 5}})
    assert response.status_code == 400 and "daily_cots" in response.text
    assert hub.get("/keys") == []


def test_a_request_that_is_not_in_utf8_is_told_so(hub):
    hub.start(DEMO)
    for encoding in ("utf-16", "utf-16-le", "utf-16-be", "cp1252"):
        body = '{"agent": "summarizer", "text": "café", "content": "café"}'.encode(encoding)
        for path in ("/api/v1/tasks", "/agents/summarizer/", "/nlip"):
            headers = {"Content-Type": "Application/JSON"}
            said = hub.http.post(hub.url + path, content=body, headers=headers).text
            assert "not in UTF-8" in said, (encoding, path)


def test_options_are_taken_as_people_type_them(hub):
    task = hub.start(DEMO).send("summarizer", "Bees carry pollen.")
    assert [it["task"] for it in hub.json("audit", "--action", "Started")] == [task]
    assert "no such option" in hub.run("send", "summarizer", "\u2014detach", status=2).stderr


def test_a_prompt_file_is_read_however_it_was_saved(hub, model):
    prompt = "Vous révisez des articles.\r\nSoyez bref.\r\n"
    (hub.folder / "mes rôles").mkdir()
    (hub.folder / "mes rôles/éditeur.md").write_bytes(prompt.encode("utf-16"))
    model.script(say("Oui."))
    hub.start(f"""
        [models.m]
        url = "{model.url}"
        model = "m"
        [agents.editor]
        kind = "llm"
        model = "m"
        prompt_file = "mes rôles/éditeur.md"
    """)
    hub.reach(hub.send("editor", "Bonjour"), "completed")
    assert "Vous révisez des articles.\nSoyez bref." in model.requests[0].messages[0]["content"]
