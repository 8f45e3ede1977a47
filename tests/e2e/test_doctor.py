import json
import shutil
import subprocess
import sys
import tomllib

import pytest
from support.cli import ROOT, STACKPIN, run
from support.probe import PROBE, advice, check, codes, driver, with_status


def test_doctor_reports_what_the_probe_does(stackpin, host):
    environment = driver("wrong-gemm_fp32@1", gpus=2)
    report = stackpin.json("doctor", host.option, env=environment, status=1)
    probed = host.probe(env=environment, status=1)
    assert report["host"] == probed["host"]
    for status in ("pass", "fail", "skip"):
        assert with_status(report, status) == with_status(probed, status)
    assert codes(report) == ["wrong-result"]
    assert check(report, "pcie")["measurements"] == {"generation": 5, "lanes": 16}
    text = stackpin("doctor", host.option, "--burn", "1s", env=driver()).stdout
    assert "pass  burn" in text
    assert "which has 1 x H100 (sm_90) with driver 570.86.15, is OK" in text


def test_a_failure_is_told_once(stackpin, host):
    text = stackpin("doctor", host.option, env=driver("wrong-gemm_fp32"), status=1).stdout
    assert "FAIL  gemm-fp32" in text
    assert text.count("the product is wrong") == 1


def test_a_stack_is_judged_for_this_host_and_not_for_its_target(stackpin, host):
    def doctor(status, **settings):
        arguments = ("doctor", "jax-cuda12", host.option)
        report = stackpin.json(*arguments, env=driver(**settings), status=status)
        assert check(report, "stack", None)["status"] == ("fail" if status else "pass")
        return report

    assert doctor(0)["findings"] == []
    other = doctor(0, model="NVIDIA L4", capability="8.9")
    assert codes(other, "note") == ["outside-target"]
    assert list(other["grid"][0]["gpus"]) == ["L4"]
    old_driver = doctor(1, model="NVIDIA A100-SXM4-80GB", capability="8.0", driver="470.57.02")
    assert codes(old_driver) == ["driver-too-old"]
    assert with_status(old_driver, "fail") == [("stack", None)]
    assert "no-kernel" in codes(doctor(1, model="Tesla M60", capability="5.2"))
    assert "no-gpu" in codes(doctor(1, gpus=0))


def test_a_stack_that_fits_does_not_excuse_a_bad_gpu(stackpin, host):
    stackpin("doctor", "jax-cuda12", host.option, env=driver("flip"), status=1)


def test_a_cpu_stack_needs_no_gpu(stackpin, host):
    report = stackpin.json("doctor", "jax-cpu", host.option, env=driver(gpus=0))
    assert with_status(report, "pass") == [("stack", None)]


def test_a_lock_for_another_processor_or_an_older_stack_file(stackpin, host, index):
    index.add("alpha")
    stackpin.write_stack(["alpha"], platform="linux/arm64", base="python:3.13-slim")
    assert "no lock" in stackpin("doctor", "stack.toml", status=1).stderr
    stackpin("lock", "stack.toml")
    report = stackpin.json("doctor", "stack.toml", host.option, status=1)
    assert codes(report) == ["wrong-platform"]


def test_of_several_platforms_the_hosts_own_is_judged(stackpin, host, index):
    index.add("alpha")
    stackpin.write_stack(["alpha"], platform=["linux/arm64", "linux/amd64"])
    stackpin("lock", "stack.toml")
    report = stackpin.json("doctor", "stack.toml", host.option, "--strict")
    assert with_status(report, "pass") == [("stack", None)]
    assert "wheels" not in report


def test_an_unset_variable_does_not_drop_the_stack(stackpin, host):
    result = stackpin("doctor", "", host.option, env=driver(), status=2)
    assert "neither a stack file" in result.stderr


def test_doctor_without_its_probe(tmp_path):
    result = subprocess.run([shutil.copy(STACKPIN, tmp_path), "doctor"], capture_output=True)
    assert result.returncode == 3
    assert b"keep stackpin-probe in the same folder" in result.stderr


def test_init_starts_from_this_host(stackpin):
    def stack(*arguments, **settings):
        stackpin("init", "--host", "--force", *arguments, env=driver(**settings))
        return tomllib.loads((stackpin.folder / "stack.toml").read_text())

    made = stack(gpus=2, model="Tesla T4", capability="7.5", driver="550.54.14")
    assert (made["name"], made["target"]) == ("jax-cuda12", {"gpus": ["T4"], "driver": "550.54.14"})
    drift = stackpin.json("lock", "stack.toml", "--check", status=1)
    assert "T4 with driver 550.54.14" in advice(drift)
    (stackpin.folder / "requirements.txt").write_text("alpha\n")
    made = stack("requirements.txt", model="NVIDIA Z9 (rev. 2)", capability="12.0")
    assert (made["packages"], made["target"]["gpus"]) == (["alpha"], ["sm_120"])


def test_init_does_not_take_a_broken_host_for_one_with_no_gpu(stackpin):
    result = stackpin("init", "--host", env=driver(gpus=0), status=1)
    assert "GPUs cannot be listed" in result.stderr
    assert not (stackpin.folder / "stack.toml").exists()


def accept(stackpin, *arguments, env):
    command = [sys.executable, ROOT / "scripts/gpu-acceptance", *arguments]
    environment = {"PATH": "/nowhere", "STACKPIN_CACHE_DIR": stackpin.cache, **env}
    result = subprocess.run(command, cwd=stackpin.folder, env=environment, capture_output=True)
    return result.returncode, json.loads((stackpin.folder / "gpu-acceptance.json").read_text())


@pytest.fixture
def venv(tmp_path):
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    (packages,) = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "alpha-1.0.dist-info").mkdir()
    (packages / "alpha-1.0.dist-info/METADATA").write_text("Name: alpha\nVersion: 1.0\n")
    (packages / "alpha-1.0.dist-info/RECORD").write_text("alpha.py,,\n")
    (packages / "alpha.py").write_text("raise ImportError('broken')\n")
    return tmp_path / "venv"


def test_acceptance_runs_all_three_and_fails_if_one_does(stackpin, venv):
    status, report = accept(stackpin, "--env", venv, "--bin", STACKPIN.parent, env=driver())
    assert (status, report["ok"]) == (1, False)
    steps = report["steps"]
    assert {name: step["status"] for name, step in steps.items()} == {
        "doctor": 0,
        "audit": 0,
        "test": 1,
    }
    assert {"--gpu=9.0", "--driver=570.86.15"} <= set(steps["audit"]["command"])
    assert report["host"]["gpus"][0]["capability"] == "9.0"

    next(venv.glob("lib/*/site-packages/alpha.py")).write_text("")
    status, report = accept(stackpin, "--env", venv, "--bin", STACKPIN.parent, env=driver())
    assert (status, report["ok"]) == (0, True)


def test_acceptance_still_checks_the_gpus_where_only_the_probe_starts(stackpin, venv, tmp_path):
    shutil.copy(PROBE, tmp_path)
    status, report = accept(stackpin, "--env", venv, "--bin", tmp_path, env=driver())
    assert (status, report["ok"]) == (3, False)
    assert check(report["steps"]["doctor"], "gemm-fp32")["status"] == "pass"
    assert "could not be started" in report["steps"]["test"]["error"]["message"]


def test_host_reports_are_a_stacks_target(stackpin, host):
    nodes = {"old": {"model": "Tesla T4", "capability": "7.5", "driver": "535.104.05"}, "new": {}}
    for name, settings in nodes.items():
        report = stackpin("doctor", host.option, "--json", env=driver(**settings)).stdout
        (stackpin.folder / f"{name}.json").write_text(report)
    stackpin.write_stack([], '[target]\nhosts = ["new.json", "old.json"]\ngpus = ["L4"]\n')
    stackpin("lock", "stack.toml")
    target = stackpin.lock()["stack"]["target"]
    assert [gpu["name"] for gpu in target["gpus"]] == ["T4", "L4", "H100"]
    assert target["driver"] == "535.104.05"

    shutil.copy(stackpin.folder / "new.json", stackpin.folder / "old.json")
    assert "target: was" in stackpin("lock", "stack.toml", "--check", status=1).stdout
    (stackpin.folder / "old.json").write_text("{}")
    assert "old.json" in stackpin("lock", "stack.toml", status=2).stderr
