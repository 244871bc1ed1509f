"""Reads a run's logs and score, which may be someone else's, damaged, or still being written."""

import collections
import contextlib
import csv
import dataclasses
import io
import json
import re
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, get_args

import numpy as np

from testbed.config import RunConfig
from testbed.protocols import Protocol, Weights
from testbed.published.sources import WINDOW_FRAMES
from testbed.runs import csv_files, record
from testbed.runs.folder import RunFolder
from testbed.runs.lineage import Lineage
from testbed.support.errors import UserError

MAX_EPISODES_BYTES = 128 << 20
MAX_OTHER_BYTES = 16 << 20  # Of evaluations.csv, and of score.json.
RECENT_GAMES = 100
MAX_NUMBER = 1e15  # Of any score or frame count that is read.
_CURVE_POINTS = (12, 60)  # Within these bounds, a point averages ten games.
# episodes.csv as a run writes it. NumPy reads that many times as fast as `csv_files.rows` does.
_UNEDITED_GAMES = re.compile(
    rb"frames,steps,score,length_steps,cut\n"
    rb"(?:\d{1,15},\d{1,15},-?\d+(?:\.\d+)?(?:e[-+]\d+)?,\d+,[01]\n)++"
)

T = TypeVar("T")


class Sample(NamedTuple):
    """A summary of some games' scores."""

    mean: float
    std: float | None = None
    episodes: int | None = None
    episodes_cut: int | None = None  # They count at the score that they had reached.


@dataclasses.dataclass(frozen=True)
class Curve:
    """A series of scores in the order of their frames. A point is a game, or a mean of games."""

    frames: np.ndarray
    scores: np.ndarray
    cut: np.ndarray  # Whether the point's game, or any of its games, was cut short.

    @classmethod
    def of(cls, points: Iterable[tuple[Any, Any, Any]]) -> Self:
        """Makes a curve from each point's frames, score and count of cut games."""
        table = points if isinstance(points, np.ndarray) else np.fromiter(points, (float, 3))
        frames, scores, cut = table.T
        return cls(frames, scores, cut > 0)[np.argsort(frames, kind="stable")]

    @classmethod
    def of_samples(cls, points: Iterable[tuple[int, Sample | None]]) -> Self:
        """Makes a curve of the means of those points that have games."""
        return cls.of((at, x.mean, x.episodes_cut or 0) for at, x in points if x)

    @classmethod
    def read(cls, file: Path, score: str = "score", cut: str = "cut") -> Self:
        """Reads those two columns of a run's CSV file, from the rows that have a score."""
        if file.exists() and _UNEDITED_GAMES.fullmatch(text := file.read_bytes()):
            table = np.loadtxt(io.BytesIO(text), delimiter=",", skiprows=1, ndmin=2)
            return cls.of(table[:, [0, 2, 4]])
        rows = csv_files.rows(file) if file.exists() else ()
        return cls.of((x["frames"], x[score], _count_cut(x, cut) or 0) for x in rows if x[score])

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, which: slice | np.ndarray) -> Self:
        return type(self)(self.frames[which], self.scores[which], self.cut[which])

    def sample(self) -> Sample | None:
        """Sums up these games, if there are any."""
        if not self:
            return None
        std = float(self.scores.std(ddof=1)) if len(self) > 1 else None
        return Sample(float(self.scores.mean()), std, len(self), int(self.cut.sum()))

    def between(self, after_frames: float, until_frames: float) -> Self:
        """Returns the points past the first count of frames, up to and including the second."""
        first, last = np.searchsorted(self.frames, [after_frames, until_frames], "right")
        return self[first:last]

    def window(self, end_frames: int) -> Sample | None:
        """Sums up the games of the 1M frames before `end_frames`, as Dopamine's curves do."""
        return self.between(end_frames - WINDOW_FRAMES, end_frames).sample()

    def smoothed(self, on_atari: bool) -> Self:
        """Returns the means of these games, a few at a time.

        A cut game of Atari has only part of a score: a stalled Pong has 0, which looks like
        progress. So it is left out, unless no game finished. Other environments' time limits
        are part of their tasks: in CartPole, to be cut is to win.
        """
        games = self[~self.cut] if on_atari and not self.cut.all() else self
        count = int(np.clip(len(games) // 10, *_CURVE_POINTS))
        parts = (games[part] for part in np.array_split(np.arange(len(games)), count))
        return self.of((x.frames[-1], x.scores.mean(), x.cut.sum()) for x in parts if x)


class SavedScore(NamedTuple):
    """A record of what `evaluate --save` wrote."""

    sample: Sample
    weights: Weights
    weights_frames: int  # Of training, behind those weights.
    trained_frames: int  # Of the run that they were chosen from.
    epsilon: float
    protocol: Protocol


@dataclasses.dataclass(frozen=True)
class StoredRun:
    """A run as its folder holds it, without its weights."""

    path: Path
    config: RunConfig
    lineage: Lineage
    frames: int  # Trained so far.
    saved: SavedScore | None
    saved_is_stale: bool
    evaluations: dict[int, Sample]  # By frames, in order.
    games: Curve  # Of training.

    @property
    def evaluation_curve(self) -> Curve:
        """Returns the evaluations' means as a curve."""
        return Curve.of_samples(self.evaluations.items())

    def until(self, frames: int) -> Self:
        """Returns the run as it was at these frames. A test after training cannot be taken back."""
        limit = 1.01 * frames  # Threads overshoot a little.
        evaluations = {at: sample for at, sample in self.evaluations.items() if at <= limit}
        games = self.games.between(-1, frames)
        return dataclasses.replace(self, frames=frames, evaluations=evaluations, games=games)


def read(path: Path, trusted: Collection[str] = ()) -> StoredRun:
    """Reads the run in a folder. `trusted` names the user's packages that it may import."""
    folder = RunFolder(path)
    config = _read_config(folder, trusted)
    games = _read_checked(folder.episodes_file, MAX_EPISODES_BYTES, _parse_games) or Curve.of([])
    evaluations = _read_checked(folder.evaluations_file, MAX_OTHER_BYTES, _parse_evaluations) or {}
    saved = _read_checked(folder.score_file, MAX_OTHER_BYTES, lambda x: _parse_score(x, config))

    logged = int(max([games.frames.max(initial=0), *evaluations]))
    checkpoint = folder.saved_frames(config)
    # Rows after the last checkpoint have no weights yet that could be scored anew.
    is_stale = saved is not None and (
        (checkpoint or logged) > saved.trained_frames
        or not folder.is_score_current(json.loads(folder.score_file.read_bytes()))
    )
    frames = max(logged, checkpoint, saved.trained_frames if saved else 0)
    if not checkpoint and not saved:
        frames = _round_up_to_goal(frames, games.frames, config)
    current, lineage = None if is_stale else saved, record.read_lineage(folder, config)
    return StoredRun(path, config, lineage, frames, current, is_stale, evaluations, games)


def columns(file: Path) -> dict[str, np.ndarray]:
    """Returns each column of numbers in one of a run's CSV files, in the order of the frames."""
    rows = _read_checked(file, MAX_EPISODES_BYTES, lambda _: list(csv_files.rows(file))) or []
    rows.sort(key=lambda row: int(row["frames"]))
    found: dict[str, np.ndarray] = collections.defaultdict(lambda: np.zeros(0))
    for name in rows[0] if rows else ():
        with contextlib.suppress(ValueError):
            found[name] = np.array([row[name] or "nan" for row in rows], float)
    return dict(found) if rows else found  # Before the first row, every column is empty.


def _read_config(folder: RunFolder, trusted: Collection[str]) -> RunConfig:
    """Reads a run's config, and makes sure that any refusal names its file."""
    try:
        return folder.read_config(trusted)
    except UserError as error:
        if str(folder.path) in str(error):
            raise
        raise UserError(f"{folder.config_file} is not a config that we can run: {error}") from error


def _read_checked(file: Path, max_bytes: int, parse: Callable[[Path], T]) -> T | None:
    """Parses a file, or returns None if it is absent. Refuses one that is damaged or too large."""
    if not file.is_file():
        return None
    if file.stat().st_size > max_bytes:
        raise UserError(f"{file} is over {max_bytes >> 20} MiB: it is not a run's.")
    try:
        return parse(file)
    except (
        *(ValueError, LookupError, TypeError, OverflowError, RecursionError),
        *(csv.Error, UserError),
    ) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)[:200]
        raise UserError(f"{file} is damaged ({cause}). Restore or delete it.") from error


def _parse_games(file: Path) -> Curve:
    """Reads episodes.csv, and checks that its numbers are in range."""
    games = Curve.read(file)
    if not (np.abs([games.frames, games.scores]) < MAX_NUMBER).all():
        raise ValueError("a number is out of range")
    return games


def _count_cut(row: dict[str, Any], column: str) -> int | None:
    """Returns a row's count of cut games, if it has one. A spreadsheet may write TRUE for 1."""
    text = str(row.get(column, "")).lower().replace("true", "1").replace("false", "0")
    return int(float(text)) if re.fullmatch(r"\d{1,15}(\.0*)?", text) else None


def _parse_evaluations(file: Path) -> dict[int, Sample]:
    """Returns the rows of evaluations.csv in which a game finished."""
    rows = [row for row in csv_files.rows(file) if row["mean"] != ""]
    found = {_bounded_count(row["frames"]): _parse_sample(row) for row in rows}
    return dict(sorted(found.items()))


def _parse_score(file: Path, config: RunConfig) -> SavedScore:
    """Reads score.json, and checks that it is of the run's game."""
    stored = json.loads(file.read_bytes())
    if stored["game"] != (config.game or config.env):
        raise ValueError("it is for another game than the run")
    if stored["weights"] not in get_args(Weights):
        raise ValueError("its weights are neither best nor latest")
    return SavedScore(
        sample=_parse_sample(stored),
        weights=stored["weights"],
        weights_frames=_bounded_count(stored["frames"]),
        trained_frames=_bounded_count(stored["trained_frames"]),
        epsilon=_bounded_float(stored["epsilon"]),
        # Any setting that the file lacks was the run's own.
        protocol=dataclasses.replace(config.protocol, **stored["settings"]),
    )


def _parse_sample(row: dict[str, Any]) -> Sample:
    """Reads the summary of games from a row of evaluations.csv, or from score.json."""
    std = None if row["std"] in (None, "") else abs(_bounded_float(row["std"]))
    mean, episodes = _bounded_float(row["mean"]), _bounded_count(row["episodes"])
    return Sample(mean, std, episodes, _count_cut(row, "episodes_cut"))


def _bounded_float(value: Any) -> float:
    """Returns a value as a float, and raises ValueError if it is huge or no number."""
    if not abs(number := float(value)) < MAX_NUMBER:
        raise ValueError(f"{number} is out of range")
    return number


def _bounded_count(value: Any) -> int:
    """Returns a value as an integer, and raises ValueError if it is huge or negative."""
    if (number := _bounded_float(value)) < 0:
        raise ValueError(f"{number} is out of range")
    return int(number)


def _round_up_to_goal(frames: int, game_ends: np.ndarray, config: RunConfig) -> int:
    """Returns the goal if the logs end within a game of it, since a game under way has no row."""
    goal = config.goal_frames
    longest_game = int(np.diff(game_ends).max(initial=0))
    return goal if 0 < goal - frames <= longest_game else frames
