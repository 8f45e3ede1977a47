"""Indexes and archives as others' tools write them, and the engines' own ways."""

import hashlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest
from support import images
from support.bases import OCI, write_base
from support.cli import run

AMD64 = {"os": "linux", "architecture": "amd64"}
ABSENT = "sha256:" + hashlib.sha256(b"absent").hexdigest()


def add_image(layout, package, architecture="amd64"):
    """Gives the descriptor of an image that holds one package."""
    metadata = f"lib/site-packages/{package}-1.0.dist-info/METADATA"
    write_base(layout, {metadata: f"Name: {package}\nVersion: 1.0\n"}, architectures=[architecture])
    (entry,) = json.loads((layout / "index.json").read_text())["manifests"]
    return {**entry, "annotations": None}


def add_blob(layout, kind, document):
    content = json.dumps(document).encode()
    digest = hashlib.sha256(content).hexdigest()
    (layout / "blobs/sha256" / digest).write_bytes(content)
    return {"mediaType": OCI + kind, "digest": f"sha256:{digest}", "size": len(content)}


def write_index(layout, *entries):
    (layout / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": entries}))


def packages(stackpin, *arguments, **options):
    return [p["name"] for p in stackpin.json("audit", *arguments, **options)["packages"]]


def archive_of(layout):
    with tarfile.open(path := layout.with_suffix(".tar"), "w") as tar:
        tar.add(layout, ".")
    return path


def test_the_first_image_for_the_platform_is_taken(stackpin):
    layout = stackpin.folder / "layout"
    wanted, other = add_image(layout, "wanted"), add_image(layout, "other")
    entries = [
        {**other, "platform": {**AMD64, "variant": "v3"}},
        {**other, "artifactType": "application/vnd.amazon.soci.index.v2+json"},
        {**other, "mediaType": "application/vnd.example.future"},
        {**other, "platform": {"os": "unknown", "architecture": "unknown"}},
        {**other, "digest": "sha512:00", "platform": {**AMD64, "architecture": "s390x"}},
        {**wanted, "platform": {**AMD64, "variant": None}},
        {**other, "annotations": {"io.github.containers.compression.zstd": "true"}},
    ]
    index = add_blob(layout, "index.v1+json", {"schemaVersion": 2, "manifests": entries})
    signature = {**other, "annotations": {"io.containerd.manifest.subject": index["digest"]}}
    write_index(layout, index, signature)
    assert packages(stackpin, "layout", "--platform=linux/amd64") == ["wanted"]

    def named(entry, tag):
        return {**entry, "annotations": {"org.opencontainers.image.ref.name": tag}}

    write_index(layout, named(wanted, "a"), named(other, "b"))
    assert "it holds 2 images" in stackpin("audit", "layout", status=2).stderr


def test_an_index_may_list_platforms_that_were_not_saved(stackpin):
    layout = stackpin.folder / "layout"
    pulled = add_image(layout, "pulled", "arm64")
    entries = [{**pulled, "digest": ABSENT, "platform": AMD64}, pulled]
    write_index(layout, add_blob(layout, "index.v1+json", {"manifests": entries}))
    assert packages(stackpin, archive_of(layout)) == ["pulled"]


def test_what_is_no_image_is_named(stackpin):
    layout = stackpin.folder / "layout"
    add_image(layout, "alpha")
    chart = images.manifest(layout)
    chart["config"]["mediaType"] = "application/vnd.cncf.helm.config.v1+json"
    write_index(layout, add_blob(layout, "manifest.v1+json", chart))
    assert "cncf.helm.config" in stackpin("audit", "layout", status=2).stderr

    deep = "[" * 100_000 + "]" * 100_000
    (layout / "index.json").write_text(f'{{"manifests": [{{"platform": {deep}}}]}}')
    assert "nest deeper than 64" in stackpin("audit", "layout", status=2).stderr


@pytest.mark.parametrize("engine", ["docker", "podman"])
def test_a_name_with_no_tag_means_latest_alone(stackpin, request, new_tag, engine):
    request.getfixturevalue(engine)
    name = new_tag().replace(":", "-")
    try:
        for tag in ("latest", "older"):
            (folder := stackpin.folder / tag).mkdir()
            info = folder / f"lib/site-packages/{tag}-1.0.dist-info"
            info.mkdir(parents=True)
            (info / "METADATA").write_text(f"Name: {tag}\nVersion: 1.0\n")
            run(engine, "import", archive_of(folder), f"localhost/{name}:{tag}")
        own_store = {"HOME": Path.home()}
        found = packages(stackpin, f"localhost/{name}", "--engine", engine, env=own_store)
        assert found == ["latest"]
    finally:
        run(engine, "rmi", "--force", f"localhost/{name}:latest", f"localhost/{name}:older")


def put_docker(stackpin, folder, script):
    (folder / "docker").write_text(f"#!/bin/sh\n{script}")
    (folder / "docker").chmod(0o755)
    stackpin.environment["PATH"] = f"{folder}:{stackpin.environment['PATH']}"


@pytest.mark.usefixtures("podman")
def test_a_docker_that_is_podman_is_taken_for_podman(stackpin, tmp_path):
    put_docker(stackpin, tmp_path, f'exec {shutil.which("podman")} "$@"')
    assert "podman has no image" in stackpin("test", "stackpin-test:absent", status=2).stderr
