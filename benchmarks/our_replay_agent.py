"""A preset of DQN or Rainbow on Pong, through its real `train`, as a trainer for turns.py."""

import dataclasses
import importlib
import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from typing import Any
from unittest import mock

from testbed import cli
from testbed.runs.run import Run


def main(
    package: str, preset: str, kernels: str, capacity: int, warmup_steps: int, settling_steps: int
) -> None:
    run_steps = Run.steps

    def steps_on_request(*arguments: Any, **parts: Any) -> Iterator[int]:
        steps = run_steps(*arguments, **parts)
        yield from itertools.islice(steps, warmup_steps + settling_steps)
        print("ready", flush=True)
        for count in sys.stdin:
            start = time.perf_counter()
            yield from itertools.islice(steps, int(count))
            print(time.perf_counter() - start, flush=True)

    with tempfile.TemporaryDirectory() as folder, mock.patch.object(Run, "steps", steps_on_request):
        # Epsilon falls at once to its final value, as for nearly all of a full run.
        config = dataclasses.replace(
            importlib.import_module(f"{package}.config").PRESETS[preset],
            run_dir=folder,
            kernels=kernels,
            replay_capacity=capacity,
            warmup_steps=warmup_steps,
            epsilon_decay_steps=1,
        )
        importlib.import_module(f"{package}.train").train(config)


if __name__ == "__main__":
    with cli.command():
        main(sys.argv[1], sys.argv[2], sys.argv[3], *map(int, sys.argv[4:]))
