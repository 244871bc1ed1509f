"""Gives the authors' own learning curves, read from their figures, and smooths ours to match."""

import bisect
import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from testbed import papers
from testbed.config import RunConfig
from testbed.published import tables
from testbed.support import messages

MILLION = 1_000_000
A3C_EPOCH_FRAMES = 4 * MILLION
A3C_THREADS = (1, 2, 4, 8, 16)
_SAME_FRAMES = 10_000  # Threads overshoot, so an evaluation this near to the authors' is at theirs.


def _last_ten(frames: int) -> range:
    """Returns the frames of the ten evaluations that end at these, or of all so far."""
    return range(max(MILLION, frames - 9 * MILLION), frames + 1, MILLION)


def _centred_eleven(frames: int) -> range:
    """Returns the frames of the evaluations within 5M of these, or less near either end."""
    reach = min(5 * MILLION, frames - MILLION, 200 * MILLION - frames)
    return range(frames - reach, frames + reach + 1, MILLION)


def _end_of_epoch(frames: int) -> range:
    """Returns the frames of the one evaluation that ends one of A3C's epochs."""
    return range(frames, frames + 1, A3C_EPOCH_FRAMES)


@dataclasses.dataclass(frozen=True)
class PaperFigure:
    """A paper's figure of learning curves, and the rule by which they were smoothed."""

    paper: str
    number: str
    runs: str  # Those behind one curve.
    smoothing: str  # Completes "Each point is".
    window: Callable[[int], range]  # From a point's frames to those of the evaluations in its mean.


_CENTRED = "the mean of the evaluations within 5M frames of it, and of fewer near the ends"
FIGURES = {
    "schaul2016_fig7": PaperFigure(
        "Schaul et al. 2016",
        "Figure 7",
        "one run",
        "the mean of the last ten evaluations",
        _last_ten,
    ),
    "hessel2018_fig5": PaperFigure(
        "Hessel et al. 2018", "Figure 5", "one run", _CENTRED, _centred_eleven
    ),
    "hessel2018_fig6": PaperFigure(
        "Hessel et al. 2018", "Figure 6", "one run", _CENTRED, _centred_eleven
    ),
    "mnih2016_fig3": PaperFigure(
        "Mnih et al. 2016",
        "Figure 3",
        "the mean of the best three learning rates",
        "one epoch of 4M frames, which we place at the epoch's end",
        _end_of_epoch,
    ),
}

AGENT_NAMES = {
    "dqn": "DQN",
    "double_dqn": "Double DQN",
    "prioritized_rank": "rank-based prioritized replay",
    "prioritized_proportional": "proportional prioritized replay",
    "prioritized_double_dqn": "prioritized Double DQN",
    "dueling_double_dqn": "dueling Double DQN",
    "noisy_dqn": "noisy DQN",
    "c51": "C51",
    "rainbow": "Rainbow",
    "no_double": "Rainbow without double Q-learning",
    "no_priority": "Rainbow without priorities",
    "no_dueling": "Rainbow without dueling",
    "no_multistep": "Rainbow without multi-step targets",
    "no_distribution": "Rainbow without distributions",
    "no_noisy": "Rainbow without noisy nets",
    "a3c": "A3C",
    "a3c_ff": "A3C",
    "async_1step_q": "one-step Q",
    "async_1step_sarsa": "one-step Sarsa",
    "async_nstep_q": "n-step Q",
}

# Each agent's figures, in order of preference. The key is the config's `published_source`, with
# its `reproduction` or else its preset. A renamed copy of a paper keeps all of those.
_CURVES_OF = {
    ("mnih2015", "dqn"): {"schaul2016_fig7": "dqn"},
    ("wang2016", "double"): {"schaul2016_fig7": "double_dqn"},
    ("bellemare2017", "c51"): {"hessel2018_fig5": "c51"},
    ("hessel2018", "rainbow"): {"hessel2018_fig5": "rainbow"},
    ("hessel2018", "no-double"): {"hessel2018_fig6": "no_double"},
    ("hessel2018", "no-priority"): {"hessel2018_fig6": "no_priority"},
    ("hessel2018", "no-dueling"): {"hessel2018_fig6": "no_dueling"},
    ("hessel2018", "no-multi-step"): {"hessel2018_fig6": "no_multistep"},
    ("hessel2018", "no-distribution"): {"hessel2018_fig6": "no_distribution"},
    ("hessel2018", "no-noisy"): {"hessel2018_fig6": "no_noisy"},
    ("fortunato2018", "a3c_ff"): {"mnih2016_fig3": "a3c_ff", "hessel2018_fig5": "a3c"},
    ("fortunato2018", "one-step-q"): {"mnih2016_fig3": "async_1step_q"},
    ("fortunato2018", "n-step-q"): {"mnih2016_fig3": "async_nstep_q"},
}


class SideBySide(NamedTuple):
    """A point of the authors' curve, with our evaluations smoothed by the same rule."""

    frames: int
    ours: float
    theirs: float


@dataclasses.dataclass(frozen=True)
class AuthorsCurve:
    """One agent's learning curve on one game, as read from a paper's figure."""

    figure: PaperFigure
    agent: str  # Its name in a sentence.
    game: str
    scores: Mapping[int, float]  # By frames, in order.
    resolution: float | None  # A thousandth of its plot's axis, if that is known.

    @property
    def credit(self) -> str:
        """The paper and the figure that the curve comes from."""
        return f"{self.figure.paper}, {self.figure.number}, read from the figure"

    @property
    def is_smoothed(self) -> bool:
        """Whether its points average several evaluations."""
        return self.figure.window is not _end_of_epoch

    def is_coarse(self, score: float) -> bool:
        """Says whether the figure's resolution is over a twentieth of this score."""
        return 20 * (self.resolution or 0) > abs(score)

    def smooth(self, evaluations: Mapping[int, float]) -> dict[int, float]:
        """Smooths a run's mean scores, by frames, into each point of this curve that they cover.

        A point averages the run's scores at the very frames where the authors evaluated. If the
        run has none there, we interpolate between its evaluations on either side, provided that
        they are no further apart than the point's window is long. Nothing is extrapolated.
        """
        frames = np.array(sorted(evaluations), float)
        scores = np.array([evaluations[at] for at in sorted(evaluations)], float)
        bounds = [-math.inf, *frames.tolist(), math.inf]

        @functools.cache  # Windows overlap.
        def gap_around(at: int) -> float:
            """Returns the frames between the run's evaluations on either side of these frames."""
            before = bounds[bisect.bisect_right(bounds, at + _SAME_FRAMES) - 1]
            return bounds[bisect.bisect_left(bounds, at - _SAME_FRAMES)] - before

        windows = {at: self.figure.window(at) for at in self.scores}
        return {
            point: float(np.interp(window, frames, scores).mean())
            for point, window in windows.items()
            if max(map(gap_around, window)) <= len(window) * window.step + _SAME_FRAMES
        }

    def last_covered(self, *runs: Mapping[int, float]) -> SideBySide | None:
        """Returns the last point that every run's evaluations cover, with the runs' mean there."""
        smoothed = [self.smooth(evaluations) for evaluations in runs]
        shared = [at for at in self.scores if runs and all(at in run for run in smoothed)]
        if not shared:
            return None
        ours = float(np.mean([run[shared[-1]] for run in smoothed]))
        return SideBySide(shared[-1], ours, self.scores[shared[-1]])

    def describe_beside(self, evaluations: Mapping[int, float], frames: int) -> str:
        """Sets a run beside the last point that it covers, or else gives the nearest point."""
        both = self.last_covered(evaluations)
        at = both.frames if both else min(self.scores, key=lambda at: abs(at - frames))
        theirs, when = f"{self.scores[at]:,.1f}", messages.frames(at)
        theirs += f" ± {self.resolution:,g}" if self.is_coarse(self.scores[at]) else ""
        source = f"({self.figure.paper}, {self.figure.number})"
        if both is None:
            return f"The authors scored {theirs} at {when} {source}."
        smoothed = "Smoothed at" if self.is_smoothed else "At"
        return f"{smoothed} {when}: ours {both.ours:,.1f}, the authors' {theirs} {source}."

    def describe_start(self) -> str:
        """Says when the curve first beats random play, or else how little it ever scores."""
        random = f"random play's {tables.random_score(self.game):,g}"
        if first := tables.first_rise(self.game, self.scores, self.resolution or 0):
            outcome = f"first beat {random} at {messages.frames(first)} frames"
        else:
            outcome = f"never got far above {random}, with {max(self.scores.values()):,.1f} at best"
        return f"The authors' {self.agent} {outcome} ({self.credit})."


def curve(figure: str, agent: str, game: str, threads: int = 16) -> AuthorsCurve | None:
    """Returns an agent's curve in one of `FIGURES`, if it has one. Only A3C's vary in threads."""
    if figure == "mnih2016_fig3":
        row = tables.wide_rows("a3c_threads", 3).get((agent, game, str(threads)))
        name = f"{AGENT_NAMES.get(agent)} with {threads} thread{'s' * (threads > 1)}"
        shift_frames = A3C_EPOCH_FRAMES  # The paper plots its first epoch at 0.
    else:
        row = tables.wide_rows("authors_curves", 3).get((figure, agent, game))
        name, shift_frames = AGENT_NAMES.get(agent, agent), 0
    if row is None:
        return None
    scores = {m * MILLION + shift_frames: x for m, x in tables.numbered(row).items()}
    resolution = float(row["resolution"]) if "resolution" in row else None
    return AuthorsCurve(FIGURES[figure], name, game, scores, resolution)


def curve_for(config: RunConfig) -> AuthorsCurve | None:
    """Returns the authors' curve for a run's preset and game, with the nearest count of threads."""
    if config.game is None or not is_scored_as_its_preset(config):
        return None
    agents = _CURVES_OF.get((config.published_source, config.reproduction or config.preset), {})
    threads = min(A3C_THREADS, key=lambda count: abs(math.log(count / config.threads)))
    curves = (curve(figure, agent, config.game, threads) for figure, agent in agents.items())
    return next(filter(None, curves), None)


def is_scored_as_its_preset(config: RunConfig) -> bool:
    """Says whether a run has its preset's sticky actions, evaluation epsilon and observations."""
    preset = papers.of(config).presets.get(config.preset)
    return preset is not None and all(
        getattr(config.protocol, rule) == getattr(preset.protocol, rule)
        for rule in ("sticky_probability", "eval_epsilon", "observations")
    )
