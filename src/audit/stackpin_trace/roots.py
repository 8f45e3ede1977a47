"""Starts from what each package offers, and says what that loads and what fails.

The modules, and the failures that do not count, are those of the smoke tests' `imports` check.
"""

from __future__ import annotations

import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from stackpin_smoke import imports, inventory, markers

from stackpin_trace import protobuf
from stackpin_trace.site_packages import Site
from stackpin_trace.statements import Interpreter
from stackpin_trace.syntax import LOADERS
from stackpin_trace.values import TOOLKIT, Fault, Module, RaisedError

CALLS_LOADER = re.compile(rf"\b({'|'.join(sorted(LOADERS))})\(".encode())
CALLS_NVCC = re.compile(rb"""['"/]nvcc['"]|\bcpp_extension\b""")
FINDS_LIBRARY = re.compile(rb"""find_library\(['"](\w{4,})['"]""")
NOT_FOR_USERS = re.compile(r"(^|/)(tests?|examples?|samples?|benchmarks?)/")
# In files. Reading every source of a large set would double the time.
LARGEST_WRAPPER = 100


def package_from(fields: dict[str, Any]) -> inventory.Package:
    return inventory.Package(
        name=fields["name"],
        version=fields["version"],
        folder=Path(),
        files=fields["files"],
        top_level=[],
        requirements=fields["requirements"],
    )


def reach(start: Module, seen: set[Module], certain_only: bool) -> dict[str, str]:
    """The libraries that it leads to and `seen` did not, each with the file that loads it."""
    libraries: dict[str, str] = {}
    ahead = [start]
    while ahead:
        module = ahead.pop()
        for used, is_certain in module.uses.items():
            if (certain_only and not is_certain) or used in seen:
                continue
            if isinstance(used, str):
                libraries.setdefault(used, module.file)
            else:
                seen.add(used)
                ahead.append(used)
    return libraries


class Tracer:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.importer = Interpreter(site).importer
        self.packages = inventory.with_needs(
            {name: package_from(p) for name, p in site.packages.items() if name},
            markers.of_cpython_on_linux(".".join(map(str, site.python)), site.machine),
        )
        self.starts: list[Module] = []
        self.failures: dict[Fault, dict[str, Any]] = {}

    def start(self, name: str) -> tuple[Module, Fault | None]:
        self.importer.current = Module(name)
        try:
            self.importer.import_module(name, ("", 0))
        except RaisedError as error:
            # With no file, it is the module itself that was not found.
            return self.importer.current, error.fault if error.fault and error.fault.file else None
        return self.importer.current, None

    def fail(self, fault: Fault, package: str, lost: str, is_fatal: bool) -> None:
        owner = self.site.owners.get(fault.file, "")
        known = self.failures.get(fault)
        # The package that has the faulty line explains it best.
        if not known or (is_fatal, package == owner) > (
            known["is_fatal"],
            known["package"] == owner,
        ):
            more = {"package": package, "owner": owner, "lost": lost, "is_fatal": is_fatal}
            self.failures[fault] = {**asdict(fault), **more}

    def is_of_unread_package(self, fault: Fault) -> bool:
        """A package that has no wheel has no files here, and its modules may have any name."""
        owner = self.packages.get(self.site.owners.get(fault.file, ""))
        unread = {name for name, package in self.packages.items() if not package.files}
        return not fault.provider and bool(unread & (owner.requires if owner else unread))

    def is_excused(self, module: imports.Module, fault: Fault) -> bool:
        if self.is_of_unread_package(fault):
            return True
        is_member = "." in fault.what and not fault.provider
        return fault.kind == "module" and (
            imports.lacks_only_an_option(module, fault.what, self.packages)
            or (is_member and imports.may_lack_a_member(module, self.packages))
        )

    def follow_top_levels(self) -> None:
        with_files = {name: package for name, package in self.packages.items() if package.files}
        for module in imports.modules_in(
            with_files, [Path(each) for each in self.site.search_path]
        ):
            start, fault = self.start(module.name)
            is_excused = fault and self.is_excused(module, fault)
            if not is_excused:
                self.starts.append(start)
            if fault and not is_excused:
                self.fail(fault, module.package.name, f"import {module.name}", True)

    def follow_commands(self) -> None:
        """Only the command that is named after its package. It may well need an extra."""
        required = {name for package in self.packages.values() for name in package.requires}
        for path in [path for path in self.site.sources if path.endswith("/entry_points.txt")]:
            package = self.site.owners[path]
            text = self.site.text(path).decode(errors="replace")
            scripts = text.partition("[console_scripts]")[2].partition("\n[")[0]
            match = re.search(rf"^{re.escape(package)} *= *([\w.]+)", scripts, re.MULTILINE)
            if not match or path.count("/") != 1:
                continue
            start, fault = self.start(match[1])
            if fault and (fault.provider or fault.what in imports.ONCE_STANDARD):
                self.fail(fault, package, f"the command {package}", package not in required)
            if not fault and package not in required:
                self.starts.append(start)

    def check_generated_code(self, name: str) -> None:
        """A package may hold a copy for each runtime, so one that is accepted is enough."""
        sources = [path for path in self.site.files_of(name) if path.endswith(".py")]
        generated = [p for p in sources if "_pb2" in p and not NOT_FOR_USERS.search(p)]
        refusals = [protobuf.refusal(self.site, path) for path in generated]
        is_told = any(failure["owner"] == name for failure in self.failures.values())
        if refusals and all(refusals) and refusals[0] and not is_told:
            modules = [path for path in sources if not path.endswith("__init__.py")]
            self.fail(
                refusals[0], name, "importing its messages", 2 * len(generated) > len(modules)
            )

    def compiles_cuda(self, name: str) -> bool:
        """Whether much of the package is CUDA source, for which it calls nvcc."""
        files = [path for path in self.site.files_of(name) if not NOT_FOR_USERS.search(path)]
        python = [path for path in files if path.endswith(".py")]
        is_much = 10 * sum(path.endswith(".cu") for path in files) > len(python)
        return is_much and any(CALLS_NVCC.search(self.site.text(path)) for path in python)

    def seek_namesake(self, name: str) -> None:
        """A wrapper, such as pyzbar, is of no use without the library that it is named after."""
        for path in self.site.files_of(name) if not self.site.libraries_of(name) else []:
            for library in map(bytes.decode, FINDS_LIBRARY.findall(self.site.text(path))):
                if library.lower() in name:
                    self.importer.sought.setdefault(library, path)

    def run(self) -> dict[str, Any]:
        for line in self.site.read_path_files():
            self.importer.run(Module("__main__"), line.encode())
        self.follow_top_levels()
        self.follow_commands()
        for name in self.packages:
            self.check_generated_code(name)
            if len(self.site.files_of(name)) <= LARGEST_WRAPPER:
                self.seek_namesake(name)

        certain: set[Module] = set()
        tried: set[Module] = set()
        loaded: dict[str, str] = {}
        optional: set[str] = set()
        for start in self.starts:
            loaded = {**reach(start, certain, True), **loaded}
            optional.update(reach(start, tried, False))
        callers = [module.file for module in certain if module.file in self.site.sources]
        with_libraries = {name for name in self.packages if self.site.libraries_of(name)}
        torch = self.importer.modules.get("torch.version") or self.importer.load("torch.version")
        cuda = torch.names.get("cuda") if torch else None
        return {
            "loaded": loaded,
            "sought": self.importer.sought,
            "optional": sorted(optional - loaded.keys()),
            "opening": sorted(
                {
                    self.site.owners[file]
                    for file in callers
                    if self.site.owners[file] in with_libraries
                    and CALLS_LOADER.search(self.site.text(file))
                }
            ),
            "compiling_cuda": sorted(filter(self.compiles_cuda, self.packages)),
            "needing_toolkit": sorted(
                {self.site.owners[module.file] for module in certain if module.uses.get(TOOLKIT)}
            ),
            "torch_cuda": cuda if isinstance(cuda, str) else "",
            "failures": list(self.failures.values()),
            "unparsed": sorted(filter(None, self.importer.unparsed)),
        }
