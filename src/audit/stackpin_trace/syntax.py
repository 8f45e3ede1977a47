"""Questions about code that its tree answers alone."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
LOADERS = {"CDLL", "PyDLL", "LoadLibrary", "dlopen", "load_library", "load_op_library"}

# What each kind of exception is caught by, apart from its own name and Exception.
BASES = {
    "ModuleNotFoundError": {"ImportError"},
    "PackageNotFoundError": {"ModuleNotFoundError", "ImportError"},
}


# Python 3.12's type parameters and aliases, which an older parser refuses and no import depends on.
TYPE_PARAMETERS = re.compile(rb"\b((?:def|class|type) \w+)\[(?:[^][]|\[(?:[^][]|\[[^][]*\])*\])*\]")
TYPE_ALIAS = re.compile(rb"^( *)type (?=\w+ =)", re.MULTILINE)


def parse(text: bytes) -> ast.Module | None:
    """With this machine's Python, which may be older than the one that the code is for."""
    for is_retry in (False, True):
        if is_retry:
            text = TYPE_PARAMETERS.sub(lambda m: m[1] + b" \\\n" * m[0].count(b"\n"), text)
            text = TYPE_ALIAS.sub(rb"\1", text)
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            return ast.parse(text)
    return None


@dataclass
class Effects:
    names: set[str] = field(default_factory=set)
    """Those that it may bind. "*" stands for any."""
    exits: set[type] = field(default_factory=set)
    """The kinds of statement by which it may leave: Return, Raise, Break and Continue."""


def effects_of(nodes: Iterable[ast.AST]) -> Effects:
    effects = Effects()
    ahead = list(nodes)
    while ahead:
        node = ahead.pop()
        if isinstance(node, DEFINITIONS):
            effects.names.add(node.name)
        elif isinstance(node, ast.Name):
            effects.names.add(node.id)
        elif isinstance(node, ast.alias):
            effects.names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, (ast.Return, ast.Raise, ast.Break, ast.Continue)):
            effects.exits.add(type(node))
        elif not isinstance(node, ast.expr) or isinstance(getattr(node, "ctx", 0), ast.Store):
            is_member = isinstance(node, (ast.Attribute, ast.Subscript))
            ahead.extend([] if is_member else ast.iter_child_nodes(node))
    return effects


def last_name(node: ast.AST | None) -> str:
    """`c` for `a.b.c` and for `a.b.c()`."""
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return getattr(node, "attr", getattr(node, "id", ""))


def stops(statement: ast.stmt) -> bool:
    """Whether it raises an exception, as sys.exit() does too."""
    if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call):
        function = statement.value.func
        return last_name(function) == "exit" and ast.unparse(function) in ("exit", "sys.exit")
    return isinstance(statement, ast.Raise)


def mentions(tree: ast.Module | None, name: str) -> bool:
    """Whether it is one of the code's names or strings, and not just a word in a text."""
    return not tree or any(
        name == value or (isinstance(value, list) and name in value)
        for node in ast.walk(tree)
        for _, value in ast.iter_fields(node)
    )


def insists_on_toolkit(function: ast.FunctionDef) -> bool:
    """Whether it looks for the system's CUDA toolkit, in no wheel, and asserts that it found it."""
    if not any(isinstance(statement, ast.Assert) for statement in function.body):
        return False
    text = ast.unparse(function)
    return "'CUDA_HOME'" in text and "'nvcc'" in text and "nvidia" not in text


def builds_tried_by(loop: ast.For) -> list[str]:
    """How the names start, if it loads libraries whose names it formats."""
    nodes = list(ast.walk(loop))
    if not any(isinstance(node, ast.Call) and last_name(node) in LOADERS for node in nodes):
        return []
    parts = [part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values]
    return [str(part.value).rpartition("/")[2] for part in parts if isinstance(part, ast.Constant)]


def catches(types: ast.expr | None, *kinds: str) -> bool:
    """Whether `except types` takes one of these kinds of exception."""
    if types is None:
        return True
    names = {last_name(each) for each in getattr(types, "elts", [types])}
    wanted = {"Exception", "BaseException", *kinds}.union(*(BASES.get(k, ()) for k in kinds))
    # A name such as _IMPORT_ERRORS is a tuple of who knows what.
    return bool(names & wanted) or any(not n.endswith(("Error", "Exception")) for n in names)


def swallows_a_failed_load(handler: ast.ExceptHandler) -> bool:
    ends_in_raise = stops(handler.body[-1])
    has_other_way = bool(effects_of(handler.body).exits - {ast.Raise})
    # One that looks at the error before it raises again excuses only a module that is absent.
    is_choosy = any(
        isinstance(statement, ast.If)
        and ast.Raise in effects_of([statement]).exits
        and any(last_name(node) == handler.name for node in ast.walk(statement.test))
        for statement in handler.body
    )
    raises = is_choosy or (ends_in_raise and not has_other_way)
    return catches(handler.type, "ImportError", "OSError") and not raises
