"""TLS in the hub, and in a proxy before it."""

import json
import shutil
import socket
import ssl
import subprocess
import sys
import time

import httpx
import pytest
from access import FLEET, TEXT, client, knock, make_key, name_of, started
from cluster import stream
from harness import free_port, until
from pki import DAY, Ca, start_with_tls

pytestmark = pytest.mark.usefixtures("on_sqlite")


def served_certificate(hub, ca):
    address = ("127.0.0.1", httpx.URL(hub.url).port)
    with ca.context().wrap_socket(
        socket.create_connection(address), server_hostname="localhost"
    ) as tls:
        return tls.getpeercert()["serialNumber"]


def test_both_versions_of_http_are_served_with_and_without_tls(hub):
    hub.start(FLEET)
    assert knock(client(hub, http1=False, http2=True)).http_version == "HTTP/2"
    borrowed = client(hub, http1=False, http2=True, headers={"Host": "other.test"})
    assert knock(borrowed).status_code == 403
    hub.stop()

    ca = start_with_tls(hub, FLEET)
    for http2, version in [(False, "HTTP/1.1"), (True, "HTTP/2")]:
        caller = client(hub, verify=ca.context(), http2=http2)
        response = knock(caller, headers={"Origin": hub.url})
        assert (response.http_version, bool(started(response))) == (version, True)
        assert f'"{hub.url}/' in caller.get("/agents/summarizer/.well-known/agent-card.json").text
    with pytest.raises(httpx.TransportError):
        knock(client(hub, base_url=hub.url.replace("https:", "http:")))


def test_a_renewed_certificate_is_served_with_no_restart_and_a_broken_one_is_not(hub):
    ca = start_with_tls(hub, FLEET)
    first = served_certificate(hub, ca)
    with hub.http.stream("GET", "/stream") as watching:
        shutil.copy(ca.issue("unrelated")[1], hub.folder / "hub.key")

        def has_complained():
            assert served_certificate(hub, ca) == first
            return "The old certificate stays in use" in hub.log()

        until(has_complained)
        ca.issue("hub", lasts=2 * DAY)
        until(lambda: served_certificate(hub, ca) != first)
        task = hub.send("summarizer", TEXT)
        assert any(event.get("task") == task for _, event in stream(watching))
    metrics = client(hub, hub.token, verify=ca.context()).get("/metrics").text
    expiry = metrics.partition("\nparlor_certificate_expiry_timestamp_seconds ")[2].split()[0]
    assert round((int(expiry) - time.time()) / DAY.total_seconds()) == 2
    assert "certificate expires in" in hub.run("check").stderr

    hub.configure(FLEET)
    assert "needs a restart" in hub.run("reload", status=2).stderr


def test_the_command_line_and_scripts_need_no_certificate_on_the_hubs_machine(hub):
    config = FLEET + '[agents.script]\nkind = "command"\ncommand = ["parlor", "progress", "hi"]'
    ca = start_with_tls(hub, config)
    assert hub.json("send", "script", "go")["progress"] == "hi"
    announced = json.loads((hub.folder / ".parlor/hub.json").read_text())
    assert announced["url"] == hub.url
    assert knock(client(hub, base_url=announced["local"])).status_code == 404

    afar = {"PARLOR_URL": hub.url, "PARLOR_TOKEN": hub.token}
    assert "set PARLOR_CA" in hub.run("board", env=afar, status=4).stderr
    assert "no.pem" in hub.run("board", env=afar | {"PARLOR_CA": "no.pem"}, status=2).stderr
    assert len(hub.json("board", env=afar | {"PARLOR_CA": str(ca.path)})) == 1


def test_a_clients_certificate_names_the_caller(hub):
    partners, staff, unknown = (Ca(hub.folder, name) for name in ("partners", "staff", "unknown"))
    table = '\n[auth.{0}]\nkind = "mtls"\nca = "{1}.pem"\n'.format
    afar, staff_table = 'public_url = "https://localhost"', table("staff", "staff")
    ca = start_with_tls(hub, FLEET + table("partners", "partners") + staff_table, afar)

    def showing(signer, *name, **more):
        return client(hub, verify=ca.context(signer.issue(*name, **more)))

    acme = showing(partners, "acme")
    assert name_of(hub, acme) == "partners:acme"
    assert name_of(hub, showing(staff, "acme")) == "staff:acme"
    spiffe = "spiffe://fleet.test/billing"
    assert name_of(hub, showing(staff, "pod", uri=spiffe)) == f"staff:{spiffe}"
    assert knock(client(hub, verify=ca.context())).status_code == 401
    assert name_of(hub, client(hub, make_key(hub, "keyed"), verify=ca.context())) == "keyed"
    for refused in (showing(unknown, "acme"), showing(partners, "old", lasts=-DAY)):
        with pytest.raises((httpx.TransportError, ssl.SSLError)):
            knock(refused)

    # The connection that `acme` has open must not outlast the trust in its signer.
    tls = f'tls = {{ cert = "hub.pem", key = "hub.key" }}\n{afar}'
    hub.configure(FLEET + table("partners", "unknown") + staff_table, tls)
    hub.post("/reload")
    assert "no longer trusted" in knock(acme).text


NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate front.pem;
        ssl_certificate_key front.key;
        location /fleet/ {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_set_header Host $http_host;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection $http_connection;
            proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
            proxy_request_buffering off;
            client_max_body_size 0;
        }}
    }}
}}
"""
PAINTER = """
import parlor

@parlor.agent("painter")
async def painter(task):
    return "painted " + task.text

parlor.run(painter)
"""


@pytest.mark.parametrize("tail", ["/", ""], ids=["prefix taken off", "prefix kept"])
def test_everything_works_under_a_prefix_behind_nginx(hub, tail):
    nginx = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert nginx, "nginx is not installed; scripts/setup installs it"
    ca, port = Ca(hub.folder), free_port()
    ca.issue("front")
    public = f"https://localhost:{port}/fleet"
    hub.start(FLEET, f'public_url = "{public}/"\nproxies = ["127.0.0.1"]')
    conf = hub.write("nginx.conf", NGINX.format(port=port, upstream=hub.url + tail))
    proxy = hub.spawn(nginx, "-p", hub.folder, "-c", conf, "-e", "stderr", log="nginx.log")

    def is_listening():
        assert proxy.poll() is None, hub.lines("nginx.log")
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    until(is_listening, "nginx to start")
    nobody = client(hub, base_url=public, verify=ca.context())
    card = nobody.get("/agents/summarizer/.well-known/agent-card.json").json()
    assert card["supportedInterfaces"][0]["url"] == f"{public}/agents/summarizer/"
    assert knock(nobody).status_code == 401
    token = make_key(hub, "acme")
    caller = client(hub, token, base_url=public, verify=ca.context())
    assert name_of(hub, caller, headers={"Origin": f"https://localhost:{port}"}) == "acme"
    assert caller.get("/api/v1/openapi.json").json()["servers"] == [{"url": public}]

    # The worker's WebSocket and the follower's stream both pass through.
    env = {"PARLOR_URL": public, "PARLOR_CA": str(ca.path)}
    serving = env | {"PARLOR_TOKEN": make_key(hub, "box", workers=["painter"])}
    hub.spawn(sys.executable, "-c", PAINTER, env=serving, stderr=subprocess.DEVNULL)
    sent = hub.run("send", "painter", "rain", env=env | {"PARLOR_TOKEN": token})
    assert sent.stdout.strip() == "painted rain"
