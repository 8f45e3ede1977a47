"""What a build leaves on disk and in the engine, and when it must leave nothing."""

import os
import random

import pytest
from support import images
from support.cli import wait_until
from support.environments import codes
from support.projects import write_project

BUILD = ("build", "stack.toml", "-o", "oci:layout")


def damage(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.write(b"damage")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_damage_in_a_layout_is_mended_and_never_reaches_the_cache(stackpin, index, tmp_path):
    index.add("alpha")
    stackpin.write_stack(["alpha"])
    stackpin(*BUILD)
    for blob in (stackpin.folder / "layout/blobs/sha256").iterdir():
        damage(blob)
    stackpin.assert_cache_is_sound()
    stackpin(*BUILD)
    images.unpack(stackpin.folder / "layout", tmp_path / "root")


def test_a_layout_that_is_linked_to_the_cache_is_parted_from_it(stackpin):
    stackpin.write_stack([])
    stackpin(*BUILD)
    for cached in stackpin.cached("blobs"):
        if (blob := stackpin.folder / "layout/blobs/sha256" / cached.name).exists():
            blob.unlink()
            blob.hardlink_to(cached)
    stackpin(*BUILD)
    assert {cached.stat().st_nlink for cached in stackpin.cached("blobs")} == {1}


def test_the_same_holds_for_a_build_context(stackpin, index):
    wheel = index.add("alpha")
    (stackpin.folder / "main.py").write_text("print()\n")
    stackpin.write_stack(["alpha"], '[[copy]]\nfrom = "main.py"\nto = "/app/"\n')
    stackpin(*(command := ("dockerfile", "stack.toml", "--wheels", "-o", "context")))
    files = [stackpin.folder / "context" / n for n in (f"wheels/{wheel}", "stackpin-copy-1.tar.gz")]
    sound = [path.read_bytes() for path in files]
    for path in files:
        damage(path)
    stackpin.assert_cache_is_sound()
    stackpin(*command)
    assert [path.read_bytes() for path in files] == sound


@pytest.mark.parametrize(
    ("file", "inner"),
    [
        ("docs", "docs/index.md"),
        ("ns/part", "ns/part/deep/x.py"),
        ("{}/data/share", "{}/data/share/x"),
    ],
)
@pytest.mark.parametrize("first", ["alpha", "nvidia-big"])
def test_a_file_where_another_wheel_has_a_folder(stackpin, index, file, inner, first):
    index.add(first, files={file.format(f"{first.replace('-', '_')}-1.0.data"): "text"})
    index.add("nvidia-other", files={inner.format("nvidia_other-1.0.data"): "text"})
    stackpin.write_stack([first, "nvidia-other"])
    assert "where nvidia-other 1.0 has a folder" in stackpin("lock", "stack.toml", status=1).stderr
    stackpin("lock", "stack.toml", "--no-audit")
    assert "file-collision" in codes(stackpin.json("audit", "stack.toml", status=1), "error")
    for _ in range(2):
        said = stackpin(*BUILD, status=2).stderr
        assert f"both a file, from {first}==1.0, and a folder, from nvidia-other==1.0" in said
        # As in a cache of 0.1.0, which has the layers and no list of their paths.
        for record in stackpin.cached("records"):
            if b"\0/opt/venv/" in record.read_bytes():
                record.unlink()
    assert not (stackpin.folder / "layout").exists()


def test_a_load_is_done_only_when_the_engine_gives_the_image_back(stackpin, tmp_path):
    (tmp_path / "docker").write_text('#!/bin/sh\n[ "$1" != load ] || cat >/dev/null\n')
    (tmp_path / "docker").chmod(0o755)
    stackpin.write_stack([])
    path = {"PATH": f"{tmp_path}:{stackpin.environment['PATH']}"}
    said = stackpin("build", "stack.toml", "--load", env=path, status=3).stderr
    assert "does not give it back as demo:latest" in said


def test_what_a_killed_run_leaves_goes_with_the_next(stackpin, index, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    stackpin.environment["TMPDIR"] = temporary
    index.faults[index.add("alpha", files={"big": random.Random(1).randbytes(30_000_000)})] = [
        "stall"
    ]
    stackpin.write_stack(["alpha"])

    def leftovers():
        return [*temporary.glob("stackpin-*"), *stackpin.folder.glob(".stackpin-*")]

    stalled = stackpin.start("lock", "stack.toml")
    assert index.stalled.wait(60)
    assert (in_use := leftovers())
    stackpin("cache")
    assert leftovers() == in_use
    stalled.kill()
    stalled.communicate()
    stackpin("cache")
    assert leftovers() == []

    stackpin("build", "stack.toml")

    def kill_while_it_writes():
        writing = stackpin.start("build", "stack.toml", "-o", "tar:image.tar")
        wait_until(lambda: leftovers() or writing.poll() is not None)
        writing.kill()
        writing.communicate()
        return leftovers()

    wait_until(kill_while_it_writes)
    (stackpin.folder / ".stackpin-notes").write_text("the user's")
    stackpin("build", "stack.toml", "-o", "tar:image.tar")
    assert [path.name for path in leftovers()] == [".stackpin-notes"]


def test_a_failure_of_the_file_system_ends_only_its_own_cell(stackpin):
    (stackpin.folder / "loop").symlink_to("loop")
    (stackpin.folder / "fine").write_text("")
    more = '[matrix]\nfile = ["loop", "fine"]\n[[copy]]\nfrom = "{matrix.file}"\nto = "/app/"\n'
    stackpin.write_stack([], more)
    report = stackpin.json("build", "stack.toml", status=3)
    assert [cell["ok"] for cell in report["cells"]] == [False, True]


def test_fetch_mends_a_damaged_base(stackpin):
    stackpin.write_stack([])
    stackpin("fetch", "stack.toml")
    (layer,) = stackpin.cached("blobs")
    damage(layer)
    stackpin("fetch", "stack.toml")
    assert stackpin.cached("blobs") == [layer]
    stackpin.assert_cache_is_sound()


def test_a_strict_build_does_not_pass_on_its_second_try(stackpin, index):
    for name in ("alpha", "beta"):
        index.add(name, files={"shared.py": f"NAME = {name!r}\n"})
    stackpin.write_stack(["alpha", "beta"])
    for _ in range(2):
        assert "file-collision" in stackpin(*BUILD, "--strict", status=1).stdout
    assert "both install shared.py" in stackpin("export", "stack.toml").stderr


def test_an_export_keeps_its_input_and_its_warning(stackpin):
    write_project(stackpin.folder / "lib", "lib")
    (requirements := stackpin.folder / "requirements.txt").write_text("lib @ ./lib\n")
    stackpin.write_stack([], requirements=["requirements.txt"])
    stackpin("export", "stack.toml", "-o", requirements, status=2)
    assert requirements.read_text() == "lib @ ./lib\n"
    assert codes(stackpin.json("export", "stack.toml"), "warning") == ["no-hashes"]
    assert "no-hashes" not in stackpin("export", "stack.toml", "--strict", status=1).stdout
