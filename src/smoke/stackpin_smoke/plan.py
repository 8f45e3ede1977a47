"""Chooses the checks from what is installed, and runs each in a process of its own."""

from __future__ import annotations

import fnmatch
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial

from stackpin_smoke import imports, isolation
from stackpin_smoke.catalogue import Check, Framework, check_environment, hardware_environment
from stackpin_smoke.inventory import Package
from stackpin_smoke.protocol import Message


@dataclass(frozen=True)
class Settings:
    """The request's fields: see RunSettings in session.hpp."""

    frameworks: list[Framework]
    hardware: str
    cpu_frameworks: list[str]
    driver_withheld: bool
    locked: list[str]
    wanted: list[str]
    commands: list[Message]
    time_limit: int
    x64: str | None

    @staticmethod
    def parse(fields: Message) -> Settings:
        fields = {**fields, "frameworks": list(map(Framework.parse, fields["frameworks"]))}
        return Settings(**fields)

    def environment(self, framework: str = "") -> dict[str, str]:
        """For the checks of one framework, or for a process that may use any."""
        hardware = "cpu" if framework in self.cpu_frameworks else self.hardware
        environment = hardware_environment(hardware, self.frameworks)
        for other in self.frameworks:
            if other.name in self.cpu_frameworks:
                environment.update(other.environment.get("cpu", {}))
        if self.x64:
            environment["JAX_ENABLE_X64"] = self.x64
        return environment

    def wants(self, check: Check) -> bool:
        return self.x64 is None or check.environment.get("JAX_ENABLE_X64", self.x64) == self.x64


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[], Message]
    framework: str = ""
    """The one that a pass proves. Empty for a step that proves no device."""


def has_any(names: Collection[str], patterns: list[str]) -> bool:
    return any(fnmatch.filter(names, pattern) for pattern in patterns)


def run_check(
    check: Check, framework: str, installed: Collection[str], settings: Settings
) -> Message:
    absent = [] if has_any(installed, check.packages) else list(check.packages)
    absent += [name for name in check.needs if not has_any(installed, [name])]
    for place, names in (("lock", settings.locked), ("stack", settings.wanted)):
        if lost := [name for pattern in absent for name in fnmatch.filter(names, pattern)]:
            return {"status": "fail", "detail": f"{lost[0]} is in the {place}, but not installed"}
    if absent:
        return {"status": "skip", "detail": f"{absent[0]} is not installed"}

    environment = {
        **check_environment(settings.frameworks),
        **settings.environment(framework),
        **check.environment,
    }
    if check.needs_gpu and environment["STACKPIN_HARDWARE"] not in ("nvidia", "amd"):
        return {"status": "skip", "detail": "this runs only on a GPU"}
    ending = isolation.run_module("worker", [check.function], environment, settings.time_limit)
    if ending.status != 0 or not ending.messages:
        return {"status": "fail", "detail": ending.describe(), "libraries": ending.libraries}
    result = ending.messages[-1]
    if (driver := result.pop("needs_driver", None)) and settings.driver_withheld:
        return {"status": "skip", "detail": f"this build needs a GPU's driver ({driver})"}
    if result.pop("see_log", False):
        result["detail"] = "\n".join([result["detail"], *isolation.last_lines(ending.stderr, 5)])
    return {**result, "libraries": ending.libraries.union(result["libraries"])}


def run_command(arguments: list[str], settings: Settings) -> Message:
    """Names no device: a program that has mapped the driver may still compute on the CPU."""
    try:
        ending = isolation.run(arguments, settings.environment(), settings.time_limit)
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", error)
        return {"status": "fail", "detail": f"cannot start '{arguments[0]}': {cause}"}
    if ending.status != 0:
        return {"status": "fail", "detail": ending.describe(), "libraries": ending.libraries}
    detail = ": ".join(["exit status 0", *isolation.last_lines(ending.stdout, 1)])
    return {"status": "pass", "detail": detail, "libraries": ending.libraries}


def steps_for(packages: dict[str, Package], settings: Settings) -> list[Step]:
    environment = {**check_environment(settings.frameworks), **settings.environment()}
    import_all = partial(
        imports.check, packages, environment, settings.time_limit, settings.driver_withheld
    )
    steps = [Step("imports", import_all)]
    expected = [*packages, *settings.locked, *settings.wanted]
    for framework in settings.frameworks:
        for check in framework.checks:
            if settings.wants(check) and has_any(expected, check.packages):
                run = partial(run_check, check, framework.name, packages, settings)
                steps.append(Step(check.name, run, framework.name if check.computes else ""))
    for test in settings.commands:
        steps.append(Step(f"user.{test['name']}", partial(run_command, test["command"], settings)))
    return steps
