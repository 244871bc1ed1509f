"""Each protocol's rules, on a scripted emulator whose screen shows the number of its frame."""

import dataclasses

import numpy as np
import pytest

from dqn_nature.config import Config
from testbed.envs.atari.atari_game import AtariGame
from testbed.envs.environment import Environment, GameResult
from testbed.protocols import A3C, DOPAMINE, NATURE
from testbed.support.randomness import Stream


class Scripted:
    """Every frame earns 1."""

    actions = (0, 3, 4)

    def __init__(self, deaths=(), end=10**9):
        self.deaths, self.end, self.played, self.resets = deaths, end, [], 0

    def act(self, action):
        self.played.append(action)
        return 1

    def screen(self, colour):
        return np.full((210, 160, 3) if colour else (210, 160), len(self.played) % 256, np.uint8)

    def lives(self):
        return 5 - sum(len(self.played) >= death for death in self.deaths)

    def game_over(self):
        return len(self.played) >= self.end

    def is_frozen(self, screens_count):
        return False

    def reset(self):
        self.played, self.resets = [], self.resets + 1

    def rewind(self, random):
        self.reset()


def make(protocol, emulator, seed=0, **changes):
    protocol = dataclasses.replace(protocol, **changes)
    return Environment(AtariGame(emulator, protocol), protocol, Stream(seed))


def history(environment):
    return environment.state[0, 0].tolist()


def test_a_step_is_four_frames_and_the_history_starts_with_zeros():
    emulator = Scripted()
    environment = make(NATURE, emulator, max_noops=1)
    assert history(environment) == [0, 0, 0, 1]
    transitions = [environment.step(action) for action in (1, 2, 0, 1)]
    assert emulator.played == [0] + [3] * 4 + [4] * 4 + [0] * 4 + [3] * 4
    assert history(environment) == [5, 9, 13, 17]
    assert [(t.frame[0, 0], t.next_frame[0, 0]) for t in transitions[:2]] == [(1, 5), (5, 9)]
    assert [t.first for t in transitions] == [True, False, False, False]


def test_the_maximum_is_taken_per_channel_before_the_luminance():
    emulator = Scripted()
    red_then_green = np.uint8([[200, 0, 0], [0, 100, 0]])
    emulator.screen = lambda _: np.tile(red_then_green[len(emulator.played) % 2], (210, 160, 1))
    assert make(NATURE, emulator).step(0).next_frame[0, 0] == 118  # 59.8 + 58.7, truncated


@pytest.mark.parametrize(("unit", "frames"), [("frames", 1), ("steps", 4)])
def test_games_start_with_1_to_30_noops(unit, frames):
    emulator = Scripted()
    environment = make(NATURE, emulator, noop_unit=unit, max_episode_steps=1)
    starts = set()
    for _ in range(250):
        assert set(emulator.played) == {0}
        starts.add(len(emulator.played))
        assert environment.step(1).result.score == 4  # The no-ops' rewards are dropped.
    assert starts == {frames * count for count in range(1, 31)}


def test_a3c_starts_with_0_to_30_noop_frames():
    emulator = Scripted()
    environment = make(A3C, emulator, max_episode_steps=1)
    starts = set()
    for _ in range(250):
        starts.add(len(emulator.played))
        assert history(environment) == [0, 0, 0, len(emulator.played)]
        environment.step(1)
    assert starts == set(range(31))


def test_rewards_are_summed_then_clipped_and_the_score_is_not():
    environment = make(NATURE, Scripted(end=7), max_noops=1)
    first, last = environment.step(0), environment.step(0)
    assert (first.reward, last.reward, last.terminal) == (1, 1, True)
    assert last.result == GameResult(score=6, length_steps=2, cut=False)  # Cut short at game over.


@pytest.mark.parametrize(
    ("rule", "terminal", "frames", "state", "resets"),
    [
        ("lua", True, 9, [0, 0, 0, 9], 1),  # Stops at frame 7, then plays k + 1 = 2 no-ops.
        ("a3c", True, 8, [0, 0, 0, 8], 1),  # k = 1 no-op.
        ("dopamine", True, 7, [0, 0, 0, 5], 1),  # Its screens are stale.
        ("zoo", True, 9, [0, 1, 5, 9], 1),
        ("ignore", False, 9, [0, 1, 5, 9], 1),
        ("reset", True, 1, [0, 0, 0, 1], 2),
    ],
)
def test_life_loss(rule, terminal, frames, state, resets):
    emulator = Scripted(deaths=[7])
    environment = make(NATURE, emulator, max_noops=1, life_loss=rule)
    assert not environment.step(1).terminal
    transition = environment.step(1)
    assert (transition.terminal, len(emulator.played)) == (terminal, frames)
    assert (history(environment), emulator.resets) == (state, resets)
    assert (transition.result is not None) == (rule == "reset")
    assert environment.step(1).first == (state[:3] == [0, 0, 0])


@pytest.mark.parametrize("death", [8, 9])
def test_dopamine_sees_a_life_lost_in_a_steps_last_two_frames(death):
    environment = make(NATURE, Scripted(deaths=[death]), max_noops=1, life_loss="dopamine")
    assert [environment.step(1).terminal for _ in range(2)] == [False, True]
    assert history(environment) == [0, 0, 0, death]


def test_a_game_that_ends_during_the_noops_after_a_death_is_over():
    emulator = Scripted(deaths=[3], end=4)
    assert make(NATURE, emulator, max_noops=1).step(1).result == GameResult(2, 1, False)
    assert emulator.resets == 2


@pytest.mark.parametrize(("protocol", "terminal"), [(NATURE, False), (DOPAMINE, True)])
def test_only_dopamine_takes_a_time_limit_as_terminal(protocol, terminal):
    environment = make(protocol, Scripted(), max_episode_steps=3)
    *_, last = (environment.step(0) for _ in range(3))
    assert (last.terminal, last.result) == (terminal, GameResult(12, 3, cut=True))
    assert history(environment)[:3] == [0, 0, 0]


def test_dopamine_has_no_noops_and_sticks_on_a_quarter_of_frames():
    emulator = Scripted()
    environment = make(DOPAMINE, emulator)
    assert emulator.played == []
    for step in range(2000):
        environment.step(1 + step % 2)
    played = np.reshape(emulator.played, (-1, 4))
    wanted = np.resize([3, 4], len(played))[:, None]
    # An old action survives to a step's frame i only by sticking i + 1 times.
    np.testing.assert_allclose(
        (played != wanted).mean(axis=0), [1 / 4, 1 / 16, 1 / 64, 0], atol=0.025
    )


def test_a_label_names_every_departure():
    assert NATURE.label() == "nature"
    assert dataclasses.replace(DOPAMINE, max_noops=30).label() == "dopamine max_noops=30"


@pytest.mark.parametrize(("rule", "expected"), [("dopamine", [0, 0, 0, 7]), ("lua", [0, 0, 4, 8])])
def test_only_dopamine_clears_the_history_at_a_lost_life_in_evaluations(rule, expected):
    config = Config(protocol=dataclasses.replace(DOPAMINE, life_loss=rule))
    environment = Environment.for_evaluation(
        config, 99, Stream(0), lambda _, protocol: AtariGame(Scripted(deaths=[7]), protocol)
    )
    assert [environment.step(0).result for _ in range(2)] == [None, None]
    assert history(environment) == expected
