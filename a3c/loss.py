"""The actor-critic's equations (Mnih et al. 2016, Section 4). T: a rollout's steps, A: actions.

Each loss is summed over the rollout, as Algorithm S3 accumulates its gradients.
"""

import numpy as np
import scipy.signal
import tensorflow.compat.v1 as tf


def returns(rewards: np.ndarray, last_value: float, gamma: float) -> np.ndarray:
    """Algorithm S3's R for each step: [T] to [T].

    Args:
        rewards: [T].
        last_value: the value of the state after the last action, or 0 if that is terminal.
        gamma: the discount.
    """
    # Backwards from R = last_value:  R <- r + gamma R
    return _discounted_sums(np.append(rewards, last_value), gamma)[:-1]


def advantages(
    rewards: np.ndarray, values: np.ndarray, last_value: float, gamma: float, gae_lambda: float
) -> np.ndarray:
    """How much better each action did than V expected: [T] rewards and [T] values to [T].

    At `gae_lambda` 1 the sum telescopes to the paper's R - V(s). Below 1 it is equation 16 of
    Schulman et al. 2016 (arXiv:1506.02438), generalized advantage estimation.
    """
    # delta = r + gamma V(s') - V(s);  backwards from A = 0:  A <- delta + gamma lambda A
    deltas = rewards + gamma * np.append(values[1:], last_value) - values
    return _discounted_sums(deltas, gamma * gae_lambda)


def _discounted_sums(x: np.ndarray, discount: float) -> np.ndarray:
    # The filter y[n] - discount y[n - 1] = x[n], run from the end.
    return np.asarray(scipy.signal.lfilter([1.0], [1.0, -discount], x[::-1])[::-1])


def log_probability(logits: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """log pi(a | s): [T, A] logits and [T] actions to [T]."""
    # Not the log of a softmax, which is infinite once a probability rounds to 0.
    return tf.reduce_sum(tf.nn.log_softmax(logits) * tf.one_hot(action, logits.shape[1]), axis=1)


def entropy(logits: tf.Tensor) -> tf.Tensor:
    """H(pi(s)), in nats: [T, A] to [T]."""
    log_pi = tf.nn.log_softmax(logits)
    return -tf.reduce_sum(tf.exp(log_pi) * log_pi, axis=1)


def policy_loss(log_probability: tf.Tensor, advantage: tf.Tensor) -> tf.Tensor:
    """The loss whose gradient is the policy gradient, negated: [T] and [T] to a scalar."""
    # -log pi(a | s) A, where A is a constant: this term must not train V.
    return -tf.reduce_sum(log_probability * tf.stop_gradient(advantage))


def value_loss(value: tf.Tensor, target: tf.Tensor) -> tf.Tensor:
    """The squared error, which the paper does not clip: [T] and [T] to a scalar."""
    # (R - V(s))^2
    return tf.reduce_sum(tf.square(tf.stop_gradient(target) - value))
