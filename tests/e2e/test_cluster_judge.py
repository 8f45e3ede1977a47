"""The verdict on logs and on host reports."""

import copy
import json
import os
import re
from itertools import zip_longest
from xml.etree import ElementTree

import pytest
from support import cluster_logs as logs
from support.cluster_logs import EFA, GIB, P4DE, P5_BLUEPRINT, P5_SAMPLES, nccl_tests, own, text
from support.environments import codes, details
from support.probe import FakeHost, driver

P5 = "--instance=p5.48xlarge"

PREFIXES = {
    "none": "",
    "mpirun 4": "[1,0]<stdout>:",
    "mpirun 5": "[prterun-launcher-7@1,0]<stdout>: ",
    "srun": " 0: ",
    "kubectl": "[pod/nccl-launcher-x/test] 2026-01-02T03:04:05.123456789Z [1,0]<stdout>:",
}


@pytest.fixture
def judge(stackpin):
    def run(*inputs, options=(), status=0):
        """Each input is a log's lines, or a file's whole text."""
        names = [f"{index}.log" for index in range(len(inputs))]
        for name, content in zip(names, inputs, strict=True):
            whole = content if isinstance(content, str) else text(content)
            (stackpin.folder / name).write_text(whole)
        return stackpin.json("cluster", "judge", *names, *options, status=status)

    return run


def bus_bandwidths(report):
    return [row["bus_gb_per_second"] for row in report["runs"][0]["sweep"] if row["bytes"] >= GIB]


def errors(report):
    return [f["message"] for f in report["findings"] if f["severity"] == "error"]


@pytest.mark.parametrize("layout", ["2.9", "2.16", "2.19"])
@pytest.mark.parametrize("launcher", PREFIXES)
def test_every_layout_and_prefix_is_read(judge, layout, launcher):
    report = judge(text(nccl_tests(layout=layout), PREFIXES[launcher]), options=[P5, "--nodes=2"])
    assert bus_bandwidths(report) == [441.85, 443.49, 480.87]
    passed = details(report, "pass")
    assert passed["ranks"] == "16 of 16 ranks finished, on 2 nodes"
    assert passed["transport"] == "efa"
    assert passed["bandwidth"] == "480.87 GB/s at 16 GiB, against a floor of 310"


@pytest.mark.parametrize(
    ("instance", "rows"),
    [("p5.48xlarge", P5_BLUEPRINT), ("p5.48xlarge", P5_SAMPLES), ("p4de.24xlarge", P4DE)],
)
def test_bus_bandwidth_from_the_published_times_is_the_published_one(judge, instance, rows):
    published = [bus for _, _, bus in rows]
    options = ["--instance", instance]
    ours = judge(text(own(0, rows), " 0: "), text(own(1, rows), "[1,1]<stdout>:"), options=options)
    assert bus_bandwidths(ours) == pytest.approx(published, abs=0.011)
    theirs = judge(nccl_tests(rows, [logs.OLD_EFA] * 2), options=options)
    assert bus_bandwidths(theirs) == published
    assert all("bandwidth" in details(report, "pass") for report in (ours, theirs))


@pytest.mark.parametrize("host", ["node-a", "10-0-0-7"])
def test_a_row_that_nccl_interrupts_is_put_together(judge, host):
    lines = nccl_tests(hosts=(host, "node-b"))
    start, figures = lines[-4].split("      -1")
    lines[-4:-3] = [
        f"{start}      -1"
        + logs.nccl_message(host, "Channel 00/0 : 0[0] -> 8[0] via NET/Libfabric"),
        logs.nccl_message("node-b", "Connected all rings"),
        figures,
    ]
    assert bus_bandwidths(judge(text(lines, "[1,0]<stdout>:"), options=[P5]))[-1] == 480.87


SLOW = [(size, time * 30, bus / 30) for size, time, bus in P5_BLUEPRINT]
FAILURE = "node-b: Test NCCL failure common.cu:1024 'unhandled system error'"
ON_SOCKETS = "Channel 01/0 : 7[7] -> 8[0] [send] via NET/Socket/0"

FAULTY = {
    "wrong values": (nccl_tests(wrong="3"), "wrong-result"),
    "out of bounds in 2.9": (nccl_tests(layout="2.9", wrong="1"), "wrong-result"),
    "checking off": (nccl_tests(wrong="N/A"), "values-unchecked"),
    "sockets": (nccl_tests(says=[logs.SOCKETS] * 2), "socket-fallback"),
    "sockets on one host": (nccl_tests(says=[EFA, logs.SOCKETS]), "socket-fallback"),
    "one channel on sockets": (nccl_tests(says=[EFA, [*EFA, ON_SOCKETS]]), "socket-fallback"),
    "libfabric on tcp": (nccl_tests(says=[logs.LIBFABRIC_ON_TCP] * 2), "socket-fallback"),
    "no debug output": (nccl_tests(says=[]), "transport-unproven"),
    "one host is silent": (nccl_tests(says=[EFA]), "transport-unproven"),
    "a provider that is not used": (nccl_tests(says=[EFA[:1]] * 2), "transport-unproven"),
    "no provider named": (nccl_tests(says=[EFA[1:]] * 2), "transport-unproven"),
    "another fabric": (nccl_tests(says=[["Using network IB"]] * 2), "transport-unproven"),
    "slow": (nccl_tests(SLOW), "low-bandwidth"),
    "its own floor": ([*nccl_tests()[:-2], "# Avg bus bandwidth : 9 FAILED"], "low-bandwidth"),
    "few GPUs": (nccl_tests(gpus=7), "missing-rank"),
    "few nodes": (nccl_tests(hosts=["node-a"]), "missing-rank"),
    "a rank left out": ([x for x in nccl_tests() if "Rank  3" not in x], "missing-rank"),
    "an error": ([*nccl_tests()[:-5], FAILURE], "collective-error"),
    "no start": (["Warning: Permanently added 'worker-0'", "ORTE was unable"], "incomplete-log"),
    "empty": ([], "incomplete-log"),
    "ours, on sockets": (own(0) + own(1, used="sockets"), "socket-fallback"),
    "ours, unproven": (own(0) + own(1, used=""), "transport-unproven"),
    "ours, on the CPU": (own(0) + own(1, on="cpu"), "cpu-only"),
    "ours, slow": (own(0, SLOW) + own(1, SLOW), "low-bandwidth"),
    "ours, one node": (own(0), "missing-rank"),
}


@pytest.mark.parametrize("fault", FAULTY)
def test_each_fault_has_its_code(judge, fault):
    lines, code = FAULTY[fault]
    assert codes(judge(lines, options=[P5, "--nodes=2"], status=1), "error") == [code]


def test_a_log_that_lacks_any_part_fails(judge):
    theirs = text(nccl_tests(gpus=1))
    for end in [*range(0, theirs.index("0 OK"), 37), theirs.index("# Avg")]:
        judge(theirs[:end], status=1)
    judge(nccl_tests()[-8:], status=1)
    first, second = own(0, P4DE), own(1, P4DE)
    for index in (0, 9, 24, len(second) - 1):
        judge(first, second[:index] + second[index + 1 :], status=1)
        judge(first, second[:index], status=1)
    judge(first[1:], second[1:], status=1)
    judge(first, text(second)[:-9], status=1)


def test_our_logs_carry_what_the_job_asked(judge):
    floor = {"min_bandwidth": 500, "used": "sockets"}
    run = own(0, **floor), own(1, **floor)
    assert codes(judge(*run, status=1), "error") == ["socket-fallback", "low-bandwidth"]
    judge(*run, options=["--transport=any", "--min-bandwidth=400"])
    judge(*run, options=["--transport=any", P5], status=1)
    assert codes(judge(own(0, on="cpu"), own(1), status=1), "error") == ["cpu-only"]


def test_with_no_options_sockets_fail_and_silence_warns(judge):
    on_sockets = nccl_tests(says=[logs.SOCKETS] * 2)
    assert codes(judge(on_sockets, status=1), "error") == ["socket-fallback"]
    judge(on_sockets, options=["--transport=any"])
    report = judge(nccl_tests(says=[]))
    assert codes(report, "warning") == ["transport-unproven"]
    assert set(details(report, "skip")) == {"transport", "bandwidth"}
    judge(nccl_tests(says=[["Using network IBext_v8"]] * 2), options=["--transport=infiniband"])


@pytest.mark.parametrize("case", logs.TRANSPORTS)
def test_the_transport_is_that_of_the_channels(judge, case):
    says, transport = logs.TRANSPORTS[case]
    lines = nccl_tests(says=[says] * 2)
    report = judge(lines, status=int(transport == "sockets"))
    (found,) = (each["detail"] for each in report["checks"] if each["name"] == "transport")
    assert found == (transport or "unknown")
    for wanted in ("infiniband", "nvlink"):
        judge(lines, options=[f"--transport={wanted}"], status=int(transport != wanted))


@pytest.mark.parametrize(
    "last_words",
    [
        "mpirun noticed that process rank 9 on node node-b exited on signal 9 (Killed).",
        "[node-b:04109] *** Process received signal ***",
        "srun: error: node-b: task 9: Killed",
        "srun: error: node-b: tasks 8-15: Segmentation fault",
        "slurmstepd: error: *** STEP 7.0 ON node-a CANCELLED AT 2026-01-02T03:04:05 ***",
        "=   BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES",
        "job.sh: line 5:  4100 Killed                  all_reduce_perf -g 8",
        "Aborted (core dumped)",
        "prterun noticed that process rank 9 with PID 4109 on node node-b exited on",
        'job.sh: line 5:  4100 Illegal instruction     "$test" -g 8',
        "zsh: killed     ./all_reduce_perf",
    ],
)
def test_a_rank_that_dies_after_the_results_fails_the_run(judge, last_words):
    for lines in (nccl_tests(), own(0) + own(1)):
        report = judge([*lines, last_words], status=1)
        assert codes(report, "error") == ["rank-died"]
        assert list(details(report, "fail")) == ["ranks"]
        assert last_words in errors(report)[0]


@pytest.mark.parametrize(
    "last_words",
    [
        "# nccl-tests version 2.19.1 nccl-headers=23007 nccl-library=23007",
        "# Collective test starting: alltoall_perf",
        "node-b:5200:5200 [0] NCCL INFO Bootstrap: Using eth0:10.0.0.2<0>",
        "alltoall_perf: error while loading shared libraries: libnccl.so.2",
        "job.sh: line 6: alltoall_perf: command not found",
        "job.sh: 6: ./build/alltoall_perf: not found",
        "srun: error: Unable to allocate resources: Invalid account",
        "mpirun was unable to launch the specified application as it could not access",
        "srun: error: node-b: task 9: Exited with exit code 2",
        "srun: error: Unable to create step for job 7: Memory required by task is not available",
        "node-b: Test CUDA failure common.cu:1000 'system not yet initialized'",
    ],
)
def test_a_later_test_that_dies_before_its_header_fails_the_log(judge, last_words):
    judge([*nccl_tests(), last_words], status=1)
    if "NCCL INFO" not in last_words:
        judge([*own(0), *own(1), last_words], status=1)
        sound = ["# nccl-tests version 2.19.1", *nccl_tests(layout="2.19")]
        judge([*sound, last_words, *sound], status=1)


def test_a_launchers_harmless_lines_fail_nothing(judge):
    before = [
        "job.sh: line 2: module: command not found",
        "slurmstepd: error: couldn't chdir to `/x'",
    ]
    late = [logs.nccl_message("node-a", f) for f in ("Bootstrap: Using eth0", "Destroy COMPLETE")]
    sound = ["# nccl-tests version 2.19.1", *nccl_tests(layout="2.19")]
    late += ["job.sh: line 9: 4242 Terminated  nvidia-smi dmon", '+ grep "Segmentation fault" log']
    late += ["job.sh: line 10: /proc/sys/vm/drop_caches: Permission denied", *before]
    assert len(judge([*before, *sound, *late, *sound])["runs"]) == 2
    starting = "node-a:7:7 [0] NCCL INFO Bootstrap: Using eth0"
    assert len(judge([*sound, *own(0), starting, *own(1)])["runs"]) == 2
    judge([f"\x1b[0;32m{line}\x1b[0m" for line in sound], options=[P5])
    gave_up = [
        *own(0, used="sockets"),
        *own(1),
        "srun: error: node-a: task 0: Exited with exit code 1",
    ]
    judge(gave_up, options=["--transport=any"])


def test_logs_in_subfolders_are_judged_once(stackpin):
    top = stackpin.folder / "logs"
    for name, lines in {
        "1/rank.0/stdout": own(0),
        "1/rank.0/stderr": [],
        "1/rank.1/stdout": [],
        "2/out": own(1),
        ".git/x": ["?"],
    }.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(text(lines))
    (top / "latest").symlink_to("2")
    (top / "2/up").symlink_to("..")
    stackpin("cluster", "judge", "logs")
    (top / "1/rank.0/stderr").write_text("Segmentation fault\n")
    assert codes(stackpin.json("cluster", "judge", "logs", status=1), "error") == ["rank-died"]
    (top / "1/rank.0/stderr").write_text("")
    (top / "3").mkdir()
    (top / "3/job.sh").write_text("srun all_reduce_perf\n")
    (top / "job.e17").write_text("Warning: Permanently added 'node-b'\n")
    assert codes(stackpin.json("cluster", "judge", "logs"), "warning") == ["incomplete-log"] * 2
    (top / "3/node.log").touch()
    assert errors(stackpin.json("cluster", "judge", "logs", status=1)) == [
        "logs/3/node.log is empty"
    ]


def test_a_file_of_nccls_messages_belongs_to_the_test_of_its_process(judge):
    def of_process(pid, says):
        lines = [re.sub(r"Pid +\d+", f"Pid {pid}", line) for line in nccl_tests(says=[])]
        said = [
            f"{host}:{pid}:1 [0] NCCL INFO {each}"
            for host in logs.HOSTS
            for each in ["Bootstrap: Using eth0", *says]
        ]
        return lines, said

    first, second = of_process(7, logs.over("IB")), of_process(8, logs.over("Socket"))
    report = judge(first[0] + second[0], first[1], second[1], status=1)
    assert details(report, "fail") == {"transport[test 2]": "sockets"}
    assert details(report, "pass")["transport[test 1]"] == "infiniband"


HIGH_RANK = "# nThread 1\n#  Rank 999999 Group 0 Pid 1 on a device 0\n"


@pytest.mark.parametrize(
    ("piece", "count", "status"),
    [
        (HIGH_RANK, 200, 1),
        ("\n", 20_000_000, 1),
        ("a ", 10_000_000, 1),
        ("# nThread\n", 2_000_000, 2),
    ],
    ids=["a high rank", "newlines", "one line", "headers"],
)
def test_memory_follows_the_size_of_the_log(stackpin, piece, count, status):
    def peak(content):
        (stackpin.folder / "log").write_text(content)
        process = stackpin.start("cluster", "judge", "log", "--quiet")
        process.stdout.read()
        _, ending, usage = os.wait4(process.pid, 0)
        return os.waitstatus_to_exitcode(ending), usage.ru_maxrss * 1024

    _, least = peak("")
    ended, most = peak(piece * count)
    assert ended == status
    assert most - least < 5 * len(piece) * count + 30e6


def test_one_node_or_one_rank_proves_no_link(judge):
    report = judge(nccl_tests(hosts=["node-a"]), options=["--transport=efa"], status=1)
    assert codes(report, "error") == ["transport-unproven"]
    assert "one rank" in errors(judge(nccl_tests(hosts=["node-a"], gpus=1), status=1))[0]


def test_one_node_warns_unless_one_was_meant(judge):
    alone, floor = nccl_tests(hosts=["node-a"]), "--min-bandwidth=300"
    assert codes(judge(alone, options=[P5, floor]), "warning") == ["transport-unproven"]
    assert judge(alone, options=[P5, floor, "--nodes=1"])["findings"] == []
    assert judge(own(0, nodes=1, transport="auto"))["findings"] == []


def in_groups(lines, group_of):
    return [line.replace("Group  0", f"Group {group_of(i - 2):2}") for i, line in enumerate(lines)]


def test_groups_that_stay_within_a_node_prove_no_transport(judge):
    within = in_groups(nccl_tests(), lambda rank: rank // 8)
    report = judge(within, options=[P5], status=1)
    assert codes(report, "error") == ["transport-unproven"]
    assert "bandwidth" in details(report, "skip")
    assert codes(judge(within), "warning") == ["transport-unproven"]
    across = judge(in_groups(nccl_tests(SLOW), lambda rank: rank % 8), options=[P5])
    assert details(across, "pass")["transport"] == "efa"
    assert "bandwidth" in details(across, "skip")
    three = nccl_tests(says=[EFA] * 3, hosts=["a", "b", "c"])
    (message,) = errors(judge(in_groups(three, lambda rank: rank // 16), options=[P5], status=1))
    assert " on c had no group" in message


def test_the_default_floor_is_for_all_reduce_alone(judge):
    named = text(nccl_tests(SLOW, layout="2.19"))
    other = named.replace("all_reduce_perf", "alltoall_perf")
    unnamed = nccl_tests([(size, time, bus / 2) for size, time, bus in SLOW])
    assert codes(judge(named, options=[P5], status=1), "error") == ["low-bandwidth"]
    for log in (other, unnamed):
        assert "bandwidth" in details(judge(log, options=[P5]), "skip")
        judge(log, options=[P5, "--min-bandwidth=50"], status=1)


@pytest.mark.parametrize("tag", ["[1,{}]<stdout>:", "[prterun-launcher-7@1,{}]<stdout>: "])
@pytest.mark.parametrize("size", [61, 4096])
def test_lines_that_mpirun_breaks_and_mixes_are_put_together(judge, tag, size):
    def pieces(node, lines):
        whole = text(lines)
        for start in range(0, len(whole), size):
            parts = whole[start : start + size].splitlines(keepends=True)
            yield "".join(tag.format(node) + part for part in parts)

    chatter = [logs.nccl_message("node-b", "Connected all rings")] * 200
    for outputs in ([own(0), own(1)], [nccl_tests(), chatter]):
        turns = zip_longest(pieces(0, outputs[0]), pieces(1, outputs[1]), fillvalue="")
        report = judge("".join(map("".join, turns)), options=[P5])
        assert report["runs"] == judge(*outputs, options=[P5])["runs"]


def test_a_plugin_that_lacks_gpudirect_is_explained(judge):
    refusal = "node-a:41:42 [0] platform_config_endpoint:1 NCCL WARN NET/OFI "
    refusal += "GDR disabled on GDR-supported instance type p5/p5e"
    for lines in (nccl_tests(says=[logs.SOCKETS] * 2), own(0) + own(1, used="sockets")):
        report = judge([refusal, *lines], options=[P5], status=1)
        assert codes(report, "warning") == ["no-gpudirect"]
        assert "OFI_NCCL_DISABLE_GDR_REQUIRED_CHECK=1" in report["findings"][-1]["hint"]


def test_each_test_in_a_log_is_judged(judge):
    report = judge(nccl_tests(layout="2.19") + nccl_tests(layout="2.19", wrong="1"), status=1)
    assert list(details(report, "fail")) == ["values[test 2]"]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ([own(0), own(0), own(1)], "node 0 starts twice"),
        ([own(0), own(1, P4DE)], "their settings differ"),
        ([own(0, nodes=10**15)], "cannot be right"),
        ([[*own(0), logs.record("size", rank=99)]], "cannot be right"),
        (['{"schema": 1, "host": {'], "0.log is not a host report"),
    ],
)
def test_logs_that_cannot_be_one_run_are_refused(judge, inputs, cause):
    assert cause in judge(*inputs, status=2)["error"]["message"]


def test_text_and_junit_from_standard_input(stackpin, tmp_path):
    (tmp_path / "log").write_bytes(b"\xff junk\n" + text(nccl_tests(SLOW)).encode())
    with (tmp_path / "log").open() as log:
        result = stackpin("cluster", "judge", "-", P5, "--junit=r.xml", stdin=log, status=1)
    assert "error[low-bandwidth]: bus bandwidth is 16.03 GB/s at 16 GiB, under 310" in result.stdout
    assert result.stdout.endswith("the cluster FAILED: 4 passed, 1 failed, 0 skipped\n")
    cases = ElementTree.parse(stackpin.folder / "r.xml").iter("testcase")
    failed = [case.get("name") for case in cases if case.find("failure") is not None]
    assert failed == ["bandwidth", "error[low-bandwidth]", "verdict"]


@pytest.fixture(scope="module")
def probed(tmp_path_factory):
    """Reports of the real probe, on the stand-in driver."""
    host = FakeHost(tmp_path_factory.mktemp("host"))
    return {
        "sound": host.probe(env=driver(gpus=2)),
        "old driver": host.probe(env=driver(gpus=2, driver="535.104.05")),
        "one GPU": host.probe(env=driver(gpus=1)),
        "slow": host.probe(env=driver("slow-memory=2 slow-link=3", gpus=2)),
        "broken": host.probe(env=driver("flip@1", gpus=2), status=1),
        "listed": host.probe("--list", env=driver(gpus=2)),
    }


def fleet(probed, *kinds, down=None):
    reports = []
    for index, kind in enumerate(kinds):
        report = copy.deepcopy(probed[kind])
        report["host"]["name"] = f"node-{index}"
        ports = [
            {"name": f"rdmap{n}", "kind": "efa", "state": "active", "rate": ""} for n in (0, 1)
        ]
        ports[1]["state"] = "down" if index == down else "active"
        report["host"]["fabric"] = {"devices": ports, "providers": ["efa", "tcp"]}
        reports.append(json.dumps(report, indent=1))
    return reports


def test_nodes_that_are_alike_pass(judge, probed):
    report = judge(*fleet(probed, *["sound"] * 3), options=["--gpus=2", "--efa=2", "--nodes=3"])
    assert list(details(report, "pass")) == ["node.node-0", "node.node-1", "node.node-2", "alike"]


@pytest.mark.parametrize(
    ("odd", "down", "words"),
    [
        ("old driver", None, "driver 535.104.05, against "),
        ("one GPU", None, "GPU count 1, against 2 on 3 other nodes"),
        ("slow", None, "GB/s within a GPU, against a median"),
        ("sound", 2, "active fabric devices 1 x efa, against 2 x efa"),
    ],
)
def test_the_odd_node_out_is_named(judge, probed, odd, down, words):
    report = judge(*fleet(probed, "sound", "sound", odd, "sound", down=down), status=1)
    assert set(codes(report, "error")) == {"odd-node"}
    assert all(message.startswith("node-2: ") for message in errors(report))
    assert words in errors(report)[0]


def test_good_nodes_do_not_excuse_a_test_that_never_began(judge, probed, stackpin):
    reports = fleet(probed, *[next(iter(probed))] * 2)
    judge(*reports)
    hung = "node-0:1:1 [0] NCCL INFO Bootstrap: Using eth0\n"
    assert codes(judge(*reports, hung, status=1), "error") == ["incomplete-log"]
    (stackpin.folder / "logs").mkdir()
    assert errors(judge(*reports, options=["logs"], status=1)) == ["logs is empty"]


def test_of_two_nodes_that_differ_both_are_named(judge, probed):
    (message,) = errors(judge(*fleet(probed, "sound", "one GPU"), status=1))
    assert message.endswith("no majority: 1 on node-1; 2 on node-0")


def test_nodes_that_agree_can_still_fail(judge, probed):
    sound = fleet(probed, "sound", "sound")
    for reports, options, code in (
        (fleet(probed, "broken", "broken"), [], "memory-error"),
        (fleet(probed, "listed", "listed"), [], "nothing-ran"),
        (sound, [P5], "missing-device"),
        (sound, ["--transport=infiniband"], "missing-device"),
        (sound, ["--nodes=3"], "missing-node"),
        (sound, ["--min-bandwidth=1"], "incomplete-log"),
        ([*sound, ""], [], "incomplete-log"),
    ):
        assert code in codes(judge(*reports, options=options, status=1), "error")
    assert "both report on node-0" in judge(sound[0], sound[0], status=2)["error"]["message"]
