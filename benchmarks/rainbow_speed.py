"""Steady-state training on Pong: preset `dopamine` beside Dopamine's two compact Rainbow agents."""

import sys
from pathlib import Path

import turns
import tyro

# The replay's capacity; the warm-up; and the steps of learning before the clock starts.
SETTINGS_STEPS = [20_000, 5_000, 100]


def main(peer_python: Path, rounds: int = 7, steps: int = 200) -> None:
    """Prints the median rate of each trainer, and ours as a multiple of each peer's.

    Args:
        peer_python: A Python that has benchmarks/requirements-dopamine.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn.
    """
    peer = [peer_python, turns.HERE / "dopamine_rainbow.py"]
    ours = [sys.executable, turns.HERE / "our_replay_agent.py", "rainbow", "dopamine"]
    commands: dict[str, list[object]] = {
        "Dopamine, TensorFlow": [*peer, "tf", *SETTINGS_STEPS],
        "Dopamine, JAX": [*peer, "jax", *SETTINGS_STEPS],
        "`dopamine`, tuned kernels": [*ours, "tuned", *SETTINGS_STEPS],
    }
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps)
        print(
            "\nOver JAX: {:.2f} ({:.2f} to {:.2f})".format(*turns.ratio(trainers[2], trainers[1]))
        )


if __name__ == "__main__":
    tyro.cli(main)
