"""Makes ops of an environment's steps, so that one call of a session can play many of them."""

import typing
from collections.abc import Callable
from typing import TypeVar

import numpy as np
import tensorflow.compat.v1 as tf

from custom_ops import Console
from testbed.envs.atari.atari_game import AtariGame
from testbed.envs.environment import Environment, GameResult, Transition, state_after
from testbed.protocols import FRAMES_PER_STEP
from testbed.support.errors import NotFinite

_Results = TypeVar("_Results")

# The values of the protocol's settings that the compiled step can play, and the settings that act
# only outside it. Any other setting or value, such as a new one, is played by `PythonSteps`.
_COMPILED_RULES: dict[str, tuple[object, ...]] = {
    "sticky_probability": (0,),
    "life_loss": ("lua", "a3c", "dopamine", "reset", "ignore"),
    "pixels": ("nature",),
    "resize": ("area", "bilinear"),
    "clip_rewards": (True, False),
    "time_limit": ("bootstrap",),
}
_LEFT_TO_PYTHON = {
    *("name", "action_set", "max_noops", "min_noops", "noop_unit", "max_episode_steps"),
    *("observations", "env_time_limit", "eval_epsilon", "eval_steps", "eval_episodes"),
    *("finish_episodes", "report_episodes", "report_max_episode_steps", "report_weights"),
}


class StepTensors(typing.NamedTuple):
    """The outputs of the op that plays one step."""

    next_state: tf.Tensor  # What the action led to, even if a new episode then begins.
    reward: tf.Tensor  # Clipped, if the protocol says so.
    terminal: tf.Tensor  # No value lies beyond this step.
    ended: tf.Tensor  # By that or by a time limit. The same call must play no further step.


class PlayedSteps(typing.NamedTuple):
    """The count of the steps that one call of the session played, and how they ended."""

    steps: int
    ended: bool  # An episode.
    result: GameResult | None  # If it ended a game.


class GraphEnvironment(typing.Protocol):
    """An environment that a graph can step."""

    environment: Environment

    def step(self, state: tf.Tensor, action: tf.Tensor) -> StepTensors:
        """Adds the op that plays an action in `state`, which must be the environment's own."""

    def allowed_steps(self, steps: int) -> int:
        """Returns how many of this many steps the next call may play."""

    def play(self, call: Callable[[], _Results]) -> tuple[_Results, PlayedSteps]:
        """Makes a call that runs the op at least once. The environment is then up to date."""


def in_graph(environment: Environment) -> GraphEnvironment:
    """Returns the environment's steps as ops: compiled ones if they can play it, or else Python's.

    Both play the same games, but the compiled ones need no GIL. They would pass over a subclass's
    own `step`.
    """
    game, settings = environment.game, vars(environment.protocol)
    can_play = all(
        name in _LEFT_TO_PYTHON or value in _COMPILED_RULES.get(name, ())
        for name, value in settings.items()
    )
    if can_play and type(environment) is Environment and type(game) is AtariGame and game.console:
        return CompiledSteps(environment, game, game.console)
    return PythonSteps(environment)


class PythonSteps:
    """A `GraphEnvironment` whose op calls `Environment.step`, and so serves any game."""

    def __init__(self, environment: Environment) -> None:
        self.environment = environment
        self._transitions: list[Transition] = []
        self._failure: BaseException | None = None

    def step(self, state: tf.Tensor, action: tf.Tensor) -> StepTensors:
        # TensorFlow spends longer on each output than CartPole does on a step, so there are few.
        next_state, scalars = tf.numpy_function(
            self._step, [state, action], [state.dtype, tf.float32]
        )
        next_state.set_shape(state.shape)
        reward, terminal, ended = tf.unstack(scalars, 3)
        for scalar in (reward, terminal, ended):
            scalar.set_shape([])
        return StepTensors(next_state, reward, terminal > 0, ended > 0)

    def allowed_steps(self, steps: int) -> int:
        return steps

    def play(self, call: Callable[[], _Results]) -> tuple[_Results, PlayedSteps]:
        self._transitions.clear()
        self._failure = None
        try:
            results = call()
        except tf.errors.OutOfRangeError:
            if self._failure is None:
                raise
        if self._failure is not None:
            raise self._failure
        last = self._transitions[-1]
        return results, PlayedSteps(len(self._transitions), _ends_episode(last), last.result)

    def _step(self, state: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Plays a step for the op. Returns the next state, and the other `StepTensors` as a row."""
        try:
            transition = self.environment.step(action.copy() if action.ndim else int(action))
        except BaseException as error:
            # Passing through the session would lose its type and its traceback, so `play` raises
            # it. StopIteration ends the call, before any update, and TensorFlow logs nothing.
            self._failure = error
            if isinstance(error, NotFinite):
                error.unrecorded_steps = len(self._transitions) + 1
            raise StopIteration from None
        self._transitions.append(transition)
        scalars = transition.reward, transition.terminal, _ends_episode(transition)
        return state_after(state, transition.next_frame), np.array(scalars, np.float32)


class CompiledSteps:
    """A `GraphEnvironment` whose op plays the emulator itself. Python catches up after each call.

    All that follows the end of an episode, such as a score, a reset or no-ops, is left to
    `Environment.step`, so the protocol's rules for that exist once.
    """

    def __init__(self, environment: Environment, game: AtariGame, console: Console) -> None:
        self.environment, self._game, self._console = environment, game, console

    def step(self, state: tf.Tensor, action: tf.Tensor) -> StepTensors:
        protocol = self.environment.protocol
        next_state, reward, terminal = self._console.step(
            state,
            action,
            actions=self._game.actions,
            frames=FRAMES_PER_STEP,
            until_life_lost=protocol.life_loss != "ignore",
            clip_reward=protocol.clip_rewards,
        )
        return StepTensors(next_state, reward, terminal, ended=terminal)

    def allowed_steps(self, steps: int) -> int:
        """Stops a call where the game will be cut, since the op knows nothing of that."""
        return self.environment.steps_until_cut(steps)

    def play(self, call: Callable[[], _Results]) -> tuple[_Results, PlayedSteps]:
        results, environment = call(), self.environment
        log, state, terminal = self._console.take_log()
        steps = len(log)
        ended = terminal or environment.is_cut_at(environment.game_steps + steps)
        last = log.pop() if ended else None
        self._game.note_played([action for action, _ in log])
        environment.note_played([reward for _, reward in log], state)
        if last is None:
            return results, PlayedSteps(steps, False, None)
        self._console.repeat_last_answer()
        return results, PlayedSteps(steps, True, environment.step(last[0]).result)


def _ends_episode(transition: Transition) -> bool:
    return transition.terminal or transition.result is not None
