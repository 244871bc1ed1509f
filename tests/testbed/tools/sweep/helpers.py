"""Tiny sweeps, and ways to wait for their runs."""

import shlex
import shutil
import subprocess
import time

from rainbow.config import Config
from testbed.runs.folder import RunFolder
from testbed.tools.sweep import plan, variants
from tests.helpers import ROOT, start_python

TINY = shlex.split(
    "--frames 2000 --checkpoint-every-frames 200 --hidden-units 4 --warmup-steps 50 "
    "--batch-size 2 --report-episodes 2 --report-max-episode-steps 20 --max-episode-steps 50"
)


def command(out, *flags, games=("pong", "Ms. Pac-Man"), seeds=(0,)):
    choice = ["--preset", "data-efficient", "--games", *games, "--seeds", *seeds, "--out", out]
    return ["-m", "testbed", "sweep", "rainbow", *choice, *flags, "--", *TINY]


def process_training(folder):
    """Its id, once it has saved."""
    give_up = time.monotonic() + 120
    while not RunFolder(folder).checkpoints():
        assert time.monotonic() < give_up, "the run never started"
        time.sleep(0.02)
    return int(subprocess.check_output(["pgrep", "-f", f"sweep.job [^ ]+ {folder}"]))


def copy_of_dqn(folder, *flags, on=("--env", "CartPole-v1"), **environment):
    """Starts a sweep of a copied paper."""
    if not (folder / "my_dqn").exists():
        shutil.copytree(ROOT / "dqn_nature", folder / "my_dqn")
        for file in (folder / "my_dqn").glob("*.py"):
            file.write_text(file.read_text().replace("dqn_nature", "my_dqn"))
    words = ["-m", "testbed", "sweep", "my_dqn", *on, "--out", "out", *flags]
    return start_python(*words, cwd=folder, **environment)


def wait_for(file, text):
    give_up = time.monotonic() + 120
    while not (file.exists() and text in file.read_text()):
        assert time.monotonic() < give_up, f"{file} never said {text}"
        time.sleep(0.05)


def planned(out, *flags, vary=(), ablate=(), draws=None, games=("pong",), envs=(), seeds=(0,)):
    changes = variants.expand(Config, vary, ablate, draws, 0)
    return plan.make("rainbow", flags, () if envs else games, seeds, out, envs, changes)
