"""A network's convolutions, from its pixels on, as one function.

The tuned form holds each layer's maps as a *table* of their distinct rows, and a *map* of each
position's row. A batch of screens has few distinct pieces, so forwards and backwards alike, it does
a small part of the arithmetic.
"""

import math
import typing
from collections.abc import Sequence

import tensorflow.compat.v1 as tf

from custom_ops import kernels, layers


class Convolution(typing.NamedTuple):
    """A layer with a ReLU. The fields are as in `conv2d`."""

    weights: tf.Tensor
    bias: tf.Tensor
    stride: int = 1
    padding: layers.Padding = "VALID"


def conv_stack(images: tf.Tensor, convolutions: Sequence[Convolution]) -> tf.Tensor:
    """The convolutions in turn, each through a ReLU.

    Args:
        images: [B, H, W, C] uint8 pixels, which stand for pixels / 255. Float32 images, and shapes
            that are open beyond B, get one `conv2d` after another.
        convolutions: any number of layers.

    Returns:
        [B, H', W', F] float32, or the images if there is no layer.
    """
    images = tf.convert_to_tensor(images)
    shapes = [images.shape[1:], *(tf.TensorShape(layer.weights.shape) for layer in convolutions)]
    known = all(shape.is_fully_defined() for shape in shapes)
    if not (convolutions and known and images.dtype == tf.uint8 and layers.use_tuned(images)):
        for weights, bias, stride, padding in convolutions:
            images = layers.conv2d(images, weights, bias, stride=stride, padding=padding, relu=True)
        return images

    ops, chosen = kernels.compiled_ops(), {"instruction_set": kernels.instruction_set()}
    shape, table, rows = images.shape, None, None
    for weights, bias, stride, padding in convolutions:
        kernel, zeros = (
            tuple(weights.shape[:2]),
            layers.zeros_around(shape, weights, stride, padding),
        )
        shape = _shape_after(shape, weights, bias, stride, zeros)
        if table is None:
            # The first table's rows are the largest squares of pixels that no patch cuts through.
            cell = math.gcd(*kernel, stride)
            table, rows = ops.tuned_distinct_cells(
                images, kernel=[cell, cell], stride=cell, padding=zeros, **chosen
            )
            kernel, stride, zeros = tuple(k // cell for k in kernel), stride // cell, [0] * 4
        if (kernel, stride, zeros) == ((1, 1), 1, [0] * 4):  # Each row is a patch already.
            patches = tf.reshape(tf.range(tf.shape(table)[0]), [-1, 1, 1])
        else:
            patches, rows = ops.tuned_distinct_patches(
                rows, kernel=kernel, stride=stride, padding=zeros, **chosen
            )
        table = ops.tuned_table_conv(table, weights, bias, patches, relu=True, **chosen)
    maps = ops.tuned_look_up(table, rows, **chosen)
    maps.set_shape(shape)
    return maps


def _shape_after(
    shape: tf.TensorShape, weights: tf.Tensor, bias: tf.Tensor, stride: int, zeros: list[int]
) -> tf.TensorShape:
    batch, height, width, channels = shape.with_rank(4)
    kernel_height, kernel_width, inputs, filters = weights.shape
    room = (height + sum(zeros[:2]) - kernel_height, width + sum(zeros[2:]) - kernel_width)
    if min(room) < 0 or inputs != channels or tuple(bias.shape) != (filters,):
        raise ValueError(
            f"The dimensions of weights {weights.shape} and bias {bias.shape} do not fit {shape}"
        )
    return tf.TensorShape([batch, *(size // stride + 1 for size in room), filters])


tf.no_gradient("TunedDistinctCells")
tf.no_gradient("TunedDistinctPatches")


@tf.RegisterGradient("TunedTableConv")
def _table_conv_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    for_input = op.inputs[0].op.type != "TunedDistinctCells"  # Pixels have no gradient.
    attrs = {name: op.get_attr(name) for name in ("relu", "instruction_set")}
    table, weights, bias = kernels.compiled_ops().tuned_table_conv_backward(
        *op.inputs, op.outputs[0], gradient, for_input=for_input, **attrs
    )
    weights.set_shape(op.inputs[1].shape)
    bias.set_shape(op.inputs[2].shape)
    return [table if for_input else None, weights, bias, None]


@tf.RegisterGradient("TunedLookUp")
def _look_up_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    chosen = op.get_attr("instruction_set")
    backward = kernels.compiled_ops().tuned_look_up_backward
    return [backward(*op.inputs, gradient, instruction_set=chosen), None]
