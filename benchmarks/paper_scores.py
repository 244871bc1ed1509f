"""Prints the table of our long runs beside the authors' scores, and draws their learning curves.

It reads the CSV files in results/papers. The README and docs/results.md show what it makes.
"""

import statistics
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from testbed.published import authors, small_tables, tables
from testbed.published.authors import MILLION
from testbed.runs import history
from testbed.support import messages
from testbed.tools.compare import wording
from testbed.tools.compare.show import figures
from testbed.tools.reproduce import drawing

ROOT = Path(__file__).parents[1]
RUNS_FOLDER = ROOT / "results/papers"
FIGURE_FILE = ROOT / "docs/pictures/paper_scores.png"
HEADINGS = ("Agent", "Game", "Frames", "Ours", "The authors'", "Of their gain", "Goal", "Outcome")

# The goals were fixed before the runs.
DQN_GOAL_SCORE = 250
A3C_GOAL_SCORE = 400
RAINBOW_GOAL_SHARE = 0.7  # Of the authors' gain over random play, as a mean over the games.
ABLATION_GOAL_SHARE = 0.5  # Of our own Rainbow's gain, which the ablation should stay under.

RAINBOW_GAMES = ("demon_attack", "jamesbond", "gopher", "frostbite")
RAINBOW_POINT_FRAMES = 2 * MILLION  # The figure's point that averages the first three evaluations.
GAME_TITLES = {"jamesbond": "James Bond"}


class LongRun(NamedTuple):
    """One of our runs, with the authors' curve and score."""

    agent: str
    evaluations: Mapping[int, float]  # Mean scores, by frames.
    curve: authors.AuthorsCurve
    published_best: float | None  # A table's best evaluation. Without one, the curves are compared.

    @property
    def title(self) -> str:
        """The game's name, as it is written."""
        return GAME_TITLES.get(self.curve.game, self.curve.game.replace("_", " ").title())

    @property
    def frames(self) -> int:
        """The frames at its last evaluation."""
        return max(self.evaluations)

    @property
    def ours(self) -> float:
        """Our score, taken in the same way as the authors'."""
        if self.published_best is None:
            return self.curve.smooth(self.evaluations)[RAINBOW_POINT_FRAMES]
        return max(self.evaluations.values())

    @property
    def theirs(self) -> float:
        """The authors' score."""
        return self.published_best or self.curve.scores[RAINBOW_POINT_FRAMES]

    @property
    def random(self) -> float:
        """The score of random play."""
        return tables.random_score(self.curve.game)

    @property
    def share(self) -> float:
        """Our gain over random play, as a share of the authors'."""
        return (self.ours - self.random) / (self.theirs - self.random)

    def cells(self) -> list[str]:
        """Returns its row of the table, up to the goal."""
        scores = map(wording.number, (self.ours, self.theirs))
        return [self.agent, self.title, messages.frames(self.frames), *scores, f"{self.share:z.0%}"]


def read(agent: str, folder: str, published_best: float | None = None) -> LongRun:
    """Reads a folder of results/papers."""
    run = history.read(RUNS_FOLDER / folder)
    curve = authors.curve_for(run.config)
    assert curve is not None
    evaluations = {frames: sample.mean for frames, sample in run.evaluations.items()}
    return LongRun(agent, evaluations, curve, published_best)


def read_all() -> list[LongRun]:
    """Reads DQN's run, then A3C's, then Rainbow's four, and last that of its ablation."""
    table_3 = small_tables.nature_ablation("replay+target")["breakout"]
    fortunato = tables.scores("fortunato2018", "a3c_ff", "noop30")["breakout"]
    return [
        read("DQN", "dqn-nature-breakout-40m-seed0", table_3),
        read("A3C", "a3c-ff-breakout-320m-seed0", fortunato),
        *(read("Rainbow", f"rainbow-rainbow-{game}-seed0") for game in RAINBOW_GAMES),
        read("Rainbow without priorities", "rainbow-no-priority-demon_attack-seed0"),
    ]


def outcome(is_reached: bool) -> str:
    """Returns the last cell of a row."""
    return "reached" if is_reached else "**missed**"


def table(runs: list[LongRun]) -> str:
    """Returns the table as Markdown."""
    dqn, a3c, *rainbows, ablation = runs
    rows = [
        [*run.cells(), f"{goal} or more", outcome(run.ours >= goal)]
        for run, goal in ((dqn, DQN_GOAL_SCORE), (a3c, A3C_GOAL_SCORE))
    ]
    rows += [[*run.cells(), "", ""] for run in rainbows]
    share = statistics.fmean(run.share for run in rainbows)
    goal = [f"{RAINBOW_GOAL_SHARE:.0%} or more", outcome(share >= RAINBOW_GOAL_SHARE)]
    rows.append(["Rainbow", "Mean of the four", "", "", "", f"{share:z.0%}", *goal])
    whole = next(run for run in rainbows if run.title == ablation.title)
    ceiling = whole.random + ABLATION_GOAL_SHARE * (whole.ours - whole.random)
    goal = [f"under {wording.number(ceiling)}", outcome(ablation.ours < ceiling)]
    # The authors' gain is within their figure's resolution of 0, so a share of it means nothing.
    rows.append([*ablation.cells()[:-1], "", *goal])
    lines = [f"| {' | '.join(row)} |" for row in (HEADINGS, *rows)]
    return "\n".join([lines[0], "|---" * len(HEADINGS) + "|", *lines[1:]])


def draw(runs: list[LongRun]) -> Figure:
    """Draws a panel for each paper and game, with our evaluations smoothed as the authors' were."""
    panels: dict[str, list[drawing.Trace]] = defaultdict(list)
    for run in runs:
        theirs = [(at, score) for at, score in run.curve.scores.items() if at <= run.frames]
        paper = run.agent.split()[0]  # An ablation shares the panel of the whole agent.
        panels[f"{paper} on {run.title}"] += [
            drawing.Trace(run.agent, "published", theirs),
            drawing.Trace(run.agent, "ours", list(run.curve.smooth(run.evaluations).items())),
            drawing.Trace(run.agent, "ours, unsmoothed", list(run.evaluations.items())),
        ]
    return drawing.lines(panels, "frames", "score", columns=3)


if __name__ == "__main__":
    long_runs = read_all()
    print(table(long_runs))
    with figures.style():
        FIGURE_FILE.write_bytes(figures.save(draw(long_runs), "png"))
