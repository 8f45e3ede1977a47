"""What the benchmarks share."""

import importlib
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
STACKPIN = ROOT / "build/stackpin"
Command = list[str | Path]


def seconds(command: Command, runs: int = 1, cache: Path | None = None) -> float:
    """The median wall time."""
    environment = {**os.environ, **({"STACKPIN_CACHE_DIR": str(cache)} if cache else {})}
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        subprocess.run(command, env=environment, stdout=subprocess.DEVNULL, check=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def heap_bound_megabytes(command: Command) -> int | None:
    """The least power of two that will do as a limit on heap and stacks. Mapped files are free."""
    for megabytes in (1 << power for power in range(3, 13)):
        limited: Command = ["prlimit", f"--data={megabytes * 1_000_000}", *command]
        if subprocess.run(limited, capture_output=True, check=False).returncode == 0:
            return megabytes
    return None


def output_of(command: Command, variables: dict[str, str] | None = None) -> str:
    environment = os.environ | (variables or {})
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def bytes_received() -> int:
    """By the whole machine, loopback included, so nothing else may run."""
    lines = Path("/proc/net/dev").read_text().splitlines()[2:]
    return sum(int(line.split(":")[1].split()[0]) for line in lines)


def seconds_and_megabytes(work: Callable[[], object]) -> tuple[float, float]:
    before, start = bytes_received(), time.perf_counter()
    work()
    return time.perf_counter() - start, (bytes_received() - before) / 1e6


def copy_stack(stack: str, path: Path) -> None:
    """`stack` is a file, or the name of a shipped stack."""
    if Path(stack).is_file():
        shutil.copy(stack, path)
    else:
        output_of([STACKPIN, "init", stack, "--quiet", "-o", path])


def support(module: str) -> Any:
    """One of the tests' modules, which start real registries and engines."""
    sys.path.append(str(ROOT / "tests/e2e"))
    return importlib.import_module(f"support.{module}")
