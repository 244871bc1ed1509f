"""Computes the statistics: Student's for one game, and Agarwal et al. 2021's across games."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy  # It loads each of its parts at first use, and scipy.stats is slow to load.

from testbed.runs.history import Sample
from testbed.tools.compare.wording import Interval

RESAMPLES = 10_000
NAMES = ("median", "mean", "interquartile mean")
LEAST_SEEDS = 3  # Two often land on the same plateau of a game's score.
ROUNDING = 1e-9  # The most by which equal scores may seem to differ.
_LEAST_RUNS = 6  # Fewer all fall on one side of the truth more often than one time in twenty.

Games = Sequence[Sequence[float]]  # Each game's scores, by seed.


class Estimate(NamedTuple):
    """A statistic's value, with its intervals where there are seeds enough."""

    value: float
    interval: Interval | None = None  # 95%
    plain_interval: Interval | None = None  # Before widening, as rliable gives it.
    error: float | None = None  # The resamples' standard deviation.


def of_game(seeds: Sequence[Sample]) -> Interval | None:
    """Returns the 95% interval of a game's mean: across seeds, or across one seed's episodes."""
    mean, std, count, _ = seeds[0]
    if len(means := [seed.mean for seed in seeds]) > 1:
        mean, std, count = float(np.mean(means)), float(np.std(means, ddof=1)), len(means)
    if std is None or count is None or count < 2:
        return None
    half = _student_t95(count - 1) * std / math.sqrt(count)
    return mean - half, mean + half


def of_other_runs(seeds: Sequence[float], runs: int) -> Interval | None:
    """Returns where the mean of so many more runs of the same agent would lie, 19 times in 20."""
    if len(seeds) < LEAST_SEEDS or min(seeds) == max(seeds):
        return None
    half = (
        _student_t95(len(seeds) - 1) * np.std(seeds, ddof=1) * math.sqrt(1 / len(seeds) + 1 / runs)
    )
    return float(np.mean(seeds) - half), float(np.mean(seeds) + half)


def aggregates(games: Games, with_intervals: bool = True) -> list[Estimate]:
    """Estimates the median, the mean and the interquartile mean across games."""

    def statistics(*games: np.ndarray, axis: int = -1) -> np.ndarray:
        """Returns the three aggregates for each resample."""
        means = np.stack([seeds.mean(axis) for seeds in games])
        return np.stack([np.median(means, 0), means.mean(0), _interquartile_mean(games)])

    return _bootstrap(games, statistics, with_intervals and sum(map(len, games)) >= _LEAST_RUNS)


def overall_score(games: Games) -> float:
    """Returns one game's mean, or the interquartile mean of several games."""
    return float(_overall([np.array(seeds) for seeds in games]))


def contrast(ours: Games, theirs: Games) -> list[Estimate]:
    """Estimates the difference in `overall_score`, and the probability of improvement."""

    def statistics(*games: np.ndarray, axis: int = -1) -> np.ndarray:
        """Returns the difference and the chance to improve for each resample."""
        first, second = games[: len(ours)], games[len(ours) :]
        chances = [_chance_to_win(x, y) for x, y in zip(first, second, strict=True)]
        return np.stack([_overall(first) - _overall(second), np.mean(chances, axis=0)])

    # Even a clean sweep is no evidence if it comes by luck one time in twenty, either way round.
    orders = math.prod(
        math.comb(len(x) + len(y), len(x)) for x, y in zip(ours, theirs, strict=True)
    )
    return _bootstrap([*ours, *theirs], statistics, orders > 2 * 20)


def seeds_needed(difference: Estimate, seeds: Sequence[int]) -> int | None:
    """Returns the seeds for each side and game that would show a difference four times in five.

    It takes the difference and its spread as measured, with these counts of seeds.
    """
    if difference.error is None or abs(difference.value) < ROUNDING:
        return None
    # The error with one seed a side. A resample of n has sqrt(n - 1) / n of that.
    count = float(np.mean(seeds))
    error = difference.error * count / math.sqrt(count - 1)
    # 1.96 errors clear zero, and 0.84 more do so 80% of the time. Student's t costs one more seed.
    return max(max(seeds) + 1, math.ceil(((1.96 + 0.84) * error / difference.value) ** 2) + 1)


def half_interval(error: np.ndarray | None, seeds: Sequence[int]) -> np.ndarray | None:
    """Turns a standard error into half of a 95% interval, if every game has seeds enough."""
    if error is None or min(seeds) < LEAST_SEEDS:
        return None
    return np.asarray(_student_t95(sum(seeds) - len(seeds)) * error)


def median_error(games: Sequence[np.ndarray]) -> np.ndarray:
    """Returns [T] the standard error of the median over games, from their [seeds, T] curves."""
    random, means = np.random.default_rng(0), []
    for seeds in games:  # A draw of one seed fewer has the spread that the mean really has.
        drawn = random.multinomial(len(seeds) - 1, [1 / len(seeds)] * len(seeds), 500)
        means.append(drawn @ seeds / (len(seeds) - 1))
    return np.asarray(np.median(means, axis=0).std(axis=0))


def profile(games: Games, thresholds: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns the share of runs above each threshold, averaged over games, and its error."""
    counts = np.array([[len(seeds)] for seeds in games])
    shares = np.array([np.greater.outer(seeds, thresholds).mean(axis=0) for seeds in games])
    if counts.min() < 2:
        return shares.mean(axis=0), None
    variances = shares * (1 - shares) / (counts - 1)
    return shares.mean(axis=0), np.sqrt(variances.sum(axis=0)) / len(games)


def widened_confidence(counts: Sequence[int]) -> float:
    """Returns the share of resamples that a 95% interval must span, given each game's seeds.

    Resamples of n seeds spread less than new seeds would, by sqrt((n - 1) / n), and their
    percentiles ignore that the spread itself is uncertain. So the middle 95% of them is too narrow.
    This is the expanded percentile interval, which allows for both as Student's does.
    """
    fewest = min(counts)
    errors = math.sqrt(fewest / (fewest - 1)) * _student_t95(sum(counts) - len(counts))
    return float(2 * scipy.special.ndtr(errors) - 1)


def _bootstrap(games: Games, statistics: Callable[..., np.ndarray], enough: bool) -> list[Estimate]:
    """Estimates statistics, with intervals from resamples that draw every game's seeds anew."""
    samples = [np.sort(seeds) for seeds in games]  # So that the input's order has no effect.
    values, counts = statistics(*samples).tolist(), list(map(len, samples))
    if not enough or min(counts) < LEAST_SEEDS:
        return [Estimate(value) for value in values]
    found = scipy.stats.bootstrap(
        samples,
        statistics,
        n_resamples=RESAMPLES,
        batch=max(1, 1_000_000 // sum(counts)),
        method="percentile",
        random_state=np.random.default_rng(0),
    )
    tail = (1 - widened_confidence(counts)) / 2
    ends = np.quantile(found.bootstrap_distribution, [tail, 1 - tail, 0.025, 0.975], axis=-1)
    rows = zip(values, *ends.tolist(), found.standard_error.tolist(), strict=True)
    return [
        Estimate(value, (low, high), (plain_low, plain_high), error)
        for value, low, high, plain_low, plain_high, error in rows
    ]


def _overall(games: Sequence[np.ndarray]) -> np.ndarray:
    """Returns `overall_score` for each resample."""
    return games[0].mean(-1) if len(games) == 1 else _interquartile_mean(games)


def _interquartile_mean(games: Sequence[np.ndarray]) -> np.ndarray:
    """Returns the mean of the middle half of the runs, with every game weighing the same."""
    scores, counts = np.concatenate(games, -1), [seeds.shape[-1] for seeds in games]
    total, trimmed = sum(counts), sum(counts) // 4
    order = np.argsort(scores, -1)
    weights = np.repeat(total / len(games) / np.array(counts), counts)[order]
    kept = np.diff(np.clip(weights.cumsum(-1), trimmed, total - trimmed), prepend=trimmed)
    return np.asarray((kept * np.take_along_axis(scores, order, -1)).sum(-1) / kept.sum(-1))


def _chance_to_win(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Returns the chance that a seed of ours beats one of theirs, by Mann and Whitney's U."""
    pairs = ours.shape[-1] * theirs.shape[-1]
    return np.asarray((pairs + _wins(ours, theirs) - _wins(theirs, ours)) / 2 / pairs)


def _wins(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Returns the number of pairs of seeds in which ours has the higher score."""
    count = ours.shape[-1]
    # In this order, each of ours comes after those of theirs that it beats, and before any tie.
    is_ours = np.argsort(np.concatenate([ours, theirs], -1), kind="stable") < count
    return np.asarray(is_ours @ np.arange(is_ours.shape[-1]) - count * (count - 1) // 2)


def _student_t95(degrees_of_freedom: int) -> float:
    """Returns how many standard errors a 95% interval reaches to each side."""
    return float(scipy.special.stdtrit(degrees_of_freedom, 0.975))
