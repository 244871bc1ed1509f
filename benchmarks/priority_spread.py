"""Measures how unevenly a Rainbow run would draw from its replay memory, under each priority.

Give it the folder of a run that still has its checkpoint. It prints the share of all draws that
would go to the tenth of the transitions with the largest priorities. Uniform replay gives them 10%.
"""

import dataclasses
import sys

import numpy as np

from rainbow.agent import Agent
from rainbow.config import Config
from testbed.envs.environment import Environment
from testbed.runs import archive
from testbed.runs.folder import RunFolder
from testbed.runs.stored_replay import StoredReplay

BATCHES = 100


def fresh_priorities(config: Config, variables: archive.Tree, replay: StoredReplay) -> np.ndarray:
    """Returns the priorities that an agent gives to a uniform sample of a replay memory."""
    with Environment.for_training(config) as environment:
        spec = environment.spec
    random, size = np.random.default_rng(0), config.batch_size
    # Priorities come from an update, and this rate is too small to move a weight.
    with Agent(dataclasses.replace(config, learning_rate=1e-20), spec) as agent:
        agent.restore(variables)
        batches = (replay.sample(size, random) for _ in range(BATCHES))
        return np.concatenate([agent.update(x, np.ones(size), 0.0, random)[1] for x in batches])


def share_of_top_tenth(priorities: np.ndarray) -> float:
    """Returns the share of the total priority that the largest tenth holds."""
    return float(np.sort(priorities)[-(len(priorities) // 10) :].sum() / priorities.sum())


if __name__ == "__main__":
    folder = RunFolder(sys.argv[1])
    config = folder.read_config()
    if not isinstance(config, Config):
        sys.exit(f"{folder.path} is not a run of Rainbow.")
    replay = StoredReplay(folder.path, n_steps=config.n_steps, tuned=config.tuned)
    variables = archive.read(folder.checkpoints()[-1], "agent")["agent"]
    for loss in ("cross-entropy", "kl"):
        variant = dataclasses.replace(config, priority_loss=loss)
        priorities = fresh_priorities(variant, variables, replay)
        print(f"--priority-loss {loss}: {share_of_top_tenth(priorities):.0%}")
