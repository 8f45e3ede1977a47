"""Virtual environments for `stackpin test --env`, and reading its reports."""

import os
import shutil
import sys
import venv
import zipfile
from io import BytesIO

from support.cli import STACKPIN, UV, run
from support.wheels import make_wheel

STANDIN_DRIVER = STACKPIN.parent / "standin"


class Environment:
    def __init__(self, folder):
        venv.create(folder, symlinks=True)
        self.folder = folder
        self.python = folder / "bin/python"
        (self.site_packages,) = folder.glob("lib/*/site-packages")

    def __str__(self):
        return str(self.folder)

    def add(self, name, files=None, requires=(), version="1.0"):
        """Installs a package that is made on the spot."""
        metadata = [f"Requires-Dist: {requirement}" for requirement in requires]
        _, wheel = make_wheel(name, version, files, metadata)
        zipfile.ZipFile(BytesIO(wheel)).extractall(self.site_packages)

    def install(self, real, packages):
        """Installs real wheels, which stackpin's cache keeps between runs."""
        real.lock_path.unlink(missing_ok=True)
        real.write_stack(packages, python="{}.{}".format(*sys.version_info), base="python")
        real("lock", "stack.toml", "--no-audit")
        context = self.folder / "context"
        real("dockerfile", "stack.toml", "--wheels", "-o", context)
        wheels = (context / "wheels").iterdir()
        run(UV, "pip", "install", "--no-cache", "--no-deps", "--python", self.folder, *wheels)
        real.environment.pop("PYTHONDONTWRITEBYTECODE", None)
        return self


def details(report, status):
    return {c["name"]: c["detail"] for c in report["checks"] if c["status"] == status}


def codes(report, severity):
    return [finding["code"] for finding in report["findings"] if finding["severity"] == severity]


def docker_with_a_gpu(folder, *more):
    """The variables for a Docker whose `--gpus all` brings the stand-in driver."""
    flags = [f"--volume={STANDIN_DRIVER}:/driver:ro", "--env=LD_LIBRARY_PATH=/driver", *more]
    (folder / "docker").write_text(
        f"#!{sys.executable}\nimport os, sys\nwords = sys.argv\n"
        f"if '--gpus' in words: words[words.index('--gpus'):words.index('all') + 1] = {flags}\n"
        f"os.execv({shutil.which('docker')!r}, words)\n"
    )
    (folder / "docker").chmod(0o755)
    return {"PATH": f"{folder}:{os.environ['PATH']}"}
