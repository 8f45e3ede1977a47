"""Answers stackpin's requests."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from stackpin_smoke import gpu_code, host, inventory, plan, probe, protocol
from stackpin_smoke.libraries import WheelLibraries


def inspect(lock_path: str, probe_path: str) -> None:
    packages = inventory.installed_packages()
    lock = Path(lock_path).read_text("utf-8", "replace") if os.path.isfile(lock_path) else None
    protocol.send(
        {
            "packages": {name: package.version for name, package in packages.items()},
            "with_gpu_code": [name for name in packages if gpu_code.is_in(packages[name])],
            "torch_accelerator": inventory.torch_accelerator(),
            "host": host.accelerators(),
            "prefix": sys.prefix,
            "lock": lock,
            "has_probe": os.access(probe_path, os.X_OK),
        }
    )


def is_chosen(name: str, only: list[str]) -> bool:
    return not only or any(name == p or name.startswith((f"{p}.", f"{p}[")) for p in only)


def run_checks(settings: plan.Settings, only: list[str]) -> None:
    packages = inventory.installed_packages()
    wheels = WheelLibraries(packages.values())
    offered = plan.steps_for(packages, settings)
    unknown = [p for p in only if p != "probe" and not any(is_chosen(s.name, [p]) for s in offered)]
    if unknown:
        protocol.send({"unknown": unknown[0], "names": [step.name for step in offered]})
        return
    steps = [step for step in offered if is_chosen(step.name, only)]
    protocol.send({"plan": [{"name": step.name, "framework": step.framework} for step in steps]})
    for step in steps:
        started = time.monotonic()
        result = step.run()
        result.update(wheels.describe(result.get("libraries", [])))
        protocol.send({"name": step.name, "seconds": time.monotonic() - started, **result})


def answer(request: protocol.Message) -> None:
    if request["action"] == "run":
        run_checks(plan.Settings.parse(request["settings"]), request["only"])
    elif request["action"] == "probe":
        protocol.send(probe.run(request["installed"], request["time_limit"]))
    else:
        inspect(request["lock_path"], request["probe_path"])
