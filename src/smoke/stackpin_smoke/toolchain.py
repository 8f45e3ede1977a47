"""What Triton and Inductor need in order to compile at run time, and empty caches for them."""

from __future__ import annotations

import os
import shlex
import shutil
import sysconfig
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager

from stackpin_smoke import errors
from stackpin_smoke.check import CheckError

# The variable that names a compiler, and the programs that are sought without it.
COMPILERS = {"C": ("CC", ["gcc", "clang"]), "C++": ("CXX", ["g++"])}
HINT = 'on Debian, add "gcc", "g++" and "python3-dev" to `system` in the stack file'


def missing_for(language: str) -> str | None:
    """Why no extension module can be built in this language, if that is so."""
    variable, programs = COMPILERS[language]
    if not any(map(shutil.which, shlex.split(os.environ.get(variable, ""))[:1] or programs)):
        return f"there is no {language} compiler"
    # Where both look. INCLUDEPY may name the folder that a moved Python was built in.
    if not os.path.exists(os.path.join(sysconfig.get_path("include", "posix_prefix"), "Python.h")):
        return "there is no Python.h"
    return None


@contextmanager
def explaining_failure(language: str) -> Iterator[None]:
    """The attempt decides, since a release may need less. What is absent then heads its error."""
    try:
        yield
    except CheckError:
        raise
    except Exception as error:
        if missing := missing_for(language):
            raise CheckError(f"{missing}; {HINT}\n{errors.headline(error)}") from error
        raise


def can_load_from_temporary_folder() -> bool:
    return not os.statvfs(tempfile.gettempdir()).f_flag & os.ST_NOEXEC


def use_empty_caches() -> None:
    """A cached kernel would prove nothing of the compiler."""
    if can_load_from_temporary_folder():
        for variable in ("TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR"):
            os.environ[variable] = tempfile.mkdtemp()
    else:
        os.environ["TRITON_ALWAYS_COMPILE"] = "1"
