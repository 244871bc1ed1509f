import dataclasses
import functools
import itertools

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from rainbow import loss
from rainbow.agent import Agent
from rainbow.config import C51, CONTROL, DOPAMINE, PRESETS, RAINBOW
from rainbow.loop import exploration, importance_exponent, make_replay, replay_once
from rainbow.noise import Noise
from testbed.envs.environment import Environment, Transition
from testbed.envs.game import Spec
from testbed.replay.prioritized import PrioritizedReplay
from testbed.support.errors import UserError
from tests.rainbow import reference

VECTORS = Spec(num_actions=3, frame_shape=(2,))
SWITCHES = {
    "rainbow": {},
    "no-double": {"double": False},
    "no-priority": {"priority": False},
    "no-dueling": {"dueling": False},
    "no-multi-step": {"n": 1},
    "no-distribution": {"atoms": 1},
    "no-noisy": {"noisy": False},
}
LAYERS = [
    f"{stream}/{layer}" for stream in ("advantage", "value") for layer in ("dense1", "output")
]


@functools.cache
def played():
    """Real Space Invaders states, with made-up rewards and lost lives."""
    environment = Environment.for_training(dataclasses.replace(RAINBOW, game="space_invaders"))
    rows, transitions = [], []
    for step, action in enumerate(np.random.default_rng(0).integers(6, size=60)):
        state, reward, terminal = environment.state, [1, 0, -1, 0, 0.5][step % 5], step % 7 == 6
        transitions.append(environment.step(action)._replace(reward=reward, terminal=terminal))
        rows.append((state, action, reward, terminal))
    return rows, transitions


def network(variables, scope):
    return {
        name.removeprefix(f"{scope}/"): value.astype(np.float64)
        for name, value in variables.items()
        if name.startswith(scope) and "Adam" not in name
    }


def first_update(monkeypatch, preset, **flags):
    """One update through `replay_once`, and a function giving its errors against a float64 one."""
    changes = {
        "warmup_steps": 0,
        "replay_capacity": 99,
        "batch_size": 8,
        "initial_target_copy": False,
    }
    config, seen = dataclasses.replace(PRESETS[preset], **changes | flags), {"noises": []}
    replay = make_replay(config, Spec(6))
    for transition in played()[1]:
        replay.add(transition)
    old = np.random.default_rng(1).uniform(0.2, 3, 60)
    if config.prioritized:
        replay.set_priorities(np.arange(60), old)

    draw, batch = Noise.draw, replay.batch
    monkeypatch.setattr(
        Noise, "draw", lambda *x: seen["noises"].append(draw(*x)) or seen["noises"][-1]
    )
    monkeypatch.setattr(replay, "batch", lambda steps: batch(seen.setdefault("steps", steps)))
    with Agent(config, Spec(6)) as agent:
        before = agent.save()
        replay_once(agent, replay, 4, np.random.default_rng(2), config)
        online, after = network(before, "online"), network(agent.save(), "online")
    steps = seen["steps"]
    noises = [
        dict(zip(LAYERS, zip(drawn[::2], drawn[1::2], strict=True), strict=False))
        for drawn in seen["noises"]
    ]

    def errors(**switches):
        arguments = (online, network(before, "target"), played()[0], steps, old[steps], noises)
        expected, priorities = reference.first_update(*arguments, **switches)
        found = {
            name: np.linalg.norm(after[name] - online[name] - change) / np.linalg.norm(change)
            for name, change in expected.items()
        }
        if config.prioritized:
            found["priorities"] = abs(replay._tree.get(steps) / priorities - 1).max()
        return found

    return errors, after.keys()


@pytest.mark.parametrize(
    ("preset", "flags", "switches"),
    [
        *((preset, {}, switches) for preset, switches in SWITCHES.items()),
        ("rainbow", {"kernels": "stock"}, {}),
        ("rainbow", {"priority_loss": "cross-entropy"}, {"kl": False}),
        ("rainbow", {"max_gradient_norm": 0.05}, {"max_norm": 0.05}),
    ],
)
def test_one_update_matches_float64_numpy(monkeypatch, preset, flags, switches):
    errors, names = first_update(monkeypatch, preset, **flags)
    found = errors(**switches)
    assert found.keys() - {"priorities"} == names
    assert max(found.values()) <= 1e-3, found


def test_that_check_fails_with_any_switch_flipped(monkeypatch):
    errors, _ = first_update(monkeypatch, "rainbow")
    for name in ("no-double", "no-priority", "no-dueling", "no-multi-step", "no-noisy"):
        assert max(errors(**SWITCHES[name]).values()) > 3e-3, name
    assert max(errors(max_norm=0.05).values()) > 3e-3
    assert errors(kl=False)["priorities"] > 3e-3
    with pytest.raises(ValueError, match=r"mismatch|broadcast|reshape"):  # Not even the shapes fit.
        errors(**SWITCHES["no-distribution"])


def run(tensors):
    with tf.Graph().as_default(), tf.Session() as session:
        return session.run(tensors())


@pytest.mark.parametrize(
    ("returns", "expected"),
    [
        ([-1.3, -0.4, 0.5, 1.4, 2.3], [0.03, 0.15, 0.32, 0.32, 0.18]),
        ([0.25] * 5, [0, 0, 0.75, 0.25, 0]),
        ([-1.0, 0, 1, 2, 3], [0, 0.1, 0.2, 0.4, 0.3]),  # Exact hits.
        ([-1e9, -3, -2, 2, 1e9], [0.7, 0, 0, 0, 0.3]),
    ],
)
def test_projection_by_hand(returns, expected):
    arguments = [returns], [[0.1, 0.2, 0.4, 0.2, 0.1]], [-2.0, -1, 0, 1, 2]
    found = run(lambda: loss.project(*map(tf.constant, arguments)))
    np.testing.assert_allclose(found, [expected], atol=1e-6)


@settings(max_examples=15)
@given(st.floats(-30, 30), st.sampled_from([0, 0.5, 0.99**3, 1]))
def test_projection_keeps_all_mass(reward, discount):
    weights = np.random.default_rng(0).dirichlet(np.ones(51))
    returns = reward + discount * reference.Z
    arguments = [returns], [weights], reference.Z
    (found,) = run(lambda: loss.project(*(tf.constant(np.float32(x)) for x in arguments)))
    assert found.sum() == pytest.approx(1, abs=1e-6)
    np.testing.assert_allclose(found, reference.project(returns, weights), atol=1e-5)


def test_losses_stay_finite_for_huge_logits():
    def tensors():
        logits, support = tf.constant([[1e4, -1e4, 0]]), tf.constant([-1.0, 0, 1])
        goal = loss.target_distribution(tf.zeros(1), tf.ones(1), -logits, support)
        losses = [loss.cross_entropy(goal, logits), loss.kl_divergence(goal, logits)]
        return losses, tf.gradients(losses[0], logits)

    losses, (gradient,) = run(tensors)
    assert np.ravel(losses).tolist() == [2e4, 2e4]
    assert gradient.tolist() == [[1, -1, 0]]


def test_kl_is_zero_for_a_perfect_prediction():
    def tensors():
        goal, logits = tf.constant([[0.5, 0.5, 0]]), tf.constant([[1.0, 1, -99]])
        return loss.cross_entropy(goal, logits), loss.kl_divergence(goal, logits)

    np.testing.assert_allclose(np.ravel(run(tensors)), [np.log(2), 0], atol=1e-6)


def test_motion_gain_is_a_plain_network_that_sees_larger_movements():
    random = np.random.default_rng(0)
    background = random.integers(50, 200, (2, 84, 84, 1))
    movement = random.permuted(np.tile([-2, -1, 0, 3], (2, 84, 84, 1)), axis=3)  # Its mean is 0.

    def q_values(gain, pixels):
        config = dataclasses.replace(PRESETS["quick"], motion_gain=gain)
        with Agent(config, Spec(6)) as agent:
            return agent.q_values(np.uint8(pixels))

    found = q_values(16.0, background + movement)
    np.testing.assert_allclose(found, q_values(1.0, background + 16 * movement), atol=1e-5)
    assert abs(found - q_values(1.0, background + movement)).max() > 1e-2
    with pytest.raises(UserError, match="--motion-gain needs images"):
        Agent(PRESETS["quick"], VECTORS)


def filled(config):
    replay, random = make_replay(config, VECTORS), np.random.default_rng(0)
    for step in range(12):
        frame = np.float32(random.normal(size=2))
        replay.add(Transition(frame, step % 3, 1.0, frame, step % 5 == 4, step % 5 == 0))
    return replay


@pytest.mark.parametrize(("kind", "priority"), [("cross-entropy", np.log(2) ** 0.5), ("kl", 0)])
def test_a_perfect_predictions_priority(kind, priority):
    # Zero weights predict the atoms -10 and 10 evenly, and that is what a return of 0 projects to.
    config = dataclasses.replace(RAINBOW, atoms=2, hidden_units=(), priority_loss=kind)
    batch = filled(CONTROL).batch(np.arange(1))._replace(reward=[0], discount=[0])
    with Agent(config, VECTORS) as agent:
        agent.load_weights({name: 0 * value for name, value in agent.weights().items()})
        _, found = agent.update(batch, np.ones(1), 1, np.random.default_rng(0))
    assert found == pytest.approx([priority], abs=1e-3)


def test_noise_is_new_for_each_action_and_for_each_pass_of_an_update(monkeypatch):
    drawn, draw = [], Noise.draw
    monkeypatch.setattr(Noise, "draw", lambda *x: drawn.append(draw(*x)) or drawn[-1])
    config = dataclasses.replace(RAINBOW, warmup_steps=0, replay_capacity=20, hidden_units=(500,))
    state, random = np.ones((2, 1), np.float32), np.random.default_rng(0)
    with Agent(config, VECTORS) as agent:
        for name in ("weights_sigma", "bias_sigma"):
            sigma = agent.weights()[f"online/value/output/{name}"]
            np.testing.assert_allclose(sigma, 0.5 / np.sqrt(500), rtol=1e-6)  # Table 1.
        for choose in (agent.explore, agent.explore, agent.act):
            choose(state, 0, random)
        replay_once(agent, filled(config), 4, random, config)
        one, same = agent.q_values(np.stack([state] * 2), random)
        # TensorFlow's softmax can round two equal rows differently.
        np.testing.assert_array_almost_equal(one, same, decimal=6)
        assert (abs(one - agent.q_values(state[None])) > 1e-4).all()
    numbers = np.array([np.concatenate(each) for each in drawn[:6]])
    np.testing.assert_allclose(np.cov(numbers), np.eye(6), atol=0.12)

    drawn.clear()
    with Agent(dataclasses.replace(config, eval_noise=False), VECTORS) as agent:
        agent.act(state, 0, random)
    assert not drawn


def check_combination(double_q, prioritized, dueling, multi_step, distributional, noisy):
    config = dataclasses.replace(
        CONTROL,
        double_q=double_q,
        prioritized=prioritized,
        dueling=dueling,
        noisy=noisy,
        n_steps=1 + 2 * multi_step,
        distributional=distributional,
        warmup_steps=0,
        hidden_units=(8,),
    )
    replay, random = filled(config), np.random.default_rng(0)
    assert isinstance(replay, PrioritizedReplay) == prioritized
    with Agent(config, VECTORS) as agent:
        before = agent.weights()
        assert replay_once(agent, replay, 4, random, config) > 0
        assert all((value != before[name]).any() for name, value in agent.weights().items())
        assert agent.explore(np.ones((2, 1), np.float32), 0, random) in range(3)


@pytest.mark.parametrize("bits", ["000000", "101010", "010101", "110001", "001110"])
def test_mixtures_of_switches(bits):
    check_combination(*(bit == "1" for bit in bits))


@pytest.mark.slow
def test_every_combination_of_switches():
    for switches in itertools.product([False, True], repeat=6):
        check_combination(*switches)


@pytest.mark.parametrize(
    ("preset", "parameters"),
    [
        ("rainbow", 77_984 + 2 * (2 * 3137 * 512 + 513 * 5 * 51)),
        ("c51", 77_984 + 3137 * 512 + 513 * 4 * 51),
        ("dopamine", 77_984 + 7745 * 512 + 513 * 4 * 51),
        ("data-efficient", 101 * 32 + 801 * 64 + 2 * (2 * 577 * 256 + 257 * 5 * 51)),
        ("quick", 65 * 16 + 145 * 32 + 513 * 32 + 2 * 513 * 128 + 129 * 5 * 21),
    ],
)
def test_sizes(preset, parameters):
    with Agent(PRESETS[preset], Spec(4)) as agent:
        assert sum(value.size for value in agent.weights().values()) == parameters


# conv2 has a fan in of 512 and a fan out of 1,024. The value's output layer has 512 and 51.
@pytest.mark.parametrize(
    ("initializer", "convolution", "dense"),
    [
        ("torch", (0.0442, 0.0442), (0.0442, 0.0442)),
        ("dopamine", (0.0582, 0), (0.0582, 0)),
        ("he", (0.1083, 0), (0.1083, 0)),
        ("glorot", (0.0625, 0), (0.1032, 0)),
        ("nnabla", (0.0625, 0), (0.0442, 0.0442)),
    ],
)
def test_bounds_of_the_first_weights_and_biases(initializer, convolution, dense):
    with Agent(dataclasses.replace(RAINBOW, initializer=initializer), Spec(4)) as agent:
        first = network(agent.weights(), "online")
    for layer, (weights, bias) in {"conv2": convolution, "value/output": dense}.items():
        assert abs(first[f"{layer}/weights"]).max() == pytest.approx(weights, rel=0.002)
        assert abs(first[f"{layer}/bias"]).max() == pytest.approx(bias, rel=0.2)  # Few draws.


@pytest.mark.parametrize(
    ("config", "steps", "epsilon"),
    [
        (RAINBOW, 0, 0),
        (PRESETS["no-noisy"], 31_250, 0.505),
        (PRESETS["no-noisy"], 10**6, 0.01),
        (C51, 50_000, 1),
        (C51, 550_000, 0.505),
        (DOPAMINE, 270_000, 0.01),
    ],
)
def test_exploration(config, steps, epsilon):
    assert exploration(steps, config) == pytest.approx(epsilon)


def test_beta_rises_over_the_budget():
    steps = (0, 25_000_000, 50_000_000)
    assert [importance_exponent(step, RAINBOW) for step in steps] == pytest.approx([0.4, 0.7, 1])
    assert {importance_exponent(step, DOPAMINE) for step in steps} == {0.5}
