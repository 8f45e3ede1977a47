"""Runs the steps of a GitHub workflow on this machine. What it does not know, it refuses."""

import json
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import yaml

from support.cli import ROOT, STACKPIN, run

PLACEHOLDER = "OWNER/stackpin@REF"

# test_packages.py runs the real one. This packs a link to the program under test.
PACKAGE = f"""#!/bin/sh -e
cd "$(dirname "$0")/.."
mkdir -p packed/bin
ln -s "{STACKPIN}" packed/bin/
tar -czf packed.tar.gz packed
echo "$PWD/packed.tar.gz"
"""


def evaluate(expression, context):
    expression = expression.strip()
    if "&&" in expression:
        return all(evaluate(part, context) for part in expression.split("&&"))
    if found := re.fullmatch(r"(\S+) ([=!])= '(.*)'", expression):
        return (evaluate(found[1], context) == found[3]) == (found[2] == "=")
    if found := re.fullmatch(r"fromJSON\((.*)\)", expression):
        return json.loads(evaluate(found[1], context))
    if expression == "failure()":
        return context["failed"]
    assert re.fullmatch(r"[\w.-]+", expression), expression
    first, *rest = expression.split(".")
    value = context[first]
    for key in rest:
        value = value.get(key, "") if value else ""
    return value


def fill_in(values, context):
    return {
        name: re.sub(r"\$\{\{(.*?)\}\}", lambda m: str(evaluate(m[1], context)), str(value))
        for name, value in values.items()
    }


class Runner:
    """`origin` is the repository, and `variables` replace those of the workflow's own `env`."""

    def __init__(self, folder, origin, environment, github=None, variables=None, secrets=None):
        self.folder = folder
        self.origin = origin
        self.environment = environment
        self.github = {"token": "not-a-token", **(github or {})}
        self.variables = variables or {}
        self.secrets = secrets or {}
        self.log = ""
        self.summary = ""

    def run(self, name):
        """Gives whether every job passed."""
        workflow = yaml.safe_load((ROOT / "examples/workflows" / name).read_text())
        needs = {}
        for job_name, job in workflow["jobs"].items():
            cells = [{}]
            if "strategy" in job:
                cells = evaluate(job["strategy"]["matrix"].strip("${}"), {"needs": needs})[
                    "include"
                ]
            for cell in cells:
                variables = {**workflow.get("env", {}), **self.variables, **job.get("env", {})}
                context = self.run_job(
                    job["steps"],
                    variables,
                    {"matrix": cell, "needs": needs, "secrets": self.secrets},
                )
                if context["failed"]:
                    return False
                needs[job_name] = {"outputs": fill_in(job.get("outputs", {}), context)}
        return True

    def run_job(self, steps, variables, context):
        temp = Path(tempfile.mkdtemp(dir=self.folder))
        (temp / "workspace").mkdir()
        (temp / "path").touch()
        context = {"github": self.github, "runner": {"temp": temp, "arch": "X64"}, **context}
        environment = {
            **self.environment,
            **fill_in(variables, context),
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTOR": "runner",
            "GITHUB_REPOSITORY": "Team/Trainer",
            "GITHUB_WORKSPACE": temp / "workspace",
            "GITHUB_PATH": temp / "path",
            "RUNNER_TEMP": temp,
        }
        return self.run_steps(steps, environment, context)

    def run_steps(self, steps, environment, context):
        context = {**context, "steps": {}, "failed": False}
        for step in steps:
            condition = step.get("if", "")
            if context["failed"] and "failure()" not in condition:
                continue
            if condition and not evaluate(condition, context):
                continue
            outputs = {}
            if "uses" in step:
                passed = self.use(step, environment, context)
            else:
                variables = {**environment, **fill_in(step.get("env", {}), context)}
                passed, outputs = self.run_script(step["run"], variables)
            context["failed"] |= not passed
            outcome = "success" if passed else "failure"
            context["steps"][step.get("id")] = {"outputs": outputs, "outcome": outcome}
        return context

    def use(self, step, environment, context):
        if step["uses"].startswith("actions/checkout@"):
            run(
                "git",
                "clone",
                "--depth=1",
                f"file://{self.origin}",
                environment["GITHUB_WORKSPACE"],
            )
            return True
        if step["uses"].startswith(("actions/cache/", "sigstore/cosign-installer@")):
            return True
        assert step["uses"] == PLACEHOLDER
        checkout = environment["RUNNER_TEMP"] / "action"
        (checkout / "scripts").mkdir(parents=True)
        for name in ("cmake", "packaging", "src", "stacks"):
            shutil.copytree(ROOT / name, checkout / name)
        for name in ("CMakeLists.txt", "CMakePresets.json", "pyproject.toml"):
            shutil.copy(ROOT / name, checkout)
        shutil.copy(ROOT / "scripts/install-package", checkout / "scripts")
        for name, script in {"package": PACKAGE, "setup": "#!/bin/sh\n"}.items():
            (checkout / "scripts" / name).write_text(script)
            (checkout / "scripts" / name).chmod(0o755)
        action = yaml.safe_load((ROOT / "action.yml").read_text())
        inputs = {name: about["default"] for name, about in action["inputs"].items()}
        inputs.update(fill_in(step.get("with", {}), context))
        environment = {**environment, "GITHUB_ACTION_PATH": checkout}
        inner = self.run_steps(action["runs"]["steps"], environment, {**context, "inputs": inputs})
        return not inner["failed"]

    def run_script(self, script, environment):
        assert "${{" not in script, "a value must reach the shell through env"
        output, summary = (environment["RUNNER_TEMP"] / name for name in ("output", "summary"))
        output.write_text("")
        summary.write_text("")
        path = [*environment["GITHUB_PATH"].read_text().splitlines(), environment["PATH"]]
        files = {"PATH": ":".join(path), "GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": summary}
        result = subprocess.run(
            ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script],
            cwd=environment["GITHUB_WORKSPACE"],
            env={name: str(value) for name, value in {**environment, **files}.items()},
            capture_output=True,
            text=True,
            check=False,
        )
        self.log += result.stdout + result.stderr
        self.summary += summary.read_text()
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        return result.returncode == 0, outputs
