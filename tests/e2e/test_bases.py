"""Others' images as bases, from a real registry and from archives."""

import json

import pytest
from support import bases, gpu_code, images
from support.bases import LIBRARIES, Link, like_python_slim, write_base
from support.cli import run
from support.registry import Proxy, Registry, write_logins

pytestmark = pytest.mark.usefixtures("skopeo")

LOCK = ("lock", "stack.toml")
BUILD = ("build", "stack.toml")


def publish(layout, name, *options):
    run(
        "skopeo",
        "copy",
        "--all",
        "--dest-tls-verify=false",
        *options,
        f"oci:{layout}:base",
        f"docker://{name}",
    )


def codes(report):
    return [finding["code"] for finding in report["findings"]]


@pytest.fixture
def base(tmp_path, proxy, stackpin, index):
    """A stack on the image that the proxy serves as python:slim."""
    layout = write_base(tmp_path / "base", like_python_slim(), {"etc/more": "x" * 9000})
    publish(layout, f"{proxy.registry.host}/python:slim")
    index.add("alpha")
    stackpin.write_stack(["alpha"], base=f"{proxy.host}/python:slim")
    return layout


@pytest.mark.parametrize("form", ["oci", "v2s2"])
def test_a_base_is_pinned_by_digest_and_read(stackpin, registry, tmp_path, form):
    settings = {"Env": ["PATH=/usr/local/bin:/bin", "KEPT=a=b"], "User": "7", "Labels": {"a": "b"}}
    layout = write_base(
        tmp_path / "base", like_python_slim(), architectures=["s390x", "amd64"], settings=settings
    )
    publish(layout, f"{registry.host}/library/python:slim", f"--format={form}")
    stackpin.environment["STACKPIN_DOCKER_HUB_MIRROR"] = f"http://{registry.host}"
    stackpin.write_stack([], base="python:slim")
    assert stackpin.json(*LOCK)["findings"] == []

    lock = stackpin.lock()
    pinned = registry.manifest(lock["base"]["digest"])
    assert pinned["config"]["digest"] == lock["base"]["id"]
    assert (lock["glibc"], lock["system"]) == (bases.GLIBC, {"hello": "2.10-5"})
    assert lock["base"]["python"] == "/usr/local/bin/python3.13"
    assert lock["base"]["python_version"] == "3.13.2"
    assert registry.host not in stackpin.lock_path.read_text()

    stackpin(*BUILD, "-o", "oci:layout")
    config = images.config(stackpin.folder / "layout")
    assert {"KEPT=a=b", "PATH=/opt/venv/bin:/usr/local/bin:/bin"} < set(config["config"]["Env"])
    assert (config["config"]["User"], config["config"]["Labels"]["a"]) == ("7", "b")
    layers = images.manifest(stackpin.folder / "layout")["layers"]
    assert len([step for step in config["history"] if "empty_layer" not in step]) == len(layers)
    assert {layer["mediaType"] for layer in layers} == {bases.OCI + "layer.v1.tar+gzip"}
    root = images.unpack(stackpin.folder / "layout", tmp_path / "root")
    assert (root / "etc/architecture").read_text() == "amd64"
    assert str((root / "opt/venv/bin/python").readlink()) == "/usr/local/bin/python3.13"
    assert (
        json.loads((root / "opt/stackpin/manifest.json").read_text())["base"] == lock["base"]["id"]
    )
    stackpin("dockerfile", "stack.toml", "-o", "context")
    assert (
        f"BASE=python:slim@{lock['base']['digest']}\n"
        in (stackpin.folder / "context/Dockerfile").read_text()
    )


@pytest.mark.usefixtures("base")
def test_a_moved_tag_changes_nothing_until_an_upgrade(stackpin, registry, tmp_path):
    digest = stackpin.json(*BUILD)["digest"]
    publish(write_base(tmp_path / "newer", like_python_slim()), f"{registry.host}/python:slim")
    stackpin.cache = tmp_path / "another-cache"
    assert "kept" in stackpin(*LOCK).stdout
    assert stackpin.json(*BUILD)["digest"] == digest
    assert "base sha256:" in stackpin(*LOCK, "--upgrade-system").stdout
    assert stackpin.json(*BUILD)["digest"] != digest


def test_layers_are_fetched_only_when_the_output_needs_them(stackpin, base, proxy, tmp_path):
    stackpin(*LOCK)
    stackpin.cache = tmp_path / "another-cache"
    digests = "|".join(layer["digest"] for layer in images.manifest(base)["layers"])
    proxy.requests.clear()
    stackpin(*BUILD, "--push", "-t", f"{proxy.host}/app")
    assert proxy.paths("GET", digests) == []
    proxy.registry.assert_is_sound("app")

    with Registry(tmp_path / "elsewhere") as other:
        stackpin(*BUILD, "--push", "-t", f"{other.host}/app")
        other.assert_is_sound("app")
    assert len(proxy.paths("GET", digests)) == 2
    proxy.requests.clear()
    stackpin(*BUILD, "-o", "tar:image.tar")
    assert proxy.requests == []


@pytest.mark.usefixtures("base")
def test_a_redirect_is_followed_without_the_login(stackpin, proxy, tmp_path):
    write_logins(tmp_path / "home/.docker", proxy.host)
    with Proxy(proxy.registry) as store:
        proxy.asks_for_login, proxy.blob_store = True, store
        stackpin(*LOCK)
    assert len(store.requests) == 3
    assert not any("Authorization" in headers for _, _, headers, _ in store.requests)


def test_a_cut_download_resumes_and_a_damaged_one_is_refused(stackpin, base, proxy):
    digest = images.manifest(base)["layers"][0]["digest"]
    proxy.fault = lambda _, path: "corrupt" if digest in path else None
    assert "is corrupt" in stackpin(*LOCK, status=3).stderr
    faults = ["drop", 503]
    proxy.fault = lambda _, path: faults.pop(0) if digest in path and faults else None
    stackpin(*LOCK)
    assert [h["Range"] for _, path, h, _ in proxy.requests if digest in path][-1].startswith(
        "bytes="
    )
    stackpin.assert_cache_is_sound()


def test_a_tampered_configuration_is_refused(stackpin, base, proxy):
    digest = images.manifest(base)["config"]["digest"]
    proxy.fault = lambda _, path: "corrupt" if digest in path else None
    assert "has another hash" in stackpin(*LOCK, status=3).stderr


def test_a_registry_that_cannot_be_reached_leaves_the_base_unpinned(stackpin, base, proxy):
    stackpin.write_stack(["alpha"], base="python:3.13-slim")
    assert codes(stackpin.json(*LOCK)) == ["base-not-pinned"]
    assert "does not pin the base" in stackpin(*BUILD, "--frozen", status=1).stderr
    stackpin(*BUILD, status=3)
    assert stackpin.json(*BUILD, "--base", f"oci:{base}")["findings"] == []

    # A pin is never dropped for it.
    publish(base, f"{proxy.registry.host}/library/python:3.13-slim")
    stackpin(*LOCK, env={"STACKPIN_DOCKER_HUB_MIRROR": proxy.host})
    stackpin(*LOCK, "--upgrade", status=3)
    assert "base" in stackpin.lock()

    # Nor does a parent's stand for a base with more system packages.
    (stackpin.folder / "app.toml").write_text(
        'name = "a"\nextends = "stack.toml"\nsystem = ["git"]'
    )
    stackpin("lock", "app.toml", status=3, env={"STACKPIN_CACHE_DIR": stackpin.folder / "new"})


@pytest.mark.usefixtures("base")
@pytest.mark.parametrize(
    ("settings", "status", "words"),
    [
        ({"base": "HOST/python:typo"}, 2, "MANIFEST_UNKNOWN"),
        ({"base": "HOST/python:slim", "platform": "linux/arm64"}, 2, "an image for linux/amd64"),
        ({"base": "tar:absent.tar"}, 2, "absent.tar does not exist"),
        ({"base": "tar:stack.toml"}, 2, "stack.toml"),
    ],
)
def test_a_wrong_base_is_named(stackpin, proxy, settings, status, words):
    stackpin.write_stack([], **{**settings, "base": settings["base"].replace("HOST", proxy.host)})
    assert words in stackpin(*LOCK, status=status).stderr
    assert not stackpin.lock_path.exists()


def test_a_base_without_glibc_is_refused(stackpin):
    write_base(stackpin.folder / "alpine", {"lib/ld-musl-x86_64.so.1": "x"})
    stackpin.write_stack([], base="oci:alpine")
    assert "Alpine has musl" in stackpin(*LOCK, status=1).stderr


@pytest.mark.parametrize("form", ["oci:base", "oci:base:base", "tar:docker.tar", "tar:oci.tar"])
def test_an_archive_is_a_base_and_is_held_to_its_pin(stackpin, tmp_path, form):
    def write(*layers):
        layout = write_base(stackpin.folder / "base", *layers)
        for kind in ("docker", "oci"):
            (stackpin.folder / f"{kind}.tar").unlink(missing_ok=True)
            run(
                "skopeo",
                "copy",
                f"oci:{layout}:base",
                f"{kind}-archive:{stackpin.folder}/{kind}.tar",
            )

    write(like_python_slim())
    stackpin.write_stack([], base=form)
    work, stackpin.folder = stackpin.folder, tmp_path
    command = ("build", work / "stack.toml", "-o", "oci:layout")
    digest = stackpin.json(*command)["digest"]
    assert (
        images.unpack(tmp_path / "layout", tmp_path / "root") / LIBRARIES / "libc.so.6"
    ).exists()
    assert (
        stackpin.json(*command, env={"STACKPIN_CACHE_DIR": tmp_path / "second"})["digest"] == digest
    )

    stackpin.folder = work
    write(like_python_slim(), {"more": ""})
    error = stackpin(*BUILD, env={"STACKPIN_CACHE_DIR": tmp_path / "third"}, status=1).stderr
    assert "not the image that was locked" in error


@pytest.fixture
def needs_libodd(index, tmp_path):
    """Adds a package, app, whose extension needs libodd.so.1 and libstdc++."""
    source, library = tmp_path / "a.cpp", tmp_path / "libodd.so.1"
    source.write_text("int *f() { return new int; }\n")
    run("g++", "-shared", "-fPIC", "-o", library, "-Wl,-soname,libodd.so.1", source)
    run(
        "g++", "-shared", "-fPIC", "-o", tmp_path / "user.so", "-Wl,--no-as-needed", library, source
    )
    index.add("app", files={"app/user.so": (tmp_path / "user.so").read_bytes()})


@pytest.mark.usefixtures("needs_libodd")
def test_the_bases_libraries_feed_the_audit(stackpin):
    stackpin.write_stack(["app"], base="oci:base")
    library = {"opt/odd/libodd.so.1.2": "x", "opt/odd/libodd.so.1": Link("libodd.so.1.2")}
    on_path = {"etc/ld.so.conf.d/odd.conf": "/opt/odd\n"}
    for layers, expected in [
        ([library], ["missing-library"]),
        ([library, on_path], []),
        ([library, on_path, {"opt/odd/.wh.libodd.so.1.2": ""}], ["missing-library"]),
        ([library, on_path, {"opt/odd": "a file"}], ["missing-library"]),
    ]:
        write_base(stackpin.folder / "base", like_python_slim(), *layers)
        stackpin(*LOCK, "--upgrade-system")
        assert codes(stackpin.json("audit", "stack.toml")) == expected


def test_wheels_are_chosen_for_the_bases_glibc(stackpin, index):
    minor = int(bases.GLIBC.split(".")[1])
    for version, glibc in [("1.0", 17), ("2.0", minor), ("3.0", minor + 1)]:
        index.add("alpha", version, tag=f"py3-none-manylinux_2_{glibc}_x86_64")
    write_base(stackpin.folder / "base", like_python_slim())
    stackpin.write_stack(["alpha"], base="oci:base")
    stackpin(*LOCK)
    assert stackpin.pins() == {"alpha": "2.0"}


def test_another_base_must_fit_the_lock(stackpin, index):
    write_base(stackpin.folder / "old-python", like_python_slim("3.11"))
    write_base(stackpin.folder / "old-glibc", like_python_slim())
    stackpin.write_stack([])
    stackpin(*LOCK, "--no-audit", env={"STANDIN_LIBC": "2.99-1"})
    assert "has no Python 3.13" in stackpin(*BUILD, "--base", "oci:old-python", status=1).stderr
    assert "was made for 2.99" in stackpin(*BUILD, "--base", "oci:old-glibc", status=1).stderr


@pytest.mark.usefixtures("needs_libodd")
def test_another_base_is_audited_for_what_it_lacks_and_hides(stackpin, index):
    write_base(stackpin.folder / "full", like_python_slim(), {"usr/lib/libodd.so.1": "x"})
    write_base(stackpin.folder / "bare", like_python_slim(), {"opt/venv/pyvenv.cfg": ""})
    write_base(stackpin.folder / "c", like_python_slim(), {f"{LIBRARIES}/.wh.libstdc++.so.6": ""})
    stackpin.write_stack(["app"], base="oci:full")
    assert codes(stackpin.json(*LOCK)) == []
    assert codes(stackpin.json(*BUILD, "--base", "oci:full:base")) == []
    expected = ["base-environment-hidden", "missing-library"]
    assert codes(stackpin.json(*BUILD, "--base", "oci:bare")) == expected

    # The answer outlasts the wheel and its facts.
    for path in stackpin.cached("wheels") + stackpin.cached("records"):
        if b"app/user.so" in path.read_bytes() and b"missing-library" not in path.read_bytes():
            path.unlink()
    index.files.clear()
    assert codes(stackpin.json(*BUILD, "--base", "oci:bare")) == expected
    error = stackpin(*BUILD, "--base", "oci:c", status=1).stderr
    assert "needs GLIBCXX_3.4, and the system has no libstdc++" in error


def test_what_the_lock_already_found_is_not_laid_to_another_base(stackpin, index):
    source = """void PyErr_Format(const char*, const char*);
        void f() { PyErr_Format("numpy.core._multiarray_umath",
                                "module compiled against ABI version 0x%x"); }"""
    index.add("old", files={"old.so": gpu_code.library(source)})
    index.add("numpy", "2.0.0")
    write_base(stackpin.folder / "other", like_python_slim())
    stackpin.write_stack(["old", "numpy"], '[[waive]]\ncode = "numpy-abi"\nreason = "unused"')
    assert codes(stackpin.json(*LOCK)) == ["numpy-abi"]
    for _ in ("scanned", "from the cache"):
        assert codes(stackpin.json(*BUILD, "--base", "oci:other")) == []


def test_a_framework_that_the_base_has_is_said_to_be_hidden(stackpin):
    site = "usr/local/lib/python3.13/site-packages"
    names = ["torch-2.6.0", "torchvision-0.21.0", "other/jax-0.1"]
    write_base(
        stackpin.folder / "base",
        like_python_slim(),
        {f"{site}/{name}.dist-info/METADATA": "" for name in names},
    )
    stackpin.write_stack([], base="oci:base")
    (finding,) = stackpin.json(*LOCK)["findings"]
    assert finding["code"] == "base-environment-hidden"
    assert "the base has torch 2.6.0" in finding["message"]


def test_a_cuda_bases_demand_on_the_driver_is_audited(stackpin):
    def severities(driver):
        found = stackpin.json("audit", "stack.toml", "--driver", driver)["findings"]
        return [finding["severity"] for finding in found if finding["code"] == "driver-too-old"]

    demand = "NVIDIA_REQUIRE_CUDA=cuda>=12.8 brand=tesla,driver>=535,driver<536"
    write_base(stackpin.folder / "new", like_python_slim(), settings={"Env": [demand]})
    write_base(
        stackpin.folder / "old", like_python_slim(), settings={"Env": ["CUDA_VERSION=12.4.1"]}
    )
    stackpin.write_stack([], base="oci:new")
    stackpin(*LOCK)
    assert [severities(d) for d in ("535", "550", "570", "580")] == [["note"], ["warning"], [], []]
    stackpin.write_stack([], base="oci:old")
    stackpin(*LOCK)
    assert [severities(d) for d in ("535", "550")] == [["warning"], []]
    stackpin.write_stack([], '[image]\nenv.NVIDIA_DISABLE_REQUIRE = "true"\n', base="oci:old")
    stackpin(*LOCK)
    assert severities("535") == []


@pytest.mark.parametrize(("own", "kept"), [("all", "all"), ("video", "compute,utility,video")])
def test_a_bases_capabilities_and_command_are_kept(stackpin, own, kept):
    settings = {
        "Env": [f"NVIDIA_DRIVER_CAPABILITIES={own}"],
        "Entrypoint": ["tini"],
        "Cmd": ["lab"],
    }
    write_base(stackpin.folder / "base", like_python_slim(), settings=settings)
    stackpin.write_stack([], '[target]\ngpus = ["H100"]\n', base="oci:base")
    stackpin(*BUILD, "-o", "oci:layout")
    config = images.config(stackpin.folder / "layout")["config"]
    assert f"NVIDIA_DRIVER_CAPABILITIES={kept}" in config["Env"]
    assert (config["Entrypoint"], config["Cmd"]) == (["tini"], ["lab"])
    stackpin("dockerfile", "stack.toml", "-o", "context")
    text = (stackpin.folder / "context/Dockerfile").read_text()
    assert f"NVIDIA_DRIVER_CAPABILITIES={kept}\n" in text
    assert "CMD" not in text


@pytest.mark.usefixtures("docker")
def test_a_name_that_only_the_engine_has_gets_a_hint(stackpin, registry, tmp_path):
    name = f"{registry.host}/team/base:1"
    stackpin.write_stack([], base=name)
    assert "engine:" not in stackpin(*LOCK, status=2).stderr
    (tmp_path / "empty.tar").write_bytes(bases.tar_of({"a": ""}))
    run("docker", "import", tmp_path / "empty.tar", name)
    try:
        assert f"write engine:{name}" in stackpin(*LOCK, status=2).stderr
    finally:
        run("docker", "rmi", name)


def test_a_bases_own_environment_is_hidden(stackpin, index):
    old = f"{images.SITE_PACKAGES}/old-1.0.dist-info/METADATA"
    write_base(
        stackpin.folder / "base",
        {**like_python_slim(), "opt/venv/pyvenv.cfg": "", old: "Name: old\nVersion: 1.0\n"},
    )
    index.add("alpha")
    stackpin.write_stack(["alpha"], base="oci:base")
    assert codes(stackpin.json(*LOCK)) == ["base-environment-hidden"]
    stackpin(*BUILD, "-o", "oci:layout")
    assert stackpin.json("audit", "layout")["packages"] == [{"name": "alpha", "version": "1.0"}]


def test_two_platforms_make_one_index(stackpin, index, registry, tmp_path):
    for machine in ("x86_64", "aarch64"):
        index.add("alpha", files={"alpha.txt": machine}, tag=f"py3-none-manylinux2014_{machine}")
    index.add("nvidia-shared")
    layout = write_base(tmp_path / "base", like_python_slim(), architectures=["amd64", "arm64"])
    publish(layout, f"{registry.host}/python:slim")
    platforms = ["linux/arm64", "linux/amd64"]
    stackpin.write_stack(
        ["alpha", "nvidia-shared"], base=f"{registry.host}/python:slim", platform=platforms
    )
    name = f"{registry.host}/app"
    digest = stackpin.json(*BUILD, "--push", "-t", name, "-o", "oci:layout", "-o", "tar:image.tar")[
        "digest"
    ]
    assert registry.tags("app") == {"latest": digest}
    stackpin(*LOCK, "--check")

    for architecture, machine in [("amd64", "x86_64"), ("arm64", "aarch64")]:
        for n, source in enumerate(
            [
                f"docker://{name}",
                f"oci:{stackpin.folder}/layout",
                f"oci-archive:{stackpin.folder}/image.tar",
            ]
        ):
            pulled = tmp_path / f"{architecture}-{n}"
            run(
                "skopeo",
                "copy",
                "--src-tls-verify=false",
                f"--override-arch={architecture}",
                source,
                f"oci:{pulled}",
            )
            root = images.unpack(pulled, pulled / "root")
            assert (root / images.SITE_PACKAGES / "alpha.txt").read_text() == machine
            assert (root / "etc/architecture").read_text() == architecture
        alone = stackpin.json(*BUILD, "--platform", architecture)["digest"]
        assert alone in [entry["digest"] for entry in registry.manifest(digest)["manifests"]]
        wheels = stackpin.json("audit", "stack.toml", "--platform", architecture)["wheels"]
        assert machine in wheels[0]["file"]
    assert codes(stackpin.json("audit", "stack.toml")) == ["unknown"]
