"""Asynchronous methods for deep reinforcement learning (Mnih et al. 2016).

python -m a3c.train --game breakout
"""

import contextlib
from pathlib import Path

from a3c.config import PRESETS, Config
from testbed import cli


def train(config: Config) -> Path:
    """Starts or resumes the run, and returns its folder once it has finished or paused."""
    # Imported here, so that --help and a mistyped flag need not wait for the libraries.
    from testbed.envs.environment import Environment
    from testbed.runs.threaded import ThreadedRun

    config = config.resolved()
    run = ThreadedRun(config)
    with contextlib.ExitStack() as stack:
        environments = [
            stack.enter_context(Environment.for_training(config, worker))
            for worker in range(config.workers)
        ]
        stack.enter_context(run)

        from a3c.agent import Agent
        from a3c.worker import Worker

        agent = stack.enter_context(Agent(config, environments[0].spec, workers=config.workers))
        workers = {
            f"worker{number}": Worker(number, learner, environments[number], run, config)
            for number, learner in enumerate(agent.learners)
        }
        jobs = [worker.roll_out_and_update for worker in workers.values()]
        run.repeat_in_threads(jobs, agent, **workers)
    return run.folder.path


if __name__ == "__main__":
    cli.main(train, PRESETS)
