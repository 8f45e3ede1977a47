#!/usr/bin/env python3
"""Measures recent releases, and rewrites the facts and outlines that ship with stackpin.

It downloads about 130 GB, and deletes each wheel once it is scanned. Scans stay in build/facts, so
a later run downloads only new releases. It needs zstd.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FACTS = ROOT / "src/audit/data/facts.json"
OUTLINES = ROOT / "src/audit/outlines"
SCANS = ROOT / "build/facts"
LARGE = 20_000_000
PYTHONS = ("3.13", "3.12")
NO_SOLUTION = "no set of wheels fits"

# Every release from these on. With dependencies, the NVIDIA wheels that each takes come too.
WITH_DEPENDENCIES = {
    "torch": "2.6",
    "jax-cuda12-plugin[with-cuda]": "0.6",
    "jax-cuda13-plugin[with-cuda]": "0.7",
}
ALONE_OPTIONS = ("--no-deps", "--glibc=2.41")
ALONE = {
    "fbgemm-gpu": "1.1",
    "fbgemm-gpu-genai": "1.3",
    # JAX takes any recent release of these, so `lock` may step back through them all.
    "nvidia-cudnn-cu12": "9.10.1",
    "nvidia-cublas-cu12": "12.8",
    "nvidia-nccl-cu12": "2.26",
    "jaxlib": "0.6",
    "onnxruntime-gpu": "1.19",
    "tensorflow": "2.21",
    "vllm": "0.10",
}


def audit(requirement: str, python: str, *options: str) -> list[Any]:
    """Gives the wheels, or none where the index has no such release."""
    settings = {
        "STACKPIN_CACHE_DIR": str(SCANS / "cache"),
        "STACKPIN_SHARED_FACTS": str(SCANS / "outlines"),
        "STACKPIN_SHIPPED_FACTS": "0",
    }
    with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
        print(requirement, file=file, flush=True)
        command = [str(ROOT / "build/stackpin"), "audit", file.name, "--python", python]
        command += ["--discard-wheels", "--json", *options]
        result = subprocess.run(
            command, env=os.environ | settings, capture_output=True, check=False
        )
    report = json.loads(result.stdout)
    if "error" in report and NO_SOLUTION not in report["error"]["message"]:
        raise RuntimeError(f"{requirement}: {report['error']['message']}")
    return list(report.get("wheels", []))


def releases(package: str, oldest: str, python: str, *options: str) -> Iterator[Any]:
    """Gives the wheels of each release, newest first."""
    requirement = f"{package}>={oldest}"
    while wheels := audit(requirement, python, *options):
        name = package.partition("[")[0]
        version = next(wheel["version"] for wheel in wheels if wheel["name"] == name)
        print(f"{name} {version} for Python {python}", flush=True)
        yield from wheels
        requirement = f"{package}>={oldest},<{version}"


def of_shipped_stacks(known: set[str]) -> Iterator[Any]:
    tables: list[Any] = []
    for path in sorted(ROOT.glob("stacks/*.lock.json")):
        json.loads(path.read_text(), object_hook=tables.append)
    for wheel in tables:
        file = wheel.get("file", "")
        if file.endswith("x86_64.whl") and wheel["size"] > LARGE and file not in known:
            known.add(file)
            print(file, flush=True)
            tag = re.search(r"-cp3(\d+)-cp3", file)
            python = f"3.{tag[1]}" if tag else PYTHONS[0]
            try:
                yield from audit(f"{wheel['name']}=={wheel['version']}", python, *ALONE_OPTIONS)
            except RuntimeError as error:
                print(f"left out: {error}", file=sys.stderr)


def write_outlines(wheels: list[Any]) -> None:
    """One file a package, since its releases have most symbols in common."""
    packed: dict[str, list[Path]] = {}
    for wheel in wheels:
        if wheel["size"] > LARGE:
            for path in sorted(SCANS.glob(f"outlines/{wheel['sha256']}-*.zst"))[-1:]:
                packed.setdefault(wheel["name"], []).append(path)
    OUTLINES.mkdir(exist_ok=True)
    for name, paths in packed.items():
        # From a file, so that the frame records its size.
        with tempfile.NamedTemporaryFile() as plain:
            subprocess.run(["zstd", "-dc", *paths], stdout=plain, check=True)
            output = OUTLINES / f"{name}.zst"
            subprocess.run(["zstd", "-qf", "-19", "--long", plain.name, "-o", output], check=True)
            output.chmod(0o644)


def main() -> None:
    found: list[Any] = []
    for python in PYTHONS:
        for package, oldest in {**WITH_DEPENDENCIES, **ALONE}.items():
            found += releases(package, oldest, python, *(ALONE_OPTIONS if package in ALONE else ()))
    found += of_shipped_stacks({wheel["file"] for wheel in found})
    # Small wheels with no GPU code cost nothing to scan.
    by_file = {w["file"]: w for w in found if "gpu" in w["facts"] or w["size"] > LARGE}
    wheels = [by_file[name] for name in sorted(by_file)]
    write_outlines(wheels)
    lines = (
        json.dumps({key: wheel[key] for key in ("file", "sha256", "facts")}, separators=(",", ":"))
        for wheel in wheels
    )
    pending = FACTS.with_suffix(".tmp")
    pending.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    pending.replace(FACTS)
    print(f"wrote the facts of {len(wheels)} wheels; run scripts/setup to compile them in")


if __name__ == "__main__":
    main()
