"""zstd and eStargz layers hold the same files as the default ones, and real engines run them."""

import gzip
import hashlib
import io
import json
import os
import random
import shutil
import subprocess
import tarfile
import zlib

import pytest
from conftest import require
from support import images
from support.cli import ROOT, run
from support.index import Index
from support.newer_docker import MIRROR, newer_docker
from support.registry import Registry
from support.wheels import add_odd_wheels

BUILD = ("build", "stack.toml")
TOC = "containerd.io/snapshot/stargz/toc.digest"


def layers_of(stackpin, compression):
    """Each layer's descriptor, bytes and diff ID."""
    stackpin(*BUILD, f"--compression={compression}", "-o", f"oci:{compression}")
    layout = stackpin.folder / compression
    diff_ids = images.config(layout)["rootfs"]["diff_ids"]
    return [
        (layer, images.blob(layout, layer).read_bytes(), diff_id)
        for layer, diff_id in zip(images.manifest(layout)["layers"], diff_ids, strict=True)
    ]


def digest(content):
    return "sha256:" + hashlib.sha256(content).hexdigest()


def entries_of(plain):
    with tarfile.open(fileobj=io.BytesIO(plain)) as tar:
        return {
            entry.name: (entry.get_info(), entry.isfile() and tar.extractfile(entry).read())
            for entry in tar
        }


@pytest.fixture
def stack(stackpin, index):
    stackpin.write_stack(add_odd_wheels(index))
    stackpin("lock", "stack.toml", "--no-audit")


@pytest.mark.usefixtures("stack")
def test_zstd_layers_hold_the_same_tars(stackpin):
    for (layer, packed, diff_id), (_, default, _) in zip(
        layers_of(stackpin, "zstd"), layers_of(stackpin, "gzip"), strict=True
    ):
        plain = run("zstd", "-dc", input=packed, text=False)
        assert layer["mediaType"].endswith("tar+zstd")
        assert (plain, digest(plain)) == (gzip.decompress(default), diff_id)
    made = {path: path.stat().st_mtime_ns for path in stackpin.cached("blobs")}
    stackpin(*BUILD, "--compression=zstd")
    assert all(p.stat().st_mtime_ns == t for p, t in made.items() if p.stat().st_size > 100_000)


@pytest.mark.usefixtures("stack")
def test_estargz_layers_give_each_chunk_alone(stackpin):
    places = {}
    for (layer, packed, diff_id), (_, default, _) in zip(
        layers_of(stackpin, "estargz"), layers_of(stackpin, "gzip"), strict=True
    ):
        assert digest(gzip.decompress(packed)) == diff_id
        entries = entries_of(gzip.decompress(packed))
        (toc,) = entries_of(gzip.decompress(packed[int(packed[-35:-19], 16) :])).values()
        assert (entries.pop("stargz.index.json"), digest(toc[1])) == (
            toc,
            layer["annotations"][TOC],
        )
        rows = json.loads(toc[1])["entries"]
        contents, sizes = {}, {row["name"]: row["size"] for row in rows if "size" in row}
        for row in (row for row in rows if "offset" in row):
            size = row.get("chunkSize") or sizes[row["name"]] - row.get("chunkOffset", 0)
            chunk = zlib.decompressobj(31).decompress(packed[row["offset"] :])[:size]
            assert digest(chunk) == row["chunkDigest"]
            assert size <= 1 << 18
            contents[row["name"]] = contents.get(row["name"], b"") + chunk
        assert contents == {name: content for name, (_, content) in entries.items() if content}
        names = list(entries)
        places |= {name: i < names.index(".prefetch.landmark") for i, name in enumerate(names)}
        del entries[".prefetch.landmark"]
        assert entries == entries_of(gzip.decompress(default))
    assert places[f"{images.SITE_PACKAGES}/odd-1.0.dist-info/METADATA"]
    assert not places[f"{images.SITE_PACKAGES}/odd/compressible.bin"]


def test_a_layer_that_estargz_cannot_list_stays_whole(stackpin):
    (stackpin.folder / "app").mkdir()
    (stackpin.folder / "app" / os.fsdecode(b"caf\xe9")).write_text("x")
    stackpin.write_stack([], '[[copy]]\nfrom = "app"\nto = "/app"\n')
    assert "pull it whole" in stackpin(*BUILD, "--compression=estargz").stderr
    layer, packed, diff_id = layers_of(stackpin, "estargz")[-1]
    assert (digest(gzip.decompress(packed)), "annotations" in layer) == (diff_id, False)


@pytest.mark.usefixtures("stack")
def test_a_wrong_choice_is_refused(stackpin):
    assert "gzip, zstd or estargz" in stackpin(*BUILD, "--compression=xz", status=2).stderr
    stackpin(*BUILD, "--compression=zstd", "--single-member", status=2)


@pytest.fixture(scope="module")
def pushed(real, tmp_path_factory):
    """A registry that has an image with a real base and bytecode, as app:estargz."""
    files = {"alpha/__init__.py": "", "alpha/unread.bin": random.Random(1).randbytes(60_000_000)}
    with Index() as index, Registry(tmp_path_factory.mktemp("registry")) as registry:
        index.add("alpha", files=files)
        index.add("beta4")
        real.environment.update(UV_INDEX=index.url)
        real.index = index
        real.write_stack(["alpha", "beta4"], bytecode=True)
        real("lock", "stack.toml")
        real(*BUILD, "--compression=estargz", "--push", "-t", f"{registry.host}/app:estargz")
        yield registry


@pytest.mark.usefixtures("docker")
@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_engines_run_estargz_as_an_ordinary_image(real, pushed, podman, engine):
    name, variables = f"{pushed.host}/app:estargz", os.environ | podman
    try:
        run(engine, "pull", *(["--tls-verify=false"] * (engine == "podman")), name, env=variables)
        real("test", name, "--device=cpu", f"--engine={engine}", env=podman)
    finally:
        subprocess.run([engine, "rmi", name], capture_output=True, check=False, env=variables)


def test_a_new_runner_compiles_one_wheel_with_a_borrowed_python(real, pushed, tmp_path):
    push = (*BUILD, "--compression=estargz", "--push", "-t", f"{pushed.host}/app:next")
    real.index.add("beta4", "2.0")
    real("lock", "stack.toml", "--upgrade-package", "beta4")
    real.index.downloads.clear()
    empty = {"STACKPIN_CACHE_DIR": tmp_path / "cache"}
    result = real(*push, "--cache-from", f"{pushed.host}/app:estargz", env=empty)
    assert [name for name, _ in real.index.downloads] == ["beta4-2.0-py3-none-any.whl"]
    assert "bootstrapping" not in result.stderr
    assert real.json(*push, "--no-cache-from")["digest"] in result.stdout
    shutil.rmtree(tmp_path / "cache")


@pytest.mark.heavy
def test_the_snapshotter_runs_estargz_without_pulling_it(real, pushed):
    require("go", "version")
    storage = pushed.storage.parents[2]
    with newer_docker(size="", storage=storage, stargz={"NoBackgroundFetch": True}) as node:
        run("docker", "pull", name := f"{MIRROR}/app:estargz", env=node)
        real("test", name, "--device=cpu", "--engine=docker", env=node)
        assert node.bytes_on_its_network() < 60_000_000


def test_a_bundle_of_an_earlier_release_can_be_pulled_lazily(stackpin):
    bundle = ROOT / "tests/released/0.2.0/app.bundle.tar"
    stackpin("build", "--bundle", bundle, "--compression=estargz", "-o", "oci:layout")
    layers = images.manifest(stackpin.folder / "layout")["layers"]
    assert {tuple(layer["annotations"]) for layer in layers} == {(TOC,)}
