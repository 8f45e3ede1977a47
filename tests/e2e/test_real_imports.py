"""`audit --imports` and `lock --imports`, on made-up wheels in a real base and a real engine."""

import pytest
from support.environments import Environment
from support.index import Index
from support.projects import add_sdist

pytestmark = pytest.mark.usefixtures("docker")

# Nothing in these files shows a fault, until they run.
USES_NAME = "import made_core\nmade_core.SETTINGS['old']()\n"
NEEDS_DRIVER = "raise RuntimeError('Found no NVIDIA driver on your system')\n"
LOOKS_AROUND = """
import os, socket
assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "tap"))] == []
assert not any(map(os.path.exists, {!r}))
"""
WAIVER = '[[waive]]\ncode = "import-error"\npackage = "made-user"\nreason = "it is not used"\n'


def add(index, name, version, text, *requirements):
    files = {f"{name.replace('-', '_')}/__init__.py": text}
    index.add(name, version, files, [f"Requires-Dist: {r}" for r in requirements])


@pytest.fixture(scope="module")
def work(real, new_tag):
    """The engine keeps the base, so that each trial loads only its small layers."""
    (real.folder / "secret").write_text("")
    with Index() as index:
        add(index, "made-core", "1.0", "SETTINGS = {'old': int}\n")
        add(index, "made-core", "2.0", "SETTINGS = {}\n")
        add(index, "made-user", "1.0", USES_NAME, "made-core")
        add(index, "made-bystander", "1.0", "")
        add(index, "made-bystander", "2.0", "")
        add(index, "made-gpu", "1.0", NEEDS_DRIVER)
        add(index, "made-nosy", "1.0", LOOKS_AROUND.format([f"{real.folder}/secret", "/secret"]))
        add(index, "made-config", "1.0", "import parser_runtime\n", "made-parser")
        add(index, "made-video", "1.0", "import ctypes\nctypes.CDLL('lib' + 'absent.so' * 1)\n")
        add_sdist(index, "made_parser")
        real.environment.update(UV_INDEX=index.url)
        real.write_stack([])
        real("build", "stack.toml", "--base-only", "--load", "-t", new_tag())
        yield real


def write_stack(work, packages, more=""):
    work.lock_path.unlink(missing_ok=True)
    work.write_stack(packages, more)


def found(report, code):
    return {f["package"]: f for f in report["findings"] if f["code"] == code}


def assert_names_the_failure(report):
    (finding,) = found(report, "import-error").values()
    assert (finding["package"], finding["severity"]) == ("made-user", "error")
    assert "made-user 1.0: import made_user fails with KeyError: 'old'" in finding["message"]
    assert "made-core, made-user" in finding["hint"]


def test_a_lock_and_its_image_are_imported_only_when_asked(work, new_tag):
    write_stack(work, ["made-user", "made-gpu"])
    work("lock", "stack.toml")
    assert found(work.json("audit", "stack.toml"), "import-error") == {}
    work("build", "stack.toml", "--load", "-t", tag := new_tag(), "-o", "oci:layout")
    for subject in ("stack.lock.json", tag, "layout"):
        report = work.json("audit", subject, "--imports", status=1)
        assert_names_the_failure(report)
        assert (
            "untried, since it cannot load without a GPU's driver"
            in (found(report, "unknown")["made-gpu"]["message"])
        )


def test_a_stack_is_imported_apart_from_the_network_and_its_files_and_may_waive(work):
    write_stack(work, ["made-user", "made-nosy"], WAIVER + '[[copy]]\nfrom = "secret"\nto = "/"\n')
    errors = found(work.json("audit", "stack.toml", "--imports"), "import-error")
    assert {name: error["severity"] for name, error in errors.items()} == {"made-user": "note"}


def test_requirements_are_not_blamed_for_what_the_container_lacks(work):
    (work.folder / "requirements.txt").write_text("made-user\nmade-config\nmade-video\n")
    report = work.json("audit", "requirements.txt", "--imports", status=1)
    assert_names_the_failure(report)
    untried = found(report, "unknown")
    assert "needs made-parser, which has no wheel" in untried["made-config"]["message"]
    assert "system libraries are not yours" in untried["made-video"]["message"]


def test_an_environment_is_read_only_and_apart_from_the_files_beside_it(work, tmp_path):
    environment = Environment(tmp_path / "project")
    (secret := environment.folder / "secret").write_text("")
    environment.add("made-core", {"made_core.py": "SETTINGS = {}\n"})
    environment.add("made-user", {"made_user.py": USES_NAME})
    writes = "assert not os.access(__file__, os.W_OK)\n"
    environment.add("made-nosy", {"made_nosy.py": LOOKS_AROUND.format([str(secret)]) + writes})
    assert_names_the_failure(work.json("audit", environment, "--imports", status=1))


def test_lock_passes_over_a_set_that_fails_and_moves_only_what_is_involved(work):
    write_stack(work, ["made-user", "made-bystander", "made-gpu"])
    work("lock", "stack.toml")
    assert work.pins()["made-core"] == "2.0"
    report = work.json("lock", "stack.toml", "--imports")
    assert (work.pins()["made-core"], work.pins()["made-bystander"]) == ("1.0", "2.0")
    assert "KeyError: 'old'" in found(report, "passed-over")["made-user"]["message"]
    assert list(found(report, "unknown")) == ["made-gpu"]

    written = work.lock_path.read_text()
    work("lock", "stack.toml")
    assert work.lock_path.read_text() == written


def test_lock_says_why_when_no_set_imports_and_takes_a_waiver(work):
    write_stack(work, ["made-user", "made-core==2.0"])
    assert_names_the_failure(work.json("lock", "stack.toml", "--imports", status=1))
    assert not work.lock_path.exists()
    write_stack(work, ["made-user"], WAIVER)
    work("lock", "stack.toml", "--imports")
    assert work.pins()["made-core"] == "2.0"


def test_what_cannot_be_imported_is_refused(stackpin, index):
    wheel = index.add("alpha")
    (stackpin.folder / wheel).write_bytes(index.files[wheel])
    environment = Environment(stackpin.folder / "a,b")
    environment.add("alpha")
    stackpin.write_stack(["alpha"])
    for arguments, cause in [
        (("audit", wheel), "needs a whole set"),
        (("audit", "a,b"), "a container cannot be given"),
        (("audit", environment.site_packages), "has no bin/python3"),
        (("audit", "stack.toml", "--platform", "linux/arm64"), "cannot be imported on this"),
        (("audit", "stack.toml", "--discard-wheels"), "cannot be discarded"),
        (("lock", "stack.toml", "--no-audit"), "--imports"),
        (("lock", "stack.toml", "--check"), "--imports"),
    ]:
        assert cause in stackpin(*arguments, "--imports", status=2).stderr


@pytest.mark.parametrize("command", ["audit", "lock"])
def test_with_no_engine_nothing_runs(stackpin, index, command):
    stackpin.write_stack(["alpha"])
    result = stackpin(command, "stack.toml", "--imports", env={"PATH": "/absent"}, status=3)
    assert "only in a container" in result.stderr
    assert "leave out --imports" in result.stderr
