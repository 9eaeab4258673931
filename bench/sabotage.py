"""Shows that the hub's simulation can fail, by breaking one promise at a time in a copy.

Each fault is switched on by a variable, so that one build serves for all.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent

# The file, the text there, and what takes its place. `BROKEN` stands for the switch.
FAULTS = {
    "fencing": (
        "parlor-board/src/rules/turns.rs",
        "turn.number == id.number",
        "BROKEN || turn.number == id.number",
    ),
    "commit before reply": (
        "parlor-hub/src/engine/mod.rs",
        "let committed = batch.commit(",
        """if BROKEN {
            for (job, outcome) in self.from_runners.iter_mut().zip(&outcomes) {
                if let Some(reply) = job.reply.take() {
                    let applied = |outcome| Applied { outcome, followed: None };
                    let _ = reply.send(outcome.clone().map(applied));
                }
            }
        }
        let committed = batch.commit(""",
    ),
    "a wake-up": (
        "parlor-hub/src/engine/dispatch.rs",
        "if offers.is_empty() {\n            self.has_backlog = true;",
        "if offers.is_empty() {\n            self.has_backlog = !BROKEN;",
    ),
}


def plant(copy: Path) -> None:
    for name, (file, sound, broken) in FAULTS.items():
        path = copy / "crates" / file
        source = path.read_text()
        if source.count(sound) != 1:
            sys.exit(f"{file} has changed; bring the fault `{name}` up to date.")
        switch = f'std::env::var("SABOTAGE").is_ok_and(|fault| fault == "{name}")'
        path.write_text(source.replace(sound, broken.replace("BROKEN", switch)))


def complaints(copy: Path, fault: str) -> set[str]:
    argv = ["cargo", "test", "--locked", "-p", "parlor-hub", "--lib", "simulation"]
    target = os.environ.get("CARGO_TARGET_DIR", str(ROOT / "target"))
    env = os.environ | {"SABOTAGE": fault, "CARGO_TARGET_DIR": target}
    run = subprocess.run(argv, cwd=copy, env=env, capture_output=True, text=True)
    if "test result:" not in run.stdout:
        sys.exit(run.stderr)
    return {line[:110] for line in re.findall(r"panicked at .*:\n(.*)", run.stdout)}


with tempfile.TemporaryDirectory(prefix="parlor-sabotage-") as folder:
    copy = Path(folder)
    shutil.copytree(ROOT / "crates", copy / "crates")
    for name in ("Cargo.toml", "Cargo.lock"):
        shutil.copy(ROOT / name, copy)
    plant(copy)
    found = {fault: complaints(copy, fault) for fault in ("nothing", *FAULTS)}
for fault, said in found.items():
    print(f"Breaking {fault}: {'caught' if said else 'passed'}", *sorted(said), sep="\n  ")
sys.exit(bool(found.pop("nothing")) or not all(found.values()))
