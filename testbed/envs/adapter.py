"""Translates between an agent's network and a Gymnasium environment that the user steps."""

import contextlib
from typing import Any

import numpy as np

from testbed.config import RunConfig
from testbed.envs import pixels
from testbed.envs.environment import make_game, state_after
from testbed.envs.game import Action
from testbed.envs.gym.gym_game import GymGame
from testbed.envs.gym.observations import RamBytes, Vectors
from testbed.support.errors import UserError

_XITARI_PONG = (0, 2, 3)  # Where its three actions are among the six of ALE/Pong-v5.
_WRONG_INPUT = (TypeError, ValueError, LookupError)


class Adapter:
    """A translator that turns observations into a network's states, and its actions back.

    Attributes:
        state: the latest one, as the user sees it. A vector has the environment's own numbers.
        network_state: the same as the network sees it, with any wide numbers scaled.
        vectors: what flattens and scales the observations, unless they are pictures.
        box: the space of continuous actions, if the environment has those.
        action_set: otherwise, [A, ...] the environment's action for each of the network's.
    """

    def __init__(self, config: RunConfig) -> None:
        with contextlib.closing(make_game(config, config.protocol)) as game:
            self._config, self._spec = config, game.spec
        self._gym = gym = game if isinstance(game, GymGame) else None
        self._observer = gym.observer if gym else RamBytes() if config.sees_ram else None
        self.vectors = self._observer if isinstance(self._observer, Vectors) else None
        self.box = gym.action_space if gym and game.spec.continuous else None
        if self.box is None:
            self.action_set = np.array([self.action(n) for n in range(game.spec.num_actions)])
        self.reset()

    def reset(self) -> None:
        """Forgets the earlier frames."""
        self.state = self.network_state = np.zeros(self._spec.state_shape, self._spec.dtype)

    def see(self, observation: Any) -> np.ndarray:
        """Returns the network's state after this observation.

        On Atari, an observation is a screen, or the last two, or else the RAM.
        """
        try:
            observation = self._kept_part(observation)
            if self._observer:
                frame = self._observer.frame(observation)
            else:
                frame = pixels.atari_frame(observation, self._config.protocol, self._config.game)
        except _WRONG_INPUT as error:
            raise UserError(
                f"That is not one of this environment's observations ({error}). "
                "Give it alone: reset() and step() return it first, beside other things."
            ) from error
        self.state = self.network_state = state_after(self.network_state, frame)
        if self.vectors:
            self.state = state_after(self.state, self.vectors.flatten(observation))
        return self.network_state

    def network_states(self, states: Any) -> np.ndarray:
        """Returns the network's states for a batch of the user's, or of vector observations."""
        spec = self._spec
        with contextlib.suppress(UserError, *_WRONG_INPUT):
            if self.vectors:
                flat = np.stack([_numbers(self.vectors, self._kept_part(x)) for x in states])
                return self.vectors.scale(flat)[..., None]
            states = np.asarray(states)
            if states.shape[1:] == spec.state_shape and states.dtype == spec.dtype:
                return np.asarray(states)
        given = f"{states.dtype} of {states.shape}" if isinstance(states, np.ndarray) else "these"
        raise UserError(
            f"This agent takes a batch of {'finite observations, or of ' * bool(self.vectors)}"
            f"{np.dtype(spec.dtype)} states of the shape {spec.state_shape}, not {given}. `act` "
            "makes a state from observations, and keeps it as `state`."
        )

    def action(self, action: Action) -> Action:
        """Returns the network's action as the environment takes it."""
        if self._gym:
            return self._gym.into_space(action)
        is_xitari_pong = (self._config.game, self._config.protocol.action_set) == ("pong", "xitari")
        return _XITARI_PONG[int(action)] if is_xitari_pong else action

    def outputs(self, predicted: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """Returns the outputs with `actions` renumbered or clipped to suit the environment."""
        if self.box is not None:
            return predicted | {"actions": np.stack([self.action(x) for x in predicted["actions"]])}
        action_set = self.typed_action_set(predicted["actions"].dtype)
        return predicted | {"actions": action_set[predicted["actions"]], "action_set": action_set}

    def typed_action_set(self, network_type: Any) -> np.ndarray:
        """Returns `action_set` in the network's type or, if actions have parts, in their own."""
        return (
            self.action_set.astype(network_type) if self.action_set.ndim == 1 else self.action_set
        )

    def _kept_part(self, observation: Any) -> Any:
        """Returns what --observation-keys leaves of an observation for the observer."""
        return self._gym.kept_part(observation) if self._gym else observation


def _numbers(vectors: Vectors, given: Any) -> np.ndarray:
    """Returns the [N] unscaled numbers of an observation, which may be flat already."""
    with contextlib.suppress(ValueError):  # A tuple of unlike parts has no shape.
        if np.shape(given) in (vectors.frame_shape, (*vectors.frame_shape, 1)):
            return np.ravel(given)
    return vectors.flatten(given)
