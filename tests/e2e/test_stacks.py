"""The shipped stacks, with no network: their locks, audits and Dockerfiles."""

import json
import re
import tomllib

import pytest
from support.cli import ROOT
from support.gpu_code import library

FILES = {path.stem: tomllib.loads(path.read_text()) for path in (ROOT / "stacks").glob("*.toml")}
LOCKED = sorted(name for name, stack in FILES.items() if not {"matrix", "fabric"} & set(stack))
# What docs/stacks.md says that a stack loses.
LOSSES = {
    "vllm": {"no-kernel", "ptx-too-new", "file-collision", "missing-program", "missing-library"},
    "jax-tpu": {"unknown"},
    "maxtext": {"import-error"},
}
OFFLINE = {"STACKPIN_UV": "/none"}


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


@pytest.mark.parametrize("name", LOCKED)
def test_the_lock_is_current_and_clean_and_gives_the_committed_dockerfile(stackpin, name):
    path = ROOT / f"stacks/{name}.toml"
    stackpin("lock", path, "--check", env=OFFLINE)
    findings = stackpin.json("audit", name, env=OFFLINE)["findings"]
    assert {finding["code"] for finding in findings} == LOSSES.get(name, set())
    stackpin("dockerfile", path, env=OFFLINE)
    made, committed = (contents(root / "dockerfiles" / name) for root in (stackpin.folder, ROOT))
    assert made == committed, "run scripts/update-stacks"


@pytest.mark.parametrize("name", LOCKED)
def test_the_lock_names_no_server_and_bears_out_its_tag_and_its_page(name):
    text = (ROOT / f"stacks/{name}.lock.json").read_text()
    assert "://" not in text
    versions = {package["name"]: package["version"] for package in json.loads(text)["packages"]}
    tag = re.sub(r"\{version\.(.+?)\}", lambda match: versions[match[1]], FILES[name]["tag"])
    runtimes = [v for package, v in versions.items() if package.startswith("nvidia-cuda-runtime")]
    newest = sorted(f"cuda{version.split('.')[0]}" for version in runtimes)[-1:]
    assert re.findall(r"cuda\d+", tag) == newest
    assert f"| `{name}` | `{tag}` |" in (ROOT / "docs/stacks.md").read_text()


def test_rusts_numpy_bindings_in_tokenizers_are_not_taken_for_numpy_1(stackpin, index):
    source = """void PyErr_Format(const char*, const char*);
        void f() { PyErr_Format("numpy._core", "module compiled against ABI version 0x"); }"""
    index.add("tokenizers", files={"tokenizers.abi3.so": library(source)})
    index.add("numpy", "2.0.0")
    stackpin.write_stack(["tokenizers", "numpy"])
    assert stackpin.json("lock", "stack.toml")["findings"] == []
