"""Builds a wheel in a container of the target, from the tar of a source on standard input.

Its arguments are the project's folder in that source, and the prefix of conda-forge's CUDA toolkit
or nothing. The first line of output is the wheel's name, with the wheel after it; or it is "needs",
and each further line is a requirement of the build that is not installed.
"""

import os
import shutil
import sys
import sysconfig
import tarfile
from collections.abc import Iterable
from pathlib import Path

from build import ProjectBuilder

# Fixed, since compilers record it.
SOURCE = Path("/tmp/source")


def link_missing(paths: "Iterable[Path]", folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for path in sorted(paths):
        # A wheel has libcublas.so.12, and a linker asks for libcublas.so.
        stem, extension, _ = path.name.partition(".so.")
        for name in {path.name, stem + extension.rstrip(".")}:
            if not os.path.lexists(folder / name):
                (folder / name).symlink_to(path)


def complete_toolkit(prefix: Path) -> None:
    """Lays it out as build systems expect one, with the libraries of NVIDIA's wheels."""
    wheels = Path(sysconfig.get_path("purelib"), "nvidia")
    for part in ("include", "lib"):
        for target in prefix.glob("targets/*-linux"):
            link_missing(wheels.glob(f"*/{part}/*"), target / part)
            link_missing(target.glob(f"{part}/*"), prefix / part)
    link_missing(prefix.glob("include/cccl/*"), prefix / "include")
    if not (prefix / "lib64").exists():
        (prefix / "lib64").symlink_to("lib")
    # conda-forge's compiler has a C library of its own, and sees none of the base's files.
    for system in prefix.glob("*-conda-linux-gnu/sysroot/usr"):
        link_missing(Path("/usr/include").glob("*"), system / "include")
        link_missing(Path("/usr/include").glob("*-linux-gnu/*"), system / "include")
        link_missing(Path("/usr/lib").glob("*-linux-gnu/lib*.so"), system / "lib64")
    stubs = os.pathsep.join(map(str, prefix.glob("targets/*-linux/lib/stubs")))
    os.environ.setdefault("LIBRARY_PATH", stubs)


def main() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(SOURCE)
    if sys.argv[2]:
        complete_toolkit(Path(sys.argv[2]))
    builder = ProjectBuilder(SOURCE / sys.argv[1])
    if missing := builder.check_dependencies("wheel"):
        answer.write("\n".join(["needs", *sorted(chain[0] for chain in missing)]).encode())
    else:
        wheel = Path(builder.build("wheel", "/tmp/wheel"))
        answer.write(wheel.name.encode() + b"\n")
        with wheel.open("rb") as content:
            shutil.copyfileobj(content, answer)
    answer.close()


try:
    main()
except Exception as error:  # The backend has told the cause, which a traceback would bury.
    sys.exit(str(error))
