"""Real Debian packages after their mirror has moved on, and real scanners on what we export."""

import hashlib
import json
import os
import re
import shutil
import subprocess

import pytest
from conftest import conda_programs
from support.cli import STACKPIN, Stackpin, run
from support.mirrors import Files, as_snapshot, debs_of, flipped

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("docker")]

BUILD = ("build", "stack.toml", "--frozen")
PACKAGES = ["requests", "numpy", "setuptools"]
OFFLINE = {
    "SYFT_CHECK_FOR_APP_UPDATE": "false",
    "TRIVY_SKIP_VERSION_CHECK": "true",
    "TRIVY_DISABLE_TELEMETRY": "true",
    "TRIVY_OFFLINE_SCAN": "true",
    "TRIVY_SKIP_DB_UPDATE": "true",
    "TRIVY_SKIP_JAVA_DB_UPDATE": "true",
}


def as_mirror(debs, folder):
    """The files of an unsigned mirror of trixie that has these packages."""
    listing = ""
    for path, content in debs.items():
        (folder / "one.deb").write_bytes(content)
        listing += run("dpkg-deb", "--field", folder / "one.deb") + f"Filename: {path[1:]}\n"
        listing += f"Size: {len(content)}\nSHA256: {hashlib.sha256(content).hexdigest()}\n\n"
    packages, place = listing.encode(), "main/binary-amd64/Packages"
    release = "Codename: trixie\nDate: Sat, 06 Sep 2025 09:42:55 UTC\nComponents: main\n"
    release += f"SHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} {place}\n"
    return {**debs, f"/dists/trixie/{place}": packages, "/dists/trixie/Release": release.encode()}


def with_newer_hello(debs, folder):
    path = next(path for path in debs if "/hello_" in path)
    (folder / "old.deb").write_bytes(debs[path])
    run("dpkg-deb", "--raw-extract", folder / "old.deb", folder / "hello")
    control = folder / "hello/DEBIAN/control"
    control.write_text(re.sub("(?m)^Version: .*", "Version: 99", control.read_text()))
    run("dpkg-deb", "--root-owner-group", "--build", folder / "hello", folder / "new.deb")
    others = {other: content for other, content in debs.items() if other != path}
    return path, {**others, "/pool/hello_99_amd64.deb": (folder / "new.deb").read_bytes()}


def mirror_setting(server):
    return {"STACKPIN_DEBIAN_MIRROR": f"deb [trusted=yes] {server.url} trixie main"}


@pytest.fixture(scope="module")
def debs(real):
    real.write_stack(PACKAGES, system=["hello"])
    real("bundle", "stack.toml")
    return debs_of(real.lock(), real.cache / "v1/wheels")


def test_the_digest_outlasts_the_mirror(real, debs, tmp_path, new_tag):
    work = Stackpin(tmp_path, tmp_path / "cache", real.environment)
    work.write_stack(PACKAGES, system=["hello"])
    with Files(as_mirror(debs, tmp_path)) as mirror:
        digest = work.json("build", "stack.toml", env=mirror_setting(mirror))["digest"]
    work("bundle", "stack.toml")

    hello, newer = with_newer_hello(debs, tmp_path)
    tampered = as_snapshot(work.lock(), {**debs, hello: flipped(debs[hello])})
    shutil.rmtree(work.cache)
    with Files(as_mirror(newer, tmp_path)) as moved, Files(tampered) as snapshot:
        name = hello.rpartition("/")[2]
        assert name in work(*BUILD, env=mirror_setting(moved), status=1).stderr
        env = {**mirror_setting(moved), "STACKPIN_DEBIAN_SNAPSHOT": snapshot.url}
        assert f"{name} is corrupt" in work(*BUILD, env=env, status=3).stderr
        snapshot.files = as_snapshot(work.lock(), debs)
        shutil.rmtree(work.cache)
        assert work.json(*BUILD, "--load", "-t", tag := new_tag(), env=env)["digest"] == digest
    script = "apt-get update -qq && apt-get install -qq --yes tree >/dev/null && hello"
    assert run("docker", "run", "--rm", tag, "sh", "-c", script) == "Hello, world!\n"

    def from_the_bundle():
        command = ["unshare", "--net", STACKPIN, "build", "--bundle=demo.bundle.tar", "--json"]
        env = {"PATH": "/usr/bin", "STACKPIN_CACHE_DIR": tmp_path / "air-gap"}
        return json.loads(
            subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE).stdout
        )

    assert from_the_bundle()["digest"] == digest
    bundle = tmp_path / "demo.bundle.tar"
    bundle.write_bytes(bundle.read_bytes().replace(debs[hello], flipped(debs[hello])))
    assert f"debs/{name} has been changed" in from_the_bundle()["error"]["message"]


def test_a_base_image_and_a_dockerfile_get_the_locked_files(real, debs, tmp_path, new_tag):
    """The engine's containers reach this machine's servers by sharing its network."""
    (tmp_path / "docker").write_text(
        "#!/bin/bash\nexec " + shutil.which("docker") + ' "${@/--network=default/--network=host}"\n'
    )
    (tmp_path / "docker").chmod(0o755)
    path = {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    work = Stackpin(tmp_path, tmp_path / "cache", {**real.environment, **path})
    with Files(as_mirror(debs, tmp_path)) as mirror, Files({}) as snapshot:
        (real.folder / "sources.list").write_text(
            mirror_setting(mirror)["STACKPIN_DEBIAN_MIRROR"] + "\n"
        )
        (real.folder / "base.toml").write_text(
            'name = "base"\npython = "3.13"\nbase = "bootstrap:trixie"\npackages = []\n'
            '[[copy]]\nfrom = "sources.list"\nto = "/etc/apt/"\n'
        )
        real("build", "base.toml", "--load", "-t", base := new_tag())
        work.write_stack([], base=f"engine:{base}", system=["hello"])
        digest = work.json("build", "stack.toml")["digest"]
        work("dockerfile", "stack.toml", "-o", "context")
        shutil.rmtree(work.cache)
        assert work.json(*BUILD)["digest"] == digest

        setting = f"STACKPIN_DEBIAN_SNAPSHOT={snapshot.url}"

        def version_from_dockerfile(*arguments):
            flags = [f"--build-arg={each}" for each in (f"BASE={base}", setting, *arguments)]
            command = ["docker", "build", "--network=host", "--no-cache", "--force-rm", *flags]
            built = subprocess.run(
                [*command, "-t", tag := new_tag(), tmp_path / "context"],
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
            if built.returncode:
                return built.stdout
            return run("docker", "run", "--rm", tag, "dpkg-query", "-W", "-f=${Version}", "hello")

        locked = work.lock()["system"]["hello"]
        assert version_from_dockerfile("FROZEN=1") == locked
        hello, newer = with_newer_hello(debs, tmp_path)
        mirror.files = as_mirror(newer, tmp_path)
        assert version_from_dockerfile() == "99"
        assert "no mirror or snapshot archive has hello_" in version_from_dockerfile("FROZEN=1")
        snapshot.files = as_snapshot(work.lock(), {hello: flipped(debs[hello])})
        assert "is not the file that was locked" in version_from_dockerfile()
        snapshot.files = as_snapshot(work.lock(), debs)
        assert version_from_dockerfile("FROZEN=1") == locked

        shutil.rmtree(work.cache)
        work(*BUILD, status=1)
        assert work.json(*BUILD, env={"STACKPIN_DEBIAN_SNAPSHOT": snapshot.url})["digest"] == digest


@pytest.mark.usefixtures("debs")
def test_scanners_list_the_same_from_our_exports_as_from_the_image(real, tmp_path):
    tools = conda_programs("trivy=0.70.0", "syft=1.44.0")
    real(*BUILD, "-o", "oci:layout")
    for file in ("sbom.json", "requirements.txt"):
        assert real.json("export", "stack.toml", "-o", file)["findings"] == []

    def scan(program, *arguments):
        command = ("unshare", "--net", tools / program, "--quiet", *arguments)
        return json.loads(run(*command, cwd=real.folder, env={**OFFLINE, "HOME": tmp_path}))

    def plain(name):
        return re.sub(r"[-_.]+", "-", name).lower()

    def trivy(*arguments):
        found = set()
        for each in scan("trivy", *arguments, "--format=cyclonedx")["components"]:
            source = tuple(p["value"] for p in each.get("properties", []) if ":Src" in p["name"])
            if each["type"] == "operating-system":
                found.add(("system", each["name"], each["version"].split(".")[0], ()))
            elif "purl" in each:
                found.add(
                    (each["purl"][4:].split("/")[0], plain(each["name"]), each["version"], source)
                )
        return found

    def syft(*arguments):
        report = scan("syft", *arguments, "--output=json")
        found = (
            {("system", report["distro"]["id"], report["distro"]["versionID"], ())}
            if report["distro"]
            else set()
        )
        for each in (each for each in report["artifacts"] if each["type"] in ("deb", "python")):
            source = tuple(re.findall("upstream=.*", each["purl"]))
            found.add(
                (each["purl"][4:].split("/")[0], plain(each["name"]), each["version"], source)
            )
        return found

    wheels = {("pypi", name, version, ()) for name, version in real.pins().items()}
    for image, sbom, requirements in [
        (
            trivy("image", "--input=layout"),
            trivy("sbom", "sbom.json"),
            trivy("fs", "requirements.txt"),
        ),
        (syft("oci-dir:layout"), syft("convert", "sbom.json"), syft("file:requirements.txt")),
    ]:
        print({kind: sum(each[0] == kind for each in image) for kind in ("deb", "pypi")})
        assert sbom == image
        assert ("system", "debian", "13", ()) in sbom
        assert sum(each[0] == "deb" for each in sbom) == len(real.lock()["system"])
        assert requirements == wheels < image
