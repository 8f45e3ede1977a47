"""A physical NVIDIA GPU is the judge. These need nvcc, and run with `pytest -m gpu`.

The frameworks under test are those of the Python that runs pytest.
"""

import os
import site
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import launches, sabotage
from support.cli import ROOT, Stackpin, run
from support.environments import Environment, codes, details
from support.schemas import checked

pytestmark = pytest.mark.gpu

# What the audit must report for each of CUDA's errors.
FINDING_OF_ERROR = {209: "no-kernel", 222: "ptx-too-new"}

# Stands before the real driver, and flips one bit of all that comes back from the GPU.
FLIPPING_DRIVER = """
#include <dlfcn.h>
#include <stddef.h>

int cuMemcpyDtoH_v2(char* to, unsigned long long from, size_t size) {
  int (*real)(char*, unsigned long long, size_t) = dlsym(dlopen(REAL, RTLD_NOW), __func__);
  int status = real(to, from, size);
  to[size / 2] ^= 1;
  return status;
}
"""


@pytest.fixture(scope="module")
def here(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gpu")
    return Stackpin(folder, folder / "cache", os.environ)


@pytest.fixture(scope="module")
def host(here):
    return here.json("doctor")["host"]


def test_the_audit_foretells_every_launch(here, host, tmp_path):
    launches.build_all("nvcc", tmp_path)
    # Those of other toolkits, if they were brought along.
    libraries = sorted([*tmp_path.glob("*.so"), *(ROOT / "build/launches").glob("*.so")])
    target = ["--gpu", host["gpus"][0]["capability"], "--driver", host["driver"]]

    def happened(library):
        if status := launches.launch(library):
            return "none", [FINDING_OF_ERROR.get(status, f"error {status}")]
        return "jit" if launches.launch(library, CUDA_DISABLE_PTX_JIT="1") else "native", []

    def foretold(library):
        process = here.start("audit", library, *target, "--json")
        report = checked("report", process.communicate()[0])
        ((cell,),) = (row["gpus"].values() for row in report["grid"])
        return cell.lower(), codes(report, "error")

    with ThreadPoolExecutor(8) as pool:
        outcomes = dict(pool.map(lambda path: (path.name, happened(path)), libraries))
    print(*outcomes.items(), sep="\n")
    assert {path.name: foretold(path) for path in libraries} == outcomes
    assert {cell for cell, _ in outcomes.values()} == {"native", "jit", "none"}


def test_the_probe_fails_when_the_gpu_gives_back_a_wrong_bit(here, host, tmp_path):
    real = host["libcuda"]
    (tmp_path / "flip.c").write_text(FLIPPING_DRIVER)
    # Linking to a library of that name makes the real driver a dependency, by its path.
    link = ["gcc", "-shared", "-fPIC", "-Wl,--no-as-needed"]
    run(*link, "-xc", os.devnull, f"-Wl,-soname,{real}", "-o", "name.so", cwd=tmp_path)
    run(*link, f'-DREAL="{real}"', "flip.c", "name.so", "-o", "libcuda.so.1", cwd=tmp_path)
    path = os.pathsep.join([str(tmp_path), os.environ.get("LD_LIBRARY_PATH", "")])
    report = here.json("doctor", status=1, env={"LD_LIBRARY_PATH": path})
    print(details(report, "fail"))
    computing = {"launch", "atomics", "gemm-fp32", "gemm-fp64", "gemm-tensor"}
    assert computing | {"memory", "device-copy", "host-copy"} <= set(details(report, "fail"))


def test_a_hidden_gpu_fails_and_says_why(here):
    report = here.json("doctor", status=1, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "hidden-devices" in codes(report, "error")


def test_every_check_on_the_gpu_fails_when_its_result_is_wrong(here, tmp_path):
    environment = Environment(tmp_path / "venv")
    folders = [*site.getsitepackages(), *os.environ.get("PYTHONPATH", "").split(os.pathsep)]
    (environment.site_packages / "outer.pth").write_text("\n".join(folders))
    corruptions = ("JAX", "TORCH", "PEFT", "BITSANDBYTES", "CUPY", "ONNXRUNTIME")
    with sabotage.in_environment(environment, "".join(vars(sabotage)[c] for c in corruptions)):
        report = here.json("test", "--env", environment, "--device=gpu", status=1)
    failures = {name: why for name, why in details(report, "fail").items() if name != "imports"}
    print(*failures.items(), sep="\n")
    assert {name.partition(".")[0] for name in details(report, "pass")} <= {"probe", "imports"}
    # A crash would not show that the comparison works.
    assert failures
    assert not any("Error" in why or "the process" in why for why in failures.values())
