"""An audit of packages that have no wheel: the rest is audited, and no build script runs."""

import pytest
from support.projects import add_sdist

OLD_METADATA = "Metadata-Version: 1.2\nName: old\nVersion: 1.0\n"


@pytest.fixture
def script(tmp_path):
    """A setup.py that must never run."""
    mark = tmp_path / "it-ran"
    yield {"setup.py": f"open({str(mark)!r}, 'w')\n"}
    assert not mark.exists()


def audit(stackpin, *requirements, options=()):
    (stackpin.folder / "requirements.txt").write_text("\n".join(requirements))
    return stackpin.json("audit", "requirements.txt", "--gpu", "H100", *options)


def versions(report):
    return {package["name"]: package["version"] for package in report["packages"]}


def unknown(report):
    found = [f for f in report["findings"] if f["code"] == "unknown"]
    assert {finding["severity"] for finding in found} <= {"warning"}
    rows = {row["package"]: set(row["gpus"].values()) for row in report["grid"]}
    assert rows == {finding["package"]: {"unknown"} for finding in found}
    return {finding["package"]: finding["message"] for finding in found}


@pytest.mark.parametrize(
    "files",
    [
        {
            "PKG-INFO": OLD_METADATA + "Requires-Dist: alpha<2\nRequires-Dist: beta; extra == 'b'\n"
            "Requires-Dist: absent; extra == 'c'\n"
        },
        {
            "PKG-INFO": OLD_METADATA,
            "src/old.egg-info/PKG-INFO": OLD_METADATA,
            "src/old.egg-info/requires.txt": "alpha<2\n\n[:python_version<'3']\nabsent\n\n"
            "[b]\nbeta\n\n[c:python_version>'3']\nabsent\n",
        },
    ],
    ids=["PKG-INFO", "egg-info"],
)
def test_the_dependencies_that_a_source_records_are_audited(stackpin, index, script, files):
    add_sdist(index, "old", files={**script, **files})
    for name, version in (("alpha", "1.0"), ("alpha", "2.0"), ("beta", "1.0")):
        index.add(name, version)
    report = audit(stackpin, "old[b]")
    assert versions(report) == {"alpha": "1.0", "beta": "1.0", "old": "1.0"}
    assert [wheel["name"] for wheel in report["wheels"]] == ["alpha", "beta"]
    assert list(unknown(report)) == ["old"]
    assert "dependencies" not in unknown(report)["old"]


def test_dependencies_that_only_a_build_tells_are_said_to_be_left_out(stackpin, index, script):
    add_sdist(index, "old", files={**script, "PKG-INFO": OLD_METADATA})
    index.add("top", metadata=["Requires-Dist: old==1.*"], files={"top.py": "import old\n"})
    stackpin.write_stack(["top"])
    for report in (audit(stackpin, "top"), stackpin.json("audit", "stack.toml")):
        assert versions(report) == {"old": "1.0", "top": "1.0"}
        assert "its dependencies, so they were not audited" in unknown(report)["old"]
    assert not stackpin.lock_path.exists()


def test_a_damaged_source_is_unknown_too(stackpin, index):
    index.files[add_sdist(index, "old")] = b"no archive"
    assert "were not audited" in unknown(audit(stackpin, "old"))["old"]


def test_no_deps_downloads_no_source(stackpin, index):
    add_sdist(index, "old", requirements=["absent"])
    assert list(unknown(audit(stackpin, "old", options=["--no-deps"]))) == ["old"]
    assert index.downloads == []


def test_a_project_is_unknown_and_a_wheel_at_a_path_is_read(stackpin, index, script):
    (stackpin.folder / "mine").mkdir()
    (stackpin.folder / "mine/setup.py").write_text(script["setup.py"])
    wheel = index.add("top", metadata=["Requires-Dist: mine>=2"])
    (stackpin.folder / wheel).write_bytes(index.files.pop(wheel))
    report = audit(stackpin, "mine[fast] @ ./mine", f"top @ ./{wheel}")
    assert versions(report) == {"mine": "", "top": "1.0"}
    assert list(unknown(report)) == ["mine"]
    assert [f for f in report["findings"] if f["code"] == "version-skew"] == []


def test_a_release_is_not_silently_left_because_its_dependency_has_no_wheel(
    stackpin, index, script
):
    add_sdist(index, "old", files={"PKG-INFO": OLD_METADATA, **script})
    index.add("config", "0.1")
    index.add("config", "2.0", metadata=["Requires-Dist: old"])
    report = audit(stackpin, "config")
    assert (versions(report)["config"], list(unknown(report))) == ("2.0", ["old"])

    stackpin.write_stack(["config"])
    (note,) = stackpin.json("lock", "stack.toml")["findings"]
    assert note["message"].startswith("config 2.0 needs old, which has no wheel")
    assert stackpin.pins() == {"config": "0.1"}


def test_a_release_that_another_package_holds_back_is_not_blamed_on_a_source(stackpin, index):
    add_sdist(index, "models", "0.1")
    index.add("models", "5.0", metadata=["Requires-Dist: tokens<1"])
    for version in ("0.9", "1.0"):
        index.add("tokens", version)
    assert unknown(audit(stackpin, "models", "tokens")) == {}
    stackpin.write_stack(["models", "tokens"])
    assert stackpin.json("lock", "stack.toml")["findings"] == []
