"""How long a run will take on this machine.

A warm-up plays several times faster than learning does, so it is no guide. Instead, the paper's own
loop is rehearsed for a few seconds, with a short warm-up and nothing stored.
"""

import contextlib
import dataclasses
import time
from collections.abc import Callable, Iterator, Sequence

from testbed import papers, trials
from testbed.config import RunConfig
from testbed.support import threads

_LEAST_FRAMES = 1_000_000  # A shorter run is not worth the wait.
_LEARNING_SECONDS, _EVALUATING_SECONDS = 3.0, 0.5
_SLOW_UPDATES = 5  # The first ones prepare the graph.
_MOST_WARMUP_STEPS = 5_000


@dataclasses.dataclass
class Pace:
    frames_per_second: float | None = None  # While it learns.
    seconds_per_evaluation: float = 0.0

    def seconds_left(self, frames: int, config: RunConfig) -> float | None:
        if not self.frames_per_second:
            return None
        goal, period = max(config.goal_frames, frames), config.eval_every_frames
        evaluations = period and goal // period - frames // period
        return (goal - frames) / self.frames_per_second + evaluations * self.seconds_per_evaluation


def expected(config: RunConfig, saved_frames: int) -> Pace:
    """Without a warm-up, the run's own first seconds tell as much. A user's --env is left alone."""
    is_long = config.goal_frames - saved_frames >= _LEAST_FRAMES
    if not (is_long and config.game and config.past_warmup() != config):
        return Pace()
    rehearsal = rehearse(config)
    return rehearsal.pace if rehearsal.updates else Pace()


def rehearse(config: RunConfig) -> "Rehearsal":
    rehearsal = Rehearsal(config)
    papers.of(config).train(config.past_warmup(), rehearsal.start)
    return rehearsal


class Rehearsal:
    """Stands in for a `Run`, and times the loop that it is given to."""

    def __init__(self, config: RunConfig) -> None:
        self.config, self.pace = config, Pace()
        self.steps_played = self.updates = self.agent_bytes = 0

    @property
    def frames(self) -> int:
        return self.steps_played * self.config.frames_per_step

    @contextlib.contextmanager
    def start(self, agent: papers.Playable, **_: object) -> Iterator["Rehearsal"]:
        yield self
        self.agent_bytes = sum(values.nbytes for values in agent.save().values())
        config, trial = self.config, trials.Trial.periodic(self.config.protocol)
        if config.eval_every_frames and not trial.episodes:  # Games may be of any length.
            with trials.open_environment(config, trial, "rehearsal") as environment:
                steps = trials.play_steps(agent, environment, config, trial, "rehearsal", [])
                next(steps)
                start, count = time.monotonic(), 1
                while time.monotonic() < start + _EVALUATING_SECONDS and count < trial.steps:
                    next(steps)
                    count += 1
                self.pace.seconds_per_evaluation = (time.monotonic() - start) * trial.steps / count

    def steps(self) -> Iterator[int]:
        while self.updates < _SLOW_UPDATES and self.steps_played < _MOST_WARMUP_STEPS:
            yield self.steps_played + 1
        start, first = time.monotonic(), self.frames
        while (seconds := time.monotonic() - start) < _LEARNING_SECONDS:
            yield self.steps_played + 1
        self.pace.frames_per_second = (self.frames - first) / seconds

    def repeat_in_threads(self, jobs: Sequence[Callable[[], None]]) -> None:
        def repeat(job: Callable[[], None]) -> Iterator[None]:
            for _ in self.steps():
                job()
                yield

        with threads.without_nested_pools():
            threads.side_by_side([repeat(job) for job in jobs], meanwhile=lambda: None)

    def claim_steps(self, count: int) -> int:
        return count

    def record(self, _: object) -> None:
        self.steps_played += 1

    def record_steps(self, count: int, *_: object) -> int:
        self.steps_played += count
        return self.steps_played

    def log(self, **_: float) -> None:
        self.updates += 1
