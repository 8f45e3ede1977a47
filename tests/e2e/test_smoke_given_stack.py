"""`test --stack` holds any image or environment to that stack."""

import itertools
import sys

import pytest
from packaging.specifiers import SpecifierSet
from support.environments import STANDIN_DRIVER, Environment, codes, details

PYTHON = "{}.{}".format(*sys.version_info)
WITH_A_GPU = {"LD_LIBRARY_PATH": STANDIN_DRIVER}


@pytest.fixture
def environment(tmp_path):
    environment = Environment(tmp_path / "venv")
    extra = ['plugin; extra == "fast-path"', 'other; extra == "unasked"']
    environment.add("alpha", version="2.0", requires=extra)
    return environment


@pytest.fixture
def test(stackpin, environment):
    def run(packages, more="", *options, status=0, env=None, **settings):
        stackpin.write_stack(packages, more, **{"python": PYTHON, "base": "python", **settings})
        command = ("test", "--env", environment, "--stack", "stack.toml", *options)
        return stackpin.json(*command, status=status, env=env)

    return run


def mismatches(report):
    return [f["message"] for f in report["findings"] if f["code"] == "stack-mismatch"]


def test_its_target_calls_for_a_gpu(test):
    report = test(["alpha"], '[target]\ngpus = ["H100"]\n', status=1)
    assert "no-gpu" in codes(report, "error")


def test_a_gpu_outside_its_target_is_named(test):
    for gpu, expected in [("H100", []), ("T4", ["outside-target"])]:
        report = test(["alpha"], f'[target]\ngpus = ["{gpu}"]\n', env=WITH_A_GPU)
        assert [code for code in codes(report, "warning") if "target" in code] == expected


def test_its_frameworks_must_be_installed(test):
    report = test(["jax[cuda12]"], '[target]\ngpus = ["H100"]\n', "--device=cpu", status=1)
    assert set(details(report, "fail").values()) == {"jax is in the stack, but not installed"}


@pytest.mark.parametrize(
    ("packages", "settings", "words"),
    [
        (["alpha<2"], {}, "asks for alpha<2, but 2.0 is installed"),
        (["alpha==2.0+cu128"], {}, "but 2.0 is installed"),
        (["alpha"], {"constraints": ["alpha<2", "absent<1"]}, "asks for alpha<2"),
        (["alpha[fast_path]"], {}, "are not installed: plugin"),
        (["beta; sys_platform == 'linux'"], {}, "but none is installed"),
        (["alpha"], {"python": "3.8"}, f"has Python 3.8, but this is {PYTHON}"),
    ],
)
def test_any_other_difference_is_told_and_the_commands_still_run(test, packages, settings, words):
    report = test(packages, '[[test]]\nname = "own"\ncommand = ["true"]\n', **settings)
    (message,) = mismatches(report)
    assert words in message
    assert "user.own" in details(report, "pass")
    test(packages, "", "--strict", status=1, **settings)


def test_an_environment_that_is_the_stack_has_no_finding(stackpin, index, test):
    packages = ["alpha>=1", "jax; sys_platform == 'darwin'"]
    test(packages, "", "--strict")
    for version, expected in [("2.0", 0), ("3.0", 1)]:
        index.add("alpha", version)
        stackpin("lock", "stack.toml", "--upgrade", "--no-audit")
        assert len(found := mismatches(test(packages))) == expected
    assert "alpha (2.0 in place of 3.0)" in found[0]


def test_whole_versions_are_compared_as_pip_does(test, environment):
    versions = [
        "2.0.dev1",
        "2.0a0+nv.1",
        "2.0rc1",
        "2.0RC2",
        "2.0",
        "2.0+cu128",
        "2.0.post1",
        "2.1",
    ]
    specifiers = ["==2.0", "==2.0.post2", ">2.0rc1", "!=2.0", "==2.0+cu128,<3", ">=2.0", "==2.0.*"]
    pairs = {f"p{n}": pair for n, pair in enumerate(itertools.product(versions, specifiers))}
    for name, (version, _) in pairs.items():
        environment.add(name, version=version)
    report = test([name + specifier for name, (_, specifier) in pairs.items()], "", "--device=cpu")
    assert {pairs[f["package"]] for f in report["findings"] if f["code"] == "stack-mismatch"} == {
        (version, specifier)
        for version, specifier in pairs.values()
        if not SpecifierSet(specifier).contains(version, prereleases=True)
    }
