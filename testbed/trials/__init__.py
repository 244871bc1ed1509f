"""Scores an agent. Each evaluation has new environments, so it leaves training untouched.

A game depends only on the seed, the evaluation's purpose and its own number. So any thread may play
it, and the scores are the same on any number of cores.
"""

import contextlib
import functools
import statistics
import typing
from collections.abc import Callable, Iterator

import numpy as np

from testbed.config import RunConfig
from testbed.envs.environment import Environment, GameMaker, GameResult, make_game
from testbed.papers import Actor
from testbed.support import threads
from testbed.support.messages import say
from testbed.support.randomness import Stream
from testbed.trials.counting import Scoreboard as Scoreboard
from testbed.trials.counting import Trial as Trial
from testbed.trials.repeats import Repeats

REPORTED = "reported score"  # The purpose of the games that `evaluate` and `watch` play.

_MOST_THREADS = 8  # About a tenth of a step holds the GIL, so more would only wait for it.
_say_once = functools.cache(say)


def play(
    actor: Actor,
    config: RunConfig,
    trial: Trial,
    purpose: str,
    meanwhile: Callable[[], None] = lambda: None,
    safe_threads: int = 1,
    on_game: Callable[[GameResult], None] | None = None,
) -> list[GameResult]:
    """Plays an evaluation, and returns the games that count. Each `purpose` has its own seed.

    Args:
        meanwhile: is called at least a few times a second, and may raise to end the evaluation.
        safe_threads: how many threads the user's own agent or environment is known to bear.
    """
    count = thread_count(actor, config, safe_threads)
    count = min(count, trial.episodes or count)
    board = Scoreboard(trial, on_game)
    repeats = Repeats(config.env is None and not _unreleased_module(actor))
    with contextlib.ExitStack() as stack:
        jobs = []
        for _ in range(count):
            environment = stack.enter_context(open_environment(config, trial, purpose))
            jobs.append(play_games(actor, environment, config, purpose, board, repeats))
        meanwhile()
        if count == 1:  # Some environments work only on the thread that made them.
            for _ in jobs[0]:
                meanwhile()
        else:
            with threads.without_nested_pools(), _without_helpers(config):
                threads.side_by_side(jobs, meanwhile)
    return board.results


def play_games(
    actor: Actor,
    environment: Environment,
    config: RunConfig,
    purpose: str,
    board: Scoreboard,
    repeats: Repeats | None = None,
) -> Iterator[None]:
    """Plays the games that the scoreboard still needs, and yields after each step."""
    repeats = repeats or Repeats()
    for number in board.game_numbers():
        game = config.seed, purpose, f"game {number}"
        environment.start_separate_game(Stream(*game, "environment"))
        position = repeats.position(environment)
        if result := repeats.results.get(position):
            board.add(number, result)
            yield
            continue
        actor.start_game()
        random = Stream(*game, "acting").at(0)
        while not result and board.goes_on(number, environment.game_steps):
            action = actor.act(environment.state, config.protocol.eval_epsilon, random)
            if result := environment.step(action).result:
                repeats.add(position, result, random, Stream(*game, "acting"))
                board.add(number, result)
            yield


def play_chained(
    actor: Actor, config: RunConfig, trial: Trial, purpose: str, meanwhile: Callable[[], None]
) -> list[GameResult]:
    """Plays an older run's evaluation, where a game's console and draws follow from the last's."""
    acting, steps = Stream(config.seed, purpose, "acting"), 0
    results: list[GameResult] = []
    with open_environment(config, trial, purpose) as environment:
        while trial.needs_step(len(results), steps - (lasted := environment.game_steps), lasted):
            if lasted == 0:
                actor.start_game()
            action = actor.act(environment.state, config.protocol.eval_epsilon, acting.at(steps))
            if result := environment.step(action).result:
                results.append(result)
            steps += 1
            meanwhile()
    return results


def thread_count(actor: Actor, config: RunConfig, safe_threads: int = 1) -> int:
    """Returns how many games to play at once: one on each core, if the code is known to bear it."""
    from testbed import graphs  # It imports TensorFlow, which no refusal should wait for.

    # An --env may allow only one instance, or carry something over from one game to the next.
    # atari-py rewrites tables that its emulators share whenever another is made.
    if config.env is not None or config.emulator == "atari-py":
        return safe_threads
    count = min(graphs.default_threads_per_op(), _MOST_THREADS)
    if count > safe_threads and (module := _unreleased_module(actor)):
        _say_once(
            f"Evaluations do not use all cores, since the agent acts by code from {module} that is "
            "not as released. That costs some speed, and changes no result."
        )
        return safe_threads
    return count


def open_environment(
    config: RunConfig, trial: Trial, purpose: str, make: GameMaker = make_game
) -> Environment:
    """Makes the new environment that an evaluation plays in, seeded by its `purpose`."""
    chance = Stream(config.seed, purpose, "environment")
    return Environment.for_evaluation(config, trial.max_episode_steps, chance, make)


def summarise(results: list[GameResult], config: RunConfig, trial: Trial) -> dict[str, typing.Any]:
    """Returns an evaluation's mean, spread and method. If no game finished, figures are None."""
    scores = [result.score for result in results]
    return {
        "mean": statistics.fmean(scores) if scores else None,
        "std": statistics.stdev(scores) if len(scores) > 1 else None,
        "min": min(scores, default=None),
        "max": max(scores, default=None),
        "episodes": len(scores),
        "episodes_cut": sum(result.cut for result in results),
        "epsilon": config.protocol.eval_epsilon,
        "protocol": f"{config.protocol_label()}; {trial}",
    }


def held_out_states(config: RunConfig, count: int) -> np.ndarray:
    """Returns states that are never trained on: every fourth one of a random player's."""
    acting = Stream(config.seed, "held out", "acting").at(0)
    states = []
    with Environment.for_evaluation(
        config, config.protocol.max_episode_steps, Stream(config.seed, "held out", "environment")
    ) as environment:
        for actions in acting.integers(environment.spec.num_actions, size=(count, 4)).tolist():
            for action in actions:
                environment.step(action)
            states.append(environment.state)
    return np.stack(states)


def _unreleased_module(actor: Actor) -> str | None:
    """Returns an edited or foreign module whose code acting could run, or None if there is none."""
    from testbed.head_start import safety

    act = getattr(actor.act, "__func__", actor.act)
    reached: typing.Any = act, (actor, actor.start_game)
    return safety.unknown_module(*reached)


@contextlib.contextmanager
def _without_helpers(config: RunConfig) -> Iterator[None]:
    """Keeps each compiled op on its caller's thread while the block lasts."""
    from custom_ops import BuildError, crew
    from testbed import graphs

    with contextlib.ExitStack() as stack:
        if config.tuned:
            with contextlib.suppress(BuildError):  # An agent on a GPU can do without the ops.
                crew.add_callers(count := graphs.default_threads_per_op())
                stack.callback(crew.add_callers, -count)
        yield
