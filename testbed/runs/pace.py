"""How long a run will take on this machine.

A warm-up plays several times faster than learning does, so it is no guide. Instead, the paper's own
loop is rehearsed for a few seconds, with a short warm-up and nothing stored.
"""

import contextlib
import dataclasses
import time
import typing
from collections.abc import Iterator

from testbed import fields, papers, trials
from testbed.config import RunConfig
from testbed.runs import lineage
from testbed.runs.run import Run, Stateful

if typing.TYPE_CHECKING:
    from testbed.agents import GraphAgent

_LEAST_FRAMES = 1_000_000  # A shorter run is not worth the wait.
_LEARNING_SECONDS, _EVALUATING_SECONDS = 3.0, 0.5
_SLOW_UPDATES = 5  # The first ones prepare the graph.
_MOST_WARMUP_STEPS = 5_000


@dataclasses.dataclass
class Pace:
    """A run's speed on this machine, in training and in evaluation."""

    frames_per_second: float | None = None  # While it learns.
    seconds_per_evaluation: float = 0.0

    def seconds_left(self, frames: int, config: RunConfig) -> float | None:
        """Returns the time from these frames to the run's goal, or None if its speed is unknown."""
        if not self.frames_per_second:
            return None
        goal, period = max(config.goal_frames, frames), config.eval_every_frames
        evaluations = period and goal // period - frames // period
        return (goal - frames) / self.frames_per_second + evaluations * self.seconds_per_evaluation


def expected(config: RunConfig, saved_frames: int) -> Pace:
    """Returns the speed of a long Atari run that has a warm-up, by rehearsing it, or else no speed.

    Any other run measures its own first seconds. So does one of edited or copied code, whose
    `train` may do things that must not happen twice.
    """
    is_long = config.goal_frames - saved_frames >= _LEAST_FRAMES
    has_warmup = config.game and config.past_warmup() != config
    if not (is_long and has_warmup) or lineage.present_code(config)["paper"]:
        return Pace()
    rehearsal = rehearse(config)
    if not rehearsal.updates:
        return Pace()
    if saved_frames:
        # A resumed run times its own learning. The rehearsal's new agent and small memory are
        # faster: for DQN on Breakout after 16M frames, they forecast 89 minutes of a true 131.
        return Pace(seconds_per_evaluation=rehearsal.pace.seconds_per_evaluation)
    return rehearsal.pace


def rehearse(config: RunConfig) -> "Rehearsal":
    """Runs the paper's loop for a few seconds, with a short warm-up, and returns its timings."""
    rehearsal = Rehearsal(config)
    papers.of(config).train(config.past_warmup(), rehearsal.start)
    return rehearsal


class Rehearsal(Run):
    """A run that stores nothing, and stops once it has timed the loop that it is given to."""

    def __init__(self, config: RunConfig) -> None:
        endless = {"frames": 2**62, "eval_every_frames": 0, "checkpoint_every_frames": 0}
        super().__init__(fields.replace(config, stop_at_frames=None, **endless))
        self.pace, self.updates, self.agent_bytes = Pace(), 0, 0
        self._evaluates = bool(config.eval_every_frames)
        self._timed_from: tuple[float, int] | None = None  # A time, and the frames by then.

    @contextlib.contextmanager
    def start(self, agent: "GraphAgent", /, **_: Stateful) -> Iterator[Run]:
        """Gives the loop this run, and afterwards measures the agent's size and its evaluation."""
        yield self
        self.agent_bytes = sum(values.nbytes for values in agent.save().values())
        config, trial = self.config, trials.Trial.periodic(self.config.protocol)
        if self._evaluates and not trial.episodes:  # Games may be of any length.
            with trials.open_environment(config, trial, "rehearsal") as environment:
                board = trials.Scoreboard(trial)
                steps = trials.play_games(agent, environment, config, "rehearsal", board)
                next(steps)
                start, count = time.monotonic(), 1
                while time.monotonic() < start + _EVALUATING_SECONDS and count < trial.steps:
                    next(steps)
                    count += 1
                seconds = (time.monotonic() - start) * trial.steps / count
            self.pace.seconds_per_evaluation = seconds / trials.thread_count(agent, config)

    def must_stop(self) -> bool:
        """Starts the clock after the first updates, and returns whether it has run long enough."""
        is_warming_up = self.updates < _SLOW_UPDATES and self.steps_played < _MOST_WARMUP_STEPS
        if not is_warming_up and self.pace.frames_per_second is None:
            self._timed_from = start, frames = self._timed_from or (time.monotonic(), self.frames)
            if (seconds := time.monotonic() - start) >= _LEARNING_SECONDS:
                self.pace.frames_per_second = (self.frames - frames) / seconds
        return self.pace.frames_per_second is not None

    def on_update(self, scalars: dict[str, float]) -> None:
        self.updates += 1
