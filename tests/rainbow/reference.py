"""One Rainbow update in float64 NumPy, backpropagated by hand. It shares no code with ours."""

import itertools

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import log_softmax, softmax
from scipy.stats import entropy

Z = np.linspace(-10, 10, 51)
ALL_ON = {
    "double": True,
    "priority": True,
    "dueling": True,
    "n": 3,
    "atoms": 51,
    "noisy": True,
    "kl": True,
}


def dense(theta, name, x, noise):
    """The output, and a function from its gradient to the input's and the parameters'."""
    weights, bias = theta[f"{name}/weights"], theta[f"{name}/bias"]
    if noise:
        f_in, f_out = (np.sign(e) * np.sqrt(abs(e)) for e in noise[name])
        weights = weights + theta[f"{name}/weights_sigma"] * np.outer(f_in, f_out)
        bias = bias + theta[f"{name}/bias_sigma"] * f_out

    def backward(delta, found):
        found |= {f"{name}/weights": x.T @ delta, f"{name}/bias": delta.sum(0)}
        if noise:
            found[f"{name}/weights_sigma"] = found[f"{name}/weights"] * np.outer(f_in, f_out)
            found[f"{name}/bias_sigma"] = found[f"{name}/bias"] * f_out
        return delta @ weights.T

    return x @ weights + bias, backward


def forward(theta, state, noise, dueling, atoms):
    """[B, A, atoms] outputs, and a function from their gradient to the parameters'."""
    x, tape = state / 255, []
    for name, stride in (("conv1", 4), ("conv2", 2), ("conv3", 1)):
        weights = theta[f"{name}/weights"]
        patches = sliding_window_view(x, weights.shape[:2], (1, 2))[:, ::stride, ::stride]
        sums = np.tensordot(patches, weights, [(4, 5, 3), (0, 1, 2)])
        shape, x = x.shape, np.maximum(sums + theta[f"{name}/bias"], 0)
        tape.append((name, stride, shape, patches, x))
    streams = []
    for name in ["advantage", "value"][: 1 + dueling]:
        hidden, through_hidden = dense(theta, f"{name}/dense1", x.reshape(len(x), -1), noise)
        top, through_top = dense(theta, f"{name}/output", np.maximum(hidden, 0), noise)
        streams.append((top.reshape(len(x), -1, atoms), hidden, through_hidden, through_top))
    outputs = streams[0][0]
    if dueling:
        outputs = outputs - outputs.mean(axis=1, keepdims=True) + streams[1][0]

    def backward(d_outputs):
        found, delta = {}, 0
        centred = d_outputs - d_outputs.mean(axis=1, keepdims=True)
        tops = [centred, d_outputs.sum(axis=1)] if dueling else [d_outputs]
        for d_top, (_, hidden, through_hidden, through_top) in zip(tops, streams, strict=True):
            d_hidden = through_top(d_top.reshape(len(x), -1), found) * (hidden > 0)
            delta = delta + through_hidden(d_hidden, found).reshape(x.shape)
        for name, stride, shape, patches, output in reversed(tape):
            delta, weights = delta * (output > 0), theta[f"{name}/weights"]
            found[f"{name}/weights"] = np.einsum("nyxcij,nyxf->ijcf", patches, delta, optimize=True)
            found[f"{name}/bias"] = delta.sum((0, 1, 2))
            spread, span = np.zeros(shape), stride * delta.shape[1]
            for i, j in np.ndindex(weights.shape[:2]):
                spread[:, i : i + span : stride, j : j + span : stride] += delta @ weights[i, j].T
            delta = spread
        return found

    return outputs, backward


def project(returns, probabilities):
    """Algorithm 1 of Bellemare et al. 2017, mended for returns that fall on an atom."""
    projected = np.zeros(51)
    for value, probability in zip(np.clip(returns, -10, 10), probabilities, strict=True):
        place = (value + 10) / 0.4
        below = min(int(place), 49)
        projected[below : below + 2] += probability * np.array([below + 1 - place, place - below])
    return projected


def first_update(online, target, played, steps, priorities, noises, *, max_norm=10, **switches):
    """The change in each online parameter, and the new priorities.

    `played` lists (state, action, reward, terminal), and `noises` is for the online, the target and
    the choosing pass.
    """
    double, priority, dueling, n, atoms, noisy, kl = (ALL_ON | switches).values()
    noises = noises if noisy else [None] * 3
    rewards, discounts = [], []
    for step in steps:
        window = played[step : step + n]
        length = 1 + len(list(itertools.takewhile(lambda row: not row[3], window[:-1])))
        rewards.append(sum(0.99**k * window[k][2] for k in range(length)))
        discounts.append(0 if window[length - 1][3] else 0.99**n)
    state, next_state = (np.array([played[step + k][0] for step in steps]) for k in (0, n))

    outputs, backward = forward(online, state, noises[0], dueling, atoms)
    chooser = next_outputs = forward(target, next_state, noises[1], dueling, atoms)[0]
    if double:
        chooser = forward(online, next_state, noises[2], dueling, atoms)[0]
    best = (softmax(chooser, axis=2) @ Z if atoms > 1 else chooser[..., 0]).argmax(axis=1)
    weights = priorities**-0.4 if priority else np.ones(len(steps))

    d_outputs, losses = np.zeros_like(outputs), []
    for row, step in enumerate(steps):
        own, onward = outputs[row, played[step][1]], next_outputs[row, best[row]]
        if atoms > 1:
            goal = project(rewards[row] + discounts[row] * Z, softmax(onward))
            loss = entropy(goal, softmax(own)) if kl else -goal @ log_softmax(own)
            slope = softmax(own) - goal
        else:
            error = rewards[row] + discounts[row] * onward[0] - own[0]
            loss, slope = abs(error), -np.clip(error, -1, 1)
        losses.append(loss)
        d_outputs[row, played[step][1]] = slope * weights[row] / weights.max() / len(steps)

    gradients = backward(d_outputs)
    scale = min(1, max_norm / np.sqrt(sum((g**2).sum() for g in gradients.values())))
    # At Adam's first update, the corrected means are g and its square.
    changes = {name: -6.25e-5 * g / (abs(g) + 1.5e-4 / scale) for name, g in gradients.items()}
    return changes, np.sqrt(losses)
