"""Whatever users rely on is on record, so that no change to it goes unseen."""

import json
import os
import subprocess

import pytest
from harness import DEMO, ROOT
from surface import exports, pages

pytestmark = pytest.mark.usefixtures("on_sqlite")

UPDATE = "UPDATE_SURFACE=1 .venv/bin/pytest tests/surface"


def on_record(path, now):
    if os.environ.get("UPDATE_SURFACE"):
        (ROOT / path).write_text(now)
    assert now.splitlines() == (ROOT / path).read_text().splitlines(), (
        f"{path} is out of date. If the change breaks no user, run `{UPDATE}` and read the diff."
    )


def test_the_commands_and_their_help(hub):
    def help_of(*words):
        lines = hub.run(*words, "--help", env={"COLUMNS": "100"}).stdout.splitlines()
        return "\n".join(line.rstrip() for line in lines)

    on_record("docs/reference/commands.md", pages.commands(help_of))


def test_the_keys_of_the_configuration(hub):
    schema = hub.run("schema").stdout
    on_record("docs/reference/parlor.schema.json", schema)
    on_record("docs/reference/configuration.md", pages.configuration(json.loads(schema)))


def test_the_routes_and_the_worker_frames(hub):
    description = hub.start(DEMO).get("/openapi.json")
    description["servers"] = [{"url": "http://127.0.0.1:7410"}]
    on_record("docs/reference/openapi.json", json.dumps(description, indent=2) + "\n")


@pytest.mark.parametrize("language", ["python", "typescript", "rust"])
def test_the_exports_of_a_library(language):
    on_record(f"tests/surface/{language}.txt", getattr(exports, language)())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ba", "backup"), ("send --det", "--detach"), ("key rev", "revoke")],
)
def test_bash_completes_commands_and_options(hub, typed, offered):
    script = hub.run("completions", "bash").stdout
    script += f"""
        COMP_WORDS=(parlor {typed}); COMP_CWORD={len(typed.split())}
        _parlor parlor "${{COMP_WORDS[COMP_CWORD]}}" "${{COMP_WORDS[COMP_CWORD-1]}}"
        echo "${{COMPREPLY[@]}}"
    """
    done = subprocess.run(["bash"], input=script, capture_output=True, text=True, check=True)
    assert done.stdout.split() == [offered]
