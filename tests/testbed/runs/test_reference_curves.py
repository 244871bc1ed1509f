"""What a run says of the time that it will take, and of other people's runs."""

import importlib
import itertools
import re
import types

import pytest
from matplotlib.figure import Figure

from a3c.config import CONTROL, FF, LSTM
from dqn_nature.config import DOUBLE, NATURE
from testbed import fields
from testbed.published import reproductions, tables
from testbed.runs import curve, pace
from testbed.runs.history import Curve
from testbed.runs.published_curves import PublishedCurves
from tests import papers
from tests.helpers import ROOT

M = 1_000_000
NO_FAULT = "It is no fault if this run is as slow."


def test_the_time_left_counts_learning_and_evaluations():
    # 2.5M frames at 1,000 a second, and evaluations at 1M, 2M and 3M frames.
    config = fields.replace(NATURE, stop_at_frames=3_000_000)
    assert pace.Pace(1_000, 100).seconds_left(500_000, config) == 2_500 + 300
    assert pace.Pace().seconds_left(500_000, config) is None


def beside(preset, *earlier, game="breakout", **changes):
    evaluations = Curve.of((frames, mean, 0) for frames, mean in earlier)
    return PublishedCurves(fields.replace(preset, game=game, **changes).resolved(), evaluations)


def test_the_start_says_when_the_authors_and_a_reproduction_beat_random_play():
    # Breakout's random and human scores are 1.7 and 30.5, so a clear lead is 3.14. The authors'
    # DQN has 2.5 at 5M frames and 4.1 at 6M.
    start = beside(NATURE, seed=3, stop_at_frames=M, eval_steps=10).describe_start()
    assert start.startswith(
        "The authors' DQN first beat random play's 1.7 at 6M frames (Schaul et al. 2016, Figure 7, "
        f"read from the figure). {NO_FAULT} nnabla-rl's DQN (3 seeds) first beat random play at 3M "
        "frames. It differs from our preset in He-normal weights"
    )
    never = beside(DOUBLE, game="montezuma_revenge").describe_start()
    assert "never got far above random play's 0, with" in never
    assert beside(LSTM, game="space_invaders").describe_start().startswith("muupan's A3C with an")
    assert beside(LSTM).describe_start() == "No published curve fits this run."
    assert beside(CONTROL, game=None).describe_start() == ""


@pytest.mark.parametrize(
    ("scores", "resolution", "expected"),
    [
        # On Seaquest, random play scores 68.4, and 5% of the way to the human is 2,167.7.
        ([60, 400, 2_100], 0, None),
        ([60, 200, 300, 4_068.4], 0, 3),  # 5% of the way to its own best is 268.4.
        ([60, 200, 300, 4_068.4], 300, 4),
        ([60, 2_100, 2_200, 900_000], 0, 3),
    ],
)
def test_when_a_curve_first_beats_random_play(scores, resolution, expected):
    assert tables.first_rise("seaquest", dict(enumerate(scores, 1)), resolution) == expected


@pytest.mark.parametrize(
    ("preset", "changes", "named"),
    [
        (NATURE, {"learning_rate": 0.1}, "its own --learning-rate"),
        (NATURE, {"clip_rewards": False}, "its own --clip-rewards"),
        (FF, {"frames": M, "workers": 2}, "its own --frames, --workers"),  # Its rate is annealed.
    ],
)
def test_a_run_with_other_settings_is_not_excused(preset, changes, named):
    start = beside(preset, **changes).describe_start()
    assert f"This run has {named}, so its curve may differ." in start
    assert "no fault" not in start


def test_a_copy_has_its_presets_curve_and_is_not_excused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_rainbow").mkdir()
    text = (ROOT / "rainbow/config.py").read_text().replace("rainbow", "own_rainbow")
    (tmp_path / "own_rainbow/config.py").write_text(text)
    presets = importlib.import_module("own_rainbow.config").PRESETS
    start = beside(presets["own_rainbow"]).describe_start()
    assert start.startswith("The authors' Rainbow first beat")
    assert "This run has edited or copied code, so" in start
    assert "no fault" not in start
    assert "without dueling" in beside(presets["no-dueling"]).describe_start()


def test_an_evaluation_is_smoothed_with_those_before_a_resume():
    resumed = beside(NATURE, (M, 1), (2 * M, 2), (3 * M, 3))
    assert resumed.add_evaluation(4 * M, 4).startswith("Smoothed at 4M: ours 2.5,")
    assert resumed.add_evaluation(5 * M, 10) == (
        "Smoothed at 5M: ours 4.0, the authors' 2.5 ± 0.4 (Schaul et al. 2016, Figure 7). "
        "nnabla-rl's DQN (3 seeds) scored 24.4 to 35.6 at 5M."
    )
    assert resumed.add_evaluation(6 * M, None).startswith("Smoothed at 5M: ours 4.0,")


@pytest.mark.parametrize(
    ("preset", "game", "frames", "text"),
    [
        (DOUBLE, "pong", 400, "The authors scored -21.0 at 1M (Schaul et al. 2016, Figure 7)."),
        (
            FF,
            "pong",
            4 * M + 16,
            "At 4M: ours 7.0, the authors' -20.5 (Mnih et al. 2016, Figure 3).",
        ),
        (LSTM, "pong", 4 * M, ""),
    ],
)
def test_the_text_after_a_first_evaluation(preset, game, frames, text):
    assert beside(preset, game=game).add_evaluation(frames, 7) == text


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (
            3 * M,
            {
                "authors": [[M, 0.9], [2 * M, 1.6], [3 * M, 1.8]],
                "smoothed": [[M, 1], [2 * M, 2], [3 * M, 4]],
            },
        ),
        (1_000, {"authors": [[0, 0.9], [1, 0.9]]}),  # A level line, across the axes.
    ],
)
def test_the_authors_curve_is_drawn_with_ours_smoothed_alike(frames, expected):
    axes, config = Figure().subplots(), fields.replace(NATURE, game="breakout")
    evaluations = Curve.of([(M, 1, 0), (2 * M, 3, 0), (3 * M, 8, 0)]).between(0, frames)
    curve.draw_runs(axes, config, [(Curve.of([]), evaluations)], frames, None, None)
    drawn = {line.get_gid(): line.get_xydata().tolist() for line in axes.lines}
    assert {gid: drawn[gid] for gid in drawn.keys() - {"evaluations"}} == expected
    assert axes.get_xlim()[1] < 1.1 * frames


def test_one_seed_that_stays_low_does_not_hide_the_others():
    start = reproductions.curve_for(fields.replace(NATURE, game="seaquest")).describe_start()
    assert re.search(r"reached 5,3[45]\d.\d at best, .* Random play scores 68.4", start)
    assert "never" not in start


def test_random_play_on_video_pinball_is_the_tabled_score():
    assert "random play's 16,256.9 at" in beside(NATURE, game="video_pinball").describe_start()


@pytest.mark.parametrize(
    "config",
    [
        fields.replace(NATURE, game="breakout", sticky_probability=0.25),
        fields.replace(NATURE, env="CartPole-v1"),
        fields.replace(DOUBLE, game="breakout"),
        fields.replace(FF, game="pong"),
    ],
)
def test_no_curve_is_shown_that_does_not_fit(config):
    assert reproductions.curve_for(config) is None


def test_the_forecast_comes_before_the_first_step_and_changes_nothing(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(pace, "_LEARNING_SECONDS", 0.05)
    monkeypatch.setattr(pace, "_LEAST_FRAMES", 400)
    papers.train("dqn_nature", tmp_path / "rehearsed", "--frames", 400)
    lines = capsys.readouterr().err.splitlines()
    assert lines[1].startswith("The authors' DQN first beat random play's 1.7 at 6M frames")
    assert lines[2].startswith("On this machine, reaching 400 frames will take about")
    assert re.match(r"Evaluation at 400 frames.* authors scored 0.9 .* 0.3 to 1.6 at 1M", lines[3])

    monkeypatch.undo()
    papers.train("dqn_nature", tmp_path / "plain", "--frames", 400)
    assert len({(run / "evaluations.csv").read_bytes() for run in tmp_path.iterdir()}) == 1


def test_a_resumed_run_takes_only_the_time_of_an_evaluation_from_a_rehearsal(monkeypatch):
    rehearsed = types.SimpleNamespace(updates=9, pace=pace.Pace(4_700, 20))
    monkeypatch.setattr(pace, "rehearse", lambda _: rehearsed)
    config = fields.replace(NATURE, game="breakout")
    assert pace.expected(config, 0) == pace.Pace(4_700, 20)
    assert pace.expected(config, 16 * M) == pace.Pace(None, 20)


def test_a_rehearsal_times_threads_too(monkeypatch):
    clock = itertools.count()  # It moves on by a second whenever it is read.
    monkeypatch.setattr(pace, "time", types.SimpleNamespace(monotonic=lambda: next(clock)))
    rehearsal = pace.rehearse(fields.replace(CONTROL, workers=1, rollout_steps=1).resolved())
    # Five updates are not timed. Two more of one step each are made in the three seconds.
    assert (rehearsal.updates, rehearsal.pace.frames_per_second) == (7, pytest.approx(2 / 3))
    # 4 inputs, 128 units, and 2 + 1 outputs, each weight with its mean square.
    assert rehearsal.agent_bytes == 2 * 4 * (5 * 128 + 129 * 3)
