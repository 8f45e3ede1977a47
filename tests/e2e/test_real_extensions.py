"""A real CUDA extension, compiled for the target against the locked torch."""

import pytest
from support.cli import run

pytestmark = [pytest.mark.heavy, pytest.mark.usefixtures("docker", "micromamba")]

TARGET = '[target]\ngpus = ["A100", "H100"]\ndriver = "550"\n'
USE = """
import torch, torch_scatter
print(torch_scatter.scatter_max(torch.tensor([1, 5, 2]), torch.tensor([0, 0, 1]))[0].tolist())
print(torch.ops.torch_scatter.cuda_version() // 1000)
"""


def test_torch_scatter_has_the_targets_kernels_and_its_image_no_nvcc(real, new_tag):
    real.write_stack(["torch==2.9.1", "numpy", "torch-scatter==2.1.2"], TARGET)
    real("lock", "stack.toml")
    source = real.pins("source")["torch-scatter"]
    assert source["built_with"]["torch"] == real.pins()["torch"]
    assert source["conda"]["cuda-nvcc"].startswith("12.8.")
    libraries = real.pins("facts")["torch-scatter"]["gpu"].values()
    built = {image for each in libraries for code in each["code"] for image in code.split()}
    assert built == {"sm_80", "sm_90"}

    real("build", "stack.toml", "--frozen", "--load", "-t", tag := new_tag())
    in_image = ("docker", "run", "--rm", "--network=none", tag)
    assert run(*in_image, "python", "-c", USE).split("\n") == ["[5, 2]", "12", ""]
    assert run(*in_image, "find", "/", "-xdev", "-name", "nvcc") == ""
