"""What is installed, read from its metadata. Nothing is imported."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from stackpin_smoke import markers


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    folder: Path
    files: list[str]
    """Below `folder`. Empty where the installer kept no list, as Debian's does not."""
    top_level: list[str]
    requirements: list[str]
    """Its Requires-Dist lines."""
    always_requires: set[str] = field(default_factory=set)
    """In this environment, with the extras that other packages ask of it."""

    @cached_property
    def requires(self) -> set[str]:
        """On some platform, without an extra."""
        return names_in([text for text in self.requirements if not re.search(r";.*extra", text)])


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def names_in(requirements: list[str]) -> set[str]:
    return {normalize(re.split(r"[^\w.-]", text.strip())[0]) for text in requirements}


def applicable(
    requirements: Iterable[str], variables: dict[str, str], extra: str = ""
) -> list[str]:
    variables = {**variables, "extra": extra}
    return [text for text in requirements if markers.holds(text.partition(";")[2], variables)]


def extras_in(requirement: str) -> list[tuple[str, str]]:
    """Each with the name of its package."""
    match = re.match(r"\s*([\w.-]+)\s*\[(.*?)\]", requirement)
    return [(normalize(match[1]), extra.strip()) for extra in match[2].split(",")] if match else []


def needs_of(
    asked: list[tuple[str, str]], packages: dict[str, Package], variables: dict[str, str]
) -> dict[str, set[str]]:
    """What each package requires for these extras of it, and for those that they lead to."""
    needs: dict[str, set[str]] = {}
    ahead, seen = list(asked), set()
    while ahead:
        name, extra = ahead.pop()
        if name in packages and (name, extra) not in seen:
            seen.add((name, extra))
            requirements = applicable(packages[name].requirements, variables, extra)
            needs.setdefault(name, set()).update(names_in(requirements))
            ahead += [further for text in requirements for further in extras_in(text)]
    return needs


def with_needs(packages: dict[str, Package], variables: dict[str, str]) -> dict[str, Package]:
    needs = needs_of([(name, "") for name in packages], packages, variables)
    return {name: replace(each, always_requires=needs[name]) for name, each in packages.items()}


def read_package(distribution: metadata.Distribution) -> Package | None:
    fields = distribution.metadata
    if not fields or "Name" not in fields:
        return None
    # Distribution.files is slow, and hides the files that have gone missing.
    record = csv.reader((distribution.read_text("RECORD") or "").splitlines())
    return Package(
        name=normalize(fields["Name"]),
        version=next(iter(fields.get_all("Version") or []), ""),
        folder=Path(str(distribution.locate_file(""))),
        files=[row[0] for row in record if row],
        top_level=(distribution.read_text("top_level.txt") or "").split(),
        requirements=distribution.requires or [],
    )


def installed_packages() -> dict[str, Package]:
    packages: dict[str, Package] = {}
    for distribution in metadata.distributions():
        try:
            package = read_package(distribution)
        except (OSError, ValueError, csv.Error):
            continue  # What an interrupted install left behind.
        if package:
            packages.setdefault(package.name, package)
    return with_needs(packages, markers.of_this_python())


def torch_accelerator() -> str | None:
    """The version of a conda or vendor build of PyTorch does not tell what it was built for."""
    spec = find_spec("torch")
    path = os.path.join(os.path.dirname(spec.origin), "version.py") if spec and spec.origin else ""
    if not os.path.isfile(path):
        return None
    text = Path(path).read_text(encoding="utf-8", errors="replace")
    for variable, accelerator in (("hip", "amd"), ("cuda", "nvidia")):
        if re.search(rf"^{variable}\b.*= *['\"]\d", text, re.MULTILINE):
            return accelerator
    return None
