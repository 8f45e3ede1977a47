"""How far pins may move, and where requirements come from."""

import pytest
from support.index import Index
from support.wheels import make_wheel

PYPROJECT = """
[project]
name = "My_App"
dependencies = ["alpha<2"]

[project.optional-dependencies]
gpu = ["beta"]
all = ["my-app[gpu]", "my-app[all]", "my-app[windows]; sys_platform == 'win32'"]
windows = ["absent"]

[dependency-groups]
lint = ["gamma"]
dev = [{ include-group = "lint" }]
"""


@pytest.fixture(autouse=True)
def packages(index):
    for name in ("alpha", "beta", "gamma"):
        index.add(name, "1.0")
    index.add("alpha", "2.0", metadata=["Requires-Dist: beta"])


def write(stackpin, files):
    for path, text in files.items():
        (stackpin.folder / path).parent.mkdir(exist_ok=True)
        (stackpin.folder / path).write_text(text)


def built(stackpin, *options):
    report = stackpin.json("build", "stack.toml", *options)
    return {package["name"]: package["version"] for package in report["packages"]}["alpha"]


def test_one_stack_builds_pinned_stable_and_nightly(stackpin, index):
    with Index() as nightlies:
        nightlies.add("alpha", "4.0.dev20260101")
        stackpin.write_stack(["alpha"], nightly_index=nightlies.url, tag="rev1")
        stackpin("build", "stack.toml", "--mode=pinned", status=1)
        stackpin("lock", "stack.toml")
        locked = stackpin.lock_path.read_bytes()
        index.add("alpha", "3.0")
        index.add("alpha", "3.1rc1")
        assert built(stackpin) == built(stackpin, "--mode=pinned") == "2.0"
        assert built(stackpin, "--mode=stable") == "3.0"
        assert built(stackpin, "--mode=nightly") == "4.0.dev20260101"
        assert stackpin.lock_path.read_bytes() == locked
        assert stackpin.json("build", "stack.toml")["tag"] == "rev1"
        assert "tag" not in stackpin.json("build", "stack.toml", "--mode=stable")
    stackpin("build", "stack.toml", "--mode=stable", "--frozen", status=2)
    assert "`extends`" in stackpin("build", "stack.toml", "--mode=stable_stack", status=2).stderr


def test_a_mode_in_the_file_moves_the_lock_but_frozen_holds_it(stackpin, index):
    stackpin.write_stack(["alpha"], mode="nightly")
    stackpin("lock", "stack.toml")
    index.add("alpha", "3.1rc1")
    assert (built(stackpin, "--frozen"), built(stackpin)) == ("2.0", "3.1rc1")
    assert "alpha 2.0 -> 3.1rc1" in stackpin("lock", "stack.toml").stdout


def test_requirements_files_bring_includes_constraints_indexes_and_wheels(stackpin, index):
    index.add("beta", "2.0")
    wheel, content = make_wheel("local")
    with Index() as other:
        other.add("delta")
        files = {
            "deps/main.txt": f"--extra-index-url {other.url}\n-r more.txt\n-c ../limits.txt\n",
            "deps/more.txt": f"alpha\ndelta  # from the other index\n./{wheel}\n",
            "limits.txt": "beta<2\ngamma==1.0\n",
        }
        write(stackpin, files)
        (stackpin.folder / "deps" / wheel).write_bytes(content)
        stackpin.write_stack([], requirements=["deps/main.txt"])
        stackpin("lock", "stack.toml")
        assert stackpin.pins() == {"alpha": "2.0", "beta": "1.0", "delta": "1.0", "local": "1.0"}
        stackpin("init", "deps/main.txt", "-o", "copy.toml")
        assert (
            stackpin.json("lock", "copy.toml")["packages"]
            == stackpin.json("lock", "stack.toml")["packages"]
        )
    write(stackpin, {"limits.txt": "beta<3\n"})
    assert "constraints: added beta<3" in stackpin("lock", "stack.toml", "--check", status=1).stdout
    write(stackpin, {"limits.txt": "\nbeta=3\n"})
    assert "limits.txt:2: " in stackpin("lock", "stack.toml", status=2).stderr


@pytest.mark.parametrize(
    ("extras", "names"),
    [("", {"alpha"}), ("[all]", {"alpha", "beta"}), ("[dev]", {"alpha", "gamma"})],
)
def test_a_pyproject_gives_its_dependencies_extras_and_groups(stackpin, extras, names):
    write(stackpin, {"pyproject.toml": PYPROJECT})
    stackpin.write_stack([], requirements=[f"pyproject.toml{extras}"])
    stackpin("lock", "stack.toml")
    assert stackpin.pins() == dict.fromkeys(names, "1.0")
    audited = stackpin.json("audit", f"pyproject.toml{extras}")["packages"]
    assert {package["name"] for package in audited} == names


@pytest.mark.parametrize(
    ("text", "extras", "message"),
    [
        (PYPROJECT, "[gpus]", "did you mean 'gpu'?"),
        ('[project]\ndynamic = ["dependencies"]\n', "", "dynamic"),
    ],
)
def test_what_a_pyproject_does_not_say_is_not_guessed(stackpin, text, extras, message):
    write(stackpin, {"pyproject.toml": text})
    assert message in stackpin("init", f"pyproject.toml{extras}", status=2).stderr


def test_an_editable_project_is_named_by_its_pyproject(stackpin):
    write(stackpin, {"app/pyproject.toml": PYPROJECT, "app/requirements.txt": "-e .[gpu]\n"})
    stackpin("init", "app/requirements.txt")
    assert '"my-app[gpu] @ ./app"' in (stackpin.folder / "stack.toml").read_text()


def test_a_shipped_name_does_not_take_the_lock_of_your_own_file(stackpin):
    stackpin("init", "jax-cpu", "-o", "jax-cpu.toml")
    stackpin("lock", "jax-cpu", "--check")
    write(stackpin, {"jax-cpu.toml": "# Mine.\n"})
    assert "did you mean 'jax-cpu.toml'?" in stackpin("lock", "jax-cpu", status=2).stderr
