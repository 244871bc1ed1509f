"""Which runs a sweep makes, and what it refuses or forecasts before it starts one."""

import os

import pytest

from rainbow.config import Config
from testbed.runs import pace
from testbed.support import machine
from testbed.support.errors import UserError
from testbed.tools.sweep import plan, schedule, variants
from testbed.tools.sweep.command import sweep as run_sweep
from tests.testbed.tools.sweep.helpers import planned


def test_the_named_sets():
    sizes = [len(plan.expand([name])) for name in ("nature", "57", "Atari_100k")]
    assert sizes == [49, 57, 26]
    assert set(plan.expand(["nature", "26"])) < set(plan.expand(["all"]))
    assert plan.expand(["atari-5"])[::4] == ["battle_zone", "qbert"]
    assert plan.expand(["Pong, Q*bert,", "boxing"]) == ["pong", "qbert", "boxing"]


def test_every_combination_is_run_a_seed_at_a_time(tmp_path):
    vary = ["preset=rainbow, no-noisy", "--hidden_units=64 64,8", "replay-capacity=1e5"]
    runs = planned(tmp_path, "--gamma=0.5", vary=vary, seeds=(3, 4)).runs
    assert [(x.seed, x.noisy, x.hidden_units) for x in runs] == [
        (seed, noisy, units)
        for seed in (3, 4)
        for noisy in (True, False)
        for units in [(64, 64), (8,)]
    ]
    assert {(x.gamma, x.replay_capacity) for x in runs} == {(0.5, 100_000)}
    name = "pong-preset=rainbow,hidden-units=64_64,replay-capacity=100000-seed3"
    assert runs[0].run_dir == str(tmp_path / name)


def test_each_ablation_changes_one_thing_in_the_base(tmp_path):
    sweep = planned(tmp_path, "--noisy", ablate=["noisy", "n-steps=1"], envs=["CartPole-v1"])
    assert [(x.preset, x.noisy, x.n_steps) for x in sweep.runs] == [
        ("control", True, 4),
        ("control", False, 4),
        ("control", True, 1),
    ]
    assert sweep.bases == sweep.runs[:1]


def test_draws_are_log_uniform_and_more_begin_with_the_same(tmp_path):
    def rates(draws):
        found = variants.expand(Config, ["learning-rate=1e-4..1e-2"], (), draws, 0)
        return [variant.changes["learning_rate"] for variant in found]

    many = rates(2_000)
    assert 1e-4 <= min(many) < max(many) <= 1e-2
    assert sum(rate < 1e-3 for rate in many) == pytest.approx(1_000, abs=70)  # Three deviations.
    runs = planned(tmp_path, vary=["learning-rate=1e-4..1e-2"], draws=3).runs
    assert [(x.seed, x.learning_rate) for x in runs] == list(enumerate(many[:3]))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"vary": ["learning-rat=1"]}, "Did you mean learning-rate"),
        ({"vary": ["gamma"]}, "has no values"),
        ({"vary": ["gamma=high"]}, "--gamma cannot be 'high'"),
        ({"vary": ["gamma=0.5,2"]}, "--gamma must be at most 1"),
        ({"vary": ["gamma=0.5", "gamma=0.6"]}, "varied twice"),
        ({"vary": ["seed=1,2"]}, "Use --seeds"),
        ({"vary": ["preset=c52"]}, "Did you mean c51"),
        ({"vary": ["gamma=0.1..0.9"]}, "--draws"),
        ({"vary": ["gamma=0..0.9"], "draws": 2}, "must rise from above 0"),
        ({"vary": ["gamma=0.1..0.9", "n-steps=1,2"], "draws": 9_000}, "10,000 runs"),
        ({"vary": ["kernels=tuned,stock"]}, "gives the same agent as kernels=tuned"),
        ({"ablate": ["n-steps"]}, "is not a switch"),
        ({"ablate": ["noisy"], "envs": ["CartPole-v1"]}, "same agent as the base"),
        ({"games": []}, "Give either --games"),
    ],
)
def test_a_study_that_would_mislead_is_refused(tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        planned(tmp_path, **arguments)


def test_a_dry_run_lists_the_runs_and_starts_none(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pace, "_LEARNING_SECONDS", 0.001)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    flags = ("--frames=10000000", "--replay-capacity=1000000", "--hidden-units=4")
    run_sweep("rainbow", flags, env=("CartPole-v1",), seeds=(0, 1), out=tmp_path, dry_run=True)
    first, _, count, time_needed, disk = capsys.readouterr().out.splitlines()
    # Two checkpoints of a million steps, each of four floats and 60 bytes besides.
    assert first.startswith("CartPole-v1-seed0")
    assert int(first.split()[-2]) == pytest.approx(2 * (16 + 60), abs=2)
    assert count.startswith("2 of 2 runs to do")
    assert "they will train for about" in time_needed
    assert "MB of disk" in disk
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shortens_warmup", [True, False])
def test_a_dry_run_says_if_it_timed_no_update(shortens_warmup, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(pace, "_LEARNING_SECONDS", 0.001)
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setattr(pace, "_MOST_WARMUP_STEPS", 200)
    if not shortens_warmup:
        monkeypatch.delattr("examples.qr_dqn.config.Config.past_warmup")
    run_sweep("examples.qr_dqn", (), env=("CartPole-v1",), out=tmp_path, dry_run=True)
    assert ("made no update" in capsys.readouterr().err) != shortens_warmup


@pytest.mark.parametrize(
    ("package", "cores", "gigabytes", "jobs"),
    [("rainbow", 8, 100, 8), ("rainbow", 8, 4, 2), ("rainbow", 8, 1, 1), ("a3c", 8, 100, 2)],
)
def test_jobs_are_sized_to_cores_and_memory(tmp_path, monkeypatch, package, cores, gigabytes, jobs):
    monkeypatch.setattr(machine, "cores", lambda: cores)
    monkeypatch.setattr(machine, "memory_bytes", lambda: gigabytes * 10**9)
    runs = plan.make(package, [], ["pong"], range(9), tmp_path).runs
    assert schedule.divide_machine(runs, None) == (jobs, cores // jobs)


@pytest.mark.parametrize(
    ("flags", "games", "message"),
    [([], ["pnog"], "Did you mean pong"), (["--seed=3"], ["pong"], "give --games, --seeds")],
)
def test_mistakes_are_refused_before_any_run(tmp_path, flags, games, message):
    with pytest.raises(UserError, match=message):
        plan.make("a3c", flags, games, [0], tmp_path)
