"""Answers stackpin's requests."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from stackpin_smoke import gpu_code, host, inventory, markers, plan, probe, protocol
from stackpin_smoke.libraries import WheelLibraries


def lacks_of_extras(wanted: list[str], packages: dict[str, inventory.Package]) -> protocol.Message:
    lacks = {}
    for extras in filter(None, map(inventory.extras_in, wanted)):
        needs = inventory.needs_of(extras, packages, markers.of_this_python())
        if absent := {name for names in needs.values() for name in names} - packages.keys():
            lacks[extras[0][0]] = sorted(absent)
    return lacks


def inspect(request: protocol.Message) -> None:
    packages = inventory.installed_packages()
    wanted = inventory.applicable(request["packages"], markers.of_this_python())
    lock_path = request["lock_path"]
    lock = Path(lock_path).read_text("utf-8", "replace") if os.path.isfile(lock_path) else None
    protocol.send(
        {
            "packages": {name: package.version for name, package in packages.items()},
            "with_gpu_code": [name for name in packages if gpu_code.is_in(packages[name])],
            "torch_accelerator": inventory.torch_accelerator(),
            "host": host.accelerators(),
            "prefix": sys.prefix,
            "lock": lock,
            "has_probe": os.access(request["probe_path"], os.X_OK),
            "python": "{}.{}".format(*sys.version_info),
            "wanted": wanted,
            "constraints": inventory.applicable(request["constraints"], markers.of_this_python()),
            "lacks_of_extras": lacks_of_extras(wanted, packages),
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
        inspect(request)
