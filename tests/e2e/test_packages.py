"""Each package as a stranger gets it: built from a copy of the source, which is then removed."""

import json
import os
import platform
import re
import shutil
import ssl
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

import pytest
from conftest import NO_DOCKER_HUB
from support.cli import ROOT, STACKPIN, UV, run
from support.index import Index
from support.probe import codes
from support.projects import commit

pytestmark = pytest.mark.heavy

PIPX = "pipx==1.21.8"
PROBE = STACKPIN.with_name("stackpin-probe")
TOOLCHAIN = ROOT / "build/toolchain"
# The suite has run the real one. This only builds, which ccache makes quick.
SETUP = f"""#!/bin/sh -e
cmake --preset release -DSTACKPIN_TESTS=OFF >&2
ln -s "{ROOT}/build/tools" "{TOOLCHAIN}" build/
cmake --build --preset release --target stackpin-probe >&2
"""
GLIBC_LIBRARIES = {
    *("ld-linux-x86-64.so.2", "libc.so.6", "libdl.so.2", "libm.so.6"),
    *("libpthread.so.0", "libresolv.so.2", "librt.so.1"),
}
OUTSIDE = {
    **{name: value for name, value in os.environ.items() if not name.startswith("STACKPIN_")},
    **NO_DOCKER_HUB,
    # With no uv on it.
    "PATH": "/usr/local/bin:/usr/bin:/bin",
}


def new_environment(folder, requirement):
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    run(sys.executable, "-m", "pip", "--python", folder / "bin/python", "install", requirement)
    return folder / "bin"


@pytest.fixture(scope="module")
def shelf(real, micromamba):
    """The packages, an environment installed from git, and a base. Any user may read them."""
    with tempfile.TemporaryDirectory(prefix="stackpin-packages-") as name:
        folder, source = Path(name), Path(name, "source")
        folder.chmod(0o755)
        listed = run("git", "-C", ROOT, "ls-files", "-z", "-co", "--exclude-standard")
        for path in filter(lambda path: (ROOT / path).is_file(), listed.split("\0")):
            (source / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / path, source / path)
        (source / "scripts/setup").write_text(SETUP)
        commit(source)
        run(ROOT / "scripts/setup-toolchain")
        kinds = ("deb", "tarball", "wheel", "acceptance")
        made = run(source / "scripts/package", *kinds).splitlines()
        assert str(source / "build/stackpin-acceptance.tar.gz") in made
        for package in made:
            shutil.move(package, folder)
        new_environment(folder / "from-git", f"git+file://{source}")
        shutil.rmtree(source)

        (tarball,) = folder.glob("*-linux-*.tar.gz")
        (folder / "unpacked").mkdir()
        run("tar", "-xf", tarball, "--strip-components=1", "-C", folder / "unpacked")
        real("build", "jax-cpu", "--base-only", "-o", f"tar:{folder}/base.tar")
        shutil.copy(ssl.get_default_verify_paths().cafile, folder / "authorities.crt")
        yield folder


@pytest.fixture(scope="module")
def debian(real, docker, new_tag):
    """Debian 12 with apt and nothing more: no Python, and no certificates."""
    root = real.cache / "bookworm.tar"
    if not root.exists():
        mirror = os.environ.get("STACKPIN_DEBIAN_MIRROR", "").split()
        run("mmdebstrap", "--variant=apt", "bookworm", real.folder / root.name, *mirror)
        shutil.move(real.folder / root.name, root)
    run("docker", "import", root, tag := new_tag())
    return tag


class Container:
    def __init__(self, name):
        self.name = name

    def as_root(self, script):
        return run("docker", "exec", self.name, "sh", "-ec", script)

    def install(self, package):
        self.as_root(
            "apt-get update && DEBIAN_FRONTEND=noninteractive "
            f"apt-get install --yes --no-install-recommends {package}"
        )

    def as_user(self, *command):
        return ["docker", "exec", "--user=user", "--workdir=/home/user", self.name, *command]


@pytest.fixture
def container(debian, shelf):
    # How this machine reaches its index.
    settings = [f"--env={n}" for n in os.environ if re.search("(?i)_proxy$|^(PIP|UV)_.*INDEX", n)]
    name = run(
        *("docker", "run", "--detach", f"--volume={shelf}:/shelf:ro", "--env=UV_SYSTEM_CERTS=1"),
        *(*settings, debian, "sleep", "infinity"),
    ).strip()
    try:
        run("docker", "exec", name, "useradd", "--create-home", "user")
        yield Container(name)
    finally:
        run("docker", "rm", "--force", name)


def reporter(command, **options):
    """Runs an installed stackpin, and gives its report."""

    def stackpin(*arguments, status=0):
        line = [*command, *arguments, "--json"]
        result = subprocess.run(line, capture_output=True, text=True, check=False, **options)
        assert result.returncode == status, f"{line}\n{result.stdout}\n{result.stderr}"
        return json.loads(result.stdout)

    return stackpin


def assert_locks_audits_and_builds(stackpin, shelf, *output):
    stackpin("init", "jax-cpu", "--force")
    # The shipped lock would do without uv.
    locked = stackpin("lock", "stack.toml", "--upgrade-package=flax")
    assert {"jax", "jaxlib", "flax"} < {package["name"] for package in locked["packages"]}
    assert stackpin("audit", "stack.toml")["packages"]
    built = stackpin("build", "stack.toml", f"--base=tar:{shelf}/base.tar", *output)
    assert re.fullmatch("sha256:[0-9a-f]{64}", built["digest"])


def test_the_deb_in_a_clean_debian(container):
    container.install("/shelf/stackpin_*.deb")
    container.as_root(
        "cp /shelf/authorities.crt /etc/ssl/certs/ca-certificates.crt\n"
        "test ! -e /usr/bin/uv\n"
        "cmp /usr/bin/stackpin-probe /shelf/from-git/bin/stackpin-probe\n"
        "cd /usr/share\n"
        "ls zsh/vendor-completions/_stackpin doc/stackpin/copyright doc/stackpin/licenses/uv/*\n"
        "bash -ec '. bash-completion/completions/stackpin; complete -p stackpin'"
    )
    stackpin = reporter(container.as_user("stackpin"))
    assert_locks_audits_and_builds(stackpin, "/shelf", "-o", "oci:image")
    container.as_root("test -s /home/user/image/index.json")

    for arguments, command in {
        ("build", "stack.toml"): "sudo apt-get install mmdebstrap",
        ("test", "jax-cpu"): "sudo apt-get install docker.io",
        ("diff", "main:stack.toml", "stack.toml"): "sudo apt-get install git",
    }.items():
        assert command in stackpin(*arguments, status=3)["error"]["hint"]
    container.as_root("dpkg --purge stackpin; test ! -e /usr/libexec/stackpin")


def test_the_tarball_and_the_wheel_need_none_of_the_systems_libraries(container, shelf):
    # Where Red Hat keeps them, and where Debian's libcurl does not look.
    container.as_root("install -D -m 644 /shelf/authorities.crt /etc/pki/tls/certs/ca-bundle.crt")
    program = "/shelf/unpacked/libexec/stackpin/stackpin"
    from_system = re.findall(r"(\S+) => (?!/shelf)", container.as_root(f"ldd {program}"))
    assert set(from_system) <= GLIBC_LIBRARIES

    stackpin = reporter(container.as_user("/shelf/unpacked/bin/stackpin"))
    stackpin("init", "jax-cpu")
    hint = stackpin("lock", "stack.toml", "--upgrade-package=flax", status=3)["error"]["hint"]
    assert "apt-get install python3" in hint
    container.install("python3")
    assert_locks_audits_and_builds(stackpin, "/shelf", "-o", "tar:image.tar")

    container.as_root(
        "/shelf/unpacked/libexec/stackpin/uv pip install --no-deps --prefix=/opt/wheel /shelf/*.whl"
    )
    assert reporter(container.as_user("/opt/wheel/bin/stackpin"))("audit", "stack.toml")["packages"]


@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_what_pip_installs_also_tests_the_image(origin, shelf, real, new_tag, tmp_path):
    programs = shelf / "from-git/bin"
    if origin == "wheel":
        programs = new_environment(tmp_path / "environment", *shelf.glob("*.whl"))
    assert (programs / "stackpin-probe").read_bytes() == PROBE.read_bytes()
    environment = {**OUTSIDE, "STACKPIN_CACHE_DIR": real.cache}
    stackpin = reporter([programs / "stackpin"], cwd=tmp_path, env=environment)
    assert_locks_audits_and_builds(stackpin, shelf, "--load", "-t", tag := new_tag())
    checks = stackpin("test", tag)["checks"]
    assert {check["status"] for check in checks} == {"pass"}
    assert "flax.train" in {check["name"] for check in checks}


@pytest.mark.parametrize("installer", [["install"], ["run", PIPX, "install"]], ids=["uv", "pipx"])
def test_the_wheel_works_through_a_tool_installers_links(installer, shelf, stackpin, index):
    links, tools = (stackpin.folder.parent / name for name in ("links", "tools"))
    places = {"UV_TOOL_BIN_DIR": links, "UV_TOOL_DIR": tools, "PIPX_BIN_DIR": links}
    places |= {f"PIPX_{name}": tools for name in ("HOME", "MAN_DIR", "COMPLETION_DIR")}
    run(UV, "tool", *installer, *shelf.glob("*.whl"), env={**os.environ, **places})
    assert sorted(os.listdir(links)) == ["stackpin", "stackpin-probe"]

    index.add("alpha")
    stackpin.write_stack(["alpha"])
    environment = {"STACKPIN_UV": None, "PATH": f"{ROOT}/tests/e2e/standins:/usr/bin:/bin"}
    stackpin("lock", "stack.toml", env=environment, executable=links / "stackpin")
    assert stackpin.pins() == {"alpha": "1.0"}
    stackpin("init", "--host", "--force", executable=links / "stackpin")


def test_the_packages_say_what_they_are_and_hold(shelf, tmp_path):
    version = run(STACKPIN, "--version").split()[1]
    (deb,), (wheel,) = shelf.glob(f"stackpin_{version}_*.deb"), shelf.glob("*.whl")
    assert "libcurl4" in run("dpkg-deb", "--field", deb, "Depends")
    assert (shelf / "unpacked/bin/stackpin-probe").read_bytes() == PROBE.read_bytes()

    tag = f"py3-none-manylinux_2_([0-9]+)_{platform.machine()}"
    promised = int(re.fullmatch(f"stackpin-{version}-{tag}.whl", wheel.name)[1])
    zipfile.ZipFile(wheel).extractall(tmp_path)
    data = tmp_path / f"stackpin-{version}.data"
    libraries = list(data.glob("data/libexec/stackpin/lib/*"))
    needs = run("readelf", "--version-info", *libraries, *data.glob("scripts/*"))
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs))) <= promised

    for root in (data / "data", shelf / "unpacked"):
        licenses = root / "share/doc/stackpin/licenses"
        owners = [line.split(":")[0] for line in (licenses / "SOURCES").read_text().splitlines()]
        assert {"libarchive", "libcurl", "libstdcxx", "libzlib", "openssl"} < set(owners)
        assert all((licenses / owner).stat().st_size for owner in owners)


@pytest.mark.usefixtures("docker")
@pytest.mark.skipif(os.geteuid() != 0, reason="only root can become another user")
def test_a_user_with_no_rights_locks_and_is_told_what_else_is_missing(shelf):
    home = shelf / "nobody"
    home.mkdir()
    shutil.chown(home, "nobody")
    nobody = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups"]

    def as_nobody(**variables):
        environment = {**OUTSIDE, "HOME": home, **variables}
        return reporter([*nobody, shelf / "unpacked/bin/stackpin"], cwd=home, env=environment)

    def failure(*arguments, **variables):
        error = as_nobody(**variables)(*arguments, status=3)["error"]
        return error["message"], error["hint"]

    as_nobody()("init", "jax-cpu")
    assert as_nobody()("lock", "stack.toml", "--upgrade-system")["packages"]
    message, hint = failure("fetch", "jax-cpu", HOME="/nonexistent")
    assert "/nonexistent/.cache/stackpin" in message
    assert "STACKPIN_CACHE_DIR" in hint
    message, hint = failure("test", "jax-cpu", STACKPIN_ENGINE="docker")
    assert "permission denied" in message
    assert "usermod -aG docker" in hint
    message, hint = failure("build", "jax-cpu", "--base-only")
    assert "subordinate IDs" in message
    assert "usermod --add-subuids" in hint


@pytest.fixture(scope="module")
def contents(shelf):
    """The folder that each package unpacks to."""
    folders = {kind: shelf / f"in-{kind}" for kind in ("deb", "wheel", "acceptance")}
    run("dpkg-deb", "--extract", *shelf.glob("*.deb"), folders["deb"])
    zipfile.ZipFile(*shelf.glob("*.whl")).extractall(folders["wheel"])
    shutil.unpack_archive(shelf / "stackpin-acceptance.tar.gz", folders["acceptance"])
    return {**folders, "tarball": shelf / "unpacked"}


def binaries_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
    return {path.name: path for path in files if path.read_bytes().startswith(b"\x7fELF")}


def needs_beyond(binary, minor):
    """The symbol versions that it needs and that glibc 2.`minor` lacks."""
    needs = run("readelf", "--wide", "--version-info", binary).partition("Version needs")[2]
    known = {str(number) for number in range(minor + 1)}
    names = re.findall(r"Name: (GLIBC_(?:2\.(\d+))?\S*)", needs)
    return {name for name, number in names if number not in known}


@pytest.mark.parametrize("kind", ["tarball", "wheel", "acceptance"])
def test_no_program_or_library_needs_more_than_glibc_2_28(kind, contents):
    binaries = binaries_in(contents[kind])
    assert {"stackpin", "stackpin-probe", "libcurl.so.4", "libstdc++.so.6"} < set(binaries)
    assert ("uv" in binaries) == (kind == "tarball")
    for name, path in binaries.items():
        assert needs_beyond(path, 17 if name == "stackpin-probe" else 28) == set(), name
        dynamic = run("readelf", "--wide", "--dynamic", path)
        assert set(re.findall(r"NEEDED.*\[(.*)\]", dynamic)) <= {*GLIBC_LIBRARIES, *binaries}, name


def test_that_check_refuses_what_was_built_for_this_machine(contents):
    assert "GLIBC_2.34" in needs_beyond(binaries_in(contents["deb"])["stackpin"], 28)


@pytest.mark.parametrize("kind", ["tarball", "wheel", "acceptance"])
def test_no_path_of_the_build_machine_is_searched(kind, contents):
    for name, path in binaries_in(contents[kind]).items():
        searched = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "--wide", "-d", path))
        assert all(re.fullmatch(r"\$ORIGIN[^:]*", entry) for entry in searched), name
        assert bytes(TOOLCHAIN.resolve()) not in path.read_bytes(), name


@pytest.fixture(scope="module")
def old_glibc(shelf, docker, new_tag, tmp_path_factory):
    """Gives the command that runs a program in a container with glibc 2.28 and nothing else."""
    root = tmp_path_factory.mktemp("old-glibc") / "root.tar"
    (sysroot,) = TOOLCHAIN.glob("env/*/sysroot")
    assert (sysroot / "lib64/libc-2.28.so").exists()
    run("tar", "-cf", root, "-C", sysroot, "lib64")
    run("docker", "import", root, tag := new_tag())

    def command(program, *options):
        usual = ["--rm", "--tmpfs=/tmp", "--env=HOME=/tmp", f"--volume={shelf}:/shelf:ro"]
        return ["docker", "run", *usual, *options, tag, f"/shelf/{program}"]

    return command


@pytest.mark.usefixtures("contents")
def test_the_tarball_runs_on_glibc_2_28_and_the_deb_does_not(old_glibc):
    stackpin = reporter(old_glibc("unpacked/bin/stackpin", "--network=none"))
    assert stackpin("audit", "jax-cuda12")["packages"]
    doctor = stackpin("doctor", status=1)
    assert (doctor["host"]["glibc"], codes(doctor)) == ("2.28", ["no-driver"])

    # uv takes libgcc_s from the system, as any manylinux program may.
    libraries = "--env=LD_LIBRARY_PATH=/shelf/unpacked/libexec/stackpin/lib"
    uv = old_glibc("unpacked/libexec/stackpin/uv", "--network=none", libraries)
    assert run(*uv, "--version") == run(UV, "--version")
    native = old_glibc("in-deb/usr/libexec/stackpin/stackpin", "--network=none")
    assert subprocess.run([*native, "--version"], capture_output=True).returncode == 127


def test_https_trusts_the_systems_certificates_wherever_they_are(old_glibc, stackpin, tmp_path):
    key, certificate = tmp_path / "server.pem", tmp_path / "certificate.pem"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=index"),
        *("-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate),
    )
    key.write_text(key.read_text() + certificate.read_text())
    with Index(key) as index:
        # With its address in the lock, libcurl alone fetches it, and uv has no part.
        stackpin.write_stack([f"alpha @ https://{index.host}/files/{index.add('alpha')}"])
        stackpin("lock", "stack.toml", env={"PIP_TRUSTED_HOST": index.host})

        def fetch(place, status=0):
            # At its own path, which cannot hold the toolchain's, as a fixed one could.
            folder = stackpin.folder
            options = [f"--volume={certificate}:{place}:ro", f"--volume={folder}:{folder}:ro"]
            command = old_glibc("unpacked/bin/stackpin", "--network=host", *options)
            return reporter(command)("fetch", f"{folder}/stack.toml", "--no-base", status=status)

        fetch("/etc/ssl/certs/ca-certificates.crt")
        fetch("/etc/pki/tls/certs/ca-bundle.crt")
        # Where the bundled libcurl looked before it was packaged.
        refused = fetch(TOOLCHAIN.resolve() / "env/ssl/cacert.pem", status=3)
        assert "SSL_CERT_FILE" in refused["error"]["hint"]


def test_the_tarball_builds_the_same_image_as_a_build_from_source(shelf, real, tmp_path):
    def digest(program, cache):
        # A shared cache would hand the first one's layers to the second.
        environment = {**OUTSIDE, "STACKPIN_CACHE_DIR": tmp_path / cache}
        arguments = ("jax-cpu", f"--base=tar:{shelf}/base.tar", "-o", f"oci:{cache}-image")
        return reporter([program], cwd=tmp_path, env=environment)("build", *arguments)["digest"]

    assert digest(shelf / "unpacked/bin/stackpin", "packaged") == digest(STACKPIN, "from-source")


@pytest.mark.usefixtures("docker")
def test_the_acceptance_archive_reports_from_the_demos_image(shelf, real, new_tag):
    archive = shelf / "stackpin-acceptance.tar.gz"
    assert archive.stat().st_size < 48 * 2**20
    real("build", "jax-cpu", "--load", "-t", tag := new_tag())
    script = """
        cd /tmp && tar -xf /archive.tar.gz
        stackpin-acceptance/gpu-acceptance >&2 || test $? = 1
        cat gpu-acceptance.json
    """
    options = ["--rm", "--network=none", f"--volume={archive}:/archive.tar.gz:ro"]
    report = json.loads(run("docker", "run", *options, "--entrypoint=sh", tag, "-ec", script))
    assert (report["ok"], report["host"]["driver"], report["host"]["gpus"]) == (False, None, [])
    steps = report["steps"]
    assert ["error" in part for part in (report, *steps.values())] == [False] * 4
    assert {name: step["status"] for name, step in steps.items()} == {
        "doctor": 1,
        "audit": 0,
        "test": 1,
    }
    assert codes(steps["doctor"]) == ["no-driver"]
    assert "no-gpu" in codes(steps["test"])
    assert "jax" in {package["name"] for package in steps["audit"]["packages"]}


def test_the_action_installs_each_package(container):
    container.install("python3-venv")
    run("docker", "cp", ROOT / "scripts/install-package", f"{container.name}:/")
    container.as_root("cp /shelf/authorities.crt /etc/ssl/certs/ca-certificates.crt")
    for pattern in ("*-linux-*.tar.gz", "*.whl", "*.deb"):
        container.as_root(f"rm -rf /opt/tool && /install-package /shelf/{pattern} /opt/tool")
        assert container.as_root("ls /opt/tool/bin").split() == ["stackpin", "stackpin-probe"]
        doctor = reporter(container.as_user("/opt/tool/bin/stackpin"))("doctor", status=1)
        assert codes(doctor) == ["no-driver"]
