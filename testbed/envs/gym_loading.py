"""Finds the environment that `--env` names, in Gymnasium, in Gym or in the user's own module."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from testbed.envs import games
from testbed.errors import UserError, did_you_mean


def load(name: str) -> tuple[Any, int | None]:
    """The environment, and a time limit in steps that the caller must enforce, if it has one.

    Args:
        name: a registered id, `module:factory`, or `module:id` for an id that the module registers.
    """
    # Gym's checker, which gym.make adds, still spells NumPy's bool as NumPy 1 did.
    vars(np).setdefault("bool8", np.bool_)
    try:
        return _load(name)
    except Exception as error:
        libraries = ("gym.error", "gymnasium.error")
        if isinstance(error, ImportError) or type(error).__module__ in libraries:
            raise UserError(f"--env {name} cannot be made: {error}") from error
        raise  # A fault in the user's own code, who will want its traceback.


def _load(name: str) -> tuple[Any, int | None]:
    module_name, _, env_id = name.rpartition(":")
    if module_name:
        factory = getattr(_import(module_name), env_id, None)
        if callable(factory):
            return factory(), None

    if (spec := gymnasium.registry.get(env_id)) and not _is_atari(spec.entry_point):
        return gymnasium.make(env_id), None
    # Gym is not imported for an Atari id, since it announces its retirement when it is.
    if (module_name or not games.find(env_id)) and importlib.util.find_spec("gym"):
        registration = importlib.import_module("gym.envs.registration")
        if (spec := registration.registry.get(env_id)) and not _is_atari(spec.entry_point):
            # Not gym.make: its wrappers break an environment that has the old API.
            entry: Any = spec.entry_point
            create = entry if callable(entry) else registration.load(entry)
            return create(**spec.kwargs), spec.max_episode_steps

    if rom := games.find(env_id):
        raise UserError(
            f"{name} is an Atari game. Use --game {rom}, which follows the paper's protocol."
        )
    if module_name:
        raise UserError(
            f"Module {module_name} has no factory {env_id!r}, and registers no such id."
        )
    raise UserError(
        f"There is no environment {name!r}.{did_you_mean(name, gymnasium.registry)} "
        "For your own, use --env module:factory."
    )


def _import(module_name: str) -> Any:
    if not all(part.isidentifier() for part in module_name.split(".")) or module_name.endswith(
        ".py"
    ):
        raise UserError(
            f"--env takes a module's name, such as my_env:make, not the path {module_name}."
        )
    # `python -m` looks in the working folder, but `python dqn_nature/train.py` does not.
    if os.getcwd() not in sys.path:
        sys.path.append(os.getcwd())
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"--env could not import {module_name}: {error}. Install it, or run from its folder."
        ) from error


def _is_atari(entry_point: str | Callable[..., Any] | None) -> bool:
    return "AtariEnv" in str(entry_point)
