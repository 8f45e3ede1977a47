"""Makes an install that was built with the toolchain run without it.

    bundle.py TOOLCHAIN_PREFIX INSTALL_PREFIX

It copies in every shared library but for glibc's, with its licence, and takes out the toolchain's
path wherever the program would look in it.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

GLIBC = re.compile(r"ld-linux|lib(c|dl|m|pthread|resolv|rt)\.so")
# These are linked statically, or are only headers. UTF8-CPP is one too, but its Boost licence asks
# for no notice with compiled code, and conda-forge's package has no such file.
COMPILED_IN = {"cli11", "libarchive", "nlohmann_json", "tomlplusplus"}


class Toolchain:
    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        records = (json.loads(path.read_text()) for path in prefix.glob("conda-meta/*.json"))
        self.packages: dict[str, Any] = {record["name"]: record for record in records}

    def run(self, tool: str, *arguments: str | Path) -> str:
        return subprocess.check_output([self.prefix / "bin" / tool, *arguments], text=True)

    def libraries_of(self, file: Path) -> set[str]:
        needed = self.run("patchelf", "--print-needed", file).split()
        names = {name for name in needed if not GLIBC.match(name)}
        return names.union(*(self.libraries_of(self.prefix / "lib" / name) for name in names))

    def owner_of(self, library: str) -> str:
        path = (self.prefix / "lib" / library).resolve().relative_to(self.prefix.resolve())
        return next(name for name, record in self.packages.items() if str(path) in record["files"])

    def licences_of(self, package: str) -> list[Path]:
        record = self.packages[package]
        folder = Path(record["extracted_package_dir"], "info/licenses")
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        if "GCC-exception" in record["license"]:
            # GCC's own packages hold the exception, but not the GPL that it amends.
            exception = self.prefix / "share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION"
            binutils = self.licences_of("binutils_impl_linux-64")
            files += [exception, *(path for path in binutils if path.name == "COPYING3")]
        if not files:
            sys.exit(f"bundle: {folder} has no licence; remove build/toolchain, and try again")
        return files

    def erase_prefix(self, file: Path) -> None:
        """conda writes its prefix into libraries, as the place of certificates, openssl.cnf and
        plugins. On another machine, anyone might own that path."""
        # Where the toolchain is reached by a link, conda wrote the real path.
        prefix = bytes(self.prefix.resolve())
        file.write_bytes(
            file.read_bytes().replace(prefix, b"/nonexistent".ljust(len(prefix), b"/"))
        )


def bundle(toolchain: Toolchain, root: Path) -> None:
    program = root / "libexec/stackpin/stackpin"
    folder = program.with_name("lib")
    folder.mkdir()
    libraries = toolchain.libraries_of(program)
    for name in libraries:
        toolchain.run(
            "x86_64-conda-linux-gnu-strip", "-o", folder / name, toolchain.prefix / "lib" / name
        )
        toolchain.erase_prefix(folder / name)
    # Unlike DT_RUNPATH, DT_RPATH comes before LD_LIBRARY_PATH, which GPU hosts often set.
    toolchain.run("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/lib", program)

    licences = root / "share/doc/stackpin/licenses"
    licences.mkdir(parents=True, exist_ok=True)
    sources = []
    for package in sorted(COMPILED_IN | set(map(toolchain.owner_of, libraries))):
        texts = (path.read_bytes() for path in toolchain.licences_of(package))
        (licences / package).write_bytes(b"\n".join(texts))
        line = "{name}: conda-forge::{name}={version}={build} ({license})\n"
        sources.append(line.format_map(toolchain.packages[package]))
    (licences / "SOURCES").write_text("".join(sources))


if __name__ == "__main__":
    bundle(Toolchain(Path(sys.argv[1]).absolute()), Path(sys.argv[2]))
