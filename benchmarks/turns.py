"""Times trainers against each other.

A machine's speed drifts, so the trainers stay alive and take short turns, and each round gives a
ratio. A trainer is a process that warms up, prints "ready", and then answers each line holding a
number of steps with the seconds that they took.
"""

import contextlib
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from testbed.protocols import FRAMES_PER_STEP

HERE = Path(__file__).parent


class Trainer:
    """A process that trains for a turn of steps when asked, and the rates measured so far."""

    def __init__(self, name: str, process: subprocess.Popen[str], log: IO[str]) -> None:
        self.name, self.process, self._log = name, process, log
        self.rates: list[float] = []  # In frames per second.

    def start_turn(self, steps: int) -> None:
        print(steps, file=self.process.stdin, flush=True)

    def answer(self) -> str:
        """Returns the trainer's next line, or exits with its messages if it has stopped."""
        line = self.process.stdout.readline() if self.process.stdout else ""
        if not line:
            self.process.wait()
            self._log.seek(0)
            sys.exit(f"{self._log.read()}error: {self.name} stopped. Its messages are above.")
        return line


@contextlib.contextmanager
def started(commands: dict[str, list[object]]) -> Iterator[list[Trainer]]:
    """Starts a trainer for each command, and yields them once all are ready."""
    with contextlib.ExitStack() as stack:
        trainers = []
        for name, command in commands.items():
            pipe, log = subprocess.PIPE, stack.enter_context(tempfile.TemporaryFile("w+"))
            words = list(map(str, command))
            process = subprocess.Popen(words, stdin=pipe, stdout=pipe, stderr=log, text=True)
            trainers.append(Trainer(name, stack.enter_context(process), log))
        for trainer in trainers:
            trainer.answer()
        yield trainers


def race(
    trainers: list[Trainer],
    rounds: int,
    steps: int,
    references: int = 1,
    frames_per_step: int = FRAMES_PER_STEP,
) -> Trainer:
    """Times the trainers in turns, and returns the fastest of the first `references`.

    It prints each trainer's median rate, and its ratio to that one.
    """
    for _ in range(rounds):
        for trainer in trainers:
            trainer.start_turn(steps)
            trainer.rates.append(frames_per_step * steps / float(trainer.answer()))

    reference = max(trainers[:references], key=lambda trainer: statistics.median(trainer.rates))
    print("\n| Trainer | Frames/s | Ratio | Range of the ratio |\n|---|---|---|---|")
    for trainer in trainers:
        rate, (median, least, most) = statistics.median(trainer.rates), ratio(trainer, reference)
        spread = "" if trainer is reference else f"{least:.2f} to {most:.2f}"
        print(f"| {trainer.name} | {rate:,.0f} | {median:.2f} | {spread} |", flush=True)
    return reference


def ratio(trainer: Trainer, other: Trainer) -> tuple[float, float, float]:
    """Returns the median, least and greatest ratio of the two trainers' rates, over the rounds."""
    ratios = [own / others for own, others in zip(trainer.rates, other.rates, strict=True)]
    return statistics.median(ratios), min(ratios), max(ratios)
