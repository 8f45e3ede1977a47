#!/usr/bin/env -S build/tools/bin/python -B
"""Times wheels on disk to an image in a registry, against BuildKit with uv, and then a new runner.

It needs root, `scripts/setup --test --heavy`, and about eight times the wheels' size on disk. Each
side starts with the base in its own store and in its registry, and with nothing else built.
"""

import argparse
import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import (
    ROOT,
    STACKPIN,
    Command,
    copy_stack,
    output_of,
    seconds,
    seconds_and_megabytes,
    support,
)

# Small, pure Python, and in both frameworks' stacks.
SMALL_PACKAGE = "typing-extensions"


def kinds_of_wheels() -> Iterator[str]:
    """Those whose layers' digests ship with stackpin are not inflated."""
    for kind, setting in [("as unknown wheels", "0"), ("as known wheels", "1")]:
        os.environ["STACKPIN_SHIPPED_FACTS"] = setting
        yield kind


def hash_rate() -> float:
    """Bytes a second of SHA-256 on one processor, at best."""
    block = bytes(256 * 1024)
    times = []
    for _ in range(5):
        digest, start = hashlib.sha256(), time.perf_counter()
        for _ in range(1000):
            digest.update(block)
        times.append(time.perf_counter() - start)
    return 1000 * len(block) / min(times)


def inflate(layers: list[Path]) -> tuple[int, float]:
    """Gives the plain size, and the processor time of ISA-L, with none of the kernel's."""
    size, before = 0, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    for layer in layers:
        with (
            layer.open("rb") as file,
            subprocess.Popen(["igzip", "-dc"], stdin=file, stdout=subprocess.PIPE) as igzip,
        ):
            while igzip.stdout and (piece := igzip.stdout.read(1 << 20)):
                size += len(piece)
    return size, resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before


@dataclass
class Bench:
    folder: Path
    bytecode: bool
    of_base: set[Path] = field(default_factory=set)

    def stackpin(self, command: str, *rest: str | Path) -> Command:
        return [STACKPIN, command, self.folder / "stack.toml", "--quiet", *rest]

    def prepare(self, stack: str) -> None:
        copy_stack(stack, path := self.folder / "stack.toml")
        text = re.sub(r"(?m)^bytecode.*\n", "", path.read_text())
        path.write_text(f"bytecode = {json.dumps(self.bytecode)}\n{text}")
        output_of(self.stackpin("lock"))
        output_of(self.stackpin("dockerfile", "--wheels", "-o", self.folder / "context"))
        self.forget_layers()
        print(f"the base: {seconds(self.stackpin('build', '--base-only')):.0f} s")
        self.of_base = self.blobs()

    def blobs(self) -> set[Path]:
        return set((self.folder / "cache/v1/blobs").iterdir())

    def forget_layers(self) -> None:
        for path in self.blobs() - self.of_base:
            path.unlink()
        os.sync()

    @contextmanager
    def registry(self) -> Iterator[str]:
        """Gives an image's name in a new registry that has the base."""
        shutil.rmtree(self.folder / "registry", ignore_errors=True)
        with support("registry").Registry(self.folder / "registry") as registry:
            name = f"{registry.host}/bench"
            output_of(self.stackpin("build", "--base-only", "--push", "-t", f"{name}:base"))
            self.forget_layers()
            yield name

    def time_layers(self) -> None:
        medians = {}
        for kind in kinds_of_wheels():
            times = []
            for _ in range(3):
                self.forget_layers()
                times.append(seconds(self.stackpin("build")))
            medians[kind] = sorted(times)[1]
        layers = [path for path in self.blobs() - self.of_base if is_gzip(path)]
        plain, inflating = inflate(layers)
        compressed = sum(path.stat().st_size for path in layers)
        hashing = (plain + compressed) / hash_rate()
        limit = (hashing + inflating) / len(os.sched_getaffinity(0))
        print(f"layers of {compressed / 1e9:.2f} GB, and {plain / 1e9:.2f} GB unpacked")
        print(f"  one processor hashes them in {hashing:.1f} s, and inflates in {inflating:.1f} s")
        for kind, taken in medians.items():
            print(f"  {kind}: {taken:.1f} s, {taken / limit:.2f} times the limit of {limit:.1f} s")

    def time_push(self) -> dict[str, float]:
        medians = {}
        for kind in kinds_of_wheels():
            times = []
            for _ in range(3):
                with self.registry() as name:
                    times.append(seconds(self.stackpin("build", "--push", "-t", name)))
            medians[kind] = sorted(times)[1]
            print(f"stackpin to the registry, {kind}: {medians[kind]:.1f} s")
        with self.registry() as name:
            output_of(push := self.stackpin("build", "--push", "-t", name))
            print(f"  again: {seconds(push, runs=5):.2f} s")
            self.time_new_runner("with an empty cache", push)
            self.time_small_change(push)
        return medians

    def time_new_runner(self, label: str, push: Command) -> None:
        """A build that takes nothing from the registry must then give the same digest."""
        reports = []
        with tempfile.TemporaryDirectory() as empty:
            caches = {"STACKPIN_CACHE_DIR": f"{empty}/cache", "UV_CACHE_DIR": f"{empty}/uv"}
            taken, megabytes = seconds_and_megabytes(
                lambda: reports.append(output_of([*push, "--json"], caches))
            )
        reports.append(output_of([*push, "--json", "--no-cache-from"]))
        (digest,) = {json.loads(report)["digest"] for report in reports}
        print(f"  {label}: {taken:.1f} s and {megabytes:.1f} MB, for the same {digest:.19}")

    def time_small_change(self, push: Command) -> None:
        files = {
            p: p.read_text() for p in (self.folder / "stack.toml", self.folder / "stack.lock.json")
        }
        stack, lock = files.values()
        packages = json.loads(lock)["packages"]
        (version,) = (p["version"] for p in packages if p["name"] == SMALL_PACKAGE)
        other = f'packages = ["{SMALL_PACKAGE}!={version}", '
        (self.folder / "stack.toml").write_text(stack.replace("packages = [", other))
        output_of(self.stackpin("lock"))
        self.time_new_runner(f"with an empty cache and another {SMALL_PACKAGE}", push)
        for path, text in files.items():
            path.write_text(text)

    def write_peer_dockerfile(self, base: str, layers: int) -> None:
        """BuildKit compresses and pushes layers side by side, so the wheels are spread evenly."""
        context = self.folder / "context"
        shutil.copy(ROOT / "build/uv", context / "wheels")
        shares: list[list[Path]] = [[] for _ in range(layers)]
        for wheel in sorted(context.glob("wheels/*.whl"), key=os.path.getsize, reverse=True):
            min(shares, key=lambda share: sum(map(os.path.getsize, share))).append(wheel)
        run = "RUN --mount=source=wheels,target=/w /w/uv --no-cache --quiet"
        lines = [f"FROM {base} AS start", f"{run} venv /opt/venv", "FROM start"]
        for share in shares:
            names = " ".join(f"/w/{wheel.name}" for wheel in share)
            compiles = "--compile-bytecode" if self.bytecode else ""
            lines.append(f"{run} pip install -p /opt/venv --no-deps --no-index {compiles} {names}")
        (context / "Dockerfile").write_text("\n".join(lines))

    def time_peer(self, layers: int) -> float:
        docker = support("newer_docker")
        name = f"{docker.MIRROR}/bench"
        self.write_peer_dockerfile(f"{name}:base", layers)
        with self.registry():
            pass
        build: Command = ["docker", "buildx", "build", "--quiet", "--network=none"]
        build += ["--provenance=false", self.folder / "context"]
        output = f"type=registry,name={name},unpack=false,compression=zstd,compression-level=1"
        with docker.newer_docker(size="", storage=self.folder / "registry/storage") as node:
            # This brings the base and the wheels into BuildKit's own store.
            output_of([*build, "--target=start", "--output=type=cacheonly"], node)
            os.sync()
            return seconds_and_megabytes(lambda: output_of([*build, "--output", output], node))[0]


def is_gzip(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", help="a stack file, or a shipped stack, with a bootstrapped base")
    parser.add_argument("--bytecode", action="store_true", help="both sides compile bytecode")
    parser.add_argument(
        "--peer-layers", nargs="*", type=int, default=[1, 2, 4], help="BuildKit runs once for each"
    )
    parser.add_argument("--cache", type=Path, help="a stackpin cache to copy wheels and facts from")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), arguments.bytecode)
        os.environ["STACKPIN_CACHE_DIR"] = f"{name}/cache"
        if arguments.cache:
            output_of(["cp", "--archive", "--link", arguments.cache, f"{name}/cache"])
        print(f"{arguments.stack}, {'with' if arguments.bytecode else 'without'} bytecode")
        bench.prepare(arguments.stack)
        if not arguments.bytecode:
            bench.time_layers()
        ours = bench.time_push()
        for layers in arguments.peer_layers:
            taken = bench.time_peer(layers)
            ratios = ", ".join(f"{taken / own:.1f} times ours {kind}" for kind, own in ours.items())
            print(f"BuildKit and uv, in {layers} layers: {taken:.0f} s, {ratios}")


if __name__ == "__main__":
    main()
