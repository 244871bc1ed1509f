"""Rainbow's equations (Hessel et al. 2018). B: batch, A: actions, N: atoms.

A transition spans n steps. Its `reward` is their discounted sum (equation 2), and its `discount` is
gamma^n, or 0 if it ends at a terminal. The replay memory works both out.
"""

import tensorflow.compat.v1 as tf


def expected_values(logits: tf.Tensor, support: tf.Tensor) -> tf.Tensor:
    """Q(s, a) = z^T p(s, a): [B, A, N] logits and the [N] atoms z to [B, A]."""
    return tf.reduce_sum(tf.nn.softmax(logits) * support, axis=2)


def for_action(outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Each row's own action: [B, A, N] and [B] to [B, N]."""
    return tf.reduce_sum(outputs * tf.one_hot(action, outputs.shape[1])[:, :, None], axis=1)


def project(returns: tf.Tensor, probabilities: tf.Tensor, support: tf.Tensor) -> tf.Tensor:
    """Phi: shares each return's probability between the two nearest atoms, and loses none.

    This is equation 7 of Bellemare et al. 2017. Its Algorithm 1, with floor and ceiling, drops the
    probability of a return that falls exactly on an atom.

    Args:
        returns: [B, N].
        probabilities: [B, N], of those returns.
        support: [N] evenly spaced atoms, lowest first.

    Returns:
        [B, N]: the probabilities of the atoms.
    """
    # In units of the spacing, the atoms are exactly 0, 1, 2..., and a return's shares add up to 1.
    last = tf.cast(tf.size(support) - 1, returns.dtype)
    place = tf.clip_by_value((returns - support[0]) / (support[-1] - support[0]) * last, 0, last)
    # share[i, j] = max(0, 1 - |place_j - i|)
    shares = tf.nn.relu(1 - tf.abs(place[:, None, :] - tf.range(last + 1)[:, None]))
    return tf.reduce_sum(shares * probabilities[:, None, :], axis=2)


def target_distribution(
    reward: tf.Tensor, discount: tf.Tensor, next_logits: tf.Tensor, support: tf.Tensor
) -> tf.Tensor:
    """Phi d_t^(n), through which no gradient flows.

    Args:
        reward: [B].
        discount: [B].
        next_logits: [B, N] target network's, for the action a* in the state n steps on.
        support: [N].

    Returns:
        [B, N].
    """
    # d = (R + gamma^n z, p(S', a*; theta^-))
    returns = reward[:, None] + discount[:, None] * support
    return tf.stop_gradient(project(returns, tf.nn.softmax(next_logits), support))


def cross_entropy(target: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """It has the gradient of the paper's KL(target || prediction): [B, N] and [B, N] to [B]."""
    return -tf.reduce_sum(target * tf.nn.log_softmax(logits), axis=1)


def kl_divergence(target: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The cross-entropy less the target's own entropy: [B, N] and [B, N] to [B]."""
    entropy = -tf.reduce_sum(tf.math.xlogy(target, target), axis=1)
    return tf.nn.relu(cross_entropy(target, logits) - entropy)  # Rounding may go below 0.


def td_error(q: tf.Tensor, reward: tf.Tensor, discount: tf.Tensor, next_q: tf.Tensor) -> tf.Tensor:
    """Without a distribution: the n-step error. All are [B]."""
    # R + gamma^n Q(S', a*; theta^-) - Q(S, A; theta)
    return tf.stop_gradient(reward + discount * next_q) - q


def huber(error: tf.Tensor) -> tf.Tensor:
    """error^2 / 2 up to 1, and |error| - 1/2 beyond: [B] to [B]."""
    inner = tf.minimum(tf.abs(error), 1.0)
    return inner * (tf.abs(error) - 0.5 * inner)


def priority(loss: tf.Tensor, omega: float) -> tf.Tensor:
    """p = loss^omega, kept above 0 so that every step can be drawn again: [B] to [B]."""
    return tf.pow(tf.cast(loss, tf.float64) + 1e-10, omega)


def importance_weights(priorities: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
    """What undoes the bias of drawing by priority (Schaul et al. 2016, 3.4): [B] to [B]."""
    # w = (size P)^-beta, over the batch's largest w. The size and the total priority cancel.
    return tf.cast(tf.pow(tf.reduce_min(priorities) / priorities, beta), tf.float32)
