"""The shipped stacks for training and serving, in built images, on the CPU."""

import pytest
from support import sabotage
from support.cli import ROOT, run
from support.environments import details

pytestmark = pytest.mark.heavy

TRAINING = {"torch.compile", "peft.lora", "peft.qlora", "bitsandbytes.4bit", "bitsandbytes.8bit"}
TENSORFLOW = {"tensorflow.matmul", "tensorflow.convolution", "tensorflow.xla"}


@pytest.fixture(scope="class")
def image(request, real, docker, new_tag):
    """Removed at once, since each is many gigabytes."""
    tag = new_tag()
    real("build", request.cls.stack, "--load", "-t", tag)
    yield tag
    run("docker", "rmi", tag)


@pytest.fixture
def corrupted(real, image, new_tag):
    def failures(source, checks):
        broken = sabotage.in_image(image, source, new_tag())
        try:
            only = [f"--only={name}" for name in checks]
            return details(real.json("test", broken, "--device=cpu", *only, status=1), "fail")
        finally:
            run("docker", "rmi", broken)

    return failures


def passed_on_the_cpu(real, image):
    report = real.json("test", image, "--device=cpu", "--strict")
    print(report["checks"], report["findings"])
    assert "imports" in details(report, "pass")
    return {check["name"] for check in report["checks"] if check["device"] == "cpu"}, report


def run_script(image, name):
    mounts = [f"-v{ROOT}/src/smoke:/smoke:ro", f"-v{ROOT}/tests/e2e/in_image:/scripts:ro"]
    variables = ["--env=STACKPIN_HARDWARE=cpu", "--env=PYTHONPATH=/smoke"]
    options = ["--rm", "--network=none", *mounts, *variables]
    return run("docker", "run", *options, image, "python", f"/scripts/{name}.py").splitlines()


class TestTorchTrain:
    stack = "torch-train"

    def test_it_compiles_quantizes_and_fine_tunes(self, real, image):
        passed, report = passed_on_the_cpu(real, image)
        assert passed >= TRAINING
        assert details(report, "skip") == {}

    def test_every_check_fails_when_its_result_is_wrong(self, corrupted):
        failures = corrupted(sabotage.TORCH + sabotage.PEFT + sabotage.BITSANDBYTES, TRAINING)
        assert set(failures) == TRAINING
        for name, detail in failures.items():
            assert ("should have halved" if "peft" in name else "from the reference") in detail

    def test_a_right_result_from_eager_execution_fails(self, corrupted):
        failures = corrupted(sabotage.EAGER_FALLBACK, ["torch.compile"])
        assert "ran eagerly" in failures["torch.compile"]

    def test_triton_compiles_its_launcher_and_a_kernel_for_sm_90(self, image):
        kernel, has_launcher, modules = run_script(image, "triton_build")
        assert (kernel, has_launcher) == ("ELF sm_90", "True")
        assert "cuda_utils" in modules.split()


class TestTensorFlow:
    stack = "tensorflow"

    def test_every_check_passes(self, real, image):
        assert passed_on_the_cpu(real, image)[0] == TENSORFLOW

    def test_every_check_fails_when_its_result_is_wrong(self, corrupted):
        failures = corrupted(sabotage.TENSORFLOW, TENSORFLOW)
        assert set(failures) == TENSORFLOW
        assert all("differs from the reference" in detail for detail in failures.values())


class TestVllm:
    stack = "vllm"

    def test_it_imports_and_compiles_and_its_kernels_are_not_proven(self, real, image):
        passed, report = passed_on_the_cpu(real, image)
        assert "torch.compile" in passed
        assert set(details(report, "skip")) == {"vllm.kernels", "vllm.generate"}
        unproven = {f["package"] for f in report["findings"] if f["code"] == "not-proven"}
        assert unproven >= {"vllm", "flashinfer-python"}

    def test_the_checks_fit_the_real_interfaces_and_catch_wrong_results(self, image):
        lines = run_script(image, "vllm_stand_ins")
        assert [line[9:] for line in lines if line.startswith("verdict: ")] == [
            *("pass on cpu", "rms_norm", "silu_and_mul"),
            *("rotary_embedding's query", "rotary_embedding's key"),
            *("pass on cpu", "a token's log-probability", "the choice of a token"),
            "the engine gave 7 tokens, not 8",
        ]
