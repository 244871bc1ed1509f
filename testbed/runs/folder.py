"""Where a run's files lie, and its config.json. docs/runs.md describes them."""

import contextlib
import errno
import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path

import filelock

from testbed import fields, papers
from testbed.config import RunConfig
from testbed.runs import archive, config_json
from testbed.support import files, provenance
from testbed.support.errors import UserError
from testbed.support.messages import say

MAX_CONFIG_BYTES = 1 << 20
CHECKPOINTS_KEPT = 2
_LIBRARIES = ("atari-papers", "tensorflow", "numpy", "gymnasium", "ale-py")
_DISK_FAULTS = {errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO}


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.json"
        self.lock_file = self.path / ".lock"
        # Until the first checkpoint. It tells a run that never saved from one that lost its saves.
        self.unsaved_file = self.path / ".unsaved"
        self.latest_file = self.path / ".latest"  # Names a checkpoint, so that its loss shows.
        self.score_file = self.path / "score.json"
        self.episodes_file = self.path / "episodes.csv"
        self.evaluations_file = self.path / "evaluations.csv"
        self.curve_file = self.path / "curve.png"
        self.checkpoints_dir = self.path / "checkpoints"
        self.best_file = self.checkpoints_dir / "best.zip"

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Inside, this process alone writes here."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.lock_file, timeout=0):
                yield
        except filelock.Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or give another --run-dir."
            ) from None
        except OSError as error:
            if error.errno not in _DISK_FAULTS:
                raise
            raise UserError(
                f"The run in {self.path} cannot be written: {error}. Any checkpoint there is "
                "whole. Make room or allow writing, or copy the folder and give its --run-dir."
            ) from error

    def read_config(self, trusted: Collection[str] = ()) -> RunConfig:
        if not self.config_file.is_file():
            raise UserError(f"{self.path} is not a run's folder: it has no config.json.")
        if self.config_file.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(
                f"{self.config_file} is over {MAX_CONFIG_BYTES:,} bytes: it is not a run's."
            )
        return config_json.decode(self.config_file.read_bytes(), self.config_file, trusted)

    def write_config(self, config: RunConfig, frames: int) -> None:
        """Records the config, and what trains it from `frames` on."""
        setup = {
            "kernels": config.kernels,
            "code": provenance.code(papers.of(config).folder),
            "versions": provenance.versions(*_LIBRARIES, config.emulator),
            "machine": provenance.hardware(),
        }
        earlier = []
        if frames > 0:
            before = json.loads(self.config_file.read_bytes())
            earlier, last = before.get("earlier", []), {name: before.get(name) for name in setup}
            if (budget := before["config"]["frames"]) != config.frames:
                say(_new_budget(config, budget, frames))
                if config.annealed:
                    last["frames"] = budget
            if last != setup:
                earlier.append({"until_frames": frames, **last})
        history = {"first_format_version": self._first_format_version(), "earlier": earlier}
        stored = config_json.record(config) | setup | history
        with files.replacing(self.config_file) as file:
            file.write(json.dumps(stored, indent=2).encode() + b"\n")

    def config_to_continue(self, config: RunConfig) -> RunConfig:
        """The config, with any default that has changed since the run began as it was then.

        Refuses a folder that holds anything but this same run.
        """
        if not self.config_file.exists():
            leftovers = {self.lock_file, self.unsaved_file, files.unfinished(self.config_file)}
            if self.path.is_file() or (self.path.exists() and set(self.path.iterdir()) - leftovers):
                raise UserError(f"{self.path} exists and is not a run. Give another --run-dir.")
            return config
        try:
            stored = self.read_config([config.package])
        except papers.Untrusted as error:
            raise UserError(
                f"{self.path} holds a run of another package. Give another --run-dir."
            ) from error
        meant = config
        if self._first_format_version() == 1:
            meant = config_json.with_former_defaults(config, stored)
        config_json.check_same_run(stored, meant, self.path)
        for name, (_, old) in fields.differences(config, meant).items():
            say(f"{self.path} keeps {fields.flag(name)} {old}, the default when it began.")
        return meant

    def check_has_checkpoint(self) -> None:
        if self.config_file.exists() and not self.checkpoints() and not self.unsaved_file.exists():
            raise UserError(
                f"{self.path} holds a run's results but no checkpoint to resume from. "
                "Restore its checkpoints, or give another --run-dir."
            )

    def owns(self, path: Path) -> bool:
        """Whether this is a run, and `path` one of the files that it has or may come to have."""
        own = {file.name for file in vars(self).values() if file.parent == self.path}
        # Other programs have a config.json too.
        if not self.config_file.is_file() or len(own.intersection(os.listdir(self.path))) < 2:
            return False
        name = path.relative_to(self.path).parts[0].lower()
        return name in {*own, "logs"} or name.startswith("events.out.tfevents")

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.checkpoints_dir.glob(f"step-{'[0-9]' * 12}.zip"))

    def saved_steps(self) -> int:
        """Of the latest checkpoint, or 0."""
        return max((int(file.stem.removeprefix("step-")) for file in self.checkpoints()), default=0)

    def write_checkpoint(self, steps: int, tree: archive.Tree) -> None:
        for unfinished in self.checkpoints_dir.glob("*.partial"):  # Left by a killed process.
            unfinished.unlink()
        file = self.checkpoints_dir / f"step-{steps:012}.zip"
        archive.write(file, tree)
        self._note_latest(file)
        self.unsaved_file.unlink(missing_ok=True)
        for old in self.checkpoints()[:-CHECKPOINTS_KEPT]:
            old.unlink()

    def read_checkpoint(self, config: RunConfig) -> archive.Tree:
        """The latest whole one, if there is any. Later, damaged ones are set aside."""
        damaged: dict[Path, str] = {}
        for file in reversed(self.checkpoints()):
            try:
                tree = archive.read(file)
            except archive.Damaged as error:
                damaged[file] = error.fact
                continue
            if "config" in tree:
                stored = config_json.decode(tree["config"], file, [config.package])
                config_json.check_same_run(stored, config, file)
            self.say_if_latest_is_missing()
            for later, fact in damaged.items():
                later.replace(later.with_suffix(".damaged"))
                say(f"{fact} It is now {later.stem}.damaged. Falling back to {file.name}.")
            self._note_latest(file)
            return tree
        if damaged:
            raise UserError(
                f"{' '.join(damaged.values())} No whole checkpoint is left. Restore one from a "
                "copy, or give another --run-dir."
            )
        return {}

    def write_best(self, best: archive.Tree | None, config: RunConfig) -> None:
        if best is not None:
            archive.write(self.best_file, best | {"config": config_json.encode(config)})

    def set_aside_best_after(self, frames: int) -> None:
        """After a fallback, best.zip may be from steps that the run has forgotten."""
        with contextlib.suppress(FileNotFoundError, archive.Damaged):
            if (best_frames := int(archive.read(self.best_file, "frames")["frames"])) > frames:
                kept = self.best_file.replace(self.checkpoints_dir / f"best-{best_frames}.zip")
                say(f"The best weights were from after that checkpoint. They are now {kept.name}.")

    def say_if_latest_is_missing(self) -> None:
        if self.latest_file.is_file() and (found := self.checkpoints()):
            last = found[-1].name
            with self.latest_file.open("rb") as file:
                if file.read(len(last)) > last.encode():
                    say(f"{self.path} has lost its latest checkpoint. Falling back to {last}.")

    def _first_format_version(self) -> int:
        if not self.config_file.exists():
            return config_json.FORMAT_VERSION
        stored = json.loads(self.config_file.read_bytes())
        version: int = stored.get("first_format_version", stored["format_version"])
        return version

    def _note_latest(self, checkpoint: Path) -> None:
        with files.replacing(self.latest_file) as file:
            file.write(checkpoint.name.encode())


def _new_budget(config: RunConfig, old_frames: int, frames: int) -> str:
    change = f"--frames was {old_frames:,} and is now {config.frames:,}"
    if not config.annealed:
        return f"{change}. No schedule depends on it."
    return (
        f"{change}, so the {config.annealed} jumps from {frames / old_frames:.0%} to "
        f"{frames / config.frames:.0%} of the way through its schedule."
    )
