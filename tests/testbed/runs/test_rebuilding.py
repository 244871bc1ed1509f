"""A replay memory's frames, made again from its actions. No network is needed for these."""

import numpy as np
import pytest

from dqn_nature.config import Config
from testbed import fields
from testbed.envs.environment import Environment
from testbed.protocols import PROTOCOLS
from testbed.replay.memory import ReplayMemory
from testbed.runs import rebuilding
from testbed.runs.rebuilding import CannotRebuild
from testbed.support import machine
from testbed.tools.sweep import plan
from tests.helpers import needs_legacy


@pytest.fixture(autouse=True)
def _three_threads(monkeypatch):
    monkeypatch.setattr(machine, "cores", lambda: 3)


def configured(game, protocol="nature", **changes):
    config = Config(game=game, protocol=PROTOCOLS[protocol], warmup_steps=40, replay_capacity=100)
    return fields.replace(config, **changes)


def played(config, steps, saved=None, store=lambda replay, transition: replay.add(transition)):
    """Returns a checkpoint after this many more steps of random play."""
    environment = Environment.for_training(config)
    replay = ReplayMemory(config.replay_capacity, environment.spec, 0.9)
    if saved:
        environment.restore(saved["environment"])
        replay.restore(saved["replay"])
    for action in np.random.default_rng(0).integers(environment.spec.num_actions, size=steps):
        store(replay, environment.step(action))
    return {"environment": environment.save(), "replay": replay.save()}


def assert_is_rebuilt(checkpoint, config):
    small = rebuilding.without_frames(checkpoint, config, check_all=False)
    assert small["replay"]["frames"].keys() == {"digests"}
    np.testing.assert_equal(rebuilding.with_frames(small, config), checkpoint)


def test_a_game_that_depends_on_the_one_before_is_rebuilt():
    config = configured("seaquest", "dopamine", max_episode_steps=110)
    checkpoint = played(config, 370)
    # The memory begins at step 270. With 128 more, the log needs step 142, of the second game.
    log = checkpoint["environment"]["action_log"]
    assert (log["steps"].tolist(), len(log["actions"])) == ([0, 110, 220, 330], 370)
    assert_is_rebuilt(checkpoint, config)
    log["snapshots"][2] = log["snapshots"][0]
    with pytest.raises(CannotRebuild, match="other frames"):
        rebuilding.without_frames(checkpoint, config, check_all=False)


def test_an_older_run_gains_a_log_that_forgets_as_the_memory_does():
    config = configured("breakout", "dopamine", max_episode_steps=100, observations="ram")
    older = played(config, 30)
    del older["environment"]["action_log"]
    soon = played(config, 100, older)
    assert soon["environment"]["action_log"]["steps"].tolist() == [100]
    with pytest.raises(CannotRebuild, match="before runs logged their actions"):
        rebuilding.without_frames(soon, config, check_all=False)
    later = played(config, 375, soon)  # When the game at 500 opened, step 272 was still needed.
    assert later["environment"]["action_log"]["steps"].tolist() == [200, 300, 400, 500]
    assert_is_rebuilt(later, config)


def test_a_memory_that_skips_steps_or_changes_one_frame_keeps_its_frames():
    config = configured("pong", replay_capacity=200)

    def skipping(replay, transition):
        if transition.action:
            replay.add(transition)

    def marking(replay, transition):
        replay.add(transition._replace(frame=transition.frame + (replay.steps == 120)))

    with pytest.raises(CannotRebuild, match="just the latest steps"):
        rebuilding.without_frames(played(config, 20, store=skipping), config, check_all=True)
    with pytest.raises(CannotRebuild, match="other frames"):
        rebuilding.without_frames(played(config, 130, store=marking), config, check_all=True)


@pytest.mark.parametrize(
    ("steps", "noop_frames"),
    [([0] * 65, 1), ([0], 121), ([0, 9, 5], 1), ([-10_000_001], 1)],
    ids=["openings", "no-ops", "order", "earlier steps"],
)
def test_a_log_beyond_the_limits_is_refused(steps, noop_frames):
    log = {"steps": np.array(steps), "noop_frames": np.full(len(steps), noop_frames)}
    log |= {"snapshots": [b""] * len(steps), "actions": bytes(10 - steps[0])}
    environment, replay = {"steps": 10, "action_log": log}, {"steps": 10, "records": np.zeros(10)}
    with pytest.raises(CannotRebuild, match="beyond the limits"):
        rebuilding.with_frames({"environment": environment, "replay": replay}, configured("pong"))


@pytest.mark.slow
@pytest.mark.parametrize("game", plan.expand(["all"]))
def test_every_game_is_rebuilt(game):
    config = configured(game, max_episode_steps=400, replay_capacity=1_000)
    assert_is_rebuilt(played(config, 1_600), config)


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        *({"protocol": name} for name in ("dopamine", "a3c", "rainbow")),
        {"life_loss": "reset", "noop_unit": "steps", "sticky_probability": 0.25},
        {"kernels": "stock"},
        pytest.param({"emulator": "atari-py"}, marks=needs_legacy),
    ],
    ids=str,
)
def test_whole_games_are_rebuilt_under_other_rules_and_after_a_resume(changes):
    config = configured("qbert", replay_capacity=1_000, **changes)
    assert_is_rebuilt(played(config, 700, played(config, 900)), config)
