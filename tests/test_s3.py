"""Blobs in a real S3-compatible server."""

import hashlib
import os
import random
import shutil
import subprocess

import httpx
import pytest
from harness import DEMO, ROOT, free_port, until
from minio import Minio
from shell_agents import files_of, start_script

KEY, SECRET = "parlor-key", "parlor-secret"
BLOBS = 'blobs = "s3://fleet/some/prefix"'


class S3:
    """MinIO, with the bucket `fleet`."""

    def __init__(self, folder):
        self.program = shutil.which("minio", path=f"{ROOT}/.venv/minio/bin:{os.environ['PATH']}")
        assert self.program, "MinIO is not installed; scripts/setup installs it"
        self.folder, self.address = folder, f"127.0.0.1:{free_port()}"
        self.client = Minio(self.address, access_key=KEY, secret_key=SECRET, secure=False)
        self.variables = {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL_S3": f"http://{self.address}",
            "AWS_REGION": "us-east-1",
            "AWS_SESSION_TOKEN": "",
        }

    def start(self):
        env = {"MINIO_ROOT_USER": KEY, "MINIO_ROOT_PASSWORD": SECRET, "HOME": self.folder}
        env |= {"MINIO_UPDATE": "off", "MINIO_BROWSER": "off", "PATH": os.environ["PATH"]}
        argv = [self.program, "server", "--quiet", "--address", self.address, self.folder / "data"]
        self.process = subprocess.Popen(argv, env=env)

        def is_ready():
            assert self.process.poll() is None
            try:
                return httpx.get(f"http://{self.address}/minio/health/cluster").is_success
            except httpx.TransportError:
                return False

        until(is_ready, "MinIO to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def names(self):
        return {found.object_name for found in self.client.list_objects("fleet", recursive=True)}


@pytest.fixture
def s3(tmp_path_factory):
    server = S3(tmp_path_factory.mktemp("s3"))
    try:
        server.start()
        server.client.make_bucket("fleet")
        yield server
    finally:
        server.kill()


def name_of(content):
    return f"some/prefix/{hashlib.sha256(content).hexdigest()}"


def assert_unavailable(response, says=""):
    assert (response.status_code, response.json()["error"]["code"]) == (503, "unavailable")
    assert says in response.text
    assert not any(private in response.text for private in (KEY, SECRET, "127.0.0.1"))


def test_files_of_every_size_go_through_the_bucket(hub, s3):
    start_script(
        hub, 'cat "$PARLOR_IN/a" agent.sh > "$PARLOR_OUT/b"', server=BLOBS, env=s3.variables
    )
    script, names = (hub.folder / "agent.sh").read_bytes(), set()
    for size in (0, 8 << 20, 17 << 20):
        content = random.Random(size).randbytes(size)
        blob = hub.http.post("/blobs", content=content).json()
        done = hub.reach(hub.send("script", parts=[{"name": "a", "blob": blob}]), "completed")
        assert files_of(hub, done) == {"b": content + script}
        assert s3.client.get_object("fleet", name_of(content)).read() == content
        names |= {name_of(content), name_of(content + script)}
    assert s3.names() == names
    assert not list(hub.folder.glob(".parlor/blobs/*/*"))
    for unknown in ("0" * 64, "incoming", "..%2F..%2Fother"):
        assert hub.http.get(f"/blobs/{unknown}").status_code == 404


@pytest.mark.usefixtures("on_sqlite")
def test_an_outage_is_unavailable_and_passes(hub, s3):
    hub.start(DEMO, BLOBS, env=s3.variables)
    blob = hub.http.post("/blobs", content=b"kept").json()["id"]
    s3.kill()
    assert_unavailable(hub.http.post("/blobs", content=b"new"))
    assert_unavailable(hub.http.get(f"/blobs/{blob}"))
    s3.start()
    assert hub.http.get(f"/blobs/{blob}").content == b"kept"


@pytest.mark.usefixtures("on_sqlite")
def test_a_wrong_key_or_bucket_is_named(hub, s3):
    hub.start(DEMO, BLOBS, env=s3.variables | {"AWS_SECRET_ACCESS_KEY": "wrong"})
    assert_unavailable(hub.http.post("/blobs", content=b"x"), "SignatureDoesNotMatch")
    hub.stop()
    hub.start(DEMO, 'blobs = "s3://absent"', env=s3.variables)
    assert_unavailable(hub.http.post("/blobs", content=b"x"), "NoSuchBucket")
    assert_unavailable(hub.http.get(f"/blobs/{'0' * 64}"), "NoSuchBucket")


@pytest.mark.usefixtures("on_sqlite")
def test_bad_settings_stop_the_hub_from_starting(hub):
    s3 = S3(hub.folder)
    for blobs, change, says in [
        (BLOBS, {"AWS_ACCESS_KEY_ID": ""}, "need AWS_ACCESS_KEY_ID"),
        (BLOBS, {"AWS_SECRET_ACCESS_KEY": ""}, "need AWS_SECRET_ACCESS_KEY"),
        (BLOBS, {"AWS_ACCESS_KEY_ID": "a\nb"}, "AWS_ACCESS_KEY_ID has"),
        (BLOBS, {"AWS_REGION": "a/b"}, "not a region"),
        (BLOBS, {"AWS_ENDPOINT_URL_S3": s3.address}, "https://HOST:PORT"),
        (f'blobs = "s3://{KEY}:{SECRET}@fleet"', {}, "s3://BUCKET/PREFIX"),
        ('blobs = "s3://fleet/../other"', {}, "s3://BUCKET/PREFIX"),
    ]:
        hub.configure(DEMO, blobs)
        error = hub.run("up", status=2, env=s3.variables | change).stderr
        assert says in error
        assert SECRET not in error


@pytest.mark.usefixtures("on_sqlite")
def test_a_move_to_postgres_puts_blobs_in_the_bucket(hub, s3, shared_postgres):
    blob = hub.start(DEMO).http.post("/blobs", content=b"old").json()["id"]
    hub.stop()
    hub.board = shared_postgres.database()
    hub.configure(DEMO, BLOBS)
    assert "1 stored file " in hub.run("migrate", env=s3.variables).stdout
    assert s3.names() == {name_of(b"old")}
    assert shared_postgres.sql("SELECT count(*) FROM parlor.blobs", hub.board) == "0"
    assert hub.start(env=s3.variables).http.get(f"/blobs/{blob}").content == b"old"
