"""The checks of ONNX Runtime, with its real CPU wheel and without the onnx package."""

import pytest
from support import sabotage
from support.environments import STANDIN_DRIVER, Environment, details

CHECKS = {"onnxruntime.matmul", "onnxruntime.convolution"}

# As when the CUDA provider's libraries are missing: it is listed, and the session has the CPU.
LISTS_CUDA = """
if family:
    import onnxruntime
    onnxruntime.get_available_providers = lambda: ["CUDAExecutionProvider"]
"""
CLAIMS_CUDA = """
    onnxruntime.InferenceSession.get_providers = lambda self: ["CUDAExecutionProvider"]
"""


@pytest.fixture(scope="module")
def environment(real):
    return Environment(real.folder / "venv").install(real, ["onnxruntime"])


def assert_passes(report):
    assert {check["name"] for check in report["checks"] if check["device"] == "cpu"} == CHECKS
    assert "onnx" not in report["packages"]


def assert_is_caught(report):
    failures = details(report, "fail")
    assert set(failures) == CHECKS
    assert all("differs from the reference" in detail for detail in failures.values())


def test_the_checks_pass_and_fail_when_their_results_are_wrong(real, environment):
    assert_passes(real.json("test", "--env", environment, "--strict"))
    with sabotage.in_environment(environment, sabotage.ONNXRUNTIME):
        assert_is_caught(real.json("test", "--env", environment, status=1))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "this build has no CUDAExecutionProvider"),
        (LISTS_CUDA, "CUDAExecutionProvider did not start\n"),
        (LISTS_CUDA + CLAIMS_CUDA, "it ran on the CPU, not the GPU"),
    ],
    ids=["cpu-build", "provider-fails", "node-falls-back"],
)
def test_a_gpu_run_never_falls_back_to_the_cpu(real, environment, source, cause):
    arguments = ["--device=gpu", "--only=probe", "--only=onnxruntime.matmul"]
    with sabotage.in_environment(environment, source):
        env = {"LD_LIBRARY_PATH": STANDIN_DRIVER}
        report = real.json("test", "--env", environment, *arguments, status=1, env=env)
    assert cause in details(report, "fail")["onnxruntime.matmul"]


@pytest.mark.heavy
@pytest.mark.usefixtures("docker")
def test_the_same_holds_in_a_built_image(real, new_tag):
    image = new_tag()
    real.lock_path.unlink(missing_ok=True)
    real.write_stack(["onnxruntime"])
    real("build", "stack.toml", "--load", "-t", image)
    assert_passes(real.json("test", image, "--strict"))
    broken = sabotage.in_image(image, sabotage.ONNXRUNTIME, new_tag())
    assert_is_caught(real.json("test", broken, status=1))
