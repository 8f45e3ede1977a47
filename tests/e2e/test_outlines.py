"""A team's shared facts spare the download of large wheels, and change no finding."""

import random
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest
from support.gpu_code import library
from support.registry import Server

BIG = "big-1.0-py3-none-any.whl"


@pytest.fixture
def team(stackpin, index, tmp_path):
    """The report of a full scan, which has filled the team's folder."""
    ballast = random.Random(1).randbytes(5_000_000)
    index.add(
        "big",
        files={
            "big/__init__.py": "from big.gone import name\n",
            "big/libbig.so.1": library("void present() {}", "libbig.so.1") + ballast,
        },
    )
    source = "void present(), absent(); void PyInit_user() { present(); absent(); }"
    user = library(source, needs={"libbig.so.1": None}, flags=["-Wl,-z,now,-rpath,$ORIGIN/big"])
    index.add("user", files={"user.so": user})
    (stackpin.folder / "in.txt").write_text("big\nuser\n")
    stackpin.environment["STACKPIN_SHARED_FACTS"] = tmp_path / "team"
    report = audit(stackpin, index)
    assert (BIG, None) in index.downloads
    assert "absent" in str(report["findings"])
    return report


def audit(stackpin, index, **variables):
    shutil.rmtree(stackpin.cache, ignore_errors=True)
    index.downloads.clear()
    report = stackpin.json("audit", "in.txt", "--python=3.13", status=1, env=variables)
    return {key: report[key] for key in ("findings", "wheels")}


def test_a_known_wheel_is_read_only_in_part(stackpin, index, team, tmp_path):
    with Server(partial(SimpleHTTPRequestHandler, directory=tmp_path / "team")) as server:
        for place in (tmp_path / "team", f"http://{server.host}"):
            assert audit(stackpin, index, STACKPIN_SHARED_FACTS=place) == team
            spans = [span[6:].split("-") for name, span in index.downloads if name == BIG]
            assert 0 < sum(int(last) - int(first) for first, last in spans) < 10_000


def test_facts_of_a_place_that_is_no_longer_named_are_not_used(stackpin, index, team):
    audit(stackpin, index)
    stackpin("audit", "in.txt", "--python=3.13", status=1, env={"STACKPIN_SHARED_FACTS": None})
    assert (BIG, None) in index.downloads


@pytest.mark.parametrize("fault", ["no ranges", "corrupt", "cut", "server down"])
def test_after_a_fault_the_whole_wheel_is_scanned(stackpin, index, team, tmp_path, fault):
    (outline,) = (tmp_path / "team").iterdir()
    if fault == "cut":
        outline.write_bytes(outline.read_bytes()[:-3])
    index.honours_ranges = fault != "no ranges"
    index.faults[BIG] = ["corrupt"] * 2 if fault == "corrupt" else []
    place = "http://127.0.0.1:1" if fault == "server down" else tmp_path / "team"
    assert audit(stackpin, index, STACKPIN_SHARED_FACTS=place) == team
    assert (BIG, None) in index.downloads


def test_a_warm_cache_fills_a_new_folder(stackpin, team, tmp_path):
    variables = {"STACKPIN_SHARED_FACTS": tmp_path / "new"}
    stackpin("audit", "in.txt", "--python=3.13", status=1, env=variables)
    ((old,), (new,)) = ((tmp_path / name).iterdir() for name in ("team", "new"))
    assert (new.name, new.read_bytes()) == (old.name, old.read_bytes())
