# %% [markdown]
# # A tour, as a notebook
#
# We look inside a trained agent, train a small one, and then break it on purpose. It takes a few
# minutes on a laptop. To open this file as a notebook, run these in the checkout:
#
# ```sh
# pip install '.[notebook]'
# jupytext --to ipynb examples/tour.py    # Then open tour.ipynb in Jupyter or Colab.
# ```
#
# It also runs as a script, with `python examples/tour.py`.

# %%
import ale_py
import gymnasium
import matplotlib.pyplot as plt
import numpy as np
from sklearn.manifold import TSNE

import testbed
from dqn_nature.config import PRESETS

BREAKOUT_STEPS, CARTPOLE_STEPS, SEEDS = 3_000, 40_000, 3

# %% [markdown]
# ## A trained agent plays Breakout
#
# `trained:breakout` is A3C after 320M frames. It chooses one action for every four frames, and is
# shown the last two of them, because the console draws some objects only on every other frame.

# %%
gymnasium.register_envs(ale_py)
env = gymnasium.make("ALE/Breakout-v5", frameskip=1, repeat_action_probability=0)
agent = testbed.load("trained:breakout")

screens, states, rewards = [], [], []
frames = [env.reset(seed=0)[0]]
for _ in range(BREAKOUT_STEPS):
    action = agent.act(frames[-2:])
    screens.append(frames[-1])
    states.append(agent.state)
    results = [env.step(action) for _ in range(4)]
    frames = [result[0] for result in results]
    rewards.append(sum(float(result[1]) for result in results))
    if results[-1][2]:  # The game is over.
        frames = [env.reset()[0]]
        agent.reset()

# %% [markdown]
# ## What it sees
#
# One screen does not show which way the ball is moving. So a state is the last four frames, each
# made grey and shrunk to 84 by 84 pixels.

# %%
step = 60
figure, axes = plt.subplots(1, 5, figsize=(11, 2.8), layout="constrained")
axes[0].imshow(screens[step])
axes[0].set_title("The screen")
for number, panel in enumerate(axes[1:]):
    panel.imshow(states[step][..., number], cmap="gray")
    panel.set_title(f"Frame {number + 1} of the state")
for panel in axes:
    panel.axis("off")

# %% [markdown]
# ## What it predicts
#
# The network gives a probability to each action, and the value V(s): the discounted sum of the
# clipped rewards that it expects before it loses its next life. The value climbs as the ball nears
# the bricks, and drops once the reward has been collected.

# %%
predicted = agent.predict(np.stack(states))
agent.close()

shown = slice(0, 400)
figure, (above, below) = plt.subplots(2, figsize=(11, 4.5), sharex=True, layout="constrained")
above.plot(predicted["values"][shown])
for hit in np.flatnonzero(rewards[shown]):
    above.axvline(hit, color="grey", linewidth=0.6)
above.set(ylabel="V(s)", title="Grey lines mark the rewards")
below.imshow(predicted["policy"][shown].T, aspect="auto", cmap="Blues", interpolation="none")
below.set_yticks(range(4), ["NOOP", "FIRE", "RIGHT", "LEFT"])
below.set(xlabel="step", ylabel="π(a | s)")

# %% [markdown]
# ## Its last hidden layer
#
# Figure 4 of the Nature paper does this for DQN on Space Invaders. Each point is one state. t-SNE
# places two points close together if the last hidden layer gives them similar activations, and the
# colour is the state's value. The layer was never told about ball, paddle or bricks. It has learnt
# whatever helps to predict reward, so neighbours tend to have similar values.

# %%
points = TSNE(random_state=0).fit_transform(predicted["features"])
figure, panel = plt.subplots(figsize=(7, 5.5), layout="constrained")
figure.colorbar(panel.scatter(points[:, 0], points[:, 1], 6, predicted["values"]), label="V(s)")
panel.axis("off")

# %% [markdown]
# ## DQN on CartPole, with and without its target network
#
# DQN learns towards a target that it computes itself. If the same weights give both the prediction
# and the target, each update moves the target too, and the values can chase their own tail. The
# target network prevents that by holding old weights still for a while. Copying the weights into
# it at every step switches it off.
#
# A single run can be lucky, so we train each agent with several seeds.

# %%
PERIODS = {"with a target network": PRESETS["control"].target_update_steps, "without": 1}
evaluations: dict[str, list[dict[str, np.ndarray]]] = {name: [] for name in PERIODS}
for name, period in PERIODS.items():
    for seed in range(SEEDS):
        run = testbed.train(
            PRESETS["control"],
            env="CartPole-v1",
            frames=CARTPOLE_STEPS,
            target_update_steps=period,
            seed=seed,
            run_dir=f"runs/tour/period{period}-seed{seed}",
        )
        evaluations[name].append(testbed.curves(run).evaluations)

# %% [markdown]
# Each line below is one run. Look at the predicted values as well as the scores. CartPole pays 1
# for each step, so with a discount of 0.99 no state can be worth more than 1 / (1 - 0.99) = 100.
# Any value above that line is the network's own invention.
#
# When we ran this, the agents without a target network scored well sooner, since news of a reward
# travels faster. But their values ran away into the thousands, and their scores then collapsed.

# %%
figure, (scores, values) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
for colour, (name, runs) in zip(("C0", "C1"), evaluations.items(), strict=True):
    for seed, curve in enumerate(runs):
        scores.plot(curve["frames"], curve["mean"], colour, label=None if seed else name)
        values.plot(curve["frames"], curve["average_max_q"], colour)
values.axhline(100, color="grey", linestyle="--")
scores.set(xlabel="steps", ylabel="score")
values.set(xlabel="steps", ylabel="average max Q of held-out states", yscale="log")
scores.legend()
plt.show()
