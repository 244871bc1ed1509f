"""`export --format run`, and `resume` of the file that it writes."""

import json
import shutil

import numpy as np
import pytest

import testbed
from dqn_nature.config import CONTROL
from testbed.papers import OURS
from testbed.runs import archive, packing, rebuilding, stored
from testbed.runs.folder import RunFolder
from testbed.support.errors import UserError
from testbed.tools.export.command import export
from testbed.tools.resume import resume
from tests import papers
from tests.helpers import ROOT, contents, python

STORED = ROOT / "tests/stored_runs"
# Breakout, with a life lost every 30 steps or so. The memory holds 60 steps.
RULES = ("--sticky-probability", 0.25, "--max-episode-steps", 70, "--life-loss", "lua")


def everything(run):
    """Returns all that a run's folder must keep: its last checkpoint, weights and records."""
    folder = RunFolder(run)
    zips = [folder.checkpoints()[-1], *folder.checkpoints_dir.glob("[bl]*.zip")]
    others = [file for kind in ("csv", "json", "png") for file in run.glob(f"*.{kind}")]
    return {x.name: archive.read(x) for x in zips} | {x.name: x.read_bytes() for x in others}


def altered(file, folder, change):
    """Returns a copy of a run's file, with a change to its unpacked contents."""
    tree = archive.read(file)
    unpacked = packing.unpack(tree["whole_run"], tree["agent"].values())
    change(unpacked)
    tree["whole_run"] = packing.pack(unpacked, tree["agent"].values())
    archive.write(folder / "altered.zip", tree)
    return folder / "altered.zip"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """A paused Rainbow run, whose prioritized memory has wrapped, and the file of it."""
    folder = tmp_path_factory.mktemp("exported")
    run = papers.train("rainbow", folder / "run", *RULES, "--stop-at-frames", 480)
    export(run, folder / "run.zip", format="run")
    return run, folder / "run.zip"


@pytest.fixture(scope="module")
def a3c_file(tmp_path_factory):
    file = tmp_path_factory.mktemp("a3c") / "run.zip"
    export(STORED / "format-3/a3c", file, format="run")
    return file


def test_the_rebuilt_folder_equals_the_run(exported, tmp_path):
    run, file = exported
    replay = everything(run)["step-000000000120.zip"]["replay"]
    assert replay["lost_steps"] == 60
    assert replay["records"]["terminal"].any()
    assert len(set(replay["priorities"])) > 2
    assert (run / "episodes.csv").read_text().endswith(",70,1\n")  # A time limit has cut it.
    resume(file, run_dir=tmp_path / "moved", rebuild_only=True)
    np.testing.assert_equal(everything(tmp_path / "moved"), everything(run))


@pytest.mark.slow
def test_a_run_goes_on_from_its_file_as_if_unbroken(exported, tmp_path):
    resume(exported[1], run_dir=tmp_path / "moved", stop_at_frames=640)
    unbroken = papers.train("rainbow", tmp_path / "unbroken", *RULES, "--stop-at-frames", 640)
    found, expected = everything(tmp_path / "moved"), everything(unbroken)
    for each in (found, expected):
        del each["config.json"], each["best.zip"]["config"]  # They name the first pause.
    np.testing.assert_equal(found, expected)


def test_the_file_has_no_frames_and_serves_as_the_runs_weights(exported):
    run, file = exported
    assert archive.read(file, "whole_run")["whole_run"]["tree"]["lacks_frames"]
    of_file, of_folder = stored.load(file), stored.load(run)
    assert (of_file.weights, of_file.frames, of_file.trained_frames) == ("best", 400, 480)
    assert of_file.fingerprint == of_folder.fingerprint


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("package", OURS)
def test_a_stored_run_comes_back_whole(tmp_path, capsys, version, package):
    run = STORED / f"format-{version}" / package
    export(run, tmp_path / "run.zip", format="run")
    assert ("keeps this run's replay memory" in capsys.readouterr().err) == (package != "a3c")
    resume(tmp_path / "run.zip", run_dir=tmp_path / "new/run", rebuild_only=True)
    np.testing.assert_equal(everything(tmp_path / "new/run"), everything(run))
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["run"]


def test_an_env_run_keeps_its_frames_and_its_code_must_be_named(tmp_path, capsys):
    env, file = "tests.testbed.envs.unusual:Wide", tmp_path / "run.zip"
    run = testbed.train(CONTROL, env=env, run_dir=tmp_path / "run", frames=4, eval_every_frames=0)
    export(run, file, format="run", env=env)
    assert "since an --env environment cannot be played again" in capsys.readouterr().err
    with pytest.raises(UserError, match="If you trust it, name it again"):
        resume(file, run_dir=tmp_path / "moved", rebuild_only=True)
    resume(file, run_dir=tmp_path / "moved", rebuild_only=True, env=env)
    np.testing.assert_equal(everything(tmp_path / "moved"), everything(run))
    resume(file, run_dir=tmp_path / "longer", frames=9, max_minutes=60, env=env)
    assert RunFolder(tmp_path / "longer").saved_steps() == 9


@pytest.mark.parametrize(
    ("record", "is_edited"),
    [
        ({}, False),
        ({"fingerprints": {"paper": {"rainbow/loop.py": "0"}, "env": {}}}, True),
        ({"earlier": [{"until_frames": 4, "fingerprints": {"paper": {"x.py": "0"}}}]}, True),
    ],
)
def test_every_step_of_edited_code_is_checked(tmp_path, monkeypatch, record, is_edited):
    run, checks = shutil.copytree(STORED / "format-3/rainbow", tmp_path / "run"), []
    file = run / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | record))
    monkeypatch.setattr(rebuilding, "without_frames", lambda x, _, all: checks.append(all) or x)
    export(run, tmp_path / "run.zip", format="run")
    assert checks == [is_edited]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda log: {"actions": log["actions"][::-1]}, "cannot be rebuilt, since the logged"),
        *(
            pytest.param(change, "is damaged", marks=pytest.mark.slow)
            for change in (
                lambda log: {"actions": b"\xff" * len(log["actions"])},
                lambda log: {"snapshots": [x[:99] for x in log["snapshots"]]},
            )
        ),
    ],
    ids=["other actions", "no such action", "no snapshot"],
)
def test_a_wrong_log_is_refused_and_leaves_nothing(exported, tmp_path, change, message):
    def change_log(unpacked):
        log = unpacked["checkpoint"]["environment"]["action_log"]
        log |= change(log)

    file = altered(exported[1], tmp_path, change_log)
    with pytest.raises(UserError, match=message):
        resume(file, run_dir=tmp_path / "moved")
    assert list(tmp_path.iterdir()) == [file]


def test_a_file_names_neither_paths_nor_packages(a3c_file, tmp_path):
    def with_config(**changes):
        def change(unpacked):
            record = json.loads(unpacked["config.json"]) | changes
            record["config"]["run_dir"] = str(tmp_path / "elsewhere")
            unpacked |= {"config.json": json.dumps(record).encode(), "../../outside": b"1"}

        return altered(a3c_file, tmp_path, change)

    with pytest.raises(UserError, match="add --paper theirs"):
        resume(with_config(package="theirs"), run_dir=tmp_path / "moved")
    resume(with_config(), run_dir=tmp_path / "moved", rebuild_only=True)
    assert {path.name for path in tmp_path.iterdir()} == {"altered.zip", "moved"}


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.pop("checkpoint"),
        lambda x: x["checkpoint"].update(frames=-4),
        lambda x: x.update({"episodes.csv": 3}),  # Found only once the checkpoint is written.
        lambda x: x.update({"config.json": bytes(2**20 + 1)}),
    ],
)
def test_contents_that_make_no_sense_are_refused(a3c_file, tmp_path, change):
    file = altered(a3c_file, tmp_path, change)
    with pytest.raises(UserError, match=r"is damaged \(.*\)\. Restore it from a copy\.$"):
        resume(file, run_dir=tmp_path / "moved")
    assert list(tmp_path.iterdir()) == [file]


def test_mistaken_commands_change_nothing(a3c_file, tmp_path):
    (cut := tmp_path / "cut.zip").write_bytes(a3c_file.read_bytes()[:-99])
    run, new, before = STORED / "format-3/a3c", tmp_path / "new", contents(tmp_path)
    for command, message in [
        (lambda: resume(cut, run_dir=new), "is damaged"),
        (lambda: resume(a3c_file), "Name a new folder for its run with --run-dir"),
        (lambda: resume(a3c_file, run_dir=tmp_path), "exists"),
        (lambda: resume(a3c_file, run_dir=new, max_minutes=-1), "--max-minutes"),
        (lambda: resume(run, run_dir=new), "is not a file"),
        (lambda: resume(run / "checkpoints/best.zip", run_dir=new), "does not hold a whole run"),
        (lambda: export(a3c_file, new, format="run"), "needs a run's folder"),
    ]:
        with pytest.raises(UserError, match=message):
            command()
    assert contents(tmp_path) == before
    assert not new.exists()


@pytest.mark.slow
@pytest.mark.parametrize("package", OURS)
def test_every_command_accepts_the_rebuilt_folder(tmp_path, package):
    def command(*arguments):
        status, output, errors = python("-m", *arguments, cwd=tmp_path)
        assert status == 0, errors
        return output + errors

    papers.train(package, tmp_path / "run", "--stop-at-frames", 1600)
    score = command("testbed", "evaluate", "run", "--save")
    assert "keeps" not in command("testbed", "export", "run", "run.zip", "--format", "run")
    assert command("testbed", "evaluate", "run.zip") == score
    command("testbed", "watch", "run.zip", "--video", "game.gif", "--max-seconds", 0.2)
    command("testbed", "resume", "run.zip", "--run-dir", "moved", "--rebuild-only")
    np.testing.assert_equal(everything(tmp_path / "moved"), everything(tmp_path / "run"))
    command("testbed", "compare", "moved")
    flags = [*papers.FLAGS[package], "--run-dir", "moved", "--stop-at-frames", 2000]
    assert "Resuming at 1,6" in command(f"{package}.train", *flags)
