"""Puts an exception into words."""

from __future__ import annotations

import re
import traceback

# As the loader, CUDA and the frameworks say that there is no driver or no GPU.
NO_DRIVER = re.compile(
    r"(libcuda|libnvidia-[\w-]+|libnvcuvid|libnvoptix)\.so[.\d]*: cannot open shared object file"
    r"|Found no NVIDIA driver|No (CUDA|HIP) GPUs are available|0 active drivers"
    r"|([Nn]o|not expose a) (usable CUDA|CUDA-capable) device"
)
LOADER_REFUSAL = re.compile(r"cannot open shared object file|cannot enable executable stack")
# Only a namespace has no location.
ABSENT_MEMBER = re.compile(r"cannot import name '(\w+)' from '([\w.]+)' \(unknown location\)")


def causes_of(error: BaseException) -> list[BaseException]:
    """The error, and then each one that led to it."""
    chain = [error]
    while True:
        last = chain[-1]
        cause = last.__cause__ or (None if last.__suppress_context__ else last.__context__)
        if cause is None or cause in chain:
            return chain
        chain.append(cause)


def headline(error: BaseException) -> str:
    lines = [line[:400] for line in str(error).splitlines() if line.strip()]
    kept = lines if len(lines) <= 8 else [*lines[:4], "...", *lines[-3:]]
    return f"{type(error).__name__}: " + "\n".join(kept)


def describe(error: BaseException) -> str:
    lines = [headline(error)]
    first = causes_of(error)[-1]
    if str(first) not in lines[0]:
        lines.append(f"after {headline(first)}")
    frames = traceback.extract_tb(error.__traceback__)
    if places := [frame for frame in frames if not frame.filename.startswith("<")]:
        lines.append(f"at {places[-1].filename}:{places[-1].lineno}")
    return "\n".join(lines)


def missing_from_namespace(error: BaseException) -> str | None:
    """`from google.cloud import bigquery` words a package that is absent as a name that is."""
    match = ABSENT_MEMBER.match(str(error)) if isinstance(error, ImportError) else None
    return f"{match[2]}.{match[1]}" if match else None


def is_the_loaders(error: BaseException) -> bool:
    """Whether another system might load the same files."""
    return any(LOADER_REFUSAL.search(str(cause)) for cause in causes_of(error))


def missing_driver(error: BaseException) -> str | None:
    for cause in causes_of(error):
        if match := NO_DRIVER.search(str(cause)):
            return match[0]
    return None
