"""Progress on standard error: a bar on a terminal, plain lines anywhere else."""

import collections
import statistics
import sys
import time
from collections.abc import Iterable

import rich.console
import rich.progress

from testbed.config import RunConfig
from testbed.envs.environment import GameResult
from testbed.runs.history import RECENT_GAMES
from testbed.runs.pace import Pace
from testbed.support import messages
from testbed.support.messages import say

_SECONDS_PER_LINE = 30
_RATE_SECONDS = (10, 60)  # A rate is measured over at least and at most so long.


class _Bar:
    """A bar with a line of text on a terminal, and elsewhere that line twice a minute."""

    def __init__(self, completed: int, total: int) -> None:
        self._said_at = time.monotonic()
        self._bar = rich.progress.Progress(
            rich.progress.BarColumn(bar_width=None),
            rich.progress.TextColumn("{task.description}", markup=False),
            console=rich.console.Console(stderr=True),
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            disable=not sys.stderr.isatty(),
        )
        self._task = self._bar.add_task("", total=total, completed=completed)
        if not self._bar.disable:
            self._bar.start()

    def show(self, completed: int, line: str) -> None:
        """Draws the bar, or prints the line if one is due."""
        if not self._bar.disable:
            self._bar.update(self._task, completed=completed, description=line, refresh=True)
        elif (now := time.monotonic()) - self._said_at >= _SECONDS_PER_LINE:
            self._said_at = now
            say(line)

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()


class StepBar(_Bar):
    """The display of how many of a task's steps have been played, and of the time left."""

    def __init__(self, title: str, total_steps: int) -> None:
        super().__init__(0, total_steps)
        self._title, self._total_steps, self._began = title, total_steps, time.monotonic()

    def update(self, steps: int) -> None:
        """Shows the progress after these steps."""
        if steps:
            left = messages.duration(
                (time.monotonic() - self._began) * (self._total_steps / steps - 1)
            )
            self.show(steps, f"{self._title}: {steps:,}/{self._total_steps:,} steps  {left} left")


class Progress:
    """The display of a run's frames, speed, recent score and time left."""

    def __init__(
        self, config: RunConfig, frames: int, recent_scores: Iterable[float], pace: Pace
    ) -> None:
        self.recent_scores = collections.deque(recent_scores, maxlen=RECENT_GAMES)
        self.pace, self.is_learning = pace, False
        self._config, self._has_forecast = config, False
        self._marks: collections.deque[tuple[float, int]] = collections.deque()  # Time and frames.
        self._shown_at = time.monotonic()
        self._forecast(frames)
        self._bar = _Bar(frames, config.goal_frames)

    def update(self, frames: int, evaluating: bool = False) -> None:
        """Shows the progress at these frames, at most once a second."""
        if (now := time.monotonic()) - self._shown_at < 1:
            return
        self._shown_at = now
        if evaluating or not self.is_learning:  # Neither says anything of the rate to come.
            self._marks.clear()
        else:
            self._measure(now, frames)
            self._forecast(frames)
        self._bar.show(frames, self._line(frames, evaluating))

    def close(self) -> None:
        self._bar.close()

    def _measure(self, now: float, frames: int) -> None:
        """Updates the frames per second, from up to the last minute of learning."""
        self._marks.append((now, frames))
        while len(self._marks) > 2 and now - self._marks[0][0] > _RATE_SECONDS[1]:
            self._marks.popleft()
        then, frames_then = self._marks[0]
        if now - then >= _RATE_SECONDS[0]:
            self.pace.frames_per_second = (frames - frames_then) / (now - then)

    def _forecast(self, frames: int) -> None:
        """Prints once how long the run will take, as soon as its speed is known."""
        if not self._has_forecast and (seconds := self.pace.seconds_left(frames, self._config)):
            self._has_forecast = True
            say(
                f"On this machine, reaching {messages.frames(self._config.goal_frames)} frames "
                f"will take about {messages.duration(seconds)}."
            )

    def _line(self, frames: int, evaluating: bool) -> str:
        """Returns the text of the progress line."""
        scores, rate = self.recent_scores, self.pace.frames_per_second
        parts = [f"{frames:,}/{self._config.goal_frames:,} frames"]
        if evaluating or not self.is_learning:
            parts.append("evaluating" if evaluating else "warming up")
        elif rate:
            parts.append(f"{rate:,.0f} frames/s")
        parts.append(f"score {statistics.fmean(scores):.1f}" if scores else "no score yet")
        if (seconds := self.pace.seconds_left(frames, self._config)) is not None:
            parts.append(f"{messages.duration(seconds)} left")
        return "  ".join(parts)


class GameTally:
    """A running count and mean of a long evaluation's games, printed twice a minute."""

    def __init__(self, goal_games: int) -> None:
        self._goal = f"/{goal_games:,}" if goal_games else ""  # Or the evaluation counts steps.
        self._games, self._total_score, self._cut_games = 0, 0.0, 0
        self._next_line = time.monotonic() + _SECONDS_PER_LINE

    def add(self, result: GameResult) -> None:
        """Counts a finished game, and prints the tally if a line is due."""
        self._games += 1
        self._total_score += result.score
        self._cut_games += result.cut
        if (now := time.monotonic()) >= self._next_line:
            self._next_line = now + _SECONDS_PER_LINE
            say(
                f"{self._games:,}{self._goal} games  score {self._total_score / self._games:.1f}  "
                f"{self._cut_games:,} cut by a time limit"
            )
