"""`--dry-run`: a sweep's runs, and the time and the disk that they need."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from testbed.config import RunConfig
from testbed.runs import footprint, pace
from testbed.runs.folder import CHECKPOINTS_KEPT, RunFolder
from testbed.support import machine, messages
from testbed.tools.sweep import job, plan, reporting, schedule


def show(sweep: plan.Plan, jobs: int | None) -> None:
    """Writes nothing into the sweep's folder."""
    reporting.check(sweep)
    pending = [config for config in sweep.runs if not plan.is_finished(config)]
    jobs = max(1, min(len(pending), jobs or schedule.jobs_that_fit(pending or sweep.runs)))
    os.environ.update(job.thread_limits(max(1, machine.cores() // jobs)))
    with contextlib.redirect_stdout(sys.stderr):  # The user's environment may print.
        needs = _needs(pending)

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
            f"{messages.duration(max(sum(seconds) / jobs, *seconds))}. Starting, scoring and any "
            f"evaluations that count games come on top.\nThey need about {_size(sum(disks))} of "
            f"disk, and {_size(free)} is free."
        )


def _needs(runs: list[RunConfig]) -> dict[object, tuple[float, int]]:
    """The seconds and the bytes of disk that each needs, by its folder."""
    rehearsals: dict[object, pace.Rehearsal] = {}
    replay_bytes: dict[object, int] = {}
    needs: dict[object, tuple[float, int]] = {}
    for config in runs:
        if (kind := (config.preset, config.env)) not in rehearsals:
            rehearsals[kind] = _rehearse(config)
        if (replay := footprint.replay_kind(config)) not in replay_bytes:
            replay_bytes[replay] = footprint.replay_bytes(config)
        done = RunFolder(str(config.run_dir)).saved_steps() * config.frames_per_step
        agent_bytes = rehearsals[kind].agent_bytes
        disk = CHECKPOINTS_KEPT * (agent_bytes + replay_bytes[replay]) + agent_bytes  # And best.zip
        needs[config.run_dir] = rehearsals[kind].pace.seconds_left(done, config) or 0, disk
    return needs


def _rehearse(config: RunConfig) -> pace.Rehearsal:
    messages.say(f"Timing {config.title()}, for a few seconds.")
    rehearsal = pace.rehearse(config)
    if not rehearsal.updates:
        messages.say(
            "That trial made no update, so the real runs will take longer than it suggests. Give "
            f"{config.package}'s Config a `past_warmup` that shortens its warm-up."
        )
    return rehearsal


def _size(count: float) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 1e9 else f"{max(1, count / 1e6):.0f} MB"
