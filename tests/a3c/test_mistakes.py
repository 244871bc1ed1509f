"""The right behaviour, for each mistake that a3c/README.md numbers."""

import dataclasses
import shlex
import signal

import numpy as np
import pytest
import tensorflow.compat.v1 as tf
from scipy.special import softmax

from a3c import loss
from a3c.config import FF
from a3c.train import train
from testbed import protocols, trials
from testbed.envs import pixels
from testbed.envs.environment import Environment
from testbed.envs.game import Spec
from testbed.runs import archive
from testbed.runs.folder import RunFolder
from tests.a3c.tasks import STATE, explored, learn, scripted, set_biases, tiny, watch
from tests.helpers import rows, start_python
from tests.testbed.test_protocols import Scripted, make


@pytest.fixture
def agent():
    with scripted(gamma=0.5, learning_rate=0.01) as agent:
        yield agent


@pytest.fixture(scope="module")
def atari_agent():
    with scripted(spec=Spec(num_actions=4), learning_rate=0.0) as agent:
        yield agent


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """The updates of two games of 7 steps."""
    return watch(tiny(tmp_path_factory.mktemp("run")))


@pytest.mark.parametrize("reward", [-1, 1])
def test_01_an_actions_probability_follows_the_sign_of_its_advantage(agent, reward):
    set_biases(agent)
    learn(agent, [STATE], [2], [reward])
    assert np.sign(softmax(agent.weights()["global/policy/bias"])[2] - 1 / 3) == reward


def test_02_the_policy_loss_sends_no_gradient_through_the_value():
    with tf.Graph().as_default():
        log_probability, value = tf.constant([-1.0]), tf.constant([2.0])
        total = loss.policy_loss(log_probability, 5 - value)
        to_policy, to_value = tf.gradients(total, [log_probability, value])
    assert to_policy is not None
    assert to_value is None


def test_03_both_heads_are_linear(agent):
    set_biases(agent, global_policy=[-1, -2, 3], global_value=[-4])
    outputs = agent.predict(STATE[None])
    assert outputs["values"] == [-4]
    np.testing.assert_allclose(outputs["policy"], [softmax([-1, -2, 3])], rtol=1e-6)


def test_04_weights_start_around_zero_and_the_policy_near_uniform(atari_agent):
    weights = atari_agent.weights()
    for layer, fan_in in {"conv1": 256, "conv2": 256, "dense1": 2592, "policy": 256}.items():
        scaled = weights[f"global/{layer}/weights"] / np.float32(1 / np.sqrt(fan_in))
        assert -1 <= scaled.min() < -0.95 < 0.95 < scaled.max() <= 1
    state = Environment.for_training(dataclasses.replace(FF, game="breakout")).state
    np.testing.assert_allclose(atari_agent.predict(state[None])["policy"], 0.25, atol=0.03)


def test_05_returns_discount_by_plus_gamma():
    assert loss.returns(tf.ones(3), 0.0, 0.5).numpy().tolist() == [1.75, 1.5, 1]


@pytest.mark.parametrize(("last_state", "expected"), [(STATE, [3, 4]), (None, [2, 2])])
def test_06_the_last_reward_survives_the_bootstrap(agent, last_state, expected):
    set_biases(agent, global_value=[4])
    seen = learn(agent, [STATE] * 2, [0, 0], [1, 2], last_state)
    assert seen.targets.tolist() == expected
    assert (seen.targets - seen.advantages).tolist() == [4, 4]


def test_07_the_whole_screen_is_seen_and_divided_by_255():
    screen = np.zeros((210, 160, 3), np.uint8)
    screen[-5:] = 255
    frame = pixels.nature_frame(screen, FF.protocol.resize)
    assert frame[-2:].min() == 255
    assert not frame[:-2].any()
    with scripted(spec=Spec(4), hidden_units=()) as agent:
        # Each layer averages its inputs, so a white state has the value 1.
        agent.load_weights(
            {
                name: 0 * x + (x.ndim > 1) * x.shape[-1] / x.size
                for name, x in agent.weights().items()
            }
        )
        white = np.full((84, 84, 4), 255, np.uint8)
        (value,) = learn(agent, [white], [0], [0]).values
    assert value == pytest.approx(1, abs=1e-4)


def test_08_the_frame_history_outlasts_a_rollout(tmp_path):
    config = tiny(tmp_path, env="testbed.envs.catch:Catch", rollout_steps=2, frames=4)
    first, second = watch(config)
    assert first.states[0].any(axis=(0, 1)).tolist() == [False, False, False, True]
    assert second.states[0].any(axis=(0, 1)).tolist() == [False, True, True, True]
    np.testing.assert_array_equal(second.states[0], first.states[-1])


def test_09_an_action_is_paired_with_the_state_that_it_was_chosen_in(counted):
    rollout = counted[0]
    counts, echoes = rollout.states[:, :, 0].T
    assert counts.tolist() == [0, 1, 2, 3, 4, 5]
    assert rollout.actions.tolist() == echoes[1:].tolist()
    assert rollout.rewards == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])


def test_10_actions_are_as_frequent_as_the_policy_says(agent):
    set_biases(agent, global_policy=np.log([0.6, 0.3, 0.1]))
    random = np.random.default_rng(0)
    in_evaluation = [agent.act(STATE, FF.protocol.eval_epsilon, random) for _ in range(3000)]
    for actions in (explored(agent, 3000), in_evaluation):
        np.testing.assert_allclose(np.bincount(actions) / 3000, [0.6, 0.3, 0.1], atol=0.03)


def test_11_rewards_are_summed_over_the_repeat_and_then_clipped():
    emulator, rewards = Scripted(), iter([3, -1, -1, 0])
    environment = make(FF.protocol, emulator, max_noops=0)
    emulator.act = lambda _: next(rewards)
    assert environment.step(0).reward == 1  # The last is 0, and clipping each would give -1.


def test_12_a_step_is_exactly_four_frames_and_never_sticky():
    environment = Environment.for_training(dataclasses.replace(FF, game="Breakout-v0").resolved())
    emulator = environment.game._emulator
    frames = emulator.ale.getFrameNumber()
    for step in range(20):
        environment.step(2 * (step % 2))
    assert emulator.ale.getFrameNumber() == frames + 80
    assert list(emulator.save()["played"][-80:]) == ([0] * 4 + [3] * 4) * 10


def test_13_an_evaluation_is_the_mean_raw_score_of_whole_games(monkeypatch):
    class Idle:
        def start_game(self):
            pass

        def act(self, state, epsilon, random):
            return 0

    # Two lives, 1,200 steps, and 4 points a step.
    monkeypatch.setattr(
        "testbed.envs.environment.make_emulator", lambda *_: Scripted(deaths=[100], end=4800)
    )
    config = dataclasses.replace(FF, protocol=dataclasses.replace(FF.protocol, max_noops=0))
    trial = dataclasses.replace(trials.Trial.periodic(protocols.A3C), episodes=2)
    results = trials.play(Idle(), config, trial, "test", safe_threads=2)
    summary = trials.summarise(results, config, trial)
    assert (summary["mean"], summary["episodes"], summary["episodes_cut"]) == (4800, 2, 0)


def test_14_evaluations_leave_training_untouched(tmp_path):
    plain, evaluated = (
        RunFolder(train(tiny(tmp_path / str(period), env="CartPole-v1", **settings)))
        for period in (0, 50)
        for settings in [{"frames": 200, "eval_every_frames": period, "lstm_units": 8}]
    )
    assert len(rows(evaluated.evaluations_file)) == 4
    assert evaluated.episodes_file.read_bytes() == plain.episodes_file.read_bytes()
    np.testing.assert_equal(
        *(archive.read(f.checkpoints()[-1], "agent") for f in (plain, evaluated))
    )


def test_15_the_statistics_are_shared_and_the_rate_falls_to_zero(counted):
    assert [seen.rate for seen in counted] == pytest.approx(
        [7e-4 * left / 14 for left in (9, 7, 2, 0)]
    )
    with scripted(workers=2, learning_rate=0.0) as agent:
        set_biases(agent)
        for worker in range(2):
            learn(agent, [STATE], [0], [2], worker=worker)
        # Each gradient is 0.25 * 2 * (0 - 2) = -1, so v = 0.99 * 0.01 + 0.01.
        assert agent.save()["global/value/bias/SharedRMSProp_mean_square"] == pytest.approx(0.0199)


def test_16_clipping_keeps_the_gradients_direction():
    with scripted(decay=1.0, optimizer_epsilon=1.0, learning_rate=1.0) as agent:
        set_biases(agent)
        learn(agent, [STATE], [0], [600])
        moved = np.concatenate([agent.weights()[f"global/{h}/bias"] for h in ("policy", "value")])
    unclipped = np.array([400, -200, -200, 300])
    np.testing.assert_allclose(moved, 40 * unclipped / np.linalg.norm(unclipped), rtol=1e-5)


def test_17_a_rollout_has_at_most_t_max_steps_and_ends_at_a_terminal(counted):
    shapes = [(len(rollout.actions), rollout.terminal) for rollout in counted]
    assert shapes == [(5, False), (2, True)] * 2


def test_18_the_heads_sit_on_the_256_units_under_one_loss(atari_agent, agent):
    shapes = [value.shape for value in atari_agent.weights().values() if value.ndim > 1]
    assert shapes == [(8, 8, 4, 16), (4, 4, 16, 32), (2592, 256), (256, 4), (256, 1)]
    set_biases(agent)
    logged = learn(agent, [STATE] * 2, [0, 1], [1, 2])
    # Both returns are 2, and the policy is uniform over 3 actions.
    assert logged.loss == pytest.approx(2 * (2 * np.log(3) - 0.01 * np.log(3) + 0.25 * 2**2))


def test_19_extreme_logits_stay_finite_and_entropy_is_not_negative(agent):
    for logits, entropy in [([0, 0, 0], np.log(3)), ([1e4, -1e4, 0], 0)]:
        set_biases(agent, global_policy=logits)
        logged = learn(agent, [STATE], [1], [1])
        assert logged.entropy == pytest.approx(entropy)
        assert np.isfinite([logged.loss, logged.policy_loss, logged.gradient_norm]).all()
        assert all(np.isfinite(value).all() for value in agent.save().values())


def test_20_a_resume_keeps_earlier_logs(tmp_path):
    train(tiny(tmp_path, stop_at_frames=7))
    (events,) = tmp_path.glob("events.*")
    content = events.read_bytes()
    train(tiny(tmp_path))
    assert events.read_bytes().startswith(content)
    assert len(rows(tmp_path / "episodes.csv")) == 2


def test_21_ctrl_c_stops_every_worker_and_saves(tmp_path):
    flags = "-m a3c.train --env CartPole-v1 --workers 4 --eval-every-frames 300 --run-dir"
    process = start_python(*shlex.split(flags), tmp_path)
    assert process.stderr.readline().startswith("Starting")
    next(line for line in process.stderr if line.startswith("Evaluation"))
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 0
    assert "The same command continues" in errors
    folder = RunFolder(tmp_path)
    frames = archive.read(folder.checkpoints()[-1])["frames"]
    train(dataclasses.replace(folder.read_config(), run_dir=tmp_path, frames=frames + 50))
    assert archive.read(folder.checkpoints()[-1])["frames"] == frames + 50


def test_22_a_checkpoint_has_its_exact_step_and_the_optimizers_statistics(tmp_path):
    folder = RunFolder(train(tiny(tmp_path, frames=2**26, stop_at_frames=7)))
    saved = archive.read(folder.checkpoints()[-1])
    assert saved["agent"]["global/value/bias/SharedRMSProp_mean_square"] > 0
    late = 2**25 + 1  # float32 cannot count this far.
    folder.write_checkpoint(late, saved | {"frames": late})
    (seen,) = watch(tiny(tmp_path, frames=2**26, stop_at_frames=late + 1))
    assert seen.rate == pytest.approx(7e-4 * (0.5 - 6 / 2**26), rel=1e-12, abs=0)
    assert folder.checkpoints()[-1].name == f"step-{late + 5:012}.zip"
