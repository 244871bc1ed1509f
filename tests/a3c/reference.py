"""A3C updates in float64 NumPy, with backpropagation by hand. It shares no code with ours."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import expit, softmax


def lstm(weights, bias, inputs, memory):
    """The outputs, the last memory, and a function from the outputs' gradient to the others."""
    (c, h), tape, outputs = memory, [], []
    for x in inputs:
        joined = np.concatenate([x, h])
        i, g, f, o = np.split(joined @ weights + bias, 4)
        i, f, g, o, c_before = expit(i), expit(f), np.tanh(g), expit(o), c
        c = f * c + i * g
        h = o * np.tanh(c)
        tape.append((joined, i, f, g, o, c_before, np.tanh(c)))
        outputs.append(h)

    def backward(deltas):
        d_weights, d_bias, d_inputs, dc, dh = 0, 0, [], 0, 0
        for delta, (joined, i, f, g, o, c_before, squashed) in zip(
            deltas[::-1], tape[::-1], strict=True
        ):
            dh = dh + delta
            dc = dc + dh * o * (1 - squashed**2)
            gates = [dc * g * i * (1 - i), dc * i * (1 - g**2), dc * c_before * f * (1 - f)]
            gates = np.concatenate([*gates, dh * squashed * o * (1 - o)])
            d_weights, d_bias = d_weights + np.outer(joined, gates), d_bias + gates
            dx, dh = np.split(weights @ gates, [inputs.shape[1]])
            dc = dc * f
            d_inputs.insert(0, dx)
        return d_weights, d_bias, np.array(d_inputs)

    return np.array(outputs), np.array([c, h]), backward


def forward(theta, states, memory):
    """Logits, values, the last memory, and a function from the first two's gradients to theta's."""
    x, tape = np.array(states) / 255, []
    for name, stride in (("conv1", 4), ("conv2", 2)):
        weights = theta[f"{name}/weights"]
        patches = sliding_window_view(x, weights.shape[:2], (1, 2))[:, ::stride, ::stride]
        sums = np.tensordot(patches, weights, [(4, 5, 3), (0, 1, 2)])
        shape, x = x.shape, np.maximum(sums + theta[f"{name}/bias"], 0)
        tape.append((name, stride, shape, patches, x))
    flat = x.reshape(len(x), -1)
    top = hidden = np.maximum(flat @ theta["dense1/weights"] + theta["dense1/bias"], 0)
    if "lstm/bias" in theta:
        top, memory, lstm_backward = lstm(theta["lstm/weights"], theta["lstm/bias"], hidden, memory)

    def backward(d_logits, d_values):
        found, delta = {}, 0
        for name, d_head in (("policy", d_logits), ("value", d_values[:, None])):
            found |= {f"{name}/weights": top.T @ d_head, f"{name}/bias": d_head.sum(0)}
            delta = delta + d_head @ theta[f"{name}/weights"].T
        if "lstm/bias" in theta:
            found["lstm/weights"], found["lstm/bias"], delta = lstm_backward(delta)
        delta = delta * (hidden > 0)
        found |= {"dense1/weights": flat.T @ delta, "dense1/bias": delta.sum(0)}
        delta = (delta @ theta["dense1/weights"].T).reshape(x.shape)
        for name, stride, shape, patches, output in reversed(tape):
            delta, weights = delta * (output > 0), theta[f"{name}/weights"]
            found[f"{name}/weights"] = np.einsum("nyxcij,nyxf->ijcf", patches, delta, optimize=True)
            found[f"{name}/bias"] = delta.sum((0, 1, 2))
            spread, span = np.zeros(shape), stride * delta.shape[1]
            for i, j in np.ndindex(weights.shape[:2]):
                spread[:, i : i + span : stride, j : j + span : stride] += delta @ weights[i, j].T
            delta = spread
        return found

    logits = top @ theta["policy/weights"] + theta["policy/bias"]
    values = (top @ theta["value/weights"] + theta["value/bias"])[:, 0]
    return logits, values, memory, backward


def update(theta, mean_square, memory, states, actions, rewards, last_state, rate):
    """One rollout's change in theta, the new mean square and memory, and the gradient's norm."""
    logits, values, memory, backward = forward(theta, states, memory)
    total = 0 if last_state is None else forward(theta, [last_state], memory)[1][0]
    d_logits, d_values = np.zeros_like(logits), np.zeros_like(values)
    for t in reversed(range(len(states))):
        total = rewards[t] + 0.99 * total
        pi, advantage = softmax(logits[t]), total - values[t]
        entropy = -pi @ np.log(pi)
        d_logits[t] = (pi - np.eye(len(pi))[actions[t]]) * advantage
        d_logits[t] += 0.01 * pi * (np.log(pi) + entropy)
        d_values[t] = -0.5 * advantage

    gradients = backward(d_logits, d_values)
    norm = np.sqrt(sum((g**2).sum() for g in gradients.values()))
    changes, new_mean_square = {}, {}
    for name, g in gradients.items():
        g = g * min(1, 40 / norm)
        new_mean_square[name] = 0.99 * mean_square.get(name, 0) + 0.01 * g**2
        changes[name] = -rate * g / np.sqrt(new_mean_square[name] + 0.1)
    return changes, new_mean_square, memory, norm
