"""Behind scripts/replay-records. Each replay asserts what the recording itself says."""

import json
import sys
import tarfile
import tempfile
import traceback
from pathlib import Path

from support import recordings
from support.cli import ROOT, Stackpin
from support.probe import FakeHost, check, codes, driver, with_status
from support.recordings import address_of, word

ASSUMPTIONS = """
The recordings lack these values, so the replay assumed them:
  - each model's compute capability and number of NVLinks, and that every link is active
  - that the NVLink counters are 0, and that no counter grows during the run
  - the kernels' results and the copies' speeds, which are the stand-in's
  - that the processor is this machine's, although GB200 and GB300 hosts are arm64
  - that the kernel's log had just been taken, and that each network device can be opened"""


def remarks(report):
    said = sorted({f"{each['severity']}[{each['code']}]" for each in report["findings"]})
    return ", ".join(said) or "no finding"


def machine(path, host, stackpin):
    xml, environment = recordings.replay_smi(path, host)
    gpus, version = xml.findall("gpu"), word(xml, "driver_version")
    stackpin("doctor", "--passive", "--strict", host.option, env=environment)
    report = stackpin.json("doctor", "--strict", host.option, env=environment)
    listed = [(gpu["name"], gpu["pci_address"]) for gpu in report["host"]["gpus"]]
    assert listed == [(word(gpu, "product_name"), address_of(gpu)) for gpu in gpus], listed
    assert (report["host"]["driver"], report["host"]["cuda"]) == (
        version,
        word(xml, "cuda_version"),
    )
    for index, gpu in enumerate(gpus):
        replays = check(report, "pcie-errors", f"gpu:{index}")["measurements"]["replays"]
        assert replays == int(word(gpu, "pci/replay_counter"))
        is_registered = check(report, "fabric", f"gpu:{index}")["status"] == "pass"
        assert is_registered == (word(gpu, "fabric/state") == "Completed")

    (stackpin.folder / "node.json").write_text(json.dumps(report))
    stackpin.write_stack([], '[target]\nhosts = ["node.json"]\n')
    stackpin("lock", "stack.toml")
    target = stackpin.lock()["stack"]["target"]
    (name,) = (gpu["name"] for gpu in target["gpus"])
    assert name in listed[0][0].replace("-", " ").split(), name
    assert target["driver"] == version
    passed = len(with_status(report, "pass"))
    title = f"{len(gpus)} x {listed[0][0]}, driver {version}"
    return f"{title}: {passed} checks pass, {remarks(report)}; as a target, {name}"


def kernel_log(path, host, stackpin):
    environment = recordings.replay_dmesg(path, host)
    report = stackpin.json("doctor", "--passive", host.option, env=environment, status=1)
    assert (with_status(report, "fail"), codes(report)) == ([("xid", None)], ["xid"])
    return "fails, as it should: " + check(report, "xid", None)["detail"]


def infiniband(path, host, stackpin):
    with tarfile.open(path) as archive:
        archive.extractall(stackpin.folder / "tree", filter="data")
    (tree,) = (stackpin.folder / "tree").iterdir()
    devices = recordings.replay_infiniband(tree, host)
    report = stackpin.json("doctor", "--passive", host.option, env=driver())
    for device, listed in zip(devices, report["host"]["fabric"]["devices"], strict=True):
        port = device / "ports/1"
        kind = {"InfiniBand": "infiniband", "Ethernet": "roce"}[
            (port / "link_layer").read_text().strip()
        ]
        state = (port / "state").read_text().split()[1].lower()
        assert listed == {
            "name": device.name,
            "kind": kind,
            "state": state,
            "rate": (port / "rate").read_text().strip(),
        }
        figures = check(report, "rdma-errors", device.name)["measurements"]
        for name in ("link_downed", "symbol_error", "port_rcv_errors"):
            assert figures[name] == int((port / "counters" / name).read_text())
    said = [each["message"] for each in report["findings"] if each["code"] != "small-memlock"]
    return "; ".join([*check(report, "rdma", None)["detail"].split("; ")[:-1], *said])


REPLAYS = {".xml": machine, ".log": kernel_log, ".xz": infiniband}


def main(folder):
    paths = [path for path in sorted(folder.iterdir()) if path.suffix in REPLAYS]
    if not paths:
        sys.exit(f"{folder} has no recording: give one with *.xml, *.log or *.tar.xz files")
    wrong = 0
    for path in paths:
        with tempfile.TemporaryDirectory() as name:
            work = Path(name)
            # An empty stack needs no index, and the stand-in for mmdebstrap needs no mirror.
            programs = f"{ROOT}/tests/e2e/standins:{Path(sys.executable).parent}:/usr/bin:/bin"
            environment = {
                "PATH": programs,
                "HOME": work,
                "PIP_INDEX_URL": "http://127.0.0.1:1",
                "STACKPIN_DEBIAN_SNAPSHOT": "file:///nonexistent",
            }
            stackpin = Stackpin(work, work / "cache", environment)
            try:
                verdict = REPLAYS[path.suffix](path, FakeHost(work / "host"), stackpin)
                print(f"ok     {path.name}: {verdict}")
            except (AssertionError, KeyError):
                print(f"WRONG  {path.name}:\n{traceback.format_exc()}")
                wrong += 1
    print(ASSUMPTIONS)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
