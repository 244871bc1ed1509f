"""Whole sweeps on one machine: failures, signals, finished runs and the report."""

import contextlib
import io
import os
import re
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from rainbow.config import Config
from rainbow.train import train
from testbed import trials
from testbed.runs.folder import RunFolder
from testbed.support.errors import UserError
from testbed.support.stopping import StopRequest
from testbed.tools.evaluate import evaluate
from testbed.tools.sweep import gpus, plan, schedule
from testbed.tools.sweep.command import sweep as run_sweep
from tests.helpers import ROOT, contents, python, rows, start_python
from tests.testbed.tools.compare.made_up import amend, save_score, write_run
from tests.testbed.tools.sweep.helpers import (
    TINY,
    command,
    copy_of_dqn,
    planned,
    process_training,
    wait_for,
)


@pytest.mark.slow
def test_a_sweep_outlives_a_killed_and_a_failing_run_and_skips_what_is_finished(tmp_path):
    [config] = planned(tmp_path, "--preset=data-efficient", *TINY, games=["ms_pacman"]).runs
    blocker = write_run(tmp_path / "ms_pacman-seed0", config)
    sweep = start_python(*command(tmp_path))
    os.kill(process_training(tmp_path / "pong-seed0"), signal.SIGKILL)
    errors = sweep.communicate()[1]
    assert sweep.returncode == 1
    assert "pong-seed0: it was killed by SIGKILL" in errors
    assert "1 of 2 runs failed" in errors
    assert "no checkpoint to resume from" in errors
    assert "Resuming at" in (tmp_path / "logs/pong-seed0.log").read_text()

    shutil.rmtree(blocker)
    before = contents(tmp_path / "pong-seed0")
    status, output, errors = python(*command(tmp_path))
    assert status == 0, errors
    assert contents(tmp_path / "pong-seed0") == before
    assert "ms_pacman" in output
    assert len(rows(tmp_path / "scores.csv")) == 2
    assert "ms_pacman" in (tmp_path / "report.html").read_text()

    with pytest.raises(UserError, match=r"(?s)--gamma: 0.99 in the folder.*another --out"):
        plan.make(
            "rainbow", ["--preset=data-efficient", *TINY, "--gamma=0"], ["pong"], [0], tmp_path
        )


@pytest.mark.slow
def test_runs_of_edited_code_are_neither_skipped_nor_pooled_unless_declared_the_same(tmp_path):
    def sweep(*flags):
        process = copy_of_dqn(tmp_path, *flags, "--", *TINY, "--frames=200")
        return process.communicate()[1], process.returncode

    assert sweep()[1] == 0
    with (tmp_path / "my_dqn/agent.py").open("a") as file:
        file.write("SIGN = -1\n")
    errors, status = sweep("--seeds", 0, 1)
    assert status == 1
    assert re.search(r"agent\.py.*another --out.*--same-code", errors)
    assert not (tmp_path / "out/CartPole-v1-seed1").exists()

    before = contents(tmp_path / "out")
    assert sweep("--same-code", "--dry-run")[1] == 0
    assert contents(tmp_path / "out") == before
    assert "1 of 2 runs to do" in sweep("--seeds", 0, 1, "--same-code")[0]
    assert [row["seeds"] for row in rows(tmp_path / "out/scores.csv")] == ["2"]
    assert "0 of 2 runs to do" in sweep("--seeds", 0, 1)[0]  # The declaration has been kept.


@pytest.mark.slow
def test_a_run_is_finished_only_with_weights_that_outlast_its_checkpoints_and_their_score(tmp_path):
    flags = [*TINY, "--frames=60", "--eval-every-frames=0"]
    sweep = planned(tmp_path, *flags, envs=["CartPole-v1"])
    [config] = sweep.runs
    folder = RunFolder(train(config))
    evaluate(folder.path, save=True)
    assert plan.is_finished(config)

    folder.latest_file.unlink()  # As an earlier release left it.
    assert not plan.is_finished(config)
    before = folder.score_file.stat().st_mtime_ns
    schedule.carry_out(sweep, None, None)
    assert folder.score_file.stat().st_mtime_ns == before  # It was not scored again.
    for checkpoint in folder.checkpoints():
        checkpoint.unlink()
    assert plan.is_finished(config)
    assert evaluate(folder.path)["frames"] == 60

    amend(folder.score_file, weights_fingerprint="of other weights")
    assert not plan.is_finished(config)


@pytest.mark.slow
def test_a_second_ctrl_c_ends_a_sweep_and_its_stuck_run(tmp_path):
    stuck = ("--env", "tests.testbed.runs.test_broken_environments:HangsInC")
    with copy_of_dqn(tmp_path, "--", *TINY, "--checkpoint-every-frames=10", on=stuck) as sweep:
        assert any("started" in line for line in sweep.stderr)
        name = "tests.testbed.runs.test_broken_environments_HangsInC-seed0"
        wait_for(tmp_path / f"out/logs/{name}.log", "hanging")
        run = psutil.Process(process_training(tmp_path / "out" / name))
        sweep.send_signal(signal.SIGINT)
        assert any("a second Ctrl-C" in line for line in sweep.stderr)
        sweep.send_signal(signal.SIGINT)
    assert sweep.returncode == 130
    give_up = time.monotonic() + 120
    with contextlib.suppress(psutil.NoSuchProcess):
        while run.status() != psutil.STATUS_ZOMBIE:
            assert time.monotonic() < give_up, "the run never ended"
            time.sleep(0.05)


@pytest.mark.parametrize(
    "number", [signal.SIGHUP, pytest.param(signal.SIGUSR1, marks=pytest.mark.slow)]
)
def test_a_signal_saves_the_runs_though_nobody_reads_the_output(tmp_path, number):
    flags = ["--seeds", 0, 1, "--jobs", 1, "--", *TINY, "--frames=100000000"]
    # On Windows, os.kill ends a process at once, whatever the signal.
    (tmp_path / "sitecustomize.py").write_text("import os; os.kill = lambda *_: os._exit(1)")
    with copy_of_dqn(tmp_path, *flags, PYTHONPATH=f"{ROOT}:{tmp_path}") as sweep:
        sweep.stdout.close()
        sweep.stderr.close()
        process_training(tmp_path / "out/CartPole-v1-seed0")
        sweep.send_signal(number)
    assert sweep.returncode == 0
    assert "Paused and saved" in (tmp_path / "out/logs/CartPole-v1-seed0.log").read_text()
    assert not (tmp_path / "out/CartPole-v1-seed0/score.json").exists()
    assert not (tmp_path / "out/CartPole-v1-seed1").exists()


@pytest.mark.slow
def test_under_nohup_a_study_outlives_its_terminal(tmp_path):
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)  # All that nohup does.
    sweep = copy_of_dqn(tmp_path, "--vary", "gamma=0.5,0.9", "--jobs", 1, "--", *TINY)
    signal.signal(signal.SIGHUP, before)
    with sweep:
        sweep.stdout.close()
        sweep.stderr.close()
        process_training(tmp_path / "out/CartPole-v1-gamma=0.5-seed0")
        sweep.send_signal(signal.SIGHUP)
    assert sweep.returncode == 0
    assert [row["group"] for row in rows(tmp_path / "out/scores.csv")] == ["gamma=0.5", "gamma=0.9"]


def test_a_run_whose_last_evaluation_was_interrupted_is_not_trained(tmp_path, monkeypatch):
    flags = [*TINY, "--preset=data-efficient", "--frames=40", "--eval-every-frames=40"]
    [config] = plan.make("rainbow", flags, ["pong"], [0], tmp_path).runs
    with monkeypatch.context() as patch:
        play = trials.play
        patch.setattr(trials, "play", lambda *x: signal.raise_signal(signal.SIGINT) or play(*x))
        assert RunFolder(train(config)).saved_steps() == 10
    assert not plan.is_trained(config)
    train(config)
    assert plan.is_trained(config)


def test_a_sweep_refreshes_its_own_report_and_no_other_file(tmp_path, capsys):
    for config in planned(tmp_path, "--no-dueling", ablate=["dueling=on"], seeds=(0, 1)).runs:
        save_score(write_run(Path(config.run_dir), config), config.seed)

    def sweep(*seeds):
        options = {"games": ("pong",), "ablate": ("dueling=on",), "seeds": seeds, "out": tmp_path}
        run_sweep("rainbow", ("--no-dueling",), **options)
        return [row["seeds"] for row in rows(tmp_path / "scores.csv")]

    (tmp_path / "figures").mkdir()
    (mine := tmp_path / "figures/curves.png").write_text("mine")
    assert sweep(0) == ["1", "1"]
    assert "Against the baseline, dueling=False" in capsys.readouterr().out
    assert sweep(0, 1) == ["2", "2"]
    assert mine.read_text() == "mine"
    assert "curves.png is not written" in capsys.readouterr().err

    (tmp_path / "scores.csv").write_text("game,score")
    with pytest.raises(UserError, match=r"would replace .*scores\.csv"):
        sweep(0)
    assert (tmp_path / "scores.csv").read_text() == "game,score"


def test_runs_that_start_together_are_announced_on_a_line_each(tmp_path, monkeypatch):
    both_have_written = threading.Barrier(2, timeout=60)

    class Terminal(io.StringIO):
        def write(self, text):
            super().write(text)
            if "started" in text:
                both_have_written.wait()

    runs = [Config(game=game, run_dir=str(tmp_path / game)) for game in ("pong", "boxing")]
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    schedule._run_all(runs, lambda *_: None, gpus.GpuShares([], runs), 2, StopRequest())
    assert {"pong: started", "boxing: started"} < set(terminal.getvalue().splitlines())
