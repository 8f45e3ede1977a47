"""Follows statements in order. A branch that may or may not run is left out."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from stackpin_trace import syntax
from stackpin_trace.expressions import Evaluator
from stackpin_trace.importer import Importer
from stackpin_trace.site_packages import Site
from stackpin_trace.values import (
    TOOLKIT,
    UNKNOWN,
    Function,
    Items,
    Module,
    RaisedError,
    Scope,
    Standard,
    truth,
)

# These leave a function as it is, for one call.
PLAIN_DECORATORS = {"cache", "lru_cache"}
DEEPEST_CALL = 6
# For the loops and calls of one statement of a module.
MOST_STEPS = 2000


class LeaveError(Exception):
    """A function or loop ends here, or may."""

    def __init__(self, statement: type, value: Any = UNKNOWN) -> None:
        self.statement, self.value = statement, value


class Interpreter:
    def __init__(self, site: Site) -> None:
        self.importer = Importer(site, self.run_module)
        self.evaluator = Evaluator(self.importer, self.call)
        self.value = self.evaluator.value
        self.lines = lru_cache(64)(lambda file: site.text(file).splitlines(keepends=True))
        self.tree_of = lru_cache(4096)(self.parse_function)
        self.depth = self.steps = 0
        self.handling: RaisedError | None = None

    def run_module(self, module: Module, tree: ast.Module) -> None:
        outer = self.depth, self.steps, self.handling, self.evaluator.doubts
        self.depth, self.handling = 0, None
        try:
            for statement in tree.body:
                self.steps = 0
                self.run([statement], Scope(module, module.names))
        except LeaveError:
            pass  # Only the compiler refuses a return outside a function, and not the parser.
        finally:
            self.depth, self.steps, self.handling, self.evaluator.doubts = outer

    def run(self, body: Sequence[ast.stmt], scope: Scope) -> None:
        for statement in body:
            self.steps += 1
            # Such a loop leaves when a build loads, so what follows it is the failure of them all.
            if isinstance(statement, ast.For) and syntax.stops((statement.orelse or body)[-1]):
                self.importer.open_one_of(syntax.builds_tried_by(statement), scope.module)
            if method := getattr(self, f"run_{type(statement).__name__.lower()}", None):
                method(statement, scope)
            elif not isinstance(statement, (ast.Pass, ast.Global)):
                self.skip([statement], scope)

    def forget(self, nodes: Sequence[ast.AST], scope: Scope) -> syntax.Effects:
        effects = syntax.effects_of(nodes)
        scope.names.update(dict.fromkeys(effects.names - {"*"}, UNKNOWN))
        return effects

    def skip(self, nodes: Sequence[ast.AST], scope: Scope) -> None:
        self.evaluator.doubt()
        exits = self.forget(nodes, scope).exits
        if ast.Return in exits:
            raise LeaveError(ast.Return)
        if exits & {ast.Break, ast.Continue} and not isinstance(nodes[0], (ast.For, ast.While)):
            raise LeaveError(ast.Break)

    def bind(self, target: ast.expr, value: Any, scope: Scope) -> None:
        if isinstance(target, ast.Name):
            scope.names[target.id] = value
        elif isinstance(target, ast.Attribute):
            self.importer.conjuring.assigned_members.add(target.attr)
            if isinstance(owner := self.value(target.value, scope), Module):
                owner.names[target.attr] = value
        else:
            self.forget([target], scope)

    def run_expr(self, node: ast.Expr, scope: Scope) -> None:
        if syntax.stops(node):
            raise RaisedError("SystemExit", self.handling.fault if self.handling else None)
        self.value(node.value, scope)

    def run_assign(self, node: ast.Assign, scope: Scope) -> None:
        value = self.value(node.value, scope)
        for target in node.targets:
            self.bind(target, value, scope)

    def run_annassign(self, node: ast.AnnAssign, scope: Scope) -> None:
        if node.value:
            self.bind(node.target, self.value(node.value, scope), scope)

    def run_import(self, node: ast.Import, scope: Scope) -> None:
        place = scope.module.file, node.lineno
        for alias in node.names:
            module = self.importer.import_module(alias.name, place)
            self.evaluator.doubts += module is UNKNOWN
            name = alias.asname or alias.name.partition(".")[0]
            is_whole = alias.asname or name == alias.name
            scope.names[name] = module if is_whole else self.importer.import_module(name, place)

    def run_importfrom(self, node: ast.ImportFrom, scope: Scope) -> None:
        place = scope.module.file, node.lineno
        above = str(scope.module.names.get("__package__", "")).split(".")
        parts = above[: max(0, len(above) - node.level + 1)] if node.level else []
        name = ".".join(filter(None, [*parts, node.module]))
        module = self.importer.import_module(name, place) if name else UNKNOWN
        for alias in node.names:
            if alias.name == "*":
                scope.module.stars.append(module)
                offered = getattr(module, "names", {})
                is_listed = "__all__" in offered
                for public in [each for each in offered if not each.startswith("_")]:
                    # What __all__ leaves out keeps its old value, and __all__ is rarely known.
                    is_unsure = is_listed and public in scope.names
                    is_unsure |= public in module.volatile
                    scope.names[public] = UNKNOWN if is_unsure else offered[public]
                continue
            value = self.evaluator.settled(self.importer.import_name(module, alias.name, place))
            is_there = isinstance(module, Module) and alias.name in module.names
            self.evaluator.doubts += not is_there
            scope.names[alias.asname or alias.name] = alias.name != "TYPE_CHECKING" and value

    def run_functiondef(self, node: ast.FunctionDef, scope: Scope) -> None:
        is_plain = {syntax.last_name(each) for each in node.decorator_list} <= PLAIN_DECORATORS
        lines = range(node.lineno, (node.end_lineno or 0) + 1)
        function = Function(scope, lines)
        scope.names[node.name] = function if is_plain else UNKNOWN

    def run_return(self, node: ast.Return, scope: Scope) -> None:
        raise LeaveError(ast.Return, node.value and self.value(node.value, scope))

    def run_raise(self, node: ast.Raise, _: Scope) -> None:
        cause = self.handling or RaisedError("")
        raise RaisedError(syntax.last_name(node.exc) if node.exc else cause.kind, cause.fault)

    def run_if(self, node: ast.If, scope: Scope) -> None:
        known = truth(self.value(node.test, scope))
        if known is None:
            self.skip([node], scope)
        else:
            self.run(node.body if known else node.orelse, scope)

    def run_for(self, node: ast.For, scope: Scope) -> None:
        items = self.value(node.iter, scope)
        values = items.values if isinstance(items, Items) else items
        try:
            for value in values if isinstance(values, tuple) else ():
                if self.steps > MOST_STEPS:
                    break
                self.bind(node.target, value, scope)
                self.run(node.body, scope)
        except LeaveError as leaving:
            if leaving.statement is ast.Return:
                raise
        self.skip([node], scope)

    def run_with(self, node: ast.With, scope: Scope) -> None:
        self.forget(node.items, scope)
        managers = [getattr(item.context_expr, "func", item.context_expr) for item in node.items]
        values = [self.value(manager, scope) for manager in managers]
        if all(isinstance(v, Standard) and not v.name.startswith("contextlib.") for v in values):
            self.run(node.body, scope)
            return
        # It may swallow a failure, or put the imports off.
        self.attempt(node.body, scope, is_guarded=True)
        self.skip([node], scope)

    def attempt(self, body: list[ast.stmt], scope: Scope, is_guarded: bool) -> RaisedError | None:
        self.importer.guards += is_guarded
        try:
            self.run(body, scope)
        except RaisedError as error:
            return error
        finally:
            self.importer.guards -= is_guarded
        return None

    def run_try(self, node: ast.Try, scope: Scope) -> None:
        doubts = self.evaluator.doubts
        goes_on = any(not syntax.stops(handler.body[-1]) for handler in node.handlers)
        is_guarded = any(map(syntax.swallows_a_failed_load, node.handlers))
        try:
            error = self.attempt(node.body, scope, is_guarded)
        except LeaveError:
            if self.evaluator.doubts == doubts or not goes_on:
                raise
            error = None
        kind = error.kind if error else ""
        handler = next((each for each in node.handlers if syntax.catches(each.type, kind)), None)
        if error and error.fault and not handler:
            raise error
        if goes_on and (self.evaluator.doubts != doubts or (error and not handler)):
            # An exception that was not seen may have led to any handler.
            self.skip([*node.body, *node.handlers, *node.orelse], scope)
        elif error and handler:
            self.handle(error, handler, scope)
        elif error or (error := self.attempt(node.orelse, scope, is_guarded)):
            raise error
        self.run(node.finalbody, scope)

    def handle(self, error: RaisedError, handler: ast.ExceptHandler, scope: Scope) -> None:
        outer, self.handling = self.handling, error
        scope.names[handler.name or ""] = UNKNOWN
        try:
            self.run(handler.body, scope)
        finally:
            self.handling = outer

    def parse_function(self, function: Function) -> ast.FunctionDef | None:
        lines = self.lines(function.scope.module.file)
        text = b"".join(lines[function.lines.start - 1 : function.lines.stop - 1])
        is_indented = text[:1].isspace()
        if not (tree := syntax.parse(b"if 1:\n" * is_indented + text)):
            return None
        ast.increment_lineno(tree, function.lines.start - 1 - is_indented)
        node = next((each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef)), None)
        # Calling a generator runs none of it.
        return None if b"yield" in text else node

    def call(self, function: Function, arguments: list[Any], keywords: dict[str, Any]) -> Any:
        if self.depth >= DEEPEST_CALL or self.steps > MOST_STEPS:
            return self.evaluator.doubt()
        if not (node := self.tree_of(function)):
            return self.evaluator.doubt()
        if TOOLKIT not in self.importer.conjuring.variables and syntax.insists_on_toolkit(node):
            self.importer.use(TOOLKIT)
        signature = node.args
        positional = [*signature.posonlyargs, *signature.args]
        defaults = [
            *zip(reversed(positional), reversed(signature.defaults)),
            *zip(signature.kwonlyargs, signature.kw_defaults),
        ]
        every = [*positional, *signature.kwonlyargs, signature.vararg, signature.kwarg]
        names = {parameter.arg: UNKNOWN for parameter in every if parameter}
        names.update({p.arg: d.value for p, d in defaults if isinstance(d, ast.Constant)})
        names.update(zip((parameter.arg for parameter in positional), arguments))
        names.update({name: value for name, value in keywords.items() if name in names})
        self.depth += 1
        try:
            self.run(node.body, Scope(function.scope.module, names, function.scope))
        except LeaveError as leaving:
            return leaving.value
        finally:
            self.depth -= 1
        return None
