"""The cards that the A2A door serves, and their signatures."""

import json
import subprocess

import httpx
import jwt
import pytest
from a2a.client.card_resolver import parse_agent_card
from a2a.utils.signing import InvalidSignaturesError, create_signature_verifier
from a2a_door import FORWARDED, Caller
from access import bearer, make_key
from harness import DEMO, PATIENCE, ROOT
from issuer import Issuer

RICH = """
[agents.rich]
kind = "demo"
doors = ["a2a"]
description = "Résumé \\u2028 🎨"
skills = [{ name = "sum", tags = ["a"], examples = ["Sum it"] }]

[agents.rich.card]
version = "2.1"
provider = { name = "Example", url = "https://example.com" }
documentation = "https://example.com/docs"
icon = "https://example.com/icon.png"
extensions = [{ uri = "urn:a", params = { "🎨" = 1e21, "דּ" = 0.5, n = 3, none = [] } }]
extended = { description = "More.", skills = ["secret"] }

[agents.pure]
kind = "demo"
doors = ["a2a"]
versions = ["1.0"]
"""


def verify(card, keys):
    def key(kid, _jku):
        return jwt.PyJWKSet.from_dict(keys)[kid]

    create_signature_verifier(key, ["ES256"])(parse_agent_card(json.loads(json.dumps(card))))


def keys_of(caller):
    return caller.rest("GET", ".well-known/jwks.json").json()


@pytest.mark.usefixtures("on_sqlite")
def test_signatures_verify_in_both_official_sdks(hub):
    with Issuer() as issuer:
        hub.start(DEMO + RICH + issuer.table(more='scopes = ["call"]'))
        for agent in ("summarizer", "rich", "pure"):
            for headers in ({}, FORWARDED):
                caller = Caller(hub, agent, headers)
                verify(caller.card(), keys_of(caller))
                with pytest.raises(InvalidSignaturesError):
                    verify(caller.card() | {"name": "other"}, keys_of(caller))
        urls = [Caller(hub, agent).url for agent in ("summarizer", "rich", "pure")]
        script = ROOT / "tests/node/a2a-verify.js"
        verdicts = subprocess.check_output(["node", script, *urls], timeout=PATIENCE)
        assert json.loads(verdicts) == [[True, True, False]] * 3

        card = Caller(hub, headers=FORWARDED).card()
    kinds = {name: scheme["type"] for name, scheme in card["securitySchemes"].items()}
    assert kinds == {"bearer": "http", "apiKey": "apiKey", "oidc-company": "openIdConnect"}
    assert card["security"] == [{"bearer": []}, {"apiKey": []}, {"oidc-company": ["call"]}]


@pytest.mark.usefixtures("on_sqlite")
def test_a_pure_card_has_nothing_of_0_3(hub):
    hub.start(DEMO + RICH)
    pure, dual = Caller(hub, "pure", FORWARDED).card(), Caller(hub, headers=FORWARDED).card()
    old = {"url", "preferredTransport", "protocolVersion", "security"}
    assert dual.keys() - pure.keys() == old | {"supportsAuthenticatedExtendedCard"}
    assert "type" not in pure["securitySchemes"]["bearer"]
    assert {each["protocolVersion"] for each in pure["supportedInterfaces"]} == {"1.0"}


@pytest.mark.usefixtures("on_sqlite")
def test_the_extended_card_is_for_callers_with_a_key(hub):
    hub.start(RICH)
    keyless, key = Caller(hub, "rich"), bearer(make_key(hub, "acme"))
    assert "secret" not in json.dumps(keyless.card())
    assert keyless.post("GetExtendedAgentCard").status_code == 401
    assert keyless.rest("GET", "extendedAgentCard").status_code == 401
    card = Caller(hub, "rich", key).call("GetExtendedAgentCard")
    assert (card["description"], [it["id"] for it in card["skills"]]) == (
        "More.",
        ["sum", "secret"],
    )
    verify(card, keys_of(keyless))
    old = Caller(hub, "rich", key | {"A2A-Version": ""}).call("agent/getAuthenticatedExtendedCard")
    assert (old["url"], old["skills"]) == (keyless.url, card["skills"])


def test_the_boards_key_outlives_a_restart_and_the_operators_own_replace_it(hub):
    caller = Caller(hub.start(DEMO))
    first = keys_of(caller)
    hub.kill()
    hub.start()
    assert keys_of(caller) == first
    assert "d" not in first["keys"][0]

    for name, curve in [("a", "prime256v1"), ("b", "prime256v1"), ("c", "secp384r1")]:
        make = f"openssl ecparam -name {curve} -genkey -noout -out {name}.pem"
        subprocess.run(make.split(), cwd=hub.folder, check=True)
    hub.configure(DEMO + 'card = { signing_keys = ["a.pem", "b.pem"] }')
    hub.post("/reload")
    card, keys = caller.card(), keys_of(caller)
    assert len({key["kid"] for key in keys["keys"] + first["keys"]}) == 3
    for signature in card["signatures"]:
        verify(card | {"signatures": [signature]}, keys)
    hub.configure(DEMO + 'card = { signing_keys = ["c.pem"] }')
    assert "P-256" in hub.run("check", status=2).stderr


@pytest.mark.usefixtures("on_sqlite")
def test_an_address_that_the_caller_chose_is_not_signed(hub):
    hub.start(DEMO)
    path = f"{hub.url}/.well-known/agent-card.json"
    card = httpx.get(path, headers={"Host": "192.0.2.1"}).json()
    assert (card["url"], "signatures" in card) == ("http://192.0.2.1/agents/summarizer/", False)

    hub.stop()
    hub.start(DEMO, 'public_url = "https://example.com/fleet"')
    card = httpx.get(path, headers={"Host": "192.0.2.1"}).json()
    assert (card["url"], len(card["signatures"])) == (
        "https://example.com/fleet/agents/summarizer/",
        1,
    )
    assert "GRPC" not in json.dumps(card)
    listed = httpx.get(f"{hub.url}/fleet/agents/summarizer/tasks", headers=bearer(hub.token))
    assert listed.json()["tasks"] == []


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ('versions = ["2"]', "Choose from: 1.0, 0.3"),
        ("versions = []", "must list"),
        ('card = { acepts = ["a/b"] }', "Did you mean `accepts`"),
        ('card = { accepts = ["text"] }', "media type"),
        ('card = { extensions = ["a, b"] }', "URI"),
        ('card = { provider = { name = "A" } }', "needs `url`"),
    ],
)
@pytest.mark.usefixtures("on_sqlite")
def test_a_wrong_setting_says_what_to_write(hub, keys, words):
    hub.configure(DEMO + keys)
    assert words in hub.run("check", status=2).stderr
