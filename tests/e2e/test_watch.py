"""The metrics, and the set-ups in monitoring/ for Prometheus and node-problem-detector."""

import json
import subprocess
import time

import pytest
import yaml
from conftest import require
from support.cli import ROOT, run
from support.probe import PROBE, driver

MONITORING = ROOT / "monitoring"


@pytest.fixture(scope="module")
def promtool():
    require("promtool", "--version")
    return "promtool"


@pytest.fixture
def metrics(stackpin, host, promtool):
    def write(*arguments, env, status=0):
        stackpin("doctor", host.option, "--metrics=m/s.prom", *arguments, env=env, status=status)
        text = (stackpin.folder / "m/s.prom").read_text()
        run(promtool, "check", "metrics", input=text)
        samples = [line.rsplit(" ", 1) for line in text.splitlines() if not line.startswith("#")]
        assert len(dict(samples)) == len(samples)
        return {series: float(value) for series, value in samples}

    return write


def test_promtool_accepts_the_metrics_of_a_healthy_and_of_a_sick_host(host, metrics):
    host.add_rdma_device("mlx5_0", "infiniband")
    host.write("sys/class/infiniband/mlx5_0/ports/1/counters/symbol_error", "3")
    healthy = metrics("--passive", env=driver("field-94=150@1", gpus=2, model='a "b"\\ c'))
    assert healthy['stackpin_doctor_ok{mode="passive"}'] == 1
    assert healthy['stackpin_doctor_timestamp_seconds{mode="passive"}'] == pytest.approx(
        time.time(), abs=600
    )
    measurement = 'stackpin_measurement{{mode="passive",check="{}",device="{}",name="{}"}}'.format
    assert healthy[measurement("pcie-errors", "gpu:1", "replays")] == 150
    assert healthy[measurement("rdma-errors", "mlx5_0", "symbol_error")] == 3
    assert sum(r'name="a \"b\"\\ c"' in series for series in healthy) == 2

    sick = metrics(env=driver("ecc=2", gpus=2), status=1)
    assert sick['stackpin_doctor_ok{mode="active"}'] == 0
    state = 'stackpin_check{{mode="active",check="ecc",device="gpu:1",status="{}"}}'.format
    assert [sick[state(status)] for status in ("pass", "fail", "skip")] == [0, 1, 0]
    assert sick['stackpin_findings{mode="active",code="ecc-error",severity="error"}'] == 2


@pytest.mark.parametrize(
    ("mistake", "status"), [("--timeout=0", 2), ("--brun", 2), ("absent.toml", 2)]
)
def test_a_run_that_cannot_start_replaces_a_green_file(metrics, mistake, status):
    metrics("--passive", env=driver())
    assert (
        metrics("--passive", mistake, env=driver(), status=status)[
            'stackpin_doctor_ok{mode="passive"}'
        ]
        == 0
    )


def test_metrics_replace_no_other_file(stackpin, host):
    (stackpin.folder / "stack.toml").write_text("# HELP me\n")
    result = stackpin("doctor", host.option, "--metrics", "stack.toml", env=driver(), status=2)
    assert "--metrics would replace stack.toml" in result.stderr
    assert "both name" in stackpin("doctor", "--metrics=a", "--junit=a", status=2).stderr
    assert "not understood" in stackpin("cache", "--metrics=b", status=2).stderr
    assert (stackpin.folder / "stack.toml").read_text() == "# HELP me\n"
    assert not (stackpin.folder / "b").exists()


def test_the_alerts_fire_for_a_sick_host_and_for_a_stale_file(metrics, promtool, tmp_path):
    sick = metrics("--passive", env=driver("ecc=1"), status=1)
    (stamp,) = (series for series in sick if "timestamp" in series)
    series = [
        {"series": name, "values": f"{value:.0f}+0x15"}
        for name, value in {**sick, stamp: 0}.items()
    ]
    firing = 'count(ALERTS{alertstate="firing"})'
    tests = [
        {"expr": firing, "eval_time": at, "exp_samples": [{"labels": "{}", "value": count}]}
        for at, count in (("5m", 1), ("12m", 2))
    ]
    case = {"interval": "1m", "input_series": series, "promql_expr_test": tests}
    settings = {"rule_files": [str(MONITORING / "alerts.yaml")], "tests": [case]}
    (tmp_path / "test.yaml").write_text(json.dumps(settings))
    assert "SUCCESS" in run(promtool, "test", "rules", tmp_path / "test.yaml")


def test_the_detectors_plugin_gives_a_status_and_a_message(host, tmp_path):
    objects = yaml.safe_load_all((MONITORING / "node-problem-detector.yaml").read_text())
    (files,) = (each["data"] for each in objects if each["kind"] == "ConfigMap")
    assert json.loads(files["monitor.json"])["rules"][0]["path"] == "/config/check"

    def plugin(faults, folder=PROBE.parent):
        (tmp_path / "check").write_text(files["check"].replace("/stackpin/", f"{folder}/"))
        command = ["bash", tmp_path / "check", host.option]
        result = subprocess.run(command, env=driver(faults), capture_output=True, text=True)
        return result.returncode, result.stdout

    counts = "1 uncorrected error and 0 corrected"
    assert plugin("") == (0, "")
    assert plugin("ecc=1") == (
        1,
        f"error[ecc-error]: gpu:0 ecc: {counts} since the driver loaded\n",
    )
    assert plugin("", tmp_path) == (1, "the probe ended with status 127\n")
