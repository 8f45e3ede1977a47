#!/usr/bin/env python3
"""Measures recent releases, and rewrites the facts that ship with stackpin.

It downloads about 100 GB, and deletes each wheel once it is scanned. Scans stay in the cache, so
a later run downloads only new releases.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
FACTS = ROOT / "src/audit/data/facts.json"
PYTHONS = ("3.13", "3.12")
NO_SOLUTION = "no set of wheels fits"

# Every release from these on. With dependencies, the NVIDIA wheels that each takes come too.
WITH_DEPENDENCIES = {
    "torch": "2.6",
    "jax-cuda12-plugin[with-cuda]": "0.6",
    "jax-cuda13-plugin[with-cuda]": "0.7",
}
ALONE = {
    "fbgemm-gpu": "1.1",
    "fbgemm-gpu-genai": "1.3",
    # JAX takes any recent release of these, so `lock` may step back through them all.
    "nvidia-cudnn-cu12": "9.10.1",
    "nvidia-cublas-cu12": "12.8",
    "nvidia-nccl-cu12": "2.26",
}


def releases(package: str, oldest: str, python: str, *options: str) -> Iterator[list[Any]]:
    """Gives the wheels of each release, newest first."""
    requirement = f"{package}>={oldest}"
    while True:
        with tempfile.NamedTemporaryFile("w", suffix=".txt") as file:
            print(requirement, file=file, flush=True)
            command = [str(ROOT / "build/stackpin"), "audit", file.name, "--python", python]
            command += ["--discard-wheels", "--json", *options]
            report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
        if "error" in report:
            if NO_SOLUTION in report["error"]["message"]:
                return
            sys.exit(f"{requirement}: {report['error']['message']}")
        name = package.partition("[")[0]
        version = next(wheel["version"] for wheel in report["wheels"] if wheel["name"] == name)
        print(f"{name} {version} for Python {python}", flush=True)
        yield report["wheels"]
        requirement = f"{package}>={oldest},<{version}"


def main() -> None:
    wheels = {}
    for python in PYTHONS:
        for package, oldest in {**WITH_DEPENDENCIES, **ALONE}.items():
            options = ["--no-deps"] if package in ALONE else []
            for release in releases(package, oldest, python, *options):
                for wheel in release:
                    # Small wheels with no GPU code cost nothing to scan.
                    if "gpu" in wheel["facts"] or wheel["size"] > 20_000_000:
                        wheels[wheel["file"]] = {
                            key: wheel[key] for key in ("file", "sha256", "facts")
                        }
    lines = (json.dumps(wheels[name], separators=(",", ":")) for name in sorted(wheels))
    pending = FACTS.with_suffix(".tmp")
    pending.write_text("[\n" + ",\n".join(lines) + "\n]\n")
    pending.replace(FACTS)
    print(f"wrote the facts of {len(wheels)} wheels; run scripts/setup to compile them in")


if __name__ == "__main__":
    main()
