"""One node: starts its ranks, and says how each ended. It imports no framework, so that it
outlives a rank that crashes and can stop one that hangs."""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import subprocess
import sys
import threading
import time

from stackpin_cluster import records
from stackpin_cluster.plan import Plan
from stackpin_cluster.transport import TransportWatch

# Once a rank has failed, the others get this long to report an error of their own.
GRACE_SECONDS = 5

_output_lock = threading.Lock()


def can_place_memory() -> bool:
    """Container runtimes' default seccomp profiles refuse this call without CAP_SYS_NICE."""
    get_mempolicy = {"x86_64": 239, "aarch64": 236}.get(os.uname().machine)
    arguments = map(ctypes.c_long, (get_mempolicy or 0, 0, 0, 0, 0, 0))
    return get_mempolicy is None or ctypes.CDLL(None).syscall(*arguments) == 0


def rank_environment() -> dict[str, str]:
    # With a proxy set, JAX's ranks would look for each other through it.
    variables = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    # The proof of the transport is in NCCL's messages at this level, on standard output.
    variables.pop("NCCL_DEBUG_FILE", None)
    if variables.get("NCCL_DEBUG", "").upper() != "TRACE":
        variables["NCCL_DEBUG"] = "INFO"
    if variables.get("NCCL_DEBUG_SUBSYS", "^")[:1] != "^":
        variables["NCCL_DEBUG_SUBSYS"] += ",INIT"
    # NCCL 2.24 to 2.26.4 would fail. Later ones fall back to /dev/shm by themselves, as this does.
    if not can_place_memory():
        variables.setdefault("NCCL_CUMEM_HOST_ENABLE", "0")
    # Otherwise JAX leaves NCCL a quarter of the GPU's memory.
    variables.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    return variables


class Rank:
    """A running rank, whose output is passed on in whole lines."""

    def __init__(self, number: int, arguments: list[str], watch: TransportWatch) -> None:
        self.number = number
        self.joined = False
        self.sizes: list[records.Record] = []
        self.progress_at = time.monotonic()
        self._watch = watch
        self._error = ""
        self._last_line = ""
        # -u also unbuffers what NCCL prints.
        self.process = subprocess.Popen(
            [sys.executable, "-u", os.path.dirname(__file__), "rank", str(number), *arguments],
            env=rank_environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self) -> None:
        for raw in self.process.stdout or ():
            line = raw.decode(errors="replace").rstrip()
            with _output_lock:
                records.write_line(line)
                self._watch.read(line)
            record = records.parse(line)
            if record is None:
                self._last_line = line or self._last_line
                continue
            self.progress_at = time.monotonic()
            self.joined |= record["event"] == "joined"
            self._error = record.get("detail", self._error)
            if record["event"] == "size":
                self.sizes.append(record)

    def end(self, unfinished: tuple[str, str]) -> tuple[str, str]:
        """How it ended, and why. If it still runs, it is killed and `unfinished` is the answer."""
        status = self.process.poll()
        self.process.kill()
        self._reader.join(GRACE_SECONDS)
        if status == 0:
            return "finished", ""
        if self._error:
            return "failed", self._error
        if status is None:
            return unfinished
        # Both frameworks abort when a peer is lost.
        if status < 0 and status != -signal.SIGABRT:
            return "died", f"killed by signal {-status} ({signal.strsignal(-status)})"
        return "failed", records.shorten(f"status {status}, after: {self._last_line}")

    def activity(self, plan: Plan) -> str:
        if not self.joined:
            return f"waiting for the other ranks at {plan.coordinator}"
        left = plan.sizes[len(self.sizes) :]
        return f"in the all-reduce of {left[0]} bytes" if left else "leaving the group"


def wait_for_name(name: str, deadline: float, stop: threading.Event) -> bool:
    """A pod's name reaches DNS a while after the pod starts."""
    while True:
        try:
            socket.getaddrinfo(name, None)
        except OSError:
            if time.monotonic() > deadline or stop.wait(1):
                return False
        else:
            return True


def supervise(
    plan: Plan, ranks: list[Rank], deadline: float, stop: threading.Event
) -> tuple[str, str]:
    """Waits for the ranks. Gives the ending of those that are then still running."""
    give_up_at = None
    while running := [rank for rank in ranks if rank.process.poll() is None]:
        now = time.monotonic()
        if any(rank.process.returncode for rank in ranks):
            give_up_at = give_up_at or now + GRACE_SECONDS
            if now > give_up_at:
                return "stopped", "another rank of its node had failed"
        elif now > deadline:
            return "hung", f"the limit of {plan.timeout} s passed"
        # The first size also sets up the links, which takes long on a large cluster.
        elif any(rank.sizes and now - rank.progress_at > plan.stall_timeout for rank in running):
            return "hung", f"no progress for {plan.stall_timeout} s"
        if stop.wait(0.05):
            break
    return "stopped", "the scheduler ended the job"


def shortfall(plan: Plan, rank: Rank, transport: str) -> str:
    """What a finished rank lacks. It fails the job too, so that "Completed" never misleads."""
    if len(rank.sizes) != len(plan.sizes):
        return "it did not report every size"
    if any(size["wrong"] for size in rank.sizes):
        return "wrong values"
    if any(size["device"] != plan.device for size in rank.sizes):
        return f"it did not run on the {plan.device.upper()}"
    if plan.transport not in ("auto", "any", transport):
        return f"{plan.transport} is required, and it used {transport or 'an unknown transport'}"
    if (plan.transport, plan.device, transport) == ("auto", "gpu", "sockets") and plan.nodes > 1:
        return "NCCL fell back to sockets"
    bandwidth = plan.bus_bandwidth(rank.sizes[-1]["bytes"], rank.sizes[-1]["seconds"])
    if bandwidth < plan.min_bandwidth:
        return f"its bus bandwidth is {bandwidth:.2f} GB/s, under {plan.min_bandwidth:g}"
    return ""


def main(arguments: list[str]) -> int:
    plan = Plan.parse(arguments)
    deadline = time.monotonic() + plan.timeout
    node = int(os.environ[plan.node_variable])
    numbers = range(node * plan.ranks_per_node, (node + 1) * plan.ranks_per_node)
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    asked = ("nodes", "ranks_per_node", "device", "sizes", "transport", "min_bandwidth")
    fields = {name: getattr(plan, name) for name in asked}
    records.emit("plan", schema=1, node=node, host=records.host_name(), **fields)

    if not wait_for_name(plan.coordinator, deadline, stop):
        detail = f"the name {plan.coordinator} never resolved"
        for missing in numbers:
            records.emit("end", rank=missing, ending="hung", detail=detail, transport="")
        return 1
    # One for the node, since only some of its ranks may have a channel to another node.
    watch = TransportWatch()
    ranks = [Rank(number, arguments, watch) for number in numbers]
    ending, cause = supervise(plan, ranks, deadline, stop)
    # All at once, or one rank's end would look like an error in the next.
    for rank in ranks:
        rank.process.send_signal(signal.SIGSTOP)
    endings = [rank.end((ending, f"{cause}, {rank.activity(plan)}")) for rank in ranks]

    status = 0
    with _output_lock:
        for rank, (ending, detail) in zip(ranks, endings):
            # Gloo has only TCP in either framework's builds.
            is_gloo = plan.device == "cpu" and rank.sizes
            transport = "sockets" if is_gloo else watch.transport()
            records.emit("end", rank=rank.number, ending=ending, detail=detail, transport=transport)
            if fault := shortfall(plan, rank, transport) if ending == "finished" else detail:
                records.write_line(f"rank {rank.number} FAILED: {fault}")
                status = 1
    return status
