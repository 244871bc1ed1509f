"""A tree of sums, for drawing slots in proportion to their priorities (Schaul et al. 2016)."""

import math

import numpy as np

# Each level costs a batch several NumPy calls, so the tree is wide: a million slots take three.
_CHILDREN, _MOST_ROOT_CHILDREN = 32, 2_048
_FEW_NODES = 64  # Up to here, adding a node up twice costs less than looking for repeats.


class SumTree:
    """A tree of sums over the priorities of `capacity` slots, which are all 0 at first.

    A sum is always added up afresh from its children, never adjusted, so no error builds up.
    """

    def __init__(self, capacity: int) -> None:
        if capacity < 1:
            raise ValueError(f"capacity must be at least 1, not {capacity}")
        self._levels: list[np.ndarray] = []  # The leaves first. Row i holds node i's children.
        nodes = capacity
        while nodes > _MOST_ROOT_CHILDREN or not self._levels:
            nodes = -(-nodes // _CHILDREN)
            self._levels.append(np.zeros((nodes, _CHILDREN)))
        self._leaves = self._levels[0].reshape(-1)[:capacity]
        self._root = np.zeros(nodes)  # The sums of its children.
        self._sums = [*(level.reshape(-1) for level in self._levels[1:]), self._root]

    @property
    def total(self) -> float:
        """Returns the sum of all the priorities."""
        return float(self._root.cumsum()[-1])

    def get(self, slots: np.ndarray) -> np.ndarray:
        """Returns the priorities of these slots."""
        return np.asarray(self._leaves[slots])

    def set(self, slots: np.ndarray, priorities: np.ndarray | float) -> None:
        """Gives these slots new priorities, and adds up the sums above them again."""
        if not len(slots):
            return
        priorities = np.asarray(priorities)
        if not 0 <= priorities.min() <= priorities.max() < np.inf:
            raise ValueError("priorities must be finite and not negative")
        self._leaves[slots] = priorities
        nodes = slots % len(self._leaves)
        for children, sums in zip(self._levels, self._sums, strict=True):
            nodes = nodes // _CHILDREN
            if len(nodes) > _FEW_NODES:
                nodes = np.unique(nodes)
            sums[nodes] = children.take(nodes, axis=0).sum(axis=1)

    def find(self, shares: np.ndarray) -> np.ndarray:
        """Returns the slots that lie these [B] shares along the total. None has priority 0.

        Lay the priorities end to end, and pick a random point on that line: it falls in each slot's
        stretch in proportion to the priority. A running total would find the slot, but a million
        sums would have to be redone whenever a priority changed. In a tree, each node holds the sum
        of its children, so a change or a search visits only one node on each level.

        Here a node has 32 children, so 64 slots make two nodes. Their sums are 1 + 2 and 3 + 4:

        >>> tree = SumTree(64)
        >>> tree.set(np.array([5, 6, 40, 41]), np.array([1, 2, 3, 4]))
        >>> tree.total
        10.0

        Half of the total is 5. That is past the first node's 3, so the search enters the second
        with 2 left. Slot 40 covers the first 3 there, so it is the one:

        >>> tree.find(np.array([0.5])).tolist()
        [40]

        Ten evenly spaced points find each slot as often as its priority says:

        >>> tree.find((np.arange(10) + 0.5) / 10).tolist()
        [5, 6, 6, 40, 40, 40, 41, 41, 41, 41]
        """
        ends = self._root.cumsum()
        if (total := ends[-1]) == 0:
            raise ValueError("every priority is 0")
        # Rounding must not carry a query past the last child that has any priority.
        remaining = np.minimum(shares * total, math.nextafter(total, 0))
        nodes, rows = ends.searchsorted(remaining, side="right"), np.arange(len(shares))
        start = ends[nodes - 1] * (nodes > 0)
        for level in reversed(self._levels):
            ends = level.take(nodes, axis=0).cumsum(axis=1)
            remaining = np.minimum(remaining - start, np.nextafter(ends[:, -1], 0))
            child = (ends > remaining[:, None]).argmax(axis=1)
            start = ends[rows, child - 1] * (child > 0)
            nodes = nodes * _CHILDREN + child
        return np.asarray(nodes)
