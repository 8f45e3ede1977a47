"""Which modules a package offers its users. Wheels also ship tests, scripts and bare libraries."""

from __future__ import annotations

import re
from importlib.util import find_spec

from stackpin_smoke.inventory import Package

# Shipped at the top level by accident, unless the package has that very name.
STRAYS = re.compile(
    r"_.*|tests?|testing|test_.*|.*_tests?|conftest|setup|docs?|examples?|samples?|demos?"
    r"|benchmarks?|scripts?|tools|build|dist|src|bin|third_party"
)

# Public interfaces that importing their parent does not load.
LAZY_MODULES = ("flax.linen", "flax.nnx", "grain.python", "scipy.linalg")

MODULE_FILE = re.compile(r"(\w+)(\.py|\.(cpython-[\w-]+|abi3\w*)\.so)")


def is_dotted_name(parts: list[str]) -> bool:
    return all(part.isidentifier() for part in parts)


def listed_modules(package: Package) -> tuple[set[str], set[str]]:
    """Its outermost packages, however deep in a namespace, and its single-file modules."""
    paths = [file.split("/") for file in package.files]
    folders = {tuple(p[:-1]) for p in paths if p[-1] == "__init__.py" and is_dotted_name(p[:-1])}
    outermost = {f for f in folders if not any(f[:depth] in folders for depth in range(1, len(f)))}
    files = {match[1] for p in paths if len(p) == 1 and (match := MODULE_FILE.fullmatch(p[0]))}
    return {".".join(f) for f in outermost if f}, {name for name in files if name.isidentifier()}


def loose_modules(package: Package, folders: set[str]) -> set[str]:
    """The outermost modules in each folder that has no __init__.py. Importing that runs nothing."""
    by_top: dict[str, list[list[str]]] = {}
    for file in package.files:
        *above, last = file.split("/")
        parts = [*above, match[1]] if above and (match := MODULE_FILE.fullmatch(last)) else []
        is_loose = parts and not any(".".join(above[:n]) in folders for n in range(1, len(parts)))
        if is_loose and is_dotted_name(parts) and not any(map(STRAYS.fullmatch, parts)):
            by_top.setdefault(above[0], []).append(parts)
    depths = {top: min(map(len, found)) for top, found in by_top.items()}
    return {".".join(p) for top, found in by_top.items() for p in found if len(p) == depths[top]}


def exists(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def is_namesake(module: str, package: Package) -> bool:
    """yaml for PyYAML, google.protobuf for protobuf, and fbgemm_gpu for fbgemm-gpu-cpu."""
    words = package.name.split("-")
    spellings = {"".join(words[:count]) for count in range(1, len(words) + 1)}
    spellings |= {re.sub(r"^py(thon)?", "", spelling) for spelling in spellings}
    names = (module, module.rpartition(".")[2])
    return any(re.sub(r"[._]", "", name).lower() in spellings for name in names)


def modules_of(package: Package) -> tuple[list[str], list[str], set[str]]:
    """The modules that are the point of the package, its others, and which of those are loose."""
    folders, files = listed_modules(package)
    loose = loose_modules(package, folders)
    has_only_loose = not any(not STRAYS.fullmatch(name) for name in folders | files)
    if has_only_loose:
        # An editable install, or one with no list of files.
        folders |= {name for name in package.top_level if name.isidentifier() and exists(name)}
        if not package.files:
            folders |= set(filter(exists, [package.name.replace("-", "_")]))

    def is_wanted(module: str) -> bool:
        is_stray = any(STRAYS.fullmatch(part) for part in module.split("."))
        return not is_stray or module.lower() == package.name.replace("-", "_")

    folders, files = set(filter(is_wanted, folders)), set(filter(is_wanted, files))
    main = {module for module in folders | files if is_namesake(module, package)}
    # Beside a real package, a single file is a script or a plug-in, and importing it may run it.
    main = main or folders or files
    lazy = [m for m in LAZY_MODULES if m.partition(".")[0] in main and has_file(package, m)]
    if not has_only_loose:
        # Any other such folder beside real packages holds data or scripts.
        tops = {module.partition(".")[0] for module in main}
        loose = {module for module in loose if module.partition(".")[0] in tops}
    elif len(loose) == 1:
        main = main | loose
    return [*sorted(main), *lazy], sorted((folders | loose) - main), loose - main


def has_file(package: Package, module: str) -> bool:
    path = module.replace(".", "/")
    return f"{path}/__init__.py" in package.files or f"{path}.py" in package.files
