import dataclasses

import pytest

from dqn_nature.config import Config
from testbed import evaluation
from testbed.evaluation import Trial
from testbed.protocols import DOPAMINE, NATURE

CATCH = Config(env="testbed.envs.catch:Catch")  # Each game lasts 4 steps.


class Constant:
    def __init__(self, action):
        self.action, self.epsilons = action, []

    def act(self, state, epsilon, random):
        self.epsilons.append(epsilon)
        return self.action


def test_the_papers_trials():
    assert Trial.periodic(NATURE) == Trial(0, 125_000, 0, finish_last_episode=False)
    assert Trial.periodic(DOPAMINE) == Trial.reported(DOPAMINE) == Trial(0, 125_000, 27_000, True)
    assert str(Trial.reported(NATURE)) == "30 games; games cut at 4500 steps"


@pytest.mark.parametrize(
    ("trial", "games", "steps"),
    [
        (Trial(0, 14, 0, False), 3, 14),
        (Trial(0, 14, 0, True), 4, 16),
        (Trial(2, 14, 0, False), 2, 8),
    ],
)
def test_length(trial, games, steps):
    policy = Constant(1)
    assert len(evaluation.play(policy, CATCH, trial, "test")) == games
    assert policy.epsilons == [0.05] * steps


def test_whole_games_are_played_through_lost_lives():
    # Always firing loses one of Breakout's five lives about every 25 steps.
    (result,) = evaluation.play(
        Constant(1), Config(game="breakout"), Trial(1, 1, 4500, True), "test"
    )
    assert result.length_steps > 100
    assert not result.cut


def test_a_policy_that_never_serves_is_cut():
    (result,) = evaluation.play(
        Constant(0), Config(game="breakout"), Trial(1, 1, 200, True), "test"
    )
    assert result == (0, 200, True)


def test_held_out_states_follow_from_the_seed():
    first, again, other = (
        evaluation.held_out_states(dataclasses.replace(CATCH, seed=seed), 10) for seed in (0, 0, 1)
    )
    assert first.shape == (10, 84, 84, 4)
    assert (first == again).all()
    assert (first != other).any()
