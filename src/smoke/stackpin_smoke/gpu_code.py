"""Whether an installed package has GPU code, as far as its name, files and requirements show."""

from __future__ import annotations

import re
import struct
from pathlib import Path

from stackpin_smoke.inventory import Package

# Kernels in files of their own, and sources that are compiled at run time.
KERNEL_SUFFIXES = (".cubin", ".fatbin", ".ptx", ".hsaco", ".cu", ".hip")
KERNEL_SECTIONS = {b".nv_fatbin", b"__nv_relfatbin", b".hip_fatbin"}
LIBRARY = re.compile(r"\.so(\.\d+)*$")
# As makers name their GPU builds, whose code may lie in another package.
GPU_BUILD = re.compile(r"-(cu1\d+|cuda1\d+x?|gpu|rocm)(-|$)")
LONGEST_NAME_TABLE = 1 << 20


def section_names(path: Path) -> list[bytes]:
    """Of a 64-bit little-endian ELF file. Any other, and one that is damaged, has none."""
    try:
        with path.open("rb") as file:
            header = file.read(64)
            if not header.startswith(b"\x7fELF\x02\x01"):
                return []
            table, entry_size, names_index = struct.unpack_from("<Q10xH2xH", header, 40)
            file.seek(table + names_index * entry_size + 24)
            offset, size = struct.unpack("<QQ", file.read(16))
            file.seek(offset)
            return file.read(min(size, LONGEST_NAME_TABLE)).split(b"\0")
    except (OSError, ValueError, OverflowError, struct.error):
        return []


def is_in(package: Package) -> bool:
    if GPU_BUILD.search(package.name) and not package.name.startswith("nvidia-"):
        return True
    # Triton's kernels are Python files like any other.
    if "triton" in package.requires or any(f.endswith(KERNEL_SUFFIXES) for f in package.files):
        return True
    libraries = filter(LIBRARY.search, package.files)
    return any(KERNEL_SECTIONS.intersection(section_names(package.folder / f)) for f in libraries)
