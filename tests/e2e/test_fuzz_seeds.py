"""The fuzz targets, on their seeds alone. scripts/fuzz does the fuzzing."""

import os
import subprocess
import sys

import pytest
from support.cli import ROOT, STACKPIN, run

REPLAY = STACKPIN.parent / "fuzz_replay"


@pytest.fixture(scope="module")
def seeds(tmp_path_factory):
    folder = tmp_path_factory.mktemp("seeds")
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tests/e2e")}
    run(sys.executable, "-B", ROOT / "tests/fuzz/seeds", folder, env=environment)
    return folder


def test_every_parser_accepts_a_seed(seeds):
    rows = [line.split() for line in run(REPLAY, seeds).splitlines()]
    accepting = {(target, parser) for target, parser, count in rows if int(count) > 0}
    seeded = {
        (path.parent.name, path.read_bytes().partition(b"\n")[0].decode())
        for path in seeds.glob("*/*")
    }
    assert accepting == seeded


def test_an_input_reads_no_file_outside_the_sandbox(seeds, tmp_path):
    for target in seeds.iterdir():
        (tmp_path / target.name).mkdir()
    (tmp_path / "outside.txt").write_text("jax\n")
    (tmp_path / "requirements/outside").write_text(f"file\n-r {tmp_path}/outside.txt\n")
    (tmp_path / "requirements/inside").write_text("file\n-r more.txt\n\fjax\n")
    result = subprocess.run([REPLAY, tmp_path], capture_output=True, text=True, check=False)
    assert "requirements file 1\n" in result.stdout
    # The other parsers had nothing to accept.
    assert result.returncode == 1
