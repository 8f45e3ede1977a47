"""Does all that Triton does before a launch on an H100, and prints what it made."""

import os
import re
import tempfile
from pathlib import Path

import triton
from no_driver import load_empty_driver
from stackpin_smoke.triton_kernel import softmax_rows
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver

cache = os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp()
types = {"source": "*fp32", "result": "*fp32", "width": "i32", "block": "constexpr"}
source = triton.compiler.ASTSource(softmax_rows, types, {"block": 256})
kernel = triton.compile(source, GPUTarget("cuda", 90, 32))
print(kernel.asm["cubin"][1:4].decode(), re.search(r"\.target (sm_\d+)", kernel.asm["ptx"])[1])

os.environ["TRITON_LIBCUDA_PATH"] = load_empty_driver()
driver = CudaDriver()
triton.runtime.driver.set_active(driver)
print(callable(driver.launcher_cls(source, kernel.metadata).launch))
print(*sorted(path.name.split(".")[0] for path in Path(cache).rglob("*.so")))
