"""A hub that has TLS from a private CA, and a key for each party."""

from access import make_key
from harness import PATIENCE
from pki import start_with_tls

AGENTS = '[agents.main]\nkind = "worker"'


def test_a_worker_and_a_caller_work_over_tls_with_keys_of_their_own(fleet, hub):
    ca = start_with_tls(hub, AGENTS)
    env = {"PARLOR_URL": hub.url, "PARLOR_CA": str(ca.path)}
    serving = env | {"PARLOR_TOKEN": make_key(hub, "box", workers=["main"])}
    calling = env | {"PARLOR_TOKEN": make_key(hub, "acme", agents=["main"])}
    worker = fleet.worker(agents=["main"], env=serving)

    task = fleet.client("send", "main", "choose", env=calling)["id"]
    assert fleet.client("wait", task, env=calling)["questions"] == ["Which style?"]
    fleet.client("answer", task, "2", env=calling)
    assert fleet.client("wait", task, env=calling)["text"] == "Oil paint"
    # By the hub's file, no certificate is needed.
    assert fleet.client("wait", task)["text"] == "Oil paint"

    hub.post("/keys/box/revoke")
    assert worker.wait(PATIENCE) != 0
    assert "revoked" in worker.said()
