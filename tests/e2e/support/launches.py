"""One small kernel, built by a real nvcc in many ways, and launched on a real GPU.

`python -m support.launches NVCC FOLDER` builds them for a machine that lacks that nvcc.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

SOURCE = """
__global__ void answer(int* result) { *result = 42; }

// 0 if the kernel ran, and otherwise CUDA's error code.
extern "C" int launch() {
  int* result = nullptr;
  int value = 0;
  if (int status = cudaMalloc(&result, sizeof value)) return status;
  answer<<<1, 1>>>(result);
  if (int status = cudaGetLastError()) return status;
  if (int status = cudaMemcpy(&value, result, sizeof value, cudaMemcpyDeviceToHost)) return status;
  return value == 42 ? 0 : -1;
}
"""

# The code that each library holds, and any other options of nvcc.
BUILDS = [
    *(f"sm_{arch}" for arch in ("75", "80", "89", "90", "90a", "100", "100f", "120")),
    *(f"compute_{arch}" for arch in ("75", "80", "89", "90", "90a", "100", "100f")),
    "sm_80 compute_80",
    "sm_80 sm_100 compute_100",
    "sm_90 compute_80",
    "sm_90a compute_120",
    "sm_90 -Xfatbin=-compress-all",
    "sm_90 -rdc=true",
    "sm_80 -rdc=true",
    "compute_80 -Xfatbin=-compress=false",
]


def build_all(nvcc, folder):
    """Leaves out the builds for architectures that this nvcc does not know."""
    folder.mkdir(parents=True, exist_ok=True)
    usage = subprocess.check_output([nvcc, "--help"], text=True)
    version = subprocess.check_output([nvcc, "--version"], text=True)
    release = re.search(r"release ([\d.]+)", version)[1]
    source = folder / "answer.cu"
    source.write_text(SOURCE)
    for build in BUILDS:
        codes = [word for word in build.split() if not word.startswith("-")]
        if all(f"'{code}'" in usage for code in codes):
            options = [word for word in build.split() if word not in codes]
            options += [f"-gencode=arch=compute_{c.partition('_')[2]},code={c}" for c in codes]
            name = re.sub(r"[^\w.]+", "-", f"nvcc{release} {build}.so")
            command = [nvcc, "-shared", "-Xcompiler=-fPIC", *options, source, "-o", folder / name]
            subprocess.run(command, check=True)


def launch(library, **variables):
    script = "import ctypes, sys; print(ctypes.CDLL(sys.argv[1]).launch())"
    environment = {**os.environ, "CUDA_CACHE_DISABLE": "1", **variables}
    return int(subprocess.check_output([sys.executable, "-c", script, library], env=environment))


if __name__ == "__main__":
    build_all(sys.argv[1], Path(sys.argv[2]))
