"""Fails if anything that Parlor ships or installs has a licence that is not listed here."""

import json
import re
import sys
from collections.abc import Iterator
from importlib import metadata

from notices import ROOT, built_in
from packaging.requirements import Requirement

TARGETS = [
    f"{machine}-{system}"
    for machine in ("x86_64", "aarch64")
    for system in ("unknown-linux-gnu", "apple-darwin")
]
PERMISSIVE = {
    "Apache-2.0",
    "BSD-2-Clause",
    "BSD-3-Clause",
    "ISC",
    "MIT",
    "MIT-0",
    "PSF-2.0",
    "Unicode-3.0",
    "Zlib",
}
# pip fetches certifi by itself and unchanged, so its terms do not reach Parlor's packages.
EXCEPTIONS = {("certifi", "MPL-2.0")}


def is_permitted(expression: str) -> bool:
    """Reads an SPDX expression. Old crates write `/` for OR."""
    innermost = re.search(r"\(([^()]*)\)", expression)
    if innermost:
        verdict = "MIT" if is_permitted(innermost[1]) else "refused"
        return is_permitted(expression.replace(innermost[0], verdict))
    return any(
        all(term.partition(" WITH ")[0].strip() in PERMISSIVE for term in choice.split(" AND "))
        for choice in re.split(" OR |/", expression)
    )


def rust() -> dict[str, str]:
    return {f"{c['name']} {c['version']}": c["license"] or "" for c in built_in(*TARGETS)}


def python() -> dict[str, str]:
    """What the library needs, with its extra, as it is installed here."""

    def needs(name: str, extra: str = "") -> Iterator[str]:
        for need in map(Requirement, metadata.requires(name) or []):
            if not need.marker or need.marker.evaluate({"extra": extra}):
                yield need.name
                yield from needs(need.name)

    def licence(name: str) -> str:
        fields = metadata.metadata(name).json
        return str(fields.get("license_expression") or fields.get("license", ""))

    return {name: licence(name) for name in needs("parlor-sdk", "nats")}


def npm() -> dict[str, str]:
    packages = json.loads((ROOT / "sdk/typescript/package-lock.json").read_text())["packages"]
    return {path: p.get("license", "") for path, p in packages.items() if path and not p.get("dev")}


if __name__ == "__main__":
    refused = [
        f"{name} is under {licence or 'no stated licence'}."
        for name, licence in (rust() | python() | npm()).items()
        if not is_permitted(licence) and (name, licence) not in EXCEPTIONS
    ]
    if refused:
        sys.exit(
            "\n".join([*refused, f"Do without it, or read its terms and list them in {__file__}."])
        )
