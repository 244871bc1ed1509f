"""Draws a study's figures, to be legible in print, in grey and to the colour-blind."""

import collections
import contextlib
import gc
import io
import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from statistics import mode
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from testbed.runs import curve
from testbed.runs.history import Curve
from testbed.tools.compare import wording
from testbed.tools.compare.analyse import intervals
from testbed.tools.compare.analyse.groups import Group
from testbed.tools.compare.analyse.study import Contrast, Study
from testbed.tools.compare.show import notes

MAX_PANELS = 60
_MAX_ROWS = 20  # Of the figure of differences.
_MAX_BANDS = 3  # In one panel. More would merge.
_BAND = "95% interval"
_DPI = 200

# Okabe and Ito's colours, without their yellow. Markers and dashes tell the groups apart too.
_LOOKS: list[dict[str, Any]] = [
    {"color": color, "marker": marker, "linestyle": dashes}
    for color, marker, dashes in zip(
        ("#000000", "#d55e00", "#0072b2", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#777777"),
        "osD^vPX*",
        ("-", "--", "-.", ":", "--", "-.", ":", "-"),
        strict=True,
    )
]
_OTHERS: dict[str, Any] = {"color": "#bbbbbb", "marker": "", "linewidth": 0.6, "zorder": 1}

_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",  # Text stays text.
    "svg.hashsalt": "compare",  # The same scores give the same file.
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#b4b9c0",
    "axes.axisbelow": True,
    "grid.color": "#e6e8eb",
    "xtick.color": "#33383f",
    "ytick.color": "#33383f",
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.handlelength": 3,
}
_UNDATED = {"svg": ("Date", "Creator"), "pdf": ("CreationDate",), "png": ()}


class Drawing(NamedTuple):
    """A figure's panels, which can be drawn together on a sheet, or one by one for the page."""

    name: str  # For its files.
    caption: str
    across: str
    up: str
    panels: dict[str, Callable[[Axes], None]]  # What draws each, by its title.
    inches_high: float = 0  # For a panel of named rows. Others have the usual shape.


@contextlib.contextmanager
def style() -> Iterator[None]:
    """Sets matplotlib's style, and collects garbage less often, while the block makes figures."""
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Of a name in another script.
        # A figure is thousands of objects, and by default Python looks for garbage every 700.
        before = gc.get_threshold()
        gc.set_threshold(100_000, 2, 2)
        try:
            yield
        finally:
            gc.set_threshold(*before)


def save(figure: Figure, kind: str) -> bytes:
    """Returns a figure as the bytes of an svg, pdf or png file, with no date in it."""
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=_DPI, metadata=dict.fromkeys(_UNDATED[kind]))
    return file.getvalue()


def sheet(drawing: Drawing) -> Figure:
    """Draws all of a drawing's panels as one figure, with a legend beside them."""
    count = len(drawing.panels)
    columns = 1 if drawing.inches_high else count if count <= 3 else 3 if count <= 9 else 5
    rows = math.ceil(count / columns)
    size = (2.3 * columns + 2.2, 2.0 * rows + 0.8)
    if columns == 1:
        size = (6.75, rows * drawing.inches_high or 3.6)
    figure = Figure(figsize=size, dpi=_DPI)
    for number, title in enumerate(drawing.panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.set_title(title[:60], y=1)  # Without y, matplotlib measures every tick's label.
        draw_panel(axes, drawing, title, is_labelled=columns == 1)
    if columns > 1:
        figure.supxlabel(drawing.across, fontsize=9)
        figure.supylabel(drawing.up, fontsize=9)
    if entries := legend_entries([figure]):
        labels = [textwrap.fill(name, 28, max_lines=3, placeholder=" …") for name in entries]
        figure.legend(entries.values(), labels, loc="outside right upper")
    curve.lay_out(figure)
    return figure


def draw_panel(axes: Axes, drawing: Drawing, title: str, is_labelled: bool) -> None:
    """Draws one of a drawing's panels on these axes, with or without the axes' labels."""
    axes.yaxis.set_major_formatter("{x:,.10g}")
    axes.grid()
    if is_labelled:
        axes.set(xlabel=drawing.across, ylabel=drawing.up)
    else:  # Or matplotlib would measure every tick's label, to place labels that are empty.
        axes.xaxis.set_label_coords(0.5, 0)
        axes.yaxis.set_label_coords(0, 0.5)
    drawing.panels[title](axes)


def legend_entries(figures: Iterable[Figure]) -> dict[str, Artist]:
    """Returns the first thing drawn under each label, so that a legend has only what is there."""
    found: dict[str, Artist] = {}
    for axes in (axes for figure in figures for axes in figure.axes):
        for artist in (*axes.lines, *axes.collections, *axes.patches):
            label = "games were cut then" if artist.get_gid() == "cut" else ""
            if not re.fullmatch(r"(_child\d+|_nolegend_)?", str(artist.get_label())):
                label = str(artist.get_label())
            if label:
                found.setdefault(label, artist)
    return found


def draw(study: Study) -> list[Drawing]:
    """Returns each drawing that the study has the data for, the most telling one first."""
    games = sorted({game for group in study.groups for game in group.games})[:MAX_PANELS]
    common = study.common_games
    found = (
        [_differences(study)] if study.has_fair_rival and len(study.contrasts) <= _MAX_ROWS else []
    )
    found += [_by_setting(study, games, name) for name in _swept(study.groups)]
    if any(group.runs for group in study.groups):
        found.append(_curves(study, "curves", {game: [game] for game in games}))
        if len(common) > 1:
            found.append(_curves(study, "median", {f"{len(common)} games": common}))
    if len(common) > 1 or len(games) == 1:
        found.append(_profile(study, common if len(common) > 1 else games))
    return found


def _differences(study: Study) -> Drawing:
    """Returns the drawing of the study's table: each group's difference, with its interval."""
    rows = collections.defaultdict(list)
    for row in (row for row in study.contrasts if row.is_fair):
        rows[row.on].append(row)
    panels = {on: partial(_draw_differences, study, some) for on, some in rows.items()}
    height = max(rows_height([row.group for row in some]) for some in rows.values())
    caption = f"The table's scores, less the baseline's. {notes.how_scored(study)}"
    return Drawing("differences", caption, "difference", "", {**panels}, height)


def _draw_differences(study: Study, rows: list[Contrast], axes: Axes) -> None:
    """Draws a row for each group, the best on top, with a line at the baseline's score."""
    groups, rows = {x.name: x for x in study.groups}, sorted(rows, key=lambda row: row.difference)
    for place, row in enumerate(rows):
        if row.interval and row.verdict != "baseline":
            axes.plot(row.interval, [place] * 2, c=curve.TRAINING, lw=2, label=_BAND)
        if len(row.games) == 1 and row.seeds > 1:
            seeds = np.subtract(study.values(groups[row.group], row.games)[0], row.baseline_score)
            axes.plot(seeds, [place - 0.25] * len(seeds), ".", c=curve.PUBLISHED, label="a seed")
    gaps = [row.difference for row in rows]
    axes.plot(gaps, range(len(rows)), "o", c=curve.TRAINING, ms=7, label=rows[0].statistic)
    axes.axvline(0, c="0.2", lw=1, ls="--", label="the baseline")
    name_rows(axes, [row.group for row in rows])
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter("{x:,g}" + "%" * (len(rows[0].games) > 1))


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Labels the rows at heights 0, 1, 2 and so on with these names."""
    axes.set_yticks(range(len(names)), list(map(_wrapped, names)))
    axes.set_ylim(-0.6, len(names) - 0.4)
    axes.tick_params(axis="y", length=0)


def rows_height(names: Sequence[str]) -> float:
    """Returns the inches that a panel needs for a row with each of these names."""
    lines = max(_wrapped(name).count("\n") + 1 for name in names)
    return 0.8 + len(names) * max(0.16 * lines + 0.04, 0.3 * (len(names) <= 12))


def _wrapped(name: str) -> str:
    """Breaks a row's name into lines short enough for a phone."""
    return textwrap.fill(name, 22, max_lines=4, placeholder=" …")


def _curves(study: Study, name: str, games_by_title: dict[str, list[str]]) -> Drawing:
    """Returns learning curves: a game's mean, or several games' median (Rainbow's Figure 1).

    Where the bands of one panel would merge, each group gets a panel with the baseline instead.
    """
    groups = study.groups
    evaluated = all(len(run.evaluations) > 1 for group in groups for run in group.runs)
    score = "evaluation score" if evaluated else "training score"

    def draw_lines(games: list[str], shown: list[Group], axes: Axes) -> None:
        """Draws these groups' curves on one game, or their medians over several."""
        for place, group in enumerate(shown):
            if points := _mean_curve(study, group, games, evaluated):
                frames, scores, reach, played = points
                label = "the group named" if place and shown is not groups else group.name
                _line(axes, place, label, frames, scores, reach, len(shown))
                if place < len(_LOOKS):
                    curve.mark_cuts(axes, played, place, _LOOKS[place]["color"])
        curve.format_axes(axes)
        if name == "median":
            axes.yaxis.set_major_formatter("{x:,g}%")

    panels = {title: partial(draw_lines, games, groups) for title, games in games_by_title.items()}
    what = f"The seeds' mean {score}"
    if len(panels) == 1 and _MAX_BANDS < len(groups) <= len(_LOOKS):
        ((title, games),) = games_by_title.items()
        panels = {x.name: partial(draw_lines, games, [groups[0], x]) for x in groups[1:]}
        what += f" on {title}"
    if name == "median":
        what, score = f"The median over games of the human-normalised {score}", f"median {score}"
    caption = f"{what}, by frames. These are the weights of each moment, and not the best ones."
    return Drawing(name, caption, "frames", score, {**panels})


def _mean_curve(
    study: Study, group: Group, games: list[str], evaluated: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray | None, list[Curve]] | None:
    """Returns a group's curve, if it has one: frames, scores, half an interval, and each run's."""
    runs = [run for game in games for run in group.runs_of(game)]
    played = [run.evaluation_curve if evaluated else run.games for run in runs]
    if not runs or not all(played):
        return None
    on_atari = group.reference is not None
    frames, scores = curve.align([x if evaluated else x.smoothed(on_atari) for x in played], played)
    if not len(frames):
        return None
    if len(games) == 1:
        error = scores.std(0, ddof=1) / math.sqrt(len(runs)) if len(runs) > 1 else None
        return frames, scores.mean(0), intervals.half_interval(error, [len(runs)]), played
    of_game = np.array([run.config.game for run in runs])
    by_game = [np.vectorize(study.scale[x].percent)(scores[of_game == x]) for x in games]
    error = intervals.median_error(by_game) if min(map(len, by_game)) > 1 else None
    reach = intervals.half_interval(error, list(map(len, by_game)))
    return frames, np.median([x.mean(0) for x in by_game], 0), reach, played


def _by_setting(study: Study, games: list[str], name: str) -> Drawing:
    """Returns the drawing of each run's score against a numeric setting, as in A3C's Figure 2."""
    label = name.replace("_", " ")
    series = collections.defaultdict(list)  # By what else sets the groups apart.
    for group in (group for group in study.groups if group.settings.get(name) is not None):
        own = wording.setting(name, group.settings[name])
        series[", ".join(part for part in group.name.split(", ") if part != own)].append(group)
    if len(series) > len(_LOOKS):  # Other settings were drawn along with this one.
        series[""] = [group for other in list(series) for group in series.pop(other)]
    values = [group.settings[name] for members in series.values() for group in members]

    def draw_points(game: str, axes: Axes) -> None:
        """Draws a point for each run on this game."""
        for look, (other, members) in zip(_LOOKS, series.items(), strict=False):
            seeds = [(x.settings[name], seed) for x in members for seed in x.games.get(game, ())]
            points = [value for value, _ in seeds], [seed.sample.mean for _, seed in seeds]
            rest = other or ("the rest" if len(series) > 1 else "a run")
            axes.plot(*points, look["marker"], color=look["color"], alpha=0.75, label=rest)
        if 0 < 10 * min(values) <= max(values):
            axes.set_xscale("log")
            steps = (1, 3) if max(values) <= 100 * min(values) and len(games) == 1 else (1,)
            axes.xaxis.set_major_locator(LogLocator(subs=steps))
            axes.xaxis.set_minor_formatter(NullFormatter())
        else:
            axes.xaxis.set_major_locator(MaxNLocator(4))
        axes.xaxis.set_major_formatter("{x:g}")

    caption = f"Score against {label}, with a point for each run. {notes.how_scored(study)}"
    panels = {game: partial(draw_points, game) for game in games}
    return Drawing("score-by-" + re.sub(r"\W", "-", label), caption, label, "score", {**panels})


def _profile(study: Study, games: list[str]) -> Drawing:
    """Returns Agarwal et al.'s performance profile: the share of runs above each score."""
    scaled = len(games) > 1

    def draw_steps(axes: Axes) -> None:
        """Draws each group's profile."""
        values = [study.values(group, games) for group in study.groups]
        every = np.unique([seed for group in values for seeds in group for seed in seeds])
        margin = 0.02 * (np.ptp(every) or 1)
        thresholds = np.array([every[0] - min(margin, 5), *every, every[-1] + margin])
        for place, (group, scores) in enumerate(zip(study.groups, values, strict=True)):
            shares, error = intervals.profile(scores, thresholds)
            reach = intervals.half_interval(error, list(map(len, scores)))
            _line(axes, place, group.name, thresholds, shares, reach, len(values), step="post")
        axes.xaxis.set_major_formatter("{x:,g}")
        if scaled:
            percent_axis(axes)
        axes.set_ylim(-0.02, 1.02)

    caption = f"The share of runs above each score. {notes.how_scored(study)}"
    score = "human-normalised score" if scaled else "score"
    title = f"{len(games)} games" if scaled else games[0]
    return Drawing("profile", caption, score, "share of runs", {title: draw_steps})


def _swept(groups: list[Group]) -> list[str]:
    """Returns the numeric settings that vary, but not those that one ablation changes."""
    values = collections.defaultdict(list)  # By preset, since presets differ in much besides.
    for group in groups:
        for name, value in group.settings.items():
            values[group.subject, name].append(value)
    swept = [
        name
        for (_, name), found in values.items()
        if {*map(type, found)} <= {int, float} and 2 * found.count(mode(found)) <= len(found)
    ]
    return list(dict.fromkeys(swept))


def percent_axis(axes: Axes) -> None:
    """Labels x in percent, and makes it logarithmic beyond 100% if a few games dwarf the rest."""
    low, high = axes.dataLim.intervalx
    if max(-low, high) > 300:
        axes.set_xscale("symlog", linthresh=100)
        beyond = [10**power for power in range(2, 18, 1 if high - low < 1e5 else 2)]
        ticks = [0, *beyond, *(-tick for tick in beyond)]
        axes.set_xticks([tick for tick in ticks if min(0, low) <= tick <= max(100, high)])
        axes.minorticks_off()
        axes.set_xlim(1.3 * min(0, low) - 5, 1.3 * max(100, high))
        axes.set_xlabel(f"{axes.get_xlabel()}\n(logarithmic beyond 100%)".strip())
    axes.xaxis.set_major_formatter("{x:,g}%")


def _line(
    axes: Axes,
    place: int,
    name: str,
    x: np.ndarray,
    y: np.ndarray,
    reach: np.ndarray | None,
    lines: int,
    step: Any = None,
) -> None:
    """Draws one of so many lines, in the look of its place, and in a band if there are few."""
    look: dict[str, Any] = _OTHERS | {"label": f"{lines - len(_LOOKS)} more"}
    if place < len(_LOOKS):
        look = _LOOKS[place] | {"linewidth": 1.3 if place else 2, "label": name}
    marks = (place / 50, 0.16) if len(x) > 15 else None  # Staggered, so that none hides another.
    axes.plot(x, y, **look, markevery=marks, drawstyle=f"steps-{step}" if step else "default")
    if reach is not None and lines <= _MAX_BANDS:
        band = axes.fill_between(x, y - reach, y + reach, step=step, label=_BAND)
        band.set(color=look["color"], alpha=0.12, linewidth=0)
