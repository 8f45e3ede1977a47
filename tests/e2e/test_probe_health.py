"""What NVML and the kernel's files say of a host's health, with and without a load."""

import struct

import pytest
from support.probe import STANDIN, advice, check, codes, driver, with_status


def failed(report):
    return sorted({name for name, _ in with_status(report, "fail")})


@pytest.mark.parametrize("mode", [[], ["--passive"]])
def test_eight_gpus_with_every_link_down_fail_and_a_lone_one_passes(host, mode):
    faults = "fabric-status=3 nvlinks=0 no-peers"
    report = host.probe(*mode, env=driver(faults, gpus=8), status=1)
    assert len(with_status(report, "fail")) == 16
    assert codes(report) == ["fabric-degraded", "nvlink-down"]
    assert host.probe(*mode, env=driver(faults))["findings"] == []


@pytest.mark.parametrize(
    ("model", "gpus", "severity"),
    [
        ("A100-SXM4-40GB", 8, "error"),
        ("H200", 8, "error"),
        ("GB200", 4, "error"),
        ("H200", 2, "warning"),
        ("B200", 8, "warning"),
        ("H200 NVL", 8, None),
    ],
)
def test_a_board_needs_its_links_even_where_the_switches_are_hidden(host, model, gpus, severity):
    board = driver("fabric=0 nvlinks=0", gpus=gpus, model=f"NVIDIA {model}")
    report = host.probe("--passive", env=board, status=int(severity == "error"))
    assert {(f["code"], f["severity"]) for f in report["findings"]} == (
        {("nvlink-down", severity)} if severity else set()
    )


def test_a_model_with_fewer_links_is_held_only_to_its_siblings(host):
    def verdict(faults, status):
        return host.probe(
            "--passive", env=driver(faults, gpus=4, model="NVIDIA H800"), status=status
        )

    assert codes(verdict("nvlinks=8", 0), "warning") == ["nvlink-down"]
    assert "7 active links, where its siblings have 8" in advice(
        verdict("nvlinks=7@1 nvlinks=8", 1)
    )


def test_a_pod_can_be_told_that_every_gpu_is_its_own(host):
    for bus in ("ca", "c9"):
        host.add_device(f"0000:{bus}:00.0", "0x10de")
    pod = {**driver(), "KUBERNETES_SERVICE_HOST": "x"}
    assert codes(host.probe("--passive", env=pod), "warning") == ["hidden-devices"]
    assert codes(host.probe("--passive", "--whole-host", env=pod, status=1)) == ["gpu-missing"]


def test_a_board_with_switches_does_not_have_seven_gpus(host):
    for gpu in range(7):
        host.add_device(f"0000:{0xCA - gpu:x}:00.0", "0x10de")
    host.probe("--passive", env=driver(gpus=7))
    host.add_device("0000:07:00.0", "0x10de", "0x22a3", "0x068000")
    assert codes(host.probe("--passive", env=driver(gpus=7), status=1)) == ["gpu-missing"]


def test_a_gpu_in_mig_mode_with_no_instance_still_has_a_health(host):
    faults = driver("mig@0 mig@1 instances=0@1 ecc=5@1", gpus=3)
    assert codes(host.probe("--passive", env=faults, status=1)) == ["ecc-error"]


def test_a_job_with_one_gpu_of_a_degraded_node_has_no_lone_gpu(host):
    for bus in ("ca", "c9"):
        host.add_device(f"0000:{bus}:00.0", "0x10de")
    report = host.probe("--passive", env=driver("fabric-status=3 nvlinks=0"), status=1)
    assert failed(report) == ["fabric", "nvlink"]


@pytest.mark.parametrize("links", ["nvlinks=0", "nvmlDeviceGetNvLinkState=3"])
def test_gpus_that_do_not_register_are_known_by_their_switches(host, links):
    cards = driver(f"fabric=0 {links}", gpus=8, model="NVIDIA A100 80GB PCIe")
    host.probe("--passive", "--strict", env=cards)
    host.add_device("0000:07:00.0", "0x10de", "0x1af1", "0x068000")
    assert failed(host.probe("--passive", env=cards, status=1)) == ["nvlink"]


@pytest.mark.parametrize(
    ("fault", "name", "words"),
    [
        ("fabric-health=0x6a", "fabric", "an access that timed out"),
        *((f"fabric-health={0xAA | n << 8}", "fabric", "configuration") for n in (2, 5, 9)),
        ("fabric-health=0x21aa", "fabric", "no partition"),
        *((f"fabric-health={mask}", "fabric", "not known") for mask in (0xAB, 0xFAA, 0x30AA)),
        *((f"fabric-summary={n}", "fabric", "does not call the fabric healthy") for n in (2, 9)),
        ("fabric=2", "fabric", "has not registered"),
        ("fabric=4", "fabric", "unknown state 4"),
        ("recovery=3", "recovery", "traffic with other GPUs to stop"),
        ("recovery=4", "recovery", "drained and reset"),
        ("recovery=5", "recovery", "IMEX"),
        ("recovery=6", "recovery", "PCIe bus to be reset"),
        ("recovery=7", "recovery", "system to be rebooted"),
        ("recovery=8", "recovery", "recovery action 8"),
        ("link-state=3", "nvlink", "link 0 is active, with its traffic disabled"),
        ("link-state=4", "nvlink", "link 0 is in the unknown state 4"),
        ("sram-worn", "ecc", "SRAM"),
        ("sram-errors=2", "ecc", "2 uncorrected errors"),
        ("ecc-off sram-worn", "ecc", "SRAM"),
        ("nvmlDeviceGetRemappedRows=3 unrepairable", "remapping", "cannot be repaired"),
        ("nvlinks=14", "nvlink", "14 active links, where this model has 18"),
        ("repair-pending", "remapping", "memory channel"),
        ("unrepairable", "remapping", "cannot be repaired"),
        ("field-94-grows=81", "pcie-errors", "replays grew by 81"),
        ("field-180-grows=1", "pcie-errors", "fatal errors grew by 1"),
        ("field-161-grows=81", "nvlink-errors", "replays grew by 81"),
        ("field-162-grows=1", "nvlink-errors", "recoveries grew by 1"),
        ("field-163-grows=9000", "nvlink-errors", " s, on link 0"),
        ("field-215-grows=1", "nvlink-errors", "recovery events"),
    ],
)
def test_a_fault_fails_even_where_every_sibling_has_it(host, fault, name, words):
    report = host.probe("--passive", env=driver(fault, gpus=2), status=1)
    assert with_status(report, "fail") == [(name, "gpu:0"), (name, "gpu:1")]
    assert words in advice(report)


@pytest.mark.parametrize(
    ("faults", "code", "words"),
    [
        ("fabric-health=0xa6", "fabric-degraded", "routes are being recovered"),
        ("fabric-health=0x80aa", "fabric-degraded", "disconnected"),
        ("fabric-health=0x800aa", "fabric-degraded", "limited"),
        ("fabric-summary=3", "fabric-degraded", "limited"),
        ("fabric-health=0x10000aa", "fabric-degraded", "a field that is not known"),
        ("fabric=0 nvlinks=0", "nvlink-down", "although its board has them"),
        ("field-94-grows=9@1", "pcie-error", "gpu:1 pcie-errors: replays grew by 9"),
        ("field-163-grows=1@1", "nvlink-error", "crc errors grew by 1"),
        ("throttle=0x8", "throttled", "gives no cause"),
        ("lanes=8@1", "slow-link", "8 lanes, where its siblings have 16"),
        ("vbios=96.1@1", "odd-firmware", "gpu:1 firmware: it has VBIOS 96.1, where its siblings"),
        ("inforom=G1@1", "odd-firmware", "InfoROM G1"),
        ("gsp=570.1@1", "odd-firmware", "GSP firmware 570.1"),
    ],
)
def test_what_only_warns(host, faults, code, words):
    report = host.probe("--passive", env=driver(faults, gpus=4))
    assert codes(report, "warning") == [code]
    assert words in advice(report)
    assert len(report["findings"]) == (1 if "@" in faults else 4)


@pytest.mark.parametrize(
    "faults",
    [
        "fabric-health=0x451aa fabric-summary=1",
        "fabric-health=0x10000aa fabric-summary=1",
        "fabric-health=0 fabric-summary=0",
        "field-94=150 field-161=7 field-163=100000 field-94-grows=8",
        "vbios=96.1@1 board=5@1",
    ],
)
def test_what_a_healthy_host_has(host, faults):
    assert host.probe("--passive", env=driver(faults, gpus=4))["findings"] == []


def test_counters_are_read_before_and_after_the_load(host):
    report = host.probe(env=driver("field-94=150 field-94-grows=3", gpus=2))
    errors = check(report, "pcie-errors")
    assert (errors["measurements"]["replays"], errors["measurements"]["new_replays"]) == (153, 3)
    load = [check(report, name)["seconds"] for name in ("gemm-fp64", "memory", "peer-copy")]
    assert errors["seconds"] >= sum(load)


def test_a_passive_run_makes_no_context_and_opens_no_libfabric(host, tmp_path):
    (tmp_path / "libfabric.so.1").write_text("not a library")
    crashes = driver("cuDevicePrimaryCtxRetain=-2 cuLaunchKernel=-2 cuMemAlloc_v2=-2", gpus=2)
    crashes["LD_LIBRARY_PATH"] += f":{tmp_path}"
    report = host.probe("--passive", "--strict", env=crashes)
    assert not {"launch", "peer-copy", "libfabric"} & {each["name"] for each in report["checks"]}
    assert codes(host.probe(env=crashes, status=1)) == ["probe-crash"]


def test_a_passive_run_that_learns_nothing_fails(host, tmp_path):
    assert codes(host.probe("--passive", env=driver("nvml=4@1", gpus=2), status=1)) == [
        "nothing-ran"
    ]
    (tmp_path / "libcuda.so.1").symlink_to(STANDIN / "libcuda.so.1")
    (tmp_path / "libnvidia-ml.so.1").write_text("not a library")
    report = host.probe("--passive", env={"LD_LIBRARY_PATH": tmp_path}, status=1)
    assert "nothing is known of the health of gpu:0" in advice(report)


def test_counters_that_hang_do_not_hold_up_the_other_gpus(host):
    faults = driver("nvmlDeviceGetFieldValues=-1@1", gpus=2)
    report = host.probe("--passive", "--timeout=3", env=faults, status=1)
    assert with_status(report, "fail") == [("recovery", "gpu:1"), ("pcie-errors", "gpu:1")]
    assert check(report, "nvlink-errors")["status"] == "pass"


def behind_a_switch(host, control, size=4096):
    """Two GPUs. The root port always redirects, which does no harm."""

    def configuration(value):
        others = struct.pack("<HH", 0x1, 0x140 << 4 | 1).ljust(0x40, b"\0")
        whole = bytes(0x100) + others + struct.pack("<HHHH", 0xD, 1, 0x1F, value)
        return whole.ljust(4096, b"\0")[:size]

    root = "sys/devices/pci0000:00/0000:00:01.0"
    host.write(f"{root}/config").write_bytes(configuration(0x1D))
    host.write(f"{root}/0000:01:00.0/config").write_bytes(bytes(size))
    (host.root / "sys/bus/pci/devices").mkdir(parents=True)
    for port, bus in enumerate(("ca", "c9")):
        folder = f"{root}/0000:01:00.0/0000:02:0{port}.0"
        host.write(f"{folder}/config").write_bytes(configuration(control * port))
        gpu = host.write(f"{folder}/0000:{bus}:00.0/vendor").parent
        (host.root / "sys/bus/pci/devices" / gpu.name).symlink_to(gpu)


@pytest.mark.parametrize(
    ("control", "size", "flags", "status", "warnings"),
    [
        (0x01, 4096, "", "pass", []),
        (0x1D, 4096, "", "skip", ["acs-enabled"]),
        (0x1D, 4096, "fpu hypervisor", "skip", []),
        (0x1D, 64, "", "skip", []),
    ],
)
def test_acs_matters_on_the_switches_of_a_physical_host(
    host, control, size, flags, status, warnings
):
    behind_a_switch(host, control, size)
    host.write("proc/cpuinfo", f"flags\t: {flags}\n")
    report = host.probe("--passive", env=driver(gpus=2))
    assert (check(report, "acs", None)["status"], codes(report, "warning")) == (status, warnings)
    assert ("processor, at 0000:02:01.0\n" in advice(report)) == bool(warnings)


def test_a_network_card_needs_the_module_or_dma_buf(host):
    def verdict(faults):
        report = host.probe("--passive", env=driver(faults))
        return check(report, "peer-memory", None)["status"], "no-peer-memory" in codes(
            report, "warning"
        )

    host.add_rdma_device("mlx5_0", "infiniband")
    assert verdict("") == ("pass", False)
    assert verdict("no-dma-buf") == ("skip", True)
    assert verdict("no-dma-buf no-gpudirect") == ("skip", False)
    host.write("sys/module/nvidia_peermem/version")
    assert verdict("no-dma-buf") == ("pass", False)
