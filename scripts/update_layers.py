#!/usr/bin/env python3
"""Builds the layers of common wheels, and rewrites the table of their digests and diff IDs.

It downloads about 50 GB, and keeps 20 GB at most in build/layers. It needs root, for the base.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TABLE = ROOT / "src/layers/data/known-layers.txt"
SETTINGS = {"STACKPIN_CACHE_DIR": str(ROOT / "build/layers"), "STACKPIN_SHIPPED_FACTS": "0"}
OLDEST_TORCH = (2, 8)


def stacks() -> Iterator[tuple[str, list[str]]]:
    """The Python and the pins of each shipped stack, and then of recent releases of torch."""
    for path in sorted(ROOT.glob("stacks/*.lock.json")):
        lock = json.loads(path.read_text())
        if wheels := lock.get("packages"):
            yield lock["stack"]["python"], [f"{w['name']}=={w['version']}" for w in wheels]
    for wheel in json.loads((ROOT / "src/audit/data/facts.json").read_text()):
        name, version, python = wheel["file"].split("-")[:3]
        if name == "torch" and python.startswith("cp3") and version_of(version) >= OLDEST_TORCH:
            yield f"3.{python[3:]}", [f"torch=={version}"]


def version_of(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split(".")[:2]))


def stackpin(*arguments: str | Path) -> bool:
    command = [ROOT / "build/stackpin", *arguments, "--quiet"]
    return subprocess.run(command, env=os.environ | SETTINGS, check=False).returncode == 0


def rows_of(python: str, pins: list[str], folder: Path) -> Iterator[str]:
    stack = {"name": "known", "python": python, "base": "bootstrap:trixie", "packages": pins}
    lines = [f"{key} = {json.dumps(value)}\n" for key, value in stack.items()]
    (path := folder / "stack.toml").write_text("".join(lines) + "bytecode = false\n")
    if not (
        stackpin("lock", path, "--no-audit") and stackpin("build", path, "-o", f"oci:{folder}/i")
    ):
        print(f"left out: {' '.join(pins[:3])}", file=sys.stderr)
        return
    blobs = folder / "i/blobs/sha256"
    (image,) = json.loads((folder / "i/index.json").read_text())["manifests"]
    manifest = json.loads((blobs / image["digest"][7:]).read_text())
    config = json.loads((blobs / manifest["config"]["digest"][7:]).read_text())
    for layer, diff_id in zip(manifest["layers"], config["rootfs"]["diff_ids"], strict=True):
        record = layer.get("annotations", {})
        if (
            record.get("stackpin.inputs", "").startswith("wheel:")
            and "stackpin.parts" not in record
        ):
            yield f"{record['stackpin.inputs']} {layer['digest'][7:]} {diff_id[7:]}\n"


def main() -> None:
    rows: set[str] = set()
    for python, pins in stacks():
        with tempfile.TemporaryDirectory() as folder:
            rows.update(rows_of(python, pins, Path(folder)))
        stackpin("cache", "--prune", "20GB")
    pending = TABLE.with_suffix(".tmp")
    pending.write_text("".join(sorted(rows)))
    pending.replace(TABLE)
    print(f"wrote {len(rows)} layers; run scripts/setup to compile them in")


if __name__ == "__main__":
    main()
