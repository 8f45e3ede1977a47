"""Docker 28 with containerd's image store, and BuildKit's judgement of our Dockerfiles."""

import random
import subprocess
import tarfile

import pytest
from conftest import require
from support.bases import like_python_slim, tar_of, write_base
from support.cli import ROOT, run
from support.newer_docker import MIRROR, newer_docker


@pytest.fixture(scope="module")
def variables():
    require("unshare", "--net", "--mount", "--pid", "--fork", "true")
    require("apt-get", "--version")
    require("docker-registry", "--version")
    with newer_docker() as variables:
        assert "containerd" in run("docker", "info", "--format={{.DriverStatus}}", env=variables)
        yield variables


@pytest.fixture
def docker(stackpin, variables):
    path = f"{variables['PATH'].partition(':')[0]}:{stackpin.environment['PATH']}"
    stackpin.environment.update(variables, PATH=path, STACKPIN_ENGINE="docker")
    return lambda *arguments: run("docker", *arguments, env=variables)


def build_base(docker, folder, name):
    (folder / "root.tar").write_bytes(tar_of({**like_python_slim(), "name": name}))
    (folder / "Dockerfile").write_text("FROM scratch\nADD root.tar /\n")
    docker("build", "--tag", name, folder)


def lock_on(stackpin, base):
    stackpin.lock_path.unlink(missing_ok=True)
    stackpin.write_stack([], base=base)
    return stackpin("lock", "stack.toml")


def test_a_base_that_was_built_here_is_not_sought_on_docker_hub(stackpin, docker, tmp_path):
    build_base(docker, tmp_path, "mine:1")
    assert lock_on(stackpin, "mine:1").stderr.count("reading mine:1 from docker") == 1
    assert stackpin.lock()["base"]["digest"] == ""
    assert "reading mine:1" not in lock_on(stackpin, "mine:1").stderr

    stackpin("build", "stack.toml", "--load", "-t", "loaded:1")
    assert "base-not-pinned" not in lock_on(stackpin, "loaded:1").stdout


def test_a_base_that_was_pulled_is_sought_in_its_registry(stackpin, docker, tmp_path):
    build_base(docker, tmp_path, published := f"{MIRROR}/library/theirs:1")
    docker("push", published)
    docker("rmi", published)
    docker("pull", "theirs:1")
    assert "base-not-pinned" in lock_on(stackpin, "theirs:1").stdout

    docker("tag", "theirs:1", "renamed:1")
    assert "base-not-pinned" not in lock_on(stackpin, "renamed:1").stdout


def test_a_load_that_fills_the_store_fails(stackpin, index, docker):
    # It fits while it is compressed.
    index.add("big", files={"big.bin": random.Random(1).randbytes(64) * 1_500_000})
    write_base(stackpin.folder / "base", like_python_slim())
    stackpin.write_stack(["big"], base="oci:base", bytecode=False)
    assert "no space left" in stackpin("build", "stack.toml", "--load", status=3).stderr


@pytest.mark.parametrize("stack", ["stack.toml", "jax-cpu", "maxtext"])
def test_buildkit_has_no_warning_for_a_dockerfile(stackpin, docker, variables, tmp_path, stack):
    build_base(docker, tmp_path, "checked:1")
    context = ROOT / "dockerfiles" / stack
    options = ["--build-arg=BASE=checked:1", "--build-arg=MICROMAMBA=checked:1"]
    if stack == "stack.toml":
        with tarfile.open(stackpin.folder / "base.tar", "w") as tar:
            tar.add(write_base(tmp_path / "base", like_python_slim()), ".")
        stackpin.write_stack([], base="tar:base.tar")
        stackpin("dockerfile", "stack.toml", "-o", context := tmp_path / "context")
    check = ["docker", "build", "--check", *options, context]
    result = subprocess.run(check, env=variables, capture_output=True, text=True)
    assert "no warnings found" in result.stdout, result.stdout + result.stderr


def test_a_search_path_of_the_base_is_kept_under_buildkit(docker, tmp_path):
    text = (ROOT / "dockerfiles/jax-cuda12/Dockerfile").read_text()
    settings = text[text.index("ARG LD_LIBRARY_PATH") :]
    for number, (base, kept) in enumerate([("", ""), ("ENV LD_LIBRARY_PATH=/own", ":/own")]):
        (tmp_path / "Dockerfile").write_text(
            f"FROM scratch AS b\nCOPY . .\n{base}\nFROM b\n{settings}"
        )
        docker("build", "--tag", tag := f"paths:{number}", tmp_path)
        found = docker("inspect", "--format={{range .Config.Env}}{{println .}}{{end}}", tag)
        assert f"LD_LIBRARY_PATH=/usr/local/nvidia/lib64{kept}" in found.split()
