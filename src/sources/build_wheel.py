"""Builds a wheel in a container of the target, from the tar of a source on standard input.

Its argument is the project's folder in that source. The first line of output is the wheel's name,
with the wheel after it; or it is "needs", and each further line is a requirement of the build that
is not installed.
"""

import os
import shutil
import sys
import tarfile
from pathlib import Path

from build import ProjectBuilder

# Fixed, since compilers record it.
SOURCE = Path("/tmp/source")


def main() -> None:
    answer = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    with tarfile.open(fileobj=sys.stdin.buffer, mode="r|") as archive:
        archive.extraction_filter = lambda member, _: member
        archive.extractall(SOURCE)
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
