"""Other programs' settings and answers."""

import base64
import hashlib
import json

from common import CHECK, DIGEST, FINDING, HASH, encode


def registry():
    def entry(architecture, digest):
        return {"digest": digest, "platform": {"os": "linux", "architecture": architecture}}

    index = {"manifests": [entry("amd64", DIGEST), entry("arm64", "sha256:" + HASH[::-1])]}
    kind = "application/vnd.oci.image.layer.v1.tar+gzip"
    manifest = {"schemaVersion": 2, "config": {"digest": DIGEST}}
    manifest["layers"] = [{"digest": DIGEST, "size": 1, "mediaType": kind}]
    config = {"os": "linux", "architecture": "amd64", "rootfs": {"diff_ids": [DIGEST]}}
    config["config"] = {"Env": ["PATH=/bin"], "User": "a", "Entrypoint": ["sh"], "Labels": {}}
    config["history"] = [{"empty_layer": True}, {"created_by": "a"}]
    return {
        "image-reference": ["python:3.13-slim", f"registry.example:5000/a__b/c-d:1@{DIGEST}"],
        "base-reference": ["bootstrap:trixie", "oci:./layout:tag", "tar:a.tar", "engine:a:1"],
        "url": ["https://user:p%40ss@index.example:8443/a%20b?c#d", "../blobs/uploads/1?a=b"],
        "challenge": ['Basic realm=a, Bearer realm="https://auth.example/t",scope="a:\\"b,c"'],
        "manifest": [(index, manifest, config)],
    }


PIP_CONF = """\
# ours
[global]
index-url = https://user:secret@index.example/simple
extra_index_url:
    https://a.example/
    https://b.example/
trusted-host = a.example:8443
proxy = proxy.example:3128
timeout = 1.5
[install]
find-links = ~/wheels
"""
UV_TOML = """\
index = [{ name = "ours", url = "https://u:p@uv.example/simple", default = true }]
allow-insecure-host = ["https://uv.example"]
https-proxy = "http://proxy.example"
no-proxy = ["a.example"]
[pip]
find-links = ["wheels"]
"""
SETTINGS = {
    "ini": [PIP_CONF],
    "indexes": [(PIP_CONF, ""), ("", UV_TOML)],
    "registry-login": [
        ({"auths": {"https://registry.example/v1/": {"auth": "YTpi", "identitytoken": "t"}}},),
        ({"credHelpers": {"registry.example": "demo"}}, {"Username": "a", "Secret": "b"}),
    ],
    "uv-workspace": [
        (
            '[tool.uv.workspace]\nmembers = ["packages/*"]\nexclude = ["**/old"]\n',
            'project.name = "demo"\ntool.uv.managed = true\n',
        )
    ],
    "build-system": ['[build-system]\nrequires = ["setuptools>=70", "torch"]\n'],
    "dockerignore": [("# a\n**/*.py[co]\n/build/**\n!build/keep\n**.log\n", "src/a/b.pyc")],
}


def tools():
    def messages(*lines):
        return "".join(f"noise\n@stackpin {json.dumps(line)}\n" for line in lines)

    url = "https://files.example/demo-1.0"
    pylock = f"""\
[[packages]]
name = "demo"
version = "1.0"
sdist = {{ url = "{url}.tar.gz" }}
wheels = [{{ url = "{url}-py3-none-any.whl", size = 1, hashes = {{ sha256 = "{HASH}" }} }}]
"""
    no_solution = "error: No solution found\n  cause: Wheels are required for `demo`\n"
    record = {"name": "demo", "version": "1.0", "build": "h0", "subdir": "linux-64", "size": 1}
    record |= {"fn": "demo-1.0-h0.conda", "sha256": HASH, "url": url + "-h0.conda"}
    unsolved = {"solver_problems": [], "log_history": [{"level": "error", "message": "no"}]}
    contents = {"packages": {"jax": "0.6", "torch": "2.9+cu128"}, "torch_accelerator": "nvidia"}
    contents |= {
        "with_gpu_code": ["torch"],
        "has_probe": True,
        "host": ["nvidia"],
        "lock": None,
        "prefix": "/opt/venv",
    }
    plan = {"plan": [{"name": "jax.matmul", "framework": "jax"}]}
    return {
        "uv": [(pylock, "warning: yanked\n"), ("", no_solution, "fails")],
        "micromamba": [{"actions": {"LINK": [record]}}, (unsolved, "", "fails")],
        "apt": ["Inst libc6:amd64 (2.41-12 Debian [amd64])\n", ("", "E: a Depends: b\n", "fails")],
        "apt-lists": [
            (
                "Inst a [0] (1:1-1 Debian [amd64])\n",
                "Package: a\nVersion: 1:1-1\nArchitecture: amd64\nSource: b (2)\nProvides: c\n"
                f"Depends: d:any (>= 1) | c\nFilename: ./pool/a.deb\nSize: 1\nSHA256: {HASH}\n",
                "Date: Sat, 06 Sep 2025 09:42:55 UTC\n",
            )
        ],
        "debian-text": [
            "deb [trusted=yes] http://a.example b main\n\nTypes: deb\nURIs: a\nSuites: b\n\n"
            'License: A or B, and C\n text\n\nID="debian"\n/usr/share/common-licenses/GPL.\n'
        ],
        "smoke-contents": [messages(contents)],
        "smoke-probe": [
            messages(
                {"report": {"schema": 1, "ok": True, "checks": [CHECK], "findings": [FINDING]}}
            )
        ],
        "smoke-checks": [
            messages(plan, CHECK | {"libraries": ["/a.so"], "outside_wheels": {"/a.so": "a"}}),
            messages({"unknown": "jx", "names": ["jax.matmul[a]"]}),
        ],
    }


def servers():
    def answer(status, body="", location="", challenge=""):
        return f"{status}\n{location}\n{challenge}\n".encode() + encode(body)

    def kubectl(owner):
        state = {"started": True, "state": {"running": {}}}
        pod = {"kind": "Pod", "metadata": {"name": "demo-0"}}
        pod["spec"] = {"nodeName": "a", "containers": [{"name": "test"}]}
        pod["status"] = {"phase": "Running", "containerStatuses": [state]}
        stuck = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
        waiting = pod | {"status": {"phase": "Pending", "conditions": [stuck | {"message": "m"}]}}
        node = {"metadata": {"name": "b"}, "spec": {"taints": [{"key": "k"}]}}
        return [({"items": [node]}, {"items": [owner, pod, waiting]})]

    bearer = 'Bearer realm="https://auth.example/t",service="r",scope="repository:other:pull"'
    login = (answer(401, challenge=bearer), answer(200, {"token": "t", "expires_in": 300}))
    denied = answer(401, {"errors": [{"code": "DENIED", "message": "no"}]}, challenge=bearer)
    upload = answer(202, location="/v2/team/demo/blobs/uploads/1?a=b")
    again = (answer(502), upload, upload, upload, answer(201))
    tagging = (answer(404), answer(201), answer(200, "{}"))
    moved = answer(307, location="https://files.example/blob")
    blob = {"mediaType": "a/b", "digest": DIGEST, "size": 0}
    artifact = {"config": blob, "layers": [blob], "subject": blob, "annotations": {"a": "b"}}
    digest = f"sha256:{hashlib.sha256(encode(artifact)).hexdigest()}"
    listing = answer(200, {"manifests": [{"digest": digest}]})
    host = {
        "name": "a",
        "kernel": "6",
        "driver": "580",
        "gpus": [{"name": "H100", "capability": "9.0"}],
    }
    run = {
        "schema": 1,
        "time": "",
        "device": "gpu",
        "platform": "",
        "needs_gpu": True,
        "partial": "",
    }
    run |= {"host": host, "variables": "", "after": [DIGEST], "checks": [CHECK]}
    statement = {
        "subject": [{"digest": {"sha256": HASH}}],
        "predicateType": "https://in-toto.io/attestation/test-result/v0.1",
        "predicate": {
            "result": "PASSED",
            "configuration": [{"name": "stackpin test", "annotations": run}],
        },
    }
    payload = base64.b64encode(encode(statement)).decode()
    envelope = {"payloadType": "application/vnd.in-toto+json", "payload": payload}
    counts = {"desiredNumberScheduled": 2, "observedGeneration": 1}
    failed = {"conditions": [{"type": "Failed", "status": "True"}]}
    return {
        "registry-pull": [
            (*login, answer(200, "{}"), moved, answer(200, "{}")),
            (*login, denied, answer(200, {"access_token": "t"}), denied),
            (answer(401, challenge="Basic realm=a"), answer(503), answer(200), answer(200, "{}")),
        ],
        "registry-push": [
            (*login, answer(404), login[1], answer(404), upload, upload, answer(201), *tagging),
            (answer(200), answer(404), answer(404), upload, *again, *tagging),
        ],
        "referrers": [(answer(200), listing, answer(404), answer(200, artifact))],
        "test-record": [statement, {"dsseEnvelope": envelope}],
        "kubectl-job": kubectl({"kind": "Job", "status": failed}),
        "kubectl-probe": kubectl({"kind": "DaemonSet", "status": counts}),
        "engine": [
            ("Client:", DIGEST, "", "overlay2", DIGEST, f"{DIGEST} {DIGEST}\n"),
            ("Client:", HASH, f"demo@{DIGEST}", "containerd", "containerd"),
            ("Client:", "!No such image"),
        ],
    }
