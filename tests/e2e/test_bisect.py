import json
import signal
import sys

import pytest
from support.cli import wait_until
from support.locks import make_lock, moves

PYTHON = "{}.{}".format(*sys.version_info)
BISECT = ("bisect", "good.lock.json", "bad.lock.json")
NAMES = [f"p{number:02}" for number in range(8)]

# Logs each run, and exits with the value of its argument, in which `new` is the set of upgrades.
JUDGE = """
import importlib.metadata, json, os, sys, time
versions = {d.name: d.version for d in importlib.metadata.distributions()}
new = {name for name, version in versions.items() if version.startswith("2")}
print(json.dumps(versions), file=open("runs", "a"), flush=True)
print("judged", sorted(new))
sys.exit(int(eval(sys.argv[1])))
"""


def lock(stackpin, name, packages, more="", **settings):
    make_lock(
        stackpin, name, packages, more, "--no-audit", python=PYTHON, base="python", **settings
    )


def upgrade(stackpin, index, names, requires=None, files=None):
    """Locks `names` at 1.0 and at 2.0. `requires` and `files` are by name and version."""
    for name, version in (("good", "1.0"), ("bad", "2.0")):
        for package in names:
            metadata = [f"Requires-Dist: {r}" for r in (requires or {}).get((package, version), [])]
            index.add(package, version, (files or {}).get((package, version)), metadata)
        lock(stackpin, name, names)


def judged(stackpin, expression):
    (stackpin.folder / "judge.py").write_text(JUDGE)
    return ("--json", "--", "python", "judge.py", expression)


def bisect(stackpin, expression, *options, status=0):
    return json.loads(
        stackpin(*BISECT, *options, *judged(stackpin, expression), status=status).stdout
    )


def culprits(report):
    return sorted(moves(report["bisection"]["culprits"]))


def runs(stackpin):
    path = stackpin.folder / "runs"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_it_names_one_break_and_runs_no_set_twice(stackpin, index):
    upgrade(stackpin, index, NAMES)
    report = bisect(stackpin, "'p05' in new")
    found = report["bisection"]
    assert moves(found["culprits"]) == {"p05": ("1.0", "2.0")}
    assert (found["in"], found["rest"]) == ("env", "pass")
    assert found["failure"] == "exit status 1\njudged ['p05']"
    tried = runs(stackpin)
    assert tried[:2] == [dict.fromkeys(NAMES, "1.0"), dict.fromkeys(NAMES, "2.0")]
    assert len(found["steps"]) == len(tried) == len({json.dumps(sorted(t.items())) for t in tried})
    assert len(tried) <= 9
    stackpin.assert_cache_is_sound()


def test_a_stack_file_gives_its_variables_and_this_machines_scripts_are_refused(stackpin, index):
    upgrade(stackpin, index, ["p00"])
    stackpin.write_stack(["p00"], 'test_env = { X = "a=1" }\n', python=PYTHON, base="python")
    stackpin.lock_path.write_text((stackpin.folder / "bad.lock.json").read_text())
    breaks = judged(stackpin, "bool(new) and os.environ['X'] == 'a=1'")
    result = stackpin("bisect", "good.lock.json", "stack.toml", *breaks)
    assert culprits(json.loads(result.stdout)) == ["p00"]
    assert "another Python" in stackpin(*BISECT, "--", "pytest", "-V", status=1).stderr


def test_two_changes_that_break_only_together_are_found(stackpin, index):
    # Each pair is tied by its requirements, and must not stay in the answer on that account.
    ties = {
        (a, v): [f"{b}=={v}"] for a, b in (("p01", "p04"), ("p02", "p03")) for v in ("1.0", "2.0")
    }
    upgrade(stackpin, index, NAMES[:6], ties)
    assert culprits(bisect(stackpin, "{'p00', 'p05'} <= new")) == ["p00", "p05"]
    assert all(run["p01"] == run["p04"] and run["p02"] == run["p03"] for run in runs(stackpin))


def test_a_second_break_is_announced(stackpin, index):
    upgrade(stackpin, index, NAMES[:2])
    text = stackpin(*BISECT, *judged(stackpin, "len(new)")[1:]).stdout
    assert text.startswith("this change breaks it:\n  p00 1.0 -> 2.0\n")
    assert "there is another break" in text


def test_dependencies_come_and_go_with_their_package(stackpin, index):
    for name in ("dropped", "brought", "windows"):
        index.add(name)
    requires = {
        ("app", "1.0"): ["dropped", "core<2"],
        ("app", "2.0"): ["brought", "core>=2", "windows; os_name == 'nt'"],
    }
    upgrade(stackpin, index, ["app", "core", "other"], requires)
    report = bisect(stackpin, "'dropped' not in versions")
    assert moves(report["bisection"]["culprits"]) == {
        "app": ("1.0", "2.0"),
        "brought": (None, "1.0"),
        "core": ("1.0", "2.0"),
        "dropped": ("1.0", None),
    }


def test_the_audits_pairs_move_together(stackpin, index):
    for name, fbgemm, torch, other in (("good", "1.1", "2.6", "1"), ("bad", "1.2", "2.7", "2")):
        for package, version in (("fbgemm-gpu", fbgemm), ("torch", torch), ("other", other)):
            index.add(package, version)
        lock(stackpin, name, ["fbgemm-gpu", "torch", "other"])
    assert culprits(bisect(stackpin, "versions['torch'] == '2.7'")) == ["fbgemm-gpu", "torch"]
    pairs = {(run["fbgemm-gpu"], run["torch"]) for run in runs(stackpin)}
    assert pairs == {("1.1", "2.6"), ("1.2", "2.7")}


def test_a_set_that_does_not_resolve_is_skipped(stackpin, index):
    index.add("core")
    index.add("legacy", metadata=["Requires-Dist: core<2"])
    lock(stackpin, "good", ["core", "legacy"])
    index.add("core", "2.0")
    lock(stackpin, "bad", ["core"])
    report = bisect(stackpin, "'core' in new")
    assert culprits(report) == ["core", "legacy"]
    assert report["bisection"]["unresolved"] > 0
    assert {"core": "2.0", "legacy": "1.0"} not in runs(stackpin)


def test_an_extra_a_prerelease_and_a_rebuilt_wheel_are_changes(stackpin, index):
    index.add("plugin")
    index.add("app", metadata=["Provides-Extra: gpu", "Requires-Dist: plugin; extra == 'gpu'"])
    index.add("nightly")
    index.add("rebuilt")
    lock(stackpin, "good", ["app", "nightly", "rebuilt"])
    stackpin("fetch", "stack.toml", "--no-base")
    index.add("nightly", "2.0.dev1")
    index.add("rebuilt", files={"rebuilt.py": "VERSION = 'other'"})
    lock(stackpin, "bad", ["app[gpu]", "nightly>=2.0.dev0", "rebuilt"])
    assert culprits(bisect(stackpin, "'plugin' in versions")) == ["plugin"]
    assert culprits(bisect(stackpin, "'nightly' in new")) == ["nightly"]
    assert culprits(bisect(stackpin, "__import__('rebuilt').VERSION == 'other'")) == ["rebuilt"]


def test_status_125_skips_a_set(stackpin, index):
    upgrade(stackpin, index, NAMES[:3])
    report = bisect(stackpin, "125 if new == {'p00'} else 'p00' in new")
    assert "skip" in [step["status"] for step in report["bisection"]["steps"]]
    assert "p00" in culprits(report)
    assert len(culprits(report)) == 2
    assert [finding["code"] for finding in report["findings"]] == ["bisect-inexact"]


def test_both_ends_are_confirmed_first(stackpin, index):
    upgrade(stackpin, index, NAMES[:2])
    assert bisect(stackpin, "3", status=1)["error"]["message"].startswith("GOOD fails too")
    assert bisect(stackpin, "0", status=1)["error"]["message"].startswith("BAD passes")
    assert bisect(stackpin, "125", status=3)["error"]["message"].startswith("GOOD was skipped")
    assert len(runs(stackpin)) == 4
    assert "cannot start 'pytset'" in stackpin(*BISECT, "--", "pytset", status=1).stderr


def test_a_command_that_passes_only_once_names_no_culprit(stackpin, index):
    upgrade(stackpin, index, NAMES[:2])
    report = bisect(stackpin, "len(open('runs').readlines()) > 1", status=3)
    assert "GOOD passed at first, and fails now" in report["error"]["message"]


def test_a_command_that_hangs_fails(stackpin, index):
    upgrade(stackpin, index, NAMES[:1])
    report = bisect(stackpin, "time.sleep(60) if new else 0", "--timeout=3")
    assert report["bisection"]["failure"] == "it ran out of time"


def test_the_command_gets_its_arguments_as_they_are(stackpin, index):
    upgrade(stackpin, index, NAMES[:1])
    words = ["--json", "--junit=x.xml", "[a,b]", "", "--", "$HOME *", "--help"]
    script = "import p00, sys; print(sys.argv[1:]); sys.exit(p00.VERSION == '2.0')"
    text = stackpin(*BISECT, "--", "python", "-c", script, *words).stdout
    assert text.startswith("this change breaks it")
    assert str(words) in text
    assert not (stackpin.folder / "x.xml").exists()


def test_it_resumes_after_an_interruption_and_only_then(stackpin, index):
    upgrade(stackpin, index, NAMES[:2])
    expression = "time.sleep(60) if len(open('runs').readlines()) == 4 else 'p01' in new"
    with stackpin.start(*BISECT, *judged(stackpin, expression)) as process:
        wait_until(lambda: len(runs(stackpin)) == 4)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130

    report = bisect(stackpin, expression)
    assert culprits(report) == ["p01"]
    assert [step["resumed"] for step in report["bisection"]["steps"]] == [True] * 3 + [False]
    assert len(runs(stackpin)) == 5
    assert not any(step["resumed"] for step in bisect(stackpin, expression)["bisection"]["steps"])


def test_the_smoke_tests_are_the_default(stackpin, index):
    files = {("p01", "1.0"): {"p01.py": "from p02 import VERSION"}, ("p02", "2.0"): {"p02.py": "#"}}
    files["p01", "2.0"] = files["p01", "1.0"]
    upgrade(stackpin, index, NAMES[:3], files=files)
    report = stackpin.json(*BISECT)
    assert culprits(report) == ["p02"]
    assert "cannot import name 'VERSION'" in report["bisection"]["failure"]


def test_locks_that_cannot_be_bisected_are_refused(stackpin, index):
    index.add("alpha")
    lock(stackpin, "good", ["alpha"])
    make_lock(stackpin, "bad", ["alpha"], "", "--no-audit", python="3.9", base="python")
    for arguments, expected in [
        (BISECT, "wheels cannot be mixed"),
        (("bisect", "good.lock.json", "good.lock.json"), "have the same pins"),
        ((*BISECT, "--in=imgae"), "did you mean 'image'?"),
        ((*BISECT, "--only=jax", "--", "true"), "leave out one of them"),
    ]:
        assert expected in stackpin(*arguments, status=2).stderr


@pytest.mark.heavy
def test_orbax_against_jax_is_found_among_real_upgrades(real):
    """Orbax 0.11.13 imports a name that JAX 0.8 no longer has, and sets no upper bound."""
    for name, day in (("good", "2025-06-01"), ("bad", "2025-10-20")):
        packages = ["jax", "optax", "orbax-checkpoint==0.11.13"]
        make_lock(real, name, packages, "", "--as-of", day, python=PYTHON, base="python")
    (comparison,) = real.json("diff", *BISECT[1:])["comparisons"]
    assert len(comparison["pins"]) >= 12
    report = real.json(*BISECT)
    found = report["bisection"]
    print(len(comparison["pins"]), "upgrades,", len(found["steps"]), "steps,", report["timings"])
    assert sorted(moves(found["culprits"])) == ["jax", "jaxlib"]
    assert moves(found["culprits"])["jax"] == ("0.6.1", "0.8.0")
    assert "DeviceLocalLayout" in found["failure"]
    assert found["rest"] == "pass"
