"""Steady-state training on Pong: preset `nature` beside Stable-Baselines3's DQN. `make benchmark`.

A machine's speed drifts, so the trainers stay alive and take short turns, and each round gives a
ratio. A trainer warms up, prints "ready", and then answers each line holding a number of steps
with the seconds that they took.
"""

import contextlib
import statistics
import subprocess
import sys
from pathlib import Path

import tyro

from testbed.protocols import FRAMES_PER_STEP

HERE = Path(__file__).parent
PEER = "Stable-Baselines3"

# The replay's capacity; the warm-up; and the steps of learning before the clock starts. The warm-up
# covers several games, so that a batch is as varied as in a real run: that affects our kernels.
SETTINGS_STEPS = ["20000", "5000", "200"]


def main(peer_python: Path, rounds: int = 7, steps: int = 400) -> None:
    """Prints the median rate of each trainer, and its ratio to the peer's.

    Args:
        peer_python: A Python that has benchmarks/requirements.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn.
    """
    ours = [sys.executable, str(HERE / "our_dqn.py")]
    commands = {
        PEER: [str(peer_python), str(HERE / "sb3_dqn.py")],
        "`nature`, tuned kernels": [*ours, "tuned"],
        "`nature`, `--kernels stock`": [*ours, "stock"],
    }
    rates: dict[str, list[float]] = {name: [] for name in commands}
    with contextlib.ExitStack() as stack:
        trainers = {
            name: stack.enter_context(_start(command)) for name, command in commands.items()
        }
        for name, trainer in trainers.items():
            _answer(name, trainer)
        for _ in range(rounds):
            for name, trainer in trainers.items():
                print(steps, file=trainer.stdin, flush=True)
                rates[name].append(FRAMES_PER_STEP * steps / float(_answer(name, trainer)))

    print("| Trainer | Frames/s | Ratio to the peer | Range of the ratio |\n|---|---|---|---|")
    for name, own in rates.items():
        ratios = [rate / peer for rate, peer in zip(own, rates[PEER], strict=True)]
        print(
            f"| {name} | {statistics.median(own):.0f} | {statistics.median(ratios):.2f} "
            f"| {min(ratios):.2f} to {max(ratios):.2f} |"
        )


def _start(command: list[str]) -> subprocess.Popen[str]:
    pipe = subprocess.PIPE
    return subprocess.Popen([*command, *SETTINGS_STEPS], stdin=pipe, stdout=pipe, text=True)


def _answer(name: str, trainer: subprocess.Popen[str]) -> str:
    line = trainer.stdout.readline() if trainer.stdout else ""
    return line or sys.exit(f"error: {name} stopped. Its message is above.")


if __name__ == "__main__":
    tyro.cli(main)
