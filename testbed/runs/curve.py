"""A run's learning curve, drawn from its CSV files."""

import csv
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from testbed.runs import archive
from testbed.runs.folder import RunFolder

_WINDOW_GAMES = 100


def draw(folder: RunFolder, title: str) -> None:
    figure = Figure(figsize=(7, 4), dpi=110, layout="constrained")
    axes = figure.subplots()
    frames, scores = _points(folder.episodes_file, "score")
    axes.plot(frames, scores, ".", color="C0", alpha=0.25, markersize=3, label="training games")
    axes.plot(frames, _trailing_mean(scores), color="C0", label=f"mean of the last {_WINDOW_GAMES}")
    frames, means = _points(folder.evaluations_file, "mean")
    if len(means):
        axes.plot(frames, means, "o-", color="C1", markersize=4, label="evaluations")
    axes.set_title(title, parse_math=False)
    axes.set(xlabel="frames", ylabel="score")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid(alpha=0.3)
    axes.legend(loc="upper left")
    with archive.replacing(folder.curve_file) as file:
        figure.savefig(file, format="png")


def _points(path: Path, column: str) -> np.ndarray:
    """[2, N]: the frames and the values of the rows that have one."""
    with path.open(newline="", encoding="utf-8") as file:
        points = [(row["frames"], row[column]) for row in csv.DictReader(file) if row[column]]
    return np.array(points, float).reshape(-1, 2).T


def _trailing_mean(values: np.ndarray) -> np.ndarray:
    sums = np.concatenate([[0], np.cumsum(values)])
    ends = np.arange(1, len(sums))
    starts = np.maximum(ends - _WINDOW_GAMES, 0)
    return np.asarray((sums[ends] - sums[starts]) / (ends - starts))
