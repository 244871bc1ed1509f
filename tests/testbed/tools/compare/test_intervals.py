"""The statistics, against rliable 1.2.0 (with arch 7.2.0) on the same scores, and on paper."""

import numpy as np
import pytest

from testbed.tools.compare.analyse import intervals

# Four games of five seeds each. Both sides resample at random, so the intervals agree only closely.
OURS = [[12, 30, 25, 41, 18], [150, 90, 210, 120, 135], [55, 62, 48, 70, 66], [5, 0, 9, 3, 14]]
THEIRS = [[10, 22, 25, 16, 8], [100, 140, 80, 95, 110], [60, 45, 52, 39, 58], [0, 0, 6, 11, 2]]


def test_the_aggregates_are_rliables():
    # get_interval_estimates, with a confidence_interval_size of 0.95 and then of 0.9822.
    values, widened, plain, _ = zip(*intervals.aggregates(OURS), strict=True)
    assert values == pytest.approx([42.7, 58.15, 42.9])
    np.testing.assert_allclose(plain, [[37.2, 48.3], [49.45, 67.8], [37.4, 48.3]], atol=0.3)
    np.testing.assert_allclose(widened, [[36.1, 49.2], [48.2, 69.6], [36.2, 49.3]], atol=0.3)


def test_a_contrast_is_rliables():
    # aggregate_iqm and probability_of_improvement, in a StratifiedIndependentBootstrap of the sizes
    # 0.95 and 0.9772.
    difference, chance = intervals.contrast(OURS, THEIRS)
    assert (difference.value, chance.value) == pytest.approx((9.1, 0.745))
    assert difference.plain_interval == pytest.approx((2.2, 16.2), abs=0.2)
    assert difference.interval == pytest.approx((1.25, 17.75), abs=0.5)
    assert chance.plain_interval == pytest.approx((0.57, 0.89), abs=0.011)
    assert chance.interval == pytest.approx((0.54, 0.91), abs=0.011)


def test_the_profile_is_rliables():
    shares, errors = intervals.profile(OURS, np.array([0, 20, 60, 135]))
    np.testing.assert_allclose(shares, [0.95, 0.65, 0.4, 0.1])
    assert errors[0] == pytest.approx(np.sqrt(0.8 * 0.2 / 4) / 4)  # Only the last game varies.


def test_a_game_with_more_seeds_weighs_no_more():
    # The same agent on both sides: 0 on one game, and 100 on the other.
    difference, _ = intervals.contrast([[0] * 3, [100] * 9], [[0] * 9, [100] * 3])
    assert difference.value == pytest.approx(0)
    assert intervals.overall_score([[0] * 3, [100] * 9]) == pytest.approx(50)


def test_few_seeds_widen_an_interval():
    # Student's t for 8 degrees of freedom is 2.306. Times sqrt(5 / 4), that is the normal's 99%.
    assert intervals.widened_confidence([5, 5]) == pytest.approx(0.99, abs=2e-4)
    assert intervals.widened_confidence([5_000]) == pytest.approx(0.95, abs=2e-4)


def test_the_bootstrap_keeps_games_apart_and_repeats():
    # Two games of 50 seeds that are half -1 and half +1 about their means: the mean of the two has
    # a standard error of 1 / sqrt(100), whatever lies between the games.
    games = [[-1, 1] * 25, [999, 1001] * 25]
    found = intervals.aggregates(games)
    assert found[1].plain_interval == pytest.approx((500 - 0.196, 500 + 0.196), abs=0.021)
    assert intervals.aggregates([seeds[::-1] for seeds in games]) == found


def test_the_error_of_one_games_median_is_that_of_its_mean():
    # 0, 2 and 4 have a deviation of 2.
    error = intervals.median_error([np.array([[0.0], [2], [4]])])
    assert error == pytest.approx([2 / np.sqrt(3)], rel=0.06)


def test_the_seeds_needed_are_those_of_a_power_calculation():
    # Each side has a variance of 10, and the gap is 1. Lehr's rule is 2 * 2.8 ** 2 * 10 / 1 = 157.
    difference, _ = intervals.contrast([[1, 3, 5, 7, 9]], [[0, 2, 4, 6, 8]])
    assert intervals.seeds_needed(difference, [5, 5]) == pytest.approx(158, abs=4)
    level, _ = intervals.contrast([[1, 3, 5, 7, 9]], [[1, 3, 5, 7, 9]])
    assert intervals.seeds_needed(level, [5, 5]) is None


def test_a_tie_counts_as_half_a_win():
    # Of the six pairs, ours wins (2, 1) twice, ties (1, 1) once and (2, 2) twice, and loses (1, 2).
    assert intervals.contrast([[2, 1, 2]], [[2, 1]])[1].value == pytest.approx(3.5 / 6)
