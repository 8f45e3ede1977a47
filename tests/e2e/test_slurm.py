"""Debian's Slurm runs our health check, and the script that `cluster write slurm` gives."""

import subprocess

import pytest
from conftest import conda_programs, require
from support.cli import ROOT, wait_until
from support.environments import codes, details
from support.probe import PROBE, STANDIN
from support.slurm import NODES, Slurm


@pytest.fixture(autouse=True, scope="module")
def has_slurm():
    require("/usr/sbin/slurmd", "-V")


def test_the_health_check_drains_the_node_with_an_ecc_error(host, tmp_path):
    sick, sound = NODES
    wrapper = tmp_path / "check"
    wrapper.write_text(
        f"""#!/bin/bash
export PATH={PROBE.parent}:$PATH LD_LIBRARY_PATH={STANDIN} SLURM_CONF=$(<{tmp_path}/settings)
export STANDIN_FAULTS=$(cat {tmp_path}/faults-$SLURMD_NODENAME)
{ROOT}/monitoring/slurm-health-check {host.option}
echo $? >>{tmp_path}/runs-$SLURMD_NODENAME
"""
    )
    wrapper.chmod(0o755)

    def after_two_more_checks(node):
        runs = tmp_path / f"runs-{node}"
        runs.write_text("")
        wait_until(lambda: len(runs.read_text().split()) >= 2)
        assert set(runs.read_text().split()) == {"0"}
        return slurm.state(node)

    settings = (f"HealthCheckProgram={wrapper}", "HealthCheckInterval=1", "GresTypes=gpu")
    with Slurm(*settings, node_settings="Gres=gpu:1") as slurm:
        (slurm.folder / "gres.conf").write_text("Name=gpu File=/dev/zero\n")
        (tmp_path / "settings").write_text(slurm.environment["SLURM_CONF"])
        slurm.start_all()
        assert after_two_more_checks(sick) == ["idle", "none"]

        (tmp_path / f"faults-{sick}").write_text("ecc=1")
        state, reason = after_two_more_checks(sick)
        assert state == "drained"
        assert reason.startswith("stackpin: error[ecc-error]: gpu:0 ecc: 1 uncorrected error")
        assert after_two_more_checks(sound) == ["idle", "none"]

        slurm.run("scontrol", "update", f"NodeName={sick}", "State=DRAIN", "Reason=ticket 7")
        assert after_two_more_checks(sick) == ["drained", "ticket 7"]


# Python runs this as it starts. It kills the last rank once the ranks have met.
KILL = """
import os, sys
if sys.orig_argv[3:5] == ["rank", "3"]:
    import statistics
    statistics.median = lambda _: os.kill(os.getpid(), 9)
"""


@pytest.fixture(scope="module")
def apptainer():
    return conda_programs("apptainer=1.4.5", with_dependencies=True)


@pytest.mark.heavy
def test_the_written_script_passes_a_sound_run_and_fails_a_killed_rank(
    real, stackpin, registry, apptainer, tmp_path
):
    image = f"{registry.host}/jax:1"
    real("build", "jax-cpu", "--push", "-t", image)
    (tmp_path / "faults").mkdir()
    (tmp_path / "faults/sitecustomize.py").write_text(KILL)
    variables = {
        "PATH": f"{apptainer}:/usr/sbin:/usr/bin:/bin",
        "APPTAINER_NOHTTPS": "1",
        # For root it would ask for every capability, which a sandbox does not have.
        "APPTAINER_NO_PRIVS": "1",
        "APPTAINER_CACHEDIR": str(tmp_path / "pulled"),
        "APPTAINER_BIND": f"{tmp_path}/faults:/faults",
    }

    def submit(name, *options, status):
        stackpin(
            "cluster",
            "write",
            "slurm",
            image,
            "--runtime=apptainer",
            "--cpu-ranks=2",
            "--max-size=512KiB",
            f"--name={name}",
            "-o",
            "job.sh",
            *options,
        )
        environment = {**slurm.environment, **variables}
        job = subprocess.run(["sbatch", "--wait", "job.sh"], cwd=stackpin.folder, env=environment)
        (log,) = stackpin.folder.glob(f"{name}-*.log")
        assert job.returncode == status, log.read_text()
        return stackpin.json("cluster", "judge", log, status=status)

    with Slurm() as slurm:
        slurm.start_all()
        passed = details(submit("sound", status=0), "pass")
        assert passed["ranks"] == "4 of 4 ranks finished, on 2 nodes"
        assert passed["values"] == "0 wrong in 9 sizes"
        report = submit("killed", "--env=PYTHONPATH=/faults", status=1)
    assert codes(report, "error") == ["rank-died"]
    assert "rank 3 on " in report["findings"][0]["message"]
