"""Kernels and health, on the stand-in driver."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.cli import ROOT, STACKPIN, run, wait_until
from support.probe import PROBE, STANDIN, advice, check, codes, driver, with_status

KERNELS = ["launch", "atomics", "gemm-fp32", "gemm-fp64", "gemm-tensor", "memory"]
COPIES = ["device-copy", "host-copy"]
HEALTH = ["ecc", "remapping", "recovery", "throttling", "pcie", "nvlink", "fabric", "mig"]
ERRORS = ["pcie-errors", "nvlink-errors"]
EVERY = [*KERNELS, *COPIES, *HEALTH, "firmware", "peer-copy", *ERRORS]
# Long enough for healthy GPUs on a loaded machine, since a test of a hang waits it out.
PATIENCE = "--timeout=8"


def passed_on(report, gpu):
    return [name for name, device in with_status(report, "pass") if device == f"gpu:{gpu}"]


def test_eight_healthy_gpus_pass_everything(host):
    report = host.probe("--strict", env=driver(gpus=8))
    for gpu in range(8):
        assert passed_on(report, gpu) == EVERY
        names = [f"to_gpu_{other}_gb_per_second" for other in range(8) if other != gpu]
        assert check(report, "peer-copy", f"gpu:{gpu}")["measurements"] == pytest.approx(
            dict.fromkeys(["gb_per_second", *names], 200), rel=1e-2
        )
    assert report["findings"] == []
    assert check(report, "device-copy")["measurements"] == pytest.approx(
        {"gb_per_second": 800, "peak_gb_per_second": 1000, "siblings_percent": 100}, rel=1e-3
    )
    assert check(report, "host-copy")["detail"].startswith("50.0 GB/s to the GPU, 40.0 GB/s back")
    assert (report["host"]["driver"], report["host"]["cuda"]) == ("570.86.15", "12.8")
    assert report["host"]["gpus"][1] == {
        "device": "gpu:1",
        "name": "NVIDIA H100 80GB HBM3",
        "capability": "9.0",
        "memory_bytes": 16 << 20,
        "uuid": "GPU-fedcba98-0001-0002-0003-000000000001",
        "pci_address": "0000:c9:00.0",
        "mig": False,
    }


def test_the_table_names_the_gpu_and_the_fix(host):
    result = subprocess.run(
        [PROBE, host.option], env=driver("ecc=2"), capture_output=True, text=True
    )
    assert result.returncode == 1
    assert "gpu:0  NVIDIA H100 80GB HBM3, sm_90" in result.stdout
    assert "FAIL  ecc            gpu:0" in result.stdout
    assert "  hint: reset the GPU" in result.stdout


def test_sizes_that_are_not_powers_of_two(host):
    report = host.probe(env=driver(multiprocessors=3))
    assert check(report, "gemm-tensor")["detail"].startswith("192 x 192 exact")


@pytest.mark.parametrize(
    ("fault", "failed", "code", "words"),
    [
        ("flip", ["memory", "device-copy"], "memory-error", "at byte 8000, has 1 bit flipped"),
        ("blind", ["memory", "device-copy"], "memory-error", "where one was planted"),
        ("wrong-fill", ["launch", "memory", "device-copy"], "wrong-result", "at byte 0"),
        ("wrong-contend", ["atomics"], "wrong-result", "a wrong 64-bit sum"),
        ("wrong-gemm_fp32", ["gemm-fp32"], "wrong-result", "row 5, column 7"),
        ("wrong-gemm_fp64", ["gemm-fp64"], "wrong-result", "row 5, column 7"),
        ("wrong-gemm_tensor", ["gemm-tensor"], "wrong-result", "row 5, column 7"),
        ("bad-copy", ["device-copy"], "wrong-result", "1 bit flipped"),
        ("bad-upload", ["host-copy"], "copy-error", "1 bit flipped"),
        ("bad-peer", ["peer-copy"], "copy-error", "to gpu:6, directly: 1 wrong word"),
        ("slow-link=4", ["host-copy"], "slow-link", "12.5 GB/s to the GPU, where its siblings"),
        ("slow-memory=3", ["device-copy"], "slow-gpu", "where its siblings have 800.0"),
        ("nvlinks=17", ["nvlink"], "nvlink-down", "17 active links, where this model has 18"),
        ("ecc=2", ["ecc"], "ecc-error", "2 uncorrected errors"),
        ("remap-pending", ["remapping"], "remap-pending", "--gpu-reset"),
        ("remap-failed", ["remapping"], "remap-failed", "replaced"),
        ("throttle=0x48", ["throttling"], "throttled", "for heat"),
        ("throttle=0x88", ["throttling"], "throttled", "power brake"),
        ("fabric-status=10", ["fabric"], "fabric-not-ready", "registering with the fabric failed"),
        ("fabric-health=0x9a", ["fabric"], "fabric-degraded", "route through the fabric"),
        ("recovery=1", ["recovery"], "needs-recovery", "--gpu-reset"),
        ("recovery=2", ["recovery"], "needs-recovery", "rebooted"),
        ("bad-pair=1", ["peer-copy"], "copy-error", "to gpu:1, directly: 1 wrong word"),
        ("slow-pair=1", ["peer-copy"], "slow-link", "50.0 GB/s to gpu:1, where other pairs"),
        ("first-link=1", ["nvlink"], "nvlink-down", "17 active links"),
        ("prohibited", ["launch"], "compute-prohibited", "--compute-mode=DEFAULT"),
        ("cuDevicePrimaryCtxRetain=102", ["launch"], "not-licensed", "licence"),
        ("cuDevicePrimaryCtxRetain=808", ["launch"], "mps-error", "MPS server"),
        ("nvml=11", HEALTH + ERRORS, "gpu-lost", "interrupts"),
        ("nvml=15", HEALTH + ERRORS, "gpu-lost", "fallen off the bus"),
        ("cuModuleLoadDataEx=209", ["launch"], "no-kernel", "209 (CUDA_ERROR_NO_BINARY_FOR_GPU)"),
        ("cuModuleLoadDataEx=222", ["launch"], "ptx-too-new", "error 222"),
        ("cuModuleLoadDataEx=221", ["launch"], "no-jit", "libnvidia-ptxjitcompiler"),
        ("cuDevicePrimaryCtxRetain=46", ["launch"], "gpu-busy", "exclusive mode"),
        ("cuCtxSynchronize=214", ["launch"], "ecc-error", "error 214"),
        ("cuMemcpyDtoD_v2=719", ["device-copy"], "driver-error", "cuMemcpyDtoD_v2 gave error 719"),
        ("cuMemAllocHost_v2=2", ["host-copy"], "no-pinned-memory", "the host's memory is short"),
        ("cuCtxEnablePeerAccess=205", ["peer-copy"], "driver-error", "PeerAccess gave error 205"),
        ("cuMemcpyPeer=220", ["peer-copy"], "nvlink-error", "error 220"),
        ("cuMemcpyDtoD_v2=-2", ["device-copy"], "probe-crash", "signal 11"),
    ],
)
def test_one_bad_gpu_of_eight_is_named(host, fault, failed, code, words):
    report = host.probe(env=driver(f"{fault}@5", gpus=8), status=1)
    assert with_status(report, "fail") == [(name, "gpu:5") for name in failed]
    assert code in codes(report)
    assert words in advice(report)
    assert all(finding["message"].startswith("gpu:5 ") for finding in report["findings"])
    assert passed_on(report, 2) == EVERY


def test_a_hung_gpu_is_reported_and_the_others_finish(host):
    report = host.probe(PATIENCE, env=driver("hang@1 ecc=1@1", gpus=3), status=1)
    assert with_status(report, "fail") == [("gemm-fp64", "gpu:1"), ("ecc", "gpu:1")]
    assert codes(report) == ["ecc-error", "gpu-hang"]
    assert check(report, "gemm-fp32", "gpu:1")["status"] == "pass"
    assert check(report, "memory", "gpu:1")["status"] == "skip"
    assert "to gpu:2," in check(report, "peer-copy")["detail"]
    assert passed_on(report, 2) == EVERY


@pytest.mark.parametrize("status", [-1, 999])
def test_a_gpu_that_stops_cuda_from_starting_is_singled_out(host, status):
    report = host.probe(PATIENCE, env=driver(f"cuInit={status}@0", gpus=2), status=1)
    names = {gpu["pci_address"]: gpu["device"] for gpu in report["host"]["gpus"]}
    assert with_status(report, "fail") == [("driver", None), ("launch", names["0000:ca:00.0"])]
    assert check(report, "memory", names["0000:c9:00.0"])["status"] == "pass"


def test_a_gpu_that_nvml_has_lost_fails_the_host(host):
    report = host.probe(env={**driver("lost@1", gpus=2), "CUDA_VISIBLE_DEVICES": "0"}, status=1)
    assert codes(report) == ["gpu-lost"]


@pytest.mark.parametrize("status", [3, 4, 17])
def test_a_gpu_that_is_kept_for_another_job_is_not_lost(host, status):
    host.probe("--strict", env=driver(f"lost={status}@1 unseen@1", gpus=2))


@pytest.mark.parametrize(("faults", "dead"), [("nvlinks=0", [0, 1]), ("nvlinks=0@1", [1])])
def test_a_gpu_in_a_fabric_needs_links_whatever_its_siblings_have(host, faults, dead):
    report = host.probe(env=driver(faults, gpus=2), status=1)
    assert with_status(report, "fail") == [("nvlink", f"gpu:{gpu}") for gpu in dead]
    assert [finding["code"] for finding in report["findings"]] == ["nvlink-down"] * len(dead)


def test_health_follows_the_gpu_when_cuda_has_another_order(host):
    report = host.probe(env={**driver("ecc=1@0", gpus=4), "CUDA_VISIBLE_DEVICES": "3,0"}, status=1)
    assert with_status(report, "fail") == [("ecc", "gpu:1")]
    assert "CUDA sees 2 of 4 GPUs" in advice(report)


@pytest.mark.parametrize(
    ("faults", "settings", "skipped"),
    [
        ("nvml=3", {}, HEALTH + ERRORS),
        ("nvml=4", {}, HEALTH + ERRORS),
        ("ecc-off nvlinks=0 fabric=0", {}, ["ecc", "nvlink", "fabric"]),
        ("fabric-status=3", {}, ["fabric"]),
        ("corrected=40 throttle=0x5", {}, []),
        ("lanes=8 slow-link=2", {}, []),
        ("lanes=1", {}, ["pcie"]),
        ("no-peers fabric=0", {"gpus": 2}, ["fabric"]),
        *(
            (f"cuCtxEnablePeerAccess={status} fabric=0", {"gpus": 2}, ["fabric"])
            for status in (217, 704, 711)
        ),
        ("sleeping=18@0 sleeping=4@1", {"gpus": 4}, []),
        ("no-fields recovery=1", {}, ["recovery", *ERRORS]),
        ("nvlinks=0", {}, ["nvlink"]),
        ("nvlinks=12 fabric=0", {"gpus": 2}, ["fabric"]),
        ("nvlinks=0 mig slow-memory=7", {"gpus": 2}, ["nvlink", "peer-copy"]),
        ("integrated slow-memory=4", {}, []),
        ("slow-pair=1@0 fabric=0", {"gpus": 4}, ["fabric"]),
        ("busy@1 slow-memory=4@1 slow-link=4@1", {"gpus": 4}, []),
        ("", {"capability": "5.2", "gpus": 2}, ["gemm-tensor"]),
        ("mig", {"gpus": 2}, ["peer-copy"]),
        (
            "cuDeviceGetUuid_v2=500 nvmlDeviceGetGpuFabricInfoV=13 "
            "nvmlDeviceGetCurrentClocksEventReasons=13",
            {"gpus": 2},
            [],
        ),
    ],
)
def test_a_healthy_host_of_another_kind_raises_no_alarm(host, faults, settings, skipped):
    report = host.probe("--strict", env=driver(faults, **settings))
    assert [name for name, device in with_status(report, "skip") if device == "gpu:0"] == skipped


@pytest.mark.parametrize(
    ("faults", "gpus", "code"),
    [
        ("lanes=4 slow-link=4", 1, "slow-link"),
        ("lanes=8@1 slow-link=2@1", 8, "slow-link"),
        ("slow-link=4@1", 2, "slow-link"),
        ("fabric=0 nvlinks=0@2 nvlinks=0@3", 4, "nvlink-down"),
        ("slow-memory=3", 1, "slow-gpu"),
        ("slow-link=8", 1, "slow-link"),
        ("no-peers", 2, "fabric-degraded"),
        ("fabric-health=0xa9", 1, "fabric-degraded"),
        ("nvmlDeviceGetEccMode=14", 1, "driver-error"),
        ("nvml=999", 1, "driver-error"),
        ("throttle=0x20", 1, "throttled"),
        ("mig-pending", 1, "mig-pending"),
        ("fabric=2", 1, "fabric-not-ready"),
        ("nvmlInit_v2=18", 1, "driver-mismatch"),
    ],
)
def test_what_may_be_by_design_only_warns(host, faults, gpus, code):
    assert codes(host.probe(env=driver(faults, gpus=gpus)), "warning") == [code]
    host.probe("--strict", env=driver(faults, gpus=gpus), status=1)


def test_the_gpus_that_mig_hides_from_cuda_are_checked_too(host):
    faults = "mig@0 instances=7@0 mig@1 wrong-gemm_fp32@1 ecc=1@3"
    report = host.probe(env=driver(faults, gpus=4), status=1)
    names = {gpu["pci_address"][5:7]: gpu["device"] for gpu in report["host"]["gpus"]}
    assert sorted(with_status(report, "fail")) == [("ecc", names["c7"]), ("gemm-fp32", names["c9"])]
    assert f"to {names['c7']}," in check(report, "peer-copy", names["c8"])["detail"]
    assert "CUDA sees 2 of 8 MIG instances" in advice(report)

    chosen = host.probe("--list", env={**driver(faults, gpus=4), "CUDA_VISIBLE_DEVICES": "0"})
    assert len(chosen["host"]["gpus"]) == 1


def test_many_instances_of_one_gpu_do_not_make_up_for_another_gpu(host):
    report = host.probe("--list", env=driver("mig@0 instances=3 all-instances unseen@1", gpus=2))
    assert len(report["host"]["gpus"]) == 3
    assert codes(report, "warning") == ["hidden-devices"]
    assert "CUDA sees 1 of 2 GPUs" in advice(report)


def test_kernels_run_without_nvml(host, tmp_path):
    shutil.copy(STANDIN / "libcuda.so.1", tmp_path)
    (tmp_path / "libnvidia-ml.so.1").write_text("not a library")
    assert passed_on(host.probe(env={"LD_LIBRARY_PATH": tmp_path}), 0) == KERNELS + COPIES


def test_older_gpus(host):
    volta = host.probe(env=driver("retire-pending", capability="7.0"), status=1)
    assert codes(volta) == ["remap-pending"]
    kepler = host.probe(env=driver(capability="3.7"), status=1)
    assert codes(kepler) == ["no-kernel"]
    assert check(kepler, "launch")["detail"] == "compute capability 3.7 is too old"


@pytest.mark.parametrize("kernel", ["gemm_fp32", "gemm_fp64", "gemm_tensor"])
def test_a_burn_finds_what_the_quick_check_does_not(host, kernel):
    late_fault = driver(f"wrong-{kernel}=4")
    host.probe(env=late_fault)
    report = host.probe("--burn=1s", env=late_fault, status=1)
    assert with_status(report, "fail") == [("burn", "gpu:0")]
    assert f"{kernel}: 2 words of the product changed" in advice(report)


def test_a_healthy_burn_takes_most_of_the_memory(host):
    report = host.probe("--burn", "1", env=driver())
    assert check(report, "burn")["measurements"]["products"] >= 3
    assert check(report, "memory")["measurements"]["tested_bytes"] == 12 << 20


def test_a_burn_finds_the_gpu_that_computes_slower_than_its_siblings(host):
    report = host.probe("--burn=1", env=driver("slow-kernels=3@2", gpus=4), status=1)
    assert (with_status(report, "fail"), codes(report)) == ([("burn", "gpu:2")], ["slow-gpu"])


def test_a_board_whose_copies_all_go_through_the_host_fails(host):
    assert codes(host.probe(env=driver("no-peers", gpus=4), status=1)) == ["fabric-degraded"]


def with_cublas(faults="", **settings):
    return {**driver(faults, **settings), "LD_LIBRARY_PATH": f"{STANDIN}:{STANDIN}/cublas"}


def test_a_burn_says_whether_cublas_loaded_the_card(host):
    heavy = check(host.probe("--burn=1", env=with_cublas()), "burn")
    assert heavy["detail"].endswith(f"up to 70 W, with {STANDIN.resolve()}/cublas/libcublas.so.12")
    for environment in (driver(), with_cublas(cuda=11080)):
        light = check(host.probe("--burn=1", env=environment), "burn")
        assert light["detail"].endswith("without cuBLAS, the load was light")


@pytest.mark.parametrize(
    "folder",
    [
        "lib64",
        "lib/python3/site-packages/nvidia/cublas/lib",
        "lib/python3.12/dist-packages/nvidia/cu12/lib",
    ],
)
def test_cublas_is_found_in_the_environments_on_the_path(host, tmp_path, folder):
    for each in ("bin", folder):
        (tmp_path / each).mkdir(parents=True)
    copy = shutil.copy(STANDIN / "cublas/libcublas.so.12", tmp_path / folder)
    report = host.probe("--burn=1", env={**driver(), "PATH": tmp_path / "bin"})
    assert check(report, "burn")["detail"].endswith(f"with {copy}")


# The first three products try the library out, and the host checks the fifth.
@pytest.mark.parametrize(
    ("fault", "code", "words"),
    [
        ("wrong-cublas=4", "wrong-result", "gemm_fp64: the product is wrong at row 0, column 7"),
        ("wrong-cublas=6", "wrong-result", "of the product changed"),
        ("failing-cublas=6", "driver-error", "cublasGemmEx gave status 13"),
    ],
)
def test_a_burn_checks_what_cublas_gives(host, fault, code, words):
    report = host.probe("--burn=1", env=with_cublas(fault), status=1)
    assert (with_status(report, "fail"), codes(report)) == ([("burn", "gpu:0")], [code])
    assert words in advice(report)


@pytest.mark.parametrize("fault", ["cublasCreate_v2=8", "failing-cublas=1", "failing-cublas=3"])
def test_a_cublas_that_does_not_know_the_gpu_is_no_fault_of_the_gpu(host, fault):
    report = host.probe("--burn=1", env=with_cublas(fault))
    assert codes(report, "note") == ["light-burn"]
    assert check(report, "burn")["status"] == "pass"


def test_a_burn_leaves_the_memory_of_a_shared_gpu(host):
    report = host.probe("--burn", "1", env=driver("busy"))
    assert check(report, "memory")["measurements"]["tested_bytes"] == 2 << 20


@pytest.mark.parametrize(("command", "processes"), [([PROBE], 6), ([STACKPIN, "doctor"], 7)])
def test_a_killed_probe_or_doctor_leaves_no_burn_running(host, command, processes):
    def is_alive(process):
        try:
            return Path(f"/proc/{process}/stat").read_text().split()[2] != "Z"
        except OSError:
            return False

    def children():
        found = []
        for file in Path("/proc").glob("[0-9]*/environ"):
            with contextlib.suppress(OSError):
                if b"MARK=" + bytes(host.root) in file.read_bytes():
                    found.append(int(file.parent.name))
        return [process for process in found if process != probe.pid]

    environment = {**driver(gpus=3), "MARK": host.root}
    with subprocess.Popen([*command, host.option, "--burn=5m"], env=environment) as probe:
        try:
            # The first children soon end. Each GPU then has one that burns, and one that watches.
            burning = []
            while len(burning) != processes or burning != children():
                assert probe.poll() is None
                burning = children()
                time.sleep(0.5)
        finally:
            probe.send_signal(signal.SIGKILL)
    wait_until(lambda: not any(map(is_alive, burning)))


@pytest.mark.parametrize(
    ("file", "right", "wrong", "failed"),
    [
        ("general.cu", "right[k][x + (16 * j)]", "right[k][x + (16 * i)]", "gemm-fp32"),
        ("general.cu", "    barrier();\n  }", "  }", "gemm-fp64"),
        ("general.cu", "i < count; i += thread", "i <= count; i += thread", "launch"),
        ("tensor.cu", "left[i], right[j]", "left[j], right[i]", "gemm-tensor"),
    ],
)
def test_a_mistake_in_a_kernel_fails_its_check(host, tmp_path, file, right, wrong, failed):
    source = (ROOT / "src/probe/kernels" / file).read_text()
    assert right in source
    (tmp_path / "probe/kernels").mkdir(parents=True)
    (tmp_path / "probe/kernels" / file).write_text(source.replace(right, wrong, 1))
    # Its kernels() takes the place of the stand-in's own.
    library = tmp_path / "kernels.so"
    flags = ["-std=c++20", "-O1", "-shared", "-fPIC", f"-I{tmp_path}", f"-I{ROOT}/src"]
    run("g++", *flags, ROOT / "tests/probe/kernels.cpp", STANDIN / "libcuda.so.1", "-o", library)
    report = host.probe(env={**driver(), "LD_PRELOAD": library}, status=1)
    assert (failed, "gpu:0") in with_status(report, "fail")


def test_it_runs_from_a_descriptor(host):
    descriptor = os.memfd_create("probe")
    os.write(descriptor, PROBE.read_bytes())
    output = run(f"/proc/self/fd/{descriptor}", host.option, env=driver(), pass_fds=[descriptor])
    os.close(descriptor)
    assert "pass  gemm-fp32" in output


def test_the_report_is_json_whatever_the_driver_says(host):
    name = 'é😀"\\\x01'.encode() + b"\xff\xe2\x82"
    report = host.probe("--list", env={**driver(), "STANDIN_MODEL": name})
    assert report["host"]["gpus"][0]["name"] == 'é😀"\\\x01\ufffd\ufffd'
    assert with_status(report, "pass") == [("driver", None)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--brun=1"], "not understood"),
        (["--burn"], "needs a value"),
        (["--burn=1d"], "not a duration"),
        (["--timeout", "0"], "not a duration"),
        (["--timeout=99999999999999999999"], "not a duration"),
        (["--list", "--burn=1"], "cannot go with"),
        (["--passive", "--burn=1"], "cannot go with"),
        (["--passive", "--list"], "cannot go with"),
        (["--host-root=/absent"], "has no proc folder"),
    ],
)
def test_bad_usage(host, arguments, words):
    assert words in host.probe(*arguments, env={}, status=2)["error"]["message"]


def test_a_report_that_cannot_be_written_is_not_success(host):
    with open("/dev/full", "w") as full:
        assert subprocess.run([PROBE, host.option], env=driver(), stdout=full).returncode == 3
