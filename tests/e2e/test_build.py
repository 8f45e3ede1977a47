import json
import os
import random
import resource
import shutil
import signal
import struct
import zipfile
import zlib
from io import BytesIO

import pytest
from support import images
from support.cli import run, wait_until
from support.wheels import LONG_PATH, Member, add_odd_wheels

BUILD = ("build", "stack.toml")


def build_layout(stackpin, *options, **kwargs):
    stackpin(*BUILD, "-o", "oci:layout", *options, **kwargs)
    return stackpin.folder / "layout"


@pytest.mark.parametrize("options", [[], ["--single-member"]])
def test_wheels_are_installed_as_uv_installs_them(stackpin, index, tmp_path, options):
    stackpin.write_stack(add_odd_wheels(index))
    root = images.unpack(build_layout(stackpin, *options), tmp_path / "root")
    stackpin("dockerfile", "stack.toml", "--wheels", "-o", "context")
    by_uv = images.install_with_uv((stackpin.folder / "context/wheels").iterdir(), tmp_path / "uv")

    ours = images.snapshot(root / images.SITE_PACKAGES)
    assert LONG_PATH in ours
    assert ours == images.snapshot(by_uv)
    images.assert_records_are_true(root, 3)

    venv = root / "opt/venv"
    assert images.snapshot(venv / "share") == images.snapshot(tmp_path / "uv/share")
    assert (venv / "include/site/python3.13/odd/odd.h").read_text() == "int odd;\n"
    assert (venv / "lib/python3.13/site-packages/odd/folder").is_dir()
    assert (venv / "bin/odd-python").read_bytes() == b"#!/opt/venv/bin/python\nprint('script')\n"
    for script in (tmp_path / "uv/bin").iterdir():
        assert os.access(venv / "bin" / script.name, os.X_OK)
    assert (root / "opt/stackpin/lock.json").read_bytes() == stackpin.lock_path.read_bytes()


def test_data_for_a_versioned_folder_does_not_hide_the_link(stackpin, index, tmp_path):
    index.add("alpha", files={"alpha-1.0.data/data/lib/python3.13/site-packages/a.pth": "x"})
    stackpin.write_stack(["alpha"])
    root = images.unpack(build_layout(stackpin), tmp_path / "root")
    assert (root / "opt/venv/lib/python3.13").is_symlink()
    assert (root / images.SITE_PACKAGES / "a.pth").is_file()


def test_a_layer_holds_the_wheels_own_compressed_bytes(stackpin, index):
    text = " ".join(str(random.Random(n).random()) for n in range(5000))
    wheel = index.files[index.add("alpha", files={"alpha.txt": text})]
    info = zipfile.ZipFile(BytesIO(wheel)).getinfo("alpha.txt")
    start = info.header_offset + 30 + sum(struct.unpack_from("<HH", wheel, info.header_offset + 26))
    stackpin.write_stack(["alpha"])

    def wheel_layer(*options):
        layout = build_layout(stackpin, *options)
        return images.blob(layout, images.manifest(layout)["layers"][2]).read_bytes()

    assert wheel[start : start + info.compress_size] in wheel_layer()
    first_member = zlib.decompressobj(wbits=31)
    assert text.encode() in first_member.decompress(wheel_layer("--single-member"))
    assert first_member.unused_data == b""


def test_the_digest_depends_on_the_lock_and_base_alone(stackpin, index, tmp_path):
    stackpin.write_stack(add_odd_wheels(index))
    first = stackpin.json(*BUILD, "--jobs", "1")["digest"]
    elsewhere = {"STACKPIN_CACHE_DIR": tmp_path / "other", "TZ": "Asia/Tokyo"}
    assert stackpin.json(*BUILD, "--jobs", "8", env=elsewhere, umask=0o077)["digest"] == first
    assert stackpin.json(*BUILD)["digest"] == first
    layout = build_layout(stackpin, env={"SOURCE_DATE_EPOCH": "1700000000"})
    assert images.config(layout)["created"] == "2023-11-14T22:13:20Z"


def test_changing_one_package_fetches_and_builds_one_layer(stackpin, index):
    for name in ("alpha", "nvidia-big"):
        index.add(name)
    stackpin.write_stack(["alpha", "nvidia-big"])
    stackpin(*BUILD)
    for path in stackpin.cached("wheels"):
        path.unlink()
    newer = index.add("alpha", "2.0")
    stackpin("lock", "stack.toml", "--upgrade", "--no-audit")
    index.downloads.clear()
    assert "building 1 layer from 1 wheel; 1 cached" in stackpin(*BUILD).stderr
    assert index.downloads == [(newer, None)]


def test_a_gpu_image_has_what_runtimes_look_for(stackpin):
    stackpin.write_stack([], '[target]\ngpus = ["H100"]\n')
    variables = dict(v.split("=") for v in images.config(build_layout(stackpin))["config"]["Env"])
    assert variables["NVIDIA_VISIBLE_DEVICES"] == "all"
    assert variables["NVIDIA_DRIVER_CAPABILITIES"] == "compute,utility"
    assert variables["LD_LIBRARY_PATH"] == "/usr/local/nvidia/lib64"
    assert variables["PATH"].startswith("/opt/venv/bin:/usr/local/nvidia/bin:/usr/local/sbin:")


def test_builds_that_start_together_bootstrap_their_base_once(stackpin):
    stackpin.write_stack([])
    stackpin("lock", "stack.toml")
    builds = [stackpin.start(*BUILD, env={"STANDIN_SECONDS": "1"}) for _ in range(3)]
    assert sum("bootstrapping" in build.communicate()[1] for build in builds) == 1
    assert [build.returncode for build in builds] == [0, 0, 0]
    assert stackpin.cached("partial") == []


def test_frozen_refuses_a_missing_lock(stackpin):
    stackpin.write_stack([])
    assert "does not exist" in stackpin(*BUILD, "--frozen", status=1).stderr


@pytest.mark.usefixtures("skopeo")
def test_skopeo_reads_both_outputs_and_a_layout_keeps_other_tags(stackpin, index):
    stackpin.write_stack(add_odd_wheels(index))
    digest = stackpin.json(*BUILD, "-t", "a:one", "-o", "oci:layout", "-o", "tar:out/i.tar")[
        "digest"
    ]
    stackpin(*BUILD, "-t", "a:two", "-o", "oci:layout", "--single-member")
    for source in ("oci:layout:one", "oci-archive:out/i.tar"):
        assert json.loads(run("skopeo", "inspect", source, cwd=stackpin.folder))["Digest"] == digest
    for source in ("oci:layout:two", "docker-archive:out/i.tar"):
        run("skopeo", "--insecure-policy", "copy", source, "dir:copy", cwd=stackpin.folder)


def test_an_output_never_replaces_something_else(stackpin):
    stackpin.write_stack([])
    assert "not an OCI layout" in stackpin(*BUILD, "-o", "oci:.", status=2).stderr
    assert "not a plain file" in stackpin(*BUILD, "-o", "tar:/dev/null", status=2).stderr


def test_without_an_engine_it_still_builds(stackpin):
    stackpin.write_stack([])
    stackpin("fetch", "stack.toml")
    report = stackpin.json(*BUILD, "--load", "-o", "tar:i.tar", status=3, env={"PATH": "/none"})
    assert "docker: not installed" in report["error"]["message"]
    assert report["digest"].startswith("sha256:")
    assert (stackpin.folder / "i.tar").is_file()


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"../../../../../etc/cron.d/x": "x"},
            "the path '../../../../../etc/cron.d/x' leads outside",
        ),
        ({"bad-1.0.data/data/../x": "x"}, "leads outside"),
        ({"/etc/passwd": "x"}, "leads outside"),
        ({"bad-1.0.dist-info/entry_points.txt": "[console_scripts]\n../x = a:b"}, "leads outside"),
        (
            {"bad-1.0.dist-info/entry_points.txt": "[console_scripts]\nx = os;id:b"},
            "not module:function",
        ),
        ({"bad-1.0.data/scripts/python3": "x"}, "which the environment needs"),
        ({"bad-1.0.data/data/pyvenv.cfg": "x"}, "which the environment needs"),
        ({"bad-1.0.data/other/x": "x"}, "which wheels do not have"),
        ({".wh.numpy": ""}, "that name deletes a file"),
        ({"a": "x", "a/b": "x"}, "both a file and a folder"),
        ({"a": "x", "./a": "y"}, "two different files"),
        ({"bad-1.0.dist-info/WHEEL": "Wheel-Version: 2.0\n"}, "version 2.0 of the wheel format"),
    ],
)
def test_a_bad_wheel_is_refused_and_the_cache_stays_usable(stackpin, index, files, expected):
    index.add("alpha")
    name = index.add("bad", files=files)
    stackpin.write_stack(["alpha", "bad"])
    stackpin("lock", "stack.toml", "--no-audit")
    error = stackpin(*BUILD, "-o", "tar:image.tar", status=2).stderr
    assert f"error: {name}: " in error
    assert expected in error
    assert sorted(os.listdir(stackpin.folder)) == ["stack.lock.json", "stack.toml"]
    stackpin.assert_cache_is_sound()
    stackpin.write_stack(["alpha"])
    stackpin("lock", "stack.toml")
    stackpin(*BUILD)


def test_a_wheel_with_a_wrong_crc_is_refused(stackpin, index):
    name = index.add("bad", files={"bad.bin": Member(b"original", stored=True)})
    index.files[name] = index.files[name].replace(b"original", b"modified")
    stackpin.write_stack(["bad"])
    stackpin("lock", "stack.toml", "--no-audit")
    assert f"{name}: bad.bin: its CRC is wrong" in stackpin(*BUILD, status=2).stderr


def test_damage_to_a_cached_wheel_is_noticed_or_harmless(stackpin, index):
    index.add("alpha", files={"alpha.py": "print('hello')\n" * 40})
    stackpin.write_stack(["alpha"])
    stackpin(*BUILD)
    (wheel,) = stackpin.cached_wheels()
    whole = wheel.read_bytes()
    chance = random.Random(2)
    statuses = set()
    for _ in range(60):
        damaged = bytearray(whole)
        damaged[chance.randrange(len(whole))] ^= 0xFF
        wheel.write_bytes(damaged)
        shutil.rmtree(stackpin.cache / "v1/records")
        process = stackpin.start(*BUILD)
        error = process.communicate()[1]
        statuses.add(process.returncode)
        if process.returncode != 0:
            assert "the cache's copy of alpha-1.0-py3-none-any.whl was damaged" in error
            assert not wheel.exists()
    assert statuses == {0, 3}


def test_a_full_disk_leaves_the_cache_usable(stackpin, index):
    stackpin.write_stack(add_odd_wheels(index))
    stackpin("fetch", "stack.toml")
    error = stackpin(
        *BUILD,
        status=3,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999)),
    ).stderr
    assert "free some space" in error
    stackpin.assert_cache_is_sound()
    stackpin(*BUILD)


def test_ctrl_c_mid_build_leaves_the_cache_usable(stackpin, index, tmp_path):
    index.add(
        "alpha", files={"alpha.bin": Member(random.Random(3).randbytes(40_000_000), stored=True)}
    )
    stackpin.write_stack(["alpha"])
    stackpin("fetch", "stack.toml")
    process = stackpin.start(*BUILD, "-o", "tar:image.tar")
    while not process.stderr.readline().startswith("building 1 layer"):
        assert process.poll() is None
    wait_until(lambda: stackpin.cached("scratch"))
    process.send_signal(signal.SIGINT)
    assert (
        "error: interrupted\nhint: finished downloads and layers are kept"
        in process.communicate()[1]
    )
    assert process.returncode == 130
    assert not (stackpin.folder / "image.tar").exists()
    stackpin.assert_cache_is_sound()
    fresh = stackpin.json(*BUILD, env={"STACKPIN_CACHE_DIR": tmp_path / "fresh"})
    assert stackpin.json(*BUILD)["digest"] == fresh["digest"]


def test_dockerfile_does_not_replace_the_users_own_files(stackpin):
    stackpin.write_stack([])
    (stackpin.folder / "requirements.txt").write_text("mine\n")
    assert (
        "stackpin did not write it"
        in stackpin("dockerfile", "stack.toml", "-o", ".", status=2).stderr
    )
    assert (stackpin.folder / "requirements.txt").read_text() == "mine\n"
    assert not (stackpin.folder / "Dockerfile").exists()


def test_a_wheels_folder_keeps_up_with_the_lock(stackpin, index):
    names = [index.add("alpha"), index.add("beta")]
    stackpin.write_stack(["alpha"])
    stackpin("dockerfile", "stack.toml", "--wheels")
    stackpin.write_stack(["alpha", "beta"])
    stackpin("lock", "stack.toml")
    stackpin("dockerfile", "stack.toml")
    assert sorted(os.listdir(stackpin.folder / "dockerfiles/demo/wheels")) == names


def test_builds_that_share_a_layout_keep_each_others_images(stackpin):
    stackpin.write_stack([])
    stackpin(*BUILD)
    builds = [stackpin.start(*BUILD, "-t", name, "-o", "oci:~/layout") for name in "abcdef"]
    for build in builds:
        assert "wrote" in build.communicate()[0]
    entries = json.loads((stackpin.environment["HOME"] / "layout/index.json").read_text())[
        "manifests"
    ]
    assert (
        len({entry["annotations"]["org.opencontainers.image.ref.name"] for entry in entries}) == 6
    )


@pytest.mark.parametrize("output", ["tar:image.tar", "oci:layout"])
def test_a_layer_that_was_damaged_in_the_cache_is_never_written_out(stackpin, output):
    stackpin.write_stack([])
    stackpin("fetch", "stack.toml")
    (base,) = stackpin.cached("blobs")
    base.write_bytes(bytes(base.stat().st_size))
    assert "was damaged" in stackpin(*BUILD, "-o", output, status=3).stderr
    stackpin(*BUILD, "-o", output)
    stackpin.assert_cache_is_sound()
