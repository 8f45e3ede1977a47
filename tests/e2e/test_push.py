"""Pushing to a real registry: logins, what is sent, and faults on the way."""

import base64
import json
import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from support import images
from support.cli import STACKPIN, run, wait_until
from support.registry import PASSWORD, REFRESH_TOKEN, USER, Registry, make_certificate, write_logins

pytestmark = pytest.mark.usefixtures("registry")


def push(name, *more):
    return ("build", "stack.toml", "--push", "-t", name, *more)


@pytest.fixture(autouse=True)
def stack(stackpin, index):
    index.add("nvidia-big", files={"big.bin": random.Random(1).randbytes(3_000_000)})
    index.add("alpha")
    stackpin.write_stack(["nvidia-big", "alpha"])
    stackpin("lock", "stack.toml", "--no-audit")


@pytest.mark.usefixtures("skopeo")
def test_what_is_pushed_is_what_is_written(stackpin, registry, tmp_path):
    name = f"{registry.host}/team/app"
    report = stackpin.json(*push(f"{name}:1", "-t", name, "-o", "oci:layout"))
    assert registry.tags("team/app") == {"1": report["digest"], "latest": report["digest"]}
    run("skopeo", "copy", "--src-tls-verify=false", f"docker://{name}:1", f"oci:{tmp_path}/pulled")
    assert images.manifest(tmp_path / "pulled") == registry.manifest(report["digest"])
    assert (
        images.unpack(tmp_path / "pulled", tmp_path / "root") / images.SITE_PACKAGES / "alpha.py"
    ).exists()


def test_only_what_the_registry_lacks_is_sent(stackpin, index, proxy):
    assert stackpin.json(*push(f"{proxy.host}/app"))["pushed_bytes"] > 3_000_000
    proxy.requests.clear()
    assert stackpin.json(*push(f"{proxy.host}/app"))["pushed_bytes"] == 0
    assert {method for method, *_ in proxy.requests} == {"GET", "HEAD"}

    index.add("alpha", "2.0")
    stackpin("lock", "stack.toml", "--upgrade", "--no-audit")
    assert 0 < stackpin.json(*push(f"{proxy.host}/app"))["pushed_bytes"] < 10_000

    assert stackpin.json(*push(f"{proxy.host}/other"))["pushed_bytes"] == 0
    assert len(proxy.paths("POST", "mount=.*from=app")) == 5
    proxy.registry.assert_is_sound("other")


def test_a_part_that_the_registry_has_lost_is_sent_again(stackpin, registry):
    digest = stackpin.json(*push(f"{registry.host}/app"))["digest"]
    shutil.rmtree(registry.blob(registry.manifest(digest)["layers"][1]["digest"]).parent)
    assert stackpin.json(*push(f"{registry.host}/app"))["pushed_bytes"] > 3_000_000
    registry.assert_is_sound("app")


def test_a_layer_is_pushed_while_another_still_downloads(stackpin, index, proxy):
    index.faults["nvidia_big-1.0-py3-none-any.whl"] = ["stall"]
    process = stackpin.start(*push(f"{proxy.host}/app"))
    wait_until(lambda: index.stalled.is_set() and len(proxy.paths("PUT", "digest=")) >= 2)
    assert proxy.registry.tags("app") == {}
    index.closing.set()
    assert process.wait() == 0, process.communicate()
    proxy.registry.assert_is_sound("app")


def test_a_name_with_no_registry_is_refused(stackpin):
    assert "does not say where" in stackpin("build", "stack.toml", "--push", status=2).stderr
    assert "cannot reach the registry" in stackpin(*push("127.0.0.1:1/app"), status=3).stderr


def test_tls_and_a_password(stackpin, tmp_path):
    with Registry(tmp_path / "guarded", "basic") as registry:
        command = push(f"{registry.host}/app", "-o", "oci:layout")
        assert "SSL_CERT_FILE" in stackpin(*command, status=3).stderr
        docker = tmp_path / "home/.docker"
        (docker / "certs.d" / registry.host).mkdir(parents=True)
        (docker / "certs.d" / registry.host / "ca.crt").write_bytes(
            registry.certificate.read_bytes()
        )
        assert "no login was found" in stackpin(*command, status=3).stderr
        write_logins(docker, registry.host, "wrong-secret")
        refusal = stackpin(*command, status=3).stderr
        assert "the login was refused" in refusal
        assert "wrong-secret" not in refusal

        write_logins(docker, f"https://{registry.host}/v1/")
        result = stackpin(*command, "--json")
        assert registry.tags("app") == {"latest": json.loads(result.stdout)["digest"]}

    root = images.unpack(stackpin.folder / "layout", tmp_path / "root")
    written = [
        p for top in (root, stackpin.folder, stackpin.cache) for p in top.rglob("*") if p.is_file()
    ]
    texts = [(result.stdout + result.stderr).encode(), *(path.read_bytes() for path in written)]
    for secret in (PASSWORD.encode(), base64.b64encode(f"{USER}:{PASSWORD}".encode())):
        assert not any(secret in text for text in texts)


def test_every_certificate_counts_beside_the_usual_ones(stackpin, tmp_path):
    with Registry(tmp_path / "guarded", "basic") as registry:
        command = push(f"{registry.host}/app")
        trusted = write_logins(tmp_path / "home/.docker", registry.host) / "certs.d" / registry.host
        trusted.mkdir(parents=True)
        own, other = registry.certificate, make_certificate(tmp_path / "other")[0]
        for first, second in [(own, other), (other, own)]:
            shutil.copy(first, trusted / "a.crt")
            shutil.copy(second, trusted / "b.crt")
            stackpin(*command)
        (trusted / "b.crt").unlink()
        assert "certificate" in stackpin(*command, status=3).stderr
        stackpin(*command, env={"SSL_CERT_FILE": own})


@pytest.mark.parametrize("login", [(USER, PASSWORD), ("<token>", REFRESH_TOKEN)])
def test_tokens_with_a_credential_helper(stackpin, tmp_path, login):
    with Registry(tmp_path / "guarded", "token") as registry:
        helper = tmp_path / "docker-credential-vault"
        answer = json.dumps({"Username": login[0], "Secret": login[1]})
        helper.write_text(
            f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {registry.host}' ] && echo '{answer}'\n"
        )
        helper.chmod(0o755)
        (tmp_path / "config.json").write_text(json.dumps({"credHelpers": {registry.host: "vault"}}))
        anonymous = {"SSL_CERT_FILE": registry.certificate}
        user = {
            **anonymous,
            "DOCKER_CONFIG": tmp_path,
            "PATH": f"{tmp_path}:{stackpin.environment['PATH']}",
        }

        assert (
            "UNAUTHORIZED"
            in stackpin(*push(f"{registry.host}/app"), env=anonymous, status=3).stderr
        )
        registry.tokens.stale = 1
        assert stackpin.json(*push(f"{registry.host}/app"), env=user)["pushed_bytes"] > 0
        # Mounting needs a token for both repositories.
        assert stackpin.json(*push(f"{registry.host}/public/app"), env=user)["pushed_bytes"] == 0
        report = stackpin.json("audit", f"docker://{registry.host}/public/app", env=anonymous)
        assert [package["name"] for package in report["packages"]] == ["alpha", "nvidia-big"]
        stackpin("audit", f"docker://{registry.host}/app", env=anonymous, status=3)


def test_a_broken_login_file_is_named_and_not_quoted(stackpin, proxy, tmp_path):
    proxy.asks_for_login = True
    (tmp_path / "config.json").write_text('{"auths": {"x": {"auth": "secret-text')
    error = stackpin(*push(f"{proxy.host}/app"), env={"DOCKER_CONFIG": tmp_path}, status=2).stderr
    assert "config.json is not a valid" in error
    assert "secret-text" not in error


@pytest.mark.parametrize("fault", ["drop", 429, 500])
def test_each_kind_of_request_is_tried_again(stackpin, proxy, fault):
    seen = Counter()

    def first_of_its_kind(method, path):
        seen[kind := (method, "/manifests/" in path)] += 1
        return fault if seen[kind] == 1 and (method, fault) != ("GET", "drop") else None

    proxy.fault = first_of_its_kind
    digest = stackpin.json(*push(f"{proxy.host}/app"))["digest"]
    assert {method for method, _ in seen} == {"GET", "HEAD", "POST", "PATCH", "PUT"}
    assert proxy.registry.tags("app") == {"latest": digest}
    proxy.registry.assert_is_sound("app")
    if fault == 429:
        assert proxy.requests[1][3] - proxy.requests[0][3] >= 1


@pytest.mark.parametrize(("fault", "words"), [(500, "HTTP status 500"), ("corrupt", "other bytes")])
def test_a_registry_that_keeps_failing_gets_no_tag(stackpin, proxy, fault, words):
    proxy.fault = lambda method, _: fault if method == "PATCH" else None
    assert words in stackpin(*push(f"{proxy.host}/app"), status=3).stderr
    assert proxy.registry.tags("app") == {}
    proxy.fault = lambda *_: None
    stackpin(*push(f"{proxy.host}/app"))
    proxy.registry.assert_is_sound("app")
    stackpin.assert_cache_is_sound()


def test_a_damaged_layer_in_the_cache_is_not_pushed(stackpin, registry):
    digest = stackpin.json("build", "stack.toml")["digest"]
    largest = max(stackpin.cached("blobs"), key=lambda path: path.stat().st_size)
    largest.write_bytes(bytes(largest.stat().st_size))
    assert "was damaged" in stackpin(*push(f"{registry.host}/app"), status=3).stderr
    assert stackpin.json(*push(f"{registry.host}/app"))["digest"] == digest
    registry.assert_is_sound("app")


def test_killed_at_any_point_it_leaves_nothing_bad(stackpin, index, registry, tmp_path):
    choices = random.Random(7)
    names = [f"nvidia-part{n}" for n in range(6)]
    for name in names:
        index.add(name, files={f"{name}.bin": choices.randbytes(4_000_000)})
    stackpin.write_stack(names)
    stackpin("lock", "stack.toml", "--no-audit")
    started = time.monotonic()
    with Registry(tmp_path / "first") as other:
        digest = stackpin.json(*push(f"{other.host}/app"))["digest"]
    duration = time.monotonic() - started

    killed = 0
    for round_number in range(12):
        stackpin.cache = tmp_path / f"cache-{round_number}"
        with Registry(tmp_path / f"registry-{round_number}") as fresh:
            process = stackpin.start(*push(f"{fresh.host}/app"))
            time.sleep(choices.uniform(0, duration))
            process.kill()
            process.communicate()
            killed += process.returncode == -signal.SIGKILL
            fresh.assert_is_sound("app")
            assert stackpin.json(*push(f"{fresh.host}/app"))["digest"] == digest
            assert fresh.tags("app") == {"latest": digest}
            fresh.assert_is_sound("app")
        stackpin.assert_cache_is_sound()
    assert killed > 0


@pytest.mark.parametrize("size", ["2m", "5m"])
def test_a_full_disk_stops_it_cleanly(stackpin, registry, tmp_path, size):
    """The smaller fills while downloading, and the larger while writing the layer."""
    if subprocess.run(["unshare", "-Urm", "true"], check=False).returncode:
        pytest.skip("no user namespaces")
    script = """
        mount -t tmpfs -o size=$1 none "$STACKPIN_CACHE_DIR"; shift
        "$@" >/dev/null; echo "first $?"
        find "$STACKPIN_CACHE_DIR/v1/scratch" "$TAGS" -mindepth 1 2>/dev/null
        mount -o remount,size=50m "$STACKPIN_CACHE_DIR"
        "$@" >/dev/null; echo "second $?"
        cd "$STACKPIN_CACHE_DIR/v1" && sha256sum blobs/* wheels/* | grep -Ev '^([0-9a-f]+) .*/\\1$'
    """
    tags = registry.storage / "repositories/app/_manifests/tags"
    variables = {**stackpin.environment, "STACKPIN_CACHE_DIR": stackpin.cache, "TAGS": tags}
    stackpin.cache.mkdir(exist_ok=True)
    result = subprocess.run(
        [
            "unshare",
            "-Urm",
            "sh",
            "-c",
            script,
            "sh",
            size,
            STACKPIN,
            *push(f"{registry.host}/app"),
        ],
        cwd=stackpin.folder,
        env={name: str(value) for name, value in variables.items()},
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.stdout == "first 3\nsecond 0\n", result.stderr
    assert "No space left" in result.stderr
    registry.assert_is_sound("app")


def test_runs_share_a_cache_and_a_registry(stackpin, registry):
    runs = [stackpin.start(*push(f"{registry.host}/app:{n}", "--json")) for n in range(4)]
    runs.insert(2, stackpin.start("cache", "--prune", "0", "--json"))
    reports = [json.loads(process.communicate()[0]) for process in runs]
    assert all(report["ok"] for report in reports), [r.get("error") for r in reports]
    assert len(registry.tags("app")) == 4
    assert len(set(registry.tags("app").values())) == 1
    registry.assert_is_sound("app")
    stackpin.assert_cache_is_sound()


def test_a_blob_that_another_push_is_committing_is_waited_for(stackpin, proxy):
    links = {}

    def empty_the_links_once(method, path):
        if method == "PUT" and "/manifests/" in path:
            is_first = not links
            for link in proxy.registry.storage.glob("repositories/app/_layers/*/*/link"):
                links.setdefault(link, link.read_text())
                link.write_text("" if is_first else links[link])

    proxy.fault = empty_the_links_once
    stackpin(*push(f"{proxy.host}/app"))
    assert len(proxy.paths("PUT", "/manifests/")) == 2
    proxy.registry.assert_is_sound("app")
