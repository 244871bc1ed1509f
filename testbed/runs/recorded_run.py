"""A run in a folder: it resumes, logs, evaluates, saves and stops between two training steps."""

import contextlib
import shlex
import time
from collections.abc import Iterator, Mapping

import numpy as np

from testbed import papers, trials
from testbed.agents import GraphAgent
from testbed.config import RunConfig
from testbed.envs.environment import GameResult
from testbed.runs import archive, config_json, migrations, probe, record, schedule, trackers
from testbed.runs.folder import RunFolder
from testbed.runs.journal import Journal
from testbed.runs.pace import Pace
from testbed.runs.run import Run, Stateful
from testbed.support import stopping
from testbed.support.errors import NotFinite, UserError, raised_by_environment
from testbed.support.messages import say


class _Abandoned(Exception):
    """Raised to end an evaluation. It is still due after a resume, and plays the same games."""


class RecordedRun(Run):
    """The run that training gives a loop. Making it loads any checkpoint of the locked folder.

    Args:
        parts: what a checkpoint holds beside the agent, by name.
        first_weights: the fingerprint of those that --init-from has given a new run.
    """

    def __init__(
        self,
        config: RunConfig,
        agent: GraphAgent,
        parts: Mapping[str, Stateful],
        first_weights: str | None,
    ) -> None:
        super().__init__(config)
        self.folder = RunFolder(str(config.run_dir))
        self._agent, self._parts = agent, {"agent": agent, **parts}
        self._saved = saved = self._resume(first_weights)
        self.latest_step = self._first_steps = self.steps_played
        self.between_games: bool = saved.get("between_games", True)
        self._evaluated_at_steps: int = saved.get("evaluated_at_steps", 0)
        # A run from before games had their own draws goes on evaluating as it began.
        self._has_separate_games: bool = saved.get("separate_games", not saved)
        self._best: archive.Tree | None = saved.get("best")
        self._best_is_saved = True
        self._saved_at = self.steps_played, self._evaluated_at_steps
        self.stop, self._was_stopped = stopping.StopRequest(config.max_minutes), False

    @contextlib.contextmanager
    def started(self, pace: Pace, tracker: trackers.Tracker | None) -> Iterator[None]:
        """Opens the logs and listens for signals while the block trains, and saves after it."""
        config, steps = self.config, self.steps_played
        with trackers.opened(tracker, config) as track, self.stop.listening():
            self.journal = Journal(config, self._agent, steps, self._saved, pace, track)
            try:
                with contextlib.closing(self.journal), self._saving():
                    yield
            except NotFinite as error:
                raise UserError(
                    f"{error} at step {self.latest_step + error.unrecorded_steps:,}. Earlier "
                    "checkpoints are kept. Check the environment's observations and rewards, or "
                    "lower --learning-rate."
                ) from error
        say(self._closing_line())

    def must_stop(self) -> bool:
        """Returns whether a signal has come, or --max-minutes have passed."""
        if self.stop:
            self._was_stopped = True
        return self._was_stopped

    def on_update(self, scalars: dict[str, float]) -> None:
        self.journal.scalars.append(scalars)

    def on_steps(self, result: GameResult | None) -> None:
        self.between_games = result is not None
        if result:
            self.journal.games.append((self.steps_played, result))

    def between_steps(self) -> None:
        """Writes the logs, and makes any evaluation and checkpoint that are due."""
        self.journal.catch_up(self.steps_played)
        if self._evaluation_is_due():
            self.evaluate()
        self.checkpoint_if_due()

    def while_threads_play(self) -> None:
        self.journal.catch_up(self.steps_played)

    def evaluate(self) -> list[GameResult] | None:
        """Plays and logs the periodic evaluation. Returns its games, or None if it had to stop."""
        config, agent, steps = self.config, self._agent, self.steps_played
        trial, purpose = trials.Trial.periodic(config.protocol), f"evaluation {steps}"

        def meanwhile() -> None:
            # One that was abandoned outlasts --max-minutes now, or it might never be finished.
            if (self.stop.signal or steps > self._first_steps) and self.must_stop():
                raise _Abandoned
            self.journal.progress.update(self.frames, evaluating=True)

        began, threads = time.monotonic(), self.thread_count
        try:
            if self._has_separate_games or threads > 1:  # Several workers never repeat anyway.
                games = trials.play(agent, config, trial, purpose, meanwhile, threads or 1)
            else:
                purpose += " thread 0" * threads
                games = trials.play_chained(agent, config, trial, purpose, meanwhile)
        except _Abandoned:
            return None
        self.journal.progress.pace.seconds_per_evaluation = time.monotonic() - began

        summary = trials.summarise(games, config, trial)
        mean = summary["mean"]
        is_best = mean is not None and (self._best is None or mean > self._best["score"])
        self.journal.add_evaluation(steps, summary, agent.diagnostics(), is_best)
        self._evaluated_at_steps = steps
        if is_best:
            self._best, self._best_is_saved = {"score": mean} | self._weights(), False
        return games

    def checkpoint_if_due(self) -> None:
        """Saves the run if its period has passed, or if an evaluation has found better weights."""
        config, saved_frames = self.config, self._saved_at[0] * self.config.frames_per_step
        passed = schedule.has_passed(config.checkpoint_every_frames, saved_frames, self.frames)
        if passed or not self._best_is_saved:
            self.checkpoint()

    @stopping.uninterrupted()
    def checkpoint(self, *, again: bool = False) -> None:
        """Saves the run, if a step or an evaluation has come since it was saved, or if `again`."""
        now = self.steps_played, self._evaluated_at_steps
        if self._saved_at == now and not again:
            return
        self.journal.catch_up(self.steps_played)
        run = self.journal.save() | {
            "evaluated_at_steps": self._evaluated_at_steps,
            "between_games": self.between_games,
            "evaluation_due": self._evaluation_is_due(),
            "separate_games": self._has_separate_games,
            "best": self._best,
        }
        parts = {name: part.save() for name, part in self._parts.items()}
        for name, values in parts["agent"].items():  # A loss is from before its update.
            if not np.isfinite(values).all():
                raise NotFinite(f"The variable {name} is not finite")
        weights = self._weights()
        about = {"config": config_json.encode(self.config), "run": run}
        self.folder.write_checkpoint(self.steps_played, weights | parts | about)
        # Only now, so that these are never from steps that a resume forgets.
        self._write_weights(weights, run, with_best=not self._best_is_saved)
        self._saved_at, self._best_is_saved = now, True
        self.journal.draw()

    def _resume(self, first_weights: str | None) -> archive.Tree:
        """Loads any checkpoint into the parts and the count of steps, and returns its `run`."""
        config, folder = self.config, self.folder
        if not (checkpoint := folder.read_checkpoint(config)):
            folder.unsaved_file.touch()
            record.write(folder, config, 0, first_weights)
            folder.checkpoints_dir.mkdir(exist_ok=True)
            return {}
        if odd := (checkpoint.keys() - {"frames", "config", "run", "probe"}) ^ self._parts.keys():
            raise UserError(
                f"The checkpoint in {folder.path} and this loop do not have the same parts: only "
                f"one has {min(odd)!r:.40}. Resume it with the command that began it, such as one "
                "with gin files, or start a new run from its weights with --init-from."
            )
        migrations.upgrade_checkpoint(checkpoint, self._agent, config)
        for name, part in self._parts.items():
            part.restore(checkpoint[name])
        probe.check(self._agent, config, checkpoint.get("probe"), folder.path)
        self.steps_played = checkpoint["frames"] // config.frames_per_step
        if self.frames < config.goal_frames:
            record.write(folder, config, self.frames)
        else:
            record.accept_code(folder, config)
        folder.set_aside_weights_after(self.frames)
        self._write_weights(self._weights(), checkpoint["run"], with_best=True)
        return dict(checkpoint["run"])

    def _weights(self) -> archive.Tree:
        """Returns the acting network's present weights, with their frames and their probe."""
        found = {"frames": self.frames, "agent": self._agent.weights()}
        return found | {"probe": probe.take(self._agent, self.config)}

    def _write_weights(self, latest: archive.Tree, run: archive.Tree, with_best: bool) -> None:
        """Writes latest.zip and best.zip, which outlast a finished run's large checkpoints."""
        config = {"config": config_json.encode(self.config)}
        if with_best and run.get("best"):
            archive.write(self.folder.best_file, run["best"] | config)
        state = {"evaluation_due": run.get("evaluation_due"), "best": bool(run.get("best"))}
        archive.write(self.folder.latest_file, latest | config | {"run": state})

    @contextlib.contextmanager
    def _saving(self) -> Iterator[None]:
        """Saves the run after the block, and also if an exception ends it between two steps.

        The environment runs only between two steps. Threads stop only between two rollouts.
        """
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            is_ctrl_c = isinstance(error, KeyboardInterrupt)
            is_refusal = isinstance(error, UserError) and not isinstance(error, NotFinite)
            is_sound = raised_by_environment(error) or (is_ctrl_c and self.thread_count)
            if is_refusal or not is_sound:
                raise
            self.checkpoint()
            if self.stop.signal and not is_ctrl_c:  # The signal has ended a simulator's process.
                self._was_stopped = True
                return
            if self.steps_played:
                say(
                    f"The run is saved at {self.frames:,} frames, and the same command continues "
                    "it. After an edit of the environment that changes no result, add --same-code."
                )
            raise
        self.checkpoint()
        self.journal.add_means(
            self.steps_played
        )  # After the checkpoint, so a resume drops the row.

    def _evaluation_is_due(self) -> bool:
        last_frames = self._evaluated_at_steps * self.config.frames_per_step
        return schedule.evaluation_is_due(self.config, last_frames, self.frames, self.between_games)

    def _closing_line(self) -> str:
        """Returns the message that says whether the run has finished, and what to do next."""
        config, at = self.config, f"at {self.frames:,} frames"
        if self._was_stopped or self.frames < config.goal_frames:
            return f"Paused and saved {at}. The same command continues."
        if self.frames < config.frames:
            return f"Paused {at}. Raise or drop --stop-at-frames to go on."
        arguments = shlex.join([str(self.folder.path), *papers.tool_flags(config)])
        return f"Finished {at}. To score it: python -m testbed evaluate {arguments}"
