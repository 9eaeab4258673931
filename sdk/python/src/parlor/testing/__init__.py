"""Runs a handler with no hub, and crashes it at every step to show that it is safe to run again."""

from ._board import Outcome, effect
from ._rehearsal import CrashReport, Finding, Rehearsal

__all__ = ["CrashReport", "Finding", "Outcome", "Rehearsal", "effect"]
