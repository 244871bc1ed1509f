"""Defines what `Environment` needs from a game, be it Atari or the user's own."""

import abc
import dataclasses
import typing
from typing import Any, TypeAlias

import numpy as np

from testbed.envs import pixels

Action: TypeAlias = int | np.ndarray  # A number from 0, or a float32 vector if it is continuous.


@dataclasses.dataclass(frozen=True)
class Spec:
    """The shapes of a game's frames and actions. A state's last axis has `history` frames."""

    num_actions: int
    frame_shape: tuple[int, ...] = (pixels.SIZE, pixels.SIZE)  # Or one axis: a vector or a grid.
    continuous: bool = False  # Then `num_actions` is the length of an action's vector.
    # The shape of a grid before it was flattened, in row-major order. None if it is no grid.
    grid_shape: tuple[int, ...] | None = dataclasses.field(default=None, kw_only=True)

    @property
    def is_image(self) -> bool:
        return len(self.frame_shape) == 2

    @property
    def history(self) -> int:
        """Returns how many frames make a state."""
        return 4 if self.is_image else 1

    @property
    def state_shape(self) -> tuple[int, ...]:
        return (*self.frame_shape, self.history)

    @property
    def dtype(self) -> type[np.generic]:
        return np.uint8 if self.is_image else np.float32


class Outcome(typing.NamedTuple):
    """The frame, the reward and any ending that one step of a game led to."""

    frame: np.ndarray
    reward: float  # Unclipped.
    game_over: bool
    life_lost: bool = False  # Only where the protocol heeds it.
    out_of_time: bool = False  # By the game's own time limit.


class Game(abc.ABC):
    """A game that can be started and stepped. By default it cannot be saved, and never freezes."""

    spec: Spec

    @abc.abstractmethod
    def start(self, random: np.random.Generator) -> np.ndarray:
        """Starts a new game, and returns its first frame."""

    @abc.abstractmethod
    def step(self, action: Action, random: np.random.Generator) -> Outcome:
        """Plays one of the agent's actions, and returns the frame and the reward that follow."""

    def forget_earlier_games(self, random: np.random.Generator) -> None:  # noqa: B027
        """Replaces whatever earlier games would hand on to the next with something drawn anew."""

    def position(self) -> bytes | None:
        """Returns bytes that recur only if the game's whole state does, or None if unknown."""
        return None

    def is_frozen(self, scoreless_steps: int) -> bool:
        """Returns whether the game has stopped for good without being over. It changes nothing.

        `scoreless_steps` have been played since a point was last won or lost.
        """
        return False

    def save(self) -> dict[str, Any] | None:
        """Returns all that decides the game's future, or None if that cannot be known."""
        return None

    def restore(self, saved: dict[str, Any]) -> None:
        """Puts the game back where it was when `save` returned this."""
        raise NotImplementedError

    def close(self) -> None:  # noqa: B027
        """Releases whatever the game holds besides memory."""
