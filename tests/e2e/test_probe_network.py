"""EFA and InfiniBand devices on a made-up host, and the providers of the real libfabric."""

import ctypes.util
import json
import resource
import subprocess

import pytest
from conftest import require
from support.cli import ROOT, run
from support.probe import PROBE, STANDIN, advice, check, codes, driver

# A libfabric that does what the real one cannot be made to do here.
STAND_IN = r"""
#include <rdma/fabric.h>
#include <stdlib.h>
#include <unistd.h>

uint32_t fi_version(void) { return FI_VERSION(1, 22); }

int fi_getinfo(uint32_t version, const char* node, const char* service, uint64_t flags,
               const struct fi_info* hints, struct fi_info** found) {
  static struct fi_fabric_attr efa = {.prov_name = "efa"}, tcp = {.prov_name = "tcp;ofi_rxm"};
  static struct fi_info last = {.fabric_attr = &efa}, first = {.next = &last, .fabric_attr = &tcp};
  *found = &first;
  return OUTCOME;
}
"""


@pytest.fixture(scope="module")
def tools():
    require("micromamba", "--version")
    run(ROOT / "scripts/setup-probe-tools")
    return (ROOT / "build/probe-tools").resolve()


@pytest.fixture
def stand_in(tools, tmp_path):
    def make(outcome):
        flags = ["-shared", "-fPIC", f"-I{tools}/fabric-headers/include", f"-DOUTCOME={outcome}"]
        run("cc", *flags, "-xc", "-", "-o", tmp_path / "libfabric.so.1", input=STAND_IN)
        return {"LD_LIBRARY_PATH": f"{STANDIN}:{tmp_path}"}

    return make


def warnings(report):
    """Less the one that depends on the limits under which the tests run."""
    return [code for code in codes(report, "warning") if code != "small-memlock"]


def test_doctor_lists_each_kind_of_device(stackpin, host, stand_in):
    host.add_rdma_device("rdmap16s27", "efa")
    host.add_rdma_device("mlx4_0", "infiniband", ["4: ACTIVE", "1: DOWN"])
    host.add_rdma_device("mlx5_0", "roce")
    report = stackpin.json("doctor", host.option, env=stand_in(0))
    rate = "100 Gb/sec (4X EDR)"
    assert report["host"]["fabric"] == {
        "devices": [
            {"name": "mlx4_0:1", "kind": "infiniband", "state": "active", "rate": rate},
            {"name": "mlx4_0:2", "kind": "infiniband", "state": "down", "rate": rate},
            {"name": "mlx5_0", "kind": "roce", "state": "active", "rate": rate},
            {"name": "rdmap16s27", "kind": "efa", "state": "active", "rate": rate},
        ],
        "providers": ["efa", "tcp"],
    }
    assert (warnings(report), codes(report, "note")) == ([], ["rdma-down"])
    table = stackpin("doctor", host.option, env=stand_in(0)).stdout
    assert f"1 x efa, active at {rate};" in table
    assert "version 1.22 offers efa, tcp" in table


def test_a_host_with_no_libfabric(host):
    if ctypes.util.find_library("fabric"):
        pytest.skip("this machine has libfabric")
    report = host.probe(env=driver())
    assert report["host"]["fabric"] == {"devices": [], "providers": None}
    assert not {"rdma", "libfabric"} & {each["name"] for each in report["checks"]}
    host.add_rdma_device("efa_0", "efa")
    assert codes(host.probe(env=driver()), "note") == ["no-efa-provider"]


def test_devices_that_cannot_be_used_are_not_a_pass(host):
    host.add_rdma_device("efa_0", "efa", can_open=False)
    host.add_rdma_device("efa_1", "efa", ["1: DOWN"])
    report = host.probe(env=driver())
    assert check(report, "rdma", None)["status"] == "skip"
    assert warnings(report) == ["rdma-down", "rdma-hidden"]
    assert "modprobe ib_uverbs" in advice(report)
    host.write(".dockerenv")
    report = host.probe(env=driver())
    assert codes(report, "note") == ["rdma-hidden"]
    assert "vpc.amazonaws.com/efa" in advice(report)


def test_a_small_limit_on_locked_memory(host):
    def limit():
        drop_from_bounding_set, lock_any_amount = 24, 14
        ctypes.CDLL(None).prctl(drop_from_bounding_set, lock_any_amount, 0, 0, 0)
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (64 << 10, 64 << 10))

    assert codes(host.probe(env=driver(), preexec_fn=limit), "warning") == []
    host.add_rdma_device("mlx5_0", "infiniband")
    report = host.probe(env=driver(), preexec_fn=limit)
    assert codes(report, "warning") == ["small-memlock"]
    assert "only 64 KiB may be locked" in advice(report)


def test_the_real_libfabric_offers_tcp_and_no_efa(host, tools):
    env = {"LD_LIBRARY_PATH": f"{STANDIN}:{tools}/fabric/lib"}
    report = host.probe("--strict", env=env)
    assert "tcp" in report["host"]["fabric"]["providers"]
    assert check(report, "libfabric", None)["detail"].startswith("version 2.6 offers ")

    host.add_rdma_device("efa_0", "efa")
    for wanted, offered in (("tcp", ["tcp"]), ("absent", [])):
        report = host.probe(env={**env, "FI_PROVIDER": wanted})
        assert report["host"]["fabric"]["providers"] == offered
        assert warnings(report) == ["no-efa-provider"]


def test_libfabric_is_found_where_our_images_keep_it(host, tools):
    require("unshare", "--map-root-user", "--mount", "true")
    script = 'mount -t tmpfs none /opt && ln -s "$1" /opt/conda-forge && shift && exec "$@"'
    inside = ["sh", "-c", script, "sh", tools / "fabric", PROBE, "--json", "--list", host.option]
    output = run("unshare", "--map-root-user", "--mount", *inside, env=driver())
    assert "tcp" in json.loads(output)["host"]["fabric"]["providers"]


@pytest.mark.parametrize(
    ("outcome", "words"),
    [("pause()", "did not finish in 4 s"), ("(abort(), 0)", "signal 6"), ("-12", "error 12")],
)
def test_a_broken_libfabric_fails_a_host_with_efa(host, stand_in, outcome, words):
    host.add_rdma_device("efa_0", "efa")
    report = host.probe("--timeout=4", env=stand_in(outcome), status=1)
    assert "libfabric-error" in codes(report)
    assert words in check(report, "libfabric", None)["detail"]


def test_a_broken_libfabric_only_warns_elsewhere(host, tmp_path):
    (tmp_path / "libfabric.so.1").write_text("")
    report = host.probe(env={"LD_LIBRARY_PATH": f"{STANDIN}:{tmp_path}"})
    assert warnings(report) == ["libfabric-error"]
    assert report["host"]["fabric"]["providers"] == []


def test_our_declarations_agree_with_the_header(tools, tmp_path):
    def errors(header):
        (tmp_path / "probe").mkdir(exist_ok=True)
        (tmp_path / "probe/libfabric.hpp").write_text(header)
        folders = [f"-I{tmp_path}", f"-I{tools}/fabric-headers/include"]
        source = ROOT / "tests/probe/fabric_declarations.cc"
        command = ["g++", "-std=c++20", "-fsyntax-only", *folders, source]
        return subprocess.run(command, capture_output=True, text=True).stderr

    ours = (ROOT / "src/probe/libfabric.hpp").read_text()
    assert errors(ours) == ""
    assert "fabric_attr is elsewhere" in errors(ours.replace("void* domain;", ""))


PORT = "sys/class/infiniband/mlx5_0/ports/1"


def probe_while_counting(host, counter, first, second, status):
    """The stand-in changes the counter during the checks of the GPU."""
    file = host.write(f"{PORT}/{counter}", f"{first}\n")
    return host.probe(
        "--passive", env=driver(f"rewrite={file} rewrite-with={second}"), status=status
    )


@pytest.mark.parametrize(
    ("counter", "can_open", "severity"),
    [
        ("counters/link_downed", True, "error"),
        ("counters/link_downed", False, "warning"),
        ("counters/link_error_recovery", True, "error"),
        ("counters/port_rcv_errors", True, "warning"),
        ("hw_counters/packet_seq_err", True, "warning"),
    ],
)
def test_a_ports_counter_is_judged_by_its_growth(host, counter, can_open, severity):
    host.add_rdma_device("mlx5_0", "infiniband", can_open=can_open)
    still = probe_while_counting(host, counter, 7, 7, 0)
    assert check(still, "rdma-errors", "mlx5_0")["status"] == "pass"
    assert "rdma-error" not in warnings(still)
    report = probe_while_counting(host, counter, 7, 9, int(severity == "error"))
    assert "rdma-error" in codes(report, severity)
    name = counter.split("/")[1]
    assert check(report, "rdma-errors", "mlx5_0")["measurements"] == {name: 9, f"new_{name}": 2}


def test_a_link_that_has_often_gone_down_warns(host):
    host.add_rdma_device("mlx5_0", "infiniband")
    host.write(f"{PORT}/counters/link_downed", "255")
    report = host.probe("--passive", env=driver())
    assert warnings(report) == ["rdma-error"]
    assert check(report, "rdma-errors", "mlx5_0")["detail"].endswith(
        "link_downed can count no further"
    )


def test_a_port_that_was_up_is_no_spare(host):
    host.add_rdma_device("mlx5_0", "infiniband", ["1: DOWN"])
    host.add_rdma_device("mlx5_1", "infiniband")
    host.write(f"{PORT}/counters/link_downed", "1\n")
    host.write(f"{PORT}/phys_state", "2: Polling\n")
    assert "mlx5_0 has lost its link" in advice(host.probe("--passive", env=driver(), status=1))
    host.write(f"{PORT}/phys_state", "3: Disabled\n")
    assert codes(host.probe("--passive", env=driver()), "note") == ["rdma-down"]


def test_only_cards_of_one_model_should_have_one_firmware(host):
    for number, (board, firmware) in enumerate(["a1", "a1", "a2", "b3"]):
        host.add_rdma_device(f"mlx5_{number}", "infiniband")
        host.write(f"sys/class/infiniband/mlx5_{number}/board_id", board)
        host.write(f"sys/class/infiniband/mlx5_{number}/fw_ver", firmware)
    findings = host.probe("--passive", env=driver())["findings"]
    assert [f["message"] for f in findings if f["code"] == "odd-firmware"] == [
        "rdma: mlx5_2 has firmware 2, where its siblings have 1"
    ]


@pytest.mark.parametrize(
    ("states", "link", "matters"),
    [
        ("DDDD", "Polling", True),
        ("AAAD", "Polling", True),
        ("ADAD", "Polling", False),
        ("ADAD", "LinkUp", True),
    ],
)
def test_which_inactive_ports_may_be_spares(host, states, link, matters):
    host.add_rdma_device("mlx5_bond_0", "roce")
    for number, state in enumerate(states):
        host.add_rdma_device(
            f"mlx5_{number}", "infiniband", ["4: ACTIVE" if state == "A" else "1: DOWN"]
        )
        host.write(f"sys/class/infiniband/mlx5_{number}/board_id", "a")
        host.write(f"sys/class/infiniband/mlx5_{number}/ports/1/phys_state", f"2: {link}")
    assert warnings(host.probe("--passive", env=driver())) == ["rdma-down"] * matters
