import dataclasses

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from dqn_nature import loss
from dqn_nature.agent import Agent
from dqn_nature.config import DOPAMINE, DOUBLE, MINATAR, NATURE
from dqn_nature.loop import exploration
from testbed.envs.environment import Environment
from testbed.envs.game import Spec
from testbed.replay.memory import Batch, ReplayMemory
from testbed.support.errors import UserError
from tests.dqn_nature import reference

VECTORS = Spec(num_actions=3, frame_shape=(2,))


def network(variables, scope):
    return {
        name.removeprefix(f"{scope}/"): value.astype(np.float64)
        for name, value in variables.items()
        if name.startswith(scope) and "RMSProp" not in name
    }


@pytest.fixture(scope="module")
def batch():
    """Real Space Invaders states, with rewards and terminals that clip only some errors."""
    environment = Environment.for_training(dataclasses.replace(NATURE, game="space_invaders"))
    replay, random = ReplayMemory(200, environment.spec, 0.99), np.random.default_rng(0)
    for action in random.integers(6, size=200):
        replay.add(environment.step(action))
    return replay.sample(32, random)._replace(
        reward=np.resize(np.float32([1, 0, -3, 0.5, 2]), 32),
        discount=np.resize(np.float32([0.99, 0.99, 0]), 32),
    )


@pytest.mark.parametrize(
    ("preset", "flags", "rule"),
    [
        (NATURE, {}, {}),
        (NATURE, {"kernels": "stock"}, {}),
        (NATURE, {"padding": "lua", "loss": "squared"}, {"padding": "lua", "clip": False}),
        (NATURE, {"optimizer": "rmsprop"}, {"centred": False}),
        (DOUBLE, {}, {"double": True}),
        # Dopamine's first steps are too small for float32 weights to show, so n starts lower here.
        (
            DOPAMINE,
            {"initial_mean_square": 1e-5},
            {"padding": "same", "mean": True, "n0": 1e-5, "epsilon": 1e-5},
        ),
    ],
)
def test_one_update_matches_float64_numpy(batch, preset, flags, rule):
    config = dataclasses.replace(preset, initial_target_copy=False, **flags)
    check_first_update(config, Spec(num_actions=6), batch, batch, rule)


def test_minatars_update_matches_float64_numpy():
    random = np.random.default_rng(0)
    grids = np.float32(random.random((2, 32, 10, 10, 4)) < 0.1)
    rest = random.integers(6, size=32), np.resize([0, 0.5, 3], 32), np.resize([0.99, 0], 32)
    flat, pixels = (Batch(x[0], *rest, x[1]) for x in (grids.reshape(2, 32, 400, 1), 255 * grids))
    config = dataclasses.replace(MINATAR, initial_target_copy=False)
    spec = Spec(6, (400,), grid_shape=(10, 10, 4))
    online = check_first_update(config, spec, flat, pixels, {"mean": True, "epsilon": 1e-4})
    shapes = [online[f"{layer}/weights"].shape for layer in ("conv1", "dense1", "output")]
    assert shapes == [(3, 3, 4, 16), (8 * 8 * 16, 128), (128, 6)]


@pytest.mark.parametrize(
    "spec", [Spec(2), VECTORS, *(Spec(2, (18,), grid_shape=x) for x in [(3, 6), (2, 3, 3)])]
)
def test_minatars_network_refuses_what_is_no_grid_of_planes(spec):
    with pytest.raises(UserError, match="needs a grid"):
        Agent(MINATAR, spec)


def check_first_update(config, spec, batch, as_pixels, rule):
    """Holds an update against the reference's, and returns the online weights before it."""
    with Agent(config, spec) as agent:
        before = agent.save()
        agent.update(batch)
        after = agent.save()
    online, target = network(before, "online"), network(before, "target")
    expected, errors = reference.first_update(online, target, as_pixels, **rule)
    assert (abs(errors) > 1).any()
    assert (abs(errors) < 1).any()
    for name, value in network(after, "online").items():
        error = np.linalg.norm(value - online[name] - expected[name]) / np.linalg.norm(
            expected[name]
        )
        assert error <= 1e-3, name
    np.testing.assert_equal(network(after, "target"), target)
    return online


def test_large_errors_are_capped_not_dropped():
    # 0.5^2 / 2, with slope 0.5; and 5 - 1/2, with its slope capped at -1.
    with tf.Graph().as_default(), tf.Session() as session:
        error = tf.constant([0.5, -5.0, 1.0, 0.0])
        values, (slopes,) = session.run([loss.huber(error), tf.gradients(loss.huber(error), error)])
    assert values.tolist() == [0.125, 4.5, 0.5, 0]
    assert slopes.tolist() == [0.5, -1, 1, 0]


def test_targets_by_hand():
    with tf.Graph().as_default(), tf.Session() as session:
        reward, discount = tf.constant([1.0, -1.0]), tf.constant([0.5, 0.0])
        next_q, next_online_q = tf.constant([[6.0, 2.0], [9, 9]]), tf.constant([[0.0, 1.0], [0, 1]])
        plain = loss.q_target(reward, discount, next_q)
        double = loss.double_q_target(reward, discount, next_q, next_online_q)
        assert np.array(session.run([plain, double])).tolist() == [[4, -1], [2, -1]]
        assert tf.gradients([plain, double], next_q) == [None]


def test_the_nature_network_and_its_initial_weights():
    with Agent(NATURE, Spec(num_actions=4)) as agent:
        online, target = (network(agent.save(), scope) for scope in ("online", "target"))
    assert sum(value.size for value in online.values()) == 1_686_180
    np.testing.assert_equal(target, online)
    for layer, fan_in in {"conv1": 256, "conv2": 512, "conv3": 576, "dense1": 3136}.items():
        for name in ("weights", "bias"):
            scaled = online[f"{layer}/{name}"] / np.float32(1 / np.sqrt(fan_in))
            assert -1 <= scaled.min() < -0.7 < 0.7 < scaled.max() <= 1


def test_dopamines_initial_values():
    with Agent(DOPAMINE, Spec(num_actions=4)) as agent:
        variables = agent.save()
    assert abs(variables["online/conv2/weights"]).max() == pytest.approx(0.0625, rel=1e-3)  # 6/1536
    assert not variables["online/conv2/bias"].any()
    assert (variables["online/conv2/bias/RMSPropGraves_n_value"] == 1).all()
    assert (variables["online/conv2/weights"] != variables["target/conv2/weights"]).any()


@pytest.mark.parametrize(
    ("values", "epsilon", "shares"),
    [([0, 1, 0], 0.3, [0.1, 0.8, 0.1]), ([1, 0, 1], 0.0, [0.5, 0, 0.5])],
)
def test_epsilon_greedy_breaks_ties_at_random(values, epsilon, shares):
    with Agent(NATURE, VECTORS) as agent:
        weights = {name: 0 * value for name, value in agent.weights().items()}
        agent.load_weights(weights | {"online/output/bias": np.float32(values)})
        random = np.random.default_rng(0)
        actions = [agent.act(np.ones((2, 1)), epsilon, random) for _ in range(2000)]
    np.testing.assert_allclose(np.bincount(actions) / 2000, shares, atol=0.03)


def test_builds_into_the_graph_that_it_is_given_and_no_other():
    graph = tf.Graph()
    for name in ("first", "second"):
        with (
            graph.as_default(),
            tf.variable_scope(name),
            Agent(DOUBLE, VECTORS, tf.Session(graph=graph)) as agent,
        ):
            assert {key.split("/")[0] for key in agent.save()} == {name}
            assert agent.q_values(np.ones((1, 2, 1))).shape == (1, 3)
    assert tf.executing_eagerly()
    assert not tf.get_default_graph().get_operations()


@pytest.mark.parametrize(
    ("start", "steps", "epsilon"),
    [
        *[("warmup", steps, 1) for steps in (0, 50_000)],
        ("warmup", 550_000, 0.55),
        *[("warmup", steps, 0.1) for steps in (1_050_000, 50_000_000)],
        ("zero", 49_999, 1),
        ("zero", 500_000, 0.55),
    ],
)
def test_exploration(start, steps, epsilon):
    config = dataclasses.replace(NATURE, epsilon_decay_start=start)
    assert exploration(steps, config) == pytest.approx(epsilon)
