"""Steady-state training on Pong: preset `nature` beside Stable-Baselines3's DQN and Dopamine's."""

import platform
import sys
from pathlib import Path

import turns
import tyro

# The replay's capacity; the warm-up; and the steps of learning before the clock starts. The warm-up
# covers several games, so that a batch is as varied as in a real run: that affects our kernels.
SETTINGS_STEPS = [20_000, 5_000, 200]


def main(
    peer_python: Path, rounds: int = 7, steps: int = 400, dopamine_python: Path | None = None
) -> None:
    """Prints the median rate of each trainer, and its ratio to the fastest peer's.

    Args:
        peer_python: A Python that has benchmarks/requirements.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn.
        dopamine_python: One that has benchmarks/requirements-dopamine.txt, to add Dopamine.
    """
    ours = [sys.executable, turns.HERE / "our_replay_agent.py", "dqn_nature", "nature"]
    peers: dict[str, list[object]] = {
        "Stable-Baselines3": [peer_python, turns.HERE / "sb3_dqn.py", *SETTINGS_STEPS]
    }
    if dopamine_python:
        dopamine = [dopamine_python, turns.HERE / "dopamine_agents.py"]
        peers["Dopamine, TensorFlow"] = [*dopamine, "tf", "dqn", *SETTINGS_STEPS]
        peers["Dopamine, JAX"] = [*dopamine, "jax", "dqn", *SETTINGS_STEPS]
    commands = peers | {
        "`nature`": [*ours, "tuned", *SETTINGS_STEPS],
        "`nature`, `--kernels stock`": [*ours, "stock", *SETTINGS_STEPS],
    }
    if platform.machine() == "x86_64":
        commands["`nature`, held to AVX2"] = [*commands["`nature`"], "--instruction-set=avx2"]
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps, references=len(peers))

    commands = {
        f"`nature`, a full replay of {size:,}": [*ours, "tuned", size, 0, 200, "--full"]
        for size in (100_000, 1_000_000)
    }
    with turns.started(commands) as trainers:
        turns.race(trainers, rounds, steps)


if __name__ == "__main__":
    tyro.cli(main)
