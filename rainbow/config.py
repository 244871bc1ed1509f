"""Hyperparameters and presets. README.md lists where the paper and its reproductions disagree."""

import dataclasses
from typing import Annotated, Literal, Self

from annotated_types import Ge, Gt, Le

from testbed import protocols
from testbed.config import RunConfig
from testbed.fields import (
    BatchSize,
    Count,
    Fraction,
    Number,
    PositiveCount,
    PositiveNumber,
    ReplaySteps,
    Widths,
)
from testbed.protocols import Protocol
from testbed.support.errors import UserError

# The agent's name in other people's files and curves. The capital keeps it as it is in a copy of
# this package whose name has been replaced throughout.
PUBLISHED_NAME = "Rainbow".lower()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Config(RunConfig):
    """The defaults are from Table 1 of Hessel et al. 2018, and otherwise from Nature DQN.

    No code was released with the paper. Where it leaves something open, we follow DQN Zoo, which is
    DeepMind's later implementation of it.

    To run Dopamine's gin files instead, see `--base_dir DIR --help`.
    """

    preset: str = "rainbow"
    """The preset that the other flags override."""
    protocol: Protocol = protocols.RAINBOW

    # The six components.
    double_q: bool = True
    """Let the online network select the next action, and the target network evaluate it, which
    curbs overestimation (van Hasselt et al. 2016)."""
    prioritized: bool = True
    """Replay a step more often, the larger its last loss (Schaul et al. 2016)."""
    dueling: bool = True
    """Give a state's value and its actions' advantages separate streams of dense layers (Wang et
    al. 2016)."""
    n_steps: Annotated[int, Gt(0), Le(1_000)] = 3
    """How many real rewards a target adds up before it relies on the network's estimate. 1 turns
    multi-step learning off. Table 1."""
    distributional: bool = True
    """Learn the distribution of the return (Bellemare et al. 2017). Without this, the agent learns
    only its mean, by DQN's Huber loss."""
    noisy: bool = True
    """Explore by learnt noise in the dense layers (Fortunato et al. 2018). Without this, the agent
    explores by random actions, as DQN does."""

    # The network.
    convolutions: Literal["nature", "data-efficient", "small"] = "nature"
    """nature is Nature DQN's three layers, data-efficient the two of van Hasselt et al. 2019, and
    small three cheaper ones of ours. Vector observations skip the convolutions."""
    padding: Literal["valid", "same"] = "valid"
    """How the convolutions pad their input. valid adds nothing. same pads every layer, as Dopamine
    does."""
    hidden_units: Widths = (512,)
    """The width of each dense ReLU layer. With --dueling, each stream has these layers."""
    initializer: Literal["torch", "dopamine", "glorot", "he", "nnabla"] = "torch"
    """How the first weights are drawn. torch draws weights and biases within ±1/sqrt(fan in). The
    next three start the biases at zero: dopamine draws weights within ±1.316/sqrt(fan in), as
    Dopamine does on Atari; glorot is what Dopamine uses on CartPole; and he draws them within
    ±sqrt(6/fan in) (He et al. 2015). nnabla is glorot for the convolutions and torch for the dense
    layers, as in nnabla-rl's Rainbow."""

    # The distribution.
    atoms: Annotated[int, Ge(2), Le(1_000)] = 51
    """How many evenly spaced returns the distribution can give probability to. Table 1."""
    v_max: Number = 10.0
    """The largest of those returns. Table 1. If rewards are not clipped, a run stops at the first
    return that lies beyond the atoms."""
    v_min: float | None = None
    """The smallest of those returns. By default it is the negative of --v-max."""

    # Priorities.
    priority_exponent: Annotated[float, Ge(0), Le(4)] = 0.5
    """Omega. A step's priority is its loss to this power, so 0 draws all steps equally often. Table
    1."""
    priority_loss: Literal["cross-entropy", "kl"] = "kl"
    """Which loss of the distribution sets the priority. The paper says the KL divergence. Its
    reproductions use the cross-entropy, whose priorities start almost uniform."""
    initial_importance_exponent: Fraction = 0.4
    """Beta at the start of training. It says how far the bias of drawing by priority is corrected,
    from 0 for not at all to 1 for fully. Table 1."""
    final_importance_exponent: Fraction = 1.0
    """Beta at the end of --frames, to which it rises linearly. Table 1."""

    # Exploration.
    noise_scale: Number = 0.5
    """Sigma_0, which sets how large the noise is at the start. Table 1. A footnote in the paper
    suggests 0.1, but with this network that leaves a new agent repeating one action."""
    eval_noise: bool = True
    """Keep the noise on in evaluations, as DQN Zoo does. Otherwise they use the weights' means."""
    initial_epsilon: Fraction = 1.0
    """With --no-noisy, the chance of a random action at the start."""
    final_epsilon: Fraction = 0.01
    """With --no-noisy, the chance of a random action once it has finished falling. The value is
    that of the paper's agent without noise."""
    epsilon_decay_steps: PositiveCount = 62_500
    """Steps over which that chance falls. The paper says 250,000 frames, which we read as emulator
    frames and Dopamine reads as steps."""
    epsilon_decay_start: Literal["zero", "warmup"] = "zero"
    """When that fall begins: at step 0, or at the end of the warm-up."""

    # Adam.
    learning_rate: Number = 6.25e-5
    """Adam's step size, which stays constant. Table 1."""
    optimizer_epsilon: PositiveNumber = 1.5e-4
    """Added to the root that Adam divides by. Table 1."""
    tensorflow_epsilon: bool = False
    """Add Adam's epsilon before its bias correction, as TensorFlow and so Dopamine do, which
    shortens the first steps. DQN Zoo adds it afterwards."""
    max_gradient_norm: Number = 10.0
    """A gradient whose norm, over all the weights, is larger than this is scaled down to it. 0
    turns that off. The paper does not mention clipping; the value is DQN Zoo's."""

    # Replay and its schedule.
    gamma: Fraction = 0.99
    """The discount: what a reward is worth if it comes one step later."""
    replay_capacity: ReplaySteps = 1_000_000
    """How many of the latest steps the replay memory holds."""
    batch_size: BatchSize = 32
    """How many transitions each update learns from."""
    warmup_steps: Count = 20_000
    """Steps before the first update. Table 1 says 80,000 frames."""
    update_every_steps: PositiveCount = 4
    """Steps between updates."""
    updates_in_a_row: PositiveCount = 1
    """How many updates are made each time, each from a new batch. The replay ratio, in updates per
    step, is this divided by --update-every-steps."""
    target_update_steps: PositiveCount = 8_000
    """Steps between copies to the target network. Table 1 says 32,000 frames."""

    # Not in the paper: for imitating Dopamine, and for our `quick` preset.
    warmup_counts_padding: bool = False
    """Count the blank frames before each episode towards the warm-up, as Dopamine does."""
    initial_target_copy: bool = True
    """Start the target network as a copy of the online one. Dopamine starts it with random weights
    of its own."""
    motion_gain: Number = 1.0
    """Makes the first convolution see what differs between a state's four frames this many times as
    strongly as what they share. This is our own idea, in no paper, and 1 turns it off."""
    observation_scales: tuple[PositiveNumber, ...] = ()
    """If given, each number of a vector observation is divided by its scale."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.lowest_atom >= self.v_max:
            raise UserError("--v-min must be less than --v-max.")
        least = self.n_steps + 4  # One state's four frames, and the steps that follow.
        if self.replay_capacity < least:
            raise UserError(f"--replay-capacity must be at least {least}, for these --n-steps.")
        # Dopamine allows a longer warm-up: it also counts the steps that have left the memory.
        if self.replay_capacity < self.warmup_steps and not self.warmup_counts_padding:
            raise UserError(
                f"--replay-capacity {self.replay_capacity} must hold the {self.warmup_steps} "
                "--warmup-steps. Raise it, or shorten the warm-up."
            )

    @property
    def training_epsilon(self) -> float:
        return 0 if self.noisy else self.final_epsilon

    @property
    def replay_steps(self) -> int:
        return self.replay_capacity

    @property
    def published_source(self) -> str:
        others = {
            "c51": "bellemare2017",
            "dopamine": "dopamine",
            "data-efficient": "vanhasselt2019",
        }
        return others.get(self.preset, "hessel2018")

    @property
    def reproduction(self) -> str | None:
        return {"rainbow": PUBLISHED_NAME, "c51": "c51"}.get(self.preset)

    def past_warmup(self) -> Self:
        warmup_steps = min(self.warmup_steps, 1_000)
        return dataclasses.replace(self, warmup_steps=warmup_steps, epsilon_decay_steps=1)

    @property
    def annealed(self) -> str:
        rises = self.initial_importance_exponent != self.final_importance_exponent
        return "importance exponent" if self.prioritized and rises else ""

    @property
    def lowest_atom(self) -> float:
        return -self.v_max if self.v_min is None else self.v_min


RAINBOW = Config()

_WITH_EPSILON = dataclasses.replace(protocols.RAINBOW, eval_epsilon=0.001)

# The paper's "Ablation studies": each takes one component away.
ABLATIONS = (
    Config(preset="no-double", double_q=False),
    Config(preset="no-priority", prioritized=False),
    Config(preset="no-dueling", dueling=False),
    Config(preset="no-multi-step", n_steps=1),
    Config(preset="no-distribution", distributional=False),
    Config(preset="no-noisy", noisy=False, protocol=_WITH_EPSILON),
)

# Bellemare et al. 2017, A distributional perspective on reinforcement learning, as in DQN Zoo.
C51 = Config(
    preset="c51",
    protocol=_WITH_EPSILON,
    double_q=False,
    prioritized=False,
    dueling=False,
    n_steps=1,
    noisy=False,
    epsilon_decay_steps=1_000_000,
    epsilon_decay_start="warmup",
    learning_rate=2.5e-4,
    optimizer_epsilon=0.01 / 32,
    warmup_steps=50_000,
    target_update_steps=10_000,
)

# Castro et al. 2018: Dopamine's TensorFlow agent with its rainbow.gin. It has three components.
DOPAMINE = Config(
    preset="dopamine",
    protocol=protocols.DOPAMINE,
    double_q=False,
    dueling=False,
    noisy=False,
    padding="same",
    initializer="dopamine",
    priority_loss="cross-entropy",
    initial_importance_exponent=0.5,
    final_importance_exponent=0.5,
    epsilon_decay_steps=250_000,
    epsilon_decay_start="warmup",
    tensorflow_epsilon=True,
    max_gradient_norm=0.0,
    warmup_counts_padding=True,
    initial_target_copy=False,
)

# van Hasselt et al. 2019, When to use parametric models in reinforcement learning?
DATA_EFFICIENT = Config(
    preset="data-efficient",
    protocol=protocols.ATARI_100K,
    frames=400_000,
    eval_every_frames=0,
    checkpoint_every_frames=100_000,
    n_steps=20,
    convolutions="data-efficient",
    hidden_units=(256,),
    priority_loss="cross-entropy",  # As in Kaixhin/Rainbow. It reaches that paper's scores.
    noise_scale=0.1,
    learning_rate=1e-4,
    replay_capacity=100_000,
    warmup_steps=1_600,
    update_every_steps=1,
    target_update_steps=2_000,
)

# Ours, not a paper's: Pong in minutes, by a small network and a high rate.
QUICK = Config(
    preset="quick",
    protocol=dataclasses.replace(
        _WITH_EPSILON,
        action_set="ale",
        pixels="nature",
        resize="area",
        eval_episodes=10,
        report_episodes=30,
    ),
    frames=1_600_000,
    eval_every_frames=100_000,  # At this rate the policy swings, so the best weights matter.
    double_q=False,  # Saves one of an update's three passes.
    n_steps=6,
    noisy=False,
    convolutions="small",
    hidden_units=(128,),
    initializer="he",
    motion_gain=16.0,
    atoms=21,
    v_max=2.0,  # Pong's points are dozens of steps apart, so returns are small.
    priority_loss="cross-entropy",
    epsilon_decay_steps=15_000,
    learning_rate=5e-4,
    optimizer_epsilon=1e-5,
    gamma=0.98,
    replay_capacity=100_000,
    warmup_steps=2_000,
    target_update_steps=500,
)

# Ours, not a paper's: a few minutes on CartPole, Acrobot and their like.
CONTROL = Config(
    preset="control",
    protocol=protocols.CONTROL,
    frames=100_000,  # On Acrobot, a seed can take most of this to find its first reward.
    eval_every_frames=4_000,
    checkpoint_every_frames=20_000,
    hidden_units=(64, 64),
    v_max=100.0,  # Rewards of ±1, discounted by 0.99.
    n_steps=4,  # Longer sums learn exploration's mistakes too, and Acrobot stalls near -110.
    priority_loss="cross-entropy",
    noisy=False,  # Weak noise may never try CartPole's other action; strong noise slows Acrobot.
    final_epsilon=0.02,
    epsilon_decay_steps=10_000,
    learning_rate=3e-3,
    optimizer_epsilon=1e-6,  # CartPole's observations, and so their gradients, are small.
    replay_capacity=50_000,
    batch_size=64,
    warmup_steps=1_000,
    target_update_steps=100,
)

PRESETS = {
    config.preset: config
    for config in (RAINBOW, *ABLATIONS, C51, DOPAMINE, DATA_EFFICIENT, QUICK, CONTROL)
}

PRESET_SUMMARIES = {  # For --help.
    "rainbow": "The paper's agent",
    **{name: "One of the paper's six ablations" for name in PRESETS if name.startswith("no-")},
    "c51": "Distributional DQN alone (Bellemare et al. 2017)",
    "data-efficient": "Rainbow for a budget of 100,000 steps (van Hasselt et al. 2019)",
    "dopamine": "Dopamine's compact Rainbow, with sticky actions (Castro et al. 2018)",
    "quick": "Ours, for Pong in minutes",
    "control": "Ours, for observations that are vectors, such as CartPole's",
}
