"""The README and the guides are followed as a reader would: their files and their commands."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest
import yaml
from support import manual
from support.cli import ROOT, STACKPIN, Stackpin, run
from support.manual import Command, Excerpt
from support.probe import PROBE, driver

GUIDES = {
    path.name: path.read_text()
    for path in manual.PAGES
    if path.name in ("README.md", "eks.md") or path.name.startswith("guide-")
}

# A page's first command that needs the real index or an engine. The default tests stop before it.
ONLINE_FROM = {
    "README.md": "stackpin lock stack.toml",
    "guide-image.md": "stackpin lock stack.toml --as-of 2026-12-15",
}

# What a page shows and another test runs: that test's file, and the texts in it that do so.
RUN_ELSEWHERE = {
    ("README.md", "stackpin audit uv.lock --gpu H100 --driver 550"): (
        "tests/e2e/test_projects.py",
        ['"audit", "uv.lock", "--gpu", "H100", "--driver", "550"'],
    ),
    ("README.md", "scripts/demo"): ("tests/e2e/test_docs.py", ["\ndef test_the_demo("]),
    ("README.md", "scripts/test"): (".ci/run", ["STACKPIN_TEST_ALL=1 scripts/test"]),
    # The stack there is jax-cuda12 unchanged, which is gigabytes.
    ("README.md", "stackpin build stack.toml --load"): (
        "tests/e2e/test_real_jax.py",
        ['pytest.param("jax-cuda12"', 'real("build", stack, "--load"'],
    ),
    ("README.md", "stackpin test jax-cuda12 --device cpu"): (
        "tests/e2e/test_real_jax.py",
        ['pytest.param("jax-cuda12"', '"test", image, "--device", "cpu"'],
    ),
    ("guide-ci.md", "examples/workflows/check.yml"): (
        "tests/e2e/test_workflows.py",
        ['runner.run("check.yml")'],
    ),
    ("guide-ci.md", ".pre-commit-config.yaml"): (
        "tests/e2e/test_workflows.py",
        ['{"id": "stackpin-lock"}, {"id": "stackpin-audit"}', '"pre_commit", "run"'],
    ),
}

# Commands that need a GPU, and that the stand-in driver can answer in a moment.
REHEARSED = re.compile(r"(stackpin-probe|stackpin (doctor|init|audit|cluster judge))(?!.*--burn)")

EXAMPLE_REGISTRY = "registry.example.com"


def is_run(page, command):
    if command.need:
        return command.need == manual.GPU and REHEARSED.match(command.text) is not None
    return (page, command.text) not in RUN_ELSEWHERE


@contextmanager
def removing_new_images(*names):
    def listed():
        filters = (f"--filter=reference={name}" for name in names)
        return set(run("docker", "images", "--format={{.Repository}}:{{.Tag}}", *filters).split())

    before = listed()
    try:
        yield
    finally:
        for image in listed() - before:
            run("docker", "rmi", image)


class Reader:
    """Has one folder, and one shell's variables."""

    def __init__(self, stackpin, scratch, registry=None):
        self.stackpin = stackpin
        self.registry = registry
        self.saved = scratch / "variables"
        (scratch / "bin").mkdir()
        for program in (STACKPIN, PROBE):
            (scratch / "bin" / program.name).symlink_to(program)
        identity = {"NAME": "reader", "EMAIL": "reader@example.org"}
        self.variables = {
            **stackpin.environment,
            **{f"GIT_{who}_{k}": v for who in ("AUTHOR", "COMMITTER") for k, v in identity.items()},
            "PATH": f"{scratch}/bin:{stackpin.environment['PATH']}",
            "STACKPIN_CACHE_DIR": stackpin.cache,
        }

    def follow(self, page, until=None):
        for step in manual.steps(GUIDES[page]):
            if isinstance(step, Excerpt):
                self.compare(step)
            elif not isinstance(step, Command):
                self.write(step)
            elif step.text == until:
                return
            elif is_run(page, step):
                self.type(step)

    def compare(self, excerpt):
        written = self.stackpin.folder / excerpt.name
        whole = written if written.exists() else ROOT / excerpt.name
        assert excerpt.lines_missing_from(whole.read_text()) == []

    def write(self, file):
        (self.stackpin.folder / file.name).write_text(file.text)
        # Even where the commands that use it cannot run, it must be a stack that wants a lock.
        if file.name.endswith(".toml"):
            report = self.stackpin.json("lock", file.name, "--check", status=1)
            assert {finding["code"] for finding in report["findings"]} == {"lock-drift"}

    def type(self, command):
        text = command.text
        if self.registry:
            text = text.replace(EXAMPLE_REGISTRY, self.registry.host)
        script = f"set -a -o pipefail; trap 'env -0 > \"$0\"' EXIT; {text}"
        variables = {**self.variables, **(driver(gpus=2) if command.need else {})}
        result = subprocess.run(
            ["bash", "-c", script, self.saved],
            cwd=self.stackpin.folder,
            env={name: str(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
        session = f"$ {text}\n{result.stdout}\n{result.stderr}"
        assert result.returncode == command.status, session
        assert command.output is None or manual.shows(command.output, result.stdout), session
        if not command.need:
            self.variables = dict(v.split("=", 1) for v in self.saved.read_text().split("\0") if v)


@pytest.mark.parametrize("page", GUIDES)
def test_every_command_is_run_or_marked(page):
    text = GUIDES[page]
    # Commands anywhere but in a fenced block would escape the reader.
    assert manual.indented_code(text) == []
    assert [s for s in manual.code_spans(text) if re.match(r"stackpin(-probe)? ", s)] == []
    commands = [step for step in manual.steps(text) if isinstance(step, Command)]
    for command in commands:
        assert command.need or "needs" not in command.comment, f"not a known mark: {command}"
        assert is_run(page, command) or not command.output, f"nothing checks this: {command}"
    assert any(is_run(page, command) for command in commands)


def test_the_tables_here_are_true_of_the_pages_and_the_tests():
    for page, shown in [*RUN_ELSEWHERE, *ONLINE_FROM.items()]:
        steps = manual.steps(GUIDES[page])
        assert shown in [step.text if isinstance(step, Command) else step.name for step in steps]
    for shown, (path, texts) in RUN_ELSEWHERE.items():
        assert [text for text in texts if text not in (ROOT / path).read_text()] == [], shown


@pytest.mark.parametrize("page", GUIDES)
def test_the_commands_that_need_no_network(page, stackpin, tmp_path):
    Reader(stackpin, tmp_path).follow(page, until=ONLINE_FROM.get(page))


@pytest.mark.heavy
@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize("page", ONLINE_FROM)
def test_the_whole_page(page, real, registry, tmp_path):
    (tmp_path / "work").mkdir()
    stackpin = Stackpin(tmp_path / "work", real.cache, real.environment)
    with removing_new_images("stable", "trainer"):
        Reader(stackpin, tmp_path, registry).follow(page)


@pytest.mark.heavy
@pytest.mark.usefixtures("docker")
def test_the_demo(real, tmp_path):
    (tmp_path / "scripts").mkdir()
    demo = shutil.copy(ROOT / "scripts/demo", tmp_path / "scripts")
    # The suite has run the real setup. This one puts what it built in the same place.
    setup = tmp_path / "scripts/setup"
    setup.write_text(f'#!/bin/sh\nmkdir build && ln -s "{STACKPIN}" "{PROBE}" build/\n')
    setup.chmod(0o755)
    with removing_new_images("jax-cpu", "jax-cuda12"):
        output = run(demo, env={**real.environment, "STACKPIN_CACHE_DIR": str(real.cache)})
    assert re.search(r"(?m)^pass +flax\.train ", output), output
    assert "Done. The image is" in output


def test_the_hooks_that_the_guide_names_exist():
    (config,) = (s for s in manual.steps(GUIDES["guide-ci.md"]) if "pre-commit-config" in s.text)
    (repository,) = yaml.safe_load(config.text)["repos"]
    hooks = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    assert [hook["id"] for hook in repository["hooks"]] == [hook["id"] for hook in hooks]


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```sh\nstackpin lock absent.toml\n```", "absent.toml"),
        ("```sh\nstackpin list  # exits 1\n```", "stackpin list"),
        ("```console\n$ echo one two\none\n```", "one two"),
        ("```console\n$ echo one two\n...\nthree\n```", "one two"),
        ("```\nstackpin list\n```", "neither commands nor a named file"),
        ("```toml\n# stack.toml\nnmae = 'x'\n```", "nmae"),
        ("```yaml\n# from action.yml\nname: another\n```", "another"),
    ],
)
def test_a_page_that_is_wrong_fails(block, complaint, stackpin, tmp_path, monkeypatch):
    monkeypatch.setitem(GUIDES, "wrong.md", block)
    with pytest.raises(AssertionError, match=complaint):
        Reader(stackpin, tmp_path).follow("wrong.md")
