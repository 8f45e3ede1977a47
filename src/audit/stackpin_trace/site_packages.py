"""The files of a set of packages, and which of them an import would find."""

from __future__ import annotations

import posixpath
import re
import zlib
from dataclasses import dataclass
from typing import Any, BinaryIO

from stackpin_smoke.inventory import normalize

LARGEST_SOURCE = 8 << 20
EXTENSION = re.compile(r"(.*?)(\.cpython-3(\d+)t?-[\w-]+|\.abi3\w*)?\.so")
LIBRARY = re.compile(r".*\.so(\.\d+)*")


@dataclass(frozen=True)
class Found:
    stem: str
    """Its path without an ending, which for a package is its folder."""
    file: str
    """Empty for a namespace package."""
    is_package: bool


class Site:
    def __init__(self, request: dict[str, Any], stream: BinaryIO) -> None:
        """`stream` has the packed sources, in the order in which the request lists them."""
        self.python: tuple[int, ...] = tuple(request["python"])
        self.machine: str = request["machine"]
        self.has_other_modules: bool = request["has_other_modules"]
        self.variables: list[str] = request["variables"]
        self.packages: dict[str, dict[str, Any]] = {p["name"]: p for p in request["packages"]}
        self.may_have_setuptools = (
            request["may_have_setuptools"] and "setuptools" not in self.packages
        )
        self.sources: dict[str, bytes] = {}
        self.owners: dict[str, str] = {}
        for package in request["packages"]:
            for path, size in package["sources"]:
                self.sources[path] = stream.read(size)
                self.owners[path] = package["name"]
            self.owners.update(dict.fromkeys(package["files"], package["name"]))
        self.folders: set[str] = set()
        self.modules: dict[str, str] = {}
        for path in self.owners:
            self.add(path)
        self.search_path = [""]

    def add(self, path: str) -> None:
        if path.endswith((".py", ".pyc")):
            self.modules.setdefault(path.rpartition(".")[0], path)
        elif (match := EXTENSION.fullmatch(path)) and (
            not match[3] or not self.python or int(match[3]) == self.python[1]
        ):
            self.modules[match[1]] = path
        while (path := path.rpartition("/")[0]) and path not in self.folders:
            self.folders.add(path)

    def text(self, path: str) -> bytes:
        """Empty for a file that was not kept."""
        try:
            return zlib.decompressobj(-15).decompress(self.sources.get(path, b""), LARGEST_SOURCE)
        except zlib.error:
            return b""

    def find(self, name: str) -> Found | None:
        stems = [posixpath.join(folder, *name.split(".")) for folder in self.search_path]
        for stem in stems:
            if file := self.modules.get(f"{stem}/__init__"):
                return Found(stem, file, True)
            if file := self.modules.get(stem):
                return Found(stem, file, False)
        return next((Found(stem, "", True) for stem in stems if stem in self.folders), None)

    def read_path_files(self) -> list[str]:
        """Extends the search path as the .pth files do, and gives their lines of code."""
        code = []
        for path in sorted(self.sources):
            if not path.endswith(".pth") or "/" in path:
                continue
            for line in self.text(path).decode(errors="replace").splitlines():
                if line.startswith(("import ", "import\t")):
                    code.append(line)
                    self.search_path += self.folders_added_by(line)
                elif posixpath.normpath(line) in self.folders:
                    self.search_path.append(posixpath.normpath(line))
                elif line.strip() and not line.startswith("#"):
                    self.has_other_modules = True
        return code

    def folders_added_by(self, line: str) -> list[str]:
        """The deepest folder that a line of code spells out, if the line changes sys.path."""
        words = set(re.findall(r"\w+", line)) if "sys.path" in line else set()
        named = [folder for folder in self.folders if words.issuperset(folder.split("/"))]
        return sorted(named, key=lambda folder: (folder.count("/"), folder))[-1:]

    def version_of(self, package: str) -> str | None:
        return self.packages.get(normalize(package), {}).get("version")

    def files_of(self, package: str) -> list[str]:
        files: list[str] = self.packages[package]["files"]
        return files

    def libraries_of(self, package: str) -> list[str]:
        return [path for path in self.files_of(package) if LIBRARY.fullmatch(path)]
