"""Rings of frames, each filed under the number of its step."""

import contextlib
from typing import Any, TypeVar

import cv2
import lz4.block
import numpy as np

from testbed.envs.game import Spec
from testbed.support.startup import load_tensorflow

BLANK = -1  # In place of a step: a frame of zeros.

_Steps = TypeVar("_Steps", int, np.ndarray)


class CompressedFrames:
    """A ring of images, compressed without loss.

    Nearby frames are mostly alike, so one in 64 is also kept whole, as LZ4's dictionary for the
    frames up to the next. Any frame can still be read alone.
    """

    STEPS_PER_KEY = 64

    def __init__(self, capacity: int, spec: Spec) -> None:
        self._blank = np.zeros(spec.frame_shape, np.uint8)
        self._frames = [b""] * capacity
        # Both the oldest and the newest frames may lie part of the way through a key's steps.
        self._keys = [b""] * (capacity // self.STEPS_PER_KEY + 2)

    def put(self, step: int, frame: np.ndarray) -> None:
        """Compresses and stores a step's frame. The steps of one key must come in order."""
        raw, key = frame.tobytes(), self._key_slot(step)
        if step % self.STEPS_PER_KEY == 0:
            self._keys[key] = raw
        compressed = lz4.block.compress(raw, store_size=False, dict=self._keys[key])
        self._frames[step % len(self._frames)] = compressed

    def frame(self, step: int) -> np.ndarray:
        """Returns a step's frame, decompressed."""
        if step == BLANK:
            return self._blank
        compressed, key = self._frames[step % len(self._frames)], self._keys[self._key_slot(step)]
        raw = lz4.block.decompress(compressed, self._blank.size, dict=key)
        return np.ndarray(self._blank.shape, np.uint8, raw)

    def stacks(self, steps: np.ndarray) -> np.ndarray:
        """Returns the [N, 84, 84, history] states made of the frames of [N, history] steps."""
        frames = {step: self.frame(step) for step in np.unique(steps).tolist()}
        states = np.empty((len(steps), *self._blank.shape, steps.shape[1]), np.uint8)
        for state, row in zip(states, steps.tolist(), strict=True):
            cv2.merge([frames[step] for step in row], state)  # Many times faster than np.stack.
        return states

    def save(self, size: int) -> dict[str, Any]:
        """Returns the ring's first `size` slots, for a checkpoint."""
        return {"frames": self._frames[:size], "keys": list(self._keys)}

    def restore(self, saved: dict[str, Any], steps: int) -> None:
        """Fills the ring with what `save` returned after this many steps."""
        refill(self._frames, saved["frames"], steps)
        refill(self._keys, saved["keys"], -(-steps // self.STEPS_PER_KEY))

    def _key_slot(self, step: _Steps) -> _Steps:
        """Returns where the whole frame lies that this step's was compressed against."""
        slot: _Steps = step // self.STEPS_PER_KEY % len(self._keys)
        return slot


class TunedFrames(CompressedFrames):
    """A ring of compressed images whose states, the same byte for byte, compiled code makes."""

    def __init__(self, capacity: int, spec: Spec) -> None:
        import custom_ops

        super().__init__(capacity, spec)
        self._stack_frames = custom_ops.stack_frames
        self._blank_key = self._blank.tobytes()
        self._blank_block = lz4.block.compress(self._blank_key, store_size=False)
        self.stacks(np.full((1, spec.history), BLANK))  # Builds the code now, if it is missing.

    def stacks(self, steps: np.ndarray) -> np.ndarray:
        """Returns the [N, 84, 84, 4] states made of the frames of [N, 4] steps."""
        steps = steps.ravel()
        blocks = [self._frames[slot] for slot in (steps % len(self._frames)).tolist()]
        keys = [self._keys[slot] for slot in self._key_slot(steps).tolist()]
        for place in np.flatnonzero(steps == BLANK).tolist():
            blocks[place], keys[place] = self._blank_block, self._blank_key
        return self._stack_frames(blocks, keys, self._blank.shape)


class PlainFrames:
    """A ring of vector observations, which are too small to compress."""

    def __init__(self, capacity: int, spec: Spec) -> None:
        self._frames = np.zeros((capacity, *spec.frame_shape), spec.dtype)

    def put(self, step: int, frame: np.ndarray) -> None:
        """Stores a step's observation, in place of the oldest once the ring is full."""
        self._frames[step % len(self._frames)] = frame

    def frame(self, step: int) -> np.ndarray:
        """Returns a step's observation."""
        return np.asarray(self._frames[step % len(self._frames)])

    def stacks(self, steps: np.ndarray) -> np.ndarray:
        """Returns the [N, size, history] states made of the observations of [N, history] steps."""
        frames = self._frames.take(steps % len(self._frames), axis=0)
        frames[steps == BLANK] = 0
        return np.asarray(frames.transpose(0, *range(2, frames.ndim), 1))

    def save(self, size: int) -> dict[str, Any]:
        """Returns the ring's first `size` slots, for a checkpoint."""
        return {"frames": self._frames[:size]}

    def restore(self, saved: dict[str, Any], steps: int) -> None:
        """Fills the ring with what `save` returned after this many steps."""
        refill(self._frames, saved["frames"], steps)


def refill(ring: Any, saved: Any, count: int) -> None:
    """Copies the newest items that fit from a saved ring of any size, which was given `count`."""
    number = max(count - min(len(ring), len(saved)), 0)
    while number < count:
        to, source = number % len(ring), number % len(saved)
        size = min(len(ring) - to, len(saved) - source, count - number)  # Until either one wraps.
        ring[to : to + size] = saved[source : source + size]
        number += size


def make_frames(capacity: int, spec: Spec, tuned: bool) -> CompressedFrames | PlainFrames:
    """Returns an empty ring of frames, of the kind that suits these observations."""
    if not spec.is_image:
        return PlainFrames(capacity, spec)
    if tuned and spec.history == 4:
        load_tensorflow()  # Which the plain form does without.
        import custom_ops

        # The states are the same. If the ops cannot be built, it is for the agent to say so.
        with contextlib.suppress(custom_ops.BuildError):
            return TunedFrames(capacity, spec)
    return CompressedFrames(capacity, spec)
