"""Runs Stable-Baselines3's DQN as a trainer for turns.py, in the peer's Python."""

import sys
import time
from typing import Any

import ale_py
import gymnasium
from stable_baselines3 import DQN
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import VecFrameStack


def main(game: str, capacity: int, warmup_steps: int, settling_steps: int) -> None:
    """Trains a DQN with Nature's network on a game, in turns."""
    gymnasium.register_envs(ale_py)
    agent = DQN(
        "CnnPolicy",  # Nature's network.
        VecFrameStack(make_atari_env(f"{game}NoFrameskip-v4", seed=0), n_stack=4),
        buffer_size=capacity,
        learning_starts=warmup_steps,
        batch_size=32,
        train_freq=4,
        exploration_initial_eps=0.1,
        exploration_final_eps=0.1,
    )
    train_in_turns(agent, warmup_steps + settling_steps)


def train_in_turns(agent: Any, untimed_steps: int) -> None:
    """Warms a Stable-Baselines3 agent up, and then times each number of steps that it reads."""
    agent.learn(untimed_steps)
    print("ready", flush=True)
    for steps in sys.stdin:
        start = time.perf_counter()
        agent.learn(int(steps), reset_num_timesteps=False)
        print(time.perf_counter() - start, flush=True)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
