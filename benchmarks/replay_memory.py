"""Peak memory of a `nature` process whose million-step replay is full, has learnt, and has saved.

Playing a million steps takes long, so a stretch of random play is stored over and over. No frame
compresses against a repeat of itself: each refers only to a key frame at most 63 steps before it.
"""

import itertools
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import tyro

from dqn_nature.config import Config
from testbed import cli
from testbed.envs.environment import Environment
from testbed.replay.memory import ReplayMemory
from testbed.runs import archive


def main(game: str = "pong", played_steps: int = 5_000) -> None:
    """Prints the peak resident memory, and the checkpoint's size and time."""
    from dqn_nature.agent import Agent  # After cli.command() has silenced TensorFlow.

    config, random = Config(game=game).resolved(), np.random.default_rng(0)
    environment = Environment.for_training(config)
    replay = ReplayMemory(config.replay_capacity, environment.spec, config.gamma)
    actions = random.integers(environment.spec.num_actions, size=played_steps).tolist()
    for transition in itertools.islice(
        itertools.cycle(map(environment.step, actions)), config.replay_capacity
    ):
        replay.add(transition)

    with Agent(config, environment.spec) as agent, tempfile.TemporaryDirectory() as folder:
        for _ in range(20):
            agent.update(replay.sample(config.batch_size, random))
        agent.diagnostics()
        start, checkpoint = time.perf_counter(), Path(folder, "checkpoint.zip")
        archive.write(checkpoint, {"agent": agent.save(), "replay": replay.save()})
        seconds, size = time.perf_counter() - start, checkpoint.stat().st_size
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{game}: peak {peak / 1e9:.2f} GB; checkpoint {size / 1e9:.2f} GB in {seconds:.1f} s")


if __name__ == "__main__":
    with cli.command():
        tyro.cli(main)
