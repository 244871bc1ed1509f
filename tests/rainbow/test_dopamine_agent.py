import types

import numpy as np
import pytest
import tensorflow.compat.v1 as tf

from rainbow.dopamine import RainbowAgent, cartpole_network, identity_epsilon, project_distribution


@pytest.fixture
def session():
    with tf.Graph().as_default(), tf.Session() as session:
        tf.set_random_seed(0)
        yield session


def biases(num_actions, num_atoms, support, name):
    """A network that ignores the state, and at first prefers action 1."""

    def build(state):
        start = np.zeros((num_actions, num_atoms), np.float32)
        start[1, -1] = 1
        logits = tf.get_variable("logits", initializer=start)
        return types.SimpleNamespace(logits=tf.tile(logits[None], [tf.shape(state)[0], 1, 1]))

    return build


def make(session, **changes):
    settings = {"observation_shape": (1,), "observation_dtype": tf.float64, "network": biases}
    settings |= {"replay_capacity": 100, "min_replay_history": 6, "batch_size": 2}
    return RainbowAgent(session, 3, **settings | changes)


def play(agent, steps):
    actions = [agent.begin_episode(np.ones(agent.observation_shape))]
    actions += [agent.step(1.0, np.full(agent.observation_shape, n + 2)) for n in range(steps - 1)]
    agent.end_episode(-1.0)
    return actions


def test_what_is_stacked_and_stored(session):
    agent = make(session, stack_size=2, gamma=0.5, update_horizon=2, min_replay_history=50)
    actions = play(agent, 3) + play(agent, 2)
    assert agent.state.tolist() == [[[1, 2]]]
    batch = agent._replay.batch(np.arange(4))
    assert batch.state[:, 0].tolist() == [[0, 1], [1, 2], [2, 3], [0, 1]]
    assert batch.action.tolist() == actions[:4]
    assert batch.reward.tolist() == [1.5, 0.5, -1, 0.5]
    assert batch.discount.tolist() == [0.25, 0, 0, 0]


@pytest.mark.parametrize("stack_size", [1, 2, 4, 8])
def test_images_in_stacks_of_any_size(session, stack_size):
    agent = make(
        session, observation_shape=(3, 2), observation_dtype=tf.uint8, stack_size=stack_size
    )
    play(agent, 12)
    states = agent._replay.batch(np.arange(2)).state
    assert states.shape == (2, 3, 2, stack_size)
    assert states[1, 0, 0].tolist() == [0, 0, 0, 0, 0, 0, 1, 2][-stack_size:]


def test_the_training_tick(session, monkeypatch):
    agent, events = make(session, update_period=2, target_update_period=3), []
    update = agent._agent.update
    monkeypatch.setattr(
        agent._agent, "copy_to_target", lambda: events.append(-agent.training_steps)
    )
    monkeypatch.setattr(
        agent._agent, "update", lambda *x: events.append(agent.training_steps) or update(*x)
    )
    play(agent, 10)
    assert events == [4, 6, -6, 8, -9]  # Three blank frames count towards the six.
    assert agent.training_steps == 10


def test_eval_mode_stores_and_trains_nothing(session):
    agent = make(session, epsilon_eval=0.0, epsilon_train=1.0, epsilon_fn=identity_epsilon)
    agent.eval_mode = True
    assert play(agent, 20) == [1] * 20
    assert (agent.training_steps, agent._replay.steps) == (0, 0)
    agent.eval_mode = False
    assert set(play(agent, 30)) == {0, 1, 2}


def test_the_callers_optimizer_and_summaries(session, tmp_path):
    optimizer = tf.train.GradientDescentOptimizer(10.0)
    agent = make(
        session, optimizer=optimizer, summary_writer=str(tmp_path), summary_writing_frequency=4
    )
    session.run(tf.global_variables_initializer())
    session.graph.finalize()
    online, target = tf.trainable_variables()
    play(agent, 9)
    assert abs(session.run(online) - session.run(target)).max() > 0.1
    agent.summary_writer.close()
    events = tf.train.summary_iterator(str(next(tmp_path.iterdir())))
    found = [(event.step, value.tag) for event in events for value in event.summary.value]
    assert found == [(step, "Losses/CrossEntropyLoss") for step in (4, 8)]


def test_a_bundle_restores_another_agent(session, tmp_path):
    first, second = (
        make(session, observation_shape=(4, 1), stack_size=1, network=cartpole_network)
        for _ in "12"
    )
    play(first, 12)
    assert first.bundle_and_checkpoint(tmp_path / "missing", 0) is None
    bundle = first.bundle_and_checkpoint(tmp_path, 7)
    assert bundle.keys() == {"state", "training_steps"}
    assert second.unbundle(tmp_path, 7, None) is second.unbundle(tmp_path, 6, bundle) is False
    with pytest.raises(ValueError, match="capacity 100"):
        make(session, replay_capacity=5).unbundle(tmp_path, 7, bundle)
    assert second.unbundle(str(tmp_path), 7, bundle) is True
    assert second.training_steps == 12
    np.testing.assert_equal(
        *([*a._agent.save().values(), a._replay.save(), a.state] for a in (first, second))
    )


def test_the_defaults_play_atari_frames_in_a_session_of_their_own():
    with pytest.warns(UserWarning, match="runs on the CPU|use_staging") as warned:
        agent = RainbowAgent(None, 4, tf_device="/gpu:0", use_staging=True, min_replay_history=5)
    assert len(warned) == 2 or tf.config.get_visible_devices("GPU")
    before = agent._agent.weights()
    assert set(play(agent, 5)) <= {0, 1, 2, 3}
    assert all((value != before[name]).any() for name, value in agent._agent.weights().items())
    assert isinstance(agent.sess, tf.Session)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"replay_scheme": "ranked"}, ValueError, "Invalid replay scheme"),
        ({"observation_shape": 84}, AssertionError, "tuple"),
        ({"gamma": 2.0}, ValueError, "at most 1"),
        ({"network": type("Mine", (tf.keras.Model,), {})}, TypeError, "Mine is a Keras class"),
    ],
)
def test_errors(session, changes, error, message):
    with pytest.raises(error, match=message):
        make(session, **changes)


def test_project_distribution_keeps_any_total_and_accepts_the_usual_atoms(session):
    found = project_distribution([[0.25, 9, -9]], [[4.0, 2, 1]], [-1.0, 0, 1], validate_args=True)
    assert session.run(found).tolist() == [[1, 3, 3]]
    z = tf.linspace(-10.0, 10.0, 51)
    same = project_distribution(z[None], tf.ones([1, 51]), z, validate_args=True)
    np.testing.assert_allclose(session.run(same), 1, atol=1e-4)


@pytest.mark.parametrize(
    ("supports", "weights", "z", "static"),
    [
        ([[0, 1, 2]], [[1, 1]], [0, 1, 2], True),
        ([[0, 1]], [[1, 1]], [0, 1, 2], True),
        ([[0, 1, 2]], [[1, 1, 1]], [[0, 1, 2]], True),
        ([[0, 1, 2]], [[1, 1, 1]], [2, 1, 0], False),
        ([[0, 1, 2]], [[1, 1, 1]], [0, 1, 3], False),
    ],
)
def test_project_distribution_checks_its_arguments(session, supports, weights, z, static):
    values = [np.float32(x) for x in (supports, weights, z)]
    if static:
        with pytest.raises(ValueError, match=r"incompatible|rank"):
            project_distribution(*map(tf.constant, values))
    feed = {tf.placeholder(tf.float32): value for value in values}
    with pytest.raises(tf.errors.InvalidArgumentError, match="must"):
        session.run(project_distribution(*feed, validate_args=True), feed)


def test_numpys_numbers_are_taken_and_the_periods_can_be_changed(session, monkeypatch):
    agent = make(session, update_horizon=np.int64(2), gamma=np.float32(0.5), update_period=1.0)
    updates = []
    monkeypatch.setattr(agent._agent, "update", lambda *x: updates.append(1) or (0.0, x[1]))
    agent.min_replay_history = 1000
    play(agent, 10)
    assert not updates
    agent.min_replay_history = 0
    play(agent, 10)
    assert len(updates) == 10


def test_an_absent_device_falls_to_the_cpu(session):
    with pytest.warns(UserWarning, match="no /cpu:3"):
        assert len(play(make(session, tf_device="/cpu:3"), 2)) == 2
