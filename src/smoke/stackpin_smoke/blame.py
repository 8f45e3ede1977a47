"""Which packages an exception involves, so that other versions of those can be tried."""

from __future__ import annotations

import linecache
import os
import re
import sys
import traceback
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import ModuleType

from stackpin_smoke.errors import causes_of
from stackpin_smoke.inventory import Package


def file_of(value: object) -> str | None:
    """Where a module, a class, a function or an object's class is defined."""
    with suppress(Exception):  # A lazy module may raise anything for any attribute.
        module = value if isinstance(value, ModuleType) else sys.modules[value.__module__]
        return module.__file__
    return None


def files_around(error: BaseException) -> Iterator[object]:
    """The package that lacks a name has no frame, so this starts with what the last line used."""
    frames = [*traceback.walk_tb(error.__traceback__)][::-1]
    if isinstance(error, ImportError):
        yield error.path or file_of(sys.modules.get(str(error.name).partition(".")[0]))
    elif isinstance(error, AttributeError):
        yield file_of(getattr(error, "obj", None))
    for frame, line in frames[:1]:
        for name in re.findall(r"\w+", linecache.getline(frame.f_code.co_filename, line)):
            yield file_of(frame.f_globals.get(name))
    yield from (frame.f_code.co_filename for frame, _ in frames)


def files_involved(error: BaseException) -> list[str]:
    """The nearest to the fault first."""
    files = (file for cause in causes_of(error)[::-1] for file in files_around(cause))
    return list(dict.fromkeys(file for file in files if isinstance(file, str)))


def owners_of(files: list[str], packages: Iterable[Package]) -> list[str]:
    packages = list(packages)
    owners = (
        package.name
        for file in files
        for package in packages
        if os.path.relpath(file, package.folder) in package.files
    )
    return list(dict.fromkeys(owners))
