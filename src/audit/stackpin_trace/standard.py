"""The standard library of the target's Python, which need not be the one that runs this."""

from __future__ import annotations

import sys
from functools import cache
from importlib.machinery import PathFinder
from typing import Any

# By the minor version. Source: each release's "What's New".
ADDED = {9: "graphlib zoneinfo", 11: "tomllib", 14: "annotationlib compression", 15: "profiling"}
REMOVED = {
    10: "formatter parser symbol",
    11: "binhex",
    12: "asynchat asyncore distutils imp smtpd",
    13: "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 mailcap nis nntplib ossaudiodev pipes "
    "sndhdr spwd sunau telnetlib uu xdrlib",
}
OF_WINDOWS = {"msilib", "msvcrt", "nt", "winreg", "winsound"}
# Distributions leave these out of some builds.
OPTIONAL = {"ensurepip", "idlelib", "test", "tkinter", "turtle", "sitecustomize"}


@cache
def has_module(name: str, python: tuple[int, ...]) -> bool | None:
    """None where that depends on the build, or on a version that is not known."""
    for table, is_there_since in ((ADDED, True), (REMOVED, False)):
        for minor, names in table.items():
            if name in names.split():
                return (python[1] >= minor) == is_there_since if python else None
    if name in OPTIONAL or (name.startswith("_") and name != "__future__"):
        return None
    own = {*sys.builtin_module_names, *getattr(sys, "stdlib_module_names", ())}
    return name not in OF_WINDOWS and (
        name in own or bool(PathFinder.find_spec(name, sys.path[1:]))
    )


def constants(python: tuple[int, ...], machine: str) -> dict[str, Any]:
    """By their dotted names. A name that ends in () is the result of calling it."""
    known: dict[str, Any] = {
        "os.name": "posix",
        "platform.python_implementation()": "CPython",
        "platform.system()": "Linux",
        "sys.implementation.name": "cpython",
        "sys.maxsize": 2**63 - 1,
        "sys.platform": "linux",
        "sys.version_info.major": 3,
        "typing.TYPE_CHECKING": False,
    }
    if machine:
        known["platform.machine()"] = machine
    if python:
        # The patch number is taken to be the newest.
        known["sys.version_info"] = (*python[:2], 99, "final", 0)
    return known
