"""Steady-state training on Pong: three Rainbow presets, beside Dopamine's agents or stock ops."""

import sys
from pathlib import Path

import turns
import tyro

# The replay's capacity; the warm-up; and the steps of learning before the clock starts.
SETTINGS_STEPS = [20_000, 5_000, 100]


def main(peer_python: Path, rounds: int = 7, steps: int = 200) -> None:
    """Prints the median rate of each trainer, and its ratio to the fastest peer's.

    Args:
        peer_python: A Python that has benchmarks/requirements-dopamine.txt installed.
        rounds: Turns that each trainer takes.
        steps: Agent steps in a turn.
    """

    def peer(backend: str, agent: str) -> list[object]:
        return [peer_python, turns.HERE / "dopamine_agents.py", backend, agent, *SETTINGS_STEPS]

    def ours(preset: str, kernels: str = "tuned") -> list[object]:
        script = turns.HERE / "our_replay_agent.py"
        return [sys.executable, script, "rainbow", preset, kernels, *SETTINGS_STEPS]

    compact = {
        "Dopamine's compact Rainbow, TensorFlow": peer("tf", "rainbow"),
        "Dopamine's compact Rainbow, JAX": peer("jax", "rainbow"),
        "`dopamine`": ours("dopamine"),
    }
    full = {
        "Dopamine's full Rainbow, JAX": peer("jax", "full_rainbow"),
        "`rainbow`": ours("rainbow"),
    }
    short = {
        "`data-efficient`, `--kernels stock`": ours("data-efficient", "stock"),
        "`data-efficient`": ours("data-efficient"),
    }
    for commands in (compact, full, short):
        with turns.started(commands) as trainers:
            turns.race(trainers, rounds, steps, references=len(commands) - 1)


if __name__ == "__main__":
    tyro.cli(main)
