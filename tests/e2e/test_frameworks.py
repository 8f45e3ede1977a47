"""Adding a framework takes one entry and one file of checks."""

import pytest
from support import cli
from support.bases import like_python_slim, write_base
from support.cli import ROOT
from support.environments import Environment, details

TABLE = "src/model/data/frameworks.toml"
CHECKS = "src/smoke/stackpin_smoke/{}_checks.py"

ENTRY = """
[[framework]]
name = "abacus"
packages = ["abacus"]
base_packages = ["abacus"]
native_packages = ["abacus"]
gpu_code_in = ["abacus-cuda*"]
cpu_only_hint = "ask for abacus[cuda]"
builds_for.nvidia = ["abacus-cuda*"]
covers = ["Abacus"]
environment.cpu.ABACUS_DEVICE = "cpu"
checks = [
  { name = "abacus.add", function = "abacus_checks:add" },
  { name = "abacus.beads", function = "abacus_checks:add", needs = ["beads"] },
]
"""

ABACUS_CHECKS = """
import abacus
from stackpin_smoke.check import Outcome, require_close

def add():
    require_close("the sum", abs(abacus.add(2, 3) - 5), 1e-6)
    return Outcome(abacus.device, "2 + 3 is 5")
"""


def replaced(program, old, new):
    assert program.count(old) == 1
    assert len(new) <= len(old)
    return program.replace(old, new.ljust(len(old), b"\n"))


@pytest.fixture
def add_abacus(tmp_path, monkeypatch):
    """Gives stackpin the two files as a build would embed them, with no compiler.

    Neither may change the executable's size, so the entry takes the room of the table's comments,
    and the checks take the room of FBGEMM's.
    """

    def add():
        table = (ROOT / TABLE).read_bytes()
        entries = b"\n".join(line for line in table.splitlines() if not line.startswith(b"#"))
        old, new = CHECKS.format("fbgemm"), CHECKS.format("abacus")
        program = replaced(cli.STACKPIN.read_bytes(), table, entries + ENTRY.encode())
        program = replaced(program, (ROOT / old).read_bytes(), ABACUS_CHECKS.encode())
        path = tmp_path / "stackpin"
        path.write_bytes(replaced(program, old.encode(), new.encode()))
        path.chmod(0o755)
        monkeypatch.setattr(cli, "STACKPIN", path)

    return add


def abacus_that_adds(expression):
    device = "import os\ndevice = os.environ.get('ABACUS_DEVICE')\n"
    return {"abacus.py": f"{device}add = lambda a, b: {expression}\n"}


def test_a_new_frameworks_checks_run(stackpin, tmp_path, add_abacus):
    environment = Environment(tmp_path / "venv")
    environment.add("abacus", abacus_that_adds("a + b"))
    test = ("test", "--env", environment)
    assert [check["name"] for check in stackpin.json(*test)["checks"]] == ["imports"]

    add_abacus()
    report = stackpin.json(*test)
    assert details(report, "pass")["abacus.add"] == "2 + 3 is 5"
    assert details(report, "skip") == {"abacus.beads": "beads is not installed"}

    environment.add("abacus", abacus_that_adds("a * b + 1"))
    assert "the sum differs" in details(stackpin.json(*test, status=1), "fail")["abacus.add"]


def test_a_new_frameworks_builds_and_name_are_known(stackpin, tmp_path, add_abacus):
    def hints(environment, status):
        report = stackpin.json("test", "--env", environment, "--device=cpu", status=status)
        return {finding["code"]: finding["hint"] for finding in report["findings"]}

    empty, gpu_build = Environment(tmp_path / "empty"), Environment(tmp_path / "gpu")
    gpu_build.add("abacus-cuda12")
    assert "cover imports, JAX, Flax, Orbax, PyTorch, " in hints(empty, 1)["nothing-ran"]
    assert "Abacus" not in hints(empty, 1)["nothing-ran"]
    assert "--device gpu" not in hints(gpu_build, 0)["gpu-not-validated"]

    add_abacus()
    assert hints(empty, 1)["nothing-ran"].endswith(" and Abacus")
    assert "--device gpu" in hints(gpu_build, 0)["gpu-not-validated"]


def test_a_new_frameworks_cpu_build_fails_the_audit(stackpin, index, add_abacus):
    index.add("abacus")
    (stackpin.folder / "requirements.txt").write_text("abacus\n")
    audit = ("audit", "requirements.txt", "--gpu=A100")
    stackpin(*audit)

    add_abacus()
    (finding,) = stackpin.json(*audit, status=1)["findings"]
    assert (finding["code"], finding["hint"]) == ("cpu-only", "ask for abacus[cuda]")


def test_a_new_framework_is_found_in_a_base_that_was_read_before(stackpin, add_abacus):
    metadata = "usr/local/lib/python3.13/site-packages/abacus-1.0.dist-info/METADATA"
    write_base(stackpin.folder / "base", like_python_slim(), {metadata: ""})
    stackpin.write_stack([], base="oci:base")
    assert stackpin.json("lock", "stack.toml")["findings"] == []

    add_abacus()
    stackpin.lock_path.unlink()
    (finding,) = stackpin.json("lock", "stack.toml")["findings"]
    assert "the base has abacus 1.0" in finding["message"]
