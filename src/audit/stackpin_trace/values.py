"""What an expression can stand for, besides Python's own strings, numbers and tuples."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

UNKNOWN: Any = object()
# Not None, and true, such as what find_spec() gives for a module that is there.
SOMETHING: Any = object()
# Stands among the libraries that a module uses, for the system's CUDA toolkit.
TOOLKIT = "CUDA_HOME"


@dataclass(frozen=True)
class Standard:
    """Something in the standard library, by its dotted name."""

    name: str


@dataclass
class Items:
    """A list or set as it was written. Code that was not followed may have added to it."""

    values: tuple[Any, ...]


@dataclass(frozen=True)
class Fault:
    """Why an import is certain to fail."""

    kind: str
    """module, name or protobuf."""
    what: str
    """The module or name that is absent, or the version of protobuf that is needed."""
    provider: str
    """The installed package that should have had it, if there is one."""
    file: str
    line: int


@dataclass(eq=False)
class Module:
    name: str
    file: str = ""
    is_package: bool = False
    names: dict[str, Any] = field(default_factory=dict)
    volatile: set[str] = field(default_factory=set)
    """Names that its functions assign, which may therefore change unseen."""
    stars: list[Any] = field(default_factory=list)
    """The modules from which it imports everything."""
    uses: dict[Module | str, bool] = field(default_factory=dict)
    """The modules and libraries that it loads, each with whether it fails if that does."""
    is_parsed: bool = False
    failure: RaisedError | None = None


@dataclass
class Scope:
    module: Module
    names: dict[str, Any]
    outer: Scope | None = None

    def find(self, name: str, default: Any) -> Any:
        if name in self.module.volatile:
            return UNKNOWN
        if name in self.names:
            return self.names[name]
        return self.outer.find(name, default) if self.outer else default


@dataclass(eq=False)
class Function:
    scope: Scope
    lines: range
    """It is parsed again when called, since the trees of a large set would take gigabytes."""


class RaisedError(Exception):
    """The code that is being followed raises an exception here."""

    def __init__(self, kind: str, fault: Fault | None = None) -> None:
        self.kind, self.fault = kind, fault


def is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, (str, int, float))


def truth(value: Any) -> bool | None:
    if is_plain(value):
        return bool(value)
    return True if value is SOMETHING or isinstance(value, (Module, Function)) else None
