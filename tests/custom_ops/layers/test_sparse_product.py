"""The product that passes over zeros: it is taken, it is right, and it changes no bit."""

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import custom_ops
from custom_ops import kernels
from tests.custom_ops.forms import INSTRUCTION_SETS, assert_layers_agree

each_instruction_set = pytest.mark.parametrize("instruction_set", INSTRUCTION_SETS)


def mostly_zeros(random, shape, share=0.9):
    """The first row is whole, so that no column is zero throughout."""
    kept = random.random(shape) >= share
    kept[0] = True
    return (random.normal(size=shape) * kept).astype(np.float32)


def run(instruction_set, layer, *values):
    """The layer's output, and how many multiply-adds this thread did for it."""
    here = tf.ConfigProto(inter_op_parallelism_threads=-1)
    with tf.Graph().as_default(), custom_ops.use_kernels("tuned", instruction_set):
        feed = {tf.placeholder(value.dtype, value.shape): value for value in values}
        output = layer(*feed)
        with tf.Session(config=here) as session:
            before = kernels.multiply_adds()
            return session.run(output, feed), kernels.multiply_adds() - before


@each_instruction_set
def test_zeros_cost_nothing_and_change_no_bit(instruction_set):
    random = np.random.default_rng(0)
    sparse, full = mostly_zeros(random, (32, 96)), mostly_zeros(random, (200, 96), 0)
    weights, bias = random.normal(size=(96, 128)).astype(np.float32), np.ones(128, np.float32)

    alone, work = run(instruction_set, custom_ops.dense, sparse, weights, bias)
    assert work == np.count_nonzero(sparse) * 128
    among_full, work = run(
        instruction_set, custom_ops.dense, np.vstack([sparse, full]), weights, bias
    )
    assert work == 232 * 96 * 128
    assert alone.tobytes() == among_full[:32].tobytes()


@pytest.mark.parametrize("seed", range(12))
def test_dense_layers_of_odd_shapes(seed):
    random = np.random.default_rng(seed)
    batch, inputs, units = random.integers([8, 16, 60], [70, 200, 300]).tolist()
    x = mostly_zeros(random, (batch, inputs), random.choice([0.7, 0.9, 1]))
    assert_layers_agree(custom_ops.dense, x, (inputs, units), random, 0.5, relu=True)


@pytest.mark.parametrize(("kernel", "channels", "filters"), [(4, 4, 64), (4, 3, 200), (3, 3, 131)])
def test_convolutions_of_nearly_black_images(kernel, channels, filters):
    random = np.random.default_rng(0)
    shape = (5, 24, 24, channels)
    pixels = random.integers(0, 256, shape, np.uint8) * (random.random(shape) < 0.1)
    weights = (kernel, kernel, channels, filters)
    assert_layers_agree(custom_ops.conv2d, pixels, weights, random, 0.5, stride=kernel, relu=True)


@each_instruction_set
@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 130, 255])
def test_zero_times_a_weight_that_is_not_finite(instruction_set, column, poison):
    x, weights = np.eye(32, dtype=np.float32), np.ones((32, 256), np.float32)
    weights[20, column] = poison
    output, _ = run(instruction_set, custom_ops.dense, x, weights, np.zeros(256, np.float32))
    expected = np.ones((32, 256))
    expected[:, column], expected[20, column] = np.nan, poison
    np.testing.assert_array_equal(output, expected)
