"""Layers and optimizers for `tf.compat.v1` graphs, each in a compiled and a stock form."""

from custom_ops.adam import AdamOptimizer
from custom_ops.build import BuildError
from custom_ops.clipping import clipping_scale
from custom_ops.console import Addresses, Console
from custom_ops.convolutions import Convolution, conv_stack
from custom_ops.kernels import instruction_sets, use_kernels
from custom_ops.layers import Padding, conv2d, dense, lstm, noisy_dense
from custom_ops.plain_rmsprop import PlainRMSPropOptimizer
from custom_ops.rmsprop_graves import RMSPropGravesOptimizer
from custom_ops.screens import ScreenShrinker
from custom_ops.shared_rmsprop import SharedRMSPropOptimizer, copy_variable
from custom_ops.stacks import stack_frames

__all__ = [
    "AdamOptimizer",
    "Addresses",
    "BuildError",
    "Console",
    "Convolution",
    "Padding",
    "PlainRMSPropOptimizer",
    "RMSPropGravesOptimizer",
    "ScreenShrinker",
    "SharedRMSPropOptimizer",
    "clipping_scale",
    "conv2d",
    "conv_stack",
    "copy_variable",
    "dense",
    "instruction_sets",
    "lstm",
    "noisy_dense",
    "stack_frames",
    "use_kernels",
]
