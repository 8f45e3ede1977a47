"""Runs the built executable as a user would."""

import hashlib
import json
import os
import subprocess
import time
from pathlib import Path

from support.schemas import checked

ROOT = Path(__file__).resolve().parents[3]
STACKPIN = Path(os.environ.get("STACKPIN_UNDER_TEST", ROOT / "build/stackpin")).resolve()
UV = ROOT / "build/tools/bin/uv"


def run(*arguments, **options):
    """Runs another program, which must succeed, and gives its output."""
    options = {"capture_output": True, "text": True, "check": False, **options}
    result = subprocess.run([str(argument) for argument in arguments], **options)
    assert result.returncode == 0, f"{arguments}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


class Stackpin:
    def __init__(self, folder, cache, environment):
        self.folder = folder
        self.cache = cache
        self.environment = {**environment, "STACKPIN_UV": str(UV)}

    def start(self, *arguments, env=None, **options):
        environment = {**self.environment, "STACKPIN_CACHE_DIR": self.cache, **(env or {})}
        return subprocess.Popen(
            [STACKPIN, *map(str, arguments)],
            cwd=self.folder,
            env={name: str(value) for name, value in environment.items() if value is not None},
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )

    def __call__(self, *arguments, status=0, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate()
        assert process.returncode == status, f"{arguments}\n{stdout}\n{stderr}"
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def json(self, *arguments, status=0, **options):
        report = checked("report", self(*arguments, "--json", status=status, **options).stdout)
        assert report["ok"] == (status == 0)
        return report

    def write_stack(self, packages, more="", **settings):
        settings = {"name": "demo", "python": "3.13", "base": "bootstrap:trixie", **settings}
        lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
        text = "".join(lines) + f"packages = {json.dumps(packages)}\n{more}"
        (self.folder / "stack.toml").write_text(text)

    @property
    def lock_path(self):
        return self.folder / "stack.lock.json"

    def lock(self):
        return checked("lock", self.lock_path.read_text())

    def pins(self, field="version"):
        return {p["name"]: p[field] for p in self.lock()["packages"] if field in p}

    def cached(self, kind):
        return sorted((self.cache / "v1" / kind).iterdir())

    def cached_wheels(self):
        """Debian's files share their folder."""
        return [
            path for path in self.cached("wheels") if not path.read_bytes().startswith(b"!<arch>")
        ]

    def assert_cache_is_sound(self):
        assert self.cached("scratch") == []
        for path in self.cached("wheels") + self.cached("blobs"):
            assert hashlib.sha256(path.read_bytes()).hexdigest() == path.name
