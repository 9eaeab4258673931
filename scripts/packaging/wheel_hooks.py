"""Hatchling's hooks for the wheel that carries the binary."""

import json
import os
import platform
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.core import load_toml
from hatchling.metadata.plugin.interface import MetadataHookInterface


class LibraryMetadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        library = load_toml(f"{self.root}/sdk/python/pyproject.toml")["project"]
        metadata.update({key: library[key] for key in metadata["dynamic"]})


class Binary(BuildHookInterface[Any]):
    """Adds the binary that PARLOR_WHEEL_BINARY names, or else builds one."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        binary = Path(self.root, os.environ.get("PARLOR_WHEEL_BINARY") or self.compile())
        self.scratch = tempfile.TemporaryDirectory()
        notices = Path(self.scratch.name, "THIRD-PARTY-NOTICES.txt")
        notices.write_bytes(self.run(sys.executable, "scripts/packaging/notices.py"))
        build_data["shared_scripts"][str(binary)] = "parlor"
        build_data["extra_metadata"][str(notices)] = notices.name
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(binary)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.scratch.cleanup()

    def compile(self) -> str:
        build = ["cargo", "build", "--locked", "--release", "--package", "parlor"]
        lines = self.run(*build, "--message-format", "json-render-diagnostics").splitlines()
        return str(next(filter(None, (json.loads(line).get("executable") for line in lines))))

    def run(self, *command: str) -> bytes:
        try:
            return subprocess.check_output(command, cwd=self.root)
        except FileNotFoundError:
            advice = "Install Rust, or install the library alone from sdk/python."
            raise SystemExit(f"Building the command needs `{command[0]}`. {advice}") from None


def platform_tag(binary: Path) -> str:
    """Names the oldest system on which the binary runs, so that pip refuses an older one."""
    machine = platform.machine()
    if platform.system() == "Darwin":
        oldest = os.environ.get("MACOSX_DEPLOYMENT_TARGET") or platform.mac_ver()[0]
        # pip knows each macOS since 11 by its major version alone.
        return f"macosx_{max(11, int(oldest.partition('.')[0]))}_0_{machine}"
    glibcs = [int(minor) for minor in re.findall(rb"\0GLIBC_2\.(\d+)", binary.read_bytes())]
    return f"manylinux_2_{max(glibcs)}_{machine}" if glibcs else f"linux_{machine}"
