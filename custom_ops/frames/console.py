"""Plays an emulator's frames in compiled code, called from Python or as an op in a graph."""

import ctypes
import typing
import weakref
from collections.abc import Sequence
from ctypes import c_bool, c_char_p, c_int32, c_int64, c_void_p

import numpy as np
import tensorflow.compat.v1 as tf

from custom_ops import kernels
from custom_ops.frames.screens import ScreenShrinker, check_size

MOST_LOGGED_STEPS = 10_000
_HISTORY = 4
_RAM_BYTES = 128


class Addresses(typing.NamedTuple):
    """The addresses of an emulator, its C functions, its screen of palette indices and its RAM."""

    emulator: int
    act: int  # int act(emulator, int action, float paddle_strength): the frame's reward
    lives: int  # int lives(emulator)
    game_over: int  # bool game_over(emulator, bool with_truncation)
    screen: int
    ram: int  # 128 bytes


class _Console(ctypes.Structure):
    """A copy of the struct in cc/frames/console.h."""

    _fields_ = (
        *((name, c_void_p) for name in Addresses._fields),
        *((name, c_void_p) for name in ("shrink", "screens", "frame", "screens_of_frame")),
        ("place_values", c_void_p),
        ("score_jump", c_int64),
        *((name, c_void_p) for name in ("state", "log")),
        *((name, c_int32) for name in ("log_capacity", "logged_steps", "terminal")),
        *((name, c_int32) for name in ("frames", "reward", "life_lost", "has_frame")),
    )


class Console:
    """A player of an emulator's frames, which shrinks the last two screens, without the GIL.

    The caller keeps the emulator alive, and sees to it that its screen has the shrinker's size.

    Args:
        score_jump: what the emulator's score changes by as it rolls over, which is no reward.
        place_values: [128] what a unit of each byte of RAM adds to the score, for a game whose
            rewards hide that jump. Otherwise zeros.
    """

    def __init__(
        self,
        addresses: Addresses,
        shrinker: ScreenShrinker,
        score_jump: int,
        place_values: np.ndarray,
    ) -> None:
        functions = kernels.compiled_functions()
        check_size(_Console, functions.custom_ops_console_bytes())
        self._shrinker, self._frame = shrinker, np.zeros(shrinker.shape, np.uint8)
        self._state = np.zeros((*shrinker.shape, _HISTORY), np.uint8)
        self._screens_of_frame = np.zeros_like(shrinker.screens)
        self._log = np.zeros((MOST_LOGGED_STEPS, 2), np.int32)
        self._place_values = np.array(place_values, np.int32).reshape(_RAM_BYTES)
        self._console = _Console(
            **addresses._asdict(),
            shrink=shrinker.address,
            screens=shrinker.screens.ctypes.data,
            frame=self._frame.ctypes.data,
            screens_of_frame=self._screens_of_frame.ctypes.data,
            place_values=self._place_values.ctypes.data,
            score_jump=score_jump,
            state=self._state.ctypes.data,
            log=self._log.ctypes.data,
            log_capacity=len(self._log),
        )
        self._repeating = False
        self._play = functions.custom_ops_play
        self._play.argtypes = [ctypes.POINTER(_Console), c_char_p, c_int32, c_bool, c_bool]
        self._play.restype = None

    def play(
        self, actions: bytes, until_game_over: bool, until_life_lost: bool
    ) -> tuple[np.ndarray, int, bool, int]:
        """Emulates one frame for each action, or fewer if it stops early.

        Returns:
            The shrunk frame; the rewards' sum; whether a life was lost; and the frames played.
        """
        console = self._console
        if not self._repeating:
            self._play(console, actions, len(actions), until_game_over, until_life_lost)
        self._repeating = False
        return _copy(self._frame), console.reward, bool(console.life_lost), console.frames

    def step(
        self,
        state: tf.Tensor,
        action: tf.Tensor,
        *,
        actions: Sequence[int],
        frames: int,
        until_life_lost: bool,
        clip_reward: bool,
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Adds an op that plays `actions[action]` for some frames, and logs it for `take_log`.

        Returns:
            The state of four frames that follows; the reward; and whether the step ended the game
            or, with `until_life_lost`, a life.
        """
        functions = kernels.compiled_functions()
        number = functions.custom_ops_register_console(ctypes.byref(self._console))
        weakref.finalize(self, functions.custom_ops_unregister_console, number)
        next_state, reward, terminal = kernels.compiled_ops().console_step(
            state, action, number, actions, frames, until_life_lost, clip_reward
        )
        return next_state, reward, terminal

    def take_log(self) -> tuple[list[list[int]], np.ndarray, bool]:
        """Returns the log of what the op has played since the last call, and empties it.

        Returns:
            Each step's action and unclipped reward; the last state; and whether that is terminal.
        """
        console = self._console
        log, console.logged_steps = self._log[: console.logged_steps].tolist(), 0
        return log, _copy(self._state), bool(console.terminal)

    def repeat_last_answer(self) -> None:
        """Makes the next `play` emulate nothing, and report the op's last step as its own."""
        self._repeating = True


def _copy(array: np.ndarray) -> np.ndarray:
    """Returns a copy of a uint8 array, made as bytes since NumPy would give up the GIL for it."""
    return np.ndarray(array.shape, np.uint8, bytearray(array.data))
