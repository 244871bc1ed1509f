"""The two Atari emulators, behind the few calls that a protocol needs.

Both emulate without the GIL. Neither is ever sticky: ALE's own sticky actions do not survive a
save and restore, so `AtariGame` draws them.
"""

import ctypes
import functools
import sys
import typing
from collections.abc import Callable
from typing import Any

import ale_py
import numpy as np

from testbed.envs import games
from testbed.errors import UserError

NOOP = 0  # ALE's number for it, in every game.


class Emulator(typing.Protocol):
    actions: list[int]  # The game's minimal set, as ALE numbers them.

    def act(self, action: int) -> int:
        """Emulates one frame, and returns its reward."""

    def screen(self, colour: bool) -> np.ndarray:
        """A new [H, W, 3] RGB or [H, W] grey array. After `restore`, stale until the next frame."""

    def lives(self) -> int: ...
    def game_over(self) -> bool: ...
    def reset(self) -> None: ...
    def save(self) -> bytes: ...
    def restore(self, state: bytes) -> None: ...


def make_emulator(name: str, rom: str) -> Emulator:
    emulator = AlePy(rom) if name == "ale-py" else AtariPy(rom)
    # Q*bert diverges when it is restored into an emulator that has never run.
    for _ in range(10):
        emulator.act(NOOP)
    return emulator


class _Ale:
    """What the two bindings of the Arcade Learning Environment spell alike."""

    def __init__(self, ale: Any, rom: str) -> None:
        ale.setInt("random_seed", 1)  # By default, the clock.
        ale.setFloat("repeat_action_probability", 0.0)
        ale.loadROM(str(games.rom_path(rom)))
        self._ale = ale

    def lives(self) -> int:
        return int(self._ale.lives())

    def game_over(self) -> bool:
        return bool(self._ale.game_over())

    def reset(self) -> None:
        self._ale.reset_game()


class AlePy(_Ale):
    def __init__(self, rom: str) -> None:
        ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)
        super().__init__(ale_py.ALEInterface(), rom)
        self.actions = [action.value for action in self._ale.getMinimalActionSet()]
        self._act = _act_without_gil(self._ale)

    def act(self, action: int) -> int:
        return self._act(action, 1.0)  # At full paddle strength, as by default.

    def screen(self, colour: bool) -> np.ndarray:
        return np.asarray(self._ale.getScreenRGB() if colour else self._ale.getScreenGrayscale())

    def save(self) -> bytes:
        return bytes(self._ale.cloneState(include_rng=True).serialize())

    def restore(self, state: bytes) -> None:
        self._ale.restoreState(ale_py.ALEState(state))


def _act_without_gil(ale: ale_py.ALEInterface) -> Callable[[int, float], int]:
    """C++'s `ale::ALEInterface::act`, bound to `ale`.

    ale-py's own `act` holds the GIL, so threads could not emulate side by side. Its library exports
    the C++ method, and ctypes releases the GIL around a call. This leans on how ale-py is built,
    which is why its version is pinned.
    """
    library = ctypes.CDLL(sys.modules["ale_py._ale_py"].__file__)
    act = getattr(library, "_ZN3ale12ALEInterface3actENS_6ActionEf", None)
    # nanobind keeps the C++ object inside the Python one, at an offset stored behind the header.
    offset = ctypes.c_int32.from_address(id(ale) + object.__basicsize__).value
    inside = object.__basicsize__ < offset < type(ale).__basicsize__
    if act is not None and type(type(ale)).__module__ == "nanobind" and inside:
        act.argtypes, act.restype = [ctypes.c_void_p, ctypes.c_int, ctypes.c_float], ctypes.c_int
        bound = functools.partial(act, id(ale) + offset)
        frames = ale.getFrameNumber()
        bound(NOOP, 1.0)
        if ale.getFrameNumber() == frames + 1:
            return bound
    raise UserError(
        f"This build of ale-py {ale_py.__version__} cannot be stepped without the GIL. "
        "Install the one from PyPI: pip install --force-reinstall 'ale-py==0.12.1'."
    )


class AtariPy(_Ale):
    def __init__(self, rom: str) -> None:
        try:
            import atari_py
        except ImportError as error:
            raise UserError(
                "--emulator atari-py needs the `legacy` extra. In the checkout, run `make legacy` "
                "or `pip install '.[legacy]'`."
            ) from error
        super().__init__(atari_py.ALEInterface(), rom)
        self.actions = self._ale.getMinimalActionSet().tolist()

    def act(self, action: int) -> int:
        return int(self._ale.act(action))

    def screen(self, colour: bool) -> np.ndarray:
        # getScreenRGB gives BGR.
        ale = self._ale
        return np.asarray(ale.getScreenRGB2() if colour else ale.getScreenGrayscale()[..., 0])

    def save(self) -> bytes:
        state = self._ale.cloneSystemState()
        encoded = bytes(self._ale.encodeState(state))
        self._ale.deleteState(state)
        return encoded

    def restore(self, state: bytes) -> None:
        decoded = self._ale.decodeState(np.frombuffer(state, np.uint8).copy())
        self._ale.restoreSystemState(decoded)
        self._ale.deleteState(decoded)
