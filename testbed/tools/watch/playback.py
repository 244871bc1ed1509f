"""Plays an evaluation's games, and hands their pictures to a window or a video."""

import contextlib
import dataclasses
import typing

import numpy as np

from testbed import trials
from testbed.config import RunConfig
from testbed.envs.environment import GameResult
from testbed.envs.game import Action
from testbed.protocols import Protocol
from testbed.runs.stored import StoredAgent
from testbed.support.messages import say
from testbed.support.stopping import StopRequest
from testbed.tools.watch.displays import Display
from testbed.tools.watch.filming import FilmedAtari, FilmedGym
from testbed.tools.watch.panel import Panel

if typing.TYPE_CHECKING:  # It would import TensorFlow more slowly than `load_tensorflow` does.
    from testbed.agents import GraphAgent


class _Stopped(Exception):
    """The end of a showing: the window was closed, the time is up, or Ctrl-C was pressed."""


class _ShownAgent:
    """A wrapper of an agent, which shows each step once it has been played."""

    def __init__(
        self, agent: "GraphAgent", display: Display, max_seconds: float | None, thoughts: bool
    ) -> None:
        self._agent, self._display, self._max_seconds = agent, display, max_seconds
        self._with_thoughts = thoughts
        self._pictures = 0
        self.stop = StopRequest()

    def make_game(self, config: RunConfig, protocol: Protocol) -> FilmedAtari | FilmedGym:
        """Returns a game that keeps its pictures, and remembers it as the one to show."""
        self._game = (FilmedAtari if config.env is None else FilmedGym)(config, protocol)
        self._panel = Panel(self._game.action_names)
        return self._game

    def start_game(self) -> None:
        self._agent.start_game()

    def act(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> Action:
        """Returns the agent's action, and draws its outputs if they are to be shown."""
        thoughts = self._agent.predict(state[None]) if self._with_thoughts else None
        if thoughts and isinstance(self._game, FilmedGym) and self._game.spec.continuous:
            thoughts["actions"] = np.reshape(self._game.into_space(thoughts["actions"]), (1, -1))
        action = self._agent.act(state, epsilon, random)
        self._beside = None if thoughts is None else self._panel.draw(thoughts, action)
        return action

    def show_step(self) -> None:
        """Sends the last step's pictures to the display, and raises `_Stopped` if it is time."""
        rate = self._game.pictures_per_second
        for picture in self._game.pictures:
            parts = [picture] if self._beside is None else [picture, self._beside]
            is_wanted = self._display.show(_side_by_side(parts), rate)
            self._pictures += 1
            if not is_wanted or self.stop or self._pictures >= rate * (self._max_seconds or np.inf):
                raise _Stopped


def show_games(
    stored: StoredAgent, display: Display, episodes: int, max_seconds: float | None, thoughts: bool
) -> list[GameResult]:
    """Plays the reported evaluation's games on a display, and returns those that were finished."""
    config = stored.config
    trial = dataclasses.replace(trials.Trial.reported(config.protocol), episodes=episodes)

    def announce(game: GameResult) -> None:
        say(f"Game {len(board.results)}: score {game.score:g}{', cut short' * game.cut}")

    board = trials.Scoreboard(trial, announce)
    with stored.opened() as agent, display.opened():
        shown = _ShownAgent(agent, display, max_seconds, thoughts)
        environment = trials.open_environment(config, trial, trials.REPORTED, shown.make_game)
        with environment, shown.stop.listening(), contextlib.suppress(_Stopped):
            for _ in trials.play_games(shown, environment, config, trials.REPORTED, board):
                shown.show_step()
    return board.results


def _side_by_side(parts: list[np.ndarray]) -> np.ndarray:
    """Joins pictures from left to right, on a black one of the even size that codecs need."""
    height, width = max(len(part) for part in parts), sum(part.shape[1] for part in parts)
    whole = np.zeros((height + height % 2, width + width % 2, 3), np.uint8)
    left = 0
    for part in parts:
        top = (height - len(part)) // 2
        whole[top : top + len(part), left : left + part.shape[1]] = part
        left += part.shape[1]
    return whole
