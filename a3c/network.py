"""The network up to its heads (Mnih et al. 2016, Section 8). T: a rollout's steps, or 1 to act."""

import math

import tensorflow.compat.v1 as tf

import custom_ops
from a3c.config import Config
from a3c.variants.lstm import Memory
from testbed.envs.game import Spec
from testbed.graphs import uniform_variable

CONVOLUTIONS = {  # filters, kernel size, stride
    "small": ((16, 8, 4), (32, 4, 2)),  # Maps of 20 and 9 pixels.
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
}
HIDDEN_UNITS = {"small": (256,), "nature": (512,)}


class Network:
    """One copy of the network, whose variables are those of the current variable scope.

    Attributes:
        state: [T, 84, 84, 4] uint8, which the first layer reads as state / 255, or [T, N, 1]
            float32 for vector observations.
        memory: what an LSTM carries from step to step. Empty without one.
    """

    def __init__(self, spec: Spec, config: Config) -> None:
        self.spec, self._config = spec, config
        self.scope = tf.get_variable_scope()
        self.state = tf.placeholder(spec.dtype, [None, *spec.state_shape], "state")
        self.memory = Memory()

    def features(self) -> tf.Tensor:
        """Adds the hidden layers, and returns the last: [T, units]."""
        config, x = self._config, self.state
        convolutions = CONVOLUTIONS[config.network] if self.spec.is_image else ()
        for number, (filters, size, stride) in enumerate(convolutions, start=1):
            weights, bias = self._parameters(f"conv{number}", [size, size, x.shape[-1], filters])
            x = custom_ops.conv2d(x, weights, bias, stride=stride, relu=True)

        x = tf.reshape(x, [-1, x.shape[1:].num_elements()])
        widths = (
            HIDDEN_UNITS[config.network] if config.hidden_units is None else config.hidden_units
        )
        for number, units in enumerate(widths, start=1):
            weights, bias = self._parameters(f"dense{number}", [x.shape[-1], units])
            x = custom_ops.dense(x, weights, bias, relu=True)

        return self.memory.lstm(x, config.lstm_units, config.seed) if config.lstm_units else x

    def head(self, name: str, features: tf.Tensor, size: int) -> tf.Tensor:
        """A linear layer: [T, units] to [T, size]."""
        return custom_ops.dense(features, *self._parameters(name, [features.shape[-1], size]))

    def _parameters(self, name: str, shape: list[int]) -> tuple[tf.Variable, tf.Variable]:
        """Weights of shape [*kernel, inputs, outputs], and a bias. Both start as in Torch."""
        bound = 1 / math.sqrt(math.prod(shape[:-1]))
        with tf.variable_scope(name):
            return (
                uniform_variable("weights", shape, bound, self._config.seed),
                uniform_variable("bias", shape[-1:], bound, self._config.seed),
            )
