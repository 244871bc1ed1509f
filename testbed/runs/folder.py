"""Where a run's files lie, and its config.json. docs/runs.md describes them."""

import dataclasses
import importlib
import importlib.metadata
import json
import os
import platform
from pathlib import Path

from testbed import fields
from testbed.config import RunConfig
from testbed.errors import UserError
from testbed.runs import archive
from testbed.runs.progress import say

FORMAT_VERSION = 1
PAPERS = ("dqn_nature", "a3c", "rainbow")  # The only packages that a stored run can make us import.
MAX_CONFIG_BYTES = 1 << 20

# A resumed run may differ in these. Only `frames` changes what is learnt, through any annealing.
_MAY_CHANGE = {
    *("run_dir", "frames", "stop_at_frames", "max_minutes"),
    *("checkpoint_every_frames", "eval_every_frames", "kernels"),
}
_CHECKPOINTS_KEPT = 2


class RunFolder:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.config_file = self.path / "config.json"
        self.lock_file = self.path / ".lock"
        # Until the first checkpoint. It tells a run that never saved from one that lost its saves.
        self.unsaved_file = self.path / ".unsaved"
        self.episodes_file = self.path / "episodes.csv"
        self.evaluations_file = self.path / "evaluations.csv"
        self.curve_file = self.path / "curve.png"
        self.checkpoints_dir = self.path / "checkpoints"
        self.best_file = self.checkpoints_dir / "best.zip"

    def read_config(self) -> RunConfig:
        if not self.config_file.is_file():
            raise UserError(f"{self.path} is not a run's folder: it has no config.json.")
        if self.config_file.stat().st_size > MAX_CONFIG_BYTES:
            raise UserError(
                f"{self.config_file} is over {MAX_CONFIG_BYTES:,} bytes: it is not a run's."
            )
        try:
            stored = json.loads(self.config_file.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(
                    f"{self.path} has format {stored['format_version']}, and this release reads up "
                    f"to {FORMAT_VERSION}. Upgrade atari-papers."
                )
            if stored["package"] not in PAPERS:
                raise UserError(
                    f"{self.config_file} names a package other than {', '.join(PAPERS)}."
                )
            config_class = importlib.import_module(f"{stored['package']}.config").Config
            config: RunConfig = config_class.from_json(stored["config"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(
                f"{self.config_file} is damaged, or not a run's ({error!r}). Restore it, or use "
                "another folder."
            ) from error
        return config.resolved()

    def write_config(self, config: RunConfig, frames: int) -> None:
        """Records the config, and what trains it from `frames` on."""
        libraries = ["atari-papers", "tensorflow", "numpy", "gymnasium", "ale-py", config.emulator]
        setup = {
            "kernels": config.kernels,
            "versions": {"python": platform.python_version(), **_versions(libraries)},
            "machine": {
                "system": platform.system(),
                "cpu": platform.machine(),
                "cores": os.cpu_count(),
            },
        }
        earlier = []
        if frames > 0:
            before = json.loads(self.config_file.read_bytes())
            earlier, last = before.get("earlier", []), {name: before.get(name) for name in setup}
            if config.annealed and (budget := before["config"]["frames"]) != config.frames:
                last["frames"] = budget
                say(
                    f"--frames was {budget:,} and is now {config.frames:,}, so the "
                    f"{config.annealed} jumps from {frames / budget:.0%} to "
                    f"{frames / config.frames:.0%} of the way through its schedule."
                )
            if last != setup:
                earlier.append({"until_frames": frames, **last})
        stored = {
            "format_version": FORMAT_VERSION,
            "package": config.package,
            # The folder is left out so that it can be moved and shared.
            "config": dataclasses.asdict(config) | {"run_dir": None},
            **setup,
            "earlier": earlier,
        }
        with archive.replacing(self.config_file) as file:
            file.write(json.dumps(stored, indent=2).encode() + b"\n")

    def check_can_hold(self, config: RunConfig) -> None:
        """Refuses a folder that holds anything but this same run."""
        if self.config_file.exists():
            stored = self.read_config()
            if stored.package != config.package:
                raise UserError(
                    f"{self.path} holds a run of {stored.package}. Give another --run-dir."
                )
            changes = [
                f"\n  {fields.flag(name)}: {old} in the folder, {new} now"
                for name, (old, new) in fields.differences(stored, config).items()
                if name not in _MAY_CHANGE and name != "name"
            ]
            if changes:
                raise UserError(
                    f"{self.path} holds a run with other settings:{''.join(changes)}\n"
                    "Repeat those to resume it, or give another --run-dir."
                )
            if not self.checkpoints() and not self.unsaved_file.exists():
                raise UserError(
                    f"{self.path} holds a run's results but no checkpoint to resume from. "
                    "Restore its checkpoints, or give another --run-dir."
                )
        elif self.path.exists():
            leftovers = {self.lock_file.name, self.unsaved_file.name, "config.json.partial"}
            if not self.path.is_dir() or set(os.listdir(self.path)) - leftovers:
                raise UserError(f"{self.path} exists and is not a run. Give another --run-dir.")

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.checkpoints_dir.glob("step-*.zip"))

    def write_checkpoint(self, steps: int, tree: archive.Tree) -> None:
        archive.write(self.checkpoints_dir / f"step-{steps:012}.zip", tree)
        self.unsaved_file.unlink(missing_ok=True)
        unfinished = self.checkpoints_dir.glob("*.partial")  # Left by a process that was killed.
        for file in [*self.checkpoints()[:-_CHECKPOINTS_KEPT], *unfinished]:
            file.unlink()


def _versions(distributions: list[str]) -> dict[str, str]:
    """Those that are installed under these names."""
    return {
        name: found.version
        for name in distributions
        for found in importlib.metadata.distributions(name=name)
    }
