"""The check that every top-level package imports.

One process imports them all, since most of the time goes to the few large packages that the rest
share. A module that fails there gets a process to itself, and only that result counts.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from pathlib import Path

from stackpin_smoke import blame, isolation, lost_files, top_level
from stackpin_smoke.inventory import Package
from stackpin_smoke.protocol import Message

# A new virtual environment has these, and is no less empty for it.
INSTALLERS = {"pip", "setuptools", "uv", "wheel"}

# Packages took these for granted, until Python and its virtual environments dropped them.
ONCE_STANDARD = {"cgi", "distutils", "imghdr", "imp", "pipes", "pkg_resources", "setuptools"}


@dataclass(frozen=True)
class Module:
    name: str
    package: Package
    is_side_package: bool
    is_dependency: bool
    is_loose: bool
    """One of several in a folder with no __init__.py, so it may be a plug-in or a script."""


def modules_in(packages: dict[str, Package], search_path: list[Path]) -> list[Module]:
    dependencies = {name for package in packages.values() for name in package.requires}
    modules: dict[str, Module] = {}
    for name, package in sorted(packages.items()):
        if name in INSTALLERS:
            continue
        main, others, loose = top_level.modules_of(package)
        # A folder that a .pth file adds is no package, although it looks like one.
        added = [
            ".".join(folder.relative_to(package.folder).parts) + "."
            for folder in search_path
            if package.folder in folder.parents
        ]
        for module in main + others:
            short = next((module[len(a) :] for a in added if module.startswith(a)), module)
            modules.setdefault(
                short,
                Module(short, package, module in others, name in dependencies, module in loose),
            )
    return list(modules.values())


def import_all(
    names: list[str], environment: dict[str, str], time_limit: int
) -> tuple[dict[str, Message], set[str]]:
    """Gives the failures by module, and the GPU libraries that were mapped."""
    failures: dict[str, Message] = {}
    libraries: set[str] = set()

    def import_until_failure(batch: list[str]) -> tuple[int, Message | None]:
        ending = isolation.run_module("importer", batch, environment, time_limit)
        libraries.update(ending.libraries, *(m.get("libraries", []) for m in ending.messages))
        results = [message for message in ending.messages if "module" in message]
        if results and "error" in results[-1]:
            return len(results) - 1, results[-1]
        return len(results), {"error": ending.describe()} if len(results) < len(batch) else None

    while names:
        imported, failure = import_until_failure(names)
        if failure and imported > 0:
            # It heads the next batch, so nothing that was imported before it can be to blame.
            names = names[imported:]
            continue
        if failure:
            failures[names[0]] = failure
        names = names[imported + 1 :]
    return failures, libraries


def lacks_only_an_option(module: Module, absent: str, packages: dict[str, Package]) -> bool:
    """IPython brings matplotlib-inline, which imports matplotlib, and neither asks for that."""
    is_damaged = "." in absent or absent == module.name.partition(".")[0]
    if is_damaged or not module.package.always_requires <= packages.keys():
        return False
    is_standard = absent in ONCE_STANDARD or absent.startswith("_")
    return module.is_side_package or (module.is_dependency and not is_standard)


def may_lack_a_member(module: Module, packages: dict[str, Package]) -> bool:
    """Of a namespace, where the member's name does not show which package would have it."""
    return module.is_side_package and module.package.always_requires <= packages.keys()


def excuse(
    module: Module, failure: Message, packages: dict[str, Package], driver_withheld: bool
) -> str | None:
    """Why a failure is no fault of the environment, if it is none."""
    if driver_withheld and (driver := failure.get("needs_driver")):
        return f"{module.name} needs a GPU's driver ({driver})"
    may_be_plug_in = module.is_loose and may_lack_a_member(module, packages)
    absent = failure.get("absent")
    if absent and lacks_only_an_option(module, absent, packages):
        return f"{module.name} needs {absent}, which its package does not ask for"
    member = failure.get("absent_member") or (absent if may_be_plug_in else None)
    if member and may_lack_a_member(module, packages):
        return f"{module.name} needs {member}, which its package does not ask for"
    if may_be_plug_in and failure["error"].startswith("SystemExit"):
        return f"{module.name} is a script"
    return None


def without_excuses(modules: list[Module], failures: dict[str, Message]) -> list[Module]:
    """Where none of a package's loose modules imports, they are no side matter."""
    working = {m.package.name for m in modules if m.is_loose and m.name not in failures}
    working |= {m.package.name for m in modules if not m.is_loose and has_code(m)}
    return [
        replace(m, is_loose=False, is_side_package=False)
        if m.is_loose and m.package.name not in working
        else m
        for m in modules
    ]


def has_code(module: Module) -> bool:
    """As against the bare folder of a namespace."""
    return top_level.has_file(module.package, module.name)


def explain(module: Module, failure: Message, packages: dict[str, Package]) -> Message:
    """The fields of ImportFailure in session.hpp."""
    owners = blame.owners_of(failure.get("files", []), packages.values())
    involved = list(dict.fromkeys([*owners, module.package.name]))
    required = {name for owner in involved for name in packages[owner].requires}
    absent = failure.get("absent")
    return {
        "module": module.name,
        "package": module.package.name,
        "error": failure["error"],
        "involved": involved,
        "lacks": [absent, *sorted(required - packages.keys())] if absent else [],
        "needs_driver": bool(failure.get("needs_driver")),
        "loader_refused": bool(failure.get("loader_refused")),
    }


def check(
    packages: dict[str, Package],
    environment: dict[str, str],
    time_limit: int,
    driver_withheld: bool,
) -> Message:
    modules = modules_in(packages, [Path(folder) for folder in sys.path])
    failures, libraries = import_all([m.name for m in modules], environment, time_limit)
    broken, excused, explained = [], [], []
    for module in without_excuses(modules, failures):
        parent = module.name.rpartition(".")[0]
        if (failure := failures.get(module.name)) and parent not in failures:
            if not excuse(module, failure, packages, False):
                explained.append(explain(module, failure, packages))
            if reason := excuse(module, failure, packages, driver_withheld):
                excused.append(reason)
            else:
                title = f"import {module.name} ({module.package.name} {module.package.version})"
                broken.append(f"{title}: {failure['error']}".replace("\n", "\n  "))

    # With no __init__.py, Python takes what is left for a namespace, and imports nothing.
    hollow, other_losses = lost_files.find(packages)
    broken += [f"{line}, so importing that folder runs nothing" for line in hollow]
    excused += other_losses
    for package in packages.values():
        if absent := sorted(package.always_requires - packages.keys()):
            excused.append(f"{package.name} lacks what it requires: {', '.join(absent)}")

    imported = len(modules) - len(failures)
    summary = f"{imported} of {len(modules)} modules import" if modules else "nothing is installed"
    return {
        "status": "fail" if broken else "pass" if imported else "skip",
        "detail": "\n".join([summary, *broken, *(f"not counted: {text}" for text in excused)]),
        "libraries": libraries,
        "import_failures": explained,
        "measurements": {"imported_modules": imported},
    }
