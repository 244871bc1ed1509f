"""Stored runs: the format's fixtures, and scoring weights that have left their folder."""

import json
import shutil
import sys
import zipfile
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from testbed import cli
from testbed.papers import OURS, Paper
from testbed.runs import archive, history, progress, record, stored
from testbed.runs.config_json import FORMAT_VERSION, decode
from testbed.runs.folder import RunFolder
from testbed.support.errors import UserError
from testbed.tools.evaluate import evaluate
from testbed.tools.export.command import export
from tests import papers
from tests.helpers import contents, python, rows

FIXTURES = Path(__file__).parents[2] / "stored_runs"

OLD_FLAGS = (
    "--hidden-units 2 --convolutions small --atoms 3 --warmup-steps 8 --replay-capacity 20 "
    "--batch-size 2 --eval-every-frames 0 --report-episodes 1 --report-max-episode-steps 5"
)


class Grid(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(0, 255, (6, 6), np.uint8)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 255 * np.eye(6, dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], float(action), True, False, {}


@pytest.fixture(params=OURS)
def package(request):
    return request.param


def copy(package, tmp_path, version=1):
    return RunFolder(shutil.copytree(FIXTURES / f"format-{version}" / package, tmp_path / package))


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_every_stored_format_evaluates_and_resumes_whole(tmp_path, package, version, capsys):
    run = copy(package, tmp_path, version)
    old = archive.read(run.checkpoints()[-1])
    games = rows(run.episodes_file)
    # That run has a setting of its own. In the earlier formats it was the default.
    own = ["--priority-loss", "cross-entropy"] if (package, version) == ("rainbow", 3) else []
    for weights in ("best", "latest"):
        assert evaluate(run.path, weights=weights)["episodes"] == 2

    papers.train(package, run.path, *own, "--stop-at-frames", old["frames"] + 4)
    assert f"Resuming at {old['frames']} frames" in capsys.readouterr().err
    new = archive.read(run.checkpoints()[-1])
    assert new["agent"].keys() == old["agent"].keys()
    assert "probe" in archive.keys(run.best_file)
    if package != "a3c":  # One step has passed, and no update.
        np.testing.assert_equal(new["agent"], old["agent"])
        np.testing.assert_equal(*(x["replay"]["records"][50:] for x in (old, new)))
    papers.train(package, run.path, *own, "--stop-at-frames", 800)
    assert rows(run.episodes_file)[: len(games)] == games != rows(run.episodes_file)
    assert len(rows(run.evaluations_file)) == 2


@pytest.mark.parametrize(
    ("name", "flags", "kept"),
    [
        ("pong", "--game pong", {"action_set": "ale", "noise_scale": 0.1}),
        ("grid", "--env tests.testbed.runs.test_stored:Grid", {"observations": "raw"}),
    ],
)
def test_the_command_that_began_a_run_resumes_it_with_the_defaults_of_then(
    tmp_path, name, flags, kept
):
    run = copy(name, tmp_path)
    words = f"{flags} {OLD_FLAGS} --run-dir {run.path}".split()
    for more_frames in (4, 8):  # The second time, config.json has the newer format.
        frames = archive.read(run.checkpoints()[-1], "frames")["frames"] + more_frames
        cli.main(Paper("rainbow"), [*words, "--stop-at-frames", str(frames)])
        assert archive.read(run.checkpoints()[-1], "frames")["frames"] == frames
    config = run.read_config()
    assert kept.items() <= (vars(config) | vars(config.protocol)).items()
    assert evaluate(run.path, env=config.env)["episodes"] == 1
    with pytest.raises(SystemExit, match=r"--noise-scale: 0\.1 in the folder, 0\.3 now"):
        cli.main(Paper("rainbow"), [*words, "--noise-scale", "0.3"])


class Field(Grid):
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (64, 64))


class Picture(Grid):
    observation_space = gymnasium.spaces.Box(0, 1, (64, 64))


@pytest.mark.parametrize("name", ["Field", "Picture"])
def test_a_float_image_that_began_as_a_vector_stays_one(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    flags, paper = ["--env", f"tests.testbed.runs.test_stored:{name}"], Paper("dqn_nature")
    begun = cli.parse(paper.presets, [*flags, "--observations", "raw"])[0].resolved()
    assert begun.preset == "control"
    Path(begun.run_dir).mkdir(parents=True)
    record.write(RunFolder(begun.run_dir), begun, 0)
    assert cli.parse(paper.presets, flags)[0].resolved().run_dir == begun.run_dir


@pytest.mark.parametrize("version", [1, 2])
def test_an_old_run_of_rainbow_keeps_its_priorities_by_cross_entropy(tmp_path, version, capsys):
    run = copy("rainbow", tmp_path, version)
    for frames in (404, 408):  # The second time, config.json has the newer format.
        papers.train("rainbow", run.path, "--stop-at-frames", frames)
        assert "keeps --priority-loss cross-entropy" in capsys.readouterr().err
        assert run.read_config().priority_loss == "cross-entropy"


@pytest.mark.parametrize(
    ("preset", "unused", "expected"),
    [
        ("no-priority", "prioritized", "kl"),
        ("no-distribution", "distributional", "kl"),
        ("control", "prioritized", "cross-entropy"),
    ],
)
def test_an_old_run_that_never_used_that_loss_reads_as_a_new_one(preset, unused, expected):
    file = FIXTURES / "format-2/rainbow/config.json"
    old = json.loads(file.read_text())
    old["config"] |= {"preset": preset, unused: False}
    assert decode(json.dumps(old).encode(), file).priority_loss == expected


@pytest.mark.parametrize(
    ("flag", "old", "new"),
    [("--noise-scale", 0.1, 0.5), ("--priority-loss", "cross-entropy", "kl")],
)
def test_a_new_run_does_not_take_an_old_default_for_todays(tmp_path, flag, old, new):
    papers.train("rainbow", tmp_path, flag, old, "--stop-at-frames", 4)
    with pytest.raises(UserError, match=f"{flag}: {old} in the folder, {new} now"):
        papers.train("rainbow", tmp_path, "--stop-at-frames", 8)


def test_a_newer_format_is_refused(tmp_path, package):
    run = copy(package, tmp_path)
    run.config_file.write_text(run.config_file.read_text().replace('_version": 1', '_version": 9'))
    with pytest.raises(UserError, match=r"has format 9.*Upgrade"):
        papers.train(package, run.path)


def test_exported_weights_score_alike_anywhere(tmp_path, package):
    run, file = copy(package, tmp_path), tmp_path / "far away" / "agent.zip"
    before, expected = contents(run.path), evaluate(run.path)
    export(run.path, file)
    assert contents(run.path) == before
    assert file.stat().st_size < run.checkpoints()[-1].stat().st_size / 3
    np.testing.assert_equal(
        archive.read(file, "agent")["agent"].keys(), archive.read(run.best_file)["agent"].keys()
    )
    shutil.rmtree(run.path)
    assert evaluate(file, game="Breakout") == expected
    with pytest.raises(UserError, match="trained on breakout, not on --game pong"):
        evaluate(file, game="pong")
    with pytest.raises(UserError, match="is what this command reads"):
        export(file, file, force=True)


def test_the_pong_agent_that_comes_with_the_package_wins(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    report = evaluate("trained:Pong", episodes=1)
    assert (report["game"], report["cut"]) == ("pong", [False])
    assert report["mean"] > 10
    with pytest.raises(UserError, match="--save needs a run's folder"):
        evaluate("trained:pong", save=True)
    known = "trained:breakout or trained:dqn-breakout or trained:dqn-pong or trained:pong"
    with pytest.raises(UserError, match=f"No agent trained:pnog .* Try {known}"):
        evaluate("trained:pnog")

    shutil.copytree(FIXTURES / "format-1" / "rainbow", "trained:pong")
    assert stored.load("trained:pong").config.game == "breakout"


def test_the_nature_agent_that_comes_with_the_package_holds_its_own_at_pong():
    config = stored.load("trained:dqn-pong").config
    assert (config.preset, config.protocol.label()) == ("nature", "nature")
    report = evaluate("trained:dqn-pong", episodes=1)
    assert report["mean"] > -10  # Random play scores -20.7, and one game is too few to ask a win.


@pytest.mark.parametrize("name", ["trained:breakout", "trained:dqn-breakout"])
def test_the_breakout_agents_that_come_with_the_package_beat_the_human_score(name):
    report = evaluate(name, episodes=2)
    assert (report["game"], report["cut"]) == ("breakout", [False, False])
    assert report["mean"] > 30.5  # Wang et al. 2016. Random play scores 1.7.


def test_weights_that_do_not_name_their_game_need_their_config(tmp_path):
    run = copy("dqn_nature", tmp_path)
    assert "config" not in archive.keys(run.best_file)
    file = Path(shutil.copy(run.best_file, tmp_path))
    with pytest.raises(UserError, match=r"Put its run's config\.json beside it"):
        evaluate(file)
    shutil.copy(run.config_file, tmp_path)
    assert evaluate(file) == evaluate(run.path)


def test_weights_of_another_game_with_as_many_actions_are_refused(tmp_path):
    run = copy("rainbow", tmp_path)
    run.config_file.write_text(run.config_file.read_text().replace("breakout", "atlantis"))
    with pytest.raises(UserError, match=r"another game or network.*on breakout"):
        evaluate(run.path)


def test_an_empty_folder_and_a_stray_file_are_errors(tmp_path):
    with pytest.raises(UserError, match="not a run's folder"):
        evaluate(tmp_path)
    with pytest.raises(UserError, match="does not exist"):
        evaluate(tmp_path / "typo")
    with pytest.raises(UserError, match="not a zip file"):
        evaluate(__file__)


def test_another_protocol_is_played_recorded_and_compared(tmp_path):
    run = copy("a3c", tmp_path)
    arguments = ["--protocol", "dopamine", "--episodes", 1, "--save", "--json"]
    status, output, errors = python("-m", "testbed", "evaluate", run.path, *arguments)
    assert (status, errors) == (0, "")
    report = json.loads(output)
    assert report == json.loads(run.score_file.read_text())
    assert report["protocol"].startswith("dopamine pixels=nature")
    saved = history.read(run.path).saved
    assert (saved.protocol.sticky_probability, saved.epsilon) == (0.25, 0.001)


def test_a_policy_that_never_serves_is_cut(tmp_path):
    file = tmp_path / "idle.zip"
    export(FIXTURES / "format-1" / "rainbow", file)
    tree = archive.read(file)
    for values in tree["agent"].values():
        values[...] = 0  # Every action ties, and the first is NOOP.
    del tree["probe"]
    tree["config"] = tree["config"].replace(b'episode_steps": 25', b'episode_steps": 400')
    archive.write(file, tree)
    report = evaluate(file)  # A player that serves and stands still loses within 200 steps.
    assert (report["scores"], report["cut"], report["episodes_cut"]) == ([0, 0], [True, True], 2)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"game": "breakout", "env": null', b'"game": null, "env": "this:s"', "name it again"),
        (b'"package": "rainbow"', b'"package": "this"', "names a package other than"),
        (b'"ale-py"', b'"this"', "--emulator must be one of"),
    ],
)
def test_a_file_of_weights_cannot_make_us_import(tmp_path, old, new, message):
    tree = archive.read(FIXTURES / "format-1/rainbow/checkpoints/best.zip")
    archive.write(tmp_path / "x.zip", tree | {"config": tree["config"].replace(old, new)})
    with pytest.raises(UserError, match=message):
        evaluate(tmp_path / "x.zip")
    assert "this" not in sys.modules


def test_a_compressed_member_is_not_unpacked(tmp_path):
    with zipfile.ZipFile(tmp_path / "x.zip", "w", zipfile.ZIP_DEFLATED) as file:
        file.writestr("tree.json", "{}")
    with pytest.raises(UserError, match="compressed"):
        evaluate(tmp_path / "x.zip")


def test_deleting_the_checkpoints_does_not_shorten_the_run(tmp_path):
    run = copy("dqn_nature", tmp_path)
    papers.train("dqn_nature", run.path, "--stop-at-frames", 700)
    for file in run.checkpoints():
        file.unlink()
    report = evaluate(run.path)
    assert (report["frames"], report["trained_frames"]) == (400, 700)


def test_evaluate_counts_each_game_once_on_standard_error(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_SECONDS_PER_LINE", 0)
    stored.load(copy("dqn_nature", tmp_path).path).evaluate(episodes=3)
    output, errors = capsys.readouterr()
    assert (output, [line.split()[0] for line in errors.splitlines()]) == (
        "",
        ["1/3", "2/3", "3/3"],
    )
