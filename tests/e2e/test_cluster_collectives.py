"""The written Job's own command, in two containers of a built image, with real JAX and PyTorch."""

import pytest
from support.cli import ROOT, run
from support.environments import codes, details
from support.kubernetes import parse_yaml
from support.pods import Pods, finish, log_of, wait_for_line

pytestmark = pytest.mark.usefixtures("docker", "micromamba")

# Python runs this as it starts. It strikes the last rank, in the all-reduce of 128 bytes.
FAULTS = """
import os, sys, time

def strike():
    if sys.orig_argv[4] != "1":
        return False
    if os.environ["FAULT"] == "kill":
        os.kill(os.getpid(), 9)
    if os.environ["FAULT"] == "pause":
        print("paused", flush=True)
        while not os.path.exists("/faults/resume"):
            time.sleep(0.02)
    return os.environ["FAULT"] == "corrupt"

# XLA's ranks meet only if their programs are the same, so every rank gets the same wrapper.
if sys.orig_argv[3:4] == ["rank"] and "--framework=jax" in sys.orig_argv:
    import jax
    jit = jax.jit

    def faulty_jit(function, **options):
        compiled = jit(function, **options)

        def call(*arguments):
            corrupts = len(arguments) == 1 and arguments[0].shape == (2, 32) and strike()
            result = compiled(*arguments)
            if not corrupts:
                return result
            row = result.addressable_data(0).at[0, 5].add(1)
            return jax.make_array_from_single_device_arrays(result.shape, result.sharding, [row])

        return call

    jax.jit = faulty_jit
elif sys.orig_argv[3:4] == ["rank"]:
    from torch import distributed
    all_reduce = distributed.all_reduce

    def faulty_all_reduce(values):
        corrupts = len(values) == 32 and strike()
        all_reduce(values)
        if corrupts:
            values[5] += 1

    distributed.all_reduce = faulty_all_reduce
"""


@pytest.fixture(scope="module", params=["jax", pytest.param("torch", marks=pytest.mark.heavy)])
def framework(request):
    return request.param


@pytest.fixture(scope="module")
def image(real, framework, new_tag):
    tag = new_tag()
    real.write_stack(["torch==2.14.*", "numpy"])
    real("build", "jax-cpu" if framework == "jax" else "stack.toml", "--load", "-t", tag)
    return tag


@pytest.fixture
def faulty_run(stackpin, image, framework, tmp_path):
    """Gives the verdict on a run with a fault, in which the struck node's container must fail."""

    def start(fault, *options, meanwhile=lambda pods, containers: None):
        (tmp_path / "faults").mkdir()
        (tmp_path / "faults/sitecustomize.py").write_text(FAULTS)
        written = stackpin(
            *("cluster", "write", "job", image, "--cpu-ranks=1", "--max-size=512B", *options),
            *(f"--framework={framework}", "--env=PYTHONPATH=/faults", f"--env=FAULT={fault}"),
            "--timeout=400",
        )
        objects = parse_yaml(written.stdout)
        with Pods(objects, tmp_path) as pods:
            containers = pods.start_indexed(objects["Job"], f"--volume={tmp_path}/faults:/faults")
            meanwhile(pods, containers)
            assert finish(containers, tmp_path / "logs")[1] == 1
        return stackpin.json("cluster", "judge", tmp_path / "logs", status=1)

    return start


def run_job(stackpin, folder, *arguments):
    objects = parse_yaml(stackpin("cluster", "write", "job", *arguments, "--timeout=400").stdout)
    with Pods(objects, folder) as pods:
        return finish(pods.start_indexed(objects["Job"]), folder / "logs")


def test_a_sound_run_passes_unless_efa_or_gpus_are_required(stackpin, image, framework, tmp_path):
    logs = tmp_path / "logs"
    statuses = run_job(stackpin, tmp_path, image, "--cpu-ranks=2", "--max-size=512KiB")
    assert statuses == [0, 0], (logs / "0.log").read_text()
    report = stackpin.json("cluster", "judge", logs, "--strict")
    passed = details(report, "pass")
    assert passed.pop("device").startswith(framework)
    assert passed == {
        "ranks": "4 of 4 ranks finished, on 2 nodes",
        "values": "0 wrong in 9 sizes",
        "transport": "sockets",
    }
    assert codes(report, "note") == ["gpu-not-validated"]
    for row in report["runs"][0]["sweep"]:
        assert row["bus_gb_per_second"] == pytest.approx(row["bytes"] / row["seconds"] * 1.5e-9)

    for demand, code in (
        ("--transport=efa", "socket-fallback"),
        ("--gpus=2", "cpu-only"),
        ("--min-bandwidth=300", "low-bandwidth"),
    ):
        assert codes(stackpin.json("cluster", "judge", logs, demand, status=1), "error") == [code]


def test_nccl_is_told_to_fall_back_where_seccomp_refuses_its_system_call(image):
    source = "from stackpin_cluster.node import rank_environment as given\n"
    source += "print(given().get('NCCL_CUMEM_HOST_ENABLE'))"
    mount = (f"--volume={ROOT}/src/cluster:/source:ro", "--env=PYTHONPATH=/source")

    def setting(*flags):
        return run(
            "docker",
            "run",
            "--rm",
            "--network=none",
            *mount,
            *flags,
            image,
            "python3",
            "-c",
            source,
        ).strip()

    assert (setting(), setting("--cap-add=SYS_NICE")) == ("0", "None")


@pytest.mark.heavy
def test_a_killed_rank_is_named(faulty_run):
    (finding,) = [f for f in faulty_run("kill")["findings"] if f["severity"] == "error"]
    assert finding["code"] == "rank-died"
    assert finding["message"].startswith(
        "rank 1 on host-of-stackpin-job-1 died: killed by signal 9"
    )


def test_a_corrupted_value_is_found(faulty_run):
    report = faulty_run("corrupt")
    assert list(details(report, "fail")) == ["values"]
    (finding,) = [f for f in report["findings"] if f["severity"] == "error"]
    assert finding["code"] == "wrong-result"
    assert finding["message"].endswith("at 128 B, to rank 1 on host-of-stackpin-job-1")


@pytest.mark.heavy
def test_a_cut_link_is_a_hang(faulty_run, tmp_path):
    def cut_the_link(pods, containers):
        wait_for_line(containers[1], "paused")
        run("docker", "network", "disconnect", pods.network, containers[1])
        (tmp_path / "faults/resume").touch()

    report = faulty_run("pause", "--stall-timeout=5", meanwhile=cut_the_link)
    assert codes(report, "error") == ["collective-hang"]
    assert "no progress for 5 s, in the all-reduce of 128 bytes" in report["findings"][0]["message"]


@pytest.mark.heavy
def test_a_job_that_requires_efa_fails_by_itself(stackpin, image, tmp_path):
    options = ("--cpu-ranks=1", "--max-size=32B", "--transport=efa")
    assert run_job(stackpin, tmp_path, image, *options) == [1, 1]
    report = stackpin.json("cluster", "judge", tmp_path / "logs", status=1)
    assert codes(report, "error") == ["socket-fallback"]


@pytest.mark.heavy
def test_a_gpu_job_does_not_settle_for_the_cpu(stackpin, image, tmp_path):
    assert run_job(stackpin, tmp_path, image, "--gpus=1") == [1, 1]
    report = stackpin.json("cluster", "judge", tmp_path / "logs", status=1)
    assert codes(report, "error") == ["collective-error"]
    assert details(report, "pass") == {}


@pytest.mark.heavy
def test_the_mpijob_runs_over_ssh(real, stackpin, new_tag, tmp_path):
    """The containers get the hostfile, keys and variables that the operator would give them."""
    tag = new_tag()
    real.lock_path.unlink(missing_ok=True)
    real.write_stack(["jax"], mpi=True)
    real("build", "stack.toml", "--load", "-t", tag)
    # Only if the pod's variables reach the ranks through sshd does Python print its imports.
    options = ("--cpu-ranks=2", "--max-size=128B", "--name=mpi", "--env=PYTHONPROFILEIMPORTTIME=1")
    objects = parse_yaml(stackpin("cluster", "write", "mpijob", tag, *options).stdout)
    replicas = objects["MPIJob"]["spec"]["mpiReplicaSpecs"]

    keys = tmp_path / "keys"
    keys.mkdir()
    run("openssl", "ecparam", "-genkey", "-name", "secp521r1", "-noout", "-out", keys / "id_rsa")
    mounts = [f"--volume={keys}:/root/.ssh:ro", f"--volume={tmp_path}/hostfile:/etc/mpi/hostfile"]
    hosts = [f"mpi-worker-{index}.mpi.default.svc" for index in range(2)]
    (tmp_path / "hostfile").write_text("".join(f"{host} slots=2\n" for host in hosts))
    public = run("docker", "run", "--rm", mounts[0], tag, "ssh-keygen", "-yf", "/root/.ssh/id_rsa")
    (keys / "authorized_keys").write_text(public)
    keys.chmod(0o1777)
    with Pods(objects, tmp_path) as pods:
        for host in hosts:
            worker = (replicas["Worker"]["template"], host.split(".")[0], "mpi")
            pods.start(*worker, f"--network-alias={host}", *mounts)
        launcher = pods.start(
            *(replicas["Launcher"]["template"], "mpi-launcher", "mpi", *mounts),
            "--env=OMPI_MCA_orte_keep_fqdn_hostnames=true",
            "--env=OMPI_MCA_orte_default_hostfile=/etc/mpi/hostfile",
            "--env=OMPI_MCA_plm_rsh_args=-o ConnectionAttempts=10",
            "--env=OMPI_MCA_orte_set_default_slots=2",
        )
        assert finish([launcher], tmp_path / "logs") == [0], log_of(launcher)[-3000:]
    assert "jax._src" in (tmp_path / "logs/0.log").read_text()
    report = stackpin.json("cluster", "judge", tmp_path / "logs")
    assert details(report, "pass")["ranks"] == "4 of 4 ranks finished, on 2 nodes"
