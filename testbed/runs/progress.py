"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import collections
import statistics
import sys
import time
from collections.abc import Iterable
from typing import TYPE_CHECKING

import rich.console
import rich.progress

if TYPE_CHECKING:
    from testbed.envs.environment import GameResult

RECENT_GAMES = 100
_SECONDS_PER_LINE = 30
_RATE_SECONDS = 60  # Warm-up is several times faster than learning, so the rate looks back no more.


class Progress:
    def __init__(self, frames: int, goal_frames: int, recent_scores: Iterable[float]) -> None:
        self.recent_scores = collections.deque(recent_scores, maxlen=RECENT_GAMES)
        self._goal_frames = goal_frames
        self._marks = collections.deque([(time.monotonic(), frames)])  # About one a second.
        self._next_line = time.monotonic() + _SECONDS_PER_LINE
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=rich.console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=goal_frames, completed=frames)
        if not self._bar.disable:
            self._bar.start()

    def update(self, frames: int, evaluating: bool = False) -> None:
        now = time.monotonic()
        if now - self._marks[-1][0] < 1:
            return
        if evaluating:
            self._marks.clear()  # Or the pause would drag the rate down afterwards.
        self._marks.append((now, frames))
        while len(self._marks) > 2 and now - self._marks[0][0] > _RATE_SECONDS:
            self._marks.popleft()

        line = self._line(frames, evaluating)
        if not self._bar.disable:
            self._bar.update(self._task, completed=frames, description=line, refresh=True)
        elif now >= self._next_line:
            self._next_line = now + _SECONDS_PER_LINE
            say(line)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _line(self, frames: int, evaluating: bool) -> str:
        done = f"{frames:,}/{self._goal_frames:,} frames"
        score = (
            f"score {statistics.fmean(self.recent_scores):.1f}"
            if self.recent_scores
            else "no score yet"
        )
        (then, frames_then), (now, _) = self._marks[0], self._marks[-1]
        if evaluating or frames == frames_then:
            return f"{done}  {score}  evaluating"
        rate = (frames - frames_then) / (now - then)
        hours, minutes = divmod(round(max(self._goal_frames - frames, 0) / rate / 60), 60)
        return f"{done}  {rate:,.0f} frames/s  {score}  {hours}h{minutes:02}m left"


class GameTally:
    """Lines for a long evaluation. An agent that stalls plays games out to their time limit."""

    def __init__(self, goal_games: int) -> None:
        """`goal_games` is 0 if the evaluation counts steps."""
        self._goal = f"/{goal_games:,}" if goal_games else ""
        self._games, self._total_score, self._cut_games = 0, 0.0, 0
        self._next_line = time.monotonic() + _SECONDS_PER_LINE

    def add(self, result: "GameResult") -> None:
        self._games += 1
        self._total_score += result.score
        self._cut_games += result.cut
        if (now := time.monotonic()) >= self._next_line:
            self._next_line = now + _SECONDS_PER_LINE
            say(
                f"{self._games:,}{self._goal} games  score {self._total_score / self._games:.1f}  "
                f"{self._cut_games:,} cut by a time limit"
            )


def say(message: str) -> None:
    # One write, so that lines from a sweep's threads cannot run into each other.
    print(f"{message}\n", end="", file=sys.stderr, flush=True)
