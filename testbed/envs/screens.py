"""A game's last two screens, and the frame that an agent sees of them.

Games draw some sprites only on every other frame, so it is made from the maximum of the two.
"""

import typing

import numpy as np

from testbed.envs import pixels
from testbed.envs.emulators import AlePy, Emulator
from testbed.errors import UserError
from testbed.protocols import Protocol


class Screens(typing.Protocol):
    def clear(self) -> None:
        """Makes both black."""

    def grab(self, slot: int) -> None:
        """Keeps the emulator's screen, as the older (0) or the newer (1)."""

    def frame(self) -> np.ndarray: ...
    def save(self) -> np.ndarray: ...
    def restore(self, saved: np.ndarray) -> None: ...


def make_screens(emulator: Emulator, protocol: Protocol, tuned: bool) -> Screens:
    if tuned and isinstance(emulator, AlePy) and protocol.pixels == "nature":
        return IndexedScreens(emulator, protocol)
    return PlainScreens(emulator, protocol)


class PlainScreens:
    """In RGB or in grey, as the protocol says."""

    def __init__(self, emulator: Emulator, protocol: Protocol) -> None:
        self._emulator, self._resize = emulator, protocol.resize
        self._colour, self._to_frame = (
            protocol.pixels != "dopamine",
            pixels.TO_FRAME[protocol.pixels],
        )
        self._screens = np.stack([emulator.screen(self._colour)] * 2)

    def clear(self) -> None:
        self._screens[:] = 0

    def grab(self, slot: int) -> None:
        self._screens[slot] = self._emulator.screen(self._colour)

    def frame(self) -> np.ndarray:
        return self._to_frame(np.maximum(*self._screens), self._resize)

    def save(self) -> np.ndarray:
        return self._screens.copy()

    def restore(self, saved: np.ndarray) -> None:
        self._screens[:] = saved


class IndexedScreens:
    """Nature's frames, byte for byte, from the emulator's palette indices by compiled code."""

    def __init__(self, emulator: AlePy, protocol: Protocol) -> None:
        import custom_ops  # Loads TensorFlow, which the plain form does without.

        self._palette = emulator.palette()
        height, width = emulator.indices.shape
        rows, rows_total = pixels.resize_weights(height, protocol.resize)
        columns, columns_total = pixels.resize_weights(width, protocol.resize)
        divisor = sum(pixels.LUMINANCE) * rows_total * columns_total
        try:
            self._shrink = custom_ops.ScreenShrinker(
                self._palette, pixels.LUMINANCE, rows.toarray(), columns.toarray(), divisor
            )
        except custom_ops.BuildError as error:
            raise UserError(str(error)) from error
        # NumPy would give up the GIL for so short a copy, and then have to wait for it.
        self._slots = [screen.data.cast("B") for screen in self._shrink.screens]
        self._source = emulator.indices.data.cast("B")

    def clear(self) -> None:
        self._shrink.screens[:] = 0  # Black, in every palette.

    def grab(self, slot: int) -> None:
        self._slots[slot][:] = self._source

    def frame(self) -> np.ndarray:
        return self._shrink()

    def save(self) -> np.ndarray:
        """In RGB, so that a checkpoint resumes under either form."""
        return np.asarray(self._palette[self._shrink.screens])

    def restore(self, saved: np.ndarray) -> None:
        colours, places = np.unique(saved @ [1 << 16, 1 << 8, 1], return_inverse=True)
        rgb = colours[:, None] >> np.array([16, 8, 0]) & 255
        nearest = abs(rgb[:, None] - self._palette).sum(axis=2).argmin(axis=1)
        self._shrink.screens[:] = nearest[places]
