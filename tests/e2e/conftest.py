import fcntl
import os
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.cli import ROOT, Stackpin, run  # noqa: E402
from support.index import Index  # noqa: E402
from support.probe import FakeHost  # noqa: E402
from support.registry import Proxy, Registry  # noqa: E402

# Importing readline exports it, and stackpin would then wrap what the tests read.
os.environ.pop("COLUMNS", None)
os.unsetenv("COLUMNS")

# Nothing is there, so no test asks Docker Hub for a base, or Debian for a snapshot.
NO_DOCKER_HUB = {"STACKPIN_DOCKER_HUB_MIRROR": "127.0.0.1:1"}
NO_SNAPSHOT = {"STACKPIN_DEBIAN_SNAPSHOT": "file:///nonexistent"}


@pytest.fixture
def index():
    with Index() as server:
        yield server


@pytest.fixture
def host(tmp_path):
    return FakeHost(tmp_path / "host")


@pytest.fixture
def stackpin(tmp_path, index):
    """With none of this machine's settings: a loopback index, and a stand-in for mmdebstrap."""
    for folder in ("work", "home"):
        (tmp_path / folder).mkdir()
    standins = Path(__file__).parent / "standins"
    environment = {
        "PATH": f"{standins}:{Path(sys.executable).parent}:/usr/bin:/bin",
        "HOME": tmp_path / "home",
        "PIP_CONFIG_FILE": "/dev/null",
        "PIP_INDEX_URL": index.url,
        "UV_NO_CACHE": "1",
        "UV_HTTP_RETRIES": "0",
        **NO_DOCKER_HUB,
        **NO_SNAPSHOT,
    }
    return Stackpin(tmp_path / "work", tmp_path / "cache", environment)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """With this machine's own index, mirror and engines. The cache lasts between runs."""
    folder = tmp_path_factory.mktemp("real")
    yield Stackpin(
        folder, ROOT / "build/test-cache", {**NO_SNAPSHOT, **os.environ, **NO_DOCKER_HUB}
    )
    shutil.rmtree(folder)


def require(program, *probe):
    """Skips a test that needs what this machine lacks. In CI nothing may be skipped."""
    if (
        not shutil.which(program)
        or subprocess.run([program, *probe], capture_output=True).returncode
    ):
        (pytest.fail if os.environ.get("STACKPIN_TEST_ALL") else pytest.skip)(
            f"no working {program}"
        )


@pytest.fixture(scope="session")
def docker():
    require("docker", "version")


@pytest.fixture(scope="session")
def skopeo():
    require("skopeo", "--version")


@pytest.fixture(scope="session")
def micromamba():
    require("micromamba", "--version")


def conda_programs(*specs, with_dependencies=False):
    """The folder of these programs from conda-forge. It lasts between runs."""
    require("micromamba", "--version")
    prefix = ROOT / "build" / "-".join(specs).replace("=", "-")
    with open(__file__) as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not (prefix / "bin" / specs[-1].split("=")[0]).exists():
            run(
                *("micromamba", "create", "--quiet", "--yes", "--prefix", prefix),
                *(() if with_dependencies else ("--no-deps",)),
                *("--override-channels", "--channel", "conda-forge", *specs),
            )
    return prefix / "bin"


@pytest.fixture(scope="session")
def signing_tools():
    return conda_programs("cosign=3.0.4", "oras=1.2.3")


@pytest.fixture
def registry(tmp_path):
    require("docker-registry", "--version")
    with Registry(tmp_path / "registry") as server:
        yield server


@pytest.fixture
def proxy(registry):
    with Proxy(registry) as server:
        yield server


@pytest.fixture
def podman(tmp_path):
    """The variables for a Podman that asks for no higher limits than a sandbox grants."""
    require("podman", "version")
    settings = tmp_path / "containers.conf"
    settings.write_text('[containers]\ndefault_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]\n')
    return {"CONTAINERS_CONF": str(settings)}


@pytest.fixture(scope="module")
def new_tag():
    """Gives image names, and removes those images afterwards."""
    tags = []

    def make():
        tags.append(f"stackpin-test:{uuid.uuid4().hex}")
        return tags[-1]

    yield make
    for engine in filter(shutil.which, ("docker", "podman")):
        for tag in reversed(tags):
            subprocess.run([engine, "rmi", "--force", tag], capture_output=True)
