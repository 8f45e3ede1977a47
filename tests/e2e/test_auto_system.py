"""`lock` adds the Debian packages that the wheels need, and other inputs get the line to add."""

import json

import pytest
from support import images
from support.bases import Link, like_python_slim, write_base
from support.gpu_code import library

LOCK = ("lock", "stack.toml")
NO_MIRROR = {"PATH": "/nonexistent"}


def add_importer(index, name, *sonames, version="1.0"):
    extension = library(needs=dict.fromkeys(sonames))
    files = {f"{name}/__init__.py": "from . import _ext\n", f"{name}/_ext.so": extension}
    index.add(name, version, files)


@pytest.fixture(autouse=True)
def wheels(index):
    add_importer(index, "boost", "libgomp.so.1")
    add_importer(index, "vision", "libGL.so.1", "libgthread-2.0.so.0")
    index.add("plain")


def lock(stackpin, packages, more="", *options, env=None, **settings):
    stackpin.write_stack(packages, more, **settings)
    return stackpin.json(*LOCK, *options, env=env)


def added(pins):
    return sorted(pins.get("added_system", {}).get("packages", []))


def missing(stackpin, *subject):
    report = stackpin.json("audit", *subject, "--strict", status=1)
    (finding,) = [f for f in report["findings"] if f["code"] == "missing-library"]
    return finding


def test_it_adds_what_is_needed_and_says_why(stackpin, index):
    index.add("boost", "0.9")
    report = lock(stackpin, ["boost", "vision"])
    assert [(f["code"], f["message"]) for f in report["findings"]] == [
        ("system-added", "boost needs libgomp.so.1, so the base gets Debian's libgomp1"),
        (
            "system-added",
            "vision needs libGL.so.1, libgthread-2.0.so.0, "
            "so the base gets Debian's libgl1, libglib2.0-0t64",
        ),
    ]
    pins = stackpin.lock()
    assert stackpin.pins()["boost"] == "1.0"
    assert pins["added_system"]["packages"]["libgomp1"] == {"boost": ["libgomp.so.1"]}
    assert {"libgomp1", "libgl1", "libx11-6"} <= pins["system"].keys()
    assert pins["stack"]["system"] == []
    assert stackpin.json("audit", "stack.lock.json", "--strict", env=NO_MIRROR)["findings"] == []
    stackpin(*LOCK, "--check")


@pytest.mark.parametrize("options", [(), ("--no-audit",), ("-P", "plain")])
def test_locking_again_keeps_the_pins_and_asks_no_mirror(stackpin, index, tmp_path, options):
    lock(stackpin, ["boost", "plain"])
    first = stackpin.lock()
    index.add("plain", "2.0")
    stackpin(*LOCK, *options, env={"STANDIN_LOG": tmp_path / "asked"})
    assert not (tmp_path / "asked").exists()
    for key in ("system", "added_system") if options else first:
        assert stackpin.lock()[key] == first[key]


def test_new_versions_of_the_system_keep_the_additions(stackpin):
    lock(stackpin, ["boost"])
    for libc, options in [("2.41-2", ()), ("2.41-3", ("--no-audit",))]:
        stackpin(*LOCK, "--upgrade-system", *options, env={"STANDIN_LIBC": libc})
        assert (stackpin.lock()["system"]["libc6"], added(stackpin.lock())) == (libc, ["libgomp1"])


def test_packages_go_when_nothing_needs_them(stackpin):
    lock(stackpin, ["plain"])
    bare = stackpin.lock_path.read_bytes()
    lock(stackpin, ["plain", "boost", "vision"])
    lock(stackpin, ["plain", "boost"])
    assert added(stackpin.lock()) == ["libgomp1"]
    assert "libx11-6" not in stackpin.lock()["system"]
    lock(stackpin, ["plain"], env={"STANDIN_LIBC": "2.41-9"})
    assert stackpin.lock_path.read_bytes() == bare


def test_nothing_is_added_for_a_waived_finding_or_a_listed_package(stackpin):
    lock(stackpin, ["boost"])
    lock(stackpin, ["boost"], '[[waive]]\ncode = "missing-library"\nreason = "unused"\n')
    assert "libgomp1" not in stackpin.lock()["system"]
    assert lock(stackpin, ["boost"], system=["libgomp1"])["findings"] == []
    assert added(stackpin.lock()) == []


def test_an_unlisted_library_is_added_only_if_debian_has_its_package(stackpin, index):
    add_importer(index, "rare", "libsnappy.so.1", "libnowhere.so.7")
    stackpin.write_stack(["rare"])
    report = stackpin.json(*LOCK, status=1)
    (finding,) = [f for f in report["findings"] if f["code"] == "missing-library"]
    assert "libsnappy" not in finding["message"]
    assert "add to `system` the package that has libnowhere.so.7" in finding["hint"]


def test_it_can_be_turned_off(stackpin):
    lock(stackpin, ["boost"])
    stackpin.write_stack(["boost"], auto_system=False)
    assert "auto_system: was true, is now false" in stackpin(*LOCK, "--check", status=1).stdout
    assert 'system = ["libgomp1"]' in stackpin(*LOCK, status=1).stderr
    stackpin(*LOCK, "--no-audit")
    assert "libgomp1" not in stackpin.lock()["system"]
    assert 'add system = ["libgomp1"] to the stack file' in missing(stackpin, "stack.toml")["hint"]


def test_the_image_and_every_export_have_them(stackpin, tmp_path):
    lock(stackpin, ["plain"])
    stackpin.lock_path.rename(stackpin.folder / "before.lock.json")
    lock(stackpin, ["boost"])
    assert stackpin.json("build", "stack.toml", "--frozen", "-o", "oci:image")["findings"] == []
    images.unpack(stackpin.folder / "image", tmp_path / "root")
    assert "Package: libgomp1\n" in (tmp_path / "root/var/lib/dpkg/status").read_text()
    stackpin("dockerfile", "stack.toml", "-o", "context")
    assert "debian-13 libgomp1" in (stackpin.folder / "context/Dockerfile").read_text()
    assert (
        "pkg:deb/debian/libgomp1" in stackpin("export", "stack.toml", "--format=cyclonedx").stdout
    )
    assert "libgomp1" in stackpin("diff", "before.lock.json", "stack.lock.json").stdout


def test_a_lock_cannot_put_a_command_in_a_dockerfile(stackpin):
    lock(stackpin, ["boost"])
    stackpin.lock_path.write_text(stackpin.lock_path.read_text().replace("libgomp1", "a; b"))
    refusal = stackpin("audit", "stack.lock.json", status=2).stderr
    assert "the Debian package a; b is malformed" in refusal


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ('packages = ["plain"]', ["libgomp1"]),
        ('packages = ["plain"]\nauto_system = false', ["libgomp1"]),
        ('packages = ["vision"]', ["libgl1", "libglib2.0-0t64", "libgomp1"]),
    ],
)
def test_an_application_has_its_parents_additions_and_its_own(stackpin, settings, expected):
    lock(stackpin, ["boost"])
    (stackpin.folder / "app.toml").write_text(f'name = "app"\nextends = "stack.toml"\n{settings}')
    stackpin("lock", "app.toml")
    first = (stackpin.folder / "app.lock.json").read_text()
    assert added(json.loads(first)) == expected
    stackpin("lock", "app.toml", env={"STANDIN_LIBC": "2.41-9"})
    assert (stackpin.folder / "app.lock.json").read_text() == first


def test_an_application_inherits_the_setting(stackpin):
    lock(stackpin, ["plain"], auto_system=False)
    (stackpin.folder / "app.toml").write_text('name = "app"\nextends = "stack.toml"\n')
    stackpin("lock", "app.toml")
    pins = json.loads((stackpin.folder / "app.lock.json").read_text())
    assert pins["stack"]["auto_system"] is False


def test_cells_have_their_own_additions_and_share_the_mirrors_answer(stackpin, tmp_path):
    cells = [("boost", "plain", True), ("boost", "", True), ("plain", "", False)]
    matrix = "".join(
        f'[[matrix]]\na = ["{a}"]\nb = ["{b or a}"]\nauto = [{json.dumps(auto)}]\n'
        for a, b, auto in cells
    )
    log = {"STANDIN_LOG": tmp_path / "asked"}
    lock(stackpin, ["{matrix.a}", "{matrix.b}"], matrix, env=log, auto_system="{matrix.auto}")
    found = sorted(added(cell) for cell in stackpin.lock()["cells"].values())
    assert found == [[], ["libgomp1"], ["libgomp1"]]
    assert len((tmp_path / "asked").read_text().splitlines()) == 2
    stackpin(*LOCK, "--check")


def test_other_inputs_are_told_what_to_install(stackpin, tmp_path):
    (stackpin.folder / "requirements.txt").write_text("vision\n")
    line = "`apt-get install --no-install-recommends libgl1 libglib2.0-0`"
    assert line in missing(stackpin, "requirements.txt")["hint"]
    status = "Package: apt\nStatus: install ok installed\nVersion: 3\n"
    write_base(tmp_path / "base", {**like_python_slim(), "var/lib/dpkg/status": status})
    lock(stackpin, ["boost"], "", "--no-audit", base=f"oci:{tmp_path}/base")
    assert 'system = ["libgomp1"]' in missing(stackpin, "stack.toml")["hint"]


def test_the_tools_of_a_base_image_are_read(stackpin, tmp_path):
    files = {
        "usr/bin/gcc": Link("gcc-14"),
        "usr/bin/gcc-14": "",
        "usr/bin/g++": Link("gone"),
        "usr/include/stdlib.h": "",
        "usr/local/include/python3.13/Python.h": "",
        "opt/cuda/bin/ptxas": "",
    }
    settings = {"Env": ["CUDA_HOME=/opt/cuda"]}
    write_base(tmp_path / "base", {**like_python_slim(), **files}, settings=settings)
    lock(stackpin, ["plain"], base=f"oci:{tmp_path}/base")
    assert stackpin.lock()["base"]["tools"] == ["Python.h", "gcc", "ptxas"]


def test_of_builds_for_several_versions_the_suites_own_is_served(stackpin, index):
    source = """import ctypes
for n in (2, 1):
    try:
        ctypes.CDLL(f"{__path__[0]}/libz{n}.so")
        break
    except OSError:
        pass
else:
    raise ImportError
"""
    files = {f"codec/libz{n}.so": library(needs={f"libsnappy.so.{n}": None}) for n in (1, 2)}
    index.add("codec", files={"codec/__init__.py": source, **files})
    assert [f["code"] for f in lock(stackpin, ["codec"])["findings"]] == ["system-added"]
    assert added(json.loads(stackpin.lock_path.read_text())) == ["libsnappy1"]


@pytest.mark.parametrize(
    ("name", "call", "expected"),
    [
        ("solver", "ctypes.util.find_library('gomp')", ["libgomp1"]),
        ("pygomp", "def later(): ctypes.util.find_library('gomp')", ["libgomp1"]),
        ("solver", "def later(): ctypes.util.find_library('gomp')", []),
        ("solver", "ctypes.util.find_library('c')", []),
    ],
)
def test_a_library_that_ctypes_looks_for_is_added(stackpin, index, name, call, expected):
    index.add(name, files={f"{name}/__init__.py": f"import ctypes.util\n{call}\n"})
    lock(stackpin, [name])
    assert added(json.loads(stackpin.lock_path.read_text())) == expected


def test_a_variable_of_the_image_may_choose_what_is_imported(stackpin, index):
    source = "import os\nif os.getenv('BACKEND', 'tf') == 'tf':\n    import absent\n"
    index.add("layers", files={"layers/__init__.py": source})
    assert lock(stackpin, ["layers"], '[image]\nenv = { BACKEND = "jax" }\n')["findings"] == []
    stackpin.write_stack(["layers"])
    assert "imports absent" in stackpin(*LOCK, status=1).stdout


def test_a_second_stack_does_not_list_debians_packages_again(stackpin, tmp_path):
    variables = {"STANDIN_LOG": (log := tmp_path / "log")}
    for options, listings in [((), 1), ((), 1), (("--upgrade-system",), 2)]:
        stackpin.lock_path.unlink(missing_ok=True)
        stackpin.write_stack([], name=f"stack-{listings}")
        stackpin("lock", "stack.toml", *options, env=variables)
        assert len(log.read_text().splitlines()) == listings
