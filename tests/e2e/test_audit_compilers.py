"""Packages that compile, or choose among their builds, as they run."""

import pytest
from support.environments import codes
from support.gpu_code import cuda_library, library
from support.projects import add_sdist

H100 = ["--gpu", "H100", "--driver", "580"]
FOR_H100 = '[target]\ngpus = ["H100"]\n'
KERNELS = "sm_80 sm_90"


def compiler(*architectures):
    names = ", ".join(f'"compute_{number}"' for number in architectures)
    return library(f'const char* names[] = {{"sm_20", {names}}};')


def audit(stackpin, requirements, *options, status=0):
    (stackpin.folder / "requirements.txt").write_text("\n".join(requirements))
    return stackpin.json("audit", "requirements.txt", *options, status=status)


def said(report, code):
    (finding,) = [each for each in report["findings"] if each["code"] == code]
    return f"{finding['severity']}: {finding['message']} | {finding['hint']}"


def add_triton(index, version="3.5"):
    files = {
        "triton/backends/nvidia/driver.c": "",
        "triton/backends/nvidia/bin/ptxas": compiler(80, 90, 100, 120),
        "triton/libtriton.so": cuda_library("sm_80 sm_90 sm_100"),
    }
    index.add("triton", version, files)


def add_torch(index, cuda="12.4", requires=()):
    files = {
        "torch/__init__.py": "",
        "torch/version.py": f"cuda: str = '{cuda}'\n",
        "torch/lib/libtorch_cuda.so": cuda_library("sm_80 sm_90 sm_100"),
    }
    index.add("torch", "2.6.0", files, [f"Requires-Dist: {name}" for name in requires])


def test_triton_needs_a_ptxas_that_knows_the_gpu(stackpin, index):
    add_triton(index)
    add_torch(index, requires=["triton"])
    assert "compiler-too-old" not in codes(audit(stackpin, ["triton"], "--gpu", "B200"), "error")
    report = audit(stackpin, ["triton"], "--gpu", "B300", status=1)
    assert "bin/ptxas knows only sm_80 sm_90 sm_100 sm_120" in said(report, "compiler-too-old")
    assert report["grid"][0]["gpus"] == {"B300": "none"}
    # PyTorch works without it.
    assert said(audit(stackpin, ["torch"], "--gpu", "B300"), "compiler-too-old").startswith("warn")


def test_lock_takes_a_ptxas_that_knows_the_gpu_for_xla(stackpin, index):
    index.add("jax-cuda12-pjrt", "0.4", {"jax_plugins/k.so": cuda_library("sm_70 sm_80 sm_90")})
    assert "needs ptxas and libdevice" in said(
        audit(stackpin, ["jax-cuda12-pjrt"], *H100, status=1), "missing-program"
    )
    for version, architectures in (("12.9", (70, 80, 90)), ("13.0", (80, 90))):
        files = {"nvidia/bin/ptxas": compiler(*architectures), "nvidia/libdevice.10.bc": ""}
        index.add("nvidia-cuda-nvcc", version, files)
    stackpin.write_stack(["jax-cuda12-pjrt", "nvidia-cuda-nvcc"], '[target]\ngpus = ["V100"]\n')
    stackpin("lock", "stack.toml")
    assert stackpin.pins()["nvidia-cuda-nvcc"] == "12.9"


def test_triton_needs_a_c_compiler_only_on_a_gpu(stackpin, index):
    add_triton(index)
    stackpin.write_stack(["triton"], FOR_H100, auto_system=False)
    report = stackpin.json("lock", "stack.toml", status=1)
    assert said(report, "missing-program").startswith("error: triton 3.5 needs gcc and Python.h")
    stackpin.write_stack(["triton"], auto_system=False)
    assert stackpin.json("lock", "stack.toml")["findings"] == []
    # The lock remembers it for a later question.
    assert codes(stackpin.json("audit", "stack.toml", *H100, status=1), "error") == [
        "missing-program"
    ]


def test_a_package_of_cuda_source_needs_nvcc(stackpin, index):
    index.add("splat", "1", {"splat/__init__.py": "NVCC = 'nvcc'\n", "splat/draw.cu": ""})
    index.add("samples", "1", {"samples/__init__.py": "", "samples/draw.cu": ""})
    report = audit(stackpin, ["splat", "samples"], *H100, status=1)
    assert said(report, "missing-program").startswith("error: splat 1 needs nvcc")
    assert audit(stackpin, ["splat"])["findings"] == []
    add_sdist(index, "app", requirements=["splat"])
    assert said(audit(stackpin, ["app"], *H100), "missing-program").startswith("warning: splat")


@pytest.mark.parametrize(("ending", "status"), [("assert home", 1), ("return home", 0)])
def test_a_package_may_insist_on_a_toolkit_as_it_is_imported(stackpin, index, ending, status):
    source = f"""import os, shutil
def find():
    home = os.environ.get("CUDA_HOME") or shutil.which("nvcc")
    {ending}
find()
"""
    index.add("gemm", "1", {"gemm/__init__.py": source})
    index.add("server", metadata=["Requires-Dist: gemm"])
    report = audit(stackpin, ["server"], status=status)
    assert codes(report, "error") == ["missing-program"] * status


def test_transformer_engine_opens_curand_by_name(stackpin, index):
    index.add("transformer-engine-cu12", "2", {"transformer_engine/k.so": cuda_library("sm_90")})
    index.add("nvidia-curand-cu12", "10", {"nvidia/curand/libcurand.so.10": cuda_library("sm_90")})
    report = audit(stackpin, ["transformer-engine-cu12"], *H100)
    assert "libcurand.so for its import" in said(report, "missing-library")
    both = ["transformer-engine-cu12", "nvidia-curand-cu12"]
    assert audit(stackpin, both, *H100)["findings"] == []


def test_cupy_needs_an_nvrtc_that_knows_the_gpu(stackpin, index):
    index.add("cupy-cuda12x", "13", {"cupy/k.so": cuda_library("sm_90 sm_120")})
    index.add("nvidia-cuda-nvrtc-cu12", "12.4", {"nvidia/libnvrtc.so.12": compiler(80, 90)})
    assert "libnvrtc.so.12" in said(
        audit(stackpin, ["cupy-cuda12x"], *H100, status=1), "missing-library"
    )
    both = ["cupy-cuda12x", "nvidia-cuda-nvrtc-cu12"]
    assert audit(stackpin, both, *H100)["findings"] == []
    report = audit(stackpin, both, "--gpu", "RTX 5090", status=1)
    assert said(report, "compiler-too-old").endswith("use a newer nvidia-cuda-nvrtc-cu12")


def test_numba_falls_back_on_ptx_for_a_newer_gpu(stackpin, index):
    index.add("numba-cuda")
    files = {"nvidia/libnvvm.so": compiler(80, 90), "nvidia/libdevice.10.bc": ""}
    index.add("nvidia-cuda-nvcc-cu12", "12.4", files)
    both = ["numba-cuda", "nvidia-cuda-nvcc-cu12"]
    assert codes(audit(stackpin, both, "--gpu", "B200"), "error") == []
    assert codes(audit(stackpin, both, "--gpu", "V100", status=1), "error") == ["compiler-too-old"]


def test_a_binding_without_its_cuda_library_is_a_lost_feature(stackpin, index):
    index.add("arrays", "1", {"a/k.so": cuda_library(KERNELS), "a/cublas.abi3.so": library()})
    index.add("nvidia-cublas-cu12", "12", {"nvidia/libcublas.so.12": library()})
    assert said(audit(stackpin, ["arrays"], *H100), "missing-library").startswith(
        "warning: arrays 1 needs libcublas.so (for a/cublas.abi3.so)"
    )
    assert audit(stackpin, ["arrays", "nvidia-cublas-cu12"], *H100)["findings"] == []


def test_the_build_for_torchs_cuda_is_the_one_that_is_judged(stackpin, index):
    def add(version, **builds):
        files = {f"bitsandbytes/libbitsandbytes_{n}.so": cuda_library(k) for n, k in builds.items()}
        index.add("bitsandbytes", version, files)
        return ["torch", f"bitsandbytes=={version}"]

    add_torch(index)
    report = audit(stackpin, add("0.42", cuda121=KERNELS, cuda123=KERNELS), *H100, status=1)
    assert "no build for CUDA 12.4" in said(report, "missing-library")
    report = audit(stackpin, add("0.45", cuda124="sm_70 sm_80", cuda128=KERNELS), *H100, status=1)
    assert "libbitsandbytes_cuda124.so" in said(report, "no-kernel")
    # This release takes the nearest below.
    later = add("0.50", cuda118="sm_70 sm_80", cuda121=KERNELS, cuda128="sm_70 sm_80")
    assert audit(stackpin, later, *H100)["findings"] == []


def test_a_library_for_another_torch_is_not_judged(stackpin, index):
    add_torch(index)
    broken = library(needs={"libcudart.so.11": None})
    index.add("addon", "1", {"addon/libx_torch24.so": broken, "addon/libx_torch25.so": broken})
    assert audit(stackpin, ["torch", "addon"], *H100)["findings"] == []
    index.add("addon", "2", {"addon/libx_torch25.so": broken, "addon/libx_torch26.so": broken})
    assert "libx_torch26.so" in said(
        audit(stackpin, ["torch", "addon"], *H100, status=1), "missing-library"
    )


def test_cublas_is_needed_by_a_library_of_kernels_that_opens_it(stackpin, index):
    source = '#include <dlfcn.h>\nvoid* start() { return dlopen("libcublas.so.12", 1); }'
    files = {"engine/__init__.py": "from . import ext\n"}
    index.add("engine", "1", {**files, "engine/ext.so": cuda_library(KERNELS, source=source)})
    index.add("onnxruntime", "1")
    index.add("whisper", "1", {}, ["Requires-Dist: engine", "Requires-Dist: onnxruntime"])
    index.add("nvidia-cublas-cu12", "12", {"nvidia/libcublas.so.12": library()})
    assert audit(stackpin, ["whisper"])["findings"] == []
    report = audit(stackpin, ["whisper"], *H100, status=1)
    assert "libcublas.so.12 (for engine/ext.so)" in said(report, "missing-library")
    # The CPU's ONNX Runtime is an error only for someone who asked for it.
    report = audit(stackpin, ["whisper", "nvidia-cublas-cu12"], *H100)
    assert said(report, "cpu-only").startswith("warning")
    audit(stackpin, ["whisper", "nvidia-cublas-cu12", "onnxruntime"], *H100, status=1)


def test_a_driver_that_costs_one_library_is_told_apart_from_one_that_is_too_old(stackpin, index):
    files = {"a/main.so": cuda_library(KERNELS), "a/extra.so": cuda_library("sm_80 compute_80@8.8")}
    index.add("serve", "1", files)
    report = audit(stackpin, ["serve"], "--gpu", "H100", "--driver", "550")
    assert (report["oldest_working_driver"], report["oldest_driver"]) == ("520", "575")
    assert said(report, "ptx-too-new").startswith("warning: serve 1 loses the kernels of a/extra")
    text = stackpin("audit", "requirements.txt", "--gpu", "H100", "--driver", "550").stdout
    assert "oldest driver: 520, or 575 to lose no feature\n0 errors, 1 warning" in text


@pytest.mark.parametrize(("kernels", "status"), [("sm_100a sm_103a", 0), ("sm_100", 1)])
def test_a_dependency_for_one_generation_is_only_a_fast_path(stackpin, index, kernels, status):
    index.add("fast", "1", {"fast/mla.so": cuda_library(kernels)})
    index.add("engine", "1", {"engine/ops.so": cuda_library(KERNELS)}, ["Requires-Dist: fast"])
    assert "fast/mla.so" in said(audit(stackpin, ["fast"], *H100, status=1), "no-kernel")
    report = audit(stackpin, ["engine", "fast"], *H100, status=status)
    assert "fast/mla.so" in said(report, "no-kernel")
    stackpin.write_stack(["engine"], '[target]\ngpus = ["H100"]\ndriver = "580"\n')
    stackpin("lock", "stack.toml", status=status)
    stackpin("audit", "stack.toml", status=status)


def test_each_gpu_is_told_what_it_loses(stackpin, index):
    builds = {"core": "sm_80 sm_90", "hopper": "sm_90a", "blackwell": "sm_100a"}
    index.add("engine", "1", {f"engine/{n}.so": cuda_library(k) for n, k in builds.items()})
    report = audit(stackpin, ["engine"], *H100, "--gpu=A100")
    messages = [finding["message"] for finding in report["findings"]]
    on_h100, on_a100 = sorted(messages, key=lambda message: "A100" in message)
    assert "for H100 (sm_90): engine/blackwell.so" in on_h100
    assert "hopper" not in on_h100
    assert all(word in on_a100 for word in ("for A100 (sm_80):", "hopper.so", "blackwell.so"))
