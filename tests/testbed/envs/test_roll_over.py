"""Scores that run out of digits. Each test writes a game's highest score into the console's RAM."""

import dataclasses
from functools import partial

import numpy as np
import pytest

from a3c.config import FF
from testbed.envs.atari.emulators import make_emulator
from testbed.envs.atari.screens import IndexedScreens
from testbed.envs.environment import Environment
from testbed.envs.in_graph import CompiledSteps, in_graph
from testbed.protocols import NATURE
from tests.helpers import needs_legacy, write_ram
from tests.testbed.envs.test_in_graph import two_steps


def nines(*addresses, value=0x99):
    return dict.fromkeys(addresses, value)


# The bytes of RAM that make each game's highest score, from ALE's games/supported/*.cpp.
HIGHEST = {
    "air_raid": nines(0x28, 0x29, 0x2A),
    "alien": nines(0x03, 0x05, 0x07, 0x09, 0x0B, value=72),
    "amidar": nines(0x59, 0x5A, 0x5B),
    "asterix": nines(0x5E, 0x5F) | {0x60: 0x50},
    "asteroids": nines(0x3D, 0x3E),
    "atlantis": nines(0x21, 0x22, 0x23),
    "bank_heist": nines(0x58, 0x59, 0x5A),
    "battle_zone": {0x1D: 0x90, 0x1E: 0x99},
    "berzerk": nines(93, 94, 95),
    "carnival": nines(0x2D, 0x2E),
    "centipede": nines(116, 117, 118),
    "crazy_climber": nines(2, 3, 4, 5, value=9),
    "demon_attack": nines(1, 3, 5),
    "frogger": nines(0x4C, 0x4E),
    "frostbite": nines(0x48, 0x49, 0x4A),
    "galaxian": nines(0x2C, 0x2D, 0x2E),
    "gopher": nines(0x30, 0x31, 0x32),
    "gravitar": nines(7, 8, 9),
    "jamesbond": nines(0x5C, 0x5D, 0x5E),
    "kangaroo": nines(0x27, 0x28),
    "keystone_kapers": nines(0x1B, 0x1C),
    "king_kong": nines(2, 3),
    "krull": nines(0x1C, 0x1D, 0x1E),
    "laser_gates": {0: 0x0F} | nines(1, 2),
    "mr_do": nines(2, 3),
    "ms_pacman": nines(0x78, 0x79, 0x7A),
    "name_this_game": nines(0x44, 0x45, 0x46),
    "phoenix": {0x47: 0x90} | nines(0x48, 0x49),
    "qbert": nines(0x59, 0x5A, 0x5B),
    "road_runner": nines(0x49, 0x4A, 0x4B, 0x4C, value=9),
    "robotank": {0x35: 11, 0x36: 255},
    "space_invaders": nines(0x66, 0x68),
    "star_gunner": nines(3, 4, 5, 6, value=9),
    "time_pilot": nines(0x0D, 0x0F),
    "turmoil": nines(9, 10),
    "tutankham": nines(0x1A, 0x1C),
    "up_n_down": nines(0, 1, 2),
    "video_pinball": nines(0x30, 0x32, 0x34),
    "wizard_of_wor": nines(6, 8),
    "yars_revenge": nines(0x60, 0x61, 0x62),
}
# These stop counting at a million, so from 999,990 they can win only 10 more.
STOPPING = {
    "defender": {0x1C: 0} | nines(0x1D, 0x1E, 0x1F, 0x20, 0x21, value=9),
    "hero": nines(0x37, 0x38) | {0x39: 0x90},
    "kung_fu_master": nines(0x18, 0x19) | {0x1A: 0x90},
    "riverraid": nines(77, 79, 81, 83, 85, value=72),
}
QUICK = ("asterix", "centipede", "carnival", "hero")


def write(emulator, cells):
    for address, value in cells.items():
        emulator.ale.setRAM(address, value)


def before_the_first_points(emulator):
    """Returns a snapshot from shortly before random play scores, the actions and the points."""
    random = np.random.default_rng(0)
    emulator.reset()
    while True:
        snapshot, actions = emulator._take_snapshot(), random.choice(emulator.actions, 4).repeat(8)
        first, *later = (emulator.ale.act(action) for action in actions.tolist())
        if emulator.game_over():
            emulator.reset()
        elif not first and any(later) and emulator.ale.getEpisodeFrameNumber() > 100:
            return snapshot, actions.tolist(), next(filter(None, later))


@pytest.mark.parametrize(
    "game",
    [x if x in QUICK else pytest.param(x, marks=pytest.mark.slow) for x in HIGHEST | STOPPING],
)
def test_the_points_that_roll_a_score_over_are_those_won_from_a_low_score(game):
    emulator = make_emulator("ale-py", game)
    snapshot, actions, points = before_the_first_points(emulator)
    screens = IndexedScreens(emulator, NATURE)
    for play in (emulator.act, lambda action: screens.play(bytes([action])).reward):
        emulator._load_snapshot(snapshot)
        write(emulator, (HIGHEST | STOPPING)[game])
        emulator.ale.act(actions[0])  # ALE takes note of that score.
        won = next(filter(None, map(play, actions[1:])), 0)
        assert won == (10 if game in STOPPING else points)


@needs_legacy
@pytest.mark.parametrize("game", ["asterix", "centipede"])
def test_atari_py_corrects_them_too(game):
    other = make_emulator("atari-py", game)
    snapshot, actions, points = before_the_first_points(other)
    other._load_snapshot(snapshot)
    other.ale.act(actions[0])
    write_ram(other, HIGHEST[game])
    assert other.ale.act(actions[1]) > 990_000
    assert next(filter(None, map(other.act, actions[2:]))) == points


@pytest.mark.parametrize("kernels", ["tuned", "stock"])
def test_a_graph_rewards_the_learner_and_the_score_goes_on_rising(kernels):
    protocol = dataclasses.replace(FF.protocol, max_episode_steps=150, life_loss="ignore")
    config = dataclasses.replace(FF, game="asterix", kernels=kernels, protocol=protocol).resolved()
    scores = []
    for cells in ({}, HIGHEST["asterix"]):
        game = in_graph(Environment.for_training(config))
        assert isinstance(game, CompiledSteps) == (kernels == "tuned")
        write(game.environment.game._emulator, cells)
        call = two_steps(game)
        for action in np.random.default_rng(0).integers(
            game.environment.spec.num_actions, size=150
        ):
            (reward, *_), played = game.play(partial(call, game.environment.state, [action]))
            assert reward >= 0
        scores.append(played.result.score)
    assert scores[0] >= 100
    assert scores[1] == 999_950 + scores[0]


@pytest.mark.parametrize("compiled", [False, True])
def test_a_real_penalty_stays(compiled):
    ours, theirs = (make_emulator("ale-py", "journey_escape") for _ in range(2))
    screens = IndexedScreens(ours, NATURE)
    rewards = [screens.play(bytes([2])).reward if compiled else ours.act(2) for _ in range(600)]
    assert rewards == [theirs.ale.act(2) for _ in range(600)]
    assert min(rewards) <= -100
