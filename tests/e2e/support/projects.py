"""Source projects with a build backend of their own, so that they need nothing from an index."""

import io
import tarfile
from pathlib import Path

from support.cli import run

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import os, pathlib, sys, time
from wheels import make_wheel

def build_wheel(folder, config_settings=None, metadata_directory=None):
    name, version, *requirements = pathlib.Path("ABOUT").read_text().splitlines()
    text = pathlib.Path("module.py").read_text()
    # Of the shell's variables, a build sees only those that uv needs.
    if "XDG_BUILD_LOG" in os.environ:
        print(name, file=open(os.environ["XDG_BUILD_LOG"], "a"))
    if "broken" in text:
        sys.exit("the compiler said no")
    text = os.path.expandvars(text.replace("NOW", str(time.time())))
    metadata = [f"Requires-Dist: {requirement}" for requirement in requirements]
    file, content = make_wheel(name, version, {f"{name}.py": text}, metadata)
    pathlib.Path(folder, file).write_bytes(content)
    return file
"""


def project_files(name, version="1.0", text="", requirements=()):
    fields = ["Metadata-Version: 2.2", f"Name: {name}", f"Version: {version}"]
    return {
        "pyproject.toml": PYPROJECT,
        "PKG-INFO": "\n".join(fields + [f"Requires-Dist: {r}" for r in requirements]) + "\n",
        "ABOUT": "\n".join([name, version, *requirements]),
        "backend.py": BACKEND,
        "wheels.py": Path(__file__).with_name("wheels.py").read_text(),
        "module.py": text,
    }


def write_project(folder, *args, **kwargs):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in project_files(*args, **kwargs).items():
        (folder / name).write_text(text)


def add_sdist(index, name, version="1.0", files=None, **kwargs):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for path, text in (files or project_files(name, version, **kwargs)).items():
            entry = tarfile.TarInfo(f"{name}-{version}/{path}")
            entry.size = len(text.encode())
            tar.addfile(entry, io.BytesIO(text.encode()))
    file = f"{name}-{version}.tar.gz"
    index.files[file], index.uploaded[file] = buffer.getvalue(), "2020-01-01"
    return file


def commit(folder):
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.org")
    run(*git, "init", "--quiet", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--quiet", "--message=change")
    return run(*git, "rev-parse", "HEAD").strip()
