"""The manual's commands and samples work, and its links lead somewhere."""

import json
import re

import pytest
from harness import ROOT
from manual import CODE, FENCE, Reader, blocks
from pki import Ca
from scripted_model import calls, say, tool

pytestmark = pytest.mark.usefixtures("on_sqlite")


def pages(*patterns):
    return sorted(str(path.relative_to(ROOT)) for each in patterns for path in ROOT.glob(each))


PAGES = pages("*.md", "docs/**/*.md")
# These are about installing, building and measuring, or give only the forms of things.
UNFOLLOWED = pages(
    "docs/architecture.md",
    "docs/cli.md",
    "docs/configuration.md",
    "docs/install.md",
    "docs/performance.md",
    "docs/reference/*",
    "docs/reliability.md",
)
FOLLOWED = [page for page in PAGES if page not in UNFOLLOWED]


def has_commands(page):
    return any(block.is_command and block.commands() for block in blocks(page))


@pytest.mark.parametrize("page", [page for page in FOLLOWED if has_commands(page)])
def test_a_reader_can_follow(hub, model, page):
    model.names = ["qwen3"]
    model.script(calls(tool("wall__hang", title="Heron")), say("Heron is on the wall."))
    Reader(hub, model).follow(page)


def test_the_rust_pages_worker_runs(hub):
    hub.start('[agents.painter]\nkind = "worker"')
    hub.spawn(ROOT / "target/debug/examples/painter", log="hub.log")
    task = hub.reach(hub.send("painter", "a cat"), "question")["id"]
    hub.answer(task, "ink")
    assert hub.reach(task, "completed")["text"] == "A sketch of a cat, in ink"


def test_all_code_is_run_or_says_that_it_is_not():
    for page in FOLLOWED:
        found = blocks(page)
        used = "".join(it.text for it in found if it.is_command or it.file == "parlor.toml")
        for block in found:
            where = f"{page}:\n{block.text}"
            assert block.language, f"Name the language of this block in {where}"
            if block.label == "From":
                source = re.sub(r"(?m)^/// ", "", (ROOT / block.file).read_text())
                assert block.text.partition("\n")[2] in source, where
            elif block.language in CODE and block.label == "Save":
                assert has_commands(page) and block.file in used, f"Nothing runs {where}"
            elif block.language in CODE:
                assert block.label or block.is_command, f"Label this block in {where}"


def test_json_samples_are_json():
    for block in (it for page in PAGES for it in blocks(page) if it.language == "json"):
        rest = block.text
        while rest := rest.strip():
            rest = rest[json.JSONDecoder().raw_decode(rest)[1] :]


def test_toml_samples_load(hub):
    samples = [it for page in PAGES for it in blocks(page) if it.language == "toml"]
    samples = [it.text for it in samples if it.file in (None, "parlor.toml")]
    assert len(samples) > 30

    ca = Ca(hub.folder)
    cert, key = ca.issue("hub")
    files = {"fullchain.pem": cert, "privkey.pem": key, "style.md": cert}
    for name, source in (files | {"partners-ca.pem": ca.path, "vendor-ca.pem": ca.path}).items():
        hub.write(name, source.read_text())
    variables = dict.fromkeys(re.findall(r"\$\{(\w+)\}", "".join(samples)), "secret") | {
        "AWS_ACCESS_KEY_ID": "id",
        "AWS_SECRET_ACCESS_KEY": "secret",
        "DATABASE_URL": "postgres://db.example/parlor",
        "SLACK_WEBHOOK_URL": "https://example.com/hook",
    }
    for sample in samples:
        absent = [name for name in ("editor", "critic") if f"[agents.{name}]" not in sample]
        hub.write(
            "parlor.toml", sample + "".join(f'[agents.{it}]\nkind = "demo"\n' for it in absent)
        )
        print(sample)
        # `check` would call the addresses in it. This loads it, and then stops for want of a file.
        assert "absent.tar" in hub.run("restore", "absent.tar", status=1, env=variables).stderr


def prose(path):
    return FENCE.sub("", path.read_text())


def anchors(path):
    titles = re.findall(r"^#+ (.*)", prose(path), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(path):
    targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(path)))
    for target in (it for it in targets if not re.match(r"\w+:", it)):
        file, _, anchor = target.partition("#")
        yield (path.parent / file).resolve() if file else path, anchor


def test_links_resolve():
    broken = [
        f"{page}: {file.relative_to(ROOT)}#{anchor}"
        for page in PAGES + pages("sdk/*/README.md", "tests/*/README.md")
        for file, anchor in links(ROOT / page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {file for file, _ in links(ROOT / "README.md")} | {ROOT / "README.md"}
    assert [page for page in pages("*.md", "docs/*.md") if ROOT / page not in listed] == []
