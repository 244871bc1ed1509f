"""Plays a Gymnasium or Gym environment as a `Game`, under the current API or Gym's old one."""

import inspect
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from testbed.envs.game import Action, Game, Outcome, Spec
from testbed.envs.gym import loading
from testbed.envs.gym.observations import make_observer, space_kind, spaces_module
from testbed.protocols import Observations
from testbed.support.errors import NotFinite, UserError
from testbed.support.messages import say

MAX_COMBINATIONS = 1_024  # Of a MultiDiscrete's or MultiBinary's parts. Each needs its own output.

_HINTS = {
    "Box": " For Box, use python -m a3c.train --preset continuous.",
    "Discrete": " For Discrete, use another --preset.",
}


class GymGame(Game):
    """The game of an --env environment, seen as 84x84 grey frames or as float32 vectors."""

    def __init__(
        self,
        name: str,
        resize: str = "area",
        action_spaces: Sequence[str] = ("Discrete",),
        observations: Observations = "auto",
        rendering: bool = False,
        env_kwargs: Sequence[str] = (),
        observation_keys: Sequence[str] = (),
    ) -> None:
        self._name, self._keys = name, observation_keys
        self._env, self._time_limit_steps = loading.load(name, rendering, env_kwargs)
        self._steps = 0
        for needed in ("action_space", "observation_space", "reset", "step"):
            if not hasattr(self._env, needed):
                raise UserError(
                    f"--env {name} is not a Gymnasium or Gym environment: it has no {needed}."
                )

        self.action_space, self._space = self._env.action_space, self._env.observation_space
        actions, self._combinations = space_kind(self.action_space), None
        if actions in ("MultiDiscrete", "MultiBinary"):
            actions, self._combinations = "Discrete", _combinations(self.action_space, name)
        if actions not in action_spaces:
            raise UserError(
                f"--env {name} has the actions {self.action_space}. Only "
                f"{' or '.join(action_spaces)} ones are supported here.{_HINTS.get(actions, '')}"
            )
        if self._combinations is not None:
            size = len(self._combinations)
        else:
            size = self.action_space.low.size if actions == "Box" else int(self.action_space.n)
        self.observer = make_observer(self._env, name, resize, observations, observation_keys)
        self.spec = Spec(
            size, self.observer.frame_shape, actions == "Box", grid_shape=self.observer.grid_shape
        )

    def start(self, random: np.random.Generator) -> np.ndarray:
        # Seeding every game makes it depend on the run's step count alone, as all other draws do.
        seed = int(random.integers(2**31))
        self._steps = 0
        if _reset_takes_seed(self._env):
            result = self._env.reset(seed=seed)
        else:
            if hasattr(self._env, "seed"):  # Gym's old API.
                self._env.seed(seed)
            result = self._env.reset()
        has_info = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        if has_info and isinstance(self._space, spaces_module(self._space).Tuple):
            has_info = not self._space.contains(result)  # It may be a pair that ends in a Dict.
        return self._observe(result[0] if has_info else result)

    def step(self, action: Action, random: np.random.Generator) -> Outcome:
        result = self._env.step(self.into_space(action))
        self._steps += 1
        if len(result) == 5:
            observation, reward, terminated, truncated, _ = result
        else:
            observation, reward, done, info = result
            truncated = done and info.get("TimeLimit.truncated", False)
            terminated = done and not truncated
        reward = np.asarray(reward).item()
        if not math.isfinite(reward):
            raise NotFinite(f"--env {self._name} gave a reward of {reward}")
        out_of_time = bool(truncated) or self._steps == self._time_limit_steps
        return Outcome(
            self._observe(observation), float(reward), bool(terminated), out_of_time=out_of_time
        )

    def close(self) -> None:
        """Closes the environment. If that fails, it says so and raises nothing.

        A simulator that has died may fail here too. That must neither hide the error that killed
        it, nor fail a run that has been saved.
        """
        try:
            if hasattr(self._env, "close"):
                self._env.close()
        except Exception as error:
            say(f"--env {self._name} could not be closed: {error!r}")

    def into_space(self, action: Action) -> Action:
        """Returns the agent's action as the environment takes it: a member of its action space."""
        space = self.action_space
        if self._combinations is not None:
            return np.array(self._combinations[action])
        if not self.spec.continuous:
            return int(getattr(space, "start", 0)) + action
        bounded = np.clip(np.reshape(action, space.shape), space.low, space.high)
        return np.asarray(bounded if space.dtype.kind == "f" else bounded.round(), space.dtype)

    def kept_part(self, observation: Any) -> Any:
        """Returns the one part of a Dict that --observation-keys names, or else the whole."""
        is_one_part = len(self._keys) == 1 and isinstance(observation, Mapping)
        return observation[self._keys[0]] if is_one_part else observation

    def _observe(self, observation: Any) -> np.ndarray:
        """Keeps an observation as the latest, and returns the agent's frame for it."""
        self.observation = self.kept_part(observation)
        return self.observer.frame(self.observation)


def _combinations(space: Any, name: str) -> np.ndarray:
    """Returns every action of a MultiDiscrete or MultiBinary space. The last part varies first."""
    sizes = np.broadcast_to(getattr(space, "nvec", 2), space.shape).ravel().tolist()
    if math.prod(sizes) > MAX_COMBINATIONS:
        raise UserError(
            f"--env {name} has the actions {space}, whose parts combine in more than "
            f"{MAX_COMBINATIONS:,} ways. Offer the useful ones as a Discrete space, with "
            "gymnasium.wrappers.TransformAction."
        )
    counts = np.reshape(list(itertools.product(*map(range, sizes))), (-1, *space.shape))
    return np.asarray(counts + getattr(space, "start", 0), space.dtype)


def _reset_takes_seed(env: Any) -> bool:
    """Returns whether `reset` takes a seed. A wrapper's **kwargs leave that to what it wraps."""
    parameters = inspect.signature(env.reset).parameters
    passes_on = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    if passes_on and hasattr(env, "env"):
        return _reset_takes_seed(env.env)
    return "seed" in parameters or (passes_on and not hasattr(env, "seed"))
