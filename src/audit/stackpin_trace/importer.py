"""Python's import system, over a Site."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable
from typing import Any

from stackpin_trace import protobuf, standard, syntax
from stackpin_trace.conjuring import Conjuring
from stackpin_trace.site_packages import LIBRARY, Site
from stackpin_trace.values import UNKNOWN, Fault, Module, RaisedError, Standard

GLOBAL_STATEMENT = re.compile(rb"\n\s+(?:global|nonlocal) ([\w, ]+)")
NUMBERED = re.compile(r"(.*/)([^/]*?)\d[\d._]*\.so[.\d]*")

Place = tuple[str, int]


class Importer:
    def __init__(self, site: Site, execute: Callable[[Module, ast.Module], None]) -> None:
        self.site = site
        self.execute = execute
        self.conjuring = Conjuring(site)
        self.modules: dict[str, Module] = {}
        self.unparsed: list[str] = []
        self.sought: dict[str, str] = {}
        """What find_library() is asked for, each with the file that asks."""
        self.current = Module("__main__")
        self.guards = 0
        """How many blocks around this point of `current` would swallow a failure to load."""

    def use(self, used: Module | str) -> None:
        self.current.uses[used] = self.current.uses.get(used, False) or self.guards == 0

    def exists(self, name: str) -> bool | None:
        """Whether find_spec() finds a top-level module. None if that cannot be told."""
        if self.site.find(name):
            return True
        is_standard = standard.has_module(name, self.site.python)
        return (
            None if not is_standard and self.conjuring.may_make_module(None, name) else is_standard
        )

    def may_be_there(self, parent: Module | None, name: str) -> bool:
        return self.conjuring.may_make_module(parent, name) if parent else self.exists(name) is None

    def is_inside(self, package: str, place: Place) -> bool:
        """What a package imports from itself, its makers have tested."""
        return bool(package) and package == self.site.owners.get(place[0])

    def import_module(self, name: str, place: Place) -> Any:
        """A Module, a Standard, or UNKNOWN where only running would tell whether it is there."""
        parent_name, _, last = name.rpartition(".")
        parent = self.import_module(parent_name, place) if parent_name else None
        if isinstance(parent, Standard) or (
            not parent and standard.has_module(name, self.site.python)
        ):
            return Standard(name)
        # A module that is no package makes its own submodules, as torch._C does.
        if parent is UNKNOWN or (parent and not parent.is_package):
            return UNKNOWN
        if not (module := self.modules.get(name) or self.load(name)):
            provider = self.site.owners.get(parent.file, "") if parent else ""
            if self.may_be_there(parent, last) or self.is_inside(provider, place):
                return UNKNOWN
            raise RaisedError("ModuleNotFoundError", Fault("module", name, provider, *place))
        if module is self.current and place[1] and name == last:
            self.use_inner_extension(module)
        self.use(module)
        if module.failure:
            raise RaisedError(module.failure.kind, module.failure.fault)
        if parent:
            parent.names.setdefault(last, module)
        return module

    def use_inner_extension(self, package: Module) -> None:
        """OpenCV's package imports its own name again, to get the extension in its folder."""
        inner = self.site.find(f"{package.name}.{package.name}")
        if inner and inner.file.endswith(".so"):
            self.use(inner.file)

    def import_name(self, module: Any, name: str, place: Place) -> Any:
        if isinstance(module, Standard):
            return Standard(f"{module.name}.{name}")
        if module is UNKNOWN:
            return UNKNOWN
        full_name = f"{module.name}.{name}"
        value = module.names.get(name, UNKNOWN)
        is_bound = name in module.names and getattr(value, "name", "") != full_name
        if not is_bound and module.is_package and self.site.find(full_name):
            return self.import_module(full_name, place)
        provider = self.site.owners.get(module.file, "")
        if (
            name not in module.names
            and not self.is_inside(provider, place)
            and not self.conjuring.may_have_name(module, name)
            and not (module.is_package and self.conjuring.may_make_module(module, name))
        ):
            raise RaisedError("ImportError", Fault("name", full_name, provider, *place))
        return UNKNOWN if name in module.volatile else value

    def load(self, name: str) -> Module | None:
        if not (found := self.site.find(name)):
            return None
        module = self.modules[name] = Module(name, found.file, found.is_package)
        package = name if found.is_package else name.rpartition(".")[0]
        module.names.update(__name__=name, __package__=package)
        if LIBRARY.fullmatch(found.file):
            module.uses[found.file] = True
        elif fault := protobuf.refusal(self.site, found.file):
            module.failure = RaisedError("VersionError", fault)
        elif found.file in self.site.sources:
            self.run(module, self.site.text(found.file))
        return module

    def run(self, module: Module, text: bytes) -> None:
        if module.file:
            self.conjuring.notice(module.file, text)
        if not (tree := syntax.parse(text)):
            self.unparsed.append(module.file)
            return
        module.is_parsed = True
        if b"global " in text or b"nonlocal " in text:
            module.volatile = set(
                re.findall(r"\w+", b" ".join(GLOBAL_STATEMENT.findall(text)).decode())
            )
        outer = self.current, self.guards
        self.current, self.guards = module, 0
        try:
            self.execute(module, tree)
        except RaisedError as error:
            module.failure = error.with_traceback(None)
        finally:
            self.current, self.guards = outer

    def open_library(self, name: Any, caller: Module) -> None:
        """Paths are rarely worked out here, so it goes by the one library that the code names."""
        if isinstance(name, str) and "/" not in name and LIBRARY.fullmatch(name):
            self.use(name)
            return
        if caller.file not in self.site.owners:
            return
        text = self.site.text(caller.file) + self.site.text(self.current.file)
        quoted = set(re.findall(r"""(?<=['"/])[\w.+-]+(?=['"])""", text.decode(errors="replace")))
        named = [
            path
            for path in self.site.libraries_of(self.site.owners[caller.file])
            if {(file := path.rpartition("/")[2]), file.partition(".")[0]} & quoted
        ]
        if len(named) == 1:
            self.use(named[0])

    def open_one_of(self, starts: list[str], caller: Module) -> None:
        """Builds such as libcore6.so and libcore7.so are used as one pattern, libcore*."""
        owner = self.site.owners.get(caller.file)
        for path in self.site.libraries_of(owner) if owner and starts else []:
            match = NUMBERED.fullmatch(path)
            if match and match[2] in starts:
                self.use(f"{match[1]}{match[2]}*")
