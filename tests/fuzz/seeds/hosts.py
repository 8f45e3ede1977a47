"""Host reports, logs, and the files of the kernel."""

from common import CHECK, FINDING
from support import cluster_logs as logs


def cluster():
    def host_report(name):
        gpu = {"name": "NVIDIA H100 80GB HBM3", "capability": "9.0", "uuid": "GPU-" + name}
        host = {"name": name, "machine": "x86_64", "driver": "570.86.15", "gpus": [gpu]}
        host |= {"amd_gpus": [{"processor": "gfx942"}], "tpus": [{}], "nvidia_gpus_on_bus": 1}
        host["fabric"] = {"devices": [{"kind": "efa", "state": "active"}], "providers": ["efa"]}
        results = {"timings": {"gpus": 1.5}, "checks": [CHECK], "findings": [FINDING]}
        return {"schema": 1, "ok": True, **results, "host": host}

    def own(node):
        plan = {"nodes": 2, "ranks_per_node": 1, "device": "gpu", "transport": "efa", "sizes": [8]}
        return logs.text(
            [
                logs.record("plan", schema=1, node=node, host="a", min_bandwidth=0, **plan),
                logs.record("joined", rank=node, program="torch"),
                logs.record("size", rank=node, bytes=8, seconds=0.1, wrong=0, device="gpu"),
                logs.record("end", rank=node, ending="finished", detail="", transport="efa"),
            ]
        )

    forms = {"2.9": "", "2.16": "[1,0]<stdout>:", "2.19": " 0: "}
    runs = [
        logs.text(logs.nccl_tests(logs.P4DE, (logs.EFA, logs.SOCKETS), layout, gpus=1), prefix)
        for layout, prefix in forms.items()
    ]
    probed = [logs.record("report", report=host_report("c")), logs.record("no-report", host="d")]
    return {
        "nccl-tests": runs,
        "own-log": [(own(0), own(1))],
        "fleet": [(host_report("a"), host_report("b")), logs.text(probed)],
        "host-report": [host_report("a")],
    }


KERNEL_FILES = (
    "3,812,5140900,-;NVRM: Xid (PCI:0000:3b:00): 79, pid=1, GPU has fallen off the bus\n"
    "3,813,5140901,-;nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 30\n",
    "100.25 1.0\n",
    "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  550.54.14  Release Build\n",
    "gfx_target_version 90402\nlocation_id 17152\ndomain 0\n",
    *("0x10de\n", "0x2330\n", "0x030200\n"),
    *("4: ACTIVE\n", "400 Gb/sec (4X NDR)\n", "255\n"),
    "\0" * 256 + "\x0d\0\1\0\x1f\0\x1d\0",
)
