"""Modules that a package's RECORD lists, and that are gone."""

from __future__ import annotations

import os
from collections import Counter

from stackpin_smoke.inventory import Package, normalize
from stackpin_smoke.top_level import STRAYS


def gone_from(package: Package) -> list[str]:
    """Slim images drop tests and examples, and some keep only bytecode."""
    return [
        file
        for file in package.files
        if file.endswith((".py", ".so"))
        and not any(os.path.exists(package.folder / (file + end)) for end in ("", "c"))
        and not any(STRAYS.fullmatch(part) and part[0] != "_" for part in file.split("/")[:-1])
    ]


def find(packages: dict[str, Package]) -> tuple[list[str], list[str]]:
    """Lines on the packages that still import but are empty, and on the other losses."""
    # Uninstalling one part of a namespace takes the __init__.py of all, and does no harm.
    sharers = Counter(
        folder
        for package in packages.values()
        for folder in {"/".join(f.split("/")[:depth]) for f in package.files for depth in (1, 2)}
    )
    hollow: list[str] = []
    others: list[str] = []
    for package in packages.values():
        gone = gone_from(package)
        emptied = [
            file
            for file in gone
            if os.path.basename(file) == "__init__.py"
            and (sharers[folder := os.path.dirname(file)] < 2 or normalize(folder) == package.name)
            and (package.folder / file).parent.is_dir()
        ]
        if lost := emptied or gone:
            more = f" and {len(lost) - 1} more" if len(lost) > 1 else ""
            line = f"{package.name} {package.version} has lost {lost[0]}{more}"
            (hollow if emptied else others).append(line)
    return hollow, others
