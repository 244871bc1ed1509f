"""Draws every learning curve: a run's curve.png, and those of `compare`'s page and figures."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import EngFormatter, MaxNLocator

from testbed.config import RunConfig
from testbed.published import authors, reference, reproductions
from testbed.published.tables import Point
from testbed.runs.folder import RunFolder
from testbed.runs.history import Curve
from testbed.runs.published_curves import by_frames
from testbed.support import files, messages

TRAINING, EVALUATIONS, PUBLISHED, AUTHORS = "#1f6fb2", "#d9730d", "#737373", "#9350b8"
_MAX_STRETCH = 4  # A published point further out than so many times a run's length would squash it.
_LAST_GAME_FRAMES = 108_000  # The game under way has no row yet, and may be this long.
_RING: dict[str, Any] = {"color": "0.2", "mfc": "none", "ms": 8, "mew": 0.6}
_MAX_POINTS = 100  # Of a mean of seeds.


def draw(folder: RunFolder, config: RunConfig) -> None:
    """Writes a run's curve.png from its CSV files."""
    games = Curve.read(folder.episodes_file)
    evaluations = Curve.read(folder.evaluations_file, "mean", "episodes_cut")
    frames = max(games.frames.max(initial=0), evaluations.frames.max(initial=0))
    figure = Figure(figsize=(7, 4), dpi=110)
    axes = figure.subplots(subplot_kw={"xlabel": "frames", "ylabel": "score"})
    notes = []
    if theirs := authors.curve_for(config):
        runs, smoothing = theirs.figure.runs, theirs.figure.smoothing
        notes.append(f"The authors' curve ({theirs.credit}) is {runs}. Each point is {smoothing}.")
    other = reproductions.curve_for(config)
    if other and other.points[0].frames <= _MAX_STRETCH * frames:
        notes.append(f"{other.name}: {other.caveat}")
    else:
        other = None
    if notes:
        figure.supxlabel("\n".join(notes), fontsize=6.5, wrap=True)
    draw_runs(axes, config, [(games, evaluations)], frames, reference.choose(config), other)
    _draw_games(axes, games[~games.cut])
    axes.set_title(config.title(), parse_math=False)
    if by_label := {x.get_label(): x for x in axes.get_children() if x.get_gid()}:
        axes.legend(handles=by_label.values(), loc="upper left", fontsize=7.5)
    lay_out(figure)
    with files.replacing(folder.curve_file) as file:
        figure.savefig(file, format="png")


def draw_runs(
    axes: Axes,
    config: RunConfig,
    seeds: Sequence[tuple[Curve, Curve]],
    frames: float,
    published: reference.Reference | None,
    reproduction: reproductions.ReferenceCurve | None,
) -> None:
    """Draws each seed's training games and evaluations, over others' curves as far as `frames`."""
    band = published.band(config) if published else []
    if published:
        _draw_band(axes, band, frames, f"{published.source.authors}: five seeds, per 1M frames")
    if reproduction:
        _draw_band(axes, reproduction.points, frames, f"evaluations of {reproduction.name}")
    for games, evaluations in seeds:
        line = games.smoothed(on_atari=config.env is None)
        which = "finished" if games.cut.any() and not line.cut.any() else "training"
        _plot(axes, line, ".-" if len(line) < 10 else "-", "training", f"mean of the {which} games")
        _plot(axes, games[games.cut], "x", "cut", "a cut game", mew=0.7)
        # Each published point averages the 1M frames before it, so we show that mean of ours too.
        reached = games.frames.max(initial=0) + _LAST_GAME_FRAMES
        ends = [point.frames for point in band if point.frames <= reached]
        windows = Curve.of_samples((end, games.window(end)) for end in ends)
        _plot(axes, windows, "o", "window", "ours, per 1M frames")
        style = ".-" if len(evaluations) < 30 else "-"
        _plot(axes, evaluations, style, "evaluations", "evaluations", color=EVALUATIONS, lw=0.8)
        for means in (windows, evaluations):
            _plot(axes, means[means.cut], "o", "ring", "a mean with cut games", **_RING)
    if theirs := authors.curve_for(config):
        _draw_authors(axes, theirs, [evaluations for _, evaluations in seeds], frames)
    if not any(games for games, _ in seeds):
        axes.text(0.5, 0.75, "no training game has ended", ha="center", transform=axes.transAxes)
    format_axes(axes, frames)


def align(curves: Sequence[Curve], played: Sequence[Curve]) -> tuple[np.ndarray, np.ndarray]:
    """Returns [T] frames that all of `played` span, and [curves, T] the curves' scores there.

    A smoothed curve spans less where a run began or ended with cut games. It stays level there.
    """
    first, last = max(x.frames[0] for x in played), min(x.frames[-1] for x in played)
    frames = np.unique(np.concatenate([curve.frames for curve in curves]))
    frames = frames[(first <= frames) & (frames <= last)]
    if len(frames) > _MAX_POINTS:
        frames = np.linspace(first, last, _MAX_POINTS)
    return frames, np.array([np.interp(frames, x.frames, x.scores) for x in curves])


def mark_cuts(axes: Axes, curves: Sequence[Curve], row: int, color: str) -> None:
    """Draws a row of crosses along the bottom, at the frames where these curves have cut games."""
    if len(frames := np.unique(np.concatenate([curve.frames[curve.cut] for curve in curves]))):
        frames = frames[:: math.ceil(len(frames) / _MAX_POINTS)]
        heights = np.full(len(frames), 0.02 * (row + 1))  # As shares of the axes' height.
        (crosses,) = axes.plot(frames, heights, "x", transform=axes.get_xaxis_transform())
        crosses.set(color=color, ms=3, mew=0.5, gid="cut")


def format_axes(axes: Axes, frames: float = 0) -> None:
    """Gives a learning curve its grid, and an axis of frames from 0 to at least `frames`."""
    axes.set_xlim(0, max(1.02 * frames, axes.get_xlim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.yaxis.set_major_formatter(EngFormatter(sep="") if axes.get_ylim()[1] > 1e4 else "{x:,g}")
    axes.grid(True, color="#e6e8eb")


def lay_out(figure: Figure) -> None:
    """Makes room for a figure's labels, once. With a `layout`, each saving would draw it twice."""
    ConstrainedLayoutEngine().execute(figure)


def _plot(axes: Axes, curve: Curve, style: str, gid: str, label: str, **look: Any) -> None:
    """Draws a curve with its label for the legend, unless it has no points."""
    if curve:
        look = {"color": TRAINING, "ms": 4, "lw": 1.2, **look}
        axes.plot(curve.frames, curve.scores, style, gid=gid, label=label, **look)


def _draw_games(axes: Axes, games: Curve) -> None:
    """Draws a dot for each game. The best 1% may lie off the axis, lest they flatten the curves."""
    if games:
        axes.update_datalim([(0, x) for x in np.percentile(games.scores, [0, 99], method="higher")])
        axes.autoscale(axis="y")
        axes.set_ylim(axes.get_ylim())
    _plot(axes, games, ".", "games", "training games", color="#a9c9e6", ms=3, zorder=1.9)


def _draw_authors(
    axes: Axes, theirs: authors.AuthorsCurve, evaluations: Sequence[Curve], frames: float
) -> None:
    """Draws the authors' curve as far as `frames`, and each seed's evaluations smoothed alike."""
    at, scores = _as_far_as(frames, list(theirs.scores.items()))
    label = f"the authors' {theirs.agent}"
    if at[0] > _MAX_STRETCH * frames:
        label = f"{label} at {messages.frames(int(at[0]))} frames"
        axes.axhline(scores[0], color=AUTHORS, ls="--", gid="authors", label=label)
        return
    axes.plot(at, scores, ".-", color=AUTHORS, lw=2, ms=6, gid="authors", label=label)
    for seed in evaluations if theirs.is_smoothed else ():
        ours = Curve.of((x, score, 0) for x, score in theirs.smooth(by_frames(seed)).items())
        label = "our evaluations, smoothed as the authors' are"
        _plot(axes, ours, ".-", "smoothed", label, color=EVALUATIONS, lw=2.5, ms=7)
    if (error := theirs.resolution or 0) > 0.01 * np.ptp(axes.get_ylim()):  # Else it is not seen.
        bars = axes.vlines(at, scores - error, scores + error, color=AUTHORS, alpha=0.35, lw=4)
        bars.set(gid="resolution", label="the resolution of the authors' figure")


def _draw_band(axes: Axes, points: list[Point], frames: float, label: str) -> None:
    """Draws published seeds' mean and range, as far as `frames`."""
    if points:
        at, mean, low, high = _as_far_as(frames, points)
        axes.fill_between(at, low, high, color=PUBLISHED, alpha=0.3, linewidth=0, zorder=2)
        # The bars show the range even where there is a single point.
        axes.vlines(at, low, high, color=PUBLISHED, alpha=0.3 if len(at) > 2 else 1, zorder=2)
        axes.plot(at, mean, "_-", color=PUBLISHED, linewidth=1, gid="band", label=label)


def _as_far_as(frames: float, points: Sequence[Sequence[float]]) -> np.ndarray:
    """Returns the columns of the points up to the first that is at or past these frames."""
    count = sum(point[0] < 0.99 * frames for point in points) + 1  # Threads overshoot a little.
    return np.array(points[:count]).T
