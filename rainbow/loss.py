"""Rainbow's equations (Hessel et al. 2018). B: batch, A: actions, N: atoms.

A transition spans n steps. Its `reward` is their discounted sum (equation 2), and its `discount` is
gamma^n, or 0 if it ends at a terminal. The replay memory works both out.
"""

import tensorflow.compat.v1 as tf


def expected_values(logits: tf.Tensor, support: tf.Tensor) -> tf.Tensor:
    """Q(s, a) = z^T p(s, a): [B, A, N] logits and the [N] atoms z to [B, A].

    A Q-value is only a mean: a sure 0 and an even chance of -2 or 2 look the same. Distributional
    learning predicts how likely each return is. The possible returns are fixed in advance, as N
    evenly spaced atoms called the support, and a softmax over each action's N logits gives their
    probabilities.

    The agent still acts on the mean. What it gains is in the learning: each transition gives the
    network a whole distribution to match, and outcomes that differ are kept apart instead of
    averaged. To predict all that, the hidden layers must tell apart states that a mean would
    confuse, and the mean then rests on better features. That is the usual explanation: the gain
    itself is a measured one, not a proved one.

    >>> support = tf.constant([-2.0, 0.0, 2.0])
    >>> logits = tf.log([[[0.5, 0.25, 0.25]]])
    >>> q = expected_values(logits, support)
    >>> f"{q[0, 0]:.2f}"  # -2/2 + 0/4 + 2/4
    '-0.50'
    """
    return tf.reduce_sum(tf.nn.softmax(logits) * support, axis=2)


def for_action(outputs: tf.Tensor, action: tf.Tensor) -> tf.Tensor:
    """Each row's own action: [B, A, N] and [B] to [B, N]."""
    return tf.reduce_sum(outputs * tf.one_hot(action, outputs.shape[1])[:, :, None], axis=1)


def project(returns: tf.Tensor, probabilities: tf.Tensor, support: tf.Tensor) -> tf.Tensor:
    """Phi: shares each return's probability between the two nearest atoms, and loses none.

    The target's returns have been shifted and shrunk, so they fall between the atoms. The loss
    compares two distributions atom by atom, so the target must first be put back on them. Rounding
    to the nearest atom would erase any shift of less than half the spacing. Sharing in proportion
    to nearness keeps the mean, unless a return lies beyond the support and is clipped to its end.

    Take three atoms, a reward of 1 and a discount of 0.75:

    >>> support = tf.constant([-2.0, 0.0, 2.0])
    >>> p = tf.constant([[0.5, 0.25, 0.25]])
    >>> returns = 1 + 0.75 * support[None]
    >>> returns.numpy().tolist()
    [[-0.5, 1.0, 2.5]]

    First, find each return's place on a ruler where the atoms are 0, 1 and 2. The last return is
    off the end, and is clipped:

    >>> place = tf.clip_by_value((returns + 2) / 2, 0, 2)
    >>> place.numpy().tolist()
    [[0.75, 1.5, 2.0]]

    Second, compare every atom with every return, by broadcasting to [B, N, N]. An atom's share is 1
    less the distance, and never below 0. Each row is an atom. Each column is a return, and adds up
    to 1:

    >>> atom = tf.range(3.0)[:, None]
    >>> shares = tf.nn.relu(1 - abs(place[:, None] - atom))
    >>> print(shares[0].numpy())
    [[0.25 0.   0.  ]
     [0.75 0.5  0.  ]
     [0.   0.5  1.  ]]

    Third, each atom collects its shares of the probabilities. The middle one gets 0.75 of 0.5 and
    0.5 of 0.25:

    >>> project(returns, p, support).numpy().tolist()
    [[0.125, 0.5, 0.375]]

    This is equation 7 of Bellemare et al. 2017. Their Algorithm 1 finds the two neighbours by floor
    and ceiling instead. For a return exactly on an atom those are equal, both shares come out as 0,
    and its probability is lost.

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

    This is Q-learning's target, applied to every atom. If the return from the later state is z,
    then the return from this one is the reward plus the discounted z. So the probabilities stay as
    the target network gave them, and the atoms under them move.

    At a terminal the discount is 0, so all the atoms land on the reward, whatever the network says.
    A reward of 0.5 is a quarter of the way from the atom 0 to the atom 2:

    >>> support = tf.constant([-2.0, 0.0, 2.0])
    >>> reward, discount = tf.constant([0.5]), tf.zeros([1])
    >>> logits = tf.constant([[3.0, 1.0, 4.0]])
    >>> d = target_distribution(reward, discount, logits, support)
    >>> print(d.numpy().round(2))
    [[0.   0.75 0.25]]

    Args:
        reward: [B] discounted sum of n rewards.
        discount: [B] gamma^n, or 0 at a terminal.
        next_logits: [B, N] from the target network, for the action a* in the state n steps on.
        support: [N] atoms.

    Returns:
        [B, N] probabilities of the atoms.
    """
    # d = (R + gamma^n z, p(S', a*; theta^-))
    returns = reward[:, None] + discount[:, None] * support
    return tf.stop_gradient(project(returns, tf.nn.softmax(next_logits), support))


def cross_entropy(target: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """The loss of the predicted distribution: [B, N] probabilities and [B, N] logits to [B].

    The paper minimises the KL divergence from the target. That is this cross-entropy less the
    target's own entropy, which is a constant, so the two have the same gradient. For each logit it
    is the predicted probability less the target's. That lies between -1 and 1, so DQN's error
    clipping is not needed. The whole gradient's norm is still capped, as in the dueling paper,
    against the rare batch that would make it huge.
    """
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
    """p = loss^omega, kept above 0 so that every step can be drawn again: [B] to [B].

    Uniform replay spends most of its updates on transitions that the network already predicts well,
    while a rare reward waits its turn among a million others. The last loss of a transition is a
    cheap guess at how much is left to learn from it.

    Always taking the largest losses would replay a few transitions endlessly, among them those that
    are merely random. So the draw is by chance, and omega softens it. At 0 it is uniform. At 0.5, a
    loss 16 times as large is drawn 4 times as often.

    The loss here is the KL divergence, which is 0 once a prediction is perfect. The cross-entropy
    has the same gradient, but it does not rank the same. It also holds the target's entropy, which
    no learning removes. Early in training that is much the larger part, and makes all priorities
    nearly equal.
    """
    return tf.pow(tf.cast(loss, tf.float64) + 1e-10, omega)


def importance_weights(priorities: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
    """What undoes the bias of drawing by priority (Schaul et al. 2016, 3.4): [B] to [B].

    A value is an average over outcomes. If surprising outcomes are replayed more often than they
    happen, the network learns the average of a game in which they are common. To undo that, a
    transition that is drawn 4 times as often should count a quarter as much. Beta = 1 does so
    exactly:

    >>> priorities = tf.constant([1.0, 4.0, 16.0])
    >>> importance_weights(priorities, 1.0).numpy().tolist()
    [1.0, 0.25, 0.0625]

    A smaller beta corrects only in part:

    >>> importance_weights(priorities, 0.5).numpy().tolist()
    [1.0, 0.5, 0.25]

    The weights are divided by the largest in the batch, so that they only ever shorten a step. That
    division also cancels the memory's size and the total priority, which is why neither appears
    here.
    """
    # w / max w = (size P)^-beta / (size min P)^-beta = (min p / p)^beta
    return tf.cast(tf.pow(tf.reduce_min(priorities) / priorities, beta), tf.float32)
