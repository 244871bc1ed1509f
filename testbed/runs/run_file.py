"""A whole run in one small file, which may be a stranger's. docs/runs.md describes it.

It is a file of weights, as `export` writes them, with one more key. That holds the run's last
checkpoint and its other files, packed, and where possible without the replay memory's frames.
"""

import contextlib
import lzma
import signal
import tempfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path

from testbed.config import RunConfig
from testbed.runs import archive, config_json, footprint, lineage, packing, rebuilding, record
from testbed.runs.folder import MAX_CONFIG_BYTES, RunFolder
from testbed.support import files, stopping
from testbed.support.errors import UserError
from testbed.support.messages import say

_KEY = "whole_run"
# Only these names are ever written, so nothing in a file decides where its contents go.
_WEIGHTS = ("best.zip", "latest.zip")
_RECORDS = (
    *("config.json", "score.json", "curve.png"),
    *("episodes.csv", "evaluations.csv", "updates.csv"),
)
_UNREADABLE = (
    *(LookupError, TypeError, AttributeError, ValueError, ArithmeticError, EOFError),
    *(RuntimeError, SystemError, zlib.error, lzma.LZMAError),
)


def with_whole_run(
    weights: archive.Tree, folder: RunFolder, config: RunConfig
) -> tuple[archive.Tree, int]:
    """Returns the tree of a file of weights with their whole run added, and that run's frames."""
    # In this order, a run that is training gives what a kill would have left.
    small = (folder.checkpoints_dir / name for name in _WEIGHTS)
    contents: archive.Tree = {path.name: archive.read(path) for path in small if path.exists()}
    checkpoint = archive.read(folder.checkpoints()[-1])
    records = (folder.path / name for name in _RECORDS)
    contents |= {path.name: path.read_bytes() for path in records if path.exists()}
    if config.replay_steps or "replay" in checkpoint:
        try:
            checkpoint = rebuilding.without_frames(checkpoint, config, _is_edited(folder, config))
            contents["lacks_frames"] = True
        except rebuilding.CannotRebuild as reason:
            say(f"The file keeps this run's replay memory whole, since {reason}.")
    packed = packing.pack(contents | {"checkpoint": checkpoint}, weights["agent"].values())
    return weights | {_KEY: packed}, checkpoint["frames"]


class RunFile:
    """A file that holds a whole run. Reading it imports no package but ours and the `trusted`."""

    def __init__(self, path: Path, trusted: Collection[str]) -> None:
        if _KEY not in archive.keys(path):
            raise UserError(
                f"{path} does not hold a whole run. Give the run's folder, or a file that "
                "`export --format run` wrote. To start a new run from weights, use --init-from."
            )
        self._path, tree = path, archive.read(path, "agent", _KEY)
        with self._reporting_damage():
            self._contents = packing.unpack(tree[_KEY], tree["agent"].values())
            if len(text := self._contents["config.json"]) > MAX_CONFIG_BYTES:
                raise ValueError(f"its config.json is over {MAX_CONFIG_BYTES:,} bytes")
        self.config = config_json.decode(text, path, trusted)

    def rebuild(self, config: RunConfig) -> None:
        """Makes the run's folder at the config's `run_dir`. It appears whole or not at all."""
        target = Path(str(config.run_dir))
        target.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=target.parent).close()  # Fails now, and not after the games.
        with self._reporting_damage():
            checkpoint = self._contents["checkpoint"]
            if not (isinstance(frames := checkpoint["frames"], int) and 0 <= frames < 10**12):
                raise ValueError("its count of frames is impossible")
            if self._contents.get("lacks_frames"):
                checkpoint = self._with_frames(checkpoint, config)
            with (
                (stop := stopping.StopRequest()).listening(),
                tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch,
            ):
                folder = RunFolder(Path(scratch, "run"))
                folder.checkpoints_dir.mkdir(parents=True)
                folder.write_checkpoint(frames // config.frames_per_step, checkpoint)
                for name in self._contents.keys() & _WEIGHTS:
                    archive.write(folder.checkpoints_dir / name, self._contents[name])
                for name in self._contents.keys() & _RECORDS:
                    with files.replacing(folder.path / name) as file:
                        file.write(self._contents[name])
                folder.path.rename(target)
        say(f"Rebuilt the run at {frames:,} frames in {target}.")
        if stop.signal:
            signal.raise_signal(stop.signal)

    def _with_frames(self, checkpoint: archive.Tree, config: RunConfig) -> archive.Tree:
        """Returns the checkpoint with its replay's frames, or says why they cannot be made."""
        if config.env is None:  # Or else it is refused below, before any environment is made.
            footprint.check_fits(config, is_new=False)
        try:
            return rebuilding.with_frames(checkpoint, config)
        except rebuilding.CannotRebuild as reason:
            raise UserError(
                f"The run in {self._path} cannot be rebuilt, since {reason}. Use the code and the "
                "emulator's version that exported it, or copy the run's folder instead."
            ) from reason

    @contextlib.contextmanager
    def _reporting_damage(self) -> Iterator[None]:
        """Turns any failure to make sense of the file's contents into `Damaged`."""
        try:
            yield
        except _UNREADABLE as error:
            raise archive.Damaged(self._path, error) from error


def _is_edited(folder: RunFolder, config: RunConfig) -> bool:
    """Returns whether any code but our own has trained the run, or would play its games here."""
    then = record.read_lineage(folder, config)
    versions = [lineage.present_code(config), *(past.get("fingerprints") for past in then.earlier)]
    return bool(then.code) or any(x not in (None, {"paper": {}, "env": {}}) for x in versions)
