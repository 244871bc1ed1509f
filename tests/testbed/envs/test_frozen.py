"""Games that can no longer change are cut, and those that wait for their player go on."""

import dataclasses
from functools import partial

import numpy as np
import pytest

from a3c.config import FF
from testbed import roms
from testbed.envs import environment as environments
from testbed.envs.atari import atari_game, emulators
from testbed.envs.atari.emulators import NOOP, make_emulator
from testbed.envs.environment import Environment, GameResult
from testbed.envs.in_graph import in_graph
from testbed.support.randomness import Stream
from tests.helpers import EMULATORS, needs_legacy, write_ram
from tests.testbed.envs.test_emulators import digest
from tests.testbed.envs.test_in_graph import two_steps

PITFALL = dataclasses.replace(FF, game="pitfall").resolved()
BREAKOUT = dataclasses.replace(FF, game="breakout").resolved()


@pytest.fixture
def sooner(monkeypatch):
    """Checks come every 25 steps, and take a game as frozen after 600 frames."""
    monkeypatch.setattr(environments, "FREEZE_CHECK_STEPS", 25)
    monkeypatch.setattr(emulators, "_FROZEN_FRAMES", 600)


def leave_seconds(emulator, seconds):
    """Starts Pitfall's clock, and sets it."""
    emulator.act(3)
    write_ram(emulator, {0x58: 0, 0x59: seconds + 1, 0x5A: 0})  # The next frame takes one off.


def play_until_result(environment, in_a_graph):
    """Plays up to 200 no-ops, and returns the game's result and whether it is terminal."""
    game = in_graph(environment)
    call, result = two_steps(game), None
    while not result and environment.game_steps < 200:
        if in_a_graph:
            actions = [0] * game.allowed_steps(2)
            (*_, terminal), played = game.play(partial(call, environment.state, actions))
            result = played.result
        else:
            *_, terminal, _, result = environment.step(0)
    return result, terminal


@pytest.mark.parametrize(
    ("path", "settings"),
    [
        ("training", {}),
        ("evaluation", {"kernels": "stock"}),
        ("graph", {}),
        ("graph", {"kernels": "stock"}),
        pytest.param("training", {"emulator": "atari-py"}, marks=needs_legacy),
    ],
)
def test_pitfall_is_cut_at_the_first_check_after_its_clock_runs_out(sooner, path, settings):
    config = dataclasses.replace(PITFALL, **settings)
    if path == "evaluation":
        environment = Environment.for_evaluation(config, 0, Stream(0))
    else:
        environment = Environment.for_training(config)
    leave_seconds(environment.game._emulator, 4)  # 60 steps.
    assert play_until_result(environment, path == "graph") == (GameResult(0, 75, cut=True), False)
    assert not environment.game.is_frozen(0)  # The next game.


@pytest.mark.parametrize("in_a_graph", [False, True])
@pytest.mark.parametrize("has_stopped", [False, True])
def test_breakout_is_cut_once_it_has_stopped_and_long_been_scoreless(
    sooner, monkeypatch, in_a_graph, has_stopped
):
    monkeypatch.setattr(atari_game, "_STALLED_STEPS", 60)
    environment = Environment.for_training(BREAKOUT)
    if has_stopped:
        write_ram(environment.game._emulator, {0x5A: 0xF0, 0x5B: 0xFF})  # It has had 65,520 frames.
    expected = GameResult(0, 75, cut=True) if has_stopped else None
    assert play_until_result(environment, in_a_graph) == (expected, False)


def test_each_point_and_each_game_restart_the_scoreless_steps_and_a_resume_does_not():
    environment, resumed = (Environment.for_training(BREAKOUT) for _ in range(2))
    steps, points, games = 0, 0, 0
    for action in np.random.default_rng(0).integers(4, size=600).tolist():
        transition = environment.step(action)
        steps = 0 if transition.reward or transition.result else steps + 1
        points, games = points + transition.reward, games + bool(transition.result)
        assert environment.save()["scoreless_steps"] == steps
    assert min(steps, points, games) > 0
    resumed.restore(environment.save())
    assert resumed.save()["scoreless_steps"] == steps


@pytest.mark.parametrize("name", EMULATORS)
@pytest.mark.parametrize("game", ["breakout", "frostbite"])
def test_a_game_that_waits_for_its_player_is_not_frozen(game, name):
    emulator = make_emulator(name, game)
    emulator.reset()
    assert not any(emulator.act(NOOP) for _ in range(300))
    assert not emulator.is_frozen()


def test_checks_leave_play_as_it_was(monkeypatch):
    config = dataclasses.replace(FF, game="qbert").resolved()  # Snapshots miss the most of it.
    actions = np.random.default_rng(0).integers(6, size=200).tolist()
    unchecked = digest(Environment.for_training(config), actions)
    monkeypatch.setattr(environments, "FREEZE_CHECK_STEPS", 25)
    assert digest(Environment.for_training(config), actions) == unchecked


@pytest.mark.slow
@pytest.mark.parametrize("game", roms.rom_ids())
def test_only_a_lost_space_war_freezes_in_idle_or_random_play(game):
    emulator, random = make_emulator("ale-py", game), np.random.default_rng(0)
    emulator.reset()
    for turn in range(16):
        actions = random.choice(emulator.actions, 60).repeat(4) if turn >= 4 else [NOOP] * 240
        for action in actions:
            emulator.act(int(action))
        if emulator.game_over():
            emulator.reset()
        # Space War stops when the other ship has 10 points, which ALE does not look for.
        is_lost = game == "space_war" and emulator.ale.getRAM()[0x28] == 0x10
        assert emulator.is_frozen() == is_lost


@pytest.mark.slow
def test_pitfalls_twenty_minutes_end_its_game():
    environment = Environment.for_training(PITFALL)
    for _ in range(10):
        environment.step(3)
    results = (environment.step(0).result for _ in range(21_000))  # 15 a second.
    assert next(filter(None, results)) == GameResult(0, 20 * 60 * 15, cut=True)


@pytest.mark.slow
def test_breakout_stops_after_65536_frames_and_is_cut_30_minutes_after_its_last_point():
    environment = Environment.for_training(BREAKOUT)
    results = (environment.step(0).result for _ in range(30_000))  # The ball is never served.
    assert next(filter(None, results)) == GameResult(0, 28_000, cut=True)
