"""Runs one of our training loops, with PFRL's agent following it."""

import contextlib
import dataclasses
import importlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import scale
import torch
from a3c_follower import A3CFollower
from figures import Figures
from follower import Follower
from replay_follower import ReplayFollower
from tape import Tape, recording

from testbed.config import RunConfig
from testbed.protocols import FRAMES_PER_STEP
from testbed.runs.run import Run

PAPERS = {
    **dict.fromkeys(["nature", "double"], "dqn_nature"),
    **dict.fromkeys(["c51", "rainbow"], "rainbow"),
    **dict.fromkeys(["ff", "lstm"], "a3c"),
}
_SCHEDULE = ("warmup_steps", "replay_capacity", "target_update_steps", "epsilon_decay_steps")


def shrunk(preset: str, updates: int) -> Any:
    """Returns the preset with a budget for this many updates, and its schedule shrunk to fit."""
    config = importlib.import_module(f"{PAPERS[preset]}.config").PRESETS[preset]
    changes: dict[str, Any]
    if PAPERS[preset] == "a3c":
        changes, steps = {"workers": 1}, 5 * updates
    else:
        changes = {name: getattr(config, name) // scale.SCHEDULE_DIVISOR for name in _SCHEDULE}
        steps = changes["warmup_steps"] + 4 * updates
    if preset == "rainbow":
        changes["priority_loss"] = "cross-entropy"  # PFRL has no priority by the KL divergence.
    if divisor := scale.CLIPPING_DIVISORS.get(PAPERS[preset]):
        changes["max_gradient_norm"] = config.max_gradient_norm / divisor
    protocol = dataclasses.replace(config.protocol, max_episode_steps=scale.TIME_LIMIT_STEPS)
    return dataclasses.replace(
        config, game=scale.GAME, frames=steps * FRAMES_PER_STEP, protocol=protocol, **changes
    ).resolved()


def compare(config: Any, updates: int, figures: Figures) -> None:
    """Trains both sides for this many updates, or until a `Disagreement`."""
    torch.set_flush_denormal(True)  # As TensorFlow does. Dead units' running means decay to these.
    paper = PAPERS[config.preset]
    kind = A3CFollower if paper == "a3c" else ReplayFollower

    @contextlib.contextmanager
    def start_run(agent: Any, **_: Any) -> Iterator[Run]:
        follower = kind(config.preset, config.frames // FRAMES_PER_STEP, agent, tape, figures)
        with follower.patches:
            follower.start()
            yield _FollowedRun(config, follower, tape, lambda: figures.counts["Updates"] >= updates)

    with recording() as tape:
        importlib.import_module(f"{paper}.loop").train(config, start_run)


class _FollowedRun(Run):
    """A run that, instead of writing files and evaluating, lets PFRL catch up after each step."""

    def __init__(
        self, config: RunConfig, follower: Follower, tape: Tape, is_done: Callable[[], bool]
    ) -> None:
        super().__init__(dataclasses.replace(config, frames=2**62))  # `is_done` alone ends it.
        self._follower, self._tape, self._is_done = follower, tape, is_done

    def must_stop(self) -> bool:
        return self._is_done()

    def between_steps(self) -> None:
        if self.steps_played:
            self._follower.follow()

    def repeat_in_threads(self, jobs: Sequence[Callable[[], None]]) -> None:
        """Calls the single worker on this thread, so that PFRL can follow each rollout."""
        (job,) = jobs
        while not self.must_stop():
            job()
            self.between_steps()

    def on_update(self, scalars: dict[str, float]) -> None:
        self._tape["log"].append(scalars)
