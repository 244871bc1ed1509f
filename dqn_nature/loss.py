"""The Q-learning loss (Mnih et al. 2015, Algorithm 1 and Methods). B: batch, A: actions."""

import tensorflow.compat.v1 as tf


def value_of(q: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Q(s, a): [B, A] values and [B] actions to [B]."""
    return tf.reduce_sum(q * tf.one_hot(action, q.shape[1]), axis=1)


def q_target(reward: tf.Tensor, discount: tf.Tensor, next_q: tf.Tensor) -> tf.Tensor:
    """Algorithm 1's y, through which no gradient flows.

    Args:
        reward: [B] clipped reward.
        discount: [B] gamma, or 0 where s' is terminal.
        next_q: [B, A] target network's values for s'.

    Returns:
        [B].
    """
    # y = r + gamma max_a' Q(s', a'; theta^-)
    return tf.stop_gradient(reward + discount * tf.reduce_max(next_q, axis=1))


def double_q_target(
    reward: tf.Tensor, discount: tf.Tensor, next_q: tf.Tensor, next_online_q: tf.Tensor
) -> tf.Tensor:
    """The Double DQN target of van Hasselt et al. 2016.

    As `q_target`, but the online network's [B, A] values for s' choose the action.
    """
    # y = r + gamma Q(s', argmax_a' Q(s', a'; theta); theta^-)
    return tf.stop_gradient(reward + discount * value_of(next_q, tf.argmax(next_online_q, axis=1)))


def huber(error: tf.Tensor) -> tf.Tensor:
    """The loss whose slope is the error clipped to [-1, 1] (Methods). [B] to [B].

    Clipping the error inside a squared loss is not the same: that zeroes the slope of large errors.
    """
    # error^2 / 2 up to 1, and |error| - 1/2 beyond
    size = tf.abs(error)
    inner = tf.minimum(size, 1.0)
    return 0.5 * tf.square(inner) + (size - inner)


def squared(error: tf.Tensor) -> tf.Tensor:
    """The loss without error clipping, halved to equal `huber` for small errors. [B] to [B]."""
    return 0.5 * tf.square(error)
