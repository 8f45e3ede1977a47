"""Files that a release wrote must open, whole, in every later one. Never write them again.

Their wheels came from the tests' index, and their host had the stand-in driver. Only on-shipped has
real pins.
"""

import json
import shutil
import tomllib

import pytest
from support.cli import ROOT, run

RELEASED = ROOT / "tests/released"


def name_of(path):
    return str(path.relative_to(RELEASED))


@pytest.mark.parametrize("stack", sorted(RELEASED.glob("*/*.toml")), ids=name_of)
def test_a_stack_file_still_matches_its_lock_and_gives_its_pins(stackpin, stack):
    shutil.copytree(stack.parent, stackpin.folder, dirs_exist_ok=True)
    stackpin("lock", stack.name, "--check")

    lock = json.loads(stack.with_suffix(".lock.json").read_text())
    for cell, pins in lock.get("cells", {"": lock}).items():
        wheels = [lock["shared"][key] for key in pins["packages"]] if cell else pins["packages"]
        argument = f"{stack.name}#{cell}" if cell else stack.name
        exported = stackpin("export", argument, "--platform=linux/amd64").stdout
        assert wheels
        for wheel in wheels:
            assert wheel["sha256"] in exported


def test_the_audit_of_an_old_lock_says_what_it_could_not_see(stackpin):
    (note,) = stackpin.json("audit", RELEASED / "0.1.0/on-shipped.lock.json", "--strict")[
        "findings"
    ]
    assert "imports and compilers were not audited" in note["message"]


@pytest.mark.parametrize("released", sorted(RELEASED.glob("*/shipped/*.toml")), ids=name_of)
def test_a_shipped_stack_keeps_the_settings_that_users_locks_inherited(released):
    now = tomllib.loads((ROOT / "stacks" / released.name).read_text())
    assert now | {"tag": None} == tomllib.loads(released.read_text()) | {"tag": None}


@pytest.mark.parametrize("report", sorted(RELEASED.glob("*/node.json")), ids=name_of)
def test_a_host_report_is_still_judged(stackpin, report):
    assert "the cluster is OK" in stackpin("cluster", "judge", report, "--gpus=1").stdout


@pytest.mark.parametrize("bundle", sorted(RELEASED.glob("*/*.bundle.tar")), ids=name_of)
def test_a_bundle_still_gives_its_digest(stackpin, bundle):
    digest = bundle.with_name(bundle.name.replace("bundle.tar", "digest")).read_text().strip()
    assert stackpin.json("build", "--bundle", bundle)["digest"] == digest


@pytest.mark.parametrize("record", sorted(RELEASED.glob("*/test-record.json")), ids=name_of)
def test_a_test_record_is_still_proof(stackpin, registry, signing_tools, record):
    name = f"{registry.host}/app:1"
    stackpin.write_stack([])
    statement = json.loads(record.read_text())
    digest = stackpin.json("build", "stack.toml", "--push", "-t", name)["digest"]
    statement["subject"][0]["digest"]["sha256"] = digest.removeprefix("sha256:")
    (stackpin.folder / "record.json").write_text(json.dumps(statement))
    attach = ("attach", "--plain-http", "--artifact-type=application/vnd.in-toto+json")
    run(signing_tools / "oras", *attach, name, "record.json", cwd=stackpin.folder)
    stackpin("verify", name, "--gpu=H100", "--driver=570")
