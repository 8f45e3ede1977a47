"""conda's environment files and pixi's locks."""

import hashlib
import io
import json
import tarfile
import tomllib

import pytest
import yaml
from support.environments import codes
from support.gpu_code import cuda_library

ENVIRONMENT = """\
name: demo
channels: [pytorch, defaults]
dependencies:
  - python=3.10
  - cudatoolkit=11.3
  - pytorch=1.11.0
  - numpy >=1.19,<2.*
  - scipy=1.2|1.3
  - ffmpeg
  - pip:
    - kernels==1.0
    - -e .
"""


def conda_package(index, name, version, files):
    buffer = io.BytesIO()
    about = json.dumps({"name": name, "version": version}).encode()
    with tarfile.open(fileobj=buffer, mode="w:bz2") as tar:
        for path, content in {"info/index.json": about, **files}.items():
            entry = tarfile.TarInfo(path)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    file = f"{name}-{version}-h0.tar.bz2"
    index.files[file], index.uploaded[file] = buffer.getvalue(), "2020-01-01"
    return {"conda": f"http://{index.host}/linux-64/{file}", **described(index.files[file])}


def described(content):
    return {"sha256": hashlib.sha256(content).hexdigest(), "size": len(content)}


@pytest.fixture
def pixi(stackpin, index):
    wheel = index.add("kernels", files={"kernels/ops.so": cuda_library("sm_80 sm_90")})
    packages = [
        conda_package(index, "python", "3.12.4", {}),
        conda_package(index, "libxgboost", "3.0", {"lib/libxgboost.so": cuda_library("sm_80")}),
        {"pypi": f"http://{index.host}/files/{wheel}", "name": "kernels", "version": "1.0"}
        | described(index.files[wheel]),
    ]
    listed = [{kind: p[kind]} for p in packages for kind in ("conda", "pypi") if kind in p]
    environments = {"default": listed, "cpu": [dict(listed[0])]}
    environments = {name: {"packages": {"linux-64": own}} for name, own in environments.items()}
    lock = {"version": 6, "environments": environments, "packages": packages}
    (stackpin.folder / "pixi.lock").write_text(yaml.safe_dump(lock, sort_keys=False))


def cells(report):
    return {row["package"]: row["gpus"]["H100"] for row in report["grid"]}


@pytest.mark.usefixtures("pixi")
def test_the_libraries_of_conda_packages_are_scanned(stackpin):
    report = stackpin.json("audit", ".", "--gpu=H100", status=1)
    assert cells(report) == {"kernels": "native", "xgboost": "none"}
    assert codes(report, "error") == ["no-kernel"]
    stackpin("audit", "pixi.lock", "--gpu=A100")
    assert stackpin.json("audit", "pixi.lock[cpu]")["grid"] == []


@pytest.mark.usefixtures("pixi")
def test_a_conda_package_that_cannot_be_had_is_unknown(stackpin, index):
    del index.files["libxgboost-3.0-h0.tar.bz2"]
    report = stackpin.json("audit", "pixi.lock", "--gpu=H100", "--strict", status=1)
    assert codes(report, "warning") == ["unknown"]
    assert "libxgboost" in json.dumps(report["findings"])


def test_another_channel_is_unknown_and_the_wheels_are_read(stackpin, index):
    index.add("kernels", files={"kernels/ops.so": cuda_library("sm_80")})
    (stackpin.folder / "environment.yaml").write_text(ENVIRONMENT)
    report = stackpin.json("audit", "environment.yaml", "--gpu=H100", status=1)
    assert cells(report) == {"kernels": "none", "torch": "unknown"}
    assert "only conda-forge is solved" in json.dumps(report["findings"])


def test_init_keeps_the_versions_and_lists_the_rest(stackpin):
    (stackpin.folder / "environment.yml").write_text(ENVIRONMENT)
    left = json.dumps(stackpin.json("init", ".")["findings"])
    stack = tomllib.loads((stackpin.folder / "stack.toml").read_text())
    assert stack["python"] == "3.10"
    assert stack["packages"] == ["kernels==1.0", "torch==1.11.0.*", "numpy>=1.19,<2", "scipy"]
    assert [
        word for word in ("cudatoolkit=11.3", "1.2|1.3", "ffmpeg", "-e .") if word not in left
    ] == []
    assert "--follow" in stackpin("init", ".", "--follow", "--force", status=2).stderr
