"""Layers and an optimizer for `tf.compat.v1` graphs, each in a compiled and a stock form."""

from custom_ops.build import BuildError
from custom_ops.kernels import instruction_sets, use_kernels
from custom_ops.layers import Padding, conv2d, dense
from custom_ops.plain_rmsprop import PlainRMSPropOptimizer
from custom_ops.rmsprop_graves import RMSPropGravesOptimizer

__all__ = [
    "BuildError",
    "Padding",
    "PlainRMSPropOptimizer",
    "RMSPropGravesOptimizer",
    "conv2d",
    "dense",
    "instruction_sets",
    "use_kernels",
]
