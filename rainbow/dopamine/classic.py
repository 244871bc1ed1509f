"""Dopamine's settings for CartPole and Acrobot."""

import math
from typing import Any

_DENSE = {"hidden_units": (512, 512), "initializer": "glorot"}

NETWORKS: dict[str, dict[str, Any]] = {  # As changes to a `Config`.
    "cartpole": _DENSE | {"observation_scales": (2.4, 5.0, math.pi / 12, 2 * math.pi)},
    "acrobot": _DENSE | {"observation_scales": (1.0, 1.0, 1.0, 1.0, 5.0, 5.0)},
}
