"""The schema of parlor.toml agrees with the reader, and with every sample.

The reader vets a file's keys and their shapes against what the schema is made from. That leaves
which keys are required, and what their defaults are, to be tried here.
"""

import copy
import json
import re

import pytest
import tomllib
from harness import ROOT
from jsonschema import Draft7Validator

pytestmark = pytest.mark.usefixtures("on_sqlite")

# Every table that needs no certificate, each with no more than it must have.
LEAST = """
server = { listen = "LISTEN", domain = "example.com", proxies = ["127.0.0.1"] }
callers = {}
log = {}
traces = { url = "URL" }
models.m = { url = "URL", model = "m", price = {}, oauth = { token_url = "URL", client_id = "c" } }
tools.t = { url = "URL" }
schedules.s = { agent = "demo", cron = "0 0 29 2 *" }
notify.n = { url = "URL" }
peers.p = { domain = "vendor.example", url = "URL" }
auth.oidc = { kind = "oidc", issuer = "URL", audience = "a" }
auth.proxy = { kind = "proxy", header = "X-User" }

[agents]
command = { kind = "command", command = ["cat"] }
worker = { kind = "worker" }
llm = { kind = "llm", model = "m", tools = ["t"], documents = [{ server = "t", uri = "a:b" }] }
acp = { kind = "acp", command = ["cat"] }
human = { kind = "human", budget = {}, daily = {}, skills = [{ name = "s" }] }
a2a = { kind = "a2a", url = "URL" }
nlip = { kind = "nlip", url = "URL" }
mcp = { kind = "mcp", url = "URL" }
amtp = { kind = "amtp", address = "a@vendor.example" }
demo.kind = "demo"
demo.card = { provider = { name = "n", url = "URL" }, extensions = [{ uri = "a:b" }] }
"""
# These must be there for the sake of another key, or as one of two.
ENTANGLED = re.compile(r"server.*|(tools.t|notify.n|agents.mcp).url|.*llm.(tools|documents.0.uri)")


@pytest.fixture
def schema(hub):
    return json.loads(hub.run("schema").stdout)


@pytest.fixture
def least(hub):
    listen = hub.url.removeprefix("http://")
    return tomllib.loads(LEAST.replace("URL", hub.url).replace("LISTEN", listen))


def save(hub, config):
    def toml(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {toml(it)}" for key, it in value.items()) + "}"
        return f"[{', '.join(map(toml, value))}]" if isinstance(value, list) else json.dumps(value)

    hub.write("parlor.toml", "\n".join(f"{key} = {toml(it)}" for key, it in config.items()))


def tables(value, schema, path=()):
    """Each table in a configuration, with its path and each schema that describes its keys."""
    if isinstance(value, list):
        for at, item in enumerate(value):
            yield from tables(item, schema["items"].get("anyOf", [{}])[-1], (*path, at))
    elif isinstance(value, dict):
        kind = {"const": value.get("kind")}
        own = [it for it in schema.get("anyOf", []) if it["properties"]["kind"] == kind]
        for each in [schema, *own]:
            yield path, value, each
            for key, inner in value.items():
                described = each.get("properties", {}).get(key, each["additionalProperties"])
                if described and described is not True:
                    yield from tables(inner, described, (*path, key))


def test_the_reader_requires_what_the_schema_does(hub, schema, least):
    Draft7Validator.check_schema(schema)
    Draft7Validator(schema).validate(least)
    tried = set()
    for path, table, described in list(tables(least, schema)):
        for key in [key for key, value in table.items() if not isinstance(value, dict)]:
            name = ".".join(map(str, (*path, key)))
            if ENTANGLED.fullmatch(name) or "description" not in described["properties"].get(
                key, {}
            ):
                continue
            is_required = key in described.get("required", [])
            tried.add(name)
            value = table.pop(key)
            save(hub, least)
            # It reads the file and contacts nothing; with a good one, it finds no board to save.
            said = hub.run("backup", "x.tar", status=2 if is_required else 1).stderr
            assert (f"needs `{key}`" if is_required else "no board") in said, name
            assert Draft7Validator(schema).is_valid(least) != is_required, name
            table[key] = value
    assert {"agents.amtp.address", "models.m.oauth.client_id", "peers.p.url"} <= tried


def test_writing_out_every_default_changes_nothing(hub, schema, least):
    save(hub, least)
    hub.start()
    whole = copy.deepcopy(least)
    for _, table, described in list(tables(whole, schema)):
        for key, about in described.get("properties", {}).items():
            if "default" in about:
                table.setdefault(key, about["default"])
    assert whole["agents"]["human"]["budget"] == {"tasks": 200, "depth": 8, "turns": 500}
    save(hub, whole)
    assert hub.json("reload") == {"changes": []}


@pytest.mark.parametrize(
    "mistake",
    [
        "atempts = 2",
        "attempts = 0",
        "timeout = 30",
        'doors = ["A2A"]',
        'command = ["cat"]',
        "budget.cost = -1",
        'skills = [{ name = "a", tag = "b" }]',
        '[agents.Other]\nkind = "demo"',
    ],
)
def test_an_editor_sees_the_mistakes_that_the_reader_does(hub, schema, mistake):
    config = hub.write("parlor.toml", f'[agents.a]\nkind = "demo"\n{mistake}').read_text()
    assert not Draft7Validator(schema).is_valid(tomllib.loads(config))
    hub.run("check", status=2)


def test_a_variable_may_stand_for_a_choice(hub, schema):
    config = hub.write("parlor.toml", '[agents.a]\nkind = "${A}"\ndoors = ["${B}"]').read_text()
    Draft7Validator(schema).validate(tomllib.loads(config))
    hub.run("check", env={"A": "demo", "B": "a2a"})


def test_the_template_and_the_examples_fit(hub, schema):
    hub.run("init")
    template = (hub.folder / "parlor.toml").read_text()
    examples = [path.read_text() for path in ROOT.glob("examples/*/parlor.toml")]
    assert examples
    for text in [template, re.sub(r"(?m)^# (\[|\w+ = )", r"\1", template), *examples]:
        Draft7Validator(schema).validate(tomllib.loads(text))


def test_the_manuals_samples_fit(schema):
    def lenient(table):
        """A sample may show only a part of a table."""
        return {key: it for key, it in table.items() if key != "required" or isinstance(it, dict)}

    validator = Draft7Validator(json.loads(json.dumps(schema), object_hook=lenient))
    samples = [
        (page.name, tomllib.loads(text))
        for page in [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
        for text in re.findall(r"(?ms)^```toml\n(.*?)^```", page.read_text())
    ]
    ours = [(page, sample) for page, sample in samples if "dependencies" not in sample]
    assert len(ours) > 10
    assert [
        (page, it.message) for page, sample in ours for it in validator.iter_errors(sample)
    ] == []
