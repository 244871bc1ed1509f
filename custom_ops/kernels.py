"""The choice between the compiled ops and plain TensorFlow, made while a graph is built."""

import contextlib
import contextvars
import ctypes
import functools
from collections.abc import Iterator
from types import ModuleType
from typing import Literal

import tensorflow.compat.v1 as tf
from tensorflow.compat.v2 import __internal__ as internal

from custom_ops import build

Kernels = Literal["tuned", "stock"]

_choice = contextvars.ContextVar("kernels", default=("tuned", ""))


@contextlib.contextmanager
def use_kernels(kernels: Kernels, instruction_set: str = "") -> Iterator[None]:
    """Chooses the form of the layers and optimizer steps that are built inside the block.

    Args:
        kernels: "tuned" for the compiled ops, the default outside any block, or "stock" for plain
            TensorFlow ops, which need no compiler.
        instruction_set: one of `instruction_sets()`. By default, the CPU's widest.
    """
    if kernels not in ("tuned", "stock"):
        raise ValueError(f'kernels must be "tuned" or "stock", not {kernels!r}')
    token = _choice.set((kernels, instruction_set))
    try:
        yield
    finally:
        _choice.reset(token)


def instruction_sets() -> list[str]:
    """The instruction sets that this CPU can run the tuned kernels on, narrowest first."""
    supports = compiled_functions().custom_ops_cpu_supports
    supports.restype = ctypes.c_bool
    return [name for name in build.INSTRUCTION_SETS if supports(name.encode())]


def multiply_adds() -> int:
    """How many the tuned layers have done on this thread, without those that they left out."""
    count = compiled_functions().custom_ops_multiply_adds
    count.restype = ctypes.c_int64
    return int(count())


def tuned() -> bool:
    """Whether to use the compiled ops. XLA cannot, and compiles the stock form instead."""
    return _choice.get()[0] == "tuned" and internal.get_enclosing_xla_context() is None


def instruction_set() -> str:
    return _choice.get()[1]


def on_gpu(tensor: tf.Tensor | tf.Variable) -> bool:
    """TensorFlow prefers a GPU wherever it sees one, unless a tensor is pinned to the CPU."""
    pinned_to_cpu = tf.DeviceSpec.from_string(tensor.device).device_type == "CPU"
    return not pinned_to_cpu and bool(tf.config.get_visible_devices("GPU"))


@functools.cache
def has_cuda_kernel() -> bool:
    return build.ensure_library().name == build.library_name(cuda=True)


@functools.cache
def compiled_ops() -> ModuleType:
    """The compiled ops' Python wrappers. The first call builds the library if need be."""
    library = build.ensure_library()
    try:
        module: ModuleType = tf.load_op_library(str(library))
    except tf.errors.NotFoundError as error:
        raise build.BuildError(
            f"The ops do not load: {error.message}. Delete {library} and run "
            f"`python -m custom_ops` to compile them again. {build.WITHOUT_OPS}"
        ) from error
    return module


@functools.cache
def compiled_functions() -> ctypes.CDLL:
    """The same library, for its plain C functions."""
    compiled_ops()  # TensorFlow must be the first to open it, or it finds no ops there.
    return ctypes.CDLL(str(build.ensure_library()))
