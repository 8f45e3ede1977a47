"""add, remove, why, outdated and venv."""

import tomllib

import pytest
from support.cli import run
from support.gpu_code import cuda_library
from support.owners import PYTHON, Owners
from support.projects import add_sdist, write_project

STACK = """\
# The trainer.
name = "demo"
python = "3.13"
base = "bootstrap:trixie"
packages = [
    # What it trains with.
    "alpha[fast]",  # naïve
    'kernels'
]

[target]
gpus = ["A100"]  # for now
"""


@pytest.fixture
def stack(stackpin, index):
    needs = ["Provides-Extra: fast", "Requires-Dist: middle; extra == 'fast'"]
    index.add("alpha", metadata=needs)
    index.add("middle", metadata=["Requires-Dist: leaf<2"])
    index.add("kernels", files={"kernels/ops.so": cuda_library("sm_80")})
    index.add("leaf")
    index.add("beta")
    path = stackpin.folder / "stack.toml"
    path.write_text(STACK)
    stackpin("lock", "stack.toml")
    return path


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_add_and_remove_change_one_line_and_keep_the_other_pins(stackpin, index, stack, ending):
    stack.write_text(STACK, newline=ending)
    before = stackpin.pins()
    index.add("leaf", "1.5")
    stackpin("add", "stack.toml", "Beta >= 1")
    added = STACK.replace("'kernels'\n", "'kernels',\n    \"beta>=1\",\n")
    assert stack.read_bytes().decode() == added.replace("\n", ending)
    assert stackpin.pins() == before | {"beta": "1.0"}
    stackpin("lock", "stack.toml", "--check")

    stackpin("add", "stack.toml", "alpha<2")
    assert '"alpha[fast]<2",  # naïve' in stack.read_text()
    stackpin("remove", "stack.toml", "BETA", "alpha")
    assert stackpin.pins() == {"kernels": "1.0"}
    assert stack.read_text().count("#") == STACK.count("#")


def test_an_edit_that_fails_leaves_both_files(stackpin, index, stack):
    index.add("hopper", files={"hopper/ops.so": cuda_library("sm_90")})
    lock = stackpin.lock_path.read_text()
    stackpin("add", "stack.toml", "beta", "absent", status=1)
    assert "no-kernel" in stackpin("add", "stack.toml", "hopper", status=1).stdout
    stackpin("add", "stack.toml", "beta=1", status=2)
    assert "stackpin why" in stackpin("remove", "stack.toml", "middle", status=2).stderr
    assert "stackpin init" in stackpin("add", "jax-cpu", "beta", status=2).stderr
    assert (stack.read_text(), stackpin.lock_path.read_text()) == (STACK, lock)
    stackpin("add", "stack.toml", "absent", "--no-lock")
    stackpin("lock", "stack.toml", "--check", status=1)


@pytest.mark.usefixtures("stack")
def test_why_and_outdated_tell_what_holds_a_package_back(stackpin, index):
    assert stackpin.json("outdated", "stack.toml")["outdated"] == []
    index.add("leaf", "2.0")
    index.add("middle", "1.1")
    index.add("kernels", "2.0", {"kernels/ops.so": cuda_library("sm_90")})
    holder = {"of": "middle 1.0", "requirement": "leaf<2", "path": ["alpha", "middle"]}

    why = stackpin.json("why", "stack.toml", "Leaf")
    assert why["needed_by"] == why["outdated"][0]["held_by"] == [holder]
    assert "only the lock holds it back" in stackpin("why", "stack.toml", "middle").stdout
    assert "no kernels for A100" in stackpin("why", "stack.toml", "kernels").stdout
    assert "'leaf'" in stackpin("why", "stack.toml", "laef", status=2).stderr

    newer = stackpin.json("outdated", "stack.toml")["outdated"]
    assert [(n["name"], n["newest"], n["verdict"], n["held_by"]) for n in newer] == [
        ("kernels", "2.0", "fails", []),
        ("leaf", "2.0", "fits", [holder]),
        ("middle", "1.1", "fits", []),
    ]


@pytest.mark.usefixtures("stack")
def test_venv_holds_exactly_the_lock(stackpin, index):
    owners = Owners(stackpin, index)
    for packages in (["alpha[fast]", "beta"], ["beta"]):
        stackpin.write_stack(packages, python=PYTHON, base=f"python:{PYTHON}-slim")
        stackpin("lock", "stack.toml")
        index.add("beta", "2.0")
        stackpin("venv", "stack.toml", "my env")
        assert owners.installed(stackpin.folder / "my env") == stackpin.pins()
    script = "import beta; print(beta.VERSION)"
    assert run(stackpin.folder / "my env/bin/python", "-c", script) == "1.0\n"
    assert "no virtual environment" in stackpin("venv", "stack.toml", ".", status=2).stderr


@pytest.mark.parametrize(
    ("before", "added", "after"),
    [
        (["a>=1", "b", "a<2"], "a==3", ["a==3", "b"]),
        (["a>=1", "a<2"], "a", ["a>=1", "a<2"]),
        (["a; os_name == 'nt'"], "a", ["a; os_name == 'nt'", "a"]),
        (["a==1; os_name == 'nt'", "a"], "a==2;os_name=='nt'", ["a==2; os_name == 'nt'", "a"]),
    ],
)
def test_add_replaces_the_entries_of_its_name_and_marker(stackpin, before, added, after):
    stackpin.write_stack(before)
    stackpin("add", "stack.toml", added, "--no-lock")
    assert tomllib.loads((stackpin.folder / "stack.toml").read_text())["packages"] == after


@pytest.mark.parametrize(
    "section",
    [
        "[source.A]\nenv.X = 1\nsystem = [\n'git',\n]\n[source.b]\nenv.Y = 1\n",
        "[source.a.env]\nX = 1\n[source.b]\nenv.Y = 1\n",
        "[source]\na = { env.X = 1 }\nb.env.Y = 1\n",
        "source.a.index = 'https://index.example/simple'\nsource.b.env.Y = 1\n",
    ],
)
def test_remove_takes_the_packages_settings_along(stackpin, section):
    stackpin.write_stack(["a", "b"], section)
    stackpin("remove", "stack.toml", "a", "--no-lock")
    stack = tomllib.loads((stackpin.folder / "stack.toml").read_text())
    assert stack["source"] == {"b": {"env": {"Y": 1}}}


def test_a_stack_within_its_own_project_does_not_drift(stackpin, index):
    index.add("beta")
    write_project(stackpin.folder, "own")
    stackpin.write_stack(["own @ ."], python=PYTHON, base=f"python:{PYTHON}-slim")
    stackpin("add", "stack.toml", "beta")
    stackpin("venv", "stack.toml", "env")
    stackpin("lock", "stack.toml", "--check")


def test_outdated_goes_on_past_a_release_that_is_gone(stackpin, index):
    gone = index.add("gone")
    for name in ("source", "wheel"):
        add_sdist(index, name)
    stackpin.write_stack(["gone", "source", "wheel"])
    stackpin("lock", "stack.toml")
    del index.files[gone]
    add_sdist(index, "source", "2.0")
    index.add("wheel", "2.0")
    report = stackpin.json("outdated", "stack.toml")
    verdicts = {release["name"]: release["verdict"] for release in report["outdated"]}
    assert verdicts == {"source": "unknown", "wheel": "fits"}
    assert [finding["package"] for finding in report["findings"]] == ["gone"]
