#!/usr/bin/env python3
"""Holds the audit to real imports: scripts/public_projects.py [PROJECT...]

Each project's dependencies are locked for an H100 with no waiver, built, and tested on the CPU. A
refused project is built all the same, with its errors waived, to see whether they are true. One
project takes up to 30 GB, which is freed before the next. Exits 1 if a test fails, a step does not
finish, or the audit and the imports disagree.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
CACHE = Path(os.environ.get("STACKPIN_CACHE_DIR") or BUILD / "projects-cache").resolve()
ENGINE = os.environ.get("STACKPIN_ENGINE") or "docker"
LARGE_FILE = 20_000_000

PROJECTS = {
    "vllm": "vllm==0.36.0",
    # 1.0.1 needs a release of sgl-deep-ep that the index lacks.
    "sglang": "sglang==0.5.23",
    # requirements.txt of comfyanonymous/ComfyUI at 002f2bedd6e4.
    "comfyui": """
        alembic aiohttp>=3.11.8 av>=16.0.0 blake3 comfy-aimdo==0.4.10 comfy-kitchen==0.2.10
        comfyui-embedded-docs==0.5.3 comfyui-frontend-package==1.45.15
        comfyui-workflow-templates==0.9.98 einops filelock glfw kornia>=0.7.1 numpy>=1.25.0 pillow
        psutil pydantic~=2.0 pydantic-settings~=2.0 pyopengl pyyaml requests safetensors>=0.4.2
        scipy sentencepiece simpleeval>=1.0.0 spandrel sqlalchemy>=2.0.0 tokenizers>=0.13.3 torch
        torchaudio torchsde torchvision tqdm transformers>=4.50.3 yarl>=1.18.0""",
    "whisperx": "whisperx==3.8.6",
    # pyproject.toml of google-deepmind/alphafold3 at 0419a9ec602e, for Linux.
    "alphafold3": """
        absl-py>=2.3.1 dm-haiku==0.0.17 etils[epath] jax[cuda12]==0.10.2 msgpack numpy
        rdkit==2026.3.3 tokamax==0.0.12 tqdm zstandard""",
    # pyproject.toml of karpathy/nanochat at 92d63d4.
    "nanochat": """
        filelock>=3.19.0 kernels>=0.11.7 numpy>=1.26.0 psutil>=7.1.0 pyarrow>=21.0.0 rustbpe>=0.1.0
        tiktoken>=0.11.0 torch==2.9.1 wandb>=0.21.3""",
    # requirements.txt of facefusion/facefusion at 33cc6b40, with the ONNX Runtime that its
    # installer takes for CUDA 13. The extras are ours, since it expects CUDA on the system.
    "facefusion": """
        gradio==5.50.0 gradio-rangeslider==0.0.8 numpy==2.4.6 onnx==1.22.0
        onnxruntime-gpu[cuda,cudnn]==1.28.0 opencv-python-headless==5.0.0.93 scipy==1.18.0
        tqdm==4.70.0""",
    "axolotl": "axolotl==0.21.0",
    "diffusers": "diffusers[torch]==0.43.0",
    "ultralytics": "ultralytics==8.4.190",
}

# These pin zstandard 0.22.0 and outlines-core 0.1.26, which have no wheels for Python 3.13.
PYTHON = {"axolotl": "3.12", "sglang": "3.12"}

# An error with one of these codes says that an import will fail, with or without a GPU.
LOAD_CODES = {
    "corrupt-binary",
    "exec-stack",
    "import-error",
    "libc-too-old",
    "missing-library",
    "numpy-abi",
    "undefined-symbol",
}
NEEDS_DRIVER = re.compile(r"^not counted: (\S+) needs a GPU's driver", re.MULTILINE)
FAILED_IMPORT = re.compile(r"^import \S+ \((\S+) \S+\): .*(?:\n  .*)*", re.MULTILINE)

Report = dict[str, Any]


def show(label: str, text: str) -> None:
    print(f"  {label}: " + text.replace("\n", "\n      "), flush=True)


def stackpin(folder: Path, *arguments: str) -> Report:
    result = subprocess.run(
        [str(BUILD / "stackpin"), *arguments, "--json", "--quiet", "--engine", ENGINE],
        cwd=folder,
        env={**os.environ, "STACKPIN_CACHE_DIR": str(CACHE)},
        stdout=subprocess.PIPE,
        check=False,
    )
    report: Report = json.loads(result.stdout)
    for finding in report["findings"]:
        if finding["severity"] != "note" or finding["code"] == "passed-over":
            show(f"{arguments[0]} {finding['severity']}[{finding['code']}]", finding["message"])
    if "error" in report:
        show(f"{arguments[0]} stopped", report["error"]["message"])
    return report


def stack_file(name: str, waived: list[Report]) -> str:
    python = PYTHON.get(name, "3.13")
    text = f'name = "{name}"\npython = "{python}"\nbase = "bootstrap:trixie"\n'
    text += f"packages = {json.dumps(PROJECTS[name].split())}\n"
    text += '[target]\ngpus = ["H100"]\ndriver = "580"\n'
    for code, package in sorted({(error["code"], error["package"] or "") for error in waived}):
        text += f'[[waive]]\ncode = "{code}"\nreason = "to see whether it is true"\n'
        text += f'package = "{package}"\n' if package else ""
    return text


def lock(name: str, folder: Path) -> list[Report] | None:
    """Gives the errors that had to be waived, or None if it cannot be locked even so."""
    waived: list[Report] = []
    while True:
        (folder / "stack.toml").write_text(stack_file(name, waived))
        report = stackpin(folder, "lock", "stack.toml")
        if report["ok"]:
            return waived
        errors = [f for f in report["findings"] if f["severity"] == "error" and f not in waived]
        if not errors:
            return None
        waived += errors


def foretells_an_import(error: Report) -> bool:
    return error["code"] in LOAD_CODES or " for its import," in error["message"]


def disagreements(errors: list[Report], imports: str) -> list[tuple[str, str]]:
    accused = {error["package"]: error for error in errors if foretells_an_import(error)}
    # Their imports stop at the driver, before they could bear the audit out.
    untried = [module.replace("_", "-") for module in NEEDS_DRIVER.findall(imports)]
    failures = list(FAILED_IMPORT.finditer(imports))
    failed = {failure[1] for failure in failures}
    found = [("MISSED by the audit", f[0]) for f in failures if f[1] not in accused]
    return found + [
        ("NOT CONFIRMED by an import", error["message"])
        for package, error in accused.items()
        if package not in failed and not any(name in package for name in untried)
    ]


def large_files() -> set[Path]:
    files = [*CACHE.glob("v1/wheels/*"), *CACHE.glob("v1/blobs/*")]
    return {file for file in files if file.stat().st_size > LARGE_FILE}


def try_project(name: str, folder: Path, image: str) -> tuple[bool, str]:
    """Gives whether all is well, and a line for the summary."""
    errors = lock(name, folder)
    if errors is None:
        return False, "cannot be locked"
    locked = "refused" if errors else "locks"
    if not stackpin(folder, "build", "stack.toml", "--load", "--tag", image)["ok"]:
        return False, f"{locked}, and does not build"
    report = stackpin(folder, "test", image, "--device", "cpu")
    if "error" in report:
        return False, f"{locked}, and cannot be tested"
    for check in report["checks"]:
        show(f"{check['status']} {check['name']}", check["detail"])
    imports = next(check["detail"] for check in report["checks"] if check["name"] == "imports")
    found = disagreements(errors, imports)
    for label, text in found:
        show(label, text)
    unjudged = [error for error in errors if not foretells_an_import(error)]
    for error in unjudged:
        show("TO CONFIRM in another way", error["message"])
    outcome = f"{locked}, {'passes' if report['ok'] else 'fails'} its tests"
    is_well = not found and not unjudged and (report["ok"] or bool(errors))
    return is_well, f"{outcome}; disagreements: {len(found)}; to confirm: {len(unjudged)}"


def main() -> int:
    names = [name.lower() for name in sys.argv[1:]] or list(PROJECTS)
    if not set(names) <= PROJECTS.keys():
        print(f"{__doc__}\nThe projects are: {', '.join(PROJECTS)}", file=sys.stderr)
        return 2
    results = {}
    for name in names:
        print(name, flush=True)
        image = f"stackpin-project-{name}:{uuid.uuid4().hex[:8]}"
        before = large_files()
        try:
            with tempfile.TemporaryDirectory() as folder:
                results[name] = try_project(name, Path(folder), image)
        finally:
            subprocess.run([ENGINE, "rmi", image], capture_output=True, check=False)
            for file in large_files() - before:
                file.unlink(missing_ok=True)
    for name, (_, summary) in results.items():
        print(f"{name:13}{summary}")
    return 0 if all(is_well for is_well, _ in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
