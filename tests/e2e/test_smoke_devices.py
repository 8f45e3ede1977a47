"""How `test` reaches each kind of accelerator, and the probe's part in a run."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import sabotage
from support.cli import ROOT, STACKPIN, run
from support.environments import STANDIN_DRIVER, Environment, codes, details

WITH_A_GPU = {"LD_LIBRARY_PATH": STANDIN_DRIVER}
# Stands in for a framework, to tell what its check was asked to run on.
TELLING = (
    "import os\nraise RuntimeError(os.environ['STACKPIN_HARDWARE'], os.environ['JAX_PLATFORMS'])"
)
AMD_FILES = "--device /dev/kfd --device /dev/dri"
TPU_V5E, NETWORK_CARD = "0x0063", "0x0042"


@pytest.fixture
def environment(tmp_path):
    return Environment(tmp_path / "venv")


@pytest.fixture
def in_engine(stackpin, environment, tmp_path):
    """Tests the environment as an image. Gives the report, and the flags of each container."""
    environment.add("jax", {"jax.py": TELLING})
    for name in ("docker", "podman"):
        (tmp_path / name).symlink_to(Path(__file__).parent / "standins/engine")
    log = tmp_path / "log"

    def test(engine, refuses=None):
        path = f"{tmp_path}:{stackpin.environment['PATH']}"
        env = {"PATH": path, "STANDIN_LOG": log, "STANDIN_REFUSES": refuses}
        arguments = ["test", environment, "--engine", engine, "--only", "jax.jit[x64=0]"]
        report = stackpin.json(*arguments, status=1, env=env)
        lines = log.read_text().splitlines()
        return report, [line.removeprefix("--network=none").strip() for line in lines]

    return test


def with_google_device(environment, folder, model):
    """Shows the environment a /sys that has this one PCI device."""
    device = folder / "sys/bus/pci/devices/0000:00:04.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text("0x1ae0\n")
    (device / "device").write_text(model + "\n")
    source = f"""
from pathlib import Path
glob = Path.glob
root = Path({str(folder)!r})
Path.glob = lambda self, pattern: glob(root if "sys/" in pattern else self, pattern)
"""
    return sabotage.in_environment(environment, source)


@pytest.mark.parametrize(
    ("plugin", "engine", "refuses", "flags", "told"),
    [
        ("cuda12", "docker", None, "--gpus all --cap-add=SYS_NICE", "('nvidia', 'cuda,cpu')"),
        ("cuda12", "docker", "--gpus", "--device nvidia.com/gpu=all", "('nvidia', 'cuda,cpu')"),
        ("cuda12", "podman", None, "--device nvidia.com/gpu=all", "('nvidia', 'cuda,cpu')"),
        ("rocm7", "docker", None, AMD_FILES, "('amd', 'rocm,cpu')"),
        ("rocm7", "docker", "/dev/kfd", "--device amd.com/gpu=all", "('amd', 'rocm,cpu')"),
        ("rocm7", "podman", None, f"{AMD_FILES} --group-add=keep-groups", "('amd', 'rocm,cpu')"),
    ],
)
def test_the_checks_get_the_first_flags_that_work(
    environment, in_engine, plugin, engine, refuses, flags, told
):
    environment.add(f"jax-{plugin}-plugin")
    report, containers = in_engine(engine, refuses)
    assert containers[-1].startswith(flags)
    assert told in details(report, "fail")["jax.jit[x64=0]"]


def test_an_engine_that_cannot_pass_an_amd_gpu_is_quoted(environment, in_engine):
    environment.add("jax-rocm7-plugin")
    report, _ = in_engine("docker", refuses="--device")
    cause = details(report, "fail")["gpu.access"]
    assert "AMD GPU" in cause
    assert f"`docker run {AMD_FILES}" in cause


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_tpu_gets_a_privileged_container(environment, in_engine, tmp_path, engine):
    environment.add("libtpu")
    with with_google_device(environment, tmp_path, TPU_V5E):
        report, containers = in_engine(engine)
    assert {"--privileged", "--network=host"} <= set(containers[-1].split())
    assert "('tpu', 'tpu,cpu')" in details(report, "fail")["jax.jit[x64=0]"]


def test_a_host_with_no_tpu_grants_no_privilege(environment, in_engine, tmp_path):
    environment.add("libtpu")
    with with_google_device(environment, tmp_path, NETWORK_CARD):
        report, containers = in_engine("docker")
    assert containers == [""]
    assert "this host has no TPU" in details(report, "fail")["gpu.access"]


def test_a_cpu_build_beside_a_gpu_framework_runs_on_the_cpu(stackpin, environment):
    environment.add("jax", {"jax.py": TELLING})
    version = {"torch/version.py": "cuda: Optional[str] = '12.4'\nhip = None\n"}
    environment.add("torch", {"torch/__init__.py": TELLING, **version})
    arguments = ["test", "--env", environment, "--only=probe", "--only=jax", "--only=torch.matmul"]
    report = stackpin.json(*arguments, status=1, env=WITH_A_GPU)
    assert "('cpu', 'cpu')" in details(report, "fail")["jax.jit[x64=0]"]
    assert "('nvidia', 'cpu')" in details(report, "fail")["torch.matmul"]
    assert "cpu-only" in codes(report, "warning")

    stackpin.write_stack(["jax"], '[[waive]]\ncode = "cpu-only"\nreason = "it reads checkpoints"\n')
    report = stackpin.json(*arguments, "--stack", "stack.toml", status=1, env=WITH_A_GPU)
    assert "cpu-only" in codes(report, "note")


def with_mock_frameworks(source):
    """Gives what `source` prints. No real framework shows a GPU's names without the GPU."""
    prelude = """
import sys
from unittest.mock import MagicMock
for name in ("jax", "jax.numpy", "numpy", "torch"):
    sys.modules[name] = MagicMock()
import jax, torch
from stackpin_smoke import jax_checks, torch_collectives
"""
    return run(sys.executable, "-B", "-c", prelude + source, cwd=ROOT / "src/smoke").split()


def test_nccl_has_a_rank_for_each_gpu_and_one_under_mig():
    source = """
torch.cuda.device_count.return_value = 4
for name in ("NVIDIA H100 80GB HBM3", "NVIDIA H100 80GB HBM3 MIG 1g.10gb"):
    torch.cuda.get_device_name.return_value = name
    print(torch_collectives.gpu_ranks())
"""
    assert with_mock_frameworks(source) == ["4", "1"]


def test_jaxs_names_for_a_gpu_all_count_as_one():
    source = """
jax.tree_util.tree_leaves = lambda leaf: [leaf]
for name in ("cuda", "rocm", "gpu", "tpu", "cpu"):
    device = MagicMock(platform=name, device_kind="model")
    print(jax_checks.outcome(MagicMock(devices=lambda: [device]), "", {}).device)
"""
    assert with_mock_frameworks(source) == ["gpu", "gpu", "gpu", "tpu", "cpu"]


def test_the_report_of_a_newer_probe_is_not_believed(stackpin, environment):
    environment.add("healthy")
    source = """
import json
loads = json.loads
def as_if_newer(text, **options):
    value = loads(text, **options)
    return {**value, "schema": 2} if isinstance(value, dict) and "checks" in value else value
json.loads = as_if_newer
"""
    with sabotage.in_environment(environment, source):
        arguments = ["test", "--env", environment, "--device=gpu"]
        report = stackpin.json(*arguments, status=1, env=WITH_A_GPU)
    assert "of a newer stackpin" in details(report, "fail")["probe"]


def test_a_faulty_gpu_fails_the_run_and_the_rest_still_runs(stackpin, environment):
    environment.add("healthy")
    env = {**WITH_A_GPU, "STANDIN_GPUS": 2, "STANDIN_FAULTS": "flip@1"}
    report = stackpin.json("test", "--env", environment, "--device", "gpu", status=1, env=env)
    assert {check["device"] for check in report["checks"] if check["status"] == "fail"} == {"gpu:1"}
    assert "imports" in details(report, "pass")


@pytest.mark.parametrize(
    ("machine", "cause"), [(None, "there is no "), (b"\x15\x00", "not built for this processor")]
)
def test_a_probe_that_cannot_run_is_a_warning_and_a_command_proves_no_gpu(
    stackpin, environment, tmp_path, machine, cause
):
    shutil.copy(STACKPIN, tmp_path)
    if machine:
        probe = STACKPIN.with_name("stackpin-probe").read_bytes()
        (tmp_path / "stackpin-probe").write_bytes(probe[:18] + machine + probe[20:])
    stackpin.write_stack(["anything"], '[[test]]\nname = "mine"\ncommand = ["true"]\n')
    source = """
from pathlib import Path
exists = Path.exists
Path.exists = lambda self: str(self) == "/dev/nvidiactl" or exists(self)
"""
    command = [tmp_path / STACKPIN.name, "test", "--env", environment.folder, "--device=gpu"]
    with sabotage.in_environment(environment, source):
        result = subprocess.run(
            [*command, "--stack=stack.toml"], cwd=stackpin.folder, capture_output=True, text=True
        )
    assert result.returncode == 1
    for words in (cause, "warning[probe-not-run]", "pass  user.mine", "error[nothing-ran]"):
        assert words in result.stdout
