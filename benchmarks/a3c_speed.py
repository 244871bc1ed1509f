"""Steady-state training on Pong: preset `ff` beside PFRL's A3C, and how well its threads scale."""

import subprocess
import sys
import tempfile
from pathlib import Path

import turns
import tyro

_SAMPLES_PER_SECOND, _SAMPLED_SECONDS = 100, 20


def main(peer_python: Path, rounds: int = 7, steps: int = 4_000) -> None:
    """Prints each trainer's rate, the gain from a second worker, and the GIL's share of a worker.

    Args:
        peer_python: A Python that has benchmarks/requirements.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn, summed over the workers.
    """
    ours = [sys.executable, turns.HERE / "our_a3c.py", steps]
    commands: dict[str, list[object]] = {
        "PFRL, a process per core": [peer_python, turns.HERE / "pfrl_a3c.py"],
        "`ff`, 16 workers": [*ours, "ff", "tuned", 16],
        "`ff`, 2 workers": [*ours, "ff", "tuned", 2],
        "`ff`, 1 worker": [*ours, "ff", "tuned", 1],
    }
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps)
        two, one = trainers[2:4]
        print("\n2 workers over 1: {:.2f} ({:.2f} to {:.2f})".format(*turns.ratio(two, one)))
        share = _gil_share(one, steps)
        print(f"A worker holds the GIL {share:.1%} of the time: at most {1 / share:.1f} cores")
    commands = {
        "`lstm`, `--kernels stock`": [*ours, "lstm", "stock", 16],
        "`lstm`": [*ours, "lstm", "tuned", 16],
    }
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps)


def _gil_share(trainer: turns.Trainer, steps: int) -> float:
    """The share of py-spy's samples in which the trainer, which has one worker, holds the GIL."""
    with tempfile.NamedTemporaryFile("r") as stacks:
        command = [
            *(Path(sys.executable).with_name("py-spy"), "record", "--gil", "--idle"),
            *("--pid", trainer.process.pid, "--format", "raw", "--output", stacks.name),
            *("--rate", _SAMPLES_PER_SECOND, "--duration", _SAMPLED_SECONDS),
        ]
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL) as spy:
            while spy.poll() is None:
                trainer.start_turn(steps)
                trainer.answer()
        if spy.returncode:
            sys.exit("error: py-spy failed. It needs the right to trace a process: try as root.")
        samples = sum(int(line.rsplit(maxsplit=1)[1]) for line in stacks)
    return samples / (_SAMPLES_PER_SECOND * _SAMPLED_SECONDS)


if __name__ == "__main__":
    tyro.cli(main)
