"""The real OpenCode, set up to reach a scripted model and nothing else."""

import json
import select
import socket

import pytest
from harness import ROOT
from scripted_model import ScriptedModel, error, say

PROGRAM = ROOT / "tests/node/node_modules/.bin/opencode"
SWITCHED_OFF = ["AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS", "CLAUDE_CODE"]


class OpenCode:
    def __init__(self, model, home, proxy):
        self.model, self.home, self.proxy = model, home, proxy
        self.replies = []
        model.otherwise = self._reply

    def _reply(self, request):
        # It also asks for a title, with no tools.
        if not request.tools:
            return say("A title")
        reply = self.replies.pop(0) if self.replies else error(400, "the script has no reply left")
        return reply(request) if callable(reply) else reply

    @property
    def requests(self):
        return [request for request in self.model.requests if request.tools]

    def env(self, **settings):
        scripted = {
            "cost": {"input": 1000, "output": 1000},
            "limit": {"context": 100_000, "output": 1_000},
            "modalities": {"input": ["text", "image"], "output": ["text"]},
        }
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": self.model.url},
            "models": {"scripted": scripted},
        }
        settings |= {
            "provider": {"local": provider},
            "enabled_providers": ["local"],
            "model": "local/scripted",
            "share": "disabled",
            "snapshot": False,
            "formatter": False,
            "lsp": False,
        }
        folders = ["HOME", *(f"XDG_{each}_HOME" for each in ("CONFIG", "DATA", "CACHE", "STATE"))]
        proxies = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
        return {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            **{f"OPENCODE_DISABLE_{feature}": "1" for feature in SWITCHED_OFF},
            **dict.fromkeys(folders, str(self.home)),
            # It would otherwise install its plugin library in the background.
            "npm_config_offline": "true",
            **dict.fromkeys(proxies, f"http://127.0.0.1:{self.proxy.getsockname()[1]}"),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1,localhost"),
        }

    def table(self, name, keys="", **settings):
        """An `acp` agent. `keys` go in its table, and `settings` are OpenCode's."""
        env = ", ".join(f"{key} = {json.dumps(text)}" for key, text in self.env(**settings).items())
        command = json.dumps([str(PROGRAM), "acp"])
        return f'[agents.{name}]\nkind = "acp"\ncommand = {command}\nenv = {{ {env} }}\n{keys}\n'


@pytest.fixture
def opencode(tmp_path_factory):
    """Its proxy accepts nothing, and shows whether it tried to go anywhere."""
    with ScriptedModel() as model, socket.create_server(("127.0.0.1", 0)) as proxy:
        yield OpenCode(model, tmp_path_factory.mktemp("home"), proxy)
        assert not select.select([proxy], [], [], 0)[0], "OpenCode called out"
