"""The Action, the example workflows and the pre-commit hooks: linted, and then run."""

import json
import os
import shutil
import subprocess
import sys
import threading
import uuid
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml
from conftest import conda_programs, require
from support.annotations import commands_in
from support.cli import ROOT, STACKPIN, Stackpin, run
from support.environments import docker_with_a_gpu
from support.gpu_code import cuda_library
from support.locks import make_lock, moves
from support.owners import Owners
from support.projects import commit
from support.runner import PLACEHOLDER, Runner

WORKFLOWS = sorted((ROOT / "examples/workflows").glob("*.yml"))

# Stands in for GitHub's client, and keeps the pull request's text.
GH = """#!/bin/bash
case $2 in
  list) [[ -e $PULL_REQUEST ]] && echo 1 || echo 0 ;;
  *) { echo "$2"; cat "${!#}"; } > "$PULL_REQUEST" ;;
esac
"""


@pytest.fixture(scope="module")
def actionlint():
    require("shellcheck", "--version")
    return conda_programs("actionlint=1.7.12") / "actionlint"


@pytest.fixture(scope="module")
def base(real, docker, new_tag):
    """It stays in the engine, so that no later image has to load it."""
    real("build", "jax-cpu", "--base-only", "-o", "tar:base.tar", "--load", "-t", new_tag())
    return f"tar:{real.folder}/base.tar"


@pytest.fixture
def project(real, index, tmp_path):
    """Has this machine's engine and the lasting cache, and the loopback index before the real."""
    (tmp_path / "project").mkdir()
    environment = {**real.environment, "UV_INDEX": index.url, "UV_NO_CACHE": "1"}
    return Stackpin(tmp_path / "project", real.cache, environment)


def runner_for(stackpin, tmp_path, more=None, **options):
    environment = {**stackpin.environment, "STACKPIN_CACHE_DIR": stackpin.cache, **(more or {})}
    return Runner(tmp_path, stackpin.folder, environment, **options)


def remove_images(*names):
    subprocess.run(["docker", "rmi", *names], capture_output=True, check=False)


def test_actionlint_passes_on_the_workflows_and_the_action(actionlint, tmp_path):
    run(actionlint, *WORKFLOWS)

    # It checks the inputs only of a local action, and the steps only of a workflow.
    folder = tmp_path / ".github/workflows"
    folder.mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path)
    for path in WORKFLOWS:
        (folder / path.name).write_text(path.read_text().replace(PLACEHOLDER, "./"))
    action = yaml.safe_load((ROOT / "action.yml").read_text())
    steps = {
        "on": {
            "workflow_call": {"inputs": {name: {"type": "string"} for name in action["inputs"]}}
        },
        "jobs": {"action": {"runs-on": "ubuntu-24.04", "steps": action["runs"]["steps"]}},
    }
    (folder / "steps.yml").write_text(yaml.safe_dump(steps))
    commit(tmp_path)
    run(actionlint, cwd=tmp_path)


def lock_with_uv(stackpin, index):
    index.add("kernels", "1.0", {"kernels/ops.so": cuda_library("sm_80")})
    owners = Owners(stackpin, index)
    owners.write('[project]\nname = "app"\nversion = "1"\ndependencies = ["kernels"]\n')
    owners.uv("lock")


def test_the_check_on_a_pull_request(stackpin, index, tmp_path):
    def check(base):
        commit(stackpin.folder)
        event = {"pull_request": {"base": {"sha": base}}}
        runner = runner_for(stackpin, tmp_path, github={"event": event})
        passed = runner.run("check.yml")
        errors = [place for level, place, _ in commands_in(runner.log) if level == "error"]
        assert passed == (errors == []), runner.log
        return [(place["title"], place["file"]) for place in errors], runner.summary

    index.add("kernels", "1.0", {"kernels/ops.so": cuda_library("sm_80 sm_90")})
    stackpin.write_stack(["kernels"], '[target]\ngpus = ["H100"]\n')
    unlocked = commit(stackpin.folder)
    stackpin("lock", "stack.toml")
    errors, summary = check(unlocked)
    assert errors == []
    assert "in a lock that is new" in summary

    locked = run("git", "-C", stackpin.folder, "rev-parse", "HEAD").strip()
    stackpin.write_stack(["kernels>=2"], '[target]\ngpus = ["H100"]\n')
    assert set(check(locked)[0]) == {("lock-drift", "stack.toml")}

    index.add("kernels", "2.0", {"kernels/ops.so": cuda_library("sm_90 sm_100")})
    stackpin("lock", "stack.toml")
    errors, summary = check(locked)
    assert errors == [("gpu-lost", "stack.toml")]
    assert "| kernels | wheel | 1.0 | 2.0 |" in summary


def test_the_action_takes_another_tools_lock(stackpin, index, tmp_path):
    def passes(**inputs):
        steps = [{"uses": "actions/checkout@v5"}, {"uses": PLACEHOLDER, "with": inputs}]
        return not runner_for(stackpin, tmp_path).run_job(steps, {}, {})["failed"]

    lock_with_uv(stackpin, index)
    commit(stackpin.folder)
    assert passes(stack="uv.lock", gpus="A100")
    assert not passes(stack="uv.lock", gpus="A100,H100")


def test_the_action_takes_a_package_and_then_compiles_nothing(stackpin, index, tmp_path):
    def passes(package):
        runner = runner_for(stackpin, tmp_path)
        steps = [
            {"uses": "actions/checkout@v5"},
            {"uses": PLACEHOLDER, "with": {"package": package, "stack": "stack.toml"}},
            {"run": 'test ! -e "$RUNNER_TEMP/action/packed"; cat "$(which stackpin).mark"'},
        ]
        failed = runner.run_job(steps, {}, {})["failed"]
        return not failed, runner.log

    (tmp_path / "top/bin").mkdir(parents=True)
    (tmp_path / "top/bin/stackpin").symlink_to(STACKPIN)
    (tmp_path / "top/bin/stackpin.mark").write_text("from the package")
    run("tar", "-czf", stackpin.folder / "my package.tar.gz", "-C", tmp_path, "top")
    run("tar", "-czf", stackpin.folder / "other.tar.gz", "-C", tmp_path, "top/bin/stackpin.mark")
    index.add("alpha")
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml")
    commit(stackpin.folder)

    handler = partial(SimpleHTTPRequestHandler, directory=stackpin.folder)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        for package, expected, text in [
            ("my package.tar.gz", True, "from the package"),
            (f"{address}/my%20package.tar.gz?signed=1", True, "from the package"),
            (f"{address}/absent.tar.gz", False, "404"),
            ("absent.whl", False, "absent.whl is not a file"),
            ("stack.toml", False, "is not a .tar.gz, .whl or .deb"),
            ("other.tar.gz", False, "has no bin/stackpin"),
        ]:
            passed, log = passes(package)
            assert (passed, text in log) == (expected, True), log
        server.shutdown()


def test_the_weekly_upgrade_proposes_what_passes_and_bisects_what_fails(
    project, base, index, tmp_path, request
):
    request.addfinalizer(lambda: remove_images("upgraded-stack"))
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/gh").write_text(GH)
    (tmp_path / "bin/gh").chmod(0o755)
    pull_request = tmp_path / "pull-request"
    more = {"PATH": f"{tmp_path}/bin:{project.environment['PATH']}", "PULL_REQUEST": pull_request}
    for name in ("alpha", "beta"):
        index.add(name)
    make_lock(project, "first", ["alpha", "beta"], base=base)
    commit(project.folder)

    runner = runner_for(project, tmp_path, more)
    assert runner.run("upgrade.yml"), runner.log
    assert not pull_request.exists()

    index.add("alpha", "2.0")
    assert runner.run("upgrade.yml"), runner.log
    assert pull_request.read_text().startswith("create\n")
    assert "| alpha | wheel | 1.0 | 2.0 |" in pull_request.read_text()
    (pushed,) = project.json("diff", "main:stack.toml", "stackpin-upgrade:stack.toml")[
        "comparisons"
    ]
    assert moves(pushed["pins"]) == {"alpha": ("1.0", "2.0")}

    pull_request.unlink()
    remove_images("upgraded-stack")
    index.add("beta", "2.0", {"beta.py": "raise RuntimeError"})
    assert not runner.run("upgrade.yml")
    assert "this change breaks it:\n  beta 1.0 -> 2.0\n" in runner.summary, runner.log
    assert not pull_request.exists()


def test_the_matrix_is_built_tested_and_pushed(project, base, index, registry, tmp_path, request):
    name = f"stackpin-test-{uuid.uuid4().hex}"
    for version in ("1.0", "2.0"):
        index.add("alpha", version)
    project.write_stack(
        ["alpha=={matrix.alpha}"], '[matrix]\nalpha = ["1.0", "2.0"]\n', name=name, base=base
    )
    project("lock", "stack.toml")
    listed = json.loads(project("matrix", "stack.toml", "--format=github").stdout)
    cells = [entry["cell"] for entry in listed["include"]]
    request.addfinalizer(lambda: remove_images(*(f"{name}:{cell}" for cell in cells)))
    commit(project.folder)

    more = {"DOCKER_CONFIG": tmp_path / "docker"}
    runner = runner_for(project, tmp_path, more, variables={"REGISTRY": registry.host})
    assert runner.run("matrix.yml"), runner.log
    tags = registry.tags("team/trainer")
    assert sorted(tags) == sorted(cells)
    assert len(set(tags.values())) == 2
    assert runner.summary.count("### stackpin test stack.toml: OK") == 2


def test_an_image_is_built_once_tested_on_a_gpu_and_promoted(
    project, base, index, registry, signing_tools, tmp_path, request
):
    index.add("alpha")
    project.write_stack(["alpha"], '[target]\ngpus = ["H100"]\n', base=base)
    project("lock", "stack.toml")
    run(signing_tools / "cosign", "generate-key-pair", cwd=tmp_path, env={"COSIGN_PASSWORD": "p"})
    shutil.copy(tmp_path / "cosign.pub", project.folder)
    secrets = {"COSIGN_KEY": (tmp_path / "cosign.key").read_text(), "COSIGN_PASSWORD": "p"}
    sha = commit(project.folder)

    def passes(model):
        path = (
            f"{signing_tools}:{docker_with_a_gpu(tmp_path, f'--env=STANDIN_MODEL={model}')['PATH']}"
        )
        more = {"DOCKER_CONFIG": tmp_path / "logins", "PATH": path, "GITHUB_SHA": sha}
        runner = runner_for(
            project, tmp_path, more, variables={"REGISTRY": registry.host}, secrets=secrets
        )
        passed = runner.run("release.yml")
        return passed, runner.log

    passed, log = passes("NVIDIA H200")
    built = registry.tags("team/trainer")[sha]
    request.addfinalizer(lambda: remove_images(f"{registry.host}/team/trainer@{built}"))
    assert not passed
    assert "no record of a pass on H100" in log, log
    assert "stable" not in registry.tags("team/trainer")
    passed, log = passes("NVIDIA H100 80GB HBM3")
    assert passed, log
    assert registry.tags("team/trainer")["stable"] == built


@pytest.mark.heavy
def test_a_command_is_bisected_in_images_with_their_settings(project, base, index):
    index.add("alpha")
    make_lock(project, "good", ["alpha"], base=base)
    index.add("alpha", "2.0")
    make_lock(project, "bad", ["alpha"], '[image]\nenv = { MODE = "new" }\n', base=base)
    script = (
        "import alpha, os, sys; print(sys.prefix, file=open('runs', 'a'));"
        "sys.exit(125 if os.environ.get('MODE') and alpha.VERSION < '2' else alpha.VERSION > '2')"
    )
    result = project(
        "bisect", "good.lock.json", "bad.lock.json", "--json", "--", "python", "-c", script
    )
    found = json.loads(result.stdout)["bisection"]
    assert (found["in"], moves(found["culprits"])) == ("image", {"alpha": ("1.0", "2.0")})
    assert [step["status"] for step in found["steps"]] == ["pass", "fail", "skip", "fail"]
    assert (project.folder / "runs").read_text() == "/opt/venv\n" * 4


def test_the_pre_commit_hooks(stackpin, index, tmp_path):
    hooks = tmp_path / "hooks"
    (hooks / "scripts").mkdir(parents=True)
    for name in (".pre-commit-hooks.yaml", "scripts/each-stack"):
        shutil.copy(ROOT / name, hooks / name)
    ids = [{"id": "stackpin-lock"}, {"id": "stackpin-audit"}]
    config = {"repos": [{"repo": str(hooks), "rev": commit(hooks), "hooks": ids}]}
    (stackpin.folder / ".pre-commit-config.yaml").write_text(json.dumps(config))
    (stackpin.folder / "another-tool.lock.json").write_text("{}")

    def pre_commit():
        commit(stackpin.folder)
        path = f"{STACKPIN.parent}:{stackpin.environment['PATH']}"
        result = subprocess.run(
            [sys.executable, "-m", "pre_commit", "run"],
            cwd=stackpin.folder,
            env={**os.environ, "PATH": path, "PRE_COMMIT_HOME": tmp_path / "store"},
            capture_output=True,
            text=True,
            check=False,
        )
        return result.returncode, result.stdout

    assert "git tracks no lock" in pre_commit()[1]
    index.add("alpha")
    make_lock(stackpin, "copy", ["alpha"])
    status, output = pre_commit()
    assert (status, output.count("Passed")) == (0, 2), output
    stackpin.write_stack(["alpha>=1"])
    status, output = pre_commit()
    assert status == 1
    assert "error[lock-drift]" in output


def test_the_audit_hook_takes_other_locks_where_there_is_no_stack(stackpin, index):
    lock_with_uv(stackpin, index)
    commit(stackpin.folder)
    environment = stackpin.environment | {"STACKPIN_CACHE_DIR": stackpin.cache}
    environment["PATH"] = f"{STACKPIN.parent}:{environment['PATH']}"
    for gpu, status in [("A100", 0), ("H100", 1)]:
        command = [ROOT / "scripts/each-stack", "audit", "--gpu", gpu]
        result = subprocess.run(command, cwd=stackpin.folder, env=environment, check=False)
        assert result.returncode == status
