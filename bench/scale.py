#!/usr/bin/env python3
"""Measures processor time and peak memory at the usual size of input, and at ten times that.

It needs gcc and GNU time, and 5 GB of disk. Inputs are made on the spot, the index is on loopback,
and the base is the tests' stand-in. Each result is checked, and a wrong one ends the run.
"""

import argparse
import csv
import gzip
import hashlib
import json
import os
import shlex
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import ROOT, STACKPIN, Command
from scale_inputs import Index, compile_libraries, record_hash, serve_index, stretched

SITE_PACKAGES = "opt/venv/lib/python3/site-packages/"
TARGET = '[target]\ngpus = ["H100"]\n'


@dataclass
class Cost:
    # User and system time, with that of the programs that stackpin starts.
    seconds: float
    uv_seconds: float
    # The resident set of the largest process.
    megabytes: float


def expect(what: str, found: object, wanted: object) -> None:
    if found != wanted:
        sys.exit(f"wrong result: {what} is {found!r:.300}, not {wanted!r:.300}")


@dataclass
class Run:
    """One case at one size, with an empty cache."""

    program: Path
    folder: Path
    index: Index
    costs: dict[str, Cost] = field(default_factory=dict)

    def write_stack(self, packages: Sequence[str], more: str = "") -> None:
        (self.folder / "stack.toml").write_text(
            'name = "scale"\npython = "3.13"\nbase = "bootstrap:trixie"\n'
            f"packages = {json.dumps(packages, indent=1)}\n{more}"
        )

    def environment(self) -> dict[str, str]:
        uv = self.folder / "uv"
        real = shlex.quote(str(ROOT / "build/tools/bin/uv"))
        uv.write_text(f'#!/bin/sh\nexec /usr/bin/time -qaf "%U %S" -o "$0.log" {real} "$@"\n')
        uv.chmod(0o755)
        return {
            "PATH": f"{ROOT}/tests/e2e/standins:{Path(sys.executable).parent}:/usr/bin:/bin",
            "HOME": str(self.folder),
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_INDEX_URL": self.index.url,
            "STACKPIN_CACHE_DIR": str(self.folder / "cache"),
            "STACKPIN_UV": str(uv),
        }

    def measure(self, label: str, *arguments: str) -> Any:
        """Runs stackpin with the usual soft limit on open files, and gives its report."""
        memory, uv_log = self.folder / "memory", self.folder / "uv.log"
        uv_log.write_text("")
        # A child of this process would start with our own peak memory as its own.
        command: Command = ["prlimit", "--nofile=1024:", "/usr/bin/time", "-qf%M", "-o", memory]
        command += [self.program, *arguments, "--json", "--quiet"]
        with subprocess.Popen(
            command, cwd=self.folder, env=self.environment(), stdout=subprocess.PIPE
        ) as process:
            assert process.stdout
            report = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        if not report["ok"]:
            sys.exit(f"{label} failed: {report.get('error') or report['findings'][:3]}")
        self.costs[label] = Cost(
            usage.ru_utime + usage.ru_stime,
            sum(map(float, uv_log.read_text().split())),
            int(memory.read_text()) * 1024 / 1e6,
        )
        return report

    def keep_lock_as_old(self) -> None:
        (self.folder / "stack.lock.json").rename(self.folder / "old.lock.json")

    def build_and_read_back(self) -> dict[str, int]:
        """The size of each installed file. Python's gzip checks each member's CRC and ISIZE."""
        self.measure("build", "build", "stack.toml", "--jobs=8", "-o", "oci:image")

        def blob(descriptor: dict[str, str]) -> Path:
            return self.folder / "image/blobs" / descriptor["digest"].replace(":", "/")

        (top,) = json.loads((self.folder / "image/index.json").read_text())["manifests"]
        found: dict[str, tuple[str, str]] = {}
        recorded: dict[str, tuple[str, str]] = {}
        for layer in json.loads(blob(top).read_text())["layers"]:
            with gzip.open(blob(layer)) as plain, tarfile.open(fileobj=plain, mode="r:") as tar:
                read_layer(tar, found, recorded)
                plain.read()
        found.pop("_base_pip.pth", None)
        expect("what differs from RECORD", found.items() ^ recorded.items(), set())
        return {path: int(size) for path, (_, size) in found.items()}


def read_layer(
    tar: tarfile.TarFile, found: dict[str, tuple[str, str]], recorded: dict[str, tuple[str, str]]
) -> None:
    """Adds the hash and size of each file, as it is and as a RECORD has it."""
    for entry in tar:
        file = tar.extractfile(entry) if entry.isfile() else None
        if file is None or not entry.name.startswith(SITE_PACKAGES):
            continue
        if entry.name.endswith(".dist-info/RECORD"):
            rows = csv.reader(file.read().decode().splitlines())
            recorded.update((path, (digest, size)) for path, digest, size in rows if digest)
            continue
        content = hashlib.sha256()
        while piece := file.read(min(entry.size, 1 << 20)):
            content.update(piece)
        path = entry.name.removeprefix(SITE_PACKAGES)
        found[path] = (record_hash(content.digest()), str(entry.size))


def many_packages(run: Run, count: int) -> None:
    """Each is asked for, needs three others, and has two libraries named as all the others' are."""
    libraries = compile_libraries()
    names = [f"package{i:05}" for i in range(count)]
    for i, name in enumerate(names):
        files = [(f"{name}/{file}", [content]) for file, content in libraries.items()]
        needs = [f"{names[i // part]}>=1" for part in (2, 3, 5) if i > 0]
        run.index.add(name, [(f"{name}/__init__.py", [b"\n"]), *files], needs=needs)
    run.write_stack(names, TARGET)
    expect("the pins", len(run.measure("lock", "lock", "stack.toml")["packages"]), count)
    run.measure("lock --check", "lock", "stack.toml", "--check")
    grid = run.measure("audit", "audit", "stack.toml", "--gpu=B200")["grid"]
    expect("the grid", [row["gpus"] for row in grid], [{"B200": "jit"}] * count)
    sizes = run.build_and_read_back()
    expect("the libraries", sum(path.endswith(".so") for path in sizes), 2 * count)
    run.measure("dockerfile", "dockerfile", "stack.toml", "-o", "context")
    requirements = (run.folder / "context/requirements.txt").read_text()
    expect("the hashes", requirements.count("--hash="), count)

    lock = json.loads((run.folder / "stack.lock.json").read_text())
    lock["packages"] = lock["packages"][::2]
    del lock["checksum"]
    checksum = hashlib.sha256(json.dumps(lock, sort_keys=True, separators=(",", ":")).encode())
    (run.folder / "old.lock.json").write_text(json.dumps(lock | {"checksum": checksum.hexdigest()}))
    (diff,) = run.measure("diff", "diff", "old.lock.json", "stack.lock.json")["comparisons"]
    expect("the diff", (len(diff["pins"]), diff["from"]["has_facts"]), (count // 2, True))


def many_files(run: Run, count: int) -> None:
    paths = [f"many/part{i // 100}/module{i}.py" for i in range(count)]
    run.index.add("many", ((path, [f"NAME = {path!r}\n".encode() * 8]) for path in paths))
    run.write_stack(["many"])
    run.measure("lock", "lock", "stack.toml")
    file = "many-1.0-py3-none-any.whl"
    (run.folder / file).write_bytes(run.index.pages["/" + file])
    expect("the findings", run.measure("audit", "audit", file)["findings"], [])
    installed = {path for path in run.build_and_read_back() if path.startswith("many/")}
    expect("what is missing or extra", installed ^ set(paths), set())


def large_member(run: Run, size: int) -> None:
    libraries = compile_libraries()
    path = "large/libkernels.so"
    run.index.add(
        "large",
        [
            (path, stretched(libraries["libkernels.so"], size)),
            ("large/libhelper.so", [libraries["libhelper.so"]]),
        ],
        is_large=True,
    )
    run.write_stack(["large"], TARGET)
    run.measure("lock", "lock", "stack.toml")
    (row,) = run.measure("audit", "audit", "stack.toml")["grid"]
    expect("the verdict on the library's last bytes", row["gpus"], {"H100": "jit"})
    expect("the library's size", run.build_and_read_back()[path], size)


def many_cells(run: Run, count: int) -> None:
    """Ten sets of twenty packages. Each cell has an `include` entry, and a stack of its own."""
    names = [f"package{i}" for i in range(19)]
    for name in names:
        run.index.add(name, [(f"{name}.py", [b"\n"])])
    for version in range(1, 12):
        run.index.add("core", [("core.py", [b"\n"])], f"{version}.0")

    def write_stack(axis: str, first_version: int) -> None:
        jobs = list(range(count // 10))
        entries = [
            f'{{ core = {core}, {axis} = {job}, pin = "{first_version + core}.0" }},\n'
            for core in range(10)
            for job in jobs
        ]
        run.write_stack(
            [*names, "core=={matrix.pin}"],
            f'[image.env]\nJOB = "{{matrix.{axis}}}"\n'
            f"[matrix]\ncore = {list(range(10))}\n{axis} = {jobs}\n"
            f"include = [\n{''.join(entries)}]\n",
        )

    def measure(label: str, *arguments: str) -> Any:
        cells = run.measure(label, arguments[0], "stack.toml", *arguments[1:])["cells"]
        expect(f"the cells of {label}", len({cell["cell"] for cell in cells}), count)
        return cells

    write_stack("job", 1)
    measure("matrix", "matrix")
    measure("lock", "lock")
    measure("lock --check", "lock", "--check")
    measure("audit", "audit")
    write_stack("task", 1)
    measure("lock, every cell renamed", "lock")
    run.keep_lock_as_old()
    write_stack("task", 2)
    cells = measure("build, with no lock", "build")
    expect("the distinct images", len({cell["digest"] for cell in cells}), count)
    diffs = run.measure("diff", "diff", "old.lock.json", "stack.lock.json")["comparisons"]
    expect("the diffs", [[pin["name"] for pin in d["pins"]] for d in diffs], [["core"]] * count)


def many_tests(run: Run, count: int) -> None:
    sections = [f'[[test]]\nname = "test{i}"\ncommand = ["true"]\n' for i in range(count)]
    run.write_stack([], "".join(sections))
    run.measure("lock", "lock", "stack.toml")
    locked = json.loads((run.folder / "stack.lock.json").read_text())["stack"]["test"]
    expect("the locked tests", len(locked), count)
    run.measure("lock --check", "lock", "stack.toml", "--check")


# Each with its usual size.
CASES: dict[str, tuple[Callable[[Run, int], None], int]] = {
    "packages": (many_packages, 300),
    "files": (many_files, 20_000),
    "member": (large_member, 430_000_000),
    "cells": (many_cells, 70),
    "tests": (many_tests, 3_000),
}


def costs_of(program: Path, case: str, size: int) -> dict[str, Cost]:
    with tempfile.TemporaryDirectory() as folder, serve_index() as index:
        run = Run(program, Path(folder), index)
        CASES[case][0](run, size)
        return run.costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", choices=CASES, action="append", help="only this (default: all)")
    parser.add_argument("--usual", type=int, help="the smaller size, in place of the case's own")
    parser.add_argument("--program", type=Path, default=STACKPIN)
    options = parser.parse_args()
    print("| Input | Command | Seconds | Ratio | Of which uv | Peak MB | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for case in options.case or CASES:
        size = options.usual or CASES[case][1]
        usual, tenfold = (costs_of(options.program.resolve(), case, n) for n in (size, 10 * size))
        title = f"{case}: {size:,} and {10 * size:,}"
        for label, a in usual.items():
            b = tenfold[label]
            uv = f"{a.uv_seconds:.2f}, {b.uv_seconds:.2f}" if b.uv_seconds else ""
            print(
                f"| {title} | {label} | {a.seconds:.2f}, {b.seconds:.2f} "
                f"| {b.seconds / a.seconds:.1f} | {uv} | {a.megabytes:.0f}, {b.megabytes:.0f} "
                f"| {b.megabytes / a.megabytes:.1f} |",
                flush=True,
            )
            title = ""


if __name__ == "__main__":
    main()
