"""Counter-based randomness: a draw depends only on the seed, its purpose and a count.

A checkpoint therefore holds no generator, and a resumed run draws what an unbroken one would.
"""

import collections
import contextvars
import hashlib
import json
from typing import Any

import numpy as np

_Calls = collections.Counter["Stream"]
# The step that this thread is at, and how often each stream has been asked for its generator.
_under_way = contextvars.ContextVar[tuple[int, _Calls] | None]("step under way", default=None)


def key(seed: int, *purpose: str | int) -> np.ndarray:
    """Returns a generator's key: two 64-bit words that differ for every seed and purpose."""
    digest = hashlib.sha256("/".join(map(str, (seed, *purpose))).encode()).digest()
    return np.frombuffer(digest[:16], "<u8")


def enter_step(step: int) -> _Calls:
    """Notes that this thread is at a step, and returns each stream's count of calls for it."""
    now = _under_way.get()
    if now is None or now[0] != step:
        _under_way.set(now := (step, _Calls()))
    return now[1]


class Stream:
    """An endless row of independent generators, numbered from 0. Each thread needs its own."""

    def __init__(self, seed: int, *purpose: str | int) -> None:
        self._philox = np.random.Philox(key=key(seed, *purpose))
        # Its state at the start, in lists, which it reads twice as fast as its own arrays.
        self._start: Any = json.loads(json.dumps(self._philox.state, default=np.ndarray.tolist))
        self._generator = np.random.Generator(self._philox)

    def at(self, count: int) -> np.random.Generator:
        """Returns generator number `count`, from its start. It is valid until the next call.

        If `count` is the step that the loop is at, each further call gives another generator. So
        several updates in one step draw different batches.
        """
        # Drawing advances the counter's lowest word, so numbers in its highest never overlap.
        counter, now = self._start["state"]["counter"], _under_way.get()
        counter[2], counter[3] = 0, count
        if now and now[0] == count:
            counter[2] = earlier_calls = now[1].get(self, 0)
            now[1][self] = earlier_calls + 1
        self._philox.state = self._start
        return self._generator
