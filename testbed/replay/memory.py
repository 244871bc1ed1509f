"""The replay memory: a ring of the latest steps, from which states and returns are put together."""

import typing
from typing import Any

import lz4.block
import numpy as np

from testbed.envs.environment import Transition
from testbed.envs.game import Spec
from testbed.replay.frames import BLANK, make_frames, refill

# `age` counts the earlier steps of the same episode, up to a full history: 0 opens an episode.
_RECORD = np.dtype([("action", "<i4"), ("reward", "<f4"), ("terminal", "?"), ("age", "u1")])


class Batch(typing.NamedTuple):
    """A minibatch of B transitions, each over k steps: n, or fewer where an episode ends."""

    state: np.ndarray  # [B, *state shape]
    action: np.ndarray  # [B] int32
    reward: np.ndarray  # [B] float32: the discounted sum of k rewards
    discount: np.ndarray  # [B] float32: gamma^k, or 0 if the last step is terminal
    next_state: np.ndarray  # [B, *state shape], k steps on; meaningless where the discount is 0


class ReplayMemory:
    """A ring of the latest steps, from which minibatches of transitions are drawn.

    Steps are numbered from the run's start, and step t lies in slot t % capacity. `sample` draws
    uniformly. Any other scheme can choose among `ready()` and call `batch`.

    Args:
        capacity: in steps. Every slot holds one: neither terminals nor padding take up room.
        gamma: the discount per step.
        n_steps: how many rewards a transition sums before it bootstraps.
        tuned: lets compiled code put images' states together. They are the same.
    """

    def __init__(
        self, capacity: int, spec: Spec, gamma: float, n_steps: int = 1, *, tuned: bool = False
    ) -> None:
        if capacity < spec.history + n_steps:
            raise ValueError(f"capacity must be at least {spec.history + n_steps} steps")
        self.steps = self.episodes = 0  # How many have been added, since the run's start.
        self._lost_steps = 0  # The first ones, which were gone from the memory that was restored.
        self._capacity, self.history = capacity, spec.history
        self._gamma, self._n_steps = gamma, n_steps
        self._records = np.zeros(capacity, _RECORD)
        self._frames = make_frames(capacity, spec, tuned)
        # A step's next frame is the following step's frame, but for the newest step and those
        # where a time limit cut an episode. Theirs are kept here, compressed like the others.
        self._last_frames: dict[int, bytes] = {}
        self._newest_frame = np.zeros(spec.frame_shape, spec.dtype)

    @property
    def padded_steps(self) -> int:
        """Returns the steps added plus the blank frames before each episode, as Dopamine counts."""
        return self.steps + (self.history - 1) * self.episodes

    def add(self, transition: Transition) -> None:
        """Stores a step, in place of the oldest once the memory is full.

        Consecutive states share three of their four frames. Storing both states of each transition
        would keep every frame eight times, so only the newest frame is stored, and `batch` puts
        states together.
        """
        step = self.steps
        previous = self._records[(step - 1) % self._capacity]
        if transition.first and step > 0 and not previous["terminal"]:
            self._last_frames[step - 1] = lz4.block.compress(self._newest_frame.tobytes())
        self._last_frames.pop(step - self._capacity, None)
        self._newest_frame = transition.next_frame

        age = 0 if transition.first else min(int(previous["age"]) + 1, self.history)
        record = (transition.action, transition.reward, transition.terminal, age)
        self._records[step % self._capacity] = record
        self._frames.put(step, transition.frame)
        self.steps += 1
        self.episodes += transition.first

    def ready(self) -> range:
        """Returns the steps that can be drawn: their states are whole, and n rewards have come."""
        return self._ready_after(self.steps)

    def sample(self, size: int, random: np.random.Generator) -> Batch:
        """Returns a minibatch of transitions, drawn uniformly and with replacement."""
        ready = self.ready()
        return self.batch(random.integers(ready.start, ready.stop, size))

    def batch(self, steps: np.ndarray) -> Batch:
        """Returns the transitions that start at the given [B] steps, which must be `ready`.

        With one-step targets, a reward travels back by only one state for each copy of the target
        network. Adding up n real rewards before relying on the network moves it n states at a time.
        The price is noise and bias: the later actions were chosen by an older, exploring policy,
        and nothing corrects for that. So n stays small.

        A sum must not run on into the next episode. Here n is 3, gamma is 0.5, and an episode ends
        with the reward of 8:

        >>> memory = ReplayMemory(9, Spec(2, (1,)), 0.5, n_steps=3)
        >>> frame = np.zeros(1, np.float32)
        >>> for reward in (1, 2, 4, 8, 16, 32):
        ...     ends, opens = reward == 8, reward in (1, 16)
        ...     memory.add(Transition(frame, 0, reward, frame, ends, opens))
        >>> batch = memory.batch(np.arange(4))

        Step 0 sums 1 + 2/2 + 4/4, and step 1 sums 2 + 4/2 + 8/4. Steps 2 and 3 stop short, at 4 +
        8/2 and at 8:

        >>> batch.reward.tolist()
        [3.0, 6.0, 8.0, 8.0]

        Only step 0 goes on to the network's estimate, with gamma^3. The others reach the terminal:

        >>> batch.discount.tolist()
        [0.125, 0.0, 0.0, 0.0]

        A time limit also ends a sum, but the game could have gone on. The discount is then gamma to
        the number of rewards that were summed.
        """
        ready = self.ready()
        if steps.min() < ready.start or steps.max() >= ready.stop:
            raise IndexError(f"only the steps in {ready} are ready")
        offsets = np.arange(self._n_steps + 1)
        window = steps[:, None] + offsets  # [B, n + 1]: the steps to sum over, and the one after.
        records = self._records.take(window % self._capacity)
        ages, terminals = records["age"], records["terminal"][:, :-1]

        # A sum stops at a terminal, where no step of the same episode follows, or after n steps.
        nothing_follows = ((ages == 0) | (window == self.steps))[:, 1:]
        stops = terminals | nothing_follows
        stops[:, -1] = True
        rows, last = np.arange(len(steps)), stops.argmax(axis=1)
        terminal = terminals[rows, last]
        discounts = self._gamma**offsets
        rewards = np.where(offsets <= last[:, None], records["reward"], 0) * discounts

        states = self._states(
            newest=np.concatenate([steps, steps + last + 1]),
            ages=np.concatenate([ages[:, 0], ages[rows, last] + 1]),
        )
        state, next_state = states[: len(steps)], states[len(steps) :]
        for row in (nothing_follows[rows, last] & ~terminal).nonzero()[0]:
            next_state[row, ..., -1] = self._frame_after(int(steps[row] + last[row]))
        return Batch(
            state=state,
            action=records["action"][:, 0],
            reward=rewards[:, :-1].sum(axis=1).astype(np.float32),
            discount=(discounts[last + 1] * ~terminal).astype(np.float32),
            next_state=next_state,
        )

    def save(self) -> dict[str, Any]:
        """Returns the memory's contents, for a checkpoint."""
        size = min(self.steps, self._capacity)
        return {
            "steps": self.steps,
            "episodes": self.episodes,
            "lost_steps": max(self.steps - self._capacity, self._lost_steps),
            "records": self._records[:size],
            "frames": self._frames.save(size),
            "newest_frame": self._newest_frame,
            "cut_steps": np.array(list(self._last_frames), np.int64),
            "last_frames": list(self._last_frames.values()),
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """Fills the memory with what `save` returned. A smaller one keeps the newest steps."""
        self.steps, self.episodes = saved["steps"], saved["episodes"]
        self._lost_steps = saved.get("lost_steps", self.steps - len(saved["records"]))
        refill(self._records, saved["records"], self.steps)
        self._frames.restore(saved["frames"], self.steps)
        self._newest_frame = saved["newest_frame"]
        cuts = zip(saved["cut_steps"].tolist(), saved["last_frames"], strict=True)
        self._last_frames = {step: x for step, x in cuts if step >= self.steps - self._capacity}

    def _ready_after(self, steps: int) -> range:
        """Returns the steps that can be drawn once this many have been added."""
        first = self._first_whole_state(max(steps - self._capacity, self._lost_steps))
        return range(first, steps - self._n_steps + 1)

    def _first_whole_state(self, lost_steps: int) -> int:
        """Returns the first step whose state needs no frame of the run's first `lost_steps`."""
        return lost_steps and lost_steps + self.history - 1

    def _states(self, newest: np.ndarray, ages: np.ndarray) -> np.ndarray:
        """Returns the states that end at these steps, with blank frames before each episode."""
        back = np.arange(self.history)[::-1]
        steps = newest[:, None] - back
        exists = (back <= ages[:, None]) & (steps < self.steps)
        return self._frames.stacks(np.where(exists, steps, BLANK))

    def _frame_after(self, step: int) -> np.ndarray:
        """Returns the frame that the newest step led to, or the last step of a cut episode."""
        newest = self._newest_frame
        if step == self.steps - 1:
            return newest
        return np.ndarray(newest.shape, newest.dtype, lz4.block.decompress(self._last_frames[step]))
