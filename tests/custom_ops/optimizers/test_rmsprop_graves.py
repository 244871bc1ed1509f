import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

import custom_ops
from custom_ops import RMSPropGravesOptimizer, build, kernels
from tests.custom_ops.forms import FORMS
from tests.helpers import ROOT

LUA = {"learning_rate": 2.5e-4, "momentum": 0.0, "epsilon": 0.01}


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        yield session


@pytest.fixture(params=FORMS, ids="-".join)
def _every_form(request):
    with custom_ops.use_kernels(*request.param):
        yield


def descend(session, optimizer, gradients, resource=True, before=lambda variable: None):
    """The weights, which start at 0, after each of the gradients."""
    variable = tf.Variable(np.zeros_like(gradients[0]), use_resource=resource)
    gradient = tf.placeholder(gradients.dtype, variable.shape)
    update = optimizer.apply_gradients([(gradient, variable)])
    session.run(tf.global_variables_initializer())
    before(variable)
    history = []
    for value in gradients:
        session.run(update, {gradient: value})
        history.append(session.run(variable))
    return np.array(history)


# Worked by hand from the rule. For example, Lua's first step has n = m = 0.05 and is
# -2.5e-4 / sqrt(0.05 - 0.0025 + 0.01) = -1.0425721e-3.
WORKED = {
    "Lua": (LUA, 1, [-1.0425721e-3, -5.1926651e-5, -2.9849549e-4]),
    "accumulators at 1": (
        LUA | {"initial_mean_square": 1, "initial_mean": 1},
        1,
        [-2.5e-3, -1.7440711e-3, -1.9365055e-3],
    ),
    "Graves": ({"learning_rate": 1e-4}, 1, [-4.5834925e-4, -4.6667365e-4, -5.7474943e-4]),
    "TensorFlow": (
        LUA | {"initial_mean_square": 1},
        1,
        [-2.4906774e-4, 2.1572312e-4, 9.7311831e-5],
    ),
    "Dopamine": (
        LUA | {"epsilon": 1e-5, "initial_mean_square": 1},
        32,
        [-8.0152180e-6, 8.4298819e-6, 4.2118388e-6],
    ),
    "DQN Zoo": (LUA | {"epsilon": 0.01 / 32**2}, 32, [-1.0425721e-3, -5.1926651e-5, -2.9849549e-4]),
}


@pytest.mark.usefixtures("_every_form")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-7)])
@pytest.mark.parametrize("variant", WORKED)
def test_worked_examples(session, variant, dtype, tolerance):
    arguments, batch, expected = WORKED[variant]
    gradients = np.array([1, -2, 0.5], dtype) / batch
    actual = descend(session, RMSPropGravesOptimizer(**arguments), gradients)
    np.testing.assert_allclose(actual, expected, rtol=tolerance)


@pytest.mark.usefixtures("_every_form")
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-13)])
@pytest.mark.parametrize("resource", [True, False])
def test_matches_numpy_across_threads_and_a_ragged_end(session, resource, dtype, tolerance):
    gradients = np.random.default_rng(0).normal(size=(6, 3, 50_021)).astype(dtype)
    n = m = d = weights = 0.0
    for g in gradients.astype(np.float64):
        n, m = 0.9 * n + 0.1 * g**2, 0.9 * m + 0.1 * g
        d = 0.8 * d - 0.01 * g / np.sqrt(n - m**2 + 1e-3)
        weights = weights + d
    optimizer = RMSPropGravesOptimizer(0.01, 0.9, 0.8, 1e-3)
    actual = descend(session, optimizer, gradients, resource)[-1]
    np.testing.assert_allclose(actual, weights, rtol=0, atol=tolerance * abs(weights).max())


@pytest.mark.parametrize("momentum", [0.0, 0.9])
def test_matches_tensorflows_centred_rmsprop_once_its_rms_starts_at_zero(session, momentum):
    gradients = np.random.default_rng(1).normal(size=(50, 100)).astype(np.float32)
    theirs = tf.train.RMSPropOptimizer(2.5e-4, 0.95, momentum, 0.01, centered=True)

    def zero_rms(variable):
        session.run(theirs.get_slot(variable, "rms").assign(tf.zeros_like(variable)))

    expected = descend(session, theirs, gradients, before=zero_rms)
    actual = descend(session, RMSPropGravesOptimizer(2.5e-4, 0.95, momentum, 0.01), gradients)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-5 * abs(expected).max())


def test_plain_rmsprop_starts_at_zero_and_is_not_centred(session):
    # n = 0.05 * 4, so the step is -0.1 * 2 / sqrt(0.2 + 0.05).
    optimizer = custom_ops.PlainRMSPropOptimizer(0.1, 0.95, 0.0, 0.05)
    np.testing.assert_allclose(descend(session, optimizer, np.float32([2])), [-0.4], rtol=1e-6)


@pytest.mark.usefixtures("_every_form")
def test_stays_finite_under_a_large_constant_gradient(session):
    gradients = np.tile(np.geomspace(1e2, 1e8, 200, dtype=np.float32), (900, 1))
    gradients[:400, ::2] *= 2  # The means then settle from above, and the others from below.
    optimizer = RMSPropGravesOptimizer(**LUA)
    weights = descend(session, optimizer, gradients)
    n, m = (
        session.run(optimizer.get_slot(tf.trainable_variables()[0], name))
        for name in ("n_value", "g_value")
    )
    assert (n - m * m + 0.01 < 0).any(), "the gradients no longer provoke the rounding"
    assert np.isfinite(weights).all()


@pytest.mark.parametrize("resource", [True, False])
def test_minimize_with_a_tensor_rate_and_a_saver(session, tmp_path, resource):
    x = tf.get_variable("x", initializer=[3.0, -2.0], use_resource=resource)
    step = tf.train.get_or_create_global_step()
    optimizer = RMSPropGravesOptimizer(tf.train.exponential_decay(0.02, step, 100, 0.5))
    update = optimizer.minimize(tf.reduce_sum(tf.square(x - 1)), step)
    assert optimizer.get_slot_names() == ["g_value", "momentum", "n_value"]
    assert any("ApplyRMSPropGraves" in op.type for op in session.graph.get_operations())

    def after(updates):
        for _ in range(updates):
            session.run(update)
        return session.run(x)

    saver = tf.train.Saver()
    session.run(tf.global_variables_initializer())
    after(5)
    checkpoint = saver.save(session, str(tmp_path / "model"))
    unbroken = after(5)
    session.run(tf.global_variables_initializer())
    saver.restore(session, checkpoint)
    np.testing.assert_array_equal(after(5), unbroken)
    np.testing.assert_allclose(after(500), [1, 1], atol=0.02)


@pytest.mark.parametrize("resource", [True, False])
def test_sparse_gradients_follow_the_dense_rule(session, resource):
    table = tf.Variable(np.zeros(3), use_resource=resource)
    loss = 0.5 * tf.reduce_sum(tf.gather(table, [2, 2]))  # A gradient of 1, in two halves.
    update = RMSPropGravesOptimizer(**LUA).minimize(loss)
    session.run(tf.global_variables_initializer())
    session.run(update)
    np.testing.assert_allclose(session.run(table), [0, 0, -1.0425721e-3], rtol=1e-7)


def test_an_update_changes_neither_an_earlier_read_nor_a_copy(session):
    online, target = tf.Variable(tf.random.uniform([1000])), tf.Variable(tf.zeros([1000]))
    read = online.read_value()
    with tf.control_dependencies([read]):
        update = RMSPropGravesOptimizer(**LUA).apply_gradients([(tf.ones([1000]), online)])
    session.run(tf.global_variables_initializer())
    start = session.run(online).copy()
    session.run(target.assign(online))  # TensorFlow may let the two share a buffer.
    np.testing.assert_array_equal(session.run([read, update])[0], start)
    np.testing.assert_array_equal(session.run(target), start)
    assert (session.run(online) < start).all()


def test_with_locking_no_concurrent_update_is_lost(session):
    # With decay 1 and epsilon 1 the root is 1, so each update subtracts exactly 1.
    variable = tf.Variable(tf.zeros([200_000]))
    optimizer = RMSPropGravesOptimizer(1.0, 1.0, 0.0, 1.0, use_locking=True)
    update = optimizer.apply_gradients([(tf.ones_like(variable), variable)])
    session.run(tf.global_variables_initializer())
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(session.run, [update] * 400))
    np.testing.assert_array_equal(session.run(variable), -400)


def raw_update(gradient, rate=0.1, decay=0.9, variables=None):
    variables = variables or [tf.Variable(tf.zeros([3])) for _ in range(4)]
    handles = [variable.handle for variable in variables]
    return kernels.compiled_ops().apply_rms_prop_graves(*handles, rate, decay, 0.0, 0.01, gradient)


def test_the_shape_function_refuses_wrong_shapes(session):
    with pytest.raises(ValueError, match="Dimension 0 in both shapes must be equal"):
        raw_update(tf.zeros([4]))
    with pytest.raises(ValueError, match="must be rank 0"):
        raw_update(tf.zeros([3]), rate=[0.1])


@pytest.mark.parametrize(
    ("gradient", "rate", "decay", "message"),
    [
        ([1, 2], 0.1, 0.9, "must have the shape"),
        ([1, 2, 3], [0.1, 0.1], 0.9, "lr must be a scalar"),
        ([1, 2, 3], np.nan, 0.9, "lr must be finite"),
        ([1, 2, 3], -0.1, 0.9, "not negative"),
        ([1, 2, 3], 0.1, 1.5, "rho must be at most 1"),
    ],
)
def test_the_kernel_checks_its_inputs(session, gradient, rate, decay, message):
    inputs = [tf.placeholder(tf.float32) for _ in range(3)]
    update = raw_update(*inputs)
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        session.run(update, dict(zip(inputs, (gradient, rate, decay), strict=True)))


def test_the_kernel_checks_its_variables(session):
    with pytest.raises(tf.errors.FailedPreconditionError, match="uninitialized"):
        session.run(raw_update(tf.zeros([3])))
    repeated = raw_update(tf.zeros([3]), variables=[tf.Variable(tf.zeros([3]))] * 4)
    mistyped = raw_update(tf.zeros([3], tf.float64), rate=tf.constant(0.1, tf.float64))
    session.run(tf.global_variables_initializer())
    with pytest.raises(tf.errors.InvalidArgumentError, match="four different"):
        session.run(repeated)
    with pytest.raises(tf.errors.InvalidArgumentError, match="var must be double"):
        session.run(mistyped)


@pytest.mark.skipif(not build.find_nvcc(), reason="needs the nvcc of TensorFlow's CUDA")
def test_the_cuda_kernel_is_registered():
    from tensorflow.python.framework.kernels import get_registered_kernels_for_op

    kernels.compiled_ops()
    for op in ("ApplyRMSPropGraves", "RefApplyRMSPropGraves"):
        devices = sorted(kernel.device_type for kernel in get_registered_kernels_for_op(op).kernel)
        assert devices == ["CPU", "CPU", "GPU", "GPU"]


@pytest.mark.skipif(not shutil.which(os.environ.get("NVCC", "nvcc")), reason="needs nvcc")
@pytest.mark.slow
def test_the_cuda_check_passes_or_says_that_it_could_not_run():
    result = subprocess.run(["make", "check-cuda"], cwd=ROOT, capture_output=True, text=True)
    if "CUDA could not run" in result.stderr:
        assert result.returncode != 0
        pytest.skip("the CUDA check compiled, but there is no GPU to run it on")
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_value_that_was_read_never_changes(session):
    variable = tf.Variable(tf.zeros([200_000]), use_resource=True)
    update = RMSPropGravesOptimizer(1.0, 1.0, 0.0, 1.0).apply_gradients(
        [(tf.ones([200_000]), variable)]
    )
    value = variable.read_value()
    spread = tf.reduce_max(value) - tf.reduce_min(value)
    session.run(tf.global_variables_initializer())
    with ThreadPoolExecutor(4) as pool:
        assert not any(pool.map(session.run, [update, spread] * 500))


def test_a_fed_gradient_is_used_or_refused_but_never_passed_over(session):
    weights = tf.Variable(tf.zeros([2, 3]), use_resource=True)
    [gradient] = tf.gradients(custom_ops.dense(tf.ones([1, 2]), weights, tf.zeros([3])), [weights])

    def update(**options):
        optimizer = RMSPropGravesOptimizer(1.0, 1.0, 0.0, 1.0, **options)
        op = optimizer.apply_gradients([(gradient, weights)])
        session.run(tf.global_variables_initializer())
        return op

    session.run(update(), {gradient: np.full((2, 3), -5)})
    np.testing.assert_array_equal(session.run(weights), 5)
    by_factors = update(use_factors=True)
    with pytest.raises(ValueError, match="may not be fed"):
        session.run(by_factors, {gradient: np.full((2, 3), -5)})
    session.run(by_factors)
    np.testing.assert_array_equal(session.run(weights), -1)
