"""A DaemonSet's pod: probes its node once, and then stays, since such a pod may not end."""

from __future__ import annotations

import json
import signal
import subprocess
import sys
from pathlib import Path

from stackpin_cluster import records


def main(arguments: list[str]) -> int:
    """`arguments` is a folder, where the files `done` and `passed` appear, and the command."""
    folder, command = Path(arguments[0]), arguments[1:]
    # As a container's first process, Python would ignore the signal.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    host = records.host_name()
    try:
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        report["host"]["name"] = host
    except (OSError, ValueError, KeyError) as error:
        records.emit("no-report", host=host, detail=f"{type(error).__name__}: {error}")
    else:
        records.emit("report", report=report)
        if report["ok"]:
            (folder / "passed").touch()
    # pause() would sleep through a signal that came just before it.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
    (folder / "done").touch()
    signal.sigwait({signal.SIGTERM})
    return 0
