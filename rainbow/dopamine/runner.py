"""Dopamine's runner: a run that goes by iterations, and also writes Dopamine's logs."""

import contextlib
import json
import pickle
import statistics
import time
from collections.abc import Iterator
from typing import Any

from testbed.envs.environment import GameResult, Transition
from testbed.papers import Playable
from testbed.runs import archive
from testbed.runs.run import Run, StartRun, Stateful
from testbed.runs.schedule import iteration_is_over
from testbed.support import files

from .translation import Iterations

_LOGS_KEPT = 4
_TAGS = {
    "Train/AverageReturns": "train_average_return",
    "Train/AverageStepsPerSecond": "train_average_steps_per_second",
    "Eval/AverageReturns": "eval_average_return",
}


class _History:
    """Each finished iteration's lists, and the training games since. A checkpoint holds them."""

    def __init__(self) -> None:
        self.iterations: dict[str, dict[str, list[float]]] = {}
        self.games: list[GameResult] = []
        self.steps, self.seconds = 0, 0.0  # Of training, in this iteration.

    def save(self) -> archive.Tree:
        return {
            "json": json.dumps([self.iterations, self.games, self.steps, self.seconds]).encode()
        }

    def restore(self, saved: archive.Tree) -> None:
        self.iterations, games, self.steps, self.seconds = json.loads(saved["json"])
        self.games = [GameResult(*game) for game in games]


@contextlib.contextmanager
def start(
    plan: Iterations, start_run: StartRun, agent: Playable, /, **parts: Stateful
) -> Iterator["Runner"]:
    history = _History()
    with start_run(agent, history=history, **parts) as run:
        yield Runner(plan, run, history)


class Runner:
    """Rainbow's loop takes this for its `Run`."""

    def __init__(self, plan: Iterations, run: Run, history: _History) -> None:
        self._plan, self._run, self._history, self.config = plan, run, history, run.config

    @property
    def frames(self) -> int:
        return self._run.frames

    def steps(self) -> Iterator[int]:
        """An iteration trains to the end of a game, so the run may overshoot its frames."""
        plan, run, history, config = self._plan, self._run, self._history, self.config
        while len(history.iterations) < plan.count:
            while not iteration_is_over(plan.training_steps, history.steps, run.between_games):
                if config.frames > config.goal_frames <= run.frames or run.must_stop():
                    return
                began = time.perf_counter()
                yield run.take_step()
                history.seconds += time.perf_counter() - began
                history.steps += 1
                run.journal.catch_up(run.steps_played)
                run.checkpoint_if_due()

            games = run.evaluate() if config.eval_every_frames else []
            if games is None:
                return
            self._close_iteration(_lists("eval", games) if games else {})
            # The checkpoint comes first, so that no log is from steps that a resume forgets.
            run.checkpoint(again=True)
            self._write_log(len(history.iterations) - 1)

    def record(self, transition: Transition) -> None:
        self._run.record(transition)
        if transition.result:
            self._history.games.append(transition.result)

    def log(self, **scalars: float) -> None:
        self._run.log(**scalars)
        step, period = self._run.steps_played, self._plan.loss_summary_steps
        if period and step % period == 0:
            self._run.journal.board.write(step, {"Losses/CrossEntropyLoss": scalars["loss"]})

    def _close_iteration(self, of_evaluation: dict[str, list[Any]]) -> None:
        history, number = self._history, len(self._history.iterations)
        rate = history.steps / history.seconds
        lists = _lists("train", history.games) | {"train_average_steps_per_second": [rate]}
        history.iterations[f"iteration_{number}"] = lists = lists | of_evaluation
        history.games, history.steps, history.seconds = [], 0, 0.0

        scalars = {tag: lists[key][0] for tag, key in _TAGS.items() if key in lists}
        for phase in ("train", "eval"):
            if games := lists.get(f"{phase}_episode_returns"):
                scalars[f"{phase.title()}/NumEpisodes"] = len(games)
        self._run.journal.board.write(number, scalars)

    def _write_log(self, number: int) -> None:
        """Dopamine's plotting code reads these pickles. We never do."""
        if number % self._plan.log_every:
            return
        logs = self._run.folder.path / "logs"
        logs.mkdir(exist_ok=True)
        with files.replacing(logs / f"log_{number}") as file:
            pickle.dump(self._history.iterations, file)
        (logs / f"log_{number - _LOGS_KEPT * self._plan.log_every}").unlink(missing_ok=True)


def _lists(phase: str, games: list[GameResult]) -> dict[str, list[Any]]:
    return {
        f"{phase}_episode_lengths": [game.length_steps for game in games],
        f"{phase}_episode_returns": [game.score for game in games],
        f"{phase}_average_return": [statistics.fmean(game.score for game in games)],
    }
