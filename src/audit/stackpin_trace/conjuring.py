"""Whether a module, name or variable that no file shows could be made. If so, it is not absent."""

from __future__ import annotations

import re
from functools import lru_cache

from stackpin_trace import syntax
from stackpin_trace.site_packages import Site
from stackpin_trace.values import Module

ADDS_MODULES = re.compile(rb"modules(\[[^\n]*\] *=[^=]|\.setdefault|\.update)|meta_path")
MOVES_ITS_MODULES = re.compile(
    rb"__path__ *(:[^=\n]*)?(\+?=[^=]|\.(append|insert|extend)|\[[^\n]*\] *=)|meta_path"
    rb"|globals\(\)\.update"
    rb"|modules\[ *(__name__|f['\"]\{__name__|__package__)[^\n]*\] *=[^=]"
)
EXTENDS_SEARCH_PATH = re.compile(rb"sys\.path *(\+?=[^=]|\.(append|insert|extend)|\[)|addsitedir")
MAKES_NAMES = re.compile(
    rb"__getattr__|\b(globals|locals|vars|exec|setattr)\(|sys\.modules|__dict__|__name__ *[,)]"
)
SETS_VARIABLES = re.compile(
    rb"""environ\[['"](\w+)['"]\] *=[^=]|environ\.setdefault\(\s*['"](\w+)"""
    rb"|environ\.update\(([^)]*)"
)
LISTS_OWN_NAMES = re.compile(rb"\nif [\w.]*TYPE_CHECKING:.*\s+(#.*\s+)*from \.")
USUAL_VARIABLES = {"HOME", "LANG", "LD_LIBRARY_PATH", "PATH", "USER"}


def has_word(text: bytes, word: str) -> bool:
    """Between backticks it is only prose."""
    found = re.finditer(re.escape(word.encode()) + rb"(?![\w`])", text)
    return any(not re.match(rb"[\w`]", text[each.start() - 1 : each.start()]) for each in found)


class Conjuring:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.adding_modules: list[str] = []
        self.extending_path: set[str] = set()
        self.assigned_members: set[str] = set()
        self.variables = {*USUAL_VARIABLES, *site.variables}
        """The environment variables that may be set. Any other is taken not to be."""
        self.code_of = lru_cache(4)(
            lambda package: b"\n".join(map(site.text, site.files_of(package)))
        )
        self.tree_of = lru_cache(16)(lambda file: syntax.parse(site.text(file)))

    def notice(self, file: str, text: bytes) -> None:
        if (b"modules" in text or b"meta_path" in text) and ADDS_MODULES.search(text):
            self.adding_modules.append(file)
        if (b"sys.path" in text or b"addsitedir" in text) and EXTENDS_SEARCH_PATH.search(text):
            self.extending_path.add(self.site.owners[file])
        for groups in SETS_VARIABLES.findall(text):
            self.variables.update(re.findall(r"\w+", b"".join(groups).decode(errors="replace")))

    def is_folder_of_stubs(self, name: str) -> bool:
        """Such a folder only describes a module, which its package loads in some other way."""
        found = self.site.find(name)
        files = [path for path in self.site.owners if found and path.startswith(f"{found.stem}/")]
        return bool(files) and all(path.endswith((".pyi", "/py.typed")) for path in files)

    def may_make_module(self, parent: Module | None, name: str) -> bool:
        """`name` is the last part of the module's name."""
        if parent is None:
            if self.site.may_have_setuptools and name in ("pkg_resources", "setuptools"):
                return True
            bundled = (f"/{name}/", f"/{name}.")
            files = (file for owner in self.extending_path for file in self.site.files_of(owner))
            if self.site.has_other_modules or any(b in file for file in files for b in bundled):
                return True
        elif not parent.file:
            if self.site.has_other_modules or self.is_folder_of_stubs(parent.name):
                return True
        elif not parent.is_parsed or MOVES_ITS_MODULES.search(self.site.text(parent.file)):
            return True
        # Its own package may put the name together, and any other must spell it out.
        owner = self.site.owners.get(parent.file) if parent else None
        whole = re.escape(f"{parent.name}.{name}" if parent else name)
        part = rf"[\w.{{}}%]*\b{re.escape(name)}"
        return any(
            re.search(
                rf"""['"]{part if self.site.owners[file] == owner else whole}['".]""".encode(),
                self.site.text(file),
            )
            for file in self.adding_modules
        )

    def is_lazy_and_lacks(self, module: Module, text: bytes, name: str) -> bool:
        """A package that loads its own names lazily lists them for type checkers as well."""
        package = self.site.owners[module.file]
        return (
            module.is_package
            and LISTS_OWN_NAMES.search(text) is not None
            and not self.site.libraries_of(package)
            and not has_word(self.code_of(package), name)
        )

    def may_have_name(self, module: object, name: str, seen: tuple[object, ...] = ()) -> bool:
        if module in seen:
            return False
        if not isinstance(module, Module) or not module.is_parsed or name.startswith("__"):
            return True
        text = self.site.text(module.file)
        # Logging is by far the commonest use of a module's own name.
        is_open = MAKES_NAMES.search(re.sub(rb"(?i)get_?logger\(__name__", b"", text))
        # A star import in a branch that was not followed is in the text, but not in `stars`.
        has_unseen_star = len(re.findall(rb"import +\*", text)) > len(module.stars)
        return (
            bool(is_open and not self.is_lazy_and_lacks(module, text, name))
            or has_unseen_star
            or (has_word(text, name) and syntax.mentions(self.tree_of(module.file), name))
            or name in self.assigned_members
            or any(self.may_have_name(star, name, (*seen, module)) for star in module.stars)
        )
