"""The types in which a paper's experiments.py describes its figures and tables, as plain data.

`python -m testbed reproduce` runs an `Experiment`, and draws each of its results.
"""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

if typing.TYPE_CHECKING:
    from testbed.published.authors import AuthorsCurve


class RunCost(NamedTuple):
    """An agent's measured speed and size, from which the list of experiments estimates costs."""

    frames_per_core_second: float
    agent_bytes: float  # Its networks and its optimizer's state.


# The speeds are geometric means from docs/performance.md. A3C's was measured on two cores.
DQN_COST = RunCost(1_618, 27e6)
A3C_COST = RunCost(12_900 / 2, 5.5e6)
RAINBOW_COST = RunCost(726, 105e6)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PaperNumbers:
    """What was published about one agent. Each function takes a game, and may find nothing."""

    scores: Mapping[str, float] = dataclasses.field(default_factory=dict)  # By game.
    curve: Callable[[str], AuthorsCurve | None] = lambda game: None
    medians: Mapping[int, float] = dataclasses.field(default_factory=dict)  # Percent, by frames.
    scores_by_value: Callable[[str], Sequence[tuple[float, float]]] = lambda game: ()
    ranked_scores: Callable[[str], Sequence[float]] = lambda game: ()  # From the best down.
    speedup: float | None = None


@dataclasses.dataclass(frozen=True)
class ComparedAgent:
    """One of an experiment's agents: a column of its table, or a line in its figure."""

    label: str
    published: PaperNumbers = PaperNumbers()
    _: dataclasses.KW_ONLY
    family: str = ""  # Agents of one family share a panel.
    preset: str = ""  # By default its family, or else its label.
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # Laid over the preset.
    package: str = ""  # Only if it is another paper's agent.
    cost: RunCost | None = None  # Only if it differs from the experiment's.

    @property
    def name(self) -> str:
        """The agent's name in tables and in its runs' folders."""
        return f"{self.family}-{self.label}" if self.family else self.label


class Search(NamedTuple):
    """A search over one setting, which each agent repeats on each game."""

    vary: str  # As `sweep --vary` takes it: a list of values, or a range.
    draws: int | None = None  # From a range.
    best: int = 1  # A score or a curve is the mean of the runs of so many of the best values.


@dataclasses.dataclass(frozen=True)
class Result:
    """A figure or table of the paper. Its subclass says what kind it is."""

    title: str  # As the paper numbers it. It also names the figure's files.


@dataclasses.dataclass(frozen=True)
class ScoreTable(Result):
    """Each agent's score on each game, beside its published `scores`."""


@dataclasses.dataclass(frozen=True)
class AgainstHuman(Result):
    """The first agent's human-normalised score on each game, beside its published `scores`."""


@dataclasses.dataclass(frozen=True)
class LearningCurves(Result):
    """Each agent's evaluations during training, beside its published `curve`."""

    against: Literal["frames", "hours"] = "frames"


@dataclasses.dataclass(frozen=True)
class DiagnosticCurves(Result):
    """Another column of each agent's evaluations.csv during training."""

    column: str


@dataclasses.dataclass(frozen=True)
class MedianCurves(Result):
    """The median over games of the human-normalised curves, beside the published `medians`."""


@dataclasses.dataclass(frozen=True)
class AreasUnderCurves(Result):
    """The area under each agent's curve, on a scale from `zero`'s area to the first agent's."""

    zero: Callable[[str], AuthorsCurve | None]


@dataclasses.dataclass(frozen=True)
class ScoresByValue(Result):
    """The score of each searched value, beside the published `scores_by_value`."""


@dataclasses.dataclass(frozen=True)
class RankedScores(Result):
    """The scores of a search from the best down, beside the published `ranked_scores`."""


@dataclasses.dataclass(frozen=True)
class Speedups(Result):
    """How many times sooner each agent learns than its family's first, beside its `speedup`."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Experiment:
    """A set of runs, and the figures and tables that a paper made of them."""

    name: str  # Follows the paper's in `reproduce dqn/table-3`.
    shows: str
    games: Sequence[str]  # Games, or the sets that `sweep --games` takes.
    agents: Sequence[ComparedAgent]
    results: Sequence[Result]  # The first gives the answer.
    settings: Mapping[str, Any] = dataclasses.field(default_factory=dict)  # For every agent.
    seeds: Sequence[int] = (0,)
    search: Search | None = None
    score: Literal["test after training", "highest evaluation"] = "test after training"
    baselines: str = "wang2016"  # The source whose random and human scores normalise ours.
    cost: RunCost | None = None
    notes: Sequence[str] = ()  # What the paper leaves open, and how we read it.

    @property
    def rests_on_evaluations(self) -> bool:
        """Whether its scores or curves come from the evaluations during training."""
        has_curves = any(isinstance(x, LearningCurves | MedianCurves) for x in self.results)
        return has_curves or self.score == "highest evaluation"

    @property
    def is_timed(self) -> bool:
        """Whether a result rests on wall-clock times, so that each thread needs a core."""
        return any(
            isinstance(x, Speedups) or (isinstance(x, LearningCurves) and x.against == "hours")
            for x in self.results
        )
