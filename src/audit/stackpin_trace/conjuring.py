"""Whether code could make a module or a name that no file shows. If so, it is not called absent."""

from __future__ import annotations

import re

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


def has_word(text: bytes, word: str) -> bool:
    return re.search(rb"\b%b\b" % re.escape(word.encode()), text) is not None


class Conjuring:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.adding_modules: list[str] = []
        self.extending_path: set[str] = set()
        self.assigned_members: set[str] = set()

    def notice(self, file: str, text: bytes) -> None:
        if (b"modules" in text or b"meta_path" in text) and ADDS_MODULES.search(text):
            self.adding_modules.append(file)
        if (b"sys.path" in text or b"addsitedir" in text) and EXTENDS_SEARCH_PATH.search(text):
            self.extending_path.add(self.site.owners[file])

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
            bool(is_open or has_unseen_star or has_word(text, name))
            or name in self.assigned_members
            or any(self.may_have_name(star, name, (*seen, module)) for star in module.stars)
        )
