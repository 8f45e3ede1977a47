"""A runner with an empty cache takes layers from a registry, and gives a cold build's digest."""

import hashlib
import json
import random
import shutil

import pytest
from support import images
from support.projects import write_project
from support.wheels import Member, add_odd_wheels

pytestmark = pytest.mark.usefixtures("registry")

BUILD = ("build", "stack.toml")
FORMS = [(), ("--single-member",), ("--compression=zstd",), ("--compression=estargz",)]


def bucket(name):
    return int(hashlib.sha256(name.encode()).hexdigest()[:4], 16) % 8


def mates_of(name, count):
    """Names whose wheels share its layer."""
    return [m for m in (f"mate{i}" for i in range(200)) if bucket(m) == bucket(name)][:count]


def fresh(stackpin, index, *arguments, **options):
    """Gives the report, and the packages that were downloaded."""
    shutil.rmtree(stackpin.cache)
    index.downloads.clear()
    report = stackpin.json(*BUILD, *arguments, **options)
    return report, sorted({name.split("-")[0] for name, _ in index.downloads})


def cold(stackpin, index, *form):
    report, _ = fresh(stackpin, index, *form)
    assert "borrowed_layers" not in report
    return report["digest"]


def relock(stackpin, packages):
    stackpin.write_stack(packages)
    stackpin("lock", "stack.toml", "--upgrade")


@pytest.fixture
def packages(stackpin, index):
    index.add("nvidia-big", files={"big.bin": random.Random(1).randbytes(3_000_000)})
    names = ["nvidia-big", *add_odd_wheels(index), *mates_of("odd", 2)]
    for mate in names[-2:]:
        index.add(mate, files={f"space/{mate}.py": "x = 1\n", "space/__init__.py": ""})
    relock(stackpin, names)
    return names


@pytest.fixture
def push(registry):
    return ("--push", "-t", f"{registry.host}/app")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.usefixtures("packages")
def test_an_unchanged_image_needs_no_wheel_and_no_layer(stackpin, index, proxy, form):
    push = ("--push", "-t", f"{proxy.host}/app", *form)
    first = stackpin.json(*BUILD, *push)
    proxy.requests.clear()
    # No mirror is there, so no base could be made.
    shutil.rmtree(next(stackpin.environment["HOME"].glob("mirror-*")))
    report, downloaded = fresh(stackpin, index, *push)
    assert (report["digest"], report["pushed_bytes"], downloaded) == (first["digest"], 0, [])
    config = proxy.registry.manifest(first["digest"])["config"]["digest"]
    assert proxy.paths("GET", "/blobs/") == [f"/v2/app/blobs/{config}"]


@pytest.mark.parametrize("form", FORMS)
def test_a_change_downloads_only_what_is_new(stackpin, index, registry, packages, push, form):
    stackpin(*BUILD, *push, *form)
    changed, added = mates_of("odd", 3)[1:]
    index.add(changed, "2.0", files={"other/place.py": "x = 2\n"})
    index.add(added)
    for names, new in [
        (packages, [changed]),
        ([*packages, added], [added]),
        ([name for name in packages if not name.startswith("mate")], []),
        (packages, sorted(packages[-2:])),
    ]:
        relock(stackpin, names)
        report, downloaded = fresh(stackpin, index, *push, *form)
        assert downloaded == new
        assert report["digest"] == cold(stackpin, index, *form)
    registry.assert_is_sound("app")


def test_a_file_that_another_wheel_replaced_comes_back(stackpin, index, push, tmp_path):
    first, last = sorted(mates_of("odd", 2))
    index.add(first, files={"shared.txt": "first", "tool": Member(b"", mode=0o755)})
    index.add(last, files={"shared.txt": "last"})
    stackpin.write_stack([first, last])
    stackpin("lock", "stack.toml", "--no-audit")
    stackpin(*BUILD, *push)
    relock(stackpin, [first])
    _, downloaded = fresh(stackpin, index, *push, "-o", "oci:layout")
    root = images.unpack(stackpin.folder / "layout", tmp_path / "root")
    assert ((root / images.SITE_PACKAGES / "shared.txt").read_text(), downloaded) == (
        "first",
        [first],
    )


def swap_records(layers):
    layers[1]["annotations"], layers[0]["annotations"] = (x["annotations"] for x in layers[:2])


def swap_layers(layers):
    for key in ("digest", "size"):
        layers[1][key], layers[0][key] = layers[0][key], layers[1][key]


def move_parts(layers):
    (shared,) = [x["annotations"] for x in layers if "stackpin.parts" in x.get("annotations", {})]
    shared["stackpin.parts"] = shared["stackpin.parts"].replace("-", "-1")


def drop_records(layers):
    for layer in layers:
        layer.pop("annotations", None)


def garble_records(layers):
    for layer in layers:
        layer["annotations"] = dict.fromkeys(layer.get("annotations", {}), "\0:-,")


@pytest.mark.parametrize(
    "lie", [swap_records, swap_layers, move_parts, drop_records, garble_records]
)
def test_a_false_record_is_not_believed(stackpin, index, registry, packages, push, lie):
    manifest = registry.manifest(stackpin.json(*BUILD, *push)["digest"])
    lie(manifest["layers"])
    registry.put("app/manifests/latest", json.dumps(manifest))
    relock(stackpin, packages[:-1])
    report, downloaded = fresh(stackpin, index, *push)
    assert downloaded != []
    assert report["digest"] == cold(stackpin, index)
    registry.assert_is_sound("app")


@pytest.mark.parametrize("damage", ["gone", "cut", "flipped"])
def test_a_damaged_layer_gives_no_parts(stackpin, index, registry, packages, push, damage):
    layers = registry.manifest(stackpin.json(*BUILD, *push)["digest"])["layers"]
    (shared,) = [x for x in layers if "stackpin.parts" in x.get("annotations", {})]
    blob = registry.blob(shared["digest"])
    if damage == "gone":
        shutil.rmtree(blob.parent)
    else:
        blob.write_bytes(blob.read_bytes()[:-1] + (b"" if damage == "cut" else b"X"))
    relock(stackpin, packages[:-1])
    report, downloaded = fresh(stackpin, index, *push)
    assert "odd" in downloaded
    assert "nvidia_big" not in downloaded
    assert report["digest"] == cold(stackpin, index)


def test_a_forged_record_reaches_no_build_that_trusts_nothing(
    stackpin, index, registry, packages, push
):
    honest = stackpin.json(*BUILD, *push)
    manifest = registry.manifest(honest["digest"])
    config = registry.manifest(manifest["config"]["digest"])
    for layer, diff_id, entry in zip(
        manifest["layers"], config["rootfs"]["diff_ids"], config["history"], strict=True
    ):
        if "stackpin.parts" in (record := layer.get("annotations", {})):
            # As docs/registries.md defines it. Each wheel now seems to have one folder alone.
            labels = [word.split(":")[0] for word in record["stackpin.parts"].split()]
            record["stackpin.parts"] = " ".join(f"{label}:0-0" for label in labels)
            fields = [record[f"stackpin.{key}"] for key in ("inputs", "parts", "format")]
            fields += [layer["digest"][7:], diff_id[7:], str(layer["size"]), layer["mediaType"], ""]
            fields.append(entry["created_by"].removeprefix("stackpin: "))
            record["stackpin.seal"] = hashlib.sha256("\n".join(fields).encode()).hexdigest()
    registry.put("app/manifests/latest", json.dumps(manifest))
    relock(stackpin, packages[:-1])
    right = cold(stackpin, index)
    assert fresh(stackpin, index, *push)[0]["digest"] != right
    report = stackpin.json(*BUILD, *push, "--no-cache-from")
    assert (report["digest"], report.get("borrowed_layers")) == (right, None)


@pytest.mark.usefixtures("packages")
def test_another_image_can_be_named(stackpin, index, registry, push, tmp_path):
    digest = stackpin.json(*BUILD, *push)["digest"]
    other = ("--push", "-t", f"{registry.host}/other")
    report, downloaded = fresh(stackpin, index, *other, "--cache-from", f"{registry.host}/app")
    assert (report["digest"], downloaded) == (digest, [])
    assert report["pushed_bytes"] < 10_000
    registry.assert_is_sound("other")

    by_digest = ("--cache-from", f"{registry.host}/app@{digest}")
    assert fresh(stackpin, index, *by_digest, "-o", "oci:layout")[1] == []
    images.unpack(stackpin.folder / "layout", tmp_path / "root")

    shutil.rmtree(stackpin.cache)
    result = stackpin(
        *BUILD, "--cache-from", f"{registry.host}/absent", "--cache-from=127.0.0.1:1/a"
    )
    assert result.stderr.count("offers no layer") == 2
    assert digest in result.stdout
    assert "leave out" in stackpin(*BUILD, *by_digest, "--no-cache-from", status=2).stderr
    stackpin(*BUILD, "--cache-from", "Not a name", status=2)


def test_an_application_takes_the_layers_of_its_parent(stackpin, index, registry, packages, push):
    stackpin(*BUILD, *push)
    (stackpin.folder / "stack.toml").rename(stackpin.folder / "parent.toml")
    stackpin.lock_path.rename(stackpin.folder / "parent.lock.json")
    index.add("own")
    text = 'name = "child"\nextends = "parent.toml"\npackages = ["own"]\n'
    (stackpin.folder / "stack.toml").write_text(text)
    stackpin("lock", "stack.toml")
    child = ("--push", "-t", f"{registry.host}/child", "--cache-from", f"{registry.host}/app")
    report, downloaded = fresh(stackpin, index, *child)
    assert (report["digest"], downloaded) == (cold(stackpin, index), ["own"])


def test_a_source_is_built_only_if_its_layer_is_not_offered(stackpin, index, push):
    write_project(stackpin.folder / "project", "local")
    relock(stackpin, ["local @ ./project"])
    digest = stackpin.json(*BUILD, *push)["digest"]
    report, _ = fresh(stackpin, index, *push)
    assert (report["digest"], "sources" in report["timings"]) == (digest, False)
    report, _ = fresh(stackpin, index, *push, "-t", push[-1] + ":2", "--compression=zstd")
    assert "sources" in report["timings"]


@pytest.mark.parametrize("first", ["file", "folder"])
@pytest.mark.parametrize("place", ["", "{}-1.0.data/scripts/"])
def test_a_collision_with_a_borrowed_layer_is_refused(stackpin, index, push, first, place):
    for name, path in [("nvidia_file", "x"), ("nvidia_folder", "x/y")]:
        index.add(name.replace("_", "-"), files={place.format(name) + path: "text"})
    relock(stackpin, [f"nvidia-{first}"])
    stackpin(*BUILD, *push)
    waiver = '[[waive]]\ncode = "file-collision"\npackage = "nvidia-folder"\nreason = "none"\n'
    stackpin.write_stack(["nvidia-file", "nvidia-folder"], waiver)
    stackpin("lock", "stack.toml")
    assert "both a file" in fresh(stackpin, index, *push, status=2)[0]["error"]["message"]


def test_equal_files_that_were_compressed_apart_stay_apart(stackpin, index, push):
    first, last = sorted(mates_of("odd", 2))
    index.add(first, files={"shared.pyc": Member(b"abc" * 999)})
    index.add(last, files={"shared.pyc": Member(b"abc" * 999, stored=True)})
    relock(stackpin, [first, last])
    stackpin(*BUILD, *push)
    relock(stackpin, [first])
    assert fresh(stackpin, index, *push)[0]["digest"] == cold(stackpin, index)


def test_the_sbom_is_as_full_as_that_of_a_cold_build(stackpin, index, push):
    index.add("big", files={"big.bin": random.Random(1).randbytes(17_000_000)})
    relock(stackpin, ["big"])
    first = stackpin.json(*BUILD, *push, "--attest")
    again, _ = fresh(stackpin, index, *push, "--attest")
    assert (again["findings"], again["borrowed_layers"]) == (first["findings"], 2)
