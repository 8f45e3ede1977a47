"""Works out the expressions that decide what is imported. All others are UNKNOWN."""

from __future__ import annotations

import ast
import builtins
import operator
from collections.abc import Callable
from typing import Any

from stackpin_trace import standard, syntax
from stackpin_trace.importer import Importer, Place
from stackpin_trace.values import (
    SOMETHING,
    UNKNOWN,
    Function,
    Items,
    Module,
    RaisedError,
    Scope,
    Standard,
    is_plain,
    truth,
)

COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Is: lambda a, b: (type(a), a) == (type(b), b),
    ast.IsNot: lambda a, b: (type(a), a) != (type(b), b),
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
TEXT_METHODS = {"endswith", "lower", "startswith", "strip", "upper"}
LONGEST_VALUE = 256

Call = Callable[[Function, list[Any], dict[str, Any]], Any]


class Evaluator:
    def __init__(self, importer: Importer, call: Call) -> None:
        self.importer = importer
        self.call = call
        self.constants = standard.constants(importer.site.python, importer.site.machine)
        self.doubts = 0
        """Counts the steps that might have raised an exception unseen."""

    def doubt(self) -> Any:
        self.doubts += 1
        return UNKNOWN

    def attempt(self, operation: Callable[..., Any], *operands: Any) -> Any:
        try:
            return operation(*operands) if is_plain(operands) else self.doubt()
        except (TypeError, ValueError, LookupError):
            return self.doubt()

    def value(self, node: ast.expr, scope: Scope) -> Any:
        method = getattr(self, f"of_{type(node).__name__.lower()}", None)
        return method(node, scope) if method else self.doubt()

    def of_constant(self, node: ast.Constant, _: Scope) -> Any:
        return node.value if is_plain(node.value) else UNKNOWN

    def of_name(self, node: ast.Name, scope: Scope) -> Any:
        if (value := scope.find(node.id, self)) is not self:
            return value
        return Standard(node.id) if hasattr(builtins, node.id) else self.doubt()

    def of_namedexpr(self, node: ast.NamedExpr, scope: Scope) -> Any:
        value = scope.names[node.target.id] = self.value(node.value, scope)
        return value

    def of_tuple(self, node: ast.Tuple | ast.List | ast.Set, scope: Scope) -> Any:
        if len(node.elts) > LONGEST_VALUE or any(isinstance(e, ast.Starred) for e in node.elts):
            return self.doubt()
        values = tuple(self.value(element, scope) for element in node.elts)
        if isinstance(node, ast.Tuple):
            # Tuples of tuples could otherwise double in size with each line.
            return UNKNOWN if any(isinstance(value, tuple) for value in values) else values
        return Items(values)

    of_list = of_set = of_tuple

    def settled(self, value: Any) -> Any:
        return self.constants.get(value.name, value) if isinstance(value, Standard) else value

    def member(self, owner: Any, name: str) -> Any:
        if name == "TYPE_CHECKING":
            return False
        if isinstance(owner, Module) and name in owner.names and name not in owner.volatile:
            return owner.names[name]
        if owner == self.constants.get("sys.version_info", self) and name in ("major", "minor"):
            return owner[name == "minor"]
        if not isinstance(owner, Standard):
            return self.doubt()
        return self.settled(Standard(f"{owner.name}.{name}"))

    def of_attribute(self, node: ast.Attribute, scope: Scope) -> Any:
        value = self.member(self.value(node.value, scope), node.attr)
        self.doubts += isinstance(value, Standard)
        return value

    def of_subscript(self, node: ast.Subscript, scope: Scope) -> Any:
        whole = self.value(node.value, scope)
        if not is_plain(whole):
            return self.doubt()
        if not isinstance(node.slice, ast.Slice):
            return self.attempt(operator.getitem, whole, self.value(node.slice, scope))
        parts = (node.slice.lower, node.slice.upper, node.slice.step)
        bounds = [part and self.value(part, scope) for part in parts]
        return self.attempt(lambda *each: whole[slice(*each)], *bounds)

    def of_unaryop(self, node: ast.UnaryOp, scope: Scope) -> Any:
        known = truth(self.value(node.operand, scope))
        return not known if known is not None and isinstance(node.op, ast.Not) else UNKNOWN

    def of_boolop(self, node: ast.BoolOp, scope: Scope) -> Any:
        deciding = isinstance(node.op, ast.Or)
        for operand in node.values[:-1]:
            value = self.value(operand, scope)
            if truth(value) is None:
                return self.doubt()
            if truth(value) == deciding:
                return value
        return self.value(node.values[-1], scope)

    def of_ifexp(self, node: ast.IfExp, scope: Scope) -> Any:
        known = truth(self.value(node.test, scope))
        return (
            self.doubt()
            if known is None
            else self.value(node.body if known else node.orelse, scope)
        )

    def joined(self, parts: list[Any]) -> Any:
        is_text = all(isinstance(part, str) for part in parts)
        return "".join(parts) if is_text and sum(map(len, parts)) < LONGEST_VALUE else self.doubt()

    def of_binop(self, node: ast.BinOp, scope: Scope) -> Any:
        parts = [self.value(node.left, scope), self.value(node.right, scope)]
        return self.joined(parts) if isinstance(node.op, ast.Add) else self.doubt()

    def of_joinedstr(self, node: ast.JoinedStr, scope: Scope) -> Any:
        return self.joined([self.value(part, scope) for part in node.values])

    def of_formattedvalue(self, node: ast.FormattedValue, scope: Scope) -> Any:
        return (
            UNKNOWN if node.conversion != -1 or node.format_spec else self.value(node.value, scope)
        )

    def of_compare(self, node: ast.Compare, scope: Scope) -> Any:
        if len(node.ops) > 1:
            return self.doubt()
        kind = type(node.ops[0])
        left, right = self.value(node.left, scope), self.value(node.comparators[0], scope)
        if kind in (ast.Is, ast.IsNot) and right is None and truth(left):
            return kind is ast.IsNot
        if right == Standard("os.environ") and isinstance(left, str):
            right = UNKNOWN if left in self.importer.conjuring.variables else ()
        elif isinstance(node.comparators[0], (ast.List, ast.Set)) and isinstance(right, Items):
            right = right.values if kind in (ast.In, ast.NotIn) else UNKNOWN
        return self.attempt(COMPARISONS[kind], left, right)

    def of_call(self, node: ast.Call, scope: Scope) -> Any:
        owner = UNKNOWN
        if isinstance(node.func, ast.Attribute):
            owner = self.value(node.func.value, scope)
            is_text = isinstance(owner, str)
            function = UNKNOWN if is_text else self.member(owner, node.func.attr)
        else:
            function = self.value(node.func, scope)
        arguments = [self.value(argument, scope) for argument in node.args]
        keywords = {each.arg or "**": self.value(each.value, scope) for each in node.keywords}
        name = syntax.last_name(node.func)
        if isinstance(owner, Items) and name in ("clear", "discard", "pop", "remove"):
            owner.values = ()
        if name in syntax.LOADERS and not isinstance(function, Function):
            self.importer.open_library(arguments[0] if arguments else None, scope.module)
        if "**" in keywords or any(isinstance(each, ast.Starred) for each in node.args):
            return self.doubt()
        if isinstance(function, Function):
            return self.call(function, arguments, keywords)
        if isinstance(function, Standard):
            place = scope.module.file, node.lineno
            return self.call_standard(function.name, [*arguments, *keywords.values()], place)
        if isinstance(owner, str) and name in TEXT_METHODS:
            return self.attempt(getattr(owner, name), *arguments)
        return self.doubt()

    def call_standard(self, name: str, arguments: list[Any], place: Place) -> Any:
        if f"{name}()" in self.constants:
            return self.constants[f"{name}()"]
        if name == "bool" and arguments and (known := truth(arguments[0])) is not None:
            return known
        if not arguments or not isinstance(first := arguments[0], str):
            return self.doubt()
        is_unset = first not in self.importer.conjuring.variables
        if name in ("os.getenv", "os.environ.get") and is_unset:
            return arguments[1] if arguments[1:] else None
        if name == "ctypes.util.find_library":
            self.importer.sought.setdefault(first, place[0])
        if name == "importlib.util.find_spec" and "." not in first:
            return {True: SOMETHING, False: None, None: UNKNOWN}[self.importer.exists(first)]
        if name == "importlib.metadata.version" and not self.importer.site.has_other_modules:
            if version := self.importer.site.version_of(first):
                return version
            raise RaisedError("PackageNotFoundError")
        if name == "importlib.import_module" and first.startswith(".") and arguments[1:]:
            first = self.joined([arguments[1], first]) if first[1:2] != "." else UNKNOWN
        if name in ("importlib.import_module", "__import__") and isinstance(first, str):
            module = (
                self.importer.import_module(first, place) if first[:1].isidentifier() else UNKNOWN
            )
            return module if module is not UNKNOWN and name != "__import__" else self.doubt()
        return self.doubt()
