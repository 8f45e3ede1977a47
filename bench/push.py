#!/usr/bin/env python3
"""Times wheels on disk to an image in a registry, against Docker and buildah.

It needs docker, buildah, skopeo and docker-registry, and about ten times the wheels' size on disk.
Every side starts with the base in its own store and in the registry, and with nothing else built.
"""

import argparse
import gzip
import hashlib
import json
import os
import re
import resource
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from measure import ROOT, STACKPIN, Command, seconds

PEERS = ["docker-pip", "docker-uv", "buildah-uv"]
BASE = "localhost/stackpin-bench:base"
# Small, pure Python, and in both frameworks' stacks.
SMALL_PACKAGE = "typing-extensions"


def output_of(command: Command) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def serve(command: Command, port: int) -> Iterator[int]:
    """Gives the server's process ID."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield server.pid
        finally:
            server.kill()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def processor_seconds(pid: int) -> tuple[float, float]:
    """In the program itself, and in the kernel."""
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    tick = os.sysconf("SC_CLK_TCK")
    return int(fields[11]) / tick, int(fields[12]) / tick


def unpacked_size(layer: Path) -> int:
    with gzip.open(layer) as plain:
        return sum(map(len, iter(lambda: plain.read(1 << 20), b"")))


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


@dataclass
class Bench:
    folder: Path
    bytecode: bool
    of_base: set[Path] = field(default_factory=set)

    def stackpin(self, *arguments: str | Path) -> Command:
        command, *rest = arguments
        return [STACKPIN, command, self.folder / "stack.toml", "--quiet", *rest]

    def prepare(self, stack: str) -> None:
        path = self.folder / "stack.toml"
        if Path(stack).is_file():
            shutil.copy(stack, path)
        else:
            output_of([STACKPIN, "init", stack, "-o", path])
        text = re.sub(r"(?m)^bytecode.*\n", "", path.read_text())
        path.write_text(f"bytecode = {json.dumps(self.bytecode)}\n{text}")
        output_of(self.stackpin("lock"))
        output_of(self.stackpin("dockerfile", "--wheels", "-o", self.folder / "context"))
        output_of(
            self.stackpin(
                "build", "--base-only", "--load", "-t", BASE, "-o", f"oci:{self.folder}/base"
            )
        )
        of_base = {path.name for path in (self.folder / "base/blobs/sha256").iterdir()}
        self.of_base = {path for path in self.blobs() if path.name in of_base}

    def blobs(self) -> list[Path]:
        return list((self.folder / "cache/v1/blobs").iterdir())

    def forget_layers(self) -> None:
        for path in set(self.blobs()) - self.of_base:
            path.unlink()
        os.sync()

    @contextmanager
    def registry(self) -> Iterator[tuple[str, int]]:
        """Gives an image's name in a new registry that has the base, and the registry's process."""
        port, storage = free_port(), self.folder / "registry"
        settings = {
            "version": 0.1,
            "storage": {"filesystem": {"rootdirectory": str(storage)}},
            "http": {"addr": f"127.0.0.1:{port}"},
        }
        (self.folder / "registry.yml").write_text(json.dumps(settings))
        name = f"127.0.0.1:{port}/bench"
        with serve(["docker-registry", "serve", self.folder / "registry.yml"], port) as pid:
            copy: Command = ["skopeo", "copy", "-q", "--dest-tls-verify=false"]
            output_of([*copy, f"oci:{self.folder}/base:base", f"docker://{name}:base"])
            os.sync()
            yield name, pid
        shutil.rmtree(storage)

    def time_layout(self) -> None:
        self.forget_layers()
        layout = self.folder / "layout"
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        taken = seconds(self.stackpin("build", "-o", f"oci:{layout}"))
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        made = {path.name for path in set(self.blobs()) - self.of_base}
        layers = [path for path in (layout / "blobs/sha256").iterdir() if path.name in made]
        plain = sum(map(unpacked_size, layers))
        compressed = sum(path.stat().st_size for path in layers)
        limit = (plain + compressed) / hash_rate() / len(os.sched_getaffinity(0))
        print(f"layers: {compressed / 1e9:.2f} GB, and {plain / 1e9:.2f} GB unpacked")
        print(f"to a layout: {taken:.1f} s, {taken / limit:.1f} times the limit of {limit:.1f} s")
        own, kernel = after.ru_utime - before.ru_utime, after.ru_stime - before.ru_stime
        print(f"  processor: {own:.1f} s own, {kernel:.1f} s kernel")
        shutil.rmtree(layout)

    def time_push(self) -> float:
        self.forget_layers()
        with self.registry() as (name, pid):
            push = self.stackpin("build", "--push", "-t", name)
            before = processor_seconds(pid)
            taken = seconds(push)
            own, kernel = (b - a for a, b in zip(before, processor_seconds(pid), strict=True))
            print(f"stackpin to the registry: {taken:.1f} s")
            print(f"  the registry's processor: {own:.1f} s own (hashing), {kernel:.1f} s kernel")
            print(f"  unchanged: {seconds(push, runs=5):.3f} s")
            self.time_small_change(push)
        return taken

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
        start = time.perf_counter()
        sent = json.loads(output_of([*push, "--json"]))["pushed_bytes"]
        share = sent / sum(package["size"] for package in packages)
        print(f"  another {SMALL_PACKAGE}: {time.perf_counter() - start:.2f} s, {share:.2%} pushed")
        for path, text in files.items():
            path.write_text(text)

    def time_load(self) -> None:
        self.forget_layers()
        name = "localhost/stackpin-bench:loaded"
        taken = seconds(self.stackpin("build", "--load", "--engine=docker", "-t", name))
        output_of(["docker", "run", "--rm", name, "python", "-V"])
        print(f"stackpin to a runnable image in Docker: {taken:.1f} s")
        output_of(["docker", "rmi", name])

    def write_peer_context(self, installer: str, wheels: str) -> Path:
        """One layer, and no wheel in the context: the quickest form of such a Dockerfile."""
        context = self.folder / "peer"
        context.mkdir(exist_ok=True)
        pins = re.findall(r"(?m)^\S+==\S+", (self.folder / "context/requirements.txt").read_text())
        (context / "pins.txt").write_text("\n".join(pins))
        options = f"-q --no-deps --no-index --find-links {wheels} -r /pins.txt"
        if installer == "uv":
            shutil.copy(ROOT / "build/uv", context)
            compiles = "--compile-bytecode" if self.bytecode else ""
            install = f"/uv pip install --no-cache -p /opt/venv {compiles} {options}"
        else:
            (context / "uv").unlink(missing_ok=True)
            compiles = "--compile" if self.bytecode else "--no-compile"
            install = f"pip --python /opt/venv install --no-cache-dir {compiles} {options}"
        (context / "Dockerfile").write_text(
            f"FROM {BASE}\nCOPY . /\nRUN python3 -m venv --without-pip /opt/venv && {install}\n"
        )
        return context

    def time_peer(self, peer: str) -> tuple[float, float]:
        builder, installer = peer.split("-")
        wheels, port = self.folder / "context/wheels", free_port()
        server: Command = [
            sys.executable,
            "-m",
            "http.server",
            "-b",
            "127.0.0.1",
            "-d",
            wheels,
            str(port),
        ]
        with self.registry() as (name, _), serve(server, port):
            if builder == "docker":
                # Without BuildKit, Docker cannot mount a folder for a build.
                context = self.write_peer_context(installer, f"http://127.0.0.1:{port}")
                tool: Command = ["docker"]
                build: Command = ["build", "--no-cache"]
                push: Command = ["push", "-q"]
            else:
                context = self.write_peer_context(installer, "/wheels")
                tool = ["buildah", "--root", self.folder / "buildah"]
                build = ["build", "--isolation=chroot", "-v", f"{wheels}:/wheels:ro"]
                push = ["push", "-q", "--tls-verify=false"]
                output_of(
                    [
                        *tool,
                        "tag",
                        output_of([*tool, "pull", "-q", f"docker-daemon:{BASE}"]).strip(),
                        BASE,
                    ]
                )
            output_of([*tool, "tag", BASE, f"{name}:base"])
            output_of([*tool, *push, f"{name}:base"])
            built = seconds([*tool, *build, "-q", "--network=host", "-t", name, context])
            pushed = seconds([*tool, *push, name])
            output_of([*tool, "rmi", name, f"{name}:base"])
        return built, pushed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", help="a stack file, or a shipped stack, with a bootstrapped base")
    parser.add_argument("--bytecode", action="store_true", help="every side compiles bytecode")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS)
    parser.add_argument("--no-load", action="store_true", help="leave out stackpin's --load")
    parser.add_argument("--cache", type=Path, help="a stackpin cache to copy wheels and facts from")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        bench = Bench(Path(name), arguments.bytecode)
        os.environ["STACKPIN_CACHE_DIR"] = f"{name}/cache"
        if arguments.cache:
            output_of(["cp", "--archive", "--link", arguments.cache, f"{name}/cache"])
        try:
            bench.prepare(arguments.stack)
            print(f"{arguments.stack}, {'with' if arguments.bytecode else 'without'} bytecode")
            bench.time_layout()
            ours = bench.time_push()
            if not arguments.no_load:
                bench.time_load()
            bench.forget_layers()
            for peer in arguments.peers:
                built, pushed = bench.time_peer(peer)
                ratio = (built + pushed) / ours
                print(
                    f"{peer}: build {built:.0f} s and push {pushed:.0f} s, {ratio:.1f} times ours"
                )
        finally:
            subprocess.run(["docker", "rmi", BASE], capture_output=True, check=False)


if __name__ == "__main__":
    main()
