"""Turns games into an endless stream of steps, with frame history, clipping, limits and scores.

A *game* runs through all its lives and has a score. An *episode* is what the learner sees: the
steps since the frame history was last cleared. Under Nature's protocol, each life is one.
"""

import dataclasses
import typing
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from testbed.config import RunConfig
from testbed.envs.action_log import ActionLog, Opening
from testbed.envs.atari.atari_game import AtariGame
from testbed.envs.atari.emulators import make_emulator
from testbed.envs.game import Action, Game
from testbed.envs.gym.gym_game import GymGame
from testbed.protocols import Protocol
from testbed.support.messages import say
from testbed.support.randomness import Stream

# A game is checked for having frozen each time that it has lasted this many more steps.
FREEZE_CHECK_STEPS = 2_000


class GameResult(typing.NamedTuple):
    """The score and the length of a game that has ended."""

    score: float  # Unclipped, over all lives.
    length_steps: int
    cut: bool  # Ended by a time limit, or because it had frozen.


class Transition(typing.NamedTuple):
    """A step to learn from. It holds each state's newest frame; earlier steps hold the others."""

    frame: np.ndarray
    action: Action
    reward: float  # Clipped, if the protocol says so.
    next_frame: np.ndarray  # Meaningless if the step ended a game or an episode as terminal.
    terminal: bool  # No value lies beyond this step.
    first: bool  # The step opened an episode.
    result: GameResult | None = None  # If it ended a game.


GameMaker = Callable[[RunConfig, Protocol], Game]


def make_game(config: RunConfig, protocol: Protocol) -> Game:
    """Returns the config's Atari game or --env environment, to be played under this protocol."""
    if config.env is not None:
        seen = protocol.resize, [config.action_space], protocol.observations
        return GymGame(config.env, *seen, False, config.env_kwargs, config.observation_keys)
    emulator = make_emulator(config.emulator, str(config.game), protocol.action_set)
    return AtariGame(emulator, protocol, config.tuned)


class Environment:
    """A player of one game after another. The next action is always chosen in `state`."""

    state: np.ndarray
    game_steps: int
    _score: float
    _scoreless_steps: int  # Since this game's last point.
    _action_log: ActionLog | None = None  # On Atari, if training has a replay memory.

    def __init__(self, game: Game, protocol: Protocol, random: Stream) -> None:
        self.spec = game.spec
        self.game = game
        self.protocol = protocol
        self._random = random
        self._steps, self._is_endless = 0, True
        self._start_game(random.at(0))

    @classmethod
    def for_training(cls, config: RunConfig, worker: int = 0) -> Self:
        """Returns an environment to train in. Each worker's has its own random draws."""
        purpose = f"training environment {worker}" if worker else "training environment"
        game = make_game(config, config.protocol)
        environment = cls(game, config.protocol, Stream(config.seed, purpose))
        if config.replay_steps and isinstance(game, AtariGame):
            environment._action_log = ActionLog(config.replay_steps)
            environment._action_log.add_game(0, game)
        return environment

    @classmethod
    def for_evaluation(
        cls, config: RunConfig, max_episode_steps: int, random: Stream, make: GameMaker = make_game
    ) -> Self:
        """Returns an environment to evaluate in, where a lost life does not change the play."""
        protocol = config.protocol
        if protocol.life_loss != "dopamine":  # Dopamine clears the history in evaluations too.
            protocol = dataclasses.replace(protocol, life_loss="ignore")
        protocol = dataclasses.replace(protocol, max_episode_steps=max_episode_steps)
        return cls(make(config, protocol), protocol, random)

    def start_separate_game(self, random: Stream) -> None:
        """Starts a game that depends on these draws alone. No other begins when it ends."""
        self._random, self._steps, self._is_endless = random, 0, False
        self.game.forget_earlier_games(chance := random.at(0))
        self._start_game(chance)

    def step(self, action: Action) -> Transition:
        """Plays an action and returns its transition. If that ends the game, the next begins."""
        protocol = self.protocol
        self._steps += 1
        random = self._random.at(self._steps)
        outcome = self.game.step(action, random)
        self._count_step(outcome.reward)
        if self._action_log:
            self._action_log.add_action(int(action) % self.spec.num_actions)

        out_of_time = outcome.out_of_time and protocol.env_time_limit
        cut = not outcome.game_over and (out_of_time or self.is_cut_at(self.game_steps))
        ended = cut or outcome.game_over
        transition = Transition(
            frame=self._frame,
            action=action,
            reward=min(max(outcome.reward, -1), 1) if protocol.clip_rewards else outcome.reward,
            next_frame=outcome.frame,
            terminal=outcome.game_over
            or outcome.life_lost
            or (cut and protocol.time_limit == "terminal"),
            first=self._first,
            result=GameResult(self._score, self.game_steps, cut) if ended else None,
        )
        if not ended:
            self._push_frame(outcome.frame, first=outcome.life_lost and protocol.life_loss != "zoo")
        elif self._is_endless:
            self._start_game(random)
        return transition

    def is_cut_at(self, game_steps: int) -> bool:
        """Returns whether the game, which has come to this step, is at its limit or has frozen."""
        if game_steps == self.protocol.max_episode_steps:
            return True
        return game_steps % FREEZE_CHECK_STEPS == 0 and self._is_frozen()

    def steps_until_cut(self, steps: int) -> int:
        """Returns how many of the next `steps` can be played before the game is cut short."""
        until_limit = self.protocol.max_episode_steps - self.game_steps
        steps = min(steps, until_limit) if until_limit > 0 else steps
        until_check = FREEZE_CHECK_STEPS - self.game_steps % FREEZE_CHECK_STEPS
        return until_check if until_check < steps and self._is_frozen() else steps

    def note_played(self, rewards: Sequence[float], state: np.ndarray) -> None:
        """Counts steps that a graph played on the emulator, and that ended no episode."""
        self._steps += len(rewards)
        for reward in rewards:
            self._count_step(reward)
        self.state, self._frame, self._first = state, state[..., -1], False

    def save(self) -> dict[str, Any]:
        """Returns all that `restore` needs in order to go on from this step."""
        log = {"action_log": self._action_log.save()} if self._action_log else {}
        return log | {
            "game": self.game.save(),
            "steps": self._steps,
            "state": self.state,
            "first": self._first,
            "score": self._score,
            "game_steps": self.game_steps,
            "scoreless_steps": self._scoreless_steps,
        }

    def restore(self, saved: dict[str, Any], *, quiet: bool = False) -> None:
        """Goes on from a saved step or, if the game could not be saved, starts a new one."""
        self._steps = saved["steps"]
        if saved["game"] is None:
            if not quiet:
                say("An --env environment cannot be saved, so it starts a new episode.")
            self._start_game(self._random.at(self._steps))
            return
        self.game.restore(saved["game"])
        self.state, self._first = saved["state"], saved["first"]
        self._frame = np.ascontiguousarray(self.state[..., -1])
        self._score, self.game_steps = saved["score"], saved["game_steps"]
        self._scoreless_steps = saved.get("scoreless_steps", 0)  # Formats 1 and 2 lack it.
        if self._action_log:
            self._action_log.restore(saved.get("action_log"))

    def start_again(self, opening: Opening) -> None:
        """Goes back to the start of an Atari game, so that its logged actions can be repeated."""
        self._steps, self._action_log = opening.step, None
        self._score, self.game_steps, self._scoreless_steps = 0.0, 0, 0
        game = typing.cast(AtariGame, self.game)
        self._push_frame(game.start_again(opening.snapshot, opening.noop_frames), first=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.game.close()

    def _start_game(self, random: np.random.Generator) -> None:
        """Starts a new game, with no score and no earlier frames."""
        self._score, self.game_steps, self._scoreless_steps = 0.0, 0, 0
        self._push_frame(self.game.start(random), first=True)
        if self._action_log and isinstance(self.game, AtariGame):
            self._action_log.add_game(self._steps, self.game)

    def _count_step(self, reward: float) -> None:
        """Adds a step to this game's score and length."""
        self._score += reward
        self.game_steps += 1
        self._scoreless_steps = 0 if reward else self._scoreless_steps + 1

    def _is_frozen(self) -> bool:
        return self.game.is_frozen(self._scoreless_steps)

    def _push_frame(self, frame: np.ndarray, first: bool) -> None:
        """Adds a frame to `state`. If it is an episode's first, the earlier ones become zeros."""
        before = np.zeros(self.spec.state_shape, self.spec.dtype) if first else self.state
        self.state = state_after(before, frame)
        self._frame, self._first = frame, first


def state_after(state: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """Returns a new state, oldest frame first, that has dropped one frame and gained this one."""
    frame = np.asarray(frame, state.dtype)
    if state.shape[-1] == 1:
        return frame[..., None].copy()
    # As bytes, since NumPy would give up the GIL for these short copies, and then wait for it.
    # Frames interleave in memory, so moving every pixel one place drops the oldest.
    after = bytearray(state.tobytes()[1:] + b"\0")
    after[state.shape[-1] - 1 :: state.shape[-1]] = frame.tobytes()
    return np.ndarray(state.shape, np.uint8, after)
