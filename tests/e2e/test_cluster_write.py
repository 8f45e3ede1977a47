"""What `cluster write` gives, and the Python that it ships, without a cluster."""

import json
import os
import runpy
import subprocess
import sys

import pytest
from support import cluster_logs as logs
from support.cli import ROOT, run, wait_until
from support.environments import codes
from support.kubernetes import as_the_kubelet_passes, parse_yaml
from support.pods import write_package
from support.probe import PROBE, FakeHost, driver
from support.registry import free_port

IMAGE = "registry.example:5000/team/train:1"
P5 = "--instance=p5.48xlarge"
PACKAGE = ROOT / "src/cluster/stackpin_cluster"
SOURCES = {path.name: path.read_text() for path in PACKAGE.glob("*.py")}

AWKWARD = [
    *("", "no", "NULL", "~", "1e3", "0o7", "1:30", "2026-01-02", ".inf", "-", "- a", "a: b", "#c"),
    *(
        "*x",
        "&x",
        "!!str",
        "{a}",
        "[",
        "|",
        "%",
        "@",
        " lead",
        "trail ",
        "a\tb",
        "\\n",
        "é\u2028🙂",
    ),
    *('it\'s "q"', "$(HOME) $$ $HOME", "`touch made`; $(touch made)", "'; touch made; '"),
    *("x\n---\nkind: Pod\n", "a\n  b\n", "\nEND_OF_FILE\n#SBATCH --nodes=9\n", "\x85\ufeff"),
]
AWKWARD_OPTIONS = [f"--env=V{index:02}={value}" for index, value in enumerate(AWKWARD)]


@pytest.fixture
def written(stackpin, micromamba):
    return lambda kind, *more: parse_yaml(stackpin("cluster", "write", kind, IMAGE, *more).stdout)


def test_resources_follow_from_the_instance_type(written):
    objects = written("job", "--instance=p5en.48xlarge", "--nodes=4")
    job = objects["Job"]["spec"]
    pod = job["template"]["spec"]
    (container,) = pod["containers"]
    limits = {"nvidia.com/gpu": 8, "vpc.amazonaws.com/efa": 16, "hugepages-2Mi": "5120Mi"}
    assert container["resources"] == {"limits": limits, "requests": {**limits, "memory": "32Gi"}}
    assert pod["nodeSelector"] == {"node.kubernetes.io/instance-type": "p5en.48xlarge"}
    assert pod["volumes"][0]["emptyDir"] == {"medium": "Memory", "sizeLimit": "16Gi"}
    assert (job["completions"], job["parallelism"]) == (4, 4)
    assert {"--transport=efa", "--ranks-per-node=8", "--device=gpu"} <= set(container["command"])
    service = objects["Service"]
    assert (service["metadata"]["name"], service["spec"]["clusterIP"]) == (pod["subdomain"], "None")
    assert service["spec"]["selector"].items() <= job["template"]["metadata"]["labels"].items()
    assert objects["ConfigMap"]["data"] == SOURCES


@pytest.mark.parametrize(
    ("options", "floor"),
    [
        ([P5], "310"),
        (["--instance=p4de.24xlarge"], "54"),
        ([P5, "--min-bandwidth=400.5"], "400.5"),
        *(([P5, other], "0") for other in ("--nodes=4", "--efa=4", "--gpus=1", "--max-size=1MiB")),
        (["--instance=p6-b200.48xlarge"], "0"),
    ],
)
def test_a_floor_is_assumed_only_for_a_run_like_a_published_one(stackpin, options, floor):
    text = stackpin.json("cluster", "write", "job", IMAGE, *options)["content"]
    assert f'"--min-bandwidth={floor}"' in text


def test_the_gate_probes_the_gpus_that_training_gets(written):
    pod = written("gate", P5, "--", "python", "train.py", "--fast")["Pod"]["spec"]
    (gate,), (train,) = pod["initContainers"], pod["containers"]
    assert gate["command"] == ["/opt/stackpin/bin/stackpin-probe"]
    assert gate["resources"] == train["resources"]
    assert train["command"] == ["python", "train.py", "--fast"]


def test_any_text_stays_text_in_the_yaml(written):
    words = [*AWKWARD, "[a,b]", "--json"]
    objects = written("gate", P5, *AWKWARD_OPTIONS, "--name=no", "--selector=y=010", "--", *words)
    assert list(objects) == ["Pod"]
    pod = objects["Pod"]
    assert (pod["metadata"]["name"], pod["spec"]["nodeSelector"]["y"]) == ("no", "010")
    (container,) = pod["spec"]["containers"]
    assert [as_the_kubelet_passes(v["value"]) for v in container["env"]] == AWKWARD
    assert list(map(as_the_kubelet_passes, container["command"])) == words


RECORDER = f"""#!{sys.executable}
import glob, json, os, sys
files = {{os.path.basename(p): open(p).read() for p in glob.glob(".stackpin-*/*/*.py")}}
json.dump([sys.argv[1:], files], open(os.path.basename(sys.argv[0]) + ".json", "w"))
json.dump(dict(os.environ), open(os.path.basename(sys.argv[0]) + ".variables", "w"))
print("node-7\\nnode-8")
"""


def run_batch_script(stackpin, *arguments):
    """With stand-ins for Slurm's programs. Gives srun's arguments, and the files that it saw."""
    folder = stackpin.folder
    stackpin("cluster", "write", "slurm", *arguments, "-o", "job.sh")
    for program in ("srun", "scontrol", "sinfo", "apptainer"):
        (folder / program).write_text(RECORDER)
        (folder / program).chmod(0o755)
    slurm = {"SLURM_JOB_NODELIST": "node-[7-8]", "SLURM_CPUS_ON_NODE": "96"}
    run("bash", "job.sh", cwd=folder, env={"PATH": f"{folder}:/usr/bin:/bin", **slurm})
    assert not [*folder.glob(".stackpin-*"), *folder.glob("made")]
    return json.loads((folder / "srun.json").read_text())


def test_the_slurm_script_for_pyxis(stackpin):
    arguments, files = run_batch_script(stackpin, IMAGE, P5, *AWKWARD_OPTIONS)
    assert files == SOURCES
    assert "--container-image=registry.example:5000#team/train:1" in arguments
    variables = arguments[arguments.index("env") + 1 : arguments.index("python3")]
    assert variables == [option.removeprefix("--env=") for option in AWKWARD_OPTIONS]
    assert arguments[-1] == "--coordinator=node-7"
    assert "\n#SBATCH --gpus-per-node=8\n" in (stackpin.folder / "job.sh").read_text()


@pytest.mark.parametrize(
    ("image", "start"),
    [
        (IMAGE, "registry.example:5000#team/train"),
        ("docker.io/team/train", "team/train"),
        ("ubuntu:24.04", "ubuntu"),
    ],
)
def test_a_digest_takes_the_place_of_the_tag_for_every_enroot(stackpin, image, start):
    digest = "sha256:" + "0" * 64
    arguments, _ = run_batch_script(stackpin, f"{image}@{digest}", P5)
    assert f"--container-image={start}:{digest}" in arguments


def test_pyxis_is_told_to_give_any_image_the_gpus(stackpin):
    def exported(option):
        run_batch_script(stackpin, IMAGE, option)
        variables = json.loads((stackpin.folder / "srun.variables").read_text())
        return [
            variables.get(f"NVIDIA_{end}") for end in ("VISIBLE_DEVICES", "DRIVER_CAPABILITIES")
        ]

    assert exported(P5) == ["all", "compute,utility"]
    assert exported("--cpu-ranks=2") == [None, None]


def test_the_slurm_script_for_apptainer(stackpin):
    arguments, _ = run_batch_script(stackpin, IMAGE, P5, "--runtime=apptainer")
    (verb, file, source), _ = json.loads((stackpin.folder / "apptainer.json").read_text())
    assert (verb, source) == ("pull", f"docker://{IMAGE}")
    assert arguments[arguments.index("python3") - 1] == file
    assert "--nv" in arguments
    path = "my $(touch made) 'image'.sif"
    assert f"./{path}" in run_batch_script(stackpin, path, P5, "--runtime=apptainer")[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["wirte"], "did you mean 'write'?"),
        (["write", "job"], "needs a kind and an image"),
        (["write", "mpjob", IMAGE], "did you mean 'mpijob'?"),
        (["write", "job", IMAGE], "give --instance TYPE or --gpus N"),
        (["write", "job", IMAGE, "--instance=g5.xlarge"], "give --gpus N"),
        (["write", "job", "a b\nkind: Pod", P5], "a b"),
        (["write", "slurm", IMAGE, P5, "--name=a\n#SBATCH --nodes=9"], "cannot name a job"),
        (["write", "job", IMAGE, P5, "--name=" + "a" * 49], "cannot name a job"),
        (["write", "job", IMAGE, P5, "--namespace=--all"], "cannot name a namespace"),
        (["write", "job", IMAGE, P5, "--selector=a=b c"], "cannot be a label's value"),
        (["write", "job", IMAGE, P5, "--toleration=a/b/c"], "not a Kubernetes key"),
        (["write", "job", IMAGE, P5, "--resource=cpu=lots"], "not an amount"),
        (["write", "slurm", IMAGE, P5, "--env=$(x)=1"], "cannot name a variable"),
        (["write", "slurm", IMAGE, P5, "--env=A=\x1b"], "control character"),
        (["write", "job", IMAGE, P5, "--env=A"], "has no value"),
        (["write", "job", IMAGE, P5, "--max-size=5GiB"], "out of range"),
        (["write", "job", IMAGE, P5, "--cpu-ranks=1"], "cannot go with"),
        (["write", "job", IMAGE, "--gpus=1", "--nodes=1"], "would have 1 rank"),
        (["write", "job", IMAGE, P5, "--nodes=1", "--transport=efa"], "sends nothing over efa"),
        (["write", "job", IMAGE, P5, "train.py"], "only `cluster write gate` takes a command"),
        (["write", "slurm", IMAGE, P5, "--selector=a=b"], "does not apply"),
        (["write", "probe", IMAGE, P5, "--min-bandwidth=3"], "does not apply"),
        (["run", "slurm", IMAGE, P5], "use `cluster write slurm`"),
        (["judge"], "needs something to judge"),
        (["judge", "absent.log"], "absent.log does not exist"),
        (["judge", "x", "--framework=jax"], "does not apply"),
        (["judge", "x", "--min-bandwidth=nan"], "not a number"),
        (["judge", "x", "--transport", ""], "--transport is empty"),
        (["judge", "x", "--transport=EFA"], "did you mean 'efa'?"),
    ],
)
def test_bad_input_is_refused(stackpin, arguments, cause):
    result = stackpin("cluster", *arguments, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


# In place of torch_group.py: a GPU that is not there, and an NCCL that says what it is told to.
STANDIN_GROUP = """
import os, time

class Group:
    program = "stand-in"
    prepare = fresh_input = all_reduce = leave = lambda *_: None
    count_wrong = lambda *_: 0
    device_of = lambda *_: "gpu"

    def __init__(self, plan, rank):
        if os.environ["NCCL_DEBUG"] == "INFO" and "NCCL_DEBUG_FILE" not in os.environ:
            print(os.environ.get(f"SAYS_{rank}", os.environ["SAYS"]))
        if os.environ.get("KILL") == str(rank):
            os.kill(os.getpid(), 9)
        time.sleep(float(os.environ.get("SLEEP", 0)))
"""


@pytest.fixture
def start_nodes(written, tmp_path):
    """Starts a job's command on this machine, once for each of two nodes."""

    def start(*options, **variables):
        objects = written("job", "--gpus=2", "--max-size=32B", "--framework=torch", *options)
        package = write_package(objects["ConfigMap"], tmp_path / "stackpin_cluster")
        (package / "torch_group.py").write_text(STANDIN_GROUP)
        (tmp_path / "torch.py").touch()
        command = objects["Job"]["spec"]["template"]["spec"]["containers"][0]["command"]
        command = [sys.executable, package, *command[2:-1], "--coordinator=127.0.0.1"]
        variables |= {"NCCL_DEBUG": "WARN", "NCCL_DEBUG_FILE": os.devnull}
        (tmp_path / "logs").mkdir()
        nodes = []
        for index in "01":
            with (tmp_path / "logs" / index).open("w") as log:
                environment = {**variables, "JOB_COMPLETION_INDEX": index}
                nodes.append(subprocess.Popen(command, stdout=log, env=environment))
        return nodes

    return start


@pytest.mark.parametrize(
    ("says", "option", "code"),
    [
        (logs.EFA, "--efa=4", None),
        (logs.OLD_EFA, "--efa=4", None),
        (["Using network IB"], "--transport=infiniband", None),
        (logs.SOCKETS, "--transport=any", None),
        (logs.SOCKETS, "--efa=0", "socket-fallback"),
        (logs.LIBFABRIC_ON_TCP, "--efa=4", "socket-fallback"),
        (logs.EFA[1:], "--efa=4", "transport-unproven"),
        (logs.EFA, "--min-bandwidth=1000", "low-bandwidth"),
    ],
)
def test_the_job_and_the_verdict_agree(stackpin, start_nodes, tmp_path, says, option, code):
    nodes = start_nodes(option, SAYS="\n".join(logs.nccl_message("pod", text) for text in says))
    status = 1 if code else 0
    assert [node.wait() for node in nodes] == [status, status]
    report = stackpin.json("cluster", "judge", tmp_path / "logs", status=status)
    assert codes(report, "error") == [code] * status


@pytest.mark.parametrize("case", logs.TRANSPORTS)
def test_the_nodes_read_nccl_as_the_judge_does(case):
    says, transport = logs.TRANSPORTS[case]
    watch = runpy.run_path(PACKAGE / "transport.py")["TransportWatch"]()
    for text in says:
        watch.read(logs.nccl_message("pod", text))
    assert watch.transport() == transport


def test_a_node_whose_first_rank_alone_crosses_the_network_passes(stackpin, start_nodes, tmp_path):
    inner, outer = (
        "\n".join(logs.nccl_message("pod", text) for text in logs.over("IB")[:end])
        for end in (-1, None)
    )
    nodes = start_nodes("--transport=infiniband", SAYS=inner, SAYS_0=outer, SAYS_2=outer)
    assert [node.wait() for node in nodes] == [0, 0]
    stackpin("cluster", "judge", tmp_path / "logs")


def test_an_mpijob_ends_even_if_a_worker_never_starts(written, tmp_path):
    objects = written("mpijob", P5)
    spec = objects["MPIJob"]["spec"]
    assert spec["launcherCreationPolicy"] == "AtStartup"
    assert (spec["runPolicy"]["backoffLimit"], spec["runPolicy"]["cleanPodPolicy"]) == (
        0,
        "Running",
    )
    package = write_package(objects["ConfigMap"], tmp_path / "stackpin_cluster")
    (tmp_path / "hostfile").write_text("127.0.0.1 slots=8\n")
    source = (package / "mpi.py").read_text().replace("/etc/mpi", str(tmp_path))
    (package / "mpi.py").write_text(source.replace(", 22)", f", {free_port()})"))
    command = spec["mpiReplicaSpecs"]["Launcher"]["template"]["spec"]["containers"][0]["command"]
    assert int(command[4]) < spec["runPolicy"]["activeDeadlineSeconds"]
    command[4] = "1"
    result = subprocess.run([sys.executable, package, *command[2:]], capture_output=True, text=True)
    assert result.returncode == 1
    assert result.stderr.startswith("127.0.0.1 did not start its sshd in 1 s")


def test_a_rank_that_is_killed_is_named(stackpin, start_nodes, tmp_path):
    assert [node.wait() for node in start_nodes(SAYS="", KILL="3")] == [0, 1]
    (finding,) = stackpin.json("cluster", "judge", tmp_path / "logs", status=1)["findings"]
    assert finding["code"] == "rank-died"
    assert finding["message"].startswith("rank 3 on ")


def test_ranks_that_never_meet_are_stopped_at_the_limit(stackpin, start_nodes, tmp_path):
    assert [node.wait() for node in start_nodes("--timeout=1", SAYS="", SLEEP="600")] == [1, 1]
    (finding,) = stackpin.json("cluster", "judge", tmp_path / "logs", status=1)["findings"]
    assert finding["code"] == "collective-hang"
    assert finding["message"].endswith("1 s passed, waiting for the other ranks at 127.0.0.1")


@pytest.mark.parametrize(
    ("probe", "faults", "code"),
    [(PROBE, "", None), (PROBE, "flip", "memory-error"), ("/absent", "", "missing-node")],
)
def test_the_probe_pod_reports_and_stays(stackpin, written, tmp_path, probe, faults, code):
    objects = written("probe", "--gpus=1")
    package = write_package(objects["ConfigMap"], tmp_path / "stackpin_cluster")
    command = objects["DaemonSet"]["spec"]["template"]["spec"]["containers"][0]["command"]
    command[:2], command[3:5] = (sys.executable, package), (tmp_path, probe)
    command.append(FakeHost(tmp_path / "host").option)
    with (tmp_path / "log").open("w") as log:
        pod = subprocess.Popen(command, stdout=log, env={**driver(faults), "STACKPIN_NODE": "n7"})
    wait_until((tmp_path / "done").exists)
    assert pod.poll() is None
    pod.terminate()
    assert pod.wait() == 0
    assert (tmp_path / "passed").exists() == (code is None)
    result = stackpin("cluster", "judge", tmp_path / "log", status=1 if code else 0)
    assert "n7" in result.stdout
    assert (f"error[{code}]" if code else "is OK") in result.stdout
