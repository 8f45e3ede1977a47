"""Parents and matrix cells, with real packages in a real engine."""

import json
import tomllib
import uuid

import pytest
from support.cli import ROOT, run
from support.index import Index

pytestmark = pytest.mark.usefixtures("docker")

KERNEL = """
#include <vector>
__global__ void scale(float* x) { x[threadIdx.x] *= 2; }
int main() { std::vector<float> x(1); scale<<<1, 1>>>(x.data()); }
"""


def in_image(tag, *command, **options):
    return run("docker", "run", "--rm", "-i", "--network=none", tag, *command, **options)


def write_app(real, extends, packages, more=""):
    text = f'name = "app"\nextends = "{extends}"\npackages = {json.dumps(packages)}\n{more}'
    (real.folder / "app.toml").write_text(text)
    (real.folder / "app.lock.json").unlink(missing_ok=True)


def versions(report):
    return {package["name"]: package["version"] for package in report["packages"]}


def test_an_override_leaves_nothing_of_the_images_package(real, new_tag):
    parent, built, from_dockerfile = new_tag(), new_tag(), new_tag()
    with Index() as index:
        env = {"UV_INDEX": index.url}
        index.add(
            "alpha", files={"alpha/__init__.py": "V = 1\n", "alpha/old.py": "", "one.py": "V = 1"}
        )
        index.add("gamma")
        real.write_stack(["alpha", "gamma"], bytecode=True)
        real("build", "stack.toml", "--load", "-t", parent, "-o", "oci:parent", env=env)
        index.add("alpha", "2.0", {"alpha/__init__.py": "V = 2\n", "one.py": "V = 2"})
        index.add("gamma", "2.0")
        index.add("beta", metadata=["Requires-Dist: alpha>=2", "Requires-Dist: gamma"])
        write_app(real, "image:oci:parent", ["beta"], 'python = "3.13"\noverride = ["alpha"]\n')
        real("build", "app.toml", "--load", "-t", built, env=env)
        real("dockerfile", "app.toml", "--wheels", "-o", "context", env=env)
    run(
        "docker",
        "build",
        "--network=none",
        f"--build-arg=BASE={parent}",
        "-t",
        from_dockerfile,
        real.folder / "context",
    )
    source = """import alpha, beta, one, os
print(alpha.V, one.V, os.path.exists(alpha.__path__[0] + "/old.py"))"""
    for tag in (built, from_dockerfile):
        assert in_image(tag, "python", "-c", source) == "2 2 False\n"
        assert in_image(tag, "pip", "freeze").split() == ["alpha==2.0", "beta==1.0", "gamma==1.0"]


def test_a_stack_is_tested_only_in_an_image_of_its_lock(real):
    name = f"stackpin-test-{uuid.uuid4().hex}"
    with Index() as index:
        env = {"UV_INDEX": index.url}
        index.add("alpha")
        own = '[[test]]\nname = "own"\ncommand = ["sh", "-c", "test $N = 1"]\n'
        more = f'test_env = {{ N = "{{matrix.n}}" }}\n{own}[matrix]\nn = [1]\n'
        real.write_stack(["alpha"], more, name=name)
        real.lock_path.unlink(missing_ok=True)
        real("build", "stack.toml", "--load", env=env)
        try:
            real("test", "stack.toml")
            # The pins stay, and the image's own lock would let it pass on the CPU.
            real.write_stack(["alpha"], more + '[target]\ngpus = ["H100"]\n', name=name)
            real("lock", "stack.toml", env=env)
            assert "stale-image" in real("test", "stack.toml", status=1).stdout
            real.write_stack(["alpha"], more, name=name)
            index.add("alpha", "2.0")
            real("lock", "stack.toml", "--upgrade-package=alpha", env=env)
            assert "stale-image" in real("test", "stack.toml", status=1).stdout
        finally:
            run("docker", "rmi", f"{name}:n1")


@pytest.mark.heavy
@pytest.mark.parametrize(("compiler", "mark"), [("gcc", "GCC: "), ("clang", "clang version ")])
def test_nvcc_compiles_a_kernel_with_the_cells_compiler(real, new_tag, compiler, mark):
    cell = f"genai-python3.12-{compiler}-cuda12.9.1"
    real("build", "fbgemm-build", "--cell", cell, "--load", "-t", tag := new_tag())
    script = "cat >k.cu && nvcc -arch=sm_90a -c k.cu && nvcc k.o && cat k.o"
    compiled = in_image(tag, "sh", "-c", script, input=KERNEL, errors="replace")
    assert [m for m in ("GCC: ", "clang version ") if m in compiled] == [mark]
    assert "sm_90a" in compiled


@pytest.mark.heavy
@pytest.mark.parametrize("parent", ["jax-cpu", "jax-cuda12"])
def test_maxtext_goes_on_the_jax_stack_and_moves_no_pin(real, new_tag, parent):
    packages = tomllib.loads((ROOT / "stacks/maxtext.toml").read_text())["packages"]
    packages.remove("jax[cuda12]")
    write_app(real, parent, packages)
    pins = versions(real.json("lock", parent, "--check"))
    built = versions(real.json("build", "app.toml", "--load", "-t", tag := new_tag()))
    assert pins.items() < built.items()
    source = "import jax, maxtext.trainers.pre_train.train; print(jax.__version__)"
    assert (
        in_image(tag, "env", "JAX_PLATFORMS=cpu", "python", "-c", source).split()[-1] == pins["jax"]
    )

    write_app(real, parent, ["maxtext", "jax-ai-stack==2025.10.28"])
    assert f"jax {pins['jax']} -> 0.8.0" in real("lock", "app.toml", status=1).stderr
