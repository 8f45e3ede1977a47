"""What users type, and the locks that come of it."""

from common import DIGEST, FINDING, HASH

REQUIREMENTS = [
    "Jax[cuda12, k8s] >= 0.6, !=0.7.*; sys_platform == 'linux' and python_version < \"3.14\"",
    "torch===2.9.0+cu128",
    "demo @ git+https://git.example/demo.git@v1#subdirectory=python",
    f"demo @ https://files.example/demo-1.0-py3-none-any.whl#sha256={HASH}",
    "demo[gpu] @ ./demo",
]
REQUIREMENTS_FILE = """\
--index-url https://index.example/simple  # ours
--extra-index-url=https://more.example/
--find-links https://links.example/wheels.html
--pre
-r more.txt
-c more.txt
-e .[gpu]
numpy==2.3.0 \\
    --hash=sha256:00
"""
PYPROJECT = """\
[project]
name = "demo"
requires-python = ">=3.10,<3.13"
dependencies = ["jax>=0.6", "tool @ ./tool"]
optional-dependencies = { gpu = ["jax[cuda12]", "demo[more]"], more = ["flax"] }
[dependency-groups]
dev = ["pytest", { include-group = "lint" }]
lint = ["ruff"]
[tool.uv.sources]
other = { path = "x" }
"""
STACK = """\
schema = 1
name = "demo"
python = 3.10
base = "python:3.10-slim"
tag = "jax{version.jax}"
platform = ["linux/amd64", "arm64"]
glibc = "2.28"
packages = ["jax[cuda12]", "demo @ ./demo"]
requirements = ["more.txt"]
constraints = ["numpy<3"]
indexes = ["https://index.example/simple"]
nightly_index = "https://nightly.example/"
mode = "nightly"
system = ["git"]
conda = ["cuda-nvcc=12.9"]
bytecode = true
fabric = "efa"
fabric_plugin = "./plugin.tar.gz"
mpi = true
test_env = { X = 1 }
target = { gpus = ["A100", 9.0], driver = 550 }
libraries = { cuda = "12.9", cudnn = ">=9.10" }
copy = [{ from = "src", to = "/app/", owner = "1000:100" }]
waive = [{ code = "no-kernel", package = "vllm", reason = "unused" }]
test = [{ name = "train", command = ["python", "-V"] }]
override_dependencies = ["urllib3<2"]
[source.demo]
env = { FORCE_CUDA = 1 }
conda = ["cmake>=3"]
system = ["libaio-dev"]
[image]
env = { PATH = "/app/bin" }
labels = { org.example.team = "ml" }
workdir = "/app"
user = "1000"
entrypoint = ["python"]
cmd = []
"""
MATRIX = """\
name = "demo"
python = "{matrix.python}"
base = "bootstrap:trixie"
packages = ["jax[cuda{matrix.host.cuda}]", "{matrix.extra}"]
bytecode = "{matrix.fast}"
[[matrix]]
python = ["3.12", 3.13]
host = [{ cuda = 12 }, { cuda = 13, arch = "arm" }]
fast = [true]
exclude = [{ python = "3.12", host = { cuda = 13 } }]
include = [{ python = "3.13", extra = "flax" }]
"""
APPLICATIONS = [
    'name = "app"\nextends = "parent.toml"\noverride = ["jax==0.7"]\nimage.env.PATH = "/app"\n',
    'name = "app"\nextends = "image:registry.example/jax:1"\npython = "3.12"\n',
]


def locks():
    facts = {
        "gpu": {"a/b.so": {"cuda": 12, "code": {"sm_80 sm_90a+zstd compute_90@8.7": 3}}},
        "runtimes": {"GLIBC": {"version": "2.28", "path": "a/b.so"}},
        "unreadable": {"a/c.so": {"cause": "cut short", "corrupt": True}},
    }
    wheel = {"name": "jax", "version": "1.0", "file": "jax-1.0-py3-none-any.whl", "size": 1}
    wheel["sha256"] = HASH
    stack = {"name": "demo", "python": "3.13", "base": "bootstrap:trixie"}
    stack |= {"platform": "linux/amd64", "packages": ["jax"], "system": []}
    pins = {"glibc": "2.41", "packages": [wheel], "system": {"libc6": "2.41"}}
    plain = {"schema": 1, "stack": stack, **pins}

    target = {"gpus": [{"name": "H100", "capability": "9.0"}], "driver": "550"}
    source = {"kind": "path", "location": "./jax", "pin": HASH, "built_with": {"wheel": "1"}}
    audited = plain | {
        "stack": stack | {"target": target, "extends": "a.toml", "more_platforms": ["arm64"]},
        "packages": [wheel | {"facts": facts, "source": source}],
        "parent": {"pins": HASH, "generations": [["jax"]]},
        "audit": {"version": 1, "findings": [FINDING]},
        "platforms": {"linux/arm64": pins | {"parent": {"pins": HASH, "generations": []}}},
    }

    base = dict.fromkeys(["digest", "pip", "user", "driver_capabilities"], "")
    base |= dict.fromkeys(["has_environment", "needs_system_layer", "has_entrypoint"], False)
    base |= {"id": DIGEST, "python": "/usr/bin/python3", "python_version": "3.13.2"}
    base |= {"glibc": "2.41", "glibcxx": "3.4.33", "cuda_requirement": "cuda>=12.9"}
    base |= {"frameworks": {}, "libraries": ["libz.so.1"]}
    base["folders"] = {"/tmp": "1777 0:0", "/lib": "/usr/lib"}
    conda = {"name": "libfabric", "version": "2.0", "build": "h0", "subdir": "linux-64"}
    conda |= {"file": "libfabric-2.0-h0.conda", "size": 1, "sha256": HASH}
    plugin = {"sha256": HASH, "member": "a.deb!b.so", "version": "1.17", "unmet": []}
    plugin |= {"needs": {"libfabric.so.1": ["FABRIC_1.8"]}}
    plugin |= {"libfabric_has_efa": True, "libfabric_has_cuda": False}
    parent = {"python": "/usr/bin/python3", "site_packages": "/usr/lib/python3"}
    parent |= {"installed": [{"name": "torch", "version": "2.9", "facts": facts}]}
    parent |= {"replaced": {"jax": "0.1"}, "removed": ["/usr/lib/python3/jax"]}
    settings = {"base": "demo:1", "extends": "image:demo:1", "target": target}
    settings["fabric"] = {"kind": "efa", "plugin": "./plugin.tar.gz"}
    on_image = plain | {"stack": stack | settings, "base": base, "conda": [conda]}
    on_image |= {"fabric": plugin, "parent": parent}

    cell = plain | {"packages": ["w"], "system": "s"}
    matrix = {"schema": 1, "cells": {"a": cell}, "shared": {"w": wheel, "s": pins["system"]}}
    return [plain, audited, on_image, matrix]


WORDS = {
    "version": ["3.13", "2.41-12+deb13u5", "1!2.9.0rc1+cu128"],
    "satisfies": [("9.10.2", ">=9.8,<10,!=9.9.*,~=9.10")],
    "wheel-name": ["torch-2.9.0+cu128-1-cp313-cp313.abi3-manylinux_2_28_x86_64.linux_x86_64.whl"],
    "gpu-list": ["8.0;9.0a+PTX", "7.5 8.0", "75;120", "Ampere", "(9, 0)", "8xH100"],
    "gpu-images": ["sm_90a+zstd compute_120@8.7 gfx942 lto"],
    "cuda-requirement": ["cuda>=12.9 brand=tesla,driver>=550,driver<551"],
    "cell-choice": [("python=3.12 python=3.13", "1/2"), ("a", "1/1")],
    "text": ["\ufeffnaïve\r\n", "jax \U0001f600\r\n".encode("utf-16"), "jax\n".encode("utf-16-be")],
    "base64": ["dXNlcjpwYXNzd29yZA=="],
    "size": ["1.5 GiB", "500M"],
    "gpu": ["NVIDIA A100-SXM4-80GB", "5070ti", "sm_90", "9.0", "p5.48xlarge", "gfx942", "MI300X"],
    "python": ["3.13"],
    "glibc": ["2.35"],
    "owner": ["1000:100"],
    "driver": ["R550", "550.x", "535.104.05", "| Driver Version: 550.54.15  CUDA Version: 12.4 |"],
    "specifiers": [">= 2.0, <3, !=2.1.*"],
    "library-version": ["12.9", "12.*", ">=9.10"],
    "conda-spec": ["conda-forge::CUDA-nvcc >=12.9,<13"],
    "index": ["https://index.example:8443/simple/"],
    "tag": ["jax{version.jax}-rev1"],
    "copy-source": ["./src/../configs/"],
    "copy-destination": ["//app/./configs/"],
}


def command_lines(*lines):
    return [tuple(line.split()) for line in lines]


COMMANDS = {
    "command-line": command_lines(
        "audit stack.toml --gpu H100 --gpu=A100 --driver 550 --json --junit=a.xml -q",
        "build jax-cpu -t a:1 -o oci:out -j 4 --engine podman --cell a=b --shard 1/2 --strict",
        "bisect a.json b.json --html page.html -- python -m [pytest]",
        "test --env venv --device gpu --only jax --timeout 9",
        "help lock",
        "--version",
    ),
    "cluster-write": command_lines(
        "job a.example/b:1 --instance p5.48xlarge --nodes 4 --min-bandwidth 2.5 --max-size 1GiB",
        "mpijob b --gpus 8 --efa 4 --transport efa --framework jax --timeout 9 --stall-timeout 3",
        "probe b --gpus 1 --selector a.b/c=d --toleration e --resource cpu=4 --pull-secret s",
        "gate b --gpus 1 --name n --namespace ml --env A=$(b) -- python train.py",
        "slurm ./b.sif --cpu-ranks 2 --runtime apptainer --env A='b'",
    ),
    "tags": [("registry.example/demo", "demo:py{matrix.python}-{matrix.cell}")],
    "output": [("oci:", "/layout"), ("tar:", "/a/image.tar"), ("oci:", "a" * 300)],
    "date": ["2024-02-29"],
}
