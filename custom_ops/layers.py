"""Convolution, dense and LSTM layers, as functions from tensors to tensors.

The caller owns the variables, so a checkpoint does not depend on the form that a layer takes.
"""

from typing import Literal

import tensorflow.compat.v1 as tf

from custom_ops import kernels

Padding = Literal["VALID", "SAME"] | int


def conv2d(
    images: tf.Tensor,
    weights: tf.Tensor,
    bias: tf.Tensor,
    *,
    stride: int = 1,
    padding: Padding = "VALID",
    relu: bool = False,
) -> tf.Tensor:
    """A convolution plus a bias, optionally through a ReLU.

    Args:
        images: [B, H, W, C] float32, or uint8 pixels, which stand for pixels / 255.
        weights: [kernel height, kernel width, C, F].
        bias: [F].
        stride: in pixels, along both axes.
        padding: "VALID" or "SAME" as in TensorFlow, or the number of zeros on every side.
        relu: whether to apply a ReLU.

    Returns:
        [B, H', W', F] float32.
    """
    images, weights = tf.convert_to_tensor(images), tf.convert_to_tensor(weights)
    zeros = zeros_around(images.shape, weights, stride, padding)
    if use_tuned(images):
        return kernels.compiled_ops().tuned_conv2d(
            images,
            weights,
            bias,
            stride=stride,
            padding=zeros,
            relu=relu,
            instruction_set=kernels.instruction_set(),
        )
    if isinstance(padding, int):
        around = [[0, 0], zeros[:2], zeros[2:], [0, 0]]
        output = tf.nn.conv2d(_to_float(images), weights, stride, around)
    else:
        output = tf.nn.conv2d(_to_float(images), weights, stride, padding)
    output = tf.nn.bias_add(output, bias)
    return tf.nn.relu(output) if relu else output


def dense(
    inputs: tf.Tensor, weights: tf.Tensor, bias: tf.Tensor, *, relu: bool = False
) -> tf.Tensor:
    """A matrix product plus a bias, optionally through a ReLU.

    Args:
        inputs: [B, I] float32, or uint8, which stands for inputs / 255.
        weights: [I, U].
        bias: [U].
        relu: whether to apply a ReLU.

    Returns:
        [B, U] float32.
    """
    inputs = _to_float(tf.convert_to_tensor(inputs))
    if use_tuned(inputs):
        return kernels.compiled_ops().tuned_dense(
            inputs, weights, bias, relu=relu, instruction_set=kernels.instruction_set()
        )
    output = tf.nn.bias_add(tf.matmul(inputs, weights), bias)
    return tf.nn.relu(output) if relu else output


def noisy_dense(
    inputs: tf.Tensor,
    weights: tf.Tensor,
    bias: tf.Tensor,
    sigma: tf.Tensor,
    input_noise: tf.Tensor,
    output_noise: tf.Tensor,
) -> tf.Tensor:
    """`dense`, with factorised noise in the weights. Neither form makes a whole matrix of it.

        inputs (weights + sigma * input_noise output_noise^T) + bias

    Args:
        inputs: [B, I] float32.
        weights: [I, U].
        bias: [U].
        sigma: [I, U].
        input_noise: [I].
        output_noise: [U].

    Returns:
        [B, U].
    """
    inputs = tf.convert_to_tensor(inputs)
    if use_tuned(inputs):
        return kernels.compiled_ops().tuned_noisy_dense(
            *(inputs, weights, bias, sigma, input_noise, output_noise),
            relu=False,
            instruction_set=kernels.instruction_set(),
        )
    return dense(inputs, weights, bias) + tf.matmul(inputs * input_noise, sigma) * output_noise


def lstm(
    inputs: tf.Tensor, memory: tf.Tensor, weights: tf.Tensor, bias: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """An LSTM without peepholes, over one sequence.

        i, g, f, o = split([x, h] weights + bias)
        c <- sigmoid(f) c + sigmoid(i) tanh(g)
        h <- sigmoid(o) tanh(c)

    Args:
        inputs: [T, I] float32: x at each of T steps, where T is at least 1.
        memory: [2, U]: c and h before the first step.
        weights: [I + U, 4 U].
        bias: [4 U].

    Returns:
        [T, U]: h after each step; and the [2, U] memory after the last.
    """
    inputs, memory = tf.convert_to_tensor(inputs), tf.convert_to_tensor(memory)
    if use_tuned(inputs):
        chosen = kernels.instruction_set()
        h, c, _, _ = kernels.compiled_ops().tuned_lstm(
            inputs, memory, weights, bias, instruction_set=chosen
        )
    else:
        no_peephole = tf.zeros(memory.shape[1:])
        # Not BlockLSTMV2: its gates are in another order than its registered gradient assumes.
        steps = tf.raw_ops.BlockLSTM(
            seq_len_max=tf.shape(inputs, out_type=tf.int64)[0],
            x=inputs[:, None],
            cs_prev=memory[:1],
            h_prev=memory[1:],
            w=weights,
            wci=no_peephole,
            wcf=no_peephole,
            wco=no_peephole,
            b=bias,
            forget_bias=0.0,
            cell_clip=-1.0,  # None.
        )
        h, c = tf.squeeze(steps.h, 1), tf.squeeze(steps.cs, 1)
    return h, tf.concat([c[-1:], h[-1:]], axis=0)


def use_tuned(inputs: tf.Tensor) -> bool:
    # On a GPU the stock layers are cuDNN's and cuBLAS's, which are tuned already.
    return kernels.tuned() and not kernels.on_gpu(inputs)


def _to_float(inputs: tf.Tensor) -> tf.Tensor:
    return tf.cast(inputs, tf.float32) / 255 if inputs.dtype == tf.uint8 else inputs


def zeros_around(
    images: tf.TensorShape, weights: tf.Tensor, stride: int, padding: Padding
) -> list[int]:
    """The padding above, below, left and right of images of this shape."""
    if stride < 1:
        raise ValueError(f"stride must be at least 1, not {stride}")
    if padding == "VALID":
        return [0] * 4
    if isinstance(padding, int) and padding >= 0:
        return [padding] * 4
    if padding != "SAME":
        raise ValueError(f'padding must be "VALID", "SAME" or a number of pixels, not {padding!r}')
    sizes, kernel = images.with_rank(4).as_list()[1:3], weights.shape.with_rank(4).as_list()[:2]
    if None in sizes + kernel:
        raise ValueError("SAME padding needs the height and width to be known in the graph")
    # Enough for ceil(size / stride) outputs. An odd pixel goes after, as in TensorFlow.
    totals = [
        max(0, (size - 1) // stride * stride + k - size)
        for size, k in zip(sizes, kernel, strict=True)
    ]
    return [count for total in totals for count in (total // 2, total - total // 2)]


@tf.RegisterGradient("TunedConv2D")
def _conv2d_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor | None]:
    attrs = {name: op.get_attr(name) for name in ("stride", "padding", "relu", "instruction_set")}
    backward = kernels.compiled_ops().tuned_conv2d_backward
    images, weights, bias = backward(*op.inputs, op.outputs[0], gradient, **attrs)
    return [None if op.inputs[0].dtype == tf.uint8 else images, weights, bias]


@tf.RegisterGradient("TunedDense")
def _dense_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor]:
    ops, chosen = kernels.compiled_ops(), {"instruction_set": op.get_attr("instruction_set")}
    inputs, delta, bias = ops.tuned_dense_backward(
        *op.inputs, op.outputs[0], gradient, relu=op.get_attr("relu"), **chosen
    )
    return [inputs, ops.tuned_outer(op.inputs[0], delta, **chosen), bias]


@tf.RegisterGradient("TunedNoisyDense")
def _noisy_dense_gradient(op: tf.Operation, gradient: tf.Tensor) -> list[tf.Tensor]:
    ops, chosen = kernels.compiled_ops(), {"instruction_set": op.get_attr("instruction_set")}
    x, *_, sigma, input_noise, output_noise = op.inputs
    inputs, delta, bias = ops.tuned_noisy_dense_backward(
        *op.inputs[:3], op.outputs[0], gradient, *op.inputs[3:], relu=op.get_attr("relu"), **chosen
    )
    noisy_x, noisy_delta = x * input_noise, delta * output_noise
    return [
        inputs,
        ops.tuned_outer(x, delta, **chosen),
        bias,
        ops.tuned_outer(noisy_x, noisy_delta, **chosen),
        # Training never runs these two.
        tf.reduce_sum(x * tf.matmul(noisy_delta, sigma, transpose_b=True), axis=0),
        tf.reduce_sum(delta * tf.matmul(noisy_x, sigma), axis=0),
    ]


@tf.RegisterGradient("TunedLSTM")
def _lstm_gradient(op: tf.Operation, h: tf.Tensor, c: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
    ops, chosen = kernels.compiled_ops(), {"instruction_set": op.get_attr("instruction_set")}
    cells, gates, joined = op.outputs[1:]
    inputs, memory, delta, bias = ops.tuned_lstm_backward(*op.inputs, cells, gates, h, c, **chosen)
    return [inputs, memory, ops.tuned_outer(joined, delta, **chosen), bias]


def factors(gradient: tf.Tensor) -> list[tf.Tensor] | None:
    """X and D, if this is a tuned dense or LSTM layer's weights' gradient, X^T D.

    They are far smaller than it. If all its consumers take them instead, it is never written out.
    """
    if not tf.is_symbolic_tensor(gradient) or gradient.op.type != "TunedOuter":
        return None
    gradient.graph.prevent_feeding(gradient)  # A value that was fed would be passed over.
    return list(gradient.op.inputs)
