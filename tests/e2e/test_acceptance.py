"""scripts/gpu-acceptance on the stand-in driver. test_doctor.py has its verdicts."""

import json
import runpy
import shutil
import signal
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import pytest
from support.cli import ROOT, STACKPIN, run, wait_until
from support.gpu_code import cuda_library
from support.probe import STANDIN, check, codes, driver

SCRIPT = ROOT / "scripts/gpu-acceptance"
HANGS = "import os, time\nopen({!r}, 'w').write(str(os.getpid()))\ntime.sleep(600)\n"


class Machine:
    """Has a Python environment with one package, alpha."""

    def __init__(self, folder):
        self.folder = folder
        run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
        (self.packages,) = folder.glob("venv/lib/*/site-packages")
        self.metadata = self.packages / "alpha-1.0.dist-info"
        self.metadata.mkdir()
        (self.metadata / "METADATA").write_text("Name: alpha\nVersion: 1.0\n")
        self.install()

    def install(self, source="", kernels=None):
        files = {"__init__.py": source.encode(), **({"ops.so": kernels} if kernels else {})}
        (self.packages / "alpha").mkdir(exist_ok=True)
        for name, content in files.items():
            (self.packages / "alpha" / name).write_bytes(content)
        (self.metadata / "RECORD").write_text("".join(f"alpha/{name},,\n" for name in files))

    def start(self, *arguments, env):
        return subprocess.Popen(
            [sys.executable, SCRIPT, "--env=venv", f"--bin={STACKPIN.parent}", *arguments],
            cwd=self.folder,
            env={"PATH": "/nowhere", "STACKPIN_CACHE_DIR": self.folder / "cache", **env},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def accept(self, *arguments, env, status=0):
        process = self.start(*arguments, env=env)
        self.output = process.communicate()[0]
        assert process.returncode == status, self.output
        return self.report()

    def report(self):
        return json.loads((self.folder / "gpu-acceptance.json").read_text())

    def hang_in_the_import(self):
        """Gives the file in which the import will leave its process ID."""
        self.install(HANGS.format(str(self.folder / "pid")))
        return self.folder / "pid"


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def is_running(pid_file):
    return Path("/proc", pid_file.read_text(), "cwd").exists()


def statuses(report):
    return {name: step["status"] for name, step in report["steps"].items()}


def test_a_forward_compatibility_host_is_audited_for_the_cuda_that_it_loaded(machine):
    # The stand-in's library is of CUDA 12.8, which compiles PTX 8.7. Driver 535's own would not.
    machine.install(kernels=cuda_library("compute_80@8.7"))
    compat = machine.folder / "compat"
    compat.mkdir()
    shutil.copy(STANDIN / "libcuda.so.1", compat)
    environment = {**driver(driver="535.104.05"), "LD_LIBRARY_PATH": f"{compat}:{STANDIN}"}
    report = machine.accept(env=environment)
    assert (report["host"]["driver"], report["host"]["cuda"]) == ("535.104.05", "12.8")
    assert codes(report["steps"]["doctor"], "note") == ["compat-in-use"]
    assert "--driver=570" in report["steps"]["audit"]["command"]

    # Neither does a newer kernel module make up for the library.
    machine.install(kernels=cuda_library("compute_80@9.0"))
    report = machine.accept(env=driver(driver="580.65.06"), status=1)
    assert statuses(report) == {"doctor": 0, "audit": 1, "test": 0}


def test_the_scripts_table_of_drivers_is_stackpins_own():
    (path,) = ROOT.glob("src/**/cuda.toml")
    rows = tomllib.loads(path.read_text())["drivers"]
    expected = {tuple(map(int, row["cuda"].split("."))): row["branch"] for row in rows}
    assert runpy.run_path(SCRIPT)["BRANCH_OF_CUDA"] == expected


@pytest.mark.parametrize(
    ("module", "cuda", "expected"),
    [
        ("550.54.14", "12.4", "550.54.14"),
        ("577.00", "12.9", "577.00"),
        ("550.54.14", "13.0", "580"),
        ("550.54.14", None, "550.54.14"),
        (None, "12.4", "550"),
        ("900.10", "19.0", "900.10"),
        ("390.157", "9.1", "390.157"),
    ],
)
def test_which_driver_is_audited_for(module, cuda, expected):
    assert runpy.run_path(SCRIPT)["loaded_driver"]({"driver": module, "cuda": cuda}) == expected


def test_the_timeout_ends_a_gpu_and_a_check_that_hang(machine):
    machine.hang_in_the_import()
    report = machine.accept("--timeout=3", env=driver("hang"), status=1)
    assert statuses(report) == {"doctor": 1, "audit": 0, "test": 1}
    assert check(report["steps"]["test"], "imports", None)["status"] == "fail"
    # Without the option, doctor alone would wait for 60 s.
    assert report["timings"]["total"] < 55


def test_only_chooses_the_checks(machine):
    machine.install("raise ImportError('broken')")
    report = machine.accept("--only=probe", env=driver())
    assert {each["name"].split(".")[0] for each in report["steps"]["test"]["checks"]} == {"probe"}
    report = machine.accept("--only=probe", "--only=imports", env=driver(), status=1)
    assert check(report["steps"]["test"], "imports", None)["status"] == "fail"


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_run_that_is_stopped_has_saved_its_earlier_steps(machine, ending):
    pid_file = machine.hang_in_the_import()
    process = machine.start(env=driver())
    wait_until(lambda: pid_file.exists() and pid_file.read_text())
    saved = machine.report()
    process.send_signal(ending)
    process.communicate()
    assert process.returncode == 130
    assert machine.report() == saved
    assert (saved["ok"], saved["error"]["message"]) == (False, "the run did not finish")
    assert statuses(saved) == {"doctor": 0, "audit": 0}
    assert saved["host"]["gpus"][0]["capability"] == "9.0"
    wait_until(lambda: not is_running(pid_file))


def test_the_time_limit_stops_a_step_and_leaves_time_for_the_others(machine):
    started = time.monotonic()
    report = machine.accept("--time-limit=18s", env=driver("hang"), status=3)
    assert time.monotonic() - started < 18
    assert statuses(report) == {"doctor": 3, "audit": 0, "test": 3}
    assert "ran out of time" in report["steps"]["test"]["error"]["message"]
    first_line = report["steps"]["test"]["log"][0]
    assert first_line.startswith("testing ")
    assert first_line in machine.output


def test_the_limit_is_nine_minutes_unless_another_is_given(machine, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(SCRIPT), f"--output={machine.folder}/report.json"])
    assert runpy.run_path(SCRIPT)["parse_arguments"]().time_limit == 9 * 60


@pytest.mark.parametrize("option", ["--time-limit=0", "--timeout=soon", "--burn=1d"])
def test_a_bad_duration_is_refused_before_anything_runs(machine, option):
    process = machine.start(option, env=driver())
    assert "is not a duration" in process.communicate()[0]
    assert process.returncode == 2
    assert not (machine.folder / "gpu-acceptance.json").exists()
