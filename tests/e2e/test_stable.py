"""Debian's files outlast the mirror, in a snapshot or a bundle. mmdebstrap is a stand-in."""

import hashlib
import io
import json
import shutil
import tarfile

import pytest
from support import images
from support.bases import like_python_slim, write_base
from support.cli import ROOT, run
from support.environments import codes
from support.mirrors import Files, as_snapshot, debs_of, flipped

BUILD = ("build", "stack.toml", "--frozen")
LIBC = "libc6_2.41-1_all.deb"
MOVED_ON = {"STANDIN_LIBC": "2.41-2"}


@pytest.fixture
def built(stackpin, tmp_path):
    """The digest and the .deb files of a stack. The cache is then a new one."""
    stackpin.write_stack([], system=["hello"])
    stackpin("lock", "stack.toml")
    digest = stackpin.json(*BUILD)["digest"]
    debs = debs_of(stackpin.lock(), stackpin.cache / "v1/wheels")
    stackpin.cache = tmp_path / "new-cache"
    return digest, debs


def test_no_mirrors_address_reaches_the_image_and_apt_has_debians_own(stackpin, built, tmp_path):
    digest, debs = built
    with Files(debs) as mirror:
        env = {"STACKPIN_DEBIAN_MIRROR": f"http://me:secret@{mirror.host}", **MOVED_ON}
        assert stackpin.json(*BUILD, "-o", "oci:layout", env=env)["digest"] == digest
    root = images.unpack(stackpin.folder / "layout", tmp_path / "root")
    assert (root / "etc/apt/sources.list").read_text().splitlines() == [
        "deb http://debian.example/debian trixie main",
        "deb http://debian.example/debian trixie-updates main",
    ]
    assert not (root / "etc/hostname").exists()


@pytest.mark.parametrize("form", ["root", "template", "archive", "copy", "lookup", "apt"])
def test_a_dropped_file_comes_from_a_snapshot(stackpin, built, tmp_path, form):
    digest, debs = built
    files = {"copy": debs, "lookup": {}}.get(form, as_snapshot(stackpin.lock(), debs))
    for name, deb in stackpin.lock()["debs"].items() if form == "lookup" else ():
        answer = {
            "result": [
                {"architecture": "s390x", "hash": "0"},
                {"architecture": "all", "hash": name},
            ]
        }
        files[f"/mr/binary/{name}/{stackpin.lock()['system'][name]}/binfiles"] = json.dumps(
            answer
        ).encode()
        files[f"/file/{name}"] = debs[f"/{deb['file']}"]
    with Files(files) as snapshot:
        template = f"{snapshot.url}/archive/debian/@SNAPSHOTID@/"
        setting = {"template": template, "archive": f"{snapshot.url}/archive/debian/"}
        env = {"STACKPIN_DEBIAN_SNAPSHOT": setting.get(form, snapshot.url)}
        if form == "apt":
            (tmp_path / "apt.conf").write_text(
                f'Acquire::Snapshots::URI::Origin::Debian "{template}";'
            )
            env = {"APT_CONFIG": tmp_path / "apt.conf", "STACKPIN_DEBIAN_SNAPSHOT": None}
        report = stackpin.json(*BUILD, env={**env, **MOVED_ON})
    assert (report["digest"], report["findings"]) == (digest, [])
    stackpin.assert_cache_is_sound()
    assert stackpin.cached("partial") == []


@pytest.mark.parametrize("variable", ["STACKPIN_DEBIAN_SNAPSHOT", "STACKPIN_DEBIAN_MIRROR"])
def test_a_tampered_file_is_refused_by_name_even_without_frozen(stackpin, built, variable):
    _, debs = built
    with Files({**debs, f"/pool/{LIBC}": flipped(debs[f"/pool/{LIBC}"])}) as server:
        env = {variable: server.url, **MOVED_ON}
        assert f"{LIBC} is corrupt" in stackpin("build", "stack.toml", env=env, status=3).stderr
    stackpin.assert_cache_is_sound()


def test_a_file_that_is_gone_is_drift_and_frozen_refuses_it(stackpin, built):
    for _ in ("bootstrapped", "cached"):
        (finding,) = stackpin.json("build", "stack.toml", env=MOVED_ON)["findings"]
        assert (finding["code"], finding["severity"]) == ("base-drift", "warning")
        assert "libc6 2.41-1 -> 2.41-2" in finding["message"]
    refusal = stackpin.json(*BUILD, "-o", "tar:image.tar", status=1, env=MOVED_ON)
    assert codes(refusal, "error") == ["base-drift"]
    assert LIBC in refusal["error"]["message"]
    assert not (stackpin.folder / "image.tar").exists()
    assert stackpin.json(*BUILD)["digest"] == built[0]


def test_a_lock_of_versions_alone_builds_as_before_until_it_is_upgraded(stackpin, tmp_path):
    stackpin.write_stack([])
    stackpin("lock", "stack.toml")
    remove_files(stackpin)
    assert codes(stackpin.json("lock", "stack.toml"), "note") == ["base-not-pinned"]
    assert "debs" not in stackpin.lock()
    refusal = stackpin(*BUILD, status=1, env=MOVED_ON)
    assert "libc6 2.41-1 -> 2.41-2" in refusal.stdout
    stackpin(
        *BUILD, "-o", "oci:layout", env={"STACKPIN_DEBIAN_MIRROR": "http://me:secret@mirror/debian"}
    )
    root = images.unpack(stackpin.folder / "layout", tmp_path / "root")
    assert (root / "etc/apt/sources.list").read_text() == "deb http://mirror/debian trixie main\n"
    sbom = stackpin.json("export", "stack.toml", "-o", "sbom.json")
    assert codes(sbom, "warning") == ["export-incomplete"]

    assert "now pinned by file" in stackpin("lock", "stack.toml", "--upgrade-system").stdout
    assert stackpin.lock()["debs"]["libc6"]["snapshot"] == "20250906T154255Z"


def remove_files(stackpin):
    lock = stackpin.lock()
    del lock["debs"], lock["checksum"]
    text = json.dumps(lock, sort_keys=True, separators=(",", ":"))
    stackpin.lock_path.write_text(
        json.dumps({**lock, "checksum": hashlib.sha256(text.encode()).hexdigest()})
    )


@pytest.mark.parametrize("file", ["../x.deb", "/x.deb", "a b.deb", "$(x).deb", ""])
def test_a_file_that_is_no_plain_path_is_refused(stackpin, file):
    stackpin.write_stack([])
    stackpin("lock", "stack.toml")
    lock = stackpin.lock()
    lock["debs"]["libc6"]["file"] = file
    stackpin.lock_path.write_text(json.dumps(lock))
    assert "libc6 is malformed" in stackpin("dockerfile", "stack.toml", status=2).stderr


def test_the_sbom_has_the_system_sources_licences_and_the_graph(stackpin, index):
    vendored = {"alpha/_vendor/six-1.16.0.dist-info/METADATA": "Name: six\nVersion: 1.16.0\n"}
    index.add("alpha", files=vendored, metadata=["Requires-Dist: beta"])
    index.add("beta")
    stackpin.write_stack(["alpha"], system=["gcc"])
    assert stackpin.json("export", "stack.toml", "-o", "sbom.json")["findings"] == []
    sbom = json.loads((stackpin.folder / "sbom.json").read_text())
    by_name = {component["name"]: component for component in sbom["components"]}
    assert (by_name["debian"]["type"], by_name["debian"]["version"]) == ("operating-system", "13")
    assert by_name["libc6"]["purl"].endswith("@2.41-1?arch=all&distro=debian-13&upstream=glibc")
    assert by_name["libc6"]["licenses"] == [{"license": {"name": "Expat"}}]
    names = {component["bom-ref"]: name for name, component in by_name.items()}
    graph = {names.get(e["ref"]): {names[r] for r in e["dependsOn"]} for e in sbom["dependencies"]}
    assert (graph[None], graph["alpha"]) == ({"alpha", "debian"}, {"beta", "six"})
    assert graph["gcc"] == {"libc6", "libgomp1"}

    # With no package to read, what a scanner needs is still there.
    index.files.clear()
    shutil.rmtree(stackpin.cache)
    report = stackpin.json("export", "stack.toml", "-o", "sbom.json", "--strict", env=MOVED_ON)
    assert set(codes(report, "note")) == {"export-incomplete"}
    assert "upstream=glibc" in (stackpin.folder / "sbom.json").read_text()


@pytest.fixture
def bundled(stackpin, index, tmp_path):
    """The digest of a stack with a part of each kind. Only its bundle is then left."""
    index.add("alpha")
    (stackpin.folder / "app.py").write_text("print(1)\n")
    more = '[target]\ngpus = ["H100"]\n[[copy]]\nfrom = "app.py"\nto = "/app/"\n'
    stackpin.write_stack(["alpha"], more, tag="a{version.alpha}")
    report = stackpin.json("bundle", "stack.toml", "-o", tmp_path / "all.tar")
    assert report["sha256"] == hashlib.sha256((tmp_path / "all.tar").read_bytes()).hexdigest()
    digest = stackpin.json(*BUILD)["digest"]
    index.files.clear()
    shutil.rmtree(stackpin.cache)
    stackpin.environment["PATH"] = "/nonexistent"
    return digest


def repack(bundle, change):
    with tarfile.open(bundle) as tar:
        files = {entry.name: tar.extractfile(entry).read() for entry in tar}
    change(files)
    with tarfile.open(bundle, "w") as tar:
        for name, content in reversed(files.items()):
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))


def test_a_bundle_needs_no_stack_file_program_or_server(stackpin, bundled, tmp_path):
    bundle = tmp_path / "all.tar"
    assert stackpin.json("build", "stack.toml", "--bundle", bundle)["digest"] == bundled
    # With the stack, its own files are copied.
    (stackpin.folder / "app.py").write_text("print(2)\n")
    assert stackpin.json("build", "stack.toml", "--bundle", bundle)["digest"] != bundled

    shutil.rmtree(stackpin.cache)
    stackpin.folder = tmp_path / "home"
    repack(bundle, lambda _: None)
    report = stackpin.json("build", "--bundle", bundle, "-o", "oci:layout")
    assert (report["digest"], report["tag"]) == (bundled, "a1.0")
    assert stackpin("build", "jax-cpu", "--bundle", bundle, status=1).stderr.count("another lock")


def test_a_bundle_is_neither_overwritten_nor_copied_into_the_image(stackpin):
    (stackpin.folder / "app.py").write_text("print(1)\n")
    copies = [f'[[copy]]\nfrom = "{source}"\nto = "/app/"\n' for source in (".", "app.py")]
    stackpin.write_stack([], "".join(copies))
    digest = stackpin.json("build", "stack.toml")["digest"]
    stackpin("bundle", "stack.toml")
    stackpin("bundle", "stack.toml", "-o", "app.py", status=2)
    stackpin("build", "--bundle=demo.bundle.tar", "-o", "tar:demo.bundle.tar", status=2)
    for arguments in (BUILD, ("build", "--bundle=demo.bundle.tar")):
        assert stackpin.json(*arguments)["digest"] == digest


@pytest.mark.parametrize("start", ["wheels/", "debs/libc6", "layers/", "stackpin-bundle.json"])
@pytest.mark.parametrize("fault", ["changed", "absent"])
def test_a_tampered_bundle_is_refused_by_name(stackpin, bundled, tmp_path, start, fault):
    names = []

    def change(files):
        names.append(next(name for name in files if name.startswith(start)))
        content = files.pop(names[0])
        if fault == "changed":
            files[names[0]] = (
                content.replace(b"/app/", b"/etc/") if "json" in start else flipped(content)
            )

    repack(tmp_path / "all.tar", change)
    refusal = stackpin("build", "--bundle", tmp_path / "all.tar", "-o", "tar:image.tar", status=2)
    assert names[0] in refusal.stderr
    assert not (stackpin.folder / "image.tar").exists()
    stackpin.assert_cache_is_sound()


def test_a_bundle_that_was_cut_short_or_is_none_is_refused(stackpin, bundled, tmp_path):
    whole = (tmp_path / "all.tar").read_bytes()
    for content in (whole[: len(whole) // 2], b"", b"text"):
        (tmp_path / "all.tar").write_bytes(content)
        assert "all.tar" in stackpin("build", "--bundle", tmp_path / "all.tar", status=2).stderr


def test_a_bundle_holds_each_platforms_base_image(stackpin, index, tmp_path):
    index.add("alpha")
    write_base(stackpin.folder / "base", like_python_slim(), architectures=["amd64", "arm64"])
    stackpin.write_stack(["alpha"], base="oci:base", platform=["linux/arm64", "linux/amd64"])
    stackpin("bundle", "stack.toml")
    assert "own file" in stackpin("bundle", "stack.toml", "-o", "stack.lock.json", status=2).stderr
    options = [(), ("--platform=amd64",), ("--base-only",)]
    digests = [stackpin.json(*BUILD, *each)["digest"] for each in options]
    for folder in (stackpin.cache, stackpin.folder / "base"):
        shutil.rmtree(folder)
    index.files.clear()
    bundle = ("build", "--bundle=demo.bundle.tar", "-o", "oci:layout")
    assert [stackpin.json(*bundle, *each)["digest"] for each in options] == digests


@pytest.mark.usefixtures("docker")
def test_the_dockerfiles_script_brings_new_dependencies_and_moved_updates(real, tmp_path, new_tag):
    """With real apt. The base has `tool` 1, and the locked `tool` 2 needs a library."""

    def deb(name, version, depends=""):
        control = tmp_path / f"{name}{version}/DEBIAN/control"
        control.parent.mkdir(parents=True)
        control.write_text(f"Package: {name}\nVersion: {version}\nArchitecture: all\n{depends}")
        file = tmp_path / f"pool/{name}_{version}.deb"
        file.parent.mkdir(exist_ok=True)
        run("dpkg-deb", "--build", control.parents[1], file)
        digest = hashlib.sha256(file.read_bytes()).hexdigest()
        return f"{name} {version} if-installed {digest} 20250101T000000Z pool/updates/{file.name}"

    deb("tool", 1)
    lines = [deb("tool", 2, "Depends: library\n") + " library", deb("library", 1), deb("other", 1)]
    (tmp_path / "debian-packages.txt").write_text("\n".join(lines) + "\n")
    shutil.copy(ROOT / "src/export/data/debian-packages.sh", tmp_path)
    real("build", "jax-cpu", "--base-only", "--load", "-t", base := new_tag())
    script = (
        "rm /etc/apt/sources.list && dpkg -i /s/pool/tool_1.deb >&2 && "
        "sh /s/debian-packages.sh debian-13 >&2 && dpkg-query -W | grep -Ew '^(tool|library|other)'"
    )
    flags = ("--network=none", f"-v{tmp_path}:/s", "-eFROZEN=1")
    snapshot = "-eSTACKPIN_DEBIAN_SNAPSHOT=file:///s"
    installed = run("docker", "run", "--rm", *flags, snapshot, base, "sh", "-c", script)
    assert installed.split() == ["library", "1", "tool", "2"]
