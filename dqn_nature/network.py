"""The Q-network (Mnih et al. 2015, Figure 1 and Methods, "Model architecture")."""

import math

import tensorflow.compat.v1 as tf

import custom_ops
from testbed.envs.game import Spec
from testbed.graphs import normal_variable, uniform_variable
from testbed.support.errors import UserError

from .config import Config

CONVOLUTIONS = {  # Each layer's filters, kernel size and stride.
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "minatar": ((16, 3, 1),),
    "none": (),
}
PADDINGS: dict[str, tuple[custom_ops.Padding, ...]] = {
    "valid": ("VALID", "VALID", "VALID"),  # Maps of 20, 9 and 7 pixels.
    "lua": (1, "VALID", "VALID"),  # The same, shifted by a pixel.
    "same": ("SAME", "SAME", "SAME"),  # Maps of 21, 11 and 11.
}


def q_network(state: tf.Tensor, spec: Spec, config: Config) -> tf.Tensor:
    """Returns Q(s, a) for every action a. The variables are those of the current variable scope.

    A table of values cannot hold Atari's states, and would learn nothing about one screen from a
    similar one. A convolutional network generalises between them.

    The action is not an input. Acting and the target both need the maximum over the actions, which
    would then take a pass through the network for each action. With an output for each, one pass
    gives them all. That last layer has no ReLU, since a value can be negative.

    Args:
        state: [B, 84, 84, 4] uint8, which the first layer reads as state / 255, or [B, N, 1]
            float32 for a vector or a flattened grid.

    Returns:
        [B, num_actions].
    """
    num_actions = spec.num_actions
    x = _convolve(state, spec, config)
    x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
    for number, units in enumerate(config.hidden_units, start=1):
        with tf.variable_scope(f"dense{number}"):
            weights, bias = _parameters([x.shape[1], units], units, config)
            x = custom_ops.dense(x, weights, bias, relu=True)

    with tf.variable_scope("output"):
        biases = 1 if config.shared_bias else num_actions
        weights, bias = _parameters([x.shape[1], num_actions], biases, config)
        return custom_ops.dense(x, weights, tf.broadcast_to(bias, [num_actions]))


def _convolve(state: tf.Tensor, spec: Spec, config: Config) -> tf.Tensor:
    """Applies the convolutions, each with a ReLU. A vector is returned as it is."""
    if config.convolutions == "minatar":
        state = _as_grid(state, spec)
    if state.shape.rank != 4:
        return state
    convolutions, channels = [], state.shape[-1]
    for index, (filters, size, stride) in enumerate(CONVOLUTIONS[config.convolutions]):
        with tf.variable_scope(f"conv{index + 1}"):
            weights, bias = _parameters([size, size, channels, filters], filters, config)
        padding = PADDINGS[config.padding][index]
        convolutions.append(custom_ops.Convolution(weights, bias, stride, padding))
        channels = filters
    return custom_ops.conv_stack(state, convolutions)


def _as_grid(state: tf.Tensor, spec: Spec) -> tf.Tensor:
    """Returns flattened [B, N, 1] grids as [B, height, width, planes], for MinAtar's network."""
    shape = spec.grid_shape or ()
    if len(shape) != 3 or min(shape[:2]) < 3:
        raise UserError(
            "MinAtar's convolution needs a grid of the shape (height, width, planes), at least "
            "3 x 3. Give an --env such as MinAtar/Breakout-v0, or choose another --preset."
        )
    return tf.reshape(state, [-1, *shape])


def _parameters(shape: list[int], biases: int, config: Config) -> tuple[tf.Variable, tf.Variable]:
    """Makes a layer's weights, of shape [*kernel, inputs, outputs], and its bias.

    A unit adds up `fan_in` inputs, so its weights start smaller the more of them it has.
    """
    fan_in, fan_out = math.prod(shape[:-1]), math.prod(shape[:-2]) * shape[-1]
    if config.initializer == "torch":
        weights = uniform_variable("weights", shape, 1 / math.sqrt(fan_in), config.seed)
    elif config.initializer == "glorot":
        weights = uniform_variable("weights", shape, math.sqrt(6 / (fan_in + fan_out)), config.seed)
    else:
        weights = normal_variable("weights", shape, math.sqrt(2 / fan_in), config.seed)
    bias_bound = 1 / math.sqrt(fan_in) if config.initializer == "torch" else 0.0
    return weights, uniform_variable("bias", [biases], bias_bound, config.seed)
