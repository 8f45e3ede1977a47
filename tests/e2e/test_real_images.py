"""Images on a real base that is someone's image, in real engines and a real registry."""

import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest
from conftest import require
from support import images
from support.bases import write_base
from support.cli import STACKPIN, run
from support.index import Index
from support.projects import write_project
from support.registry import Registry, write_logins
from support.schemas import checked

pytestmark = pytest.mark.usefixtures("docker")

BUILD = ("build", "stack.toml")
TEXT = """a "b" 'c' $HOME ${X:-y} `d` \\ é \\"""
SETTINGS = f"""
[image]
workdir = "/app/it's here"
user = "1234:5678"
entrypoint = ["python", "/app/main.py", {json.dumps(TEXT)}]
env = {{ TEXT = {json.dumps(TEXT)}, PATH = "/app/bin" }}
labels = {{ note = {json.dumps(TEXT)} }}

[[copy]]
from = "app"
to = "/app"
"""
MAIN = "import alpha, os, sys\nprint(os.getuid(), os.getcwd(), os.environ['TEXT'], *sys.argv[1:])\n"
ALPHA = {
    "alpha/__init__.py": "from . import latin\nNAMES = {'a', 'b', '\\N{SNOWMAN}'}\n",
    "alpha/latin.py": "# coding: cp1252\nPRICE = '5 €'\n".encode("cp1252"),
    "alpha/python2.py": "print 'x'\n",
    "alpha/naïve.py": "",
}


@pytest.fixture(scope="module")
def work(real, tmp_path_factory):
    """Has a plain bootstrapped base as base.tar, and a loopback index before the real one."""
    real("init", "--force")
    real(*BUILD, "--base-only", "-o", "tar:base.tar")
    real.lock_path.unlink()
    (real.folder / "app").mkdir()
    (real.folder / "app/main.py").write_text(MAIN)
    with Index() as index:
        index.add("alpha", files=ALPHA)
        index.add("nvidia-big")
        real.index = index
        real.environment.update(UV_INDEX=index.url)
        yield real


@pytest.fixture(scope="module")
def base_tag(work, new_tag):
    work.write_stack([], base="tar:base.tar")
    work("lock", "stack.toml")
    work(*BUILD, "--base-only", "--load", "-t", tag := new_tag())
    return tag


def lock(work, packages, more="", **settings):
    work.write_stack(packages, more, **{"base": "tar:base.tar", **settings})
    return work.json("lock", "stack.toml")


def in_image(tag, *command, engine="docker", **options):
    return run(engine, "run", "--rm", "--network=none", tag, *command, **options)


def assert_bytecode_is_used(tag):
    script = "python -B -v -c 'import alpha, asyncio; print(alpha.latin.PRICE)' 2>&1"
    log = in_image(tag, "sh", "-c", script)
    assert "5 €" in log
    loads = [line for line in log.splitlines() if line.startswith("# code object from")]
    assert len([line for line in loads if "alpha" in line]) == 2
    assert [line for line in loads if not line.endswith(".pyc'")] == []


def test_docker_podman_and_skopeo_pull_what_is_pushed(work, podman, tmp_path):
    lock(work, ["alpha"], SETTINGS)
    with Registry(tmp_path / "registry", "basic") as registry:
        logins = write_logins(tmp_path / "docker", registry.host)
        name = f"{registry.host}/team/app:1"
        variables = {"DOCKER_CONFIG": logins, "SSL_CERT_FILE": registry.certificate}
        work("fetch", "stack.toml")
        digest = work.json(*BUILD, "--push", "-t", name, env=variables)["digest"]
        trust = ("--authfile", logins / "config.json", "--cert-dir", registry.certificate.parent)
        environment = {**os.environ, **podman}
        try:
            assert digest in run("docker", "--config", logins, "pull", name)
            assert in_image(name) == f"1234 /app/it's here {TEXT} {TEXT}\n"
            run("podman", "pull", *trust, name, env=environment)
            assert in_image(name, engine="podman", env=environment).startswith("1234")
        finally:
            for engine in ("docker", "podman"):
                subprocess.run([engine, "rmi", name], capture_output=True, check=False)
        run(
            "skopeo",
            "copy",
            *trust[:2],
            "--src-cert-dir",
            trust[3],
            f"docker://{name}",
            f"oci:{tmp_path}/pulled",
        )
        assert images.manifest(tmp_path / "pulled") == registry.manifest(digest)


@pytest.mark.parametrize("engine", ["docker", pytest.param("podman", marks=pytest.mark.heavy)])
def test_a_load_sends_only_what_the_engine_lacks(work, new_tag, podman, engine):
    def load():
        command = (*BUILD, "--load", "--engine", engine, "-t", tag := new_tag())
        sent = work.json(*command, env=podman)["loaded_bytes"]
        in_image(tag, "python", "-c", "import alpha", engine=engine, env={**os.environ, **podman})
        return sent

    lock(work, ["alpha"])
    load()
    assert load() == 0
    lock(work, ["alpha", "nvidia-big"])
    assert 0 < load() < 100_000


def test_the_dockerfile_gives_the_same_settings(work, base_tag, new_tag):
    lock(work, ["alpha"], SETTINGS, base=base_tag)
    assert work.lock()["base"]["digest"] == ""
    work(*BUILD, "--load", "-t", ours := new_tag())
    work("dockerfile", "stack.toml", "--wheels", "-o", "settings")
    run("docker", "build", "--network=none", "-t", theirs := new_tag(), work.folder / "settings")
    configs = [json.loads(run("docker", "inspect", tag))[0]["Config"] for tag in (ours, theirs)]
    for key in ("User", "WorkingDir", "Entrypoint", "Labels", "Env"):
        assert sorted(configs[0][key]) == sorted(configs[1][key])
    assert configs[1]["Labels"]["note"] == TEXT
    assert in_image(theirs) == in_image(ours)


@pytest.mark.heavy
def test_the_dockerfile_takes_a_base_with_a_user_and_python_off_its_path(
    work, base_tag, new_tag, tmp_path
):
    steps = "RUN mkdir /tools && ln -s /bin/rm /bin/ls /tools\nENV PATH=/tools\nUSER 1234\n"
    (tmp_path / "Dockerfile").write_text(f"FROM {base_tag}\n{steps}")
    run("docker", "build", "-t", base := new_tag(), tmp_path)
    lock(work, ["alpha"], base=base)
    work("dockerfile", "stack.toml", "--wheels", "-o", "as-user")
    run("docker", "build", "--network=none", "-t", tag := new_tag(), work.folder / "as-user")
    assert in_image(tag, "python", "-c", "import alpha, os; print(os.getuid())") == "1234\n"


def test_bytecode_is_used_and_is_reproducible(work, new_tag, tmp_path):
    lock(work, ["alpha", "jinja2", "pygments"], bytecode=True)
    digest = work.json(*BUILD, "--load", "-t", tag := new_tag(), "-j", "1")["digest"]
    assert_bytecode_is_used(tag)
    removal = (
        "pip uninstall -qy alpha 2>/dev/null && ! ls /opt/venv/lib/python3/site-packages/alpha"
    )
    in_image(tag, "sh", "-c", removal)

    # Another user, folder, cache, zone, umask and number of threads.
    other = Path("/tmp") / f"stackpin-{tag.split(':')[1]}"
    try:
        shutil.copytree(work.folder, other)
        shutil.copy(STACKPIN, other)
        work("fetch", "stack.toml", "--no-base", env={"STACKPIN_CACHE_DIR": other / "cache"})
        user = {"user": 65534, "group": 65534} if os.geteuid() == 0 else {}
        run("chmod", "-R", "a+rwX", other)
        variables = {"STACKPIN_CACHE_DIR": "cache", "TZ": "Asia/Tokyo", "PYTHONOPTIMIZE": "2"}
        report = run(
            other / "stackpin",
            *BUILD,
            "--json",
            "-j",
            "7",
            cwd=other,
            env=variables,
            umask=0o077,
            **user,
        )
        assert json.loads(report)["digest"] == digest
    finally:
        shutil.rmtree(other)


@pytest.mark.heavy
def test_system_packages_go_through_the_engine_once(work, base_tag, new_tag, tmp_path):
    lock(work, [], base=f"engine:{base_tag}", system=["hello", "libgomp1"])
    assert "hello" in work.lock()["system"]
    assert "libgomp.so.1" in work.lock()["base"]["libraries"]
    no_engine = {"DOCKER_HOST": f"unix://{tmp_path}/none", "STACKPIN_ENGINE": "docker"}
    digest = work.json(*BUILD, "--frozen", "-o", f"oci:{tmp_path}/layout", env=no_engine)["digest"]
    assert images.manifest(tmp_path / "layout")["layers"][1]["size"] < 2_000_000
    afresh = {"STACKPIN_CACHE_DIR": tmp_path / "cache"}
    assert work.json(*BUILD, "--load", "-t", tag := new_tag(), env=afresh)["digest"] == digest
    assert in_image(tag, "hello") == "Hello, world!\n"

    for variables in ({}, no_engine):
        work(*BUILD, "--base", "tar:base.tar", env=variables)

    # The base's libgcc-s1 provides it, so apt has nothing to do.
    lock(work, [], base=f"engine:{base_tag}", system=["libgcc1"])
    work(*BUILD, "--frozen", env=no_engine)

    work.write_stack([], base=f"engine:{base_tag}", system=["no-such-package"])
    assert "Unable to locate" in work("lock", "stack.toml", status=1).stderr
    assert "stackpin-temporary" not in run("docker", "images")


@pytest.mark.usefixtures("micromamba", "base_tag")
@pytest.mark.parametrize(
    "python",
    ["3.9", *(pytest.param(f"3.{minor}", marks=pytest.mark.heavy) for minor in (10, 11, 12, 14))],
)
def test_a_python_that_the_base_lacks_comes_from_conda_forge(work, new_tag, tmp_path, python):
    def nvidia_layers():
        work(*BUILD, "-o", f"oci:{tmp_path}/layout")
        return images.manifest(tmp_path / "layout")["layers"][:2]

    lock(work, ["alpha", "nvidia-big"])
    shared = nvidia_layers()
    lock(work, ["alpha", "nvidia-big", "markupsafe"], python=python, bytecode=True)
    assert "://" not in work.lock_path.read_text()
    assert nvidia_layers() == shared
    work(*BUILD, "--load", "-t", tag := new_tag())
    script = "import markupsafe._speedups, sqlite3, ssl, sys; print(sys.prefix, sys.version)"
    assert in_image(tag, "python", "-c", script).startswith(f"/opt/venv {python}.")
    assert "No broken" in in_image(tag, "pip", "check")
    assert_bytecode_is_used(tag)


@pytest.mark.usefixtures("micromamba")
@pytest.mark.heavy
def test_conda_packages_are_in_the_image_and_the_dockerfile(work, base_tag, new_tag, tmp_path):
    lock(work, ["alpha"], base=base_tag, conda=["libfabric"])
    digest = work.json(*BUILD, "--load", "-t", ours := new_tag())["digest"]
    load = "from ctypes import *; print(CDLL('/opt/conda-forge/lib/libfabric.so.1').fi_version())"
    assert int(in_image(ours, "python", "-c", load)) > 0
    afresh = {"STACKPIN_CACHE_DIR": tmp_path / "a longer/path/to/the/cache", "TZ": "Asia/Tokyo"}
    assert work.json(*BUILD, env=afresh, umask=0o077)["digest"] == digest

    pins = work.lock()["conda"]
    lock(work, ["alpha"], base=base_tag, conda=["libfabric", "jq"])
    assert all(package in work.lock()["conda"] for package in pins)

    shutil.copy(shutil.which("micromamba"), tmp_path)
    (tmp_path / "Dockerfile").write_text(f"FROM {base_tag}\nCOPY micromamba /usr/bin/\n")
    (tmp_path / ".dockerignore").write_text("*\n!micromamba\n")
    run("docker", "build", "-t", tool := new_tag(), tmp_path)
    work("dockerfile", "stack.toml", "--wheels", "-o", "with-conda")
    build = (
        "docker",
        "build",
        "--network=none",
        f"--build-arg=MICROMAMBA={tool}",
        work.folder / "with-conda",
    )
    run(*build, "-t", theirs := new_tag())
    assert in_image(theirs, "python", "-c", load) == in_image(ours, "python", "-c", load)
    assert in_image(theirs, "jq", "-n", "1 + 1") == "2\n"

    work.write_stack([], base=base_tag, conda=["no-such-package"])
    assert "does not exist" in work("lock", "stack.toml", status=1).stderr


@pytest.mark.heavy
@pytest.mark.usefixtures("micromamba")
def test_a_wheel_is_built_again_when_a_conda_package_moves(work, tmp_path):
    write_project(work.folder / "pure", "pure", text=str(tmp_path) + str(time.time()))
    log = {"XDG_BUILD_LOG": tmp_path / "builds"}
    for spec, options, count in [("==1.3.1", [], 1), ("", [], 1), ("", ["-P", "libzlib"], 2)]:
        work.write_stack(["pure @ ./pure"], base="tar:base.tar", conda=["libzlib" + spec])
        work("lock", "stack.toml", *options, env=log)
        assert log["XDG_BUILD_LOG"].read_text() == "pure\n" * count


def test_run_starts_a_command_in_the_image_and_in_this_folder(work, base_tag):
    name = f"stackpin-test-{os.getpid()}"
    lock(work, ["alpha"], '[target]\ngpus = ["H100"]\n', base=base_tag, name=name)
    script = "import alpha, os, sys; print(os.environ['A'], *sys.argv[1:], os.listdir('app'))"
    command = ("-e", "A=b c", "--", "python", "-c", script, "--json", "$HOME")
    try:
        assert "--device cpu" in work("run", "stack.toml", *command, status=3).stderr
        result = work("run", "stack.toml", "--device=cpu", *command)
        assert result.stdout == "b c --json $HOME ['main.py']\n"
        failing = ("--device=cpu", "--json", "--", "sh", "-c", "echo noise; exit 7")
        report = checked("report", work("run", "stack.toml", *failing, status=1).stdout)
        assert (report["exit_status"], report["has_gpus"]) == (7, False)
    finally:
        subprocess.run(["docker", "rmi", name], capture_output=True, check=False)


EXTENSION = """
#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "native", PY_VERSION, -1};
PyMODINIT_FUNC PyInit_native(void) { return PyModule_Create(&module); }
"""
SETUP = """
from setuptools import Extension, setup
setup(name="native", version="1.0", ext_modules=[Extension("native", ["native.c"])],
      setup_requires=["alpha"])
"""


@pytest.mark.heavy
def test_an_extension_is_compiled_for_the_target(work, base_tag, new_tag):
    project = work.folder / "native"
    project.mkdir()
    (project / "setup.py").write_text(SETUP)
    (project / "native.c").write_text(EXTENSION)
    lock(work, ["native @ ./native"], base=base_tag)
    assert work.pins("file") == {"native": "native-1.0-cp313-cp313-linux_x86_64.whl"}
    assert {"alpha", "setuptools"} < set(work.pins("source")["native"]["built_with"])
    work(*BUILD, "--load", "-t", ours := new_tag())
    work("dockerfile", "stack.toml", "-o", "with-source")
    run("docker", "build", "--network=none", "-t", theirs := new_tag(), work.folder / "with-source")
    for tag in (ours, theirs):
        script = "python -c 'import native; print(native.__doc__)' && ! command -v gcc"
        assert in_image(tag, "sh", "-c", script).startswith("3.13.")

    (project / "native.c").write_text("#include <absent.h>\n")
    assert "absent.h: No such file" in work("lock", "stack.toml", status=1).stderr


@pytest.mark.usefixtures("micromamba")
@pytest.mark.heavy
def test_an_arm64_image_is_built_here_and_its_bytecode_runs(work, tmp_path):
    """Nothing in the base is set up, so this needs QEMU alone, and no binfmt entry."""
    require("qemu-aarch64", "--version")
    extract = (
        "mmdebstrap",
        "--variant=extract",
        "--architectures=arm64",
        "--include=libc6,base-files",
    )
    run(*extract, "--skip=check/qemu", "trixie", tmp_path / "root.tar")
    write_base(work.folder / "arm64", (tmp_path / "root.tar").read_bytes(), architectures=["arm64"])
    lock(
        work,
        ["alpha", "markupsafe"],
        base="oci:arm64",
        platform="linux/arm64",
        python="3.12",
        bytecode=True,
    )
    work(*BUILD, "-o", f"oci:{tmp_path}/layout")
    assert images.config(tmp_path / "layout")["architecture"] == "arm64"

    root = images.unpack(tmp_path / "layout", tmp_path / "root")
    script = "import alpha, markupsafe._speedups, os; print(os.uname().machine)"
    python = (
        "qemu-aarch64",
        "-L",
        root,
        root / "opt/conda-forge/bin/python3.12",
        "-v",
        "-c",
        script,
    )
    environment = {"PATH": os.environ["PATH"], "PYTHONPATH": root / images.SITE_PACKAGES}
    log = run(
        *python,
        env=environment,
        capture_output=False,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    )
    assert "\naarch64\n" in log
    assert f"object from '{root}/{images.SITE_PACKAGES}/alpha/__pycache__/latin." in log


def test_an_image_is_stale_once_a_copied_file_changes(work, base_tag, new_tag):
    name = new_tag().replace(":", "-")
    (project := work.folder / "project").mkdir()
    (project / "train.py").write_text("first")
    more = '[[copy]]\nfrom = "project"\nto = "/app"\n'
    lock(work, ["alpha"], more, name=name)
    try:
        work(*BUILD, "--load", "-o", "oci:project/out/layout", "--html", "project/build.html")
        with (project / "result.json").open("w") as result:
            work("test", "stack.toml", "--json", "--junit", "project/test.xml", stdout=result)
        (project / "test.log").write_text("from tee")
        work("test", "stack.toml", "--strict")
        for file, change in [
            ("train.py", lambda path: path.write_text("other")),
            ("train.py", lambda path: (path.write_text("first"), path.chmod(0o755))),
            ("train.py", Path.unlink),
            ("new.py", Path.touch),
        ]:
            change(project / file)
            report = work.json("test", "stack.toml", status=1)
            (finding,) = report["findings"]
            assert (finding["code"], report["checks"]) == ("stale-image", [])
            assert f"project/{file}" in finding["message"]
        work(*BUILD, "--load")
        work("test", "stack.toml", "--strict")

        lock(work, ["alpha", "nvidia-big"], more, name=name)
        assert work.json("test", "stack.toml", status=1)["checks"] == []
    finally:
        run("docker", "rmi", "--force", name)
