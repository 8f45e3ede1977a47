"""The tools that own other people's locks, which are the judges of how stackpin reads them."""

import json
import sys
from pathlib import Path

from support.cli import UV, run

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"


class Owners:
    def __init__(self, stackpin, index):
        self.folder = stackpin.folder
        self.index = index
        self.venv = stackpin.folder.parent / "owners-venv"
        self.environment = {name: str(value) for name, value in stackpin.environment.items()}
        self.environment |= {"UV_DEFAULT_INDEX": index.url, "UV_PYTHON": sys.executable}
        self.environment |= {"UV_PROJECT_ENVIRONMENT": str(self.venv)}
        self.environment |= {"POETRY_KEYRING_ENABLED": "false", "VIRTUAL_ENV": str(self.venv)}
        self.uv("venv", self.venv, "--no-project")

    def write(self, text, name="pyproject.toml"):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text.replace("INDEX", self.index.url).replace("HOST", self.index.host))

    def uv(self, *arguments):
        return run(UV, *arguments, cwd=self.folder, env=self.environment)

    def poetry(self, *arguments):
        command = (sys.executable, "-m", "poetry", "--no-cache", *arguments)
        return run(*command, cwd=self.folder, env=self.environment)

    def installed(self, venv=None):
        python = Path(venv or self.venv, "bin/python")
        listed = json.loads(self.uv("pip", "list", "--format=json", "--python", python))
        return {package["name"]: package["version"] for package in listed}
