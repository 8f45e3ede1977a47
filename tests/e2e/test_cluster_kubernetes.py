"""The manifests and `cluster run`, against a real API server, scheduler and controllers."""

import json
import signal

import pytest
from support import cluster_logs as logs
from support.cli import ROOT, wait_until
from support.environments import codes, details
from support.kubernetes import TOOLS, ControlPlane, Kubelets, parse_yaml, pod_status
from support.probe import FakeHost, driver

IMAGE = "registry.example/train:1"
P5 = "--instance=p5.48xlarge"
EXPLICIT = (
    *("--gpus=4", "--name=on", "--namespace=default", "--selector=example.com/pool=007"),
    *("--toleration=dedicated", "--resource=rdma/ib=1", "--resource=memory=64Gi"),
    *("--pull-secret=login", "--env=A=$(B) \"'\n- é: {"),
)
NOT_READY = "node.kubernetes.io/not-ready"
SUCCEEDED = pod_status("Succeeded", terminated={"exitCode": 0})


@pytest.fixture(scope="module")
def plane(tmp_path_factory, micromamba):
    with ControlPlane(tmp_path_factory.mktemp("kubernetes")) as started:
        yield started


@pytest.fixture(scope="module")
def kubelets(plane):
    """Two nodes as the EKS pattern has them, and one for the add-ons."""
    devices = {"nvidia.com/gpu": "8", "vpc.amazonaws.com/efa": "32", "hugepages-2Mi": "10256Mi"}
    with Kubelets(plane) as nodes:
        for name in logs.HOSTS:
            nodes.add_node(name, "p5.48xlarge", devices)
        nodes.add_node("add-ons", "m5.large", {})
        yield nodes


@pytest.fixture
def cluster(stackpin, plane):
    """Gives the arguments of `cluster run`. Afterwards, nothing of the run may be left."""
    stackpin.environment["PATH"] = f"{TOOLS}:{stackpin.environment['PATH']}"
    yield lambda kind, *more: (
        "cluster",
        "run",
        kind,
        IMAGE,
        f"--kubeconfig={plane.kubeconfig}",
        *more,
    )
    wait_until(lambda: not left_over(plane))


def left_over(plane):
    paths = ["api/v1/pods", "api/v1/services", "api/v1/configmaps"]
    paths += ["apis/batch/v1/jobs", "apis/apps/v1/daemonsets"]
    lists = [plane.ask(f"/{path}?labelSelector=stackpin-run") for path in paths]
    return [item["metadata"]["name"] for each in lists for item in each["items"]]


def validate(plane, text):
    options = ("--dry-run=server", "--validate=strict", "--warnings-as-errors")
    return plane.kubectl("create", "-f-", *options, input=text)


@pytest.mark.parametrize("options", [[P5], EXPLICIT], ids=["instance", "explicit"])
def test_the_api_server_accepts_every_manifest(stackpin, plane, options):
    kinds = ("job", "probe", "gate")
    text = "".join(stackpin("cluster", "write", kind, IMAGE, *options).stdout for kind in kinds)
    # The operator's CRD is not here, so the MPIJob's pods stand for it.
    mpi = parse_yaml(stackpin("cluster", "write", "mpijob", IMAGE, *options).stdout)["MPIJob"]
    for role, replicas in mpi["spec"]["mpiReplicaSpecs"].items():
        pod = {"apiVersion": "v1", "kind": "Pod", **replicas["template"]}
        pod["metadata"]["name"] = role.lower()
        text += f"---\n{json.dumps(pod)}\n"
    result = validate(plane, text)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("created (server dry run)") == 8
    assert "unknown field" in validate(plane, text.replace("subdomain:", "subDomain:")).stderr


def test_the_api_server_accepts_the_set_up_for_node_problem_detector(plane):
    text = (ROOT / "monitoring/node-problem-detector.yaml").read_text()
    result = validate(plane, text)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("created (server dry run)") == 4


def index_of(pod):
    return int(pod["metadata"]["annotations"]["batch.kubernetes.io/job-completion-index"])


def test_a_job_is_spread_over_the_nodes_judged_and_removed(stackpin, kubelets, cluster):
    placed = set()

    def script(pod):
        placed.add(pod["spec"]["nodeName"])
        return SUCCEEDED, logs.text(logs.own(index_of(pod)))

    kubelets.script = script
    # Both pods would fit on one node.
    report = stackpin.json(*cluster("job", "--gpus=1", "--efa=1", "--logs=saved"))
    assert placed == set(logs.HOSTS)
    assert details(report, "pass")["transport"] == "efa"
    assert stackpin.json("cluster", "judge", "saved")["runs"] == report["runs"]


def test_a_failed_pod_does_not_cost_the_other_logs(stackpin, plane, kubelets, cluster):
    killed = pod_status("Failed", terminated={"exitCode": 137, "reason": "OOMKilled"})
    pods = {}

    def script(pod):
        pods[index_of(pod)] = pod["metadata"]["name"]
        status = killed if index_of(pod) else pod_status("Running", running={})
        return status, logs.text(logs.own(index_of(pod))[:12])

    def controller_saw_it():
        jobs = plane.ask("/apis/batch/v1/jobs")["items"]
        return 0 in pods and any(job["status"].get("failedIndexes") for job in jobs)

    kubelets.script = script
    process = stackpin.start(*cluster("job", P5, "--logs=saved", "--json"))
    wait_until(controller_saw_it)
    ended = {"status": pod_status("Failed", running=None, terminated={"exitCode": 1})}
    plane.ask(f"/api/v1/namespaces/default/pods/{pods[0]}/status", ended, "PATCH")
    report = json.loads(process.communicate()[0])
    assert codes(report, "error") == ["incomplete-log", "pod-failed", "pod-failed"]
    assert report["findings"][-1]["message"].endswith("failed: OOMKilled")
    assert len(list((stackpin.folder / "saved").iterdir())) == 2


def test_the_probe_runs_on_every_gpu_node(stackpin, kubelets, cluster, tmp_path):
    def script(pod):
        node = pod["spec"]["nodeName"]
        version = "535.104.05" if node == "node-b" else "580.65.06"
        report = FakeHost(tmp_path).probe(env=driver(driver=version))
        report["host"]["name"] = node
        return pod_status("Running", True, running={}), logs.record("report", report=report)

    kubelets.script = script
    report = stackpin.json(*cluster("probe", P5, "--gpus=1", "--efa=0"), status=1)
    assert list(details(report, "pass")) == ["node.node-a", "node.node-b"]
    assert codes(report, "error") == ["odd-node"]


@pytest.fixture
def unfit_nodes(plane, kubelets):
    kubelets.add_node("no-gpu", "p5.48xlarge", {"nvidia.com/gpu": "0"})
    kubelets.add_node("not-ready", "p5.48xlarge", {"nvidia.com/gpu": "8"}, NOT_READY)
    yield
    for name in ("no-gpu", "not-ready"):
        plane.ask(f"/api/v1/nodes/{name}", method="DELETE")


@pytest.mark.usefixtures("unfit_nodes")
def test_nodes_that_the_probe_cannot_run_on_are_named(stackpin, kubelets, cluster, tmp_path):
    sound = FakeHost(tmp_path).probe(env=driver())

    def script(pod):
        sound["host"]["name"] = pod["spec"]["nodeName"]
        return pod_status("Running", True, running={}), logs.record("report", report=sound)

    kubelets.script = script
    result = stackpin(*cluster("probe", P5, "--gpus=1", "--efa=0", "--wait=30"), status=1)
    assert "not waiting for the pods that cannot be scheduled" in result.stderr
    assert " on no-gpu never started: Unschedulable" in result.stdout
    assert "error[missing-node]: not-ready fits the selectors, and got no pod" in result.stdout
    assert NOT_READY in result.stdout


@pytest.mark.usefixtures("kubelets")
def test_a_probe_that_may_not_list_the_nodes_needs_their_number(stackpin, cluster, tmp_path):
    refusing = tmp_path / "bin/kubectl"
    refusing.parent.mkdir()
    refusing.write_text(
        '#!/bin/sh\ncase "$*" in *"get nodes"*) echo Forbidden >&2; exit 1;; esac\n'
        f'exec "{TOOLS}/kubectl" "$@"\n'
    )
    refusing.chmod(0o755)
    stackpin.environment["PATH"] = f"{refusing.parent}:{stackpin.environment['PATH']}"
    arguments = cluster("probe", "--instance=p4d.24xlarge")
    assert "give --nodes N" in stackpin(*arguments, status=3).stderr
    assert "no node fits" in stackpin(*arguments, "--nodes=2", status=3).stderr


@pytest.mark.usefixtures("kubelets")
def test_a_job_that_cannot_start_says_why(stackpin, cluster):
    assert "Insufficient nvidia.com/gpu" in (
        stackpin(*cluster("job", "--gpus=9", "--wait=3"), status=3).stderr
    )
    assert "no node fits" in stackpin(*cluster("probe", "--instance=p4d.24xlarge"), status=3).stderr
    assert "install Kubeflow's MPI operator" in stackpin(*cluster("mpijob", P5), status=3).stderr


def test_an_interrupted_run_cleans_up(stackpin, plane, cluster):
    process = stackpin.start(*cluster("job", "--gpus=9"))
    wait_until(lambda: left_over(plane))
    process.send_signal(signal.SIGINT)
    process.communicate()
    assert process.returncode == 130


def test_a_kept_job_is_not_touched_by_a_run_of_the_same_name(stackpin, plane, cluster):
    arguments = cluster("job", "--gpus=9", "--name=mine", "--wait=1")
    warning = stackpin(*arguments, "--keep", status=3).stderr
    assert "already exists" in stackpin(*arguments, status=3).stderr
    assert left_over(plane).count("mine") == 2
    removal = warning.split("remove it with: kubectl ")[1].splitlines()[0]
    assert plane.kubectl(*removal.split()).returncode == 0


def test_without_kubectl_it_says_so(stackpin, tmp_path):
    arguments = ("cluster", "run", "job", IMAGE, P5, f"--kubeconfig={tmp_path}/none")
    assert (
        "install kubernetes-client" in stackpin(*arguments, env={"PATH": tmp_path}, status=3).stderr
    )
