"""Knows a game's result in advance, if it must repeat an earlier game step for step.

Without sticky actions, a deterministic policy plays the same game from the same console and state.
Breakout and Pong have only 30 starts, one for each count of no-ops, so most of 200 games repeat.

A stuck game cannot be ended by finding a cycle within it, since its console counts frames. Breakout
takes more than 32,000 steps to return to a state, which is longer than any protocol's cap.
"""

import numpy as np

from testbed.envs.environment import Environment, GameResult
from testbed.support.randomness import Stream


class Repeats:
    """The results of one evaluation's deterministic games, by the position that each began in.

    Args:
        is_released: whether the agent acts by our own code. That keeps nothing between games, and
            draws one number a step to compare with epsilon. Any other draw is a random choice.
    """

    def __init__(self, is_released: bool = False) -> None:
        self._is_released = is_released
        self.results: dict[bytes | None, GameResult] = {}

    def position(self, environment: Environment) -> bytes | None:
        """Returns all that decides a greedy agent's game, or None if chance may have a part too."""
        protocol = environment.protocol
        if not self._is_released or protocol.eval_epsilon or protocol.sticky_probability:
            return None
        console = environment.game.position()
        return console and console + environment.state.tobytes()

    def add(
        self, position: bytes | None, result: GameResult, used: np.random.Generator, acting: Stream
    ) -> None:
        """Keeps a game's result, unless the agent drew noise, sampled or broke a tie in it.

        Args:
            used: the agent's generator, after the game.
            acting: a new stream, whose first generator is that one as it was before the game.
        """
        if position and used.random() == acting.at(0).random(result.length_steps + 1)[-1]:
            self.results[position] = result
