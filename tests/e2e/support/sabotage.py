"""Corrupts real frameworks from outside, by a module that Python runs as it starts.

Each corruption touches only its own checks, so they can be joined, and each works on any device.
"""

import tarfile
from contextlib import contextmanager
from io import BytesIO

from support.cli import run
from support.environments import details

# A check's own children inherit its name.
PRELUDE = """
import os, sys, time
from functools import partial

if "stackpin_smoke.worker" in sys.orig_argv:
    os.environ["SABOTAGED_CHECK"] = sys.orig_argv[-1]
family, _, check = os.environ.get("SABOTAGED_CHECK", "").partition(":")

def skew(owner, name, factor=1.001):
    original = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: original(*args, **kwargs) * factor)
"""

JAX = """
if family == "jax_checks" and check != "train":
    import jax
    skew(jax.numpy, "tanh"), skew(jax.numpy, "sin")
    skew(jax.numpy, "matmul"), skew(jax.lax, "conv")
elif family == "jax_checks":
    import optax
    optax.apply_updates = lambda weights, updates: weights
elif check == "checkpoint":
    import jax
    from orbax.checkpoint import CheckpointManager
    restore = CheckpointManager.restore

    def restore_with_one_bit_flipped(*args, **kwargs):
        state = restore(*args, **kwargs)
        bits = state["weights"].view("uint32")
        return {**state, "weights": bits.at[5, 7].set(bits[5, 7] ^ 1).view("float32")}

    CheckpointManager.restore = restore_with_one_bit_flipped
"""

TORCH = """
if family.startswith(("torch", "triton", "fbgemm")):
    import torch
    from torch.nn import functional
if (family, check) == ("torch_checks", "matmul"):
    skew(torch, "matmul")
elif (family, check) == ("torch_checks", "convolution"):
    skew(functional, "conv2d")
elif (family, check) == ("torch_checks", "attention"):
    skew(functional, "scaled_dot_product_attention")
elif check == "backward":
    skew(functional, "mse_loss")
elif check == "collectives":
    all_reduce = torch.distributed.all_reduce

    def all_reduce_with_one_wrong_value(tensor):
        all_reduce(tensor)
        tensor[-1] += torch.distributed.get_rank() == torch.distributed.get_world_size() - 1

    torch.distributed.all_reduce = all_reduce_with_one_wrong_value
elif family == "triton_checks":
    # Triton decides at import whether to interpret.
    os.environ["TRITON_INTERPRET"] = str(int(os.environ["STACKPIN_HARDWARE"] == "cpu"))
    from triton.runtime.jit import KernelInterface
    launcher = KernelInterface.__getitem__

    def launch_and_skew(kernel, grid, source, result, *args, **kwargs):
        launcher(kernel, grid)(source, result, *args, **kwargs)
        result *= 1.001

    KernelInterface.__getitem__ = lambda kernel, grid: partial(launch_and_skew, kernel, grid)
elif family == "torch_compile":
    compile_ = torch.compile

    def compile_another_function(function, **options):
        return compile_(lambda x: function(x) * 1.001, **options)

    torch.compile = compile_another_function
elif check == "operators":
    torch.ops.load_library = lambda path: None
    sys.modules["fbgemm_gpu.docs"] = sys.modules["fbgemm_gpu.sparse_ops"] = type(sys)("empty")
elif check == "embedding":
    from fbgemm_gpu import split_table_batched_embeddings_ops_training as tables
    skew(tables.SplitTableBatchedEmbeddingBagsCodegen, "forward")
"""

# torch.compile gives the right result, and compiles nothing.
EAGER_FALLBACK = """
if family == "torch_compile":
    import torch
    torch.compiler.set_stance("force_eager")
"""

PEFT = """
if family == "transformers_checks":
    from accelerate.optimizer import AcceleratedOptimizer
    AcceleratedOptimizer.step = lambda self, closure=None: None
"""

# Rounding to float16 would hide a smaller factor.
BITSANDBYTES = """
if family == "bitsandbytes_checks":
    import bitsandbytes
    skew(bitsandbytes, "matmul_4bit"), skew(bitsandbytes, "matmul", 1.02)
"""

CUPY = """
if family == "cupy_checks":
    import cupy
    skew(cupy, "matmul")
    kernel = cupy.ElementwiseKernel
    if check == "kernel":
        cupy.ElementwiseKernel = lambda inputs, outputs, code, *args, **kwargs: kernel(
            inputs, outputs, code.replace("x * x", "x * x * 1.001f"), *args, **kwargs
        )
"""

ONNXRUNTIME = """
if family == "onnxruntime_checks":
    from onnxruntime import InferenceSession
    run = InferenceSession.run
    InferenceSession.run = lambda *args: [result * 1.001 for result in run(*args)]
"""

TENSORFLOW = """
if family == "tensorflow_checks":
    import tensorflow
    skew(tensorflow, "matmul"), skew(tensorflow.nn, "conv2d"), skew(tensorflow, "sin")
"""


def assert_jax_is_caught(report):
    failures = details(report, "fail")
    assert "should have halved" in failures.pop("flax.train")
    assert failures.pop("orbax.checkpoint") == "'weights' was restored with other contents"
    assert len(failures) == 8
    assert all("differs from the reference" in detail for detail in failures.values())


def files_for(source):
    # The name sorts last, so that the other .pth files have had their effect.
    return {"sabotage.py": PRELUDE + source, "zz_sabotage.pth": "import sabotage\n"}


@contextmanager
def in_environment(environment, source):
    """Runs `source` as each process starts, with `check` as the name of the check's function."""
    for name, text in files_for(source).items():
        (environment.site_packages / name).write_text(text)
    try:
        yield
    finally:
        (environment.site_packages / "zz_sabotage.pth").unlink()


def in_image(image, source, tag):
    """The same, in a copy of one of our images."""
    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, text in files_for(source).items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            tar.addfile(member, BytesIO(text.encode()))
    container = run("docker", "create", image, "true").strip()
    try:
        place = f"{container}:/opt/venv/lib/python3/site-packages"
        run("docker", "cp", "-", place, input=archive.getvalue(), text=False)
        run("docker", "commit", container, tag)
    finally:
        run("docker", "rm", container)
    return tag
