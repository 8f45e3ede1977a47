"""The three steps of an MPIJob. Each prepares something, and then becomes its command."""

from __future__ import annotations

import json
import os
import socket
import sys
import time
from pathlib import Path

HOSTFILE = Path("/etc/mpi/hostfile")
SAVED_VARIABLES = Path("/run/stackpin-variables.json")


def serve() -> None:
    """Before sshd, whose sessions get none of the image's or the pod's variables."""
    SAVED_VARIABLES.touch(0o600)
    SAVED_VARIABLES.write_text(json.dumps(dict(os.environ)))
    Path("/run/sshd").mkdir(exist_ok=True)


def enter() -> None:
    """Within a session, before the test."""
    os.environ.update(json.loads(SAVED_VARIABLES.read_text()))


def launch(seconds: int) -> None:
    """Before mpirun, which gives up at once on a worker that has not started. If this gives up,
    the operator removes the workers."""
    deadline = time.monotonic() + seconds
    hosts = [line.split()[0] for line in HOSTFILE.read_text().splitlines() if line.strip()]
    while hosts:
        try:
            socket.create_connection((hosts[0], 22), timeout=5).close()
            del hosts[0]
        except OSError as error:
            if time.monotonic() > deadline:
                sys.exit(f"{hosts[0]} did not start its sshd in {seconds} s: {error}")
            time.sleep(1)


def main(arguments: list[str]) -> int:
    step, *command = arguments
    if step == "launch":
        launch(int(command.pop(0)))
    else:
        {"serve": serve, "enter": enter}[step]()
    try:
        os.execvp(command[0], command)
    except FileNotFoundError:
        sys.exit(f"this image has no {command[0]}; build it with `mpi = true` in its stack file")
