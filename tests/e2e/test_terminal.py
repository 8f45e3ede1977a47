"""What people see at a terminal: width, colour, help and completion."""

import fcntl
import os
import pty
import re
import shlex
import struct
import termios

import pytest
from conftest import require
from support.cli import STACKPIN, run

GPUS = ["V100", "T4", "A100", "L40S", "H100", "H200", "B200", "RTX 5090", "RTX 3090", "A10G"]
AUDIT = ["audit", "jax-cuda13", "--driver", "535", *(f"--gpu={gpu}" for gpu in GPUS)]


def on_terminal(stackpin, *arguments, columns=80, **variables):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("HHHH", 24, columns, 0, 0))
    process = stackpin.start(
        *arguments, stdout=theirs, stderr=theirs, env={"TERM": "xterm", **variables}
    )
    os.close(theirs)
    shown = b""
    # The read fails once the program has closed its end.
    with open(ours, "rb", buffering=0) as screen, pytest.raises(OSError, match="Input/output"):  # noqa: PT012
        while True:
            shown += screen.read(4096)
    process.wait()
    return shown.decode().replace("\r\n", "\n")


def commands(stackpin):
    return re.findall(r"^  ([a-z]+)  ", stackpin("--help").stdout, re.MULTILINE)


@pytest.mark.parametrize(
    "arguments",
    [AUDIT, ["list"], ["doctor"], ["diff", "jax-cuda12", "jax-cuda13"], ["matrix", "fbgemm-build"]],
    ids=lambda arguments: arguments[0],
)
def test_output_fits_the_terminal_and_loses_no_word(stackpin, arguments):
    shown = on_terminal(stackpin, *arguments, "-q", NO_COLOR="1")
    assert "\x1b" not in shown
    assert [line for line in shown.splitlines() if len(line) > 80 and " " in line.strip()] == []
    wide = on_terminal(stackpin, *arguments, "-q", NO_COLOR="1", columns=5000)
    assert set(re.findall(r"[a-zA-Z]\S*", shown)) == set(re.findall(r"[a-zA-Z]\S*", wide))


def test_a_pipe_gets_whole_lines_and_no_colour(stackpin):
    piped = stackpin(*AUDIT, status=1, env={"TERM": "xterm"}).stdout
    assert "\x1b" not in piped
    assert max(map(len, piped.splitlines())) > 100
    narrow = stackpin(*AUDIT, status=1, env={"COLUMNS": "70"}).stdout
    assert max(map(len, narrow.splitlines())) <= 70
    assert narrow.count("PACKAGE") > piped.count("PACKAGE") == 1


def test_errors_are_coloured_unless_the_terminal_is_dumb(stackpin):
    assert "\x1b[1;31merror[no-kernel]:\x1b[0m" in on_terminal(stackpin, *AUDIT)
    assert "\x1b" not in on_terminal(stackpin, *AUDIT, TERM="dumb")


@pytest.mark.parametrize("arguments", [["export", "jax-cpu"], ["list", "--json"]])
def test_what_programs_read_is_never_wrapped(stackpin, arguments):
    assert on_terminal(stackpin, *arguments, "-q", columns=40) == stackpin(*arguments).stdout


def test_each_command_has_help_that_fits_and_an_example_of_its_own_flags(stackpin):
    assert re.fullmatch(r"stackpin \d+\.\d+\.\d+\n", stackpin("--version").stdout)
    names = commands(stackpin)
    assert stackpin("help", "lock").stdout == stackpin("lock", "--help").stdout
    assert {"lock", "cluster", "completions"} <= set(names)
    for name in names:
        text = stackpin(name, "--help").stdout
        assert max(map(len, text.splitlines())) <= 80
        usage, example = text.split(f"Example:\n  stackpin {name}")
        for flag in re.findall(r" (--?[a-z][a-z-]*)", example.split(" -- ")[0]):
            assert flag in usage


def complete_in_bash(script, line):
    words = line.split(" ")
    program = f"""source {script}; COMP_WORDS=({shlex.join(words)}); COMP_CWORD={len(words) - 1}
        _stackpin stackpin {shlex.quote(words[-1])}; printf '%s\\n' "${{COMPREPLY[@]}}" """
    return ["bash", "-c", program]


def complete_in_zsh(script, line):
    """The two functions that only work at a prompt print what they are given."""
    words = line.split(" ")
    program = f"""compdef() {{ :; }}; _describe() {{ print -l -- ${{${{(P)2}}%%:*}}; }}
        _files() {{ print -l -- ${{words[CURRENT]}}*(N); }}
        source {script}; words=({shlex.join(words)}); CURRENT={len(words)}; _stackpin"""
    return ["zsh", "-fc", program]


def complete_in_fish(script, line):
    return ["fish", "--no-config", "-c", f"source {script}; complete -C {shlex.quote(line)}"]


@pytest.mark.parametrize(
    ("shell", "complete"),
    [("bash", complete_in_bash), ("zsh", complete_in_zsh), ("fish", complete_in_fish)],
)
def test_shells_complete_commands_flags_choices_and_files(stackpin, tmp_path, shell, complete):
    require(shell, "--version")
    script = tmp_path / "completion"
    script.write_text(stackpin("completions", shell).stdout)
    (stackpin.folder / "jax-cute.toml").touch()
    variables = {"PATH": f"{STACKPIN.parent}:/usr/bin:/bin", "HOME": tmp_path / "home"}
    for line, expected in {
        "stackpin do": {"dockerfile", "doctor"},
        "stackpin -q build --lo": {"--load"},
        "stackpin test --device ": {"auto", "cpu", "gpu"},
        "stackpin lock --as-of 2026-01-01 jax-cu": {"jax-cuda12", "jax-cuda13", "jax-cute.toml"},
        "stackpin cluster j": {"judge"},
        "stackpin cluster judge j": {"jax-cute.toml"},
    }.items():
        shown = run(*complete(script, line), cwd=stackpin.folder, env=variables)
        assert {row.split("\t")[0] for row in shown.splitlines() if row} == expected, line


def test_a_long_step_says_that_it_is_still_at_work(stackpin):
    stackpin.write_stack([])
    stackpin("lock", "stack.toml")
    result = stackpin("build", "stack.toml", env={"STANDIN_SECONDS": 7})
    assert "  bootstrapping: " in result.stderr
    assert " s so far\n" in result.stderr
