"""Dopamine's compact Rainbow on Pong, as a trainer for turns.py. It runs in the peer's Python."""

import sys
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import real_dopamine  # noqa: F401

# isort: split
import gin
import numpy as np
from dopamine.discrete_domains import atari_lib


def make_agent(backend: str, capacity: int, warmup_steps: int) -> Any:
    settings = {"update_horizon": 3, "min_replay_history": warmup_steps, "epsilon_decay_period": 1}
    if backend == "jax":
        from dopamine.jax.agents.rainbow.rainbow_agent import JaxRainbowAgent

        gin.bind_parameter("ReplayBuffer.batch_size", 32)
        for part in ("ReplayBuffer", "PrioritizedSamplingDistribution"):
            gin.bind_parameter(f"{part}.max_capacity", capacity)
        return JaxRainbowAgent(num_actions=6, **settings)

    import tensorflow.compat.v1 as tf
    from dopamine.tf.agents.rainbow.rainbow_agent import RainbowAgent

    tf.disable_v2_behavior()
    gin.bind_parameter("WrappedPrioritizedReplayBuffer.replay_capacity", capacity)
    return RainbowAgent(tf.Session(), num_actions=6, **settings)


def steps_of(agent: Any) -> Iterator[None]:
    game = atari_lib.create_atari_environment("Pong")
    while True:
        action, over = agent.begin_episode(game.reset()), False
        while not over:
            frame, reward, over, _ = game.step(action)
            if over:
                agent.end_episode(np.sign(reward))
            else:
                action = agent.step(np.sign(reward), frame)
            yield


def main(backend: str, capacity: int, warmup_steps: int, settling_steps: int) -> None:
    steps = steps_of(make_agent(backend, capacity, warmup_steps))
    list(islice(steps, warmup_steps + settling_steps))
    print("ready", flush=True)
    for count in sys.stdin:
        start = time.perf_counter()
        list(islice(steps, int(count)))
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
