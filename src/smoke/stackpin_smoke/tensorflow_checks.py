"""Checks of TensorFlow, against NumPy in double precision."""

from __future__ import annotations

from typing import Any

import numpy as np
import tensorflow as tf

from stackpin_smoke import numpy_support
from stackpin_smoke.check import CannotApplyError, LoggedError, Outcome, hardware
from stackpin_smoke.numpy_support import convolve, sample

CHANNELS_LAST = (0, 2, 3, 1)


def on_device() -> Any:
    if hardware() == "tpu":
        raise CannotApplyError("this check does not run TensorFlow on a TPU")
    # Left to choose, TensorFlow moves to the CPU whatever a GPU cannot run.
    tf.config.set_soft_device_placement(False)
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if hardware() != "cpu" and not tf.config.list_physical_devices("GPU"):
        raise LoggedError(f"TensorFlow {tf.__version__} found no GPU that it can use")
    return tf.device("/CPU:0" if hardware() == "cpu" else "/GPU:0")


def upload(values: Any) -> Any:
    return tf.identity(values.astype(np.float32))


def compare(what: str, result: Any, expected: Any) -> Outcome:
    kind, model = tf.DeviceSpec.from_string(result.backing_device).device_type, ""
    if kind == "GPU":
        gpu = tf.config.list_physical_devices("GPU")[0]
        model = tf.config.experimental.get_device_details(gpu).get("device_name", "")
    return numpy_support.compare(what, result.numpy(), expected, kind.lower(), model)


def matmul() -> Outcome:
    a, b = sample(512, 384), sample(384, 256)
    with on_device():
        result = tf.matmul(upload(a), upload(b))
    return compare("the product", result, a @ b)


def convolution() -> Outcome:
    images, kernels = sample(2, 8, 32, 32), sample(16, 8, 3, 3)
    with on_device():
        x, w = upload(images.transpose(CHANNELS_LAST)), upload(kernels.transpose(2, 3, 1, 0))
        result = tf.nn.conv2d(x, w, strides=1, padding="VALID")
    return compare("the convolution", result, convolve(images, kernels).transpose(CHANNELS_LAST))


def gradient_of(x: Any) -> Any:
    with tf.GradientTape() as tape:
        tape.watch(x)
        total = tf.reduce_sum(tf.sin(x) * x * x)
    return tape.gradient(total, x)


def xla() -> Outcome:
    """Keras compiles with XLA on a GPU. That needs ptxas, and the sine needs libdevice."""
    x = sample(1024)
    with on_device():
        result = tf.function(gradient_of, jit_compile=True, autograph=False)(upload(x))
    return compare("the compiled gradient", result, np.cos(x) * x * x + 2 * x * np.sin(x))
