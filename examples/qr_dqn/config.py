"""Hyperparameters. The paper gives its optimizer, quantiles and epsilons; the rest is DQN's."""

import dataclasses
from typing import Self

from testbed import protocols
from testbed.config import RunConfig
from testbed.fields import (
    BatchSize,
    Count,
    Fraction,
    PositiveCount,
    PositiveNumber,
    ReplaySteps,
    Widths,
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunConfig):
    preset: str = "qr-dqn-1"
    protocol: protocols.Protocol = dataclasses.replace(protocols.NATURE, eval_epsilon=0.001)  # noqa: RUF009

    quantiles: PositiveCount = 200
    """N: how many quantiles of the return the network predicts for each action."""
    kappa: PositiveNumber = 1.0
    """The error at which the loss turns from quadratic to linear."""
    hidden_units: Widths = (512,)
    gamma: Fraction = 0.99
    learning_rate: PositiveNumber = 5e-5
    optimizer_epsilon: PositiveNumber = 0.01 / 32
    replay_capacity: ReplaySteps = 1_000_000
    batch_size: BatchSize = 32
    warmup_steps: Count = 50_000
    update_every_steps: PositiveCount = 4
    target_update_steps: PositiveCount = 10_000
    final_epsilon: Fraction = 0.01
    epsilon_decay_steps: PositiveCount = 1_000_000

    @property
    def replay_steps(self) -> int:
        return self.replay_capacity

    def past_warmup(self) -> Self:
        return dataclasses.replace(self, warmup_steps=100, epsilon_decay_steps=1)


# Ours, for CartPole.
CONTROL = Config(
    preset="control",
    protocol=protocols.CONTROL,
    frames=60_000,
    eval_every_frames=4_000,
    quantiles=20,
    hidden_units=(64, 64),
    learning_rate=3e-3,
    optimizer_epsilon=1e-6,
    replay_capacity=50_000,
    batch_size=64,
    warmup_steps=1_000,
    target_update_steps=100,
    final_epsilon=0.02,
    epsilon_decay_steps=10_000,
)

PRESETS = {config.preset: config for config in (Config(), CONTROL)}
