"""Which papers exist, how one is imported, and all that a tool may ask of one.

A paper is a package with three modules. `config` has `Config` and `PRESETS`, `agent` has `Agent`,
and `loop` has `train`. Only `config` is imported before TensorFlow is needed. A fourth module,
`experiments`, may list the paper's figures and tables in `EXPERIMENTS`.
"""

from __future__ import annotations

import dataclasses
import importlib.util
import os
import sys
import typing
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from testbed.config import RunConfig
from testbed.support.errors import UserError, did_you_mean
from testbed.support.startup import allow_imports_from_working_folder, load_tensorflow

if typing.TYPE_CHECKING:  # Every train.py imports this module, and its --help must be quick.
    import numpy as np

    from testbed.agents import GraphAgent
    from testbed.envs.game import Action, Spec
    from testbed.experiments import Experiment
    from testbed.runs.run import StartRun

OURS = ("dqn_nature", "a3c", "rainbow")

Arrays: typing.TypeAlias = dict[str, "np.ndarray"]


class Untrusted(UserError):
    """Raised when a stored run names a package that the user has not allowed with --paper."""


class Actor(typing.Protocol):
    """A player of games, such as an agent."""

    def start_game(self) -> None:
        """Forgets the game before, if it remembers anything."""

    def act(self, state: np.ndarray, epsilon: float, random: np.random.Generator) -> Action:
        """Returns the action in an evaluation or, with the chance `epsilon`, a random one."""


@dataclasses.dataclass(frozen=True)
class Paper:
    """A paper's package, whose modules are imported only when they are needed."""

    name: str  # Its package's.

    @property
    def presets(self) -> Mapping[str, RunConfig]:
        """The paper's configs by their presets' names. The first is the default."""
        presets: Mapping[str, RunConfig] = self._module("config").PRESETS
        return presets

    @property
    def config_class(self) -> type[RunConfig]:
        """The paper's `Config`."""
        found: type[RunConfig] = self._module("config").Config
        return found

    @property
    def experiments(self) -> Sequence[Experiment]:
        """The experiments in the paper's experiments.py, or none if it has no such file."""
        has_file = importlib.util.find_spec(f"{self.name}.experiments")
        return list(self._module("experiments").EXPERIMENTS) if has_file else []

    @property
    def folder(self) -> Path:
        """The folder that holds the paper's code."""
        return Path(self._module("config").__file__).parent

    def agent(self, config: RunConfig, spec: Spec) -> GraphAgent:
        """Builds the paper's `Agent`, with its first, random weights."""
        load_tensorflow()
        agent: GraphAgent = self._module("agent").Agent(config, spec)
        return agent

    def train(self, config: RunConfig, start_run: StartRun) -> None:
        """Runs the paper's training loop, which gets its run from `start_run`."""
        load_tensorflow()
        self._module("loop").train(config, start_run)

    def check_owns(self, config: RunConfig) -> None:
        """Refuses a config whose class belongs to another paper's package."""
        if config.package != self.name:
            raise UserError(
                f"This config is {config.package}'s, and would train that package's network, not "
                f"{self.name}'s. Use a Config that {self.name}/config.py defines."
            )

    def _module(self, name: str) -> Any:
        """Imports one of the paper's modules."""
        return importlib.import_module(f"{self.name}.{name}")


def of(config: RunConfig) -> Paper:
    """Returns the paper that a config belongs to."""
    return Paper(config.package)


def tool_flags(config: RunConfig) -> list[str]:
    """Returns the --paper and --env flags that a tool needs in order to import this run's code."""
    paper = [] if config.package in OURS else ["--paper", config.package]
    return paper + (["--env", config.env_to_trust] if config.env_to_trust else [])


def named(name: str) -> Paper:
    """Imports the paper that the user named, as a package or as a folder below the working one."""
    paper = Paper(_package(name))
    if not all(part.isidentifier() for part in paper.name.split(".")):
        raise UserError(f"{name!r} is not a package's name, such as my_dqn.")
    if paper.name not in OURS:
        allow_imports_from_working_folder()
    try:
        _ = paper.presets, paper.config_class
    except (ModuleNotFoundError, AttributeError) as error:
        raise UserError(
            f"{name} is not a paper's package: {error}.{did_you_mean(name, OURS)} Ours are "
            f"{', '.join(OURS)}. For your own, run this in the folder above it, or install it."
        ) from error
    return paper


def containing(file: str, package: str | None) -> Paper:
    """Returns the paper that a module is part of, given its `__file__` and `__package__`."""
    if package:
        return Paper(package)
    folder = Path(file).resolve().parent  # It was started as a script: python my_dqn/train.py
    sys.path.insert(0, str(folder.parent))
    return named(folder.name)


def trusted(name: str, named_by_user: Collection[str], source: Path) -> Paper:
    """Imports the paper that a stored run names, if it is ours or the user has named it too."""
    if name in OURS or name in map(_package, named_by_user):
        return named(name)
    raise Untrusted(
        f"{source} names a package other than {', '.join(OURS)}, and opening it imports that "
        f"code. If you trust it, add --paper {name if name.isprintable() else repr(name):.80}."
    )


def _package(name: str) -> str:
    """Turns a folder's path, such as examples/qr_dqn, into a package's name."""
    return os.path.normpath(name).replace(os.sep, ".")
