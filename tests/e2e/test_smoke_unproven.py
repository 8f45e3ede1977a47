"""What a run says of packages that it cannot prove, and of compilers that are not there."""

import pytest
from support.environments import STANDIN_DRIVER, Environment, codes, details
from support.gpu_code import cuda_library, fatbin, library

WITH_A_GPU = {"LD_LIBRARY_PATH": STANDIN_DRIVER}

# It takes the checks as far as the compiler, and then fails as the real one does without any.
TORCH = """
import os, sys
from unittest.mock import MagicMock

torch = sys.modules["torch"] = MagicMock(__spec__=__spec__)
sys.modules["torch._dynamo"] = sys.modules["torch._inductor"] = MagicMock()
torch.device = lambda kind, *index: MagicMock(type=kind)
torch.compile.side_effect = RuntimeError("Failed to find C compiler")
"""
TRITON = """
class Kernel:
    def __getitem__(self, grid):
        raise RuntimeError("Failed to find C compiler")

jit = lambda function: Kernel()
"""


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture
def without_compilers(stackpin, environment):
    environment.add("torch", {"torch/__init__.py": TORCH})
    environment.add("triton", {"triton/__init__.py": TRITON, "triton/language.py": "constexpr = 0"})

    def test(*arguments, status):
        env = {**WITH_A_GPU, "CC": "/none/gcc", "CXX": "/none/g++"}
        return stackpin.json("test", "--env", environment, *arguments, status=status, env=env)

    return test


def unproven(report):
    return {f["package"] or "": f for f in report["findings"] if f["code"] == "not-proven"}


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_every_package_with_gpu_code_and_no_check_is_named(stackpin, environment, device):
    kernels = cuda_library(fatbin("sm_90"))
    environment.add("compiled", {"compiled/__init__.py": "", "compiled/libk.so.1": kernels})
    environment.add("sources", {"sources/__init__.py": "", "sources/kernel.cu": ""})
    environment.add("triton")
    environment.add("scripted", requires=["triton"])
    environment.add("nvidia-cufft", {"nvidia/lib/libcufft.so.12": kernels})
    for name, content in (("plain", library()), ("damaged", kernels[:100])):
        environment.add(name, {f"{name}/__init__.py": "", f"{name}/lib.so": content})
    arguments = ["--env", environment, f"--device={device}", "--strict"]
    # On a GPU, a pass would rest on the probe alone.
    status = int(device == "gpu")
    findings = unproven(stackpin.json("test", *arguments, env=WITH_A_GPU, status=status))
    assert findings.pop("")["message"].endswith("calls them: nvidia-cufft")
    assert set(findings) == {"compiled", "sources", "scripted"}


@pytest.mark.parametrize("package", ["cupy-cuda13x", "flash-attn", "xformers", "vllm"])
def test_checks_that_need_a_gpu_skip_on_the_cpu_and_can_fail_on_one(stackpin, environment, package):
    group = package.removesuffix("-cuda13x")
    for name in (package, "torch", "transformers"):
        environment.add(name)
    test = ["test", "--env", environment, f"--only={group}"]
    report = stackpin.json(*test, "--only=imports", "--device=cpu", "--strict")
    assert set(details(report, "skip").values()) == {"this runs only on a GPU"}
    assert package in unproven(report)

    report = stackpin.json(*test, "--only=probe", "--device=gpu", status=1, env=WITH_A_GPU)
    assert {name.split(".")[0] for name in details(report, "fail")} == {group}


def test_on_a_gpu_a_missing_compiler_fails(without_compilers):
    only = ["--only=probe", "--only=torch.triton", "--only=torch.compile"]
    failures = details(without_compilers("--device=gpu", *only, status=1), "fail")
    assert set(failures) == {"torch.triton", "torch.compile"}
    assert all(detail.startswith("there is no C compiler; ") for detail in failures.values())


def test_on_the_cpu_a_missing_compiler_is_a_note(without_compilers):
    report = without_compilers("--only=imports", "--only=torch.compile", "--strict", status=0)
    assert details(report, "skip") == {"torch.compile": "there is no C++ compiler"}
    (finding,) = [f for f in report["findings"] if f["message"].startswith("torch.compile")]
    assert (finding["code"], finding["package"]) == ("not-proven", "torch")
    assert "g++" in finding["hint"]


def test_a_cpu_runtime_that_others_bring_is_only_a_note_beside_a_gpu_build(stackpin, environment):
    for name in ("cupy-cuda13x", "onnxruntime", "tensorflow"):
        environment.add(name)
    test = ["test", "--env", environment, "--only=probe", "--only=cupy"]
    report = stackpin.json(*test, status=1, env=WITH_A_GPU)
    assert codes(report, "note").count("cpu-only") == 2

    for name in ("nvidia-cuda-nvcc-cu12", "nvidia-cuda-runtime-cu12"):
        environment.add(name)
    report = stackpin.json(*test, status=1, env=WITH_A_GPU)
    assert [f["package"] for f in report["findings"] if f["code"] == "cpu-only"] == ["onnxruntime"]


@pytest.mark.parametrize(
    "package",
    ["tensorrt-cu12", "tensorrt-cu13-libs", "tf-nightly", "nvidia-dali-cuda120", "ort-nightly-gpu"],
)
def test_the_probe_alone_does_not_prove_a_framework(stackpin, environment, package):
    environment.add(package)
    report = stackpin.json("test", "--env", environment, "--device=gpu", env=WITH_A_GPU, status=1)
    groups = {name.partition(".")[0] for name in details(report, "fail")}
    expected = {"tf-nightly": {"tensorflow"}, "ort-nightly-gpu": {"onnxruntime"}}.get(
        package, set()
    )
    assert (groups, codes(report, "error")) == (expected, [] if expected else ["nothing-ran"])


def test_nor_any_other_gpu_build(stackpin, environment):
    environment.add("cudf-cu12")
    report = stackpin.json("test", "--env", environment, "--device=gpu", env=WITH_A_GPU)
    assert unproven(report)["cudf-cu12"]["severity"] == "warning"


@pytest.mark.parametrize(("build", "status"), [("custom", 0), ("cupcake.1", 0), ("cu128", 1)])
def test_only_a_cuda_build_calls_for_a_gpu(stackpin, environment, build, status):
    environment.add("app", version=f"1.0+{build}")
    assert (
        "no-gpu" in codes(stackpin.json("test", "--env", environment, status=status), "error")
    ) == bool(status)


def test_one_rank_is_said_to_launch_no_kernel(stackpin, environment):
    one_gpu = """
torch.cuda.device_count.return_value = 1
torch.cuda.get_device_name.return_value = "H100"
def spawn(function, arguments, nprocs):
    with open(f"{arguments[2]}/0.json", "w") as result:
        result.write('{"wrong": [], "kind": ["gpu", "H100"]}')
torch.multiprocessing.spawn = spawn
"""
    environment.add("torch", {"torch/__init__.py": TORCH + one_gpu})
    only = ("--device=gpu", "--only=torch.collectives", "--only=probe")
    report = stackpin.json("test", "--env", environment, *only, env=WITH_A_GPU)
    assert "no NCCL kernel was launched" in details(report, "pass")["torch.collectives"]
