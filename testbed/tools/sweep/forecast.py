"""`--dry-run`: a sweep's runs, and the time and the disk that they need."""

import contextlib
import dataclasses
import io
import os
import shutil
import tempfile
import threading
import time
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from testbed import training
from testbed.config import RunConfig
from testbed.runs.folder import CHECKPOINTS_KEPT, RunFolder
from testbed.support import machine, messages
from testbed.tools.sweep import job, plan, reporting, schedule

# A trial plays so many steps, and some more for each thread. Only its last quarter is timed, when
# its warm-up and its slow first updates are over.
STEPS, _STEPS_PER_THREAD = 2_000, 500
_MOST_SECONDS = 30


class _Cost(NamedTuple):
    frames_per_second: float
    agent_bytes: int


def show(sweep: plan.Plan, jobs: int | None) -> None:
    """Writes nothing into the sweep's folder."""
    reporting.check(sweep)
    pending = [config for config in sweep.runs if not plan.is_finished(config)]
    jobs = max(1, min(len(pending), jobs or schedule.jobs_that_fit(pending or sweep.runs)))
    os.environ.update(job.thread_limits(max(1, machine.cores() // jobs)))
    costs: dict[object, _Cost] = {}
    replays: dict[object, int] = {}
    needs = {}
    for config in pending:
        if (kind := (config.preset, config.env)) not in costs:
            messages.say(f"Timing {config.title()}, for a few seconds.")
            costs[kind] = _try(config)
        if (replay := plan.replay_kind(config)) not in replays:
            replays[replay] = plan.replay_bytes(config)
        done = RunFolder(str(config.run_dir)).saved_steps() * config.frames_per_step
        speed, agent_bytes = costs[kind]
        disk = CHECKPOINTS_KEPT * (agent_bytes + replays[replay]) + agent_bytes  # And best.zip.
        needs[config.run_dir] = max(0, config.goal_frames - done) / speed, disk

    width = max(len(Path(str(config.run_dir)).name) for config in sweep.runs)
    for config in sweep.runs:
        need = needs.get(config.run_dir)
        text = f"{messages.duration(need[0]):>12} {_size(need[1]):>10}" if need else "finished"
        print(f"{Path(str(config.run_dir)).name:{width}}  {text}")
    print(f"{len(pending)} of {len(sweep.runs)} runs to do in {sweep.folder}.")
    if needs:
        seconds, disks = zip(*needs.values(), strict=True)
        free = shutil.disk_usage(next(x for x in (sweep.folder / "x").parents if x.exists())).free
        print(
            f"On this machine, {jobs} at a time, they will train for about "
            f"{messages.duration(max(sum(seconds) / jobs, *seconds))}. Starting, evaluating and "
            f"scoring come on top.\nThey need about {_size(sum(disks))} of disk, and "
            f"{_size(free)} is free."
        )


def _try(config: RunConfig) -> _Cost:
    """Really trains, in a folder that is thrown away, so that any paper's loop can be timed."""
    marks: list[tuple[float, int]] = []  # The time, and the frames by then.
    learnt: list[bool] = []
    over = threading.Event()

    def timed(start_run: Any) -> Any:
        @contextlib.contextmanager
        def start(*agent: Any, **parts: Any) -> Iterator[Any]:
            with start_run(*agent, **parts) as run:

                def watch() -> None:
                    while not over.wait(0.02):
                        marks.append((time.monotonic(), run.frames))

                marks.append((time.monotonic(), run.frames))
                (watcher := threading.Thread(target=watch)).start()
                try:
                    yield run
                finally:
                    over.set()
                    watcher.join()
                marks.append((time.monotonic(), run.frames))
                learnt.append(run.journal.progress.is_learning)
                if run.stop.signal:
                    raise KeyboardInterrupt  # The run took it for a request to save.

        return start

    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stderr(io.StringIO()):
        trial = dataclasses.replace(
            config.past_warmup(),
            run_dir=folder,
            stop_at_frames=(STEPS + _STEPS_PER_THREAD * config.threads) * config.frames_per_step,
            max_minutes=_MOST_SECONDS / 60,
            eval_every_frames=0,
            checkpoint_every_frames=0,
        )
        with contextlib.redirect_stdout(io.StringIO()):  # The user's environment may print.
            training.train(trial, timed)
        agent_bytes = 0
        for checkpoint in RunFolder(folder).checkpoints():
            with zipfile.ZipFile(checkpoint) as archive:
                parts = [x for x in archive.infolist() if x.filename.startswith("agent")]
            agent_bytes = sum(part.compress_size for part in parts)
    if not all(learnt):
        messages.say(
            "That trial made no update, so the real runs will take longer than it suggests. Give "
            f"{config.package}'s Config a `past_warmup` that shortens its warm-up."
        )
    end, last = marks[-1]
    begin, first = max(mark for mark in marks if mark[1] <= 0.75 * last and mark[0] < end)
    return _Cost(max(1, last - first) / (end - begin), agent_bytes)


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"
