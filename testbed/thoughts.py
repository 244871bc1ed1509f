"""What an agent makes of a state, for `watch` to show. A: actions; N: atoms."""

import typing

import numpy as np


class Thoughts(typing.NamedTuple):
    """An agent fills in those that it has."""

    q: np.ndarray | None = None  # [A]
    support: np.ndarray | None = None  # [N]: the returns that...
    distributions: np.ndarray | None = None  # [A, N]: ...these give probabilities to.
    value: float | None = None
    policy: np.ndarray | None = None  # [A] probabilities
    mean_action: np.ndarray | None = None  # [A], of a Gaussian policy
