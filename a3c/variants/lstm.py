"""The LSTM of presets `lstm` and `continuous` (Mnih et al. 2016, Sections 5.1 and 9)."""

import math

import numpy as np
import tensorflow.compat.v1 as tf

import custom_ops
from testbed.graphs import uniform_variable


class Memory:
    """The state of each LSTM in a network: [2, units], the cells and their outputs.

    Attributes:
        before: placeholders for it ahead of the first step. Gradients end there.
        after: its values behind the last step.
    """

    def __init__(self) -> None:
        self.before: list[tf.Tensor] = []
        self.after: list[tf.Tensor] = []

    def lstm(self, inputs: tf.Tensor, units: int, seed: int) -> tf.Tensor:
        """Adds an LSTM: [T, I] consecutive steps to [T, units]."""
        # The paper names no initialisation. With its 256 inputs and 256 cells, this is Torch's.
        bound = 1 / math.sqrt(units)
        with tf.variable_scope("lstm"):
            before = tf.placeholder(tf.float32, [2, units], "memory")
            weights = uniform_variable("weights", [inputs.shape[1] + units, 4 * units], bound, seed)
            bias = uniform_variable("bias", [4 * units], bound, seed)
            outputs, after = custom_ops.lstm(inputs, before, weights, bias)
        self.before.append(before)
        self.after.append(after)
        return outputs

    def blank(self) -> list[np.ndarray]:
        """What an episode starts with."""
        return [np.zeros(placeholder.shape, np.float32) for placeholder in self.before]
