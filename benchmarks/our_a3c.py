"""Trains an A3C preset through its real `train`, in the turns that turns.py hands out."""

import dataclasses
import sys
import tempfile
import time
from typing import Any
from unittest import mock

from a3c.config import FF, PRESETS
from a3c.train import train
from testbed import cli
from testbed.support.startup import load_tensorflow


def main(steps_per_turn: int, preset: str, kernels: Any, game: str, workers: int) -> None:
    """Trains for one turn at each line of input, and prints the seconds that the turn took.

    An empty `game` stands for the preset's own, such as CartPole.
    """
    load_tensorflow()
    turn_start: tuple[float, int] | None = None

    def wait_for_a_turn(run: Any) -> None:
        """Stands in for the checkpoint, for which the workers rest after each turn's steps."""
        nonlocal turn_start
        if not run.frames:
            return
        if turn_start is None:
            print("ready", flush=True)
        else:
            # The workers finish their rollouts, and so play a few steps more or fewer than asked.
            seconds, frames = time.perf_counter() - turn_start[0], run.frames - turn_start[1]
            print(seconds * period / frames, flush=True)
        if not sys.stdin.readline():
            sys.exit()
        turn_start = time.perf_counter(), run.frames

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("testbed.runs.recorded_run.RecordedRun.checkpoint_if_due", wait_for_a_turn),
    ):
        config = dataclasses.replace(
            PRESETS[preset],
            game=game or None,
            run_dir=folder,
            kernels=kernels,
            workers=workers,
            frames=FF.frames,
            eval_every_frames=0,
        ).resolved()
        period = steps_per_turn * config.frames_per_step
        train(dataclasses.replace(config, checkpoint_every_frames=period))


if __name__ == "__main__":
    with cli.command():
        main(int(sys.argv[1]), sys.argv[2], sys.argv[3], sys.argv[4], int(sys.argv[5]))
