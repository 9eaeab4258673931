"""What packaging needs of the tree. scripts/try-install tries the packages themselves."""

import json
import re
import shutil
import zipfile

import tomllib
from harness import ROOT
from hatchling.builders.wheel import WheelBuilder
from packaging.tags import sys_tags
from packaging.utils import parse_wheel_filename

CRATES = sorted(path.parent for path in ROOT.glob("crates/*/Cargo.toml"))


def toml(path):
    return tomllib.loads((ROOT / path).read_text())


def test_all_packages_have_one_version():
    version = toml("Cargo.toml")["workspace"]["package"]["version"]
    assert toml("sdk/python/pyproject.toml")["project"]["version"] == version
    assert json.loads((ROOT / "sdk/typescript/package.json").read_text())["version"] == version


def test_each_crate_has_the_licence_and_includes_only_its_own_files():
    included = []
    for crate in CRATES:
        assert (crate / "LICENSE").read_text() == (ROOT / "LICENSE").read_text()
        for source in crate.glob("src/**/*.rs"):
            paths = re.findall(r'include_\w+!\((?:concat!\()?"(.+?)"', source.read_text())
            included += [(crate, (source.parent / path).resolve()) for path in paths]
    assert included
    assert [path for crate, path in included if not path.is_relative_to(crate)] == []


def test_every_dependency_is_used():
    named, unused = set(), []
    for crate in CRATES:
        manifest = toml(crate / "Cargo.toml")
        code = "".join(source.read_text() for source in crate.rglob("*.rs"))
        used = set(re.findall(r"\b(\w+)::", code)) | set(re.findall(r"\buse (\w+)", code))
        for name in manifest["dependencies"] | manifest.get("dev-dependencies", {}):
            named.add(name)
            if name.replace("-", "_") not in used:
                unused.append(f"{name} in {crate.name}")
    assert unused == []
    assert set(toml("Cargo.toml")["workspace"]["dependencies"]) <= named


def test_the_licence_check_reads_expressions(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts/packaging")
    from licences import is_permitted

    for fine in ["MIT/GPL-2.0", "GPL-2.0 AND ISC OR MIT", "ISC AND ((GPL-2.0 OR MIT) AND Zlib)"]:
        assert is_permitted(fine)
    for refused in ["", "BUSL-1.1", "MIT AND GPL-2.0", "(MIT OR ISC) AND GPL-2.0"]:
        assert not is_permitted(refused)


def test_the_wheel_has_the_command_the_library_and_the_notices(tmp_path, monkeypatch):
    # Any program will do, and a debug build takes long to compress.
    monkeypatch.setenv("PARLOR_WHEEL_BINARY", shutil.which("env"))
    (path,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    _, version, _, tags = parse_wheel_filename(path.rpartition("/")[2])
    assert tags <= set(sys_tags())

    stem = f"parlor_hub-{version}"
    with zipfile.ZipFile(path) as wheel:
        assert wheel.getinfo(f"{stem}.data/scripts/parlor").external_attr >> 16 & 0o111
        assert {"parlor/__init__.py", "parlor/py.typed"} <= set(wheel.namelist())
        assert b"Requires-Dist: websockets" in wheel.read(f"{stem}.dist-info/METADATA")
        notices = wheel.read(f"{stem}.dist-info/extra_metadata/THIRD-PARTY-NOTICES.txt")
    assert b"Tokio Contributors" in notices


def test_the_two_nodes_of_the_compose_file_share_a_hand_off(cluster):
    config = (ROOT / "deploy/parlor.toml").read_text().replace("0.0.0.0", "127.0.0.1")
    one, two = cluster.add(""), cluster.add("")
    for node in (one, two):
        node.write("parlor.toml", config)
        node.start(env={"PORT": node.url.rpartition(":")[2], "DATABASE_URL": cluster.board})

    task = one.json("send", "summarizer", "Bees dance. The dance points to flowers.", status=3)
    two.run("answer", task["id"], "short")
    assert one.json("wait", task["id"])["state"] == "completed"
