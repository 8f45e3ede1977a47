import pytest
from support.cli import ROOT

SHIPPED = sorted(path.stem for path in (ROOT / "stacks").glob("*.toml"))


def test_list_shows_the_shipped_stacks(stackpin):
    stacks = {stack["name"]: stack for stack in stackpin.json("list")["stacks"]}
    assert sorted(stacks) == SHIPPED
    assert stacks["jax-cuda12"]["gpus"] == ["A100", "H100"]


def test_init_starts_from_a_shipped_stack_and_its_pins(stackpin):
    stackpin("init", "jax-cuda12")
    stackpin("lock", "stack.toml", "--check")
    assert "exists already" in stackpin("init", status=2).stderr
    assert "jax-cuda12-plugin" in stackpin.pins()
    stackpin("init", "--force")
    assert "jax-cuda12-plugin" not in stackpin.pins()


def test_init_reads_a_requirements_file_from_powershell(stackpin, index):
    index.add("alpha")
    index.add("beta")
    (stackpin.folder / "more.txt").write_text('beta ; os_name == "posix"\n-r requirements.txt\n')
    (stackpin.folder / "requirements.txt").write_text(
        "# pins\r\n-i https://u:secret@h/\r\n"
        "Alpha==1.0 \\\r\n  --hash=sha256:0  # why\r\n-r more.txt\r\n",
        encoding="utf-16",
    )
    warnings = stackpin("init", "requirements.txt").stderr
    assert "requirements.txt:2: left out -i;" in warnings
    assert "secret" not in warnings
    stackpin("lock", "stack.toml")
    assert stackpin.pins() == {"alpha": "1.0", "beta": "1.0"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "no command was given"),
        (["biuld", "jax-cpu"], "did you mean 'build'?"),
        (["build", "jax-cpu", "--laod"], "did you mean '--load'?"),
        (["build"], "STACK is required"),
        (["build", "jax-cup"], "did you mean 'jax-cpu'?"),
        (["build", "jax-cpu", "-o", "image.tar"], "tar:FILE"),
        (["build", "jax-cpu", "-t", "Upper"], "not an image name"),
        (["build", "jax-cpu", "-j", "0"], "not a number from 1"),
        (["lock", "stack.lock.json"], "did you mean 'stack.toml'?"),
        (["lock", "jax-cpu", "--check", "--upgrade"], "--check is offline"),
        (["lock", "jax-cpu", "--as-of", "2025-02-30"], "is not a date"),
        (["lock", "jax-cpu", "--as-of", "2025-257-01"], "is not a date"),
        (["audit", "a" * 300], "is too long"),
        (["lock", "jax-cpu", "-P", "jaxlbi"], "did you mean 'jaxlib'?"),
        (["init", "jax-cuda"], "did you mean 'jax-cuda12'?"),
        (["build", "jax-cpu", "--engine", "dokcer"], "did you mean 'docker'?"),
        (["audit", "absent.txt"], "absent.txt does not exist"),
        (["audit", "."], "holds no installed Python packages"),
        (["audit", "jax-cpu", "--driver", "12.4"], "is a CUDA version"),
        (["doctor", "jax-cuda"], "did you mean 'jax-cuda12'?"),
        (["doctor", "--burn", "soon"], "'soon' is not a duration"),
        (["test"], "either an image or --env"),
        (["test", "x", "--device", "gpus"], "did you mean 'gpu'?"),
    ],
)
def test_bad_usage_exits_2_with_a_way_out(stackpin, arguments, expected):
    result = stackpin(*arguments, status=2)
    assert expected in result.stderr
    assert result.stdout == ""
    assert expected in " ".join(stackpin.json(*arguments, status=2)["error"].values())


def test_a_wrong_key_gives_file_line_and_spelling(stackpin):
    stackpin.write_stack([], '[target]\ngpu = ["H100"]\n')
    assert stackpin("lock", "stack.toml", status=2).stderr == (
        "error: stack.toml:6: unknown key 'gpu' under [target]\nhint: did you mean 'gpus'?\n"
    )


def test_a_result_that_cannot_be_written_is_not_success(stackpin):
    with open("/dev/full", "w") as full:
        assert "No space left" in stackpin("list", status=3, stdout=full).stderr
