"""`python -m testbed resume`: continues a run from its folder alone, or from a file of it."""

import dataclasses
import os
import sys
import time
from pathlib import Path
from typing import Literal

from testbed import cli
from testbed.support.errors import UserError
from testbed.tools import flags


def resume(
    run: Path,
    /,
    frames: int | None = None,
    stop_at_frames: int | None = None,
    max_minutes: float | None = None,
    checkpoint_every_frames: int | None = None,
    eval_every_frames: int | None = None,
    kernels: flags.Kernels = None,
    device: Literal["auto", "cpu", "gpu"] | None = None,
    same_code: bool = False,
    pause_status: int = 0,
    env: flags.Env = None,
    paper: flags.Papers = (),
    run_dir: Path | None = None,
    rebuild_only: bool = False,
) -> None:
    """Continue a run to the end of its budget, with the settings that it has stored.

    Args:
        run: The run's folder, or a file that `export --format run` wrote.
        frames: A new budget. It moves any schedule that spans the budget.
        stop_at_frames: Save and pause at this many frames.
        max_minutes: Save and pause after this many minutes, any rebuilding included.
        checkpoint_every_frames: By default, the run's.
        eval_every_frames: By default, the run's.
        device: By default, the run's.
        same_code: Declare that the code's edits since the run began do not change its results.
        pause_status: The exit status if the run pauses short of its goal.
        run_dir: For a file: the new folder in which to rebuild the run.
        rebuild_only: For a file: make the folder, and do not train.
    """
    began = time.monotonic()
    cli.check_pause_status(pause_status)
    _check_places(run, run_dir, rebuild_only)
    from testbed import training
    from testbed.runs import record, stored
    from testbed.runs.folder import RunFolder
    from testbed.runs.run_file import RunFile
    from testbed.support import machine

    folder, file = RunFolder(run_dir or run), run_dir and RunFile(run, paper)
    config = file.config if file else folder.read_config(paper)
    stored.check_game(config, None, env)
    config = dataclasses.replace(
        config,
        run_dir=folder.path,
        frames=_given(frames, config.frames),
        stop_at_frames=stop_at_frames,
        max_minutes=max_minutes,
        checkpoint_every_frames=_given(checkpoint_every_frames, config.checkpoint_every_frames),
        eval_every_frames=_given(eval_every_frames, config.eval_every_frames),
        kernels=kernels or config.kernels,
        device=device or config.device,
        same_code=same_code,
    )
    if file:
        file.rebuild(config)
        if rebuild_only:
            return
        del file  # Training reads the checkpoint again, and must not hold it twice.
        machine.release_freed_memory()
        max_minutes = max_minutes and max(max_minutes - (time.monotonic() - began) / 60, 0)
    # The source of its first weights may have trained on since.
    first_weights = folder.checkpoints() and record.read_lineage(folder, config).first_weights
    init_from = first_weights or config.init_from
    config = dataclasses.replace(config, init_from=init_from, max_minutes=max_minutes)
    training.train(config)
    if pause_status and not folder.is_trained(config):
        sys.exit(pause_status)


def _check_places(run: Path, run_dir: Path | None, rebuild_only: bool) -> None:
    """Refuses anything but a folder alone, or a file with a --run-dir that does not exist yet."""
    if run.is_file() and not run_dir:
        raise UserError(f"{run} is a file. Name a new folder for its run with --run-dir.")
    if not run.is_file() and (run_dir or rebuild_only):
        raise UserError(
            f"{run} is not a file. --run-dir and --rebuild-only are for one that `export --format "
            "run` wrote, and a run's folder needs neither."
        )
    if run_dir and os.path.lexists(run_dir):
        raise UserError(
            f"{run_dir} exists. Name a new folder or, if the run is there already, resume that "
            f"in place of {run}."
        )


def _given(flag: int | None, stored: int) -> int:
    """Returns the flag's value, or the run's own if the flag was left out."""
    return stored if flag is None else flag
