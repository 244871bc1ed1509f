"""Steady-state training on Pong: preset `nature` beside Stable-Baselines3's DQN."""

import sys
from pathlib import Path

import turns
import tyro

# The replay's capacity; the warm-up; and the steps of learning before the clock starts. The warm-up
# covers several games, so that a batch is as varied as in a real run: that affects our kernels.
SETTINGS_STEPS = [20_000, 5_000, 200]


def main(peer_python: Path, rounds: int = 7, steps: int = 400) -> None:
    """Prints the median rate of each trainer, and its ratio to the peer's.

    Args:
        peer_python: A Python that has benchmarks/requirements.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn.
    """
    ours = [sys.executable, turns.HERE / "our_replay_agent.py", "dqn_nature", "nature"]
    commands: dict[str, list[object]] = {
        "Stable-Baselines3": [peer_python, turns.HERE / "sb3_dqn.py", *SETTINGS_STEPS],
        "`nature`, tuned kernels": [*ours, "tuned", *SETTINGS_STEPS],
        "`nature`, `--kernels stock`": [*ours, "stock", *SETTINGS_STEPS],
    }
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps)


if __name__ == "__main__":
    tyro.cli(main)
