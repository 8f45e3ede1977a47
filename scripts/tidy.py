#!/usr/bin/env python3
"""Runs clang-tidy on the files named, but for those that have passed as they are now.

It reads them in the translation units that the build compiles, which mostly hold a whole folder.
A pass is remembered by a hash of the unit, our files that it includes, its flags, and
clang-tidy's version and settings. The records are in stackpin-lint, in the XDG cache folder.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = ROOT / "build/tools/bin/clang-tidy"
PASSES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "stackpin-lint"


def add_with_headers(path: Path, include_folders: list[Path], found: set[Path]) -> None:
    found.add(path)
    for name in re.findall(r'^\s*#\s*include "(.+)"', path.read_text(), re.MULTILINE):
        for header in ((folder / name).resolve() for folder in [path.parent, *include_folders]):
            if header.is_file() and header not in found:
                add_with_headers(header, include_folders, found)


def files_of(unit: Path, command: str) -> set[Path]:
    found: set[Path] = set()
    add_with_headers(unit, [Path(folder) for folder in re.findall(r" -I(\S+)", command)], found)
    return found


def settings_for(source: Path) -> Path:
    """clang-tidy would look for them above the unit, which lies in the build folder."""
    return next(path for folder in source.parents if (path := folder / ".clang-tidy").exists())


def record_of(inputs: set[Path], command: str, version: bytes) -> Path:
    digest = hashlib.sha256(version + command.replace(str(ROOT), "").encode())
    for path in sorted(inputs):
        digest.update(os.path.relpath(path, ROOT).encode() + b"\0" + path.read_bytes())
    return PASSES / digest.hexdigest()


def main() -> None:
    sources = {Path(name).resolve() for name in sys.argv[1:]}
    database = json.loads((ROOT / "build/compile_commands.json").read_text())
    commands = {Path(entry["file"]).resolve(): entry["command"] for entry in database}
    files = {unit: files_of(unit, command) for unit, command in commands.items() if unit.exists()}
    if unbuilt := sources.difference(*files.values()):
        sys.exit(f"tidy: the build does not compile {', '.join(map(str, sorted(unbuilt)))}")
    version = subprocess.run([TIDY, "--version"], capture_output=True, check=True).stdout
    PASSES.mkdir(parents=True, exist_ok=True)

    def passes(unit: Path) -> bool:
        settings = settings_for(min(files[unit] & sources))
        record = record_of(files[unit] | {settings, ROOT / ".clang-tidy"}, commands[unit], version)
        if not record.exists():
            options = [f"-p={ROOT / 'build'}", f"--config-file={settings}", "--quiet"]
            if subprocess.run([TIDY, *options, unit], check=False).returncode != 0:
                return False
            record.touch()
        return True

    # The largest first, so that none is left to run alone at the end.
    units = sorted(
        (unit for unit in files if files[unit] & sources), key=lambda unit: -len(files[unit])
    )
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        results = list(pool.map(passes, units))
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
