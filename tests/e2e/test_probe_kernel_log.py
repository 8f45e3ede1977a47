"""Xids and SXids, in a made-up log of the kernel."""

import pytest
from support.cli import ROOT
from support.probe import advice, check, codes, driver


def logged(text, minutes_ago=5):
    return f"4,900,{(200_000 - minutes_ago * 60) * 1_000_000},-;{text}\n"


def xid(number, minutes_ago=5, address="0000:ca:00", text="pid=1, name=python"):
    return logged(f"NVRM: Xid (PCI:{address}): {number}, {text}", minutes_ago)


def sxid(number, text, minutes_ago=5):
    return logged(f"nvidia-nvswitch2: SXid (PCI:0000:07:00.0): {number}, {text}", minutes_ago)


@pytest.mark.parametrize(
    ("record", "severity", "words"),
    [
        (xid(79, 5), "error", "gpu:0 had Xid 79 (the GPU fell off the bus) 5 minutes ago"),
        (xid(48, 120), "warning", "gpu:0 had Xid 48"),
        (xid(79, 5, "0000:17:00"), "error", "the GPU at 0000:17:00 had Xid 79"),
        (xid(79, 120, "0000:17:00"), "warning", "the GPU at 0000:17:00 had Xid 79"),
        (xid(900, 5), "warning", "Xid 900 (a number that is not known) 5 minutes ago"),
        (xid(31, 5), "note", "a bug in the program"),
        (xid(79, 25 * 60), None, ""),
    ],
)
def test_xids_by_age_and_blame(host, record, severity, words):
    host.write("dev/kmsg", "6,1,0,-;Linux version 6.1\n" + record)
    report = host.probe(env=driver(), status=int(severity == "error"))
    assert [f["severity"] for f in report["findings"]] == ([severity] if severity else [])
    assert words in advice(report)


def test_an_xid_of_a_listed_gpu_that_is_not_ours_only_warns(host):
    host.write("dev/kmsg", xid(48, 5, "0000:c9:00"))
    report = host.probe(env={**driver(gpus=2), "CUDA_VISIBLE_DEVICES": "0"})
    assert codes(report, "warning") == ["xid"]


def test_a_log_that_cannot_be_read_is_not_a_pass(host):
    assert check(host.probe(env=driver()), "xid", None)["status"] == "skip"


def test_every_number_has_one_meaning_and_one_action(host):
    listed = []
    for line in (ROOT / "src/probe/data/xids.tsv").read_text().splitlines():
        for part in [] if line.startswith("#") else line.split("\t")[0].split(","):
            listed += range(int(part.split("-")[0]), int(part.split("-")[-1]) + 1)
    assert sorted(listed) == list(range(1, 177))
    host.write("dev/kmsg", "".join(map(xid, listed)))
    report = host.probe("--passive", env=driver(), status=1)
    assert len(report["findings"]) == 176
    assert "not known" not in advice(report)
    assert "look the number up" not in advice(report)
    fatal = [int(f["message"].split()[4]) for f in report["findings"] if f["severity"] == "error"]
    assert {46, 48, 62, 64, 74, 79, 95, 109, 110, 119, 120, 136, 140, 143, 158} <= set(fatal)
    assert not {13, 31, 43, 45, 63, 92, 94} & set(fatal)


LINK = "RLW_CTRL {} XC0 i0 Link 03 (0x3 0x0)"
CHANGE = "GPU recovery action changed from 0x{} to 0x{}"
RESET = xid(154, 9, text=CHANGE.format("0 (None)", "1 (GPU Reset Required)"))
RELOAD = logged("NVRM: loading NVIDIA UNIX Open Kernel Module for x86_64  580.105.08", 2)


@pytest.mark.parametrize(
    ("log", "severities", "words"),
    [
        (xid(145, text=LINK.format("Nonfatal")), ["warning"], "that was not fatal"),
        (xid(145, text=LINK.format("Fatal")), ["error"], "--gpu-reset"),
        (xid(145, text="pid=1, name=a Nonfatal b, " + LINK.format("Fatal")), ["error"], "NVLink"),
        (
            xid(145, 9, text=LINK.format("Fatal")) + xid(145, text=LINK.format("Nonfatal")),
            ["warning", "error"],
            "9 minutes ago",
        ),
        (RESET, ["error"], "--gpu-reset"),
        (
            xid(154, text=CHANGE.format("0 (None)", "2 (Node Reboot Required)")),
            ["error"],
            "reboot;",
        ),
        (
            RESET + xid(154, text=CHANGE.format("1 (GPU Reset Required)", "0 (None)")),
            ["note"],
            "no longer",
        ),
        (xid(119) + RELOAD, ["warning"], "before the driver was loaded again"),
        (RELOAD + xid(119, 1), ["error"], "1 minute ago"),
        (
            logged("NVRM: GPU 0000:17:00.0: GPU has fallen off the bus."),
            ["error"],
            "0000:17:00 had Xid 79",
        ),
        (
            sxid(20034, "Fatal, Link 30 LTSSM Fault Up") + sxid(20034, "Data {0x5, 0x1}"),
            ["error"],
            "the NVSwitch at 0000:07:00 had SXid 20034 (Fatal, Link 30",
        ),
        (sxid(20034, "Fatal, Link 30 LTSSM Fault Up", 90), ["warning"], "90 minutes ago"),
        (sxid(10006, "TSENSE OVERT Threshold reached. Shutting Down"), ["error"], "stop all jobs"),
        (
            sxid(12028, "Non-fatal, Link 32 egress") + sxid(12028, "Severity 0 Engine"),
            ["warning"],
            "12028",
        ),
        (sxid(11012, "Correctable, Link 02 ECC"), ["note"], "can stay at work"),
        (sxid(99999, "Something new"), ["warning"], "Something new"),
    ],
)
def test_the_drivers_own_words_decide_where_the_number_does_not(host, log, severities, words):
    host.write("dev/kmsg", log)
    report = host.probe("--passive", env=driver(), status=int("error" in severities))
    assert [finding["severity"] for finding in report["findings"]] == severities
    assert words in advice(report)


def test_an_unknown_xid_is_not_a_pass(host):
    host.write("dev/kmsg", xid(900))
    assert check(host.probe("--passive", env=driver()), "xid", None)["status"] == "skip"


def test_a_host_with_switches_has_a_check_for_them(host):
    host.add_device("0000:07:00.0", "0x10de", "0x22a3", "0x068000")
    assert check(host.probe("--passive", env=driver()), "sxid", None)["status"] == "skip"
    host.write("dev/kmsg", logged("Linux version 6.1"))
    assert check(host.probe("--passive", env=driver()), "sxid", None)["status"] == "pass"


@pytest.mark.parametrize(("number", "status"), [(109, 0), (79, 1)])
def test_another_jobs_gpu_fails_ours_only_by_leaving_the_bus(host, number, status):
    host.write("dev/kmsg", xid(number, address="0000:c9:00"))
    host.probe("--passive", env=driver("lost=4@1 unseen@1", gpus=2), status=status)
