"""Runs a preset of DQN or Rainbow, through its real `train`, as a trainer for turns.py."""

import functools
import itertools
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from typing import Any
from unittest import mock

import numpy as np
import tyro

from testbed import cli, fields, papers, training
from testbed.envs.environment import Environment
from testbed.replay.memory import ReplayMemory
from testbed.support.startup import load_tensorflow

PLAYED_STEPS = 5_000
_MOST_FRAMES = 900_000  # So short a run is not rehearsed first.


def fill(replay: ReplayMemory, environment: Environment, steps: int, played_steps: int) -> None:
    """Stores a stretch of random play over and over, since playing a million steps takes long.

    No frame compresses against a repeat of itself: its key frame is at most 63 steps before it.
    """
    actions = np.random.default_rng(0).integers(environment.spec.num_actions, size=played_steps)
    repeated = itertools.cycle(map(environment.step, actions.tolist()))
    for transition in itertools.islice(repeated, steps):
        replay.add(transition)


def train(package: str, preset: str, steps: Callable[..., Iterator[int]], **settings: Any) -> None:
    """Runs the package's real loop, in a temporary folder, over the numbers that `steps` yields.

    That is given the run's own numbers, and the run's parts by name. Nothing is saved at the end.
    """
    from testbed.runs.recorded_run import RecordedRun  # It imports TensorFlow.

    class DrivenRun(RecordedRun):
        def steps(self) -> Iterator[int]:
            return steps(super().steps(), **self._parts)

        def checkpoint(self, *, again: bool = False) -> None:
            pass

    with tempfile.TemporaryDirectory() as folder:
        config = papers.named(package).presets[preset]
        config = fields.replace(
            config,
            run_dir=folder,
            frames=max(config.frames, _MOST_FRAMES),
            eval_every_frames=0,
            epsilon_decay_steps=1,  # Epsilon has its final value for nearly all of a full run.
            stop_at_frames=_MOST_FRAMES,
            **settings,
        )
        training.train(config, DrivenRun)


def main(
    package: str,
    preset: str,
    kernels: str,
    game: str,
    capacity: int,
    warmup_steps: int,
    settling_steps: int,
    /,
    *,
    full: bool = False,
    instruction_set: str = "",
) -> None:
    """Times as many steps as each line of input asks for. `full` fills the replay first.

    An empty `game` stands for the preset's own, such as CartPole.
    """
    load_tensorflow()
    import custom_ops

    def steps_on_request(steps: Iterator[int], **parts: Any) -> Iterator[int]:
        if full:
            fill(parts["replay"], parts["environment"], capacity, PLAYED_STEPS)
        yield from itertools.islice(steps, warmup_steps + settling_steps)
        print("ready", flush=True)
        for count in sys.stdin:
            # An update that starts early must neither be free nor run into the next one's turn.
            yield from itertools.islice(steps, 8)
            start = time.perf_counter()
            yield from itertools.islice(steps, int(count))
            seconds = time.perf_counter() - start
            time.sleep(0.2)
            print(seconds, flush=True)

    use_kernels = functools.partial(custom_ops.use_kernels, instruction_set=instruction_set)
    settings = {"kernels": kernels, "replay_capacity": capacity, "warmup_steps": warmup_steps}
    with mock.patch.object(custom_ops, "use_kernels", use_kernels):
        train(package, preset, steps_on_request, game=game or None, **settings)


if __name__ == "__main__":
    with cli.command():
        tyro.cli(main)
