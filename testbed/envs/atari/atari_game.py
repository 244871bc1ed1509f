"""Plays an Atari game under a protocol: action repeat, sticky actions, no-op starts and flicker."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from testbed.envs.atari.emulators import NOOP, Emulator
from testbed.envs.atari.roll_over import RAM_BYTES
from testbed.envs.atari.screens import make_screens
from testbed.envs.game import Action, Game, Outcome, Spec
from testbed.protocols import FRAMES_PER_STEP, Protocol

_MOST_SHUFFLING_FRAMES = 256  # A one-byte count of frames can then have any value.
# After 30 minutes without a point, a screen that answers the joystick is no sign of a live game.
# No less will do: random play is also scoreless in some live games, such as Enduro.
_STALLED_STEPS = 27_000


class AtariGame(Game):
    """An Atari game under a protocol. `tuned` lets compiled code make the same frames."""

    def __init__(self, emulator: Emulator, protocol: Protocol, tuned: bool = False) -> None:
        actions = len(emulator.actions)
        self.spec = Spec(actions, (RAM_BYTES,)) if protocol.observations == "ram" else Spec(actions)
        self._emulator = emulator
        self._protocol = protocol
        self._held_action = NOOP
        self._screens = make_screens(emulator, protocol, tuned)
        self.actions, self.console = emulator.actions, self._screens.console

    def start(self, random: np.random.Generator) -> np.ndarray:
        self._emulator.reset()
        return self._play_noops(random)

    def opening(self) -> tuple[bytes, int]:
        """Returns the snapshot and the frames of no-ops behind a game that has just started."""
        saved = self._emulator.save()
        return saved["before_reset"], len(saved["played"])

    def start_again(self, snapshot: bytes, noop_frames: int) -> np.ndarray:
        """Starts the game that had this `opening`, and returns its first frame."""
        self._emulator.restore({"before_reset": snapshot, "played": b""})
        return self._play_noop_frames(noop_frames)

    def step(self, action: Action, random: np.random.Generator) -> Outcome:
        emulator, rule = self._emulator, self._protocol.life_loss
        held, actions = self._held_action, bytearray()
        for _ in range(FRAMES_PER_STEP):
            # One number at a time, since NumPy gives up the GIL to draw an array.
            if random.random() >= self._protocol.sticky_probability:
                held = emulator.actions[action]
            actions.append(held)
        observed, reward, life_lost, frames = self._screens.play(
            bytes(actions), until_game_over=True, until_life_lost=rule not in ("ignore", "zoo")
        )
        self._held_action = actions[frames - 1]
        life_lost &= rule != "ignore"

        if life_lost and rule in ("lua", "a3c") and not emulator.game_over():
            # The authors' Lua code asks for a new game here. Theirs is not over, so the no-op that
            # would have reset it is simply one more.
            observed = self._play_noops(random, extra=int(rule == "lua"))
        game_over = emulator.game_over() or (life_lost and rule == "reset")
        return Outcome(observed, reward, game_over, life_lost)

    def forget_earlier_games(self, random: np.random.Generator) -> None:
        """Rewinds the console, and plays a few random seconds in place of the game before.

        A reset sets the console's timer at random, and keeps its RAM. Solaris takes its own random
        numbers from the one, and Surround from the other. From a console that was merely rewound,
        they would always begin alike.
        """
        self._emulator.rewind(random)
        frames = random.integers(1, _MOST_SHUFFLING_FRAMES + 1)
        self._screens.play(bytes(random.choice(self.actions, frames).tolist()))

    def position(self) -> bytes | None:
        return self._emulator.position()

    def is_frozen(self, scoreless_steps: int) -> bool:
        return self._emulator.is_frozen(screens_count=scoreless_steps < _STALLED_STEPS)

    def note_played(self, actions: Sequence[int]) -> None:
        """Records whole steps, none of them sticky, that a graph played on the `console`."""
        for action in actions:
            self._held_action = self.actions[action]
            self._emulator.note_played(bytes([self._held_action]) * FRAMES_PER_STEP)

    def save(self) -> dict[str, Any]:
        return {
            "emulator": self._emulator.save(),
            "held_action": self._held_action,
            "screens": self._screens.save(),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        self._emulator.restore(saved["emulator"])
        self._held_action = saved["held_action"]
        self._screens.restore(saved["screens"])

    def _play_noops(self, random: np.random.Generator, extra: int = 0) -> np.ndarray:
        """Plays a random count of no-ops, without their rewards, and returns the last frame."""
        least, most = self._protocol.min_noops, self._protocol.max_noops
        noops = extra + (int(random.integers(least, most + 1)) if most else 0)
        frames_each = FRAMES_PER_STEP if self._protocol.noop_unit == "steps" else 1
        return self._play_noop_frames(noops * frames_each)

    def _play_noop_frames(self, frames: int) -> np.ndarray:
        """Forgets the earlier screens, plays frames of no-ops, and returns the agent's frame."""
        self._held_action = NOOP
        self._screens.clear()
        if frames < 2:
            self._screens.grab(0)
        return self._screens.play(bytes([NOOP]) * frames).frame
