"""Decides how long an evaluation is, and which games count if they are played side by side."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Self

from testbed.envs.environment import GameResult
from testbed.protocols import Protocol


@dataclasses.dataclass(frozen=True)
class Trial:
    """The length of an evaluation: `episodes` whole games or, if that is 0, `steps`."""

    episodes: int
    steps: int
    max_episode_steps: int  # 0 for no cap
    finish_last_episode: bool

    @classmethod
    def periodic(cls, protocol: Protocol) -> Self:
        """Returns the length of an evaluation during training, which selects the best weights."""
        episodes = protocol.eval_episodes
        cap = protocol.report_max_episode_steps if episodes else protocol.max_episode_steps
        return cls(episodes, protocol.eval_steps, cap, protocol.finish_episodes)

    @classmethod
    def reported(cls, protocol: Protocol) -> Self:
        """Returns the length of the test that gives the score in a paper's table."""
        return cls(
            protocol.report_episodes, protocol.eval_steps, protocol.report_max_episode_steps, True
        )

    def needs_step(self, earlier_games: int, earlier_steps: int, game_steps: int) -> bool:
        """Returns whether a game that has lasted `game_steps` goes on, after those earlier ones."""
        if self.episodes:
            return earlier_games < self.episodes
        return earlier_steps + (0 if self.finish_last_episode else game_steps) < self.steps

    def __str__(self) -> str:
        length = f"{self.episodes} games" if self.episodes else f"{self.steps} steps"
        cap = f"games cut at {self.max_episode_steps} steps" if self.max_episode_steps else "no cap"
        return f"{length}; {cap}"


class Scoreboard:
    """A record of numbered games, which counts just those that playing them in order would.

    Threads may play later games before the earlier ones' lengths are known. To keep whichever ended
    first would favour short games. So a game counts only once all those before it have, and is
    given up as soon as they are known to leave it no room.
    """

    def __init__(self, trial: Trial, on_game: Callable[[GameResult], None] | None = None) -> None:
        self.results: list[GameResult] = []  # Of the games that count, in order.
        self._trial, self._on_game, self._lock = trial, on_game, threading.Lock()
        self._counted_steps = 0
        self._steps: list[int] = []  # Of each game so far.
        self._uncounted: dict[int, GameResult] = {}

    def game_numbers(self) -> Iterator[int]:
        """Yields the next number that no thread has taken, for as long as its game may count."""
        while True:
            with self._lock:
                number = len(self._steps)
                self._steps.append(0)
            if not self.goes_on(number, 0):
                return
            yield number

    def goes_on(self, number: int, game_steps: int) -> bool:
        """Notes that a game has lasted this many steps, and returns whether it may still count."""
        with self._lock:
            self._steps[number] = game_steps
            earlier_steps = self._counted_steps + sum(self._steps[len(self.results) : number])
        return self._trial.needs_step(number, earlier_steps, game_steps)

    def add(self, number: int, result: GameResult) -> None:
        """Notes a game's result, and counts each finished game whose turn has now come."""
        with self._lock:
            self._steps[number], self._uncounted[number] = result.length_steps, result
            while game := self._uncounted.pop(len(self.results), None):
                before_last_step = len(self.results), self._counted_steps, game.length_steps - 1
                if not self._trial.needs_step(*before_last_step):
                    return
                self.results.append(game)
                self._counted_steps += game.length_steps
                if self._on_game:
                    self._on_game(game)
