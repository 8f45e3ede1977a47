"""Source distributions, git commits and local wheels, and the lock in other tools' forms."""

import json
import os
import sys
import tomllib

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator
from packageurl import PackageURL
from support import images
from support.cli import UV, run
from support.projects import PYPROJECT, add_sdist, commit, write_project
from support.wheels import make_wheel

LOCK = ("lock", "stack.toml")
BUILD = ("build", "stack.toml")


@pytest.fixture(autouse=True)
def builds(stackpin, tmp_path):
    """Gives the names of the projects built so far. No engine answers, and none is needed."""
    log = tmp_path / "builds"
    log.touch()
    stackpin.environment.update(
        XDG_BUILD_LOG=log, STACKPIN_ENGINE="docker", DOCKER_HOST=f"unix://{tmp_path}/none"
    )
    return lambda: log.read_text().split()


def installed(stackpin, tmp_path, name):
    stackpin(*BUILD, "-o", "oci:layout")
    return (
        images.unpack(stackpin.folder / "layout", tmp_path / "root") / images.SITE_PACKAGES / name
    ).read_text()


def test_a_source_distribution_is_built_once_and_recorded(stackpin, index, builds, tmp_path):
    index.add("app", metadata=["Requires-Dist: old"])
    index.add("leaf")
    file = add_sdist(index, "old", text="x = 1", requirements=["leaf"])
    stackpin.write_stack(["app"])
    stackpin(*LOCK)
    assert stackpin.pins() == {"app": "1.0", "leaf": "1.0", "old": "1.0"}
    assert stackpin.lock()["packages"][2]["source"]["location"] == file
    assert index.host not in stackpin.lock_path.read_text()
    assert "kept" in stackpin(*LOCK).stdout
    assert installed(stackpin, tmp_path, "old.py") == "x = 1"
    assert builds() == ["old"]

    digest = stackpin.json(*BUILD)["digest"]
    stackpin.cache = tmp_path / "another-machine"
    assert stackpin.json(*BUILD, "--frozen")["digest"] == digest
    assert builds() == ["old", "old"]


def test_a_wheel_is_preferred_to_a_newer_source(stackpin, index, builds):
    index.add("alpha")
    add_sdist(index, "alpha", "2.0")
    stackpin.write_stack(["alpha"])
    stackpin(*LOCK)
    assert (stackpin.pins(), builds()) == ({"alpha": "1.0"}, [])


def test_an_audit_builds_nothing(stackpin, index, builds):
    add_sdist(index, "old")
    (stackpin.folder / "requirements.txt").write_text("old\n")
    stackpin("audit", "requirements.txt")
    assert builds() == []


def test_a_build_that_comes_out_otherwise_is_reported(stackpin, index, tmp_path):
    add_sdist(index, "old", text="built = NOW")
    stackpin.write_stack(["old"])
    stackpin(*LOCK)
    stackpin.cache = tmp_path / "another-machine"
    for _ in ("built", "cached"):
        (finding,) = stackpin.json(*BUILD)["findings"]
        assert (finding["code"], finding["severity"]) == ("source-drift", "warning")
    assert "differs from the lock" in stackpin(*BUILD, "--frozen", status=1).stderr


def test_a_failed_build_says_why(stackpin, index):
    add_sdist(index, "old", text="broken")
    stackpin.write_stack(["old"])
    error = stackpin(*LOCK, status=3).stderr
    assert "old from old-1.0.tar.gz" in error
    assert "the compiler said no" in error
    assert not stackpin.lock_path.exists()


@pytest.mark.usefixtures("docker")
def test_a_build_that_fails_twice_gives_both_causes(stackpin, index):
    add_sdist(index, "old", text="broken")
    stackpin.write_stack(["old"])
    # The container's build needs the package `build`, which this index lacks.
    error = stackpin(*LOCK, env={"DOCKER_HOST": os.environ.get("DOCKER_HOST")}, status=1).stderr
    here, there = error.split("in a container of the target")
    assert "the compiler said no" in here
    assert "build" in there


def test_an_archive_cannot_write_outside_its_folder(stackpin, index, tmp_path):
    file = add_sdist(index, "bad", files={"../../../../../escaped": "x"})
    stackpin.write_stack([f"bad @ http://{index.host}/files/{file}"])
    assert "escaped" in stackpin(*LOCK, status=2).stderr
    assert not list(tmp_path.rglob("escaped"))


def test_a_git_branch_is_pinned_to_its_commit(stackpin, tmp_path):
    repository = tmp_path / "repository"
    write_project(repository / "python", "tool", text="first")
    first = commit(repository)
    stackpin.write_stack([f"tool @ git+file://{repository}@main#subdirectory=python"])
    stackpin(*LOCK)
    assert stackpin.pins("source")["tool"]["pin"] == first

    write_project(repository / "python", "tool", text="second")
    second = commit(repository)
    stackpin.cache = tmp_path / "another-machine"
    assert installed(stackpin, tmp_path, "tool.py") == "first"
    assert "kept" in stackpin(*LOCK).stdout
    assert f"{first[:12]} -> {second[:12]}" in stackpin(*LOCK, "-P", "tool").stdout
    assert installed(stackpin, tmp_path, "tool.py") == "second"

    stackpin.write_stack([f"tool @ git+file://{repository}@nope"])
    assert "has no 'nope'" in stackpin(*LOCK, status=1).stderr
    stackpin.write_stack([f"other @ git+file://{repository}#subdirectory=python"])
    assert "not a wheel of other" in stackpin(*LOCK, status=2).stderr


def test_a_commit_is_built_again_under_its_tag_and_for_another_index(
    stackpin, index, builds, tmp_path
):
    write_project(tmp_path / "tool", "tool")
    commit(tmp_path / "tool")
    run("git", "-C", tmp_path / "tool", "tag", "v1")
    cases = [("main", []), ("v1", []), ("v1", [index.url])]
    for count, (revision, indexes) in enumerate(cases, 1):
        stackpin.write_stack([f"tool @ git+file://{tmp_path}/tool@{revision}"], indexes=indexes)
        stackpin(*LOCK, "--upgrade")
        assert len(builds()) == count


def test_a_wheel_built_with_other_tools_than_the_locks_is_not_taken(stackpin, index, tmp_path):
    write_project(stackpin.folder / "ext", "ext", text="built = NOW")
    (stackpin.folder / "ext/pyproject.toml").write_text(PYPROJECT.replace("[]", '["torch"]'))
    stackpin.write_stack(["ext @ ./ext"])
    own_cache = stackpin.cache
    for version, stackpin.cache in [("1.0", own_cache), ("2.0", tmp_path / "colleague")]:
        index.add("torch", version)
        stackpin(*LOCK, "--upgrade")
    assert stackpin.pins("source")["ext"]["built_with"] == {"torch": "2.0"}
    stackpin.cache = own_cache
    assert "building a wheel of ext" in stackpin(*BUILD).stderr
    assert "building a wheel of ext" not in stackpin(*BUILD).stderr


def test_one_source_may_ask_for_another(stackpin, tmp_path):
    write_project(tmp_path / "inner", "inner")
    commit(tmp_path / "inner")
    inner = f"inner @ git+file://{tmp_path}/inner"
    write_project(stackpin.folder / "outer", "outer", requirements=[inner])
    stackpin.write_stack(["outer @ ./outer", inner])
    stackpin(*LOCK)
    assert set(stackpin.pins()) == {"inner", "outer"}


def test_a_changed_local_file_is_drift(stackpin, tmp_path):
    file, content = make_wheel("local", "1.0+my_own")
    (stackpin.folder / file).write_bytes(content)
    write_project(stackpin.folder, "app", text="first")

    stackpin.write_stack([file, "app @ ."])
    assert installed(stackpin, tmp_path, "app.py") == "first"
    stackpin(*LOCK, "--check")

    (stackpin.folder / "module.py").write_text("second")
    assert "has changed since app" in stackpin(*BUILD, status=1).stderr
    (stackpin.folder / file).write_bytes(make_wheel("local", "1.0+my_own", {"local.py": "new"})[1])
    assert "has changed since local" in stackpin(*LOCK, "--check", status=1).stdout
    stackpin(*LOCK)
    assert installed(stackpin, tmp_path, "local.py") == "new"


def test_a_folders_hash_leaves_out_what_git_ignores_and_stackpin_writes(stackpin):
    write_project(stackpin.folder, "app")
    (stackpin.folder / ".gitignore").write_text("*.log\nruns/\n")
    (stackpin.folder / ".dockerignore").write_text("*.py\n")
    commit(stackpin.folder)
    stackpin.write_stack(["app @ ."])
    stackpin(*BUILD, "-o", "oci:out/layout", "-o", "tar:image.tar")
    for folder in (".", "context"):
        stackpin("dockerfile", "stack.toml", "--wheels", "-o", folder)
    for file in ("pins.txt", "pylock.toml", "sbom.json"):
        stackpin("export", "stack.toml", "-o", file)
    (stackpin.folder / "runs").mkdir()
    for file in ("train.log", "runs/model.py"):
        (stackpin.folder / file).write_text("x")
    stackpin(*LOCK, "--check")
    (stackpin.folder / "untracked.py").write_text("x")
    stackpin(*LOCK, "--check", status=1)


def test_a_build_follows_the_stacks_specifiers_where_it_can(stackpin, index, builds):
    def lock(build_requirement, *packages):
        text = PYPROJECT.replace("[]", f'["{build_requirement}"]')
        (stackpin.folder / "ext/pyproject.toml").write_text(text)
        stackpin.write_stack(["ext @ ./ext", *packages])
        findings = [finding["message"] for finding in stackpin.json(*LOCK)["findings"]]
        return stackpin.lock()["packages"][0]["source"]["built_with"], findings

    for name, version in [("torch", "1.0"), ("torch", "2.0"), ("torch", "3.0"), ("leaf", "1.0")]:
        index.add(name, version)
    write_project(stackpin.folder / "ext", "ext")
    assert lock("torch", "torch<3") == ({"torch": "2.0"}, [])
    assert lock("torch", "torch<3", "leaf==1.0") == ({"torch": "2.0"}, [])
    assert builds() == ["ext"]
    assert lock("torch", "torch<2") == ({"torch": "1.0"}, [])
    assert lock("torch>=3", "torch<2") == (
        {"torch": "3.0"},
        ["ext 1.0 was built against torch 3.0, and the lock has 1.0"],
    )


@pytest.mark.parametrize(
    ("requirement", "status", "words"),
    [
        ("git+https://example.org/x.git", 2, "NAME @ git+https"),
        ("x @ git+https://me:secret@example.org/x.git", 2, "no login"),
        ("x @ git@example.org:team/x.git", 2, "git+ssh://"),
        ("x @ https://example.org/x.git", 2, "put git+ before"),
        ("x @ /home/me/x", 2, "relative"),
        ("x @ ./absent", 2, "absent does not exist"),
        ("x-1.0-cp39-cp39-win_amd64.whl", 1, "does not fit Python 3.13"),
    ],
)
def test_a_wrong_source_says_what_to_write(stackpin, requirement, status, words):
    file, content = make_wheel("x", tag="cp39-cp39-win_amd64")
    (stackpin.folder / file).write_bytes(content)
    stackpin.write_stack([requirement])
    error = stackpin(*LOCK, status=status).stderr
    assert words in error
    assert "secret" not in error


@pytest.fixture
def of_every_kind(stackpin, index, tmp_path):
    index.add("alpha")
    add_sdist(index, "old")
    file, content = make_wheel("local")
    (stackpin.folder / file).write_bytes(content)
    packages = ["alpha", "old", f"./{file}", f"http://{index.host}/files/{index.add('remote')}"]
    stackpin.write_stack(packages, python="3.11", base="bootstrap:bookworm")
    return packages


@pytest.mark.parametrize("file", ["requirements.txt", "out/pylock.toml"])
@pytest.mark.parametrize("with_git", [False, True])
def test_uv_installs_what_is_exported(stackpin, index, of_every_kind, tmp_path, file, with_git):
    series = "{}.{}".format(*sys.version_info)
    if with_git:
        write_project(tmp_path / "repository", "tool")
        commit(tmp_path / "repository")
        of_every_kind.append(f"tool @ git+file://{tmp_path}/repository")
    stackpin.write_stack(of_every_kind, python=series, base="python")
    index.add("alpha", "2.0")
    stackpin(*LOCK, "--as-of", "2021-01-01")
    index.add("alpha", "3.0")
    report = stackpin.json("export", "stack.toml", "-o", file)
    assert [f["code"] for f in report["findings"]] == (
        ["no-hashes"] * with_git + ["export-incomplete"] if file.endswith("txt") else []
    )

    hashes = [] if with_git else ["--require-hashes"]
    environment = {
        "PATH": stackpin.environment["PATH"],
        "UV_NO_CACHE": "1",
        "UV_DEFAULT_INDEX": index.url,
    }
    install = (
        UV,
        "pip",
        "install",
        "--python",
        sys.executable,
        "--target",
        tmp_path / "site",
        "-r",
        file,
    )
    run(*install, *hashes, cwd=stackpin.folder, env=environment)
    found = dict(path.stem.split("-") for path in (tmp_path / "site").glob("*.dist-info"))
    assert found == stackpin.pins()


def test_an_export_holds_no_login(stackpin, index):
    index.add("alpha")
    index.login = "me:secret"
    stackpin.environment["PIP_INDEX_URL"] = index.url.replace("://", "://me:secret@")
    stackpin.write_stack(["alpha"])
    text = stackpin("export", "stack.toml", "--format", "pylock").stdout
    assert tomllib.loads(text)["packages"][0]["wheels"][0]["url"].startswith(f"http://{index.host}")
    assert "secret" not in text


@pytest.mark.usefixtures("of_every_kind")
def test_the_sbom_is_valid_and_whole(stackpin):
    text = stackpin("export", "stack.toml", "--format", "cyclonedx").stdout
    assert JsonStrictValidator(SchemaVersion.V1_6).validate_str(text) is None
    parts = [part for part in json.loads(text)["components"] if part["type"] != "operating-system"]
    listed = [PackageURL.from_string(part["purl"]) for part in parts]
    assert {p.name: p.version for p in listed if p.type == "pypi"} == stackpin.pins()
    assert {p.name: p.version for p in listed if p.type == "deb"} == stackpin.lock()["system"]


def test_a_build_sees_its_declared_variables_and_not_the_shell(stackpin, builds, tmp_path):
    write_project(stackpin.folder / "pure", "pure", text="$FLAVOUR $SECRET")
    for count, flavour in [(1, "a b"), (1, "a b"), (2, "c")]:
        stackpin.write_stack(["pure @ ./pure"], f"[source.pure]\nenv.FLAVOUR = '{flavour}'\n")
        stackpin(*LOCK, env={"SECRET": "s", "FLAVOUR": "of the shell"})
        assert stackpin.pins("source")["pure"]["env"]["FLAVOUR"] == flavour
        assert builds() == ["pure"] * count
    assert installed(stackpin, tmp_path, "pure.py") == "c $SECRET"


def test_a_failed_build_keeps_its_log(stackpin):
    write_project(stackpin.folder / "pure", "pure", text="broken")
    stackpin.write_stack(["pure @ ./pure"])
    process = stackpin.start(*LOCK)
    log = process.communicate()[1].partition("the whole log is ")[2].strip()
    assert "the compiler said no" in (stackpin.folder / log).read_text()


def test_a_release_too_old_for_the_extra_is_no_way_around_a_source(stackpin, index):
    index.add("engine", "0.0")
    index.add(
        "engine", "2.0", metadata=["Provides-Extra: jax", "Requires-Dist: part; extra=='jax'"]
    )
    add_sdist(index, "part")
    stackpin.write_stack(["engine[jax]"])
    stackpin(*LOCK)
    assert stackpin.pins() == {"engine": "2.0", "part": "1.0"}
