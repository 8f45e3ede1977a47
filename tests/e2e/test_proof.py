"""Records in a real registry, written by real tests, and read by oras and cosign too.

The GPU is the stand-in driver.
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.bases import like_python_slim, write_base
from support.cli import Stackpin, run
from support.environments import codes, docker_with_a_gpu
from support.index import Index
from support.registry import ProxyHandler, Registry, serve

TEST_RESULT = "https://in-toto.io/attestation/test-result/v0.1"
PLAIN = "application/vnd.in-toto+json"
SIGNED = "application/vnd.dev.sigstore.bundle.v0.3+json"
H100 = ("--gpu", "H100")


class ReferrersApi(ProxyHandler):
    """Adds the API that Debian's registry lacks, with one referrer on each page."""

    def forward(self, proxy, body, fault):
        listed = proxy.__dict__.setdefault("referrers", {})
        if found := re.fullmatch(r"(.*)/referrers/(sha256:\w+)(?:\?page=(\d+))?", self.path):
            entries, page = list(listed.get(found.group(1, 2), {}).values()), int(found[3] or 0)
            link = {"Link": f'<{found[1]}/referrers/{found[2]}?page={page + 1}>; rel="next"'}
            kind = "application/vnd.oci.image.index.v1+json"
            index = {"schemaVersion": 2, "mediaType": kind, "manifests": entries[page : page + 1]}
            headers = {"Content-Type": kind, **(link if page + 1 < len(entries) else {})}
            self.answer(200, json.dumps(index).encode(), headers)
            return
        if self.command == "PUT" and b'"subject"' in body:
            manifest, digest = json.loads(body), f"sha256:{hashlib.sha256(body).hexdigest()}"
            entry = {key: manifest[key] for key in ("mediaType", "artifactType")}
            key = (self.path.split("/manifests/")[0], manifest["subject"]["digest"])
            listed.setdefault(key, {})[digest] = {**entry, "digest": digest, "size": len(body)}
        super().forward(proxy, body, fault)


@pytest.fixture(scope="module")
def work(real, docker, signing_tools, new_tag):
    """A GPU stack with no framework, in the engine, whose one command fails if BROKEN is set."""
    with Index() as index:
        index.add("alpha")
        environment = {
            **real.environment,
            "UV_DEFAULT_INDEX": index.url,
            "UV_NO_CACHE": "1",
            "COSIGN_PASSWORD": "secret",
            "PATH": f"{signing_tools}:{os.environ['PATH']}",
        }
        work = Stackpin(real.folder, real.cache, environment)
        work("build", "jax-cpu", "--base-only", "-o", "tar:base.tar")
        test = """[[test]]\nname = "own"\ncommand = ["sh", "-c", 'test -z "$BROKEN"']\n"""
        work.write_stack(["alpha"], '[target]\ngpus = ["H100"]\n' + test, base="tar:base.tar")
        work("build", "stack.toml", "--load", "-t", new_tag())
        for name in ("ours", "theirs"):
            tool(work, "cosign", "generate-key-pair", f"--output-key-prefix={name}")
        yield work


@pytest.fixture
def image(work, registry):
    work("build", "stack.toml", "--push", "-t", f"{registry.host}/app:1")
    return f"{registry.host}/app:1"


@pytest.fixture
def attest(work, tmp_path):
    def on_a_gpu(image, *options, status=0, **variables):
        flags = [f"--env={name}={value}" for name, value in variables.items()]
        path = docker_with_a_gpu(tmp_path, *flags)["PATH"].split(":")[0]
        env = {"PATH": f"{path}:{work.environment['PATH']}"}
        return work.json("test", image, "--attest", *options, status=status, env=env)

    return on_a_gpu


def tool(work, *arguments):
    return run(*arguments, cwd=work.folder, env={k: str(v) for k, v in work.environment.items()})


def discover(work, image):
    found = tool(work, "oras", "discover", "--plain-http", "--format=json", image)
    return json.loads(found)["manifests"]


def content_of(registry, record):
    return registry.blob(registry.manifest(record)["layers"][0]["digest"]).read_bytes()


def refusal(work, image, *options):
    report = work.json("verify", image, *options, status=1)
    return " ".join(f["message"] for f in report["findings"] if f["severity"] == "error")


def test_a_pass_proves_that_digest_on_that_gpu_and_nothing_else(work, image, attest, registry):
    assert "no record of a pass" in refusal(work, image)
    attest(image, "--device=cpu")
    work("verify", image, "--device=cpu")
    for options in [(), H100, ("--device=gpu",), ("--driver=570",)]:
        assert "no record of a pass" in refusal(work, image, *options)
    attest(image, "--only=probe")
    assert "it ran only probe" in refusal(work, image, *H100)

    report = attest(image)
    assert report["digest"] == registry.tags("app")["1"]
    assert report["host"]["name"] == run("docker", "info", "--format={{.Name}}").strip()
    assert (report["host"]["driver"], len(report["host"]["gpus"])) == ("570.86.15", 1)
    statement = json.loads(content_of(registry, report["attached"][0]))
    assert statement["predicateType"] == TEST_RESULT
    assert {"probe.launch", "user.own"} < set(statement["predicate"]["passedTests"])

    for options in [(), ("--gpu=sm_90", "--driver=R570"), (*H100, "--driver=570.86.15")]:
        verified = work.json("verify", image, *options)
        assert (codes(verified, "warning"), len(verified["records"])) == (["unsigned-records"], 3)
    text = work("verify", image).stdout
    assert "the records are unsigned" in text
    assert "H100 with driver 570.86.15" in text
    work("verify", image, "--strict", status=1)
    assert "pass on H200" in refusal(work, image, *H100, "--gpu=H200")
    assert "with driver 57" in refusal(work, image, *H100, "--driver=570.8")
    assert "for linux/arm64" in refusal(work, image, *H100, "--platform=arm64")

    work("build", "stack.toml", "--push", "-t", image, "--commit=other")
    assert "no record of a pass" in refusal(work, image, *H100)
    work("verify", f"{registry.host}/app@{report['digest']}", *H100)

    # The same record, attached to the image that the tag now names.
    (work.folder / "record.json").write_text(json.dumps(statement))
    tool(work, "oras", "attach", "--plain-http", f"--artifact-type={PLAIN}", image, "record.json")
    assert codes(work.json("verify", image, *H100, status=1), "warning") == ["record-ignored"]


def test_a_failure_stands_until_a_later_pass_on_that_gpu(work, image, attest):
    a100 = {"STANDIN_MODEL": "NVIDIA A100-SXM4-80GB", "STANDIN_CAPABILITY": "8.0"}
    attest(image)
    # This machine has no GPU, which says nothing against the image.
    assert work.json("test", image, "--attest", status=1)["attached"]
    work("verify", image, *H100)

    attest(image, status=1, BROKEN=1)
    assert "failed on H100 with driver 570.86.15" in refusal(work, image, *H100)
    attest(image, **a100)
    work("verify", image, "--gpu=A100")
    for options in [H100, ()]:
        assert "user.own" in refusal(work, image, *options)
    work("promote", image, image + "-stable", status=1)
    attest(image)
    work("verify", image)


def test_another_command_of_the_same_name_makes_up_for_nothing(work, image, attest):
    attest(image, status=1, BROKEN=1)
    weak = (work.folder / "stack.toml").read_text().replace('test -z "$BROKEN"', "true")
    (work.folder / "weak.toml").write_text(weak)
    attest(image, "--stack=weak.toml", BROKEN=1)
    assert "user.own" in refusal(work, image, *H100)
    assert (
        "in place of the image's own"
        in work.json("verify", image, status=1)["records"][1]["partial"]
    )


def test_a_warning_under_strict_is_not_recorded_as_a_failure(work, image, attest):
    a100 = {"STANDIN_MODEL": "NVIDIA A100-SXM4-80GB", "STANDIN_CAPABILITY": "8.0"}
    attest(image, "--strict", status=1, **a100)
    work("verify", image, "--gpu=A100")


def test_a_failure_of_one_image_counts_against_its_index(work, image, attest, registry):
    digest = registry.tags("app")["1"]
    entry = {
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "digest": digest,
        "size": registry.blob(digest).stat().st_size,
        "platform": {"os": "linux", "architecture": "amd64"},
    }
    kind = "application/vnd.oci.image.index.v1+json"
    (work.folder / "index.json").write_text(
        json.dumps({"schemaVersion": 2, "mediaType": kind, "manifests": [entry]})
    )
    index = f"{registry.host}/app:index"
    tool(work, "oras", "manifest", "push", "--plain-http", index, "index.json")
    attest(index)
    attest(image, status=1, BROKEN=1)
    assert "failed on H100" in refusal(work, index, *H100)
    attest(index)
    work("verify", index, *H100)


def test_a_login_that_cannot_push_is_refused_before_the_test(work, image, attest, proxy):
    attest(image)
    proxy.fault = lambda method, _: 403 if method == "POST" else None
    result = work("test", f"{proxy.host}/app:1", "--attest", "--device=cpu", status=3)
    assert "testing" not in result.stderr


def test_cosign_signs_and_only_the_right_key_verifies(work, image, attest, registry):
    built = work.json("build", "stack.toml", "--push", "-t", image, "--attest", "--key=ours.key")
    attest(image)
    assert "unsigned" in refusal(work, image, "--key=ours.pub")
    (record,) = attest(image, "--key=ours.key")["attached"]
    assert work.json("verify", image, *H100, "--key=ours.pub")["findings"] == []
    work("verify", image, *H100, "--key=theirs.pub", status=1)
    assert "cannot read the key" in work("verify", image, "--key=env://UNSET", status=2).stderr
    assert {record, *built["attached"]} < {entry["digest"] for entry in discover(work, image)}

    predicates = {}
    for kind in (TEST_RESULT, "slsaprovenance1", "cyclonedx"):
        options = ("--key=ours.pub", "--insecure-ignore-tlog", "--allow-http-registry")
        envelope = tool(work, "cosign", "verify-attestation", *options, f"--type={kind}", image)
        predicates[kind] = json.loads(base64.b64decode(json.loads(envelope)["payload"]))[
            "predicate"
        ]
    inputs = predicates["slsaprovenance1"]["buildDefinition"]["resolvedDependencies"]
    assert {"sha256": work.pins("sha256")["alpha"]} in [each["digest"] for each in inputs]
    assert predicates["cyclonedx"] == json.loads(
        work("export", "stack.toml", "--format=cyclonedx").stdout
    )

    # Its signature does not cover another GPU.
    bundle = json.loads(content_of(registry, record))
    forged = base64.b64decode(bundle["dsseEnvelope"]["payload"]).replace(b"H100", b"H200")
    bundle["dsseEnvelope"]["payload"] = base64.b64encode(forged).decode()
    (work.folder / "forged.json").write_text(json.dumps(bundle))
    tool(work, "oras", "attach", "--plain-http", f"--artifact-type={SIGNED}", image, "forged.json")
    assert "not signed with that key" in refusal(work, image, "--gpu=H200", "--key=ours.pub")

    (work.folder / "cut.json").write_text(forged.decode()[:200])
    tool(work, "oras", "attach", "--plain-http", f"--artifact-type={PLAIN}", image, "cut.json")
    assert "cannot be read" in work("verify", image, status=3).stderr


@pytest.mark.parametrize(
    ("arguments", "env", "words"),
    [
        (("verify", "app:1"), {}, "which registry"),
        (("verify", "HOST/app:1", "--gpu", " "), {}, "GPU"),
        (("verify", "HOST/app:1", "--device", ""), {}, "cpu or gpu"),
        (("verify", "HOST/app:1", "--driver", ">=550"), {}, "no range"),
        (("verify", "HOST/app:1", "--gpu=MI300X"), {}, "--device gpu"),
        (("verify", "HOST/app:1", "--key", ""), {}, "not a file"),
        (("verify", "HOST/app:1", "--key=ours.key"), {}, "not a public key"),
        (("verify", "HOST/app:1"), {}, "cannot read"),
        (("test", "stack.toml", "--attest"), {}, "name of an image"),
        (("test", "HOST/app:1", "--key=ours.key"), {}, "add --attest"),
        (("test", "HOST/a:1", "--attest", "--key=ours.key"), {"COSIGN_PASSWORD": "x"}, "password"),
        (("build", "stack.toml", "--attest"), {}, "add --push"),
        (("promote", "HOST/app:1", "HOST/b@sha256:" + "0" * 64), {}, "has a digest"),
    ],
)
def test_bad_usage_is_refused_before_any_work(work, registry, arguments, env, words):
    arguments = [argument.replace("HOST", registry.host) for argument in arguments]
    assert words in work(*arguments, status=2, env=env).stderr


def test_promote_copies_the_image_and_its_records_by_digest(
    work, image, attest, registry, tmp_path
):
    digest = work.json("build", "stack.toml", "--push", "-t", image, "--attest")["digest"]
    with Registry(tmp_path / "second") as second, serve(second, ReferrersApi) as api:
        new = f"{api.host}/prod:stable"
        work("promote", image, new, *H100, status=1)
        assert second.tags("prod") == {}
        attest(image)
        assert work.json("promote", image, new, *H100)["promoted"] == new
        # With the API, no other tag is needed.
        assert second.tags("prod") == {"stable": digest}
        second.assert_is_sound("prod")
        copied, original = ({e["digest"] for e in discover(work, name)} for name in (new, image))
        assert (copied, len(copied)) == (original, 3)
        work("verify", new, *H100)

        # A failure that only the destination knows of.
        attest(new, status=1, BROKEN=1)
        assert "failed on H100" in work("promote", image, new + "2", *H100, status=1).stdout
        assert list(second.tags("prod")) == ["stable"]


def test_the_registrys_image_is_pulled_and_tested_whatever_the_engine_has(work, registry):
    name = f"{registry.host}/app:1"
    work("build", "stack.toml", "--load", "-t", name)
    digest = work.json("build", "stack.toml", "--push", "-t", name, "--commit=newer")["digest"]
    try:
        result = work("test", name, "--attest", "--device=cpu", "--json")
        assert json.loads(result.stdout)["digest"] == digest
        assert "the registry's is the one that is tested" in result.stderr
        loaded = work.json("test", name, "--device=cpu")["digest"]
        assert loaded == work.json("build", "stack.toml")["digest"] != digest
    finally:
        subprocess.run(["docker", "rmi", name, f"{registry.host}/app@{digest}"], check=False)


def test_runners_that_attest_at_once_lose_nothing(stackpin, proxy, signing_tools):
    runners = 4
    # Each has read the fallback tag before any writes it.
    together = threading.Barrier(runners)
    writes = []

    def hold(method, path):
        if method == "PUT" and re.search(r"/sha256-\w{64}$", path):
            writes.append(path)
            if len(writes) <= runners:
                together.wait(60)

    proxy.fault = hold
    write_base(stackpin.folder / "base", like_python_slim())
    stackpin.write_stack([], base="oci:base")
    name = f"{proxy.host}/app:1"
    stackpin("build", "stack.toml", "--push", "-t", name)

    def build(number):
        env = {"CI_JOB_URL": f"https://ci.example/{number}"}
        return stackpin.json("build", "stack.toml", "--push", "--attest", "-t", name, env=env)

    with ThreadPoolExecutor(runners) as pool:
        written = {d for report in pool.map(build, range(runners)) for d in report["attached"]}
    found = run(signing_tools / "oras", "discover", "--plain-http", "--format=json", name)
    assert {entry["digest"] for entry in json.loads(found)["manifests"]} == written
    assert len(written) == runners + 1


def test_a_failure_that_the_fallback_tag_lost_still_counts(work, image, attest, registry):
    digest = attest(image)["digest"]
    link = (
        registry.storage
        / f"repositories/app/_manifests/tags/{digest.replace(':', '-')}/current/link"
    )
    before = link.read_text()
    attest(image, status=1, BROKEN=1)
    link.write_text(before)
    assert "failed on H100" in refusal(work, image, *H100)
