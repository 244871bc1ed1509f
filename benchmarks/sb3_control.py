"""Runs Stable-Baselines3's DQN or A2C on CartPole as a trainer for turns.py, in the peer's Python.

The sizes are those of our `control` presets.
"""

import sys
from typing import Any

import torch
from sb3_dqn import train_in_turns
from stable_baselines3 import A2C, DQN
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

_ENV, _A2C_UNITS = "CartPole-v1", 128


class SharedLayer(BaseFeaturesExtractor):
    """A dense ReLU layer under both the policy and the value, as in our A3C."""

    def __init__(self, observation_space: Any) -> None:
        super().__init__(observation_space, _A2C_UNITS)
        self.linear = torch.nn.Linear(observation_space.shape[0], _A2C_UNITS)

    def forward(self, observations: Any) -> Any:
        return torch.relu(self.linear(observations))


def make_agent(name: str) -> Any:
    """Returns the agent that is called dqn, a2c or a2c-matched."""
    if name == "dqn":  # Its default network has two ReLU layers of 64 units.
        replay = {"buffer_size": 10_000, "learning_starts": 1_000, "batch_size": 64}
        return DQN("MlpPolicy", _ENV, train_freq=4, exploration_initial_eps=0.05, **replay)
    environments, network = {
        "a2c": (16, {"net_arch": [_A2C_UNITS]}),
        "a2c-matched": (1, {"net_arch": [], "features_extractor_class": SharedLayer}),
    }[name]
    return A2C("MlpPolicy", make_vec_env(_ENV, environments), n_steps=20, policy_kwargs=network)


if __name__ == "__main__":
    torch.set_num_threads(1)  # More only slow so small a network down.
    train_in_turns(make_agent(sys.argv[1]), untimed_steps=2_000)
