"""Lets libraries that link to the GPU driver be built and loaded, if they never call it."""

import ctypes
import os
import subprocess
import sys
import tempfile


def load_empty_driver():
    """Gives the folder of its libcuda.so.1."""
    folder = tempfile.mkdtemp()
    path = os.path.join(folder, "libcuda.so.1")
    command = ["gcc", "-shared", "-Wl,-soname,libcuda.so.1", "-xc", "/dev/null", "-o", path]
    subprocess.run(command, check=True)
    ctypes.CDLL(path)
    sys.setdlopenflags(os.RTLD_LAZY)
    return folder
