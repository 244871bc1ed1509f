"""A run's CSV files, as spreadsheets and crashes leave them."""

import codecs
import shutil

import pytest

import testbed
from dqn_nature.config import CONTROL
from testbed.runs.csv_files import Table
from testbed.runs.history import Curve
from testbed.support.errors import UserError

COLUMNS = ["frames", "steps", "score"]
KEPT = b"frames,steps,score\n40,10,1.5\n4000,1000,-2\n"
WHOLE = KEPT + b"8000,2000,3\n"


@pytest.mark.parametrize(
    "saved",
    [
        WHOLE.replace(b"\n", b"\r\n"),
        WHOLE.replace(b"\n", b"\r"),
        codecs.BOM_UTF8 + WHOLE.rstrip(),
        WHOLE.replace(b",", b";").replace(b"1.5", b"1,5"),
        WHOLE.replace(b",", b"\t"),
        b"My run,,\n\nFrames, Steps ,SCORE\n,,\n40,10,1.5\n\n4000,1000,-2\n8000,2000,3\n,,\n",
        b'"","score","steps","frames"\n"1",3,2e+03,8e+03\n"2",1.5,10,40\n"3",-2,1e+03,4000.0\n',
        b"frames,steps,score,note\n40,10,1.5,caf\xe9\n4000,1000,-2,\n8000,2000,3,\n",
    ],
)
def test_a_resaved_file_resumes_by_its_rows_and_is_kept(tmp_path, saved):
    (file := tmp_path / "episodes.csv").write_bytes(saved)
    assert Table(file, COLUMNS, until_steps=1500, least_rows=2).sync() == 2
    assert file.read_bytes() == KEPT
    assert (tmp_path / "episodes.edited-1.csv").read_bytes() == saved


@pytest.mark.parametrize("tail", [b"", b"8000,2000,3\n", b"8000,2", b"8000,2000,", b"\0" * 9])
def test_what_came_after_the_checkpoint_is_dropped(tmp_path, tail):
    (file := tmp_path / "episodes.csv").write_bytes(KEPT + tail)
    Table(file, COLUMNS, until_steps=1500, least_rows=2).sync()
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [KEPT]


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (WHOLE.decode().encode("utf-16"), "it has no header"),
        (b"frames,steps\n40,10\n", "it has no column 'score'"),
        (b"frames,steps,score\n40,10,1.5\n", "it has 1 of its 2 rows"),
        (b"frames;steps;score\n40;10;1,5\n4.000;1.000;-2\n", r"line 3 has '\d.000' as its count"),
        (WHOLE + b"Mean,1003,0.83\n", "line 5 has 'Mean' as its count of frames"),
        (b"frames,steps,score\n40,10\n4000,1000,-2\n", "line 2 has 2 of its 3 cells"),
        (b'frames,steps,score\n40,10,"21,5"\n4000,1000,-2\n', "the score at step 10 is '21,5'"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_and_left_alone(tmp_path, saved, cause):
    (file := tmp_path / "episodes.csv").write_bytes(saved)
    with pytest.raises(UserError, match=f"episodes.csv cannot be continued: {cause}"):
        Table(file, COLUMNS, until_steps=1500, least_rows=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [saved]


def test_saving_a_stale_copy_during_training_loses_no_row(tmp_path):
    (file := tmp_path / "episodes.csv").write_bytes(KEPT)
    table = Table(file, COLUMNS, until_steps=1500, least_rows=2)
    table.add({"frames": 8000, "steps": 2000, "score": 3.0})
    file.unlink()
    file.write_bytes(KEPT.replace(b"\n", b"\r\n"))
    assert (table.sync(), file.read_bytes()) == (3, WHOLE)


def test_a_run_whose_files_were_resaved_equals_an_untouched_one(tmp_path):
    def train(name, **changes):
        settings = {"frames": 400, "eval_every_frames": 100, "eval_episodes": 1} | changes
        return testbed.train(CONTROL, run_dir=tmp_path / name, **settings)

    resaved = shutil.copytree(train("plain", stop_at_frames=250), tmp_path / "resaved")
    for file in resaved.glob("*.csv"):
        file.write_bytes(codecs.BOM_UTF8 + file.read_bytes().replace(b"\n", b"\r\n"))
    plain, _ = train("plain"), train("resaved")
    for name in ("episodes.csv", "evaluations.csv"):
        assert (resaved / name).read_bytes() == (plain / name).read_bytes()


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])  # As a run writes it, and as Excel does.
@pytest.mark.parametrize("count", [0, 1, 3])
def test_games_are_read_alike_from_an_unedited_file_and_a_resaved_one(tmp_path, line_end, count):
    lines = ["frames,steps,score,length_steps,cut", "8,2,-2.5,2,0", "40,10,1e+12,8,1", "20,5,7,5,0"]
    (file := tmp_path / "episodes.csv").write_text(
        "\n".join(lines[: count + 1]) + "\n", newline=line_end
    )
    games = Curve.read(file)
    found = list(zip(games.frames, games.scores, games.cut, strict=True))
    assert found == [(8, -2.5, False), (20, 7, False), (40, 1e12, True)][:count]
