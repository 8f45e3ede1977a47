"""Small images on a real bootstrapped base, in real engines."""

import json
import os
import signal
import subprocess

import pytest
from support.cli import UV, run, wait_until
from support.environments import codes, details, docker_with_a_gpu
from support.index import Index
from support.wheels import add_odd_wheels

# Stands in for JAX where the test is about what happens around a check.
HANGING_JAX = {"jax/__init__.py": "import time\ntime.sleep(600)\n"}


@pytest.fixture(scope="module")
def small(real):
    """A locked stack of odd wheels and one more Debian package."""
    with Index() as index:
        real.index = index
        real.environment.update(UV_DEFAULT_INDEX=index.url, UV_NO_CACHE="1")
        index.add("more")
        index.add("odd", "2.0")
        index.add("jax", files=HANGING_JAX)
        index.add("data-only", files={"data/notes.txt": ""})
        packages = [f"{name}==1.0" for name in add_odd_wheels(index)]
        real.write_stack(
            packages, '[[test]]\nname = "greet"\ncommand = ["hello"]\n', system=["hello"]
        )
        real("lock", "stack.toml")
        yield real


@pytest.fixture(scope="module")
def image(small, docker, new_tag):
    tag = new_tag()
    assert small.json("build", "stack.toml", "--frozen", "--load", "-t", tag)["findings"] == []
    return tag


def assert_scripts_run(engine, tag, **options):
    script = "odd-cli && Odd.Gui && odd-python && odd-shell && hello"
    output = run(
        engine, "run", "--rm", "--network=none", "--user=1234", tag, "sh", "-c", script, **options
    )
    assert output.splitlines() == ["ran", "ran", "script", "shell", "Hello, world!"]


def test_scripts_and_system_packages_run_for_any_user(image):
    assert_scripts_run("docker", image)


def test_the_lock_records_the_versions_that_the_base_has(small, image):
    listed = run("docker", "run", "--rm", image, "dpkg-query", "-W", "-f=${Package} ${Version}\n")
    assert dict(line.split() for line in listed.splitlines()) == small.lock()["system"]


@pytest.mark.parametrize("installer", ["pip", "python -m pip", "/uv pip"])
def test_a_user_can_install_more_on_top(small, image, installer):
    script = (
        f"{installer} install -q --index-url {small.index.url} more odd==2.0"
        " && python -c 'import more, odd; print(more.VERSION, odd.VERSION)'"
        " && ! command -v odd-cli && ! test -e /opt/venv/share/odd/notes.txt"
    )
    output = run(
        "docker", "run", "--rm", "--network=host", "-v", f"{UV}:/uv:ro", image, "sh", "-c", script
    )
    assert output == "1.0 2.0\n"


@pytest.mark.usefixtures("docker")
def test_one_tar_loads_in_docker_and_podman(small, podman, new_tag):
    tag = new_tag()
    small("build", "stack.toml", "-t", tag, "-o", "tar:image.tar")
    for engine in ("docker", "podman"):
        run(engine, "load", "--input", small.folder / "image.tar")
        assert_scripts_run(engine, tag, env={**os.environ, **podman})


def test_podman_loads_and_tests(small, podman, new_tag):
    tag = new_tag()
    small("build", "stack.toml", "-t", tag, "--load", "--engine", "podman")
    report = small.json("test", tag, env={**podman, "STACKPIN_ENGINE": "podman"})
    assert {"name": "odd", "version": "1.0"} in report["packages"]


@pytest.mark.usefixtures("docker")
@pytest.mark.heavy
def test_the_dockerfile_builds_online(small, new_tag):
    base, tag = new_tag(), new_tag()
    small("build", "stack.toml", "--base-only", "--load", "-t", base)
    small("dockerfile", "stack.toml", "-o", "context")
    build = [
        "docker",
        "build",
        "--force-rm",
        "--network=host",
        "-t",
        tag,
        f"--build-arg=BASE={base}",
    ]
    build += [f"--build-arg=PIP_INDEX_URL={small.index.url}", small.folder / "context"]
    run(*build, env={**os.environ, "DOCKER_BUILDKIT": "0"})
    assert_scripts_run("docker", tag)
    assert small.index.host not in run("docker", "history", "--no-trunc", tag)


def test_an_image_runs_its_imports_and_the_commands_in_its_lock(small, image):
    assert details(small.json("test", image), "pass") == {
        "imports": "3 of 3 modules import",
        "user.greet": "exit status 0: Hello, world!",
    }


def test_a_stack_file_replaces_a_command_of_the_same_name(small, image):
    text = (
        (small.folder / "stack.toml")
        .read_text()
        .replace('command = ["hello"]', 'command = ["false"]')
    )
    (small.folder / "changed.toml").write_text(text)
    report = small.json("test", image, "--stack", "changed.toml", "--only", "user", status=1)
    assert [(c["name"], c["status"]) for c in report["checks"]] == [("user.greet", "fail")]


@pytest.mark.usefixtures("docker")
def test_a_run_in_which_nothing_ran_fails(small, new_tag):
    tag = new_tag()
    settings = (small.folder / "stack.toml").read_text().partition("packages =")[0]
    (small.folder / "bare.toml").write_text(settings + 'packages = ["data-only"]\n')
    small("build", "bare.toml", "--load", "-t", tag)
    report = small.json("test", tag, status=1)
    assert {check["status"] for check in report["checks"]} == {"skip"}
    assert "nothing-ran" in [finding["code"] for finding in report["findings"]]


@pytest.mark.usefixtures("docker")
def test_an_unknown_image_is_bad_input(small):
    assert "--load" in small("test", "stackpin-test:absent", status=2).stderr


def test_an_unknown_debian_package_is_named(small):
    text = (small.folder / "stack.toml").read_text().replace("hello", "no-such-thing")
    (small.folder / "other.toml").write_text(text)
    assert "Unable to locate package no-such-thing" in small("lock", "other.toml", status=1).stderr


@pytest.fixture(scope="module")
def hanging_image(small, docker, new_tag):
    tag = new_tag()
    text = (small.folder / "stack.toml").read_text().replace("odd==1.0", "jax")
    (small.folder / "hanging.toml").write_text(text + '[target]\ngpus = ["H100"]\n')
    small("build", "hanging.toml", "--load", "-t", tag)
    return tag


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this host has a GPU")
def test_a_gpu_image_fails_on_a_host_without_one(small, hanging_image):
    (check,) = small.json("test", hanging_image, status=1)["checks"]
    assert (check["name"], check["status"]) == ("gpu.access", "fail")
    assert "this host has no NVIDIA GPU" in check["detail"]
    assert "--gpus all" in check["detail"]


@pytest.mark.parametrize(
    "flags", [[], ["--read-only", "--tmpfs=/tmp:noexec", "--user=1234"]], ids=["plain", "noexec"]
)
def test_the_probe_is_brought_to_an_image_that_lacks_it(small, image, tmp_path, flags):
    report = small.json("test", image, "--device", "gpu", env=docker_with_a_gpu(tmp_path, *flags))
    passed = [(c["name"], c["device"]) for c in report["checks"] if c["status"] == "pass"]
    assert passed.index(("probe.launch", "gpu:0")) < passed.index(("imports", None))


def test_the_probe_alone_does_not_prove_an_image_with_a_framework(small, hanging_image, tmp_path):
    env = docker_with_a_gpu(tmp_path)
    report = small.json("test", hanging_image, "--only", "probe", status=1, env=env)
    assert "probe.launch" in details(report, "pass")
    assert codes(report, "error") == ["nothing-ran"]


def test_ctrl_c_leaves_no_container(small, hanging_image):
    def containers():
        return run("docker", "ps", "--all", "--quiet", f"--filter=ancestor={hanging_image}").split()

    def check_is_running():
        tops = [
            subprocess.run(["docker", "top", c], capture_output=True).stdout for c in containers()
        ]
        return any(b"stackpin_smoke.worker" in top for top in tops)

    process = small.start("test", hanging_image, "--device", "cpu", "--only", "jax", "--json")
    wait_until(check_is_running)
    process.send_signal(signal.SIGINT)
    assert json.loads(process.communicate()[0])["error"]["message"] == "interrupted"
    wait_until(lambda: not containers())


def test_audit_reads_an_image_in_the_engine(small, image):
    report = small.json("audit", image, "--strict")
    assert [package["name"] for package in report["packages"]] == ["odd", "streamed", "zip64"]
