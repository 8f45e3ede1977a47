"""Real PyTorch and FBGEMM in built images, on the CPU. PyPI has only PyTorch's CUDA build."""

import pytest
from support import sabotage
from support.cli import ROOT, run
from support.environments import codes, details

pytestmark = pytest.mark.heavy

TORCH_CHECKS = {
    f"torch.{name}"
    for name in ("matmul", "convolution", "attention", "backward", "collectives", "triton")
}

# The operators have no CPU form, so this gives them one, under their real schemas.
GROUPED_STAND_INS = """
import torch
from stackpin_smoke import fbgemm_checks
from stackpin_smoke.check import CheckError

fbgemm_checks.load_genai()
fault = None

@torch.library.impl("fbgemm::bf16bf16bf16_grouped_stacked", "CPU")
def stacked(x, w, sizes):
    sizes = sizes[sizes > 0] if fault == "empty group" else sizes
    result = torch.cat([rows @ weights.T for rows, weights in zip(x.split(sizes.tolist()), w)])
    return result * 1.05 if fault == "product" else result

@torch.library.impl("fbgemm::bf16bf16bf16_grouped_wgrad", "CPU")
def wgrad(dy, x, sizes, output=None):
    member = torch.eye(len(sizes)).repeat_interleave(sizes, 1)
    result = torch.einsum("gm,mn,mk->gnk", member, dy.float(), x.float())
    result[sizes == 0] = 0.001 if fault == "empty group" else 0
    return (result * 1.05 if fault == "product" else result).bfloat16()

for fbgemm_checks.VERSION in ("1.4.0", "1.9.0"):
    for fault in (None, "product", "empty group"):
        for compare, operator in [
            (fbgemm_checks.compare_grouped_gemm, torch.ops.fbgemm.bf16bf16bf16_grouped_stacked),
            (fbgemm_checks.compare_grouped_wgrad, torch.ops.fbgemm.bf16bf16bf16_grouped_wgrad),
        ]:
            try:
                compare(operator, torch.device("cpu"))
                print("pass")
            except CheckError:
                print("fail")
"""

COMPILE_TRITON = """
import triton
from triton.backends.compiler import GPUTarget
from stackpin_smoke.triton_kernel import softmax_rows

types = {"source": "*fp32", "result": "*fp32", "width": "i32", "block": "constexpr"}
source = triton.compiler.ASTSource(softmax_rows, types, {"block": 256})
for target in (("cuda", 80, 32), ("cuda", 90, 32), ("hip", "gfx942", 64)):
    code = triton.compile(source, GPUTarget(*target)).asm
    print((code.get("cubin") or code["hsaco"])[1:4].decode())
"""


def build(real, tag, fbgemm):
    real.lock_path.unlink(missing_ok=True)
    real.write_stack(["torch==2.14.*", f"{fbgemm}==1.9.0"])
    real("build", "stack.toml", "--load", "-t", tag)
    return tag


@pytest.fixture(scope="module")
def image(real, docker, new_tag):
    return build(real, new_tag(), "fbgemm-gpu-cpu")


@pytest.fixture(scope="module")
def genai_image(real, docker, new_tag):
    return build(real, new_tag(), "fbgemm-gpu-genai")


def run_with_our_package(image, source):
    options = ["--rm", "--network=none", f"--volume={ROOT}/src/smoke:/smoke:ro", "--workdir=/smoke"]
    return run(
        "docker", "run", *options, "--env=STACKPIN_HARDWARE=cpu", image, "python", "-c", source
    )


def test_every_check_with_a_cpu_form_passes(real, image):
    report = real.json("test", image, "--strict")
    print(details(report, "pass"))
    on_cpu = {check["name"] for check in report["checks"] if check["device"] == "cpu"}
    assert on_cpu == {*TORCH_CHECKS, "fbgemm.embedding"}
    assert set(details(report, "pass")) == {*on_cpu, "imports", "fbgemm.operators"}
    skipped = details(report, "skip")
    assert skipped.pop("torch.compile") == "there is no C++ compiler"
    assert set(skipped.values()) == {"only fbgemm-gpu-genai has this operator"}
    (matmul,) = [check for check in report["checks"] if check["name"] == "torch.matmul"]
    assert any("/nvidia/" in path and "libcublas.so" in path for path in matmul["libraries"])


def test_every_check_fails_when_its_result_is_wrong(real, image, new_tag):
    broken = sabotage.in_image(image, sabotage.TORCH, new_tag())
    failures = details(real.json("test", broken, status=1), "fail")
    print(failures)
    assert failures.pop("torch.collectives") == "all_reduce gave wrong values on rank 1"
    assert failures.pop("fbgemm.operators").startswith("not registered: asynchronous")
    assert set(failures) == TORCH_CHECKS - {"torch.collectives"} | {"fbgemm.embedding"}
    assert all("differs from the reference" in detail for detail in failures.values())


def test_the_triton_kernel_compiles_for_real_gpus(image):
    assert run_with_our_package(image, COMPILE_TRITON).split() == ["ELF"] * 3


def test_operators_with_no_cpu_form_skip_and_prove_nothing(real, genai_image):
    report = real.json("test", genai_image, "--only", "fbgemm", "--only", "imports")
    assert set(details(report, "pass")) == {"imports", "fbgemm.operators"}
    assert details(report, "skip") == {
        "fbgemm.embedding": "this build of FBGEMM has no embedding operators",
        "fbgemm.grouped_gemm": "this operator has no CPU form",
        "fbgemm.grouped_wgrad": "this operator has no CPU form",
    }
    assert "not-proven" in codes(report, "note")


def test_the_grouped_checks_fit_the_real_schemas_and_catch_wrong_results(genai_image):
    verdicts = run_with_our_package(genai_image, GROUPED_STAND_INS).split()
    assert verdicts == (["pass"] * 2 + ["fail"] * 4) * 2
