"""What the probe says of a host on which CUDA does not start, or will give trouble later."""

import shutil

import pytest
from support.probe import STANDIN, advice, check, codes, driver, with_status


@pytest.fixture
def no_library(tmp_path):
    """The loader gives up at a file that is not a library, so a real driver stays out of it."""
    for name in ("libcuda.so.1", "libnvidia-ml.so.1"):
        (tmp_path / name).write_text("")
    return {"LD_LIBRARY_PATH": tmp_path}


def test_each_way_to_have_no_driver_has_its_own_fix(host, no_library):
    def fix():
        report = host.probe(env=no_library, status=1)
        assert codes(report) == ["no-driver"]
        return advice(report)

    host.add_device("0000:01:00.1", "0x10de", kind="0x040300")
    assert "no NVIDIA GPU is on the PCI bus" in fix()
    host.add_device("0000:ca:00.0", "0x10de")
    assert "modprobe nvidia" in fix()
    host.write("sys/module/nouveau/refcnt")
    assert "blacklist nouveau" in fix()
    host.load_module("550.54.14")
    assert "install the libraries of driver 550.54.14" in fix()
    host.write(".dockerenv")
    assert "--gpus all" in fix()


def test_802_is_the_fabric_manager(host):
    report = host.probe(env=driver("cuInit=802 fabric=2", gpus=2), status=1)
    assert codes(report) == ["fabric-not-ready"]
    assert "systemctl start nvidia-fabricmanager" in advice(report)
    assert with_status(report, "fail") == [
        ("driver", None),
        ("fabric", "gpu:0"),
        ("fabric", "gpu:1"),
    ]
    assert check(report, "launch")["status"] == "skip"


@pytest.mark.parametrize("status", [803, 804])
def test_a_mismatch_is_told_from_a_library_in_the_way(host, tmp_path_factory, status):
    host.load_module("550.54.14")
    report = host.probe(env=driver(f"cuInit={status} nvmlInit_v2=18"), status=1)
    assert codes(report) == ["driver-mismatch"]
    assert "does not go with kernel module 550.54.14" in advice(report)

    folder = tmp_path_factory.mktemp("cuda") / "compat"
    folder.mkdir()
    shutil.copy(STANDIN / "libcuda.so.1", folder)
    path = {"LD_LIBRARY_PATH": f"{folder}:{STANDIN}"}
    report = host.probe(env={**driver(f"cuInit={status}"), **path}, status=1)
    assert codes(report) == ["compat-shadows-driver"]
    assert f"take {folder} off LD_LIBRARY_PATH" in advice(report)
    assert codes(host.probe("--strict", env=path), "note") == ["compat-in-use"]


@pytest.mark.parametrize("visible", ["", "-1", "7"])
def test_devices_hidden_by_a_variable(host, visible):
    report = host.probe(env={**driver(), "CUDA_VISIBLE_DEVICES": visible}, status=1)
    assert codes(report) == ["hidden-devices"]
    assert f"CUDA_VISIBLE_DEVICES is '{visible}'" in advice(report)


def test_devices_left_out_of_a_container(host):
    host.write("run/.containerenv")
    report = host.probe(env={**driver(gpus=0), "NVIDIA_VISIBLE_DEVICES": "none"}, status=1)
    assert codes(report) == ["hidden-devices"]
    assert "NVIDIA_VISIBLE_DEVICES is 'none'" in advice(report)


@pytest.fixture
def node(host):
    """A whole machine with two GPUs on its bus."""
    host.write("proc/1/comm", "systemd\n")
    host.add_device("0000:ca:00.0", "0x10de")
    host.add_device("0000:c9:00.0", "0x10de")
    return host


def test_a_gpu_on_the_bus_that_the_driver_lacks_fails_the_host(node):
    node.probe("--strict", env=driver(gpus=2))
    report = node.probe(env=driver(), status=1)
    assert codes(report) == ["gpu-missing"]
    assert "1 of the 2 NVIDIA GPUs on the PCI bus: 0000:c9:00.0" in advice(report)
    assert check(report, "memory")["status"] == "pass"


@pytest.mark.parametrize("cause", ["model", "vfio", "container", "init", "job", "pod", "withheld"])
def test_a_gpu_on_the_bus_that_may_be_anothers_only_warns(node, cause):
    variables = {
        "job": {"SLURM_JOB_ID": "7"},
        "pod": {"KUBERNETES_SERVICE_HOST": "localhost"},
        "withheld": driver("lost=4@1 unseen@1", gpus=2),
    }
    if cause == "model":
        node.add_device("0000:c9:00.0", "0x10de", device="0x128b")
    elif cause == "vfio":
        module = node.write("sys/bus/pci/drivers/vfio-pci/bind").parent
        (node.root / "sys/bus/pci/devices/0000:c9:00.0/driver").symlink_to(module)
    elif cause == "container":
        node.write(".dockerenv")
    elif cause == "init":
        node.write("proc/1/comm", "bash\n")
    report = node.probe("--list", env={**driver(), **variables.get(cause, {})})
    assert codes(report, "warning") == ["hidden-devices"]


def test_a_gpu_that_only_cuda_lacks_fails_unless_mig_explains_it(host):
    report = host.probe(env=driver("unseen@1", gpus=2), status=1)
    assert codes(report) == ["gpu-missing"]
    assert "CUDA sees 1 of 2 GPUs" in advice(report)
    assert codes(host.probe(env=driver("mig unseen@1", gpus=2)), "warning") == ["hidden-devices"]


def test_mig_with_no_instance(host):
    assert codes(host.probe(env=driver("mig cuInit=100"), status=1)) == ["mig-unconfigured"]


def test_a_missing_uvm_device(host):
    host.write("dev/nvidiactl")
    assert codes(host.probe(env=driver("cuInit=999"), status=1)) == ["no-uvm"]
    host.write("dev/nvidia-uvm")
    assert codes(host.probe(env=driver("cuInit=999"), status=1)) == ["driver-error"]


def test_a_system_cuda_on_the_library_path(host):
    def warnings(folder):
        library = host.write(f"{folder}/libcublas.so.12")
        return codes(host.probe(env={"LD_LIBRARY_PATH": f"{STANDIN}:{library.parent}"}), "warning")

    assert warnings("usr/local/cuda/lib64") == ["system-cuda"]
    assert warnings("venv/site-packages/nvidia/cublas/lib") == []


def test_an_engine_that_cannot_pass_gpus_on(host):
    def warnings_with(*programs):
        for program in programs:
            host.write(f"usr/bin/{program}").chmod(0o755)
        return codes(host.probe("--list", env=driver()), "warning")

    assert warnings_with() == []
    assert warnings_with("podman") == ["no-container-toolkit"]
    assert warnings_with("nvidia-ctk", "nvidia-container-runtime-hook") == ["no-cdi-spec"]
    spec = host.write("etc/cdi/nvidia.yaml", "kind: nvidia.com/gpu\n")
    assert warnings_with() == []
    spec.unlink()
    assert warnings_with("dockerd") == []


def test_amd_gpus_are_recognised_and_not_called_proven(host, no_library):
    for node, target in enumerate([0, 90402, 90010, 110000]):
        host.add_amd_gpu(node, target)
    report = host.probe(env=no_library, status=1)
    assert [gpu["processor"] for gpu in report["host"]["amd_gpus"]] == [
        "gfx942",
        "gfx90a",
        "gfx1100",
    ]
    assert report["host"]["amd_gpus"][0]["pci_address"] == "0000:43:00.0"
    assert (codes(report), codes(report, "warning")) == (["nothing-ran"], ["hidden-devices"])
    host.write("dev/kfd")
    assert host.probe("--list", env=no_library)["findings"] == []


def test_tpus_are_told_from_googles_other_devices(host, no_library):
    host.add_device("0000:00:04.0", "0x1ae0", "0x006f", "0xff0000")
    host.add_device("0000:00:05.0", "0x1ae0", "0x0042", "0x020000")
    report = host.probe(env=no_library, status=1)
    assert report["host"]["tpus"] == [{"version": "v6e", "pci_address": "0000:00:04.0"}]
    assert codes(report) == ["nothing-ran"]
