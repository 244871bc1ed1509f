import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import custom_ops
from custom_ops import kernels

INSTRUCTION_SETS = custom_ops.instruction_sets()

# Input [H, W, C], kernel size, filters, stride, padding.
PAPER_CONVOLUTIONS = [
    *[
        ((84, 84, 4), 8, 32, 4, padding) for padding in ("VALID", "SAME", 1)
    ],  # Nature, Dopamine, Lua
    ((20, 20, 32), 4, 64, 2, "VALID"),
    ((9, 9, 64), 3, 64, 1, "VALID"),
    ((21, 21, 32), 4, 64, 2, "SAME"),
    ((11, 11, 64), 3, 64, 1, "SAME"),
    ((84, 84, 4), 8, 16, 4, "VALID"),  # A3C
    ((20, 20, 16), 4, 32, 2, "VALID"),
    ((84, 84, 4), 5, 32, 5, "VALID"),  # Data-efficient Rainbow
    ((16, 16, 32), 5, 64, 5, "VALID"),
]
PAPER_DENSE = [
    (3136, 512),
    (7744, 512),
    (512, 6),
    (512, 18 * 51),
    (2592, 256),
    (256, 1),
    (576, 256),
]


def activations(random, shape, zeros):
    """Values of which the share `zeros` is zero across the batch, and a few more in each row."""
    kept = (random.random(shape[1:]) >= zeros) & (random.random(shape) >= zeros / 4)
    return (random.normal(size=shape) * kept).astype(np.float32)


def screens(random, shape, zeros, pixels):
    """Images that share a background, as a game's do, and differ in a few scattered values."""
    images = activations(random, shape, zeros)
    images = np.where(random.random(shape) < random.choice([0.001, 0.02, 1]), images, images[:1])
    return np.minimum(abs(images) * 100, 255).astype(np.uint8) if pixels else images


def assert_forms_agree(layer, inputs, weights_shape, random, zeros, **options):
    """Each instruction set's output and gradients are the stock form's, to float32 rounding."""
    weights = random.normal(size=weights_shape) / np.sqrt(np.prod(weights_shape[:-1]))
    values = [inputs, weights.astype(np.float32), activations(random, weights_shape[-1:], 0)]
    with tf.Graph().as_default():
        arguments = [tf.placeholder(value.dtype, value.shape) for value in values]
        feed = dict(zip(arguments, values, strict=True))
        sources = arguments[1:] if inputs.dtype == np.uint8 else arguments
        with custom_ops.use_kernels("stock"):
            linear = layer(*arguments, **options | {"relu": False})
        # At a ReLU's kink, rounding alone decides the slope: send no gradient there.
        upstream = activations(random, tuple(linear.shape), zeros)
        upstream = upstream * tf.cast(tf.abs(linear) > 1e-4, tf.float32)

        results = []
        for form in [("stock", ""), *(("tuned", name) for name in INSTRUCTION_SETS)]:
            with custom_ops.use_kernels(*form):
                output = layer(*arguments, **options)
            assert output.op.type.startswith("Tuned") == (form[0] == "tuned")
            assert output.shape == linear.shape
            results.append([output, *tf.gradients(output, sources, upstream)])
        with tf.Session() as session:
            stock, *tuned = session.run(results, feed)
    for name, result in zip(INSTRUCTION_SETS, tuned, strict=True):
        for actual, expected in zip(result, stock, strict=True):
            tolerance = 1e-5 * np.abs(expected).max(initial=1)
            np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)


@pytest.mark.parametrize(("batch", "zeros"), [(1, 0.5), (5, 0.9), (32, 0.0), (32, 0.5)])
@pytest.mark.parametrize(("image", "size", "filters", "stride", "padding"), PAPER_CONVOLUTIONS)
def test_papers_convolutions(image, size, filters, stride, padding, batch, zeros):
    random = np.random.default_rng([size, filters, batch, int(10 * zeros)])
    inputs = screens(random, (batch, *image), zeros, pixels=image == (84, 84, 4))
    shape = (size, size, image[-1], filters)
    options = {"stride": stride, "padding": padding, "relu": True}
    assert_forms_agree(custom_ops.conv2d, inputs, shape, random, zeros, **options)


@pytest.mark.parametrize("batch", [1, 5, 32])
@pytest.mark.parametrize(("inputs", "units"), PAPER_DENSE)
def test_papers_dense_layers(inputs, units, batch):
    random = np.random.default_rng(0)
    x = activations(random, (batch, inputs), 0.5)
    assert_forms_agree(custom_ops.dense, x, (inputs, units), random, 0.5, relu=units >= 256)


@pytest.mark.parametrize("seed", range(60))
def test_odd_convolutions(seed):
    random = np.random.default_rng(seed)
    kernel = random.integers(1, 6, 2).tolist()
    channels, filters = random.choice([1, 3, 7, 17, 35, 70], 2).tolist()
    shape = (random.integers(1, 20), *(k + random.integers(0, 12) for k in kernel), channels)
    zeros = random.choice([0, 0.5, 0.95, 1])
    inputs = screens(random, shape, zeros, pixels=seed % 4 == 0)
    options = {
        "stride": int(random.integers(1, 7)),
        "padding": ["VALID", "SAME", 1 + seed % 4][seed % 3],
        "relu": seed % 5 > 0,
    }
    weights_shape = (*kernel, channels, filters)
    assert_forms_agree(custom_ops.conv2d, inputs, weights_shape, random, zeros % 1, **options)


@pytest.mark.parametrize("seed", range(30))
def test_odd_dense_layers(seed):
    random = np.random.default_rng(seed)
    batch, inputs, units = (int(np.exp(random.uniform(0, top))) for top in (4.5, 8, 7))
    zeros = random.choice([0, 0.5, 1])
    x = activations(random, (batch, inputs), zeros)
    if seed % 5 == 0:
        x = random.integers(0, 256, x.shape, np.uint8)
    zeros = random.choice([0, 0.5, 1])
    assert_forms_agree(custom_ops.dense, x, (inputs, units), random, zeros, relu=seed % 2 == 0)


@pytest.mark.parametrize(
    ("batch", "inputs", "units"),
    [(1, 3136, 512), (32, 1100, 256), (32, 256, 306), (1, 7, 3), (5, 50, 17), (0, 4, 4)],
)
def test_noisy_dense_layers_match_float64(batch, inputs, units):
    random = np.random.default_rng(batch)
    shapes = [(inputs, units), (units,), (inputs, units), (inputs,), (units,)]
    values = [activations(random, (batch, inputs), 0.5)]
    values += [activations(random, shape, 0) for shape in shapes]
    delta = activations(random, (batch, units), 0.3)

    x, weights, bias, sigma, e_in, e_out = (value.astype(np.float64) for value in values)
    noise, outer = np.outer(e_in, e_out), x.T @ delta
    noisy = weights + sigma * noise
    expected = [x @ noisy + bias, delta @ noisy.T, outer, delta.sum(axis=0), outer * noise]
    expected += [(outer * sigma) @ e_out, e_in @ (outer * sigma)]

    for form in [("stock", ""), *(("tuned", name) for name in INSTRUCTION_SETS)]:
        with tf.Graph().as_default(), tf.Session() as session, custom_ops.use_kernels(*form):
            arguments = [tf.placeholder(tf.float32, value.shape) for value in values]
            output = custom_ops.noisy_dense(*arguments)
            assert output.op.type.startswith("Tuned") == (form[0] == "tuned")
            results = [output, *tf.gradients(output, arguments, delta)]
            results = session.run(results, dict(zip(arguments, values, strict=True)))
        for actual, wanted in zip(results, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-5 * np.abs(wanted).max(initial=1))


@pytest.mark.parametrize(
    "shapes", [[(2, 3), 3, 2], [(3, 2), 2, 2], [(3, 2), 3, 3], [(3, 2), (3, 1), 2]]
)
def test_noise_of_the_wrong_shape_is_an_error(shapes):
    with tf.Graph().as_default(), tf.Session() as session:
        output = custom_ops.noisy_dense(*map(tf.ones, [(1, 3), (3, 2), 2, *shapes]))
        with pytest.raises(tf.errors.InvalidArgumentError, match="do not fit the weights"):
            session.run(output)


@pytest.mark.parametrize("form", ["tuned", "stock"])
def test_convolution_by_hand(form):
    # Pixels 0.2, 0.4 / 0.6, 1 under weights 1, -1 / 2, 0 and bias 0.5, with a border of zeros.
    # The centre is 0.2 - 0.4 + 1.2 + 0.5; the middle of the left side is -0.2 + 0.5.
    pixels = np.array([[51, 102], [153, 255]], np.uint8).reshape(1, 2, 2, 1)
    weights = np.array([[1, -1], [2, 0]], np.float32).reshape(2, 2, 1, 1)
    with tf.Graph().as_default(), tf.Session() as session, custom_ops.use_kernels(form):
        output = session.run(custom_ops.conv2d(pixels, weights, [0.5], padding=1, relu=True))
    expected = [[0.5, 0.9, 1.3], [0.3, 1.5, 2.9], [0, 0.1, 1.5]]
    np.testing.assert_allclose(output[0, ..., 0], expected, atol=1e-6)


def two_layers(batch, threads=0, poison=0.0):
    random = np.random.default_rng(0)
    x = activations(random, (batch, 21, 21, 32), 0.5)
    x[:, 0, 0, 0] = poison
    shapes = [(4, 4, 32, 64), (64,), (5184, 128), (128,)]
    with tf.Graph().as_default():
        inputs = tf.placeholder(tf.float32, [None, 21, 21, 32])
        parameters = [tf.constant(activations(random, shape, 0)) for shape in shapes]
        hidden = custom_ops.conv2d(inputs, *parameters[:2], stride=2, relu=True)
        output = custom_ops.dense(tf.reshape(hidden, [-1, 5184]), *parameters[2:], relu=True)
        config = tf.ConfigProto(intra_op_parallelism_threads=threads)
        with tf.Session(config=config) as session:
            return session.run([output, *tf.gradients(output, [inputs, *parameters])], {inputs: x})


def test_an_empty_batch_has_zero_gradients():
    output, inputs, *parameters = two_layers(batch=0)
    assert (output.shape, inputs.shape) == ((0, 128), (0, 21, 21, 32))
    assert not any(gradient.any() for gradient in parameters)


@pytest.mark.parametrize("batch", [1, 8])
def test_a_nan_is_not_hidden_by_the_relu(batch):
    assert np.isnan(two_layers(batch, poison=np.nan)[0]).all()


def test_results_repeat_exactly_whichever_thread_takes_a_task():
    first = two_layers(batch=32)
    for _ in range(3):
        for actual, expected in zip(two_layers(batch=32), first, strict=True):
            np.testing.assert_array_equal(actual, expected)


@pytest.mark.parametrize(
    ("layer", "shapes"),
    [
        (custom_ops.dense, [(2, 3), (4, 5), (5,)]),
        (custom_ops.dense, [(2, 4), (4, 5), (6,)]),
        (custom_ops.dense, [(4,), (4, 5), (5,)]),
        (custom_ops.conv2d, [(1, 5, 5, 3), (3, 3, 2, 8), (8,)]),
        (custom_ops.conv2d, [(1, 5, 5, 2), (3, 3, 2, 8), (7,)]),
        (custom_ops.conv2d, [(1, 2, 5, 2), (3, 3, 2, 8), (8,)]),
    ],
)
def test_wrong_shapes_are_refused_while_building_or_else_while_running(layer, shapes):
    with tf.Graph().as_default(), tf.Session() as session:
        with pytest.raises(ValueError, match=r"[Dd]imension|rank"):
            layer(*(tf.zeros(shape) for shape in shapes))
        unknown = [tf.placeholder(tf.float32) for _ in shapes]
        with pytest.raises(tf.errors.InvalidArgumentError, match="weights"):
            session.run(layer(*unknown), dict(zip(unknown, map(np.zeros, shapes), strict=True)))


def test_stock_layers_run_on_a_gpu_unless_pinned_to_the_cpu(monkeypatch):
    monkeypatch.setattr(kernels.tf.config, "get_visible_devices", lambda kind: ["a GPU"])
    with tf.Graph().as_default():
        weights, bias = tf.zeros([2, 2]), tf.zeros([2])
        assert custom_ops.dense(tf.zeros([1, 2]), weights, bias).op.type == "BiasAdd"
        with tf.device("/cpu:0"):
            assert custom_ops.dense(tf.zeros([1, 2]), weights, bias).op.type == "TunedDense"


@pytest.mark.parametrize(("steps", "inputs", "units"), [(1, 256, 256), (20, 200, 128), (7, 3, 5)])
def test_lstm(steps, inputs, units):
    random = np.random.default_rng(steps)
    shapes = [(steps, inputs), (2, units), (inputs + units, 4 * units), (4 * units,)]
    values = [activations(random, shape, 0.3) for shape in shapes]
    values[2] /= np.sqrt(inputs + units)
    upstream = [activations(random, shape, 0) for shape in [(steps, units), (2, units)]]
    with tf.Graph().as_default(), tf.Session() as session:
        arguments, results = [tf.placeholder(tf.float32, shape) for shape in shapes], []
        for form in [("stock", ""), *(("tuned", name) for name in INSTRUCTION_SETS)]:
            with custom_ops.use_kernels(*form):
                outputs = list(custom_ops.lstm(*arguments))
            results.append(outputs + tf.gradients(outputs, arguments, upstream))
        stock, *tuned = session.run(results, dict(zip(arguments, values, strict=True)))
    for result in tuned:
        for actual, expected in zip(result, stock, strict=True):
            np.testing.assert_allclose(actual, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    "shapes",
    [
        [(0, 3), (2, 1), (4, 4), (4,)],
        [(1, 3), (1, 1), (4, 4), (4,)],
        [(1, 3), (2, 1), (5, 4), (4,)],
        [(1, 3), (2, 1), (4, 4), (3,)],
    ],
)
def test_an_lstms_wrong_shapes_are_errors(shapes):
    with tf.Graph().as_default(), tf.Session() as session:
        feed = {tf.placeholder(tf.float32): np.ones(shape) for shape in shapes}
        with pytest.raises(tf.errors.InvalidArgumentError, match="do not make an LSTM"):
            session.run(custom_ops.lstm(*feed), feed)
