"""What a check gives back, and what it is told of the run."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    device: str
    """Where the results really were: cpu, gpu or tpu. Empty when nothing was computed."""
    detail: str
    measurements: dict[str, float] = field(default_factory=dict)


class CheckError(Exception):
    """A wrong result. Its message says all, so no traceback is shown."""


class LoggedError(CheckError):
    """The framework only logged the cause, so the end of its log is shown too."""


class CannotApplyError(Exception):
    """Skips the check: this build or this hardware has no such operation."""


class NotProvenError(CannotApplyError):
    """Skips the check for something that the user can mend, and says so in a finding."""

    def __init__(self, reason: str, hint: str) -> None:
        super().__init__(reason)
        self.hint = hint


def release_of(version: str) -> tuple[int, ...]:
    """(2, 11) for 2.11.0+cu130."""
    return tuple(map(int, re.findall(r"\d+", version)[:2]))


def hardware() -> str:
    """What this process must compute on: cpu, nvidia, amd or tpu."""
    return os.environ["STACKPIN_HARDWARE"]


def require_close(what: str, error: float, tolerance: float) -> None:
    if not error <= tolerance:  # A NaN fails too.
        raise CheckError(
            f"{what} differs from the reference by {error:.1e}; the tolerance is {tolerance:.0e}"
        )
