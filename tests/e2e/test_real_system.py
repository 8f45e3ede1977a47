"""What `lock` adds to a real Debian base, or tells the user to add, works in the built image."""

import json

import pytest
from support.cli import run

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("docker", "micromamba")]

EXTENSION = """
import importlib, pathlib, subprocess, sysconfig
pathlib.Path("made.c").write_text('''
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "made", PY_VERSION};
PyMODINIT_FUNC PyInit_made(void) { return PyModule_Create(&module); }
''')
include = sysconfig.get_paths()["include"]
subprocess.run(["gcc", "-shared", "-fPIC", "-I", include, "made.c", "-o", "made.so"], check=True)
importlib.invalidate_caches()
print(importlib.import_module("made").__doc__)
"""
KERNEL = "__global__ void twice(float* x) { x[threadIdx.x] *= 2; }"
TARGET = '[target]\ngpus = ["H100"]\n'


def build(real, tag, packages, more="", **settings):
    real.lock_path.unlink(missing_ok=True)
    real.write_stack(packages, more, **settings)
    real("lock", "stack.toml")
    real("build", "stack.toml", "--frozen", "--load", "-t", tag)
    return lambda *command: run("docker", "run", "--rm", "--network=none", tag, *command)


@pytest.mark.parametrize("python", ["3.13", "3.12"])
def test_wheels_find_their_libraries_and_their_compiler(real, new_tag, python):
    packages = ["lightgbm==4.6.0", "opencv-python", "triton"]
    in_image = build(real, tag := new_tag(), packages, TARGET, python=python)
    assert {"gcc", "libgl1", "libgomp1"} <= real.lock()["added_system"]["packages"].keys()
    assert (
        in_image("python", "-c", "import cv2, lightgbm; print(lightgbm.__version__)") == "4.6.0\n"
    )
    assert in_image("python", "-c", EXTENSION).startswith(python)
    report = json.loads(real("audit", tag, "--json").stdout)
    assert [f for f in report["findings"] if f["code"] == "missing-program"] == []


def test_the_conda_line_of_the_hint_gives_an_nvcc_that_compiles(real, new_tag):
    in_image = build(real, new_tag(), [], TARGET, conda=["cuda-nvcc=12.9", "gxx"])
    script = f"echo '{KERNEL}' >k.cu && nvcc -arch=sm_90 -shared -Xcompiler -fPIC k.cu && ls *.out"
    assert in_image("sh", "-c", script) == "a.out\n"


def test_the_lock_lists_nothing_that_an_essential_package_provides(real):
    real.lock_path.unlink(missing_ok=True)
    real.write_stack([], system=["x11-common"])
    real("lock", "stack.toml")
    assert "lsb-base" not in real.lock()["system"]
    real("build", "stack.toml", "--frozen", "-o", "oci:layout")
