"""The actions behind a replay memory's frames, from which the emulator can make those again.

In many games, such as Seaquest, a reset leaves some of the last game in the console. So play can
begin again only from a snapshot. One is kept for a few dozen games, which can then be played side
by side.
"""

import typing
from typing import Any

import numpy as np

from testbed.envs.atari.atari_game import AtariGame

EXTRA_STEPS = 128  # Kept beyond the memory's, whose oldest frames are compressed against earlier.
_OPENINGS = 50  # Within the steps that are kept.


class Opening(typing.NamedTuple):
    """The start of a game, from which it and all later games can be played again."""

    step: int  # How many came before it.
    snapshot: bytes  # Of the console, before its reset.
    noop_frames: int


class ActionLog:
    """A list of a few games' openings, with every action since the first of them."""

    def __init__(self, replay_steps: int) -> None:
        self.openings: list[Opening] = []
        self.actions = bytearray()
        self._kept_steps = replay_steps + EXTRA_STEPS

    def add_action(self, action: int) -> None:
        """Records a step's action, unless no game has opened since the log began."""
        if self.openings:
            self.actions.append(action)

    def add_game(self, step: int, game: AtariGame) -> None:
        """Records a new game's opening if one is due, and forgets what the memory has forgotten."""
        openings = self.openings
        if not openings or step - openings[-1].step >= self._kept_steps / _OPENINGS:
            openings.append(Opening(step, *game.opening()))
        while len(openings) > 1 and openings[1].step <= step - self._kept_steps:
            del self.actions[: openings[1].step - openings[0].step], openings[0]

    def save(self) -> dict[str, Any]:
        """Returns the openings and the actions, for a checkpoint."""
        return {
            "steps": np.array([opening.step for opening in self.openings], np.int64),
            "snapshots": [opening.snapshot for opening in self.openings],
            "noop_frames": np.array([opening.noop_frames for opening in self.openings], np.int64),
            "actions": bytes(self.actions),
        }

    def restore(self, saved: dict[str, Any] | None) -> None:
        """Fills the log with what `save` returned, or empties it if a checkpoint had none."""
        self.openings, self.actions = [], bytearray()
        if saved:
            columns = saved["steps"].tolist(), saved["snapshots"], saved["noop_frames"].tolist()
            self.openings += (Opening(*row) for row in zip(*columns, strict=True))
            self.actions += saved["actions"]
