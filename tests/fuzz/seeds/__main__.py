"""Writes valid inputs for each parser into FOLDER/TARGET. See target.hpp for their form."""

import shutil
import sys
from pathlib import Path

from archives import archives, binaries, images, wheels
from common import encode
from hosts import KERNEL_FILES, cluster
from programs import SETTINGS, registry, servers, tools
from projects import POETRY_PROJECT, PROJECTS, UV_PROJECT
from typed import (
    APPLICATIONS,
    COMMANDS,
    MATRIX,
    PYPROJECT,
    REQUIREMENTS,
    REQUIREMENTS_FILE,
    STACK,
    WORDS,
    locks,
)


def all_seeds():
    listing = "Package Version\n------- ---\njax 0.6.2\n[pip3] torch==2.9.0\n"
    listing += " + flax==0.12.0\n - flax==0.11.0\nscipy  1.16.0  pypi_0  pypi\n"
    return {
        **binaries(),
        "wheel": wheels(),
        "archive": archives(),
        "requirements": {
            "requirement": REQUIREMENTS,
            "file": [(REQUIREMENTS_FILE, "scipy<2\n"), listing],
            "marker": [
                "python_full_version >= '3.12.3' and ('dev' in dependency_groups or 'a' in extras)"
            ],
            "pyproject": [PYPROJECT, UV_PROJECT, POETRY_PROJECT],
        },
        "stack": {
            "stack": [(STACK, "scipy<2\n"), MATRIX, *APPLICATIONS],
            "package-list": [STACK, *APPLICATIONS],
        },
        "projects": PROJECTS,
        "lock": {"lock": locks()},
        "words": WORDS,
        "commands": COMMANDS,
        "image": images(),
        "registry": registry(),
        "servers": servers(),
        "settings": SETTINGS,
        "tools": tools(),
        "cluster": cluster(),
        "probe": {
            "kernel": [KERNEL_FILES],
            "options": [("--burn=10m", "--timeout", "90s", "--json", "--strict")],
            "json-text": ['a "naïve" \\ \U0001f600\n'],
        },
    }


if __name__ == "__main__":
    # Inputs that once found a bug.
    regressions = Path(__file__).parent.parent / "regressions"
    if regressions.exists():
        shutil.copytree(regressions, sys.argv[1], dirs_exist_ok=True)
    for target, parsers in all_seeds().items():
        folder = Path(sys.argv[1], target)
        folder.mkdir(parents=True, exist_ok=True)
        for parser, seeds in parsers.items():
            for number, seed in enumerate(seeds):
                (folder / f"seed-{parser}-{number}").write_bytes(
                    encode(parser + "\n") + encode(seed)
                )
