#!/usr/bin/env python3
"""Times the first lock of a stack, with every cache empty, against uv on the same packages."""

import argparse
import statistics
import sys
import tempfile
import tomllib
from functools import partial
from pathlib import Path

from measure import ROOT, STACKPIN, Command, copy_stack, output_of, seconds_and_megabytes


def one_round(stack: str, folder: Path) -> dict[str, tuple[float, float]]:
    copy_stack(stack, path := folder / "stack.toml")
    settings = tomllib.loads(path.read_text())
    (folder / "in.txt").write_text("\n".join(settings["packages"]))
    (folder / "second.toml").write_text(path.read_text())
    peer: Command = [
        ROOT / "build/uv",
        "pip",
        "compile",
        "--quiet",
        "--no-cache",
        folder / "in.txt",
    ]
    peer += ["--native-tls", "--generate-hashes", "--python-version", settings["python"]]
    # Or it would first look for that version of Python, which takes longer than resolving.
    peer += ["--no-python-downloads", "--python", sys.executable]
    commands: dict[str, Command] = {
        "uv": peer,
        "stackpin": [STACKPIN, "lock", "--quiet", path],
        "stackpin, for a second stack like it": [STACKPIN, "lock", "-q", folder / "second.toml"],
    }
    caches = {"STACKPIN_CACHE_DIR": f"{folder}/cache", "UV_CACHE_DIR": f"{folder}/uv"}
    return {
        name: seconds_and_megabytes(partial(output_of, command, caches))
        for name, command in commands.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stack", help="a stack file, or a shipped stack")
    arguments = parser.parse_args()
    rounds = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            rounds.append(one_round(arguments.stack, Path(folder)))
    peer = statistics.median(each["uv"][0] for each in rounds)
    for name in rounds[0]:
        taken, megabytes = sorted(each[name] for each in rounds)[1]
        print(f"{name}: {taken:.1f} s, {taken / peer:.1f} times uv's, and {megabytes:.0f} MB")


if __name__ == "__main__":
    main()
