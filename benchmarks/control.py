"""Times the three papers' `control` presets on CartPole, beside Stable-Baselines3's DQN and A2C.

Both sides only train: neither evaluates or saves.

Its DQN has the layers, the batch of 64 and the update every 4 steps of our DQN and Rainbow. Rainbow
does more than it: it has those layers twice, 51 atoms for each output, and a prioritized replay.

Its A2C races twice. With 16 environments, as it is usually run, it makes one update of 320 steps
where A3C's 16 workers make 16 of 20 steps. With one, it has A3C's network, batch and updates.
"""

import sys
from pathlib import Path

import turns
import tyro
from speed import Commands, replay_agent_command

from testbed import papers

# A3C's are a whole number of A2C's batches.
_REPLAY_TURN_STEPS, _A3C_TURN_STEPS = 4_000, 9_600


def main(
    peer_python: Path,
    packages: tuple[str, ...] = ("dqn_nature", "rainbow", "a3c"),
    rounds: int = 5,
) -> None:
    """Prints each trainer's median rate, and its ratio to the first in its table.

    Args:
        peer_python: A Python that has benchmarks/requirements.txt installed.
        packages: The papers that race.
        rounds: Turns that each trainer takes.
    """

    def peer(name: str) -> list[object]:
        return [peer_python, turns.HERE / "sb3_control.py", name]

    def race(commands: Commands, steps: int) -> None:
        with turns.started(commands) as trainers:
            turns.race(trainers, rounds, steps, frames_per_step=1)

    if ours := {f"`{name}` `control`": _replay_agent(name) for name in packages if name != "a3c"}:
        race({"Stable-Baselines3's DQN": peer("dqn"), **ours}, _REPLAY_TURN_STEPS)
    if "a3c" in packages:
        a3c = [sys.executable, turns.HERE / "our_a3c.py", _A3C_TURN_STEPS, "control", "tuned", ""]
        commands: Commands = {
            "Stable-Baselines3's A2C, 16 environments": peer("a2c"),
            "Stable-Baselines3's A2C, an update every 20 steps": peer("a2c-matched"),
            "`a3c` `control`": [*a3c, papers.named("a3c").presets["control"].threads],
        }
        race(commands, _A3C_TURN_STEPS)


def _replay_agent(package: str) -> list[object]:
    """Returns the command that starts the package's `control` preset as a trainer."""
    capacity = papers.named(package).presets["control"].replay_steps
    return replay_agent_command(package, "control", "tuned", "", [capacity, 1_000, 1_000])


if __name__ == "__main__":
    tyro.cli(main)
