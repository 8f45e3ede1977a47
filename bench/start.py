#!/usr/bin/env -S build/tools/bin/python -B
"""Times a new node from `docker pull` to a first result, for each --compression.

It needs root, `scripts/setup --test --heavy`, and six times the wheels' size on disk. Each node is
a new Docker with an empty store, and its registry is on the loopback of its own network.
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import STACKPIN, Command, copy_stack, output_of, seconds, support

FIRST_RESULT = "import torch; a = torch.ones(512, 512); assert (a @ a)[0, 0] == 512"
# The compression, and the snapshotter's settings if the pull is lazy.
PULLS: dict[str, tuple[str, dict[str, Any] | None]] = {
    "gzip": ("gzip", None),
    "zstd": ("zstd", None),
    "estargz": ("estargz", {}),
    "estargz, with no fetch in the background": ("estargz", {"NoBackgroundFetch": True}),
}


def time_node(pull: str, rate: str, storage: Path, code: str) -> float:
    compression, settings = PULLS[pull]
    docker = support("newer_docker")
    name = f"{docker.MIRROR}/bench:{compression}"
    with docker.newer_docker(size="", storage=storage, stargz=settings, rate=rate) as node:
        os.sync()
        start = time.perf_counter()
        output_of(["docker", "pull", "--quiet", name], node)
        pulled = time.perf_counter() - start
        output_of(["docker", "run", "--rm", "--network=none", name, "python", "-c", code], node)
        taken, megabytes = time.perf_counter() - start, node.bytes_on_its_network() / 1e6
        print(f"  {pull}: {taken:.1f} s ({pulled:.1f} s to pull) and {megabytes:.0f} MB", end="")
        if settings and not rate:
            output_of([STACKPIN, "test", name, "--device=cpu", "--engine=docker", "-q"], node)
            print(f"; `test` passes, after {node.bytes_on_its_network() / 1e6:.0f} MB", end="")
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", help="a stack file, or a shipped stack")
    parser.add_argument("--code", default=FIRST_RESULT, help="the Python that gives the result")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        copy_stack(arguments.stack, stack := Path(folder, "stack.toml"))
        with support("registry").Registry(Path(folder, "registry")) as registry:
            for compression in ("gzip", "zstd", "estargz"):
                build: Command = [STACKPIN, "build", stack, "-q", f"--compression={compression}"]
                taken = seconds([*build, "--push", "-t", f"{registry.host}/bench:{compression}"])
                layers = registry.manifest(registry.tags("bench")[compression])["layers"]
                size = sum(layer["size"] for layer in layers) / 1e9
                print(
                    f"{compression}: {size:.2f} GB, built and pushed in {taken:.0f} s", flush=True
                )
        for rate in ("", "1gbit"):
            print(f"through a link of {rate}" if rate else "on loopback")
            times = []
            for pull in PULLS:
                times.append(
                    time_node(pull, rate, Path(folder, "registry/storage"), arguments.code)
                )
                print(f"; {times[0] / times[-1]:.1f} times as fast as gzip", flush=True)


if __name__ == "__main__":
    main()
