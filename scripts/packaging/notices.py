"""Prints the notices that must travel with the binary: those of the crates built into it."""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
RULE = "=" * 80
NOTICE = re.compile(
    r"(^|/)(licen[cs]es?|copying|copyright|notice|unlicense)(?![a-z])", re.IGNORECASE
)
PREFACE = """\
Parlor's binary is built from the crates below, and from Rust's standard library (MIT OR Apache-2.0,
copyright The Rust Project Contributors). It contains SQLite, which is in the public domain. Where a
crate offers a choice of licences, all that it ships are printed. One that ships no text is under
the standard text of the licence that it names, with its authors as the copyright holders.
"""


def cargo(*arguments: str) -> str:
    return subprocess.check_output(["cargo", *arguments, "--locked"], cwd=ROOT, encoding="utf-8")


def built_in(*targets: str) -> list[dict[str, Any]]:
    """The metadata of others' crates that the binary uses on any of these targets."""
    # `cargo metadata` alone would add optional dependencies that no feature turns on.
    tree = ["tree", "--package=parlor", "--edges=normal", "--prefix=none", "--color=never"]
    lines = cargo(*tree, *(f"--target={target}" for target in targets)).splitlines()
    used = {tuple(line.split()[:2]) for line in lines}
    filters = (f"--filter-platform={target}" for target in targets)
    crates = json.loads(cargo("metadata", "--format-version=1", *filters))["packages"]
    return [c for c in crates if c["source"] and (c["name"], f"v{c['version']}") in used]


def texts(crate: dict[str, Any]) -> list[str]:
    """Subfolders count: a crate that bundles C code keeps that code's licence beside it."""
    folder = Path(crate["manifest_path"]).parent
    paths = (path for path in folder.rglob("*") if NOTICE.search(str(path.relative_to(folder))))
    return [
        path.read_text(encoding="utf-8", errors="replace").strip("\n")
        for path in sorted(paths)
        if path.is_file() and path.suffix != ".rs"
    ]


def notices(crates: list[dict[str, Any]]) -> str:
    listing, users = [], defaultdict(list)
    for crate in crates:
        name = f"{crate['name']} {crate['version']}"
        listing.append(f"{name}: {crate['license']}")
        shipped = texts(crate)
        if not shipped:
            authors = ", ".join(crate["authors"]) or f"the authors of {crate['repository']}"
            listing.append(f"    ships no text; by {authors}")
        for text in dict.fromkeys(shipped):
            users[text].append(name)
    sections = (f"{RULE}\n{', '.join(names)}\n{RULE}\n\n{text}\n" for text, names in users.items())
    return "\n".join([PREFACE, *listing, "", *sections])


if __name__ == "__main__":
    host = subprocess.check_output(["rustc", "--print", "host-tuple"], text=True).strip()
    sys.stdout.buffer.write(notices(built_in(host)).encode())
