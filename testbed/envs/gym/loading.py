"""Finds the environment that `--env` names, in Gymnasium, in Gym or in the user's own module."""

import contextlib
import functools
import importlib
import importlib.metadata
import importlib.util
import sys
import traceback
from collections.abc import Callable, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec, load_env_creator, namespace

from testbed import roms
from testbed.support import literals
from testbed.support.errors import UserError, did_you_mean
from testbed.support.startup import allow_imports_from_working_folder


def load(
    name: str, rendering: bool = False, env_kwargs: Sequence[str] = ()
) -> tuple[Any, int | None]:
    """Makes an environment. Returns it, and any time limit in steps that the caller must enforce.

    Args:
        name: a registered id, `module:factory`, or `module:id` for an id that the module registers.
        rendering: ask a Gymnasium id for pictures, if it has any.
        env_kwargs: its arguments, as NAME=VALUE words.
    """
    # Gym's checker, which gym.make adds, still spells NumPy's bool as NumPy 1 did.
    vars(np).setdefault("bool8", np.bool_)
    kwargs = literals.parse(env_kwargs)
    try:
        return _find_and_make(name, rendering, kwargs)
    except UserError:
        raise
    except Exception as error:
        libraries = ("gym.error", "gymnasium.error")
        if isinstance(error, ImportError) or type(error).__module__ in libraries:
            raise UserError(f"--env {name} cannot be made: {error}") from error
        cause = error.__cause__ or error  # Gymnasium raises a TypeError anew.
        if _is_wrong_call(cause, kwargs) or (kwargs and ":" not in name):
            raise UserError(
                f"--env {' '.join([name, *env_kwargs])} cannot be made: {cause!r}. Give the "
                "arguments that it takes with --env-kwargs NAME=VALUE."
            ) from error
        raise  # A fault in the user's own code, who will want its traceback.


def gymnasium_spec(env_id: str) -> EnvSpec | None:
    """Returns what Gymnasium knows of an id, once any package that offers it has registered it."""
    if env_id not in gymnasium.registry:
        _register_plugins(env_id.rpartition("/")[0])
    return gymnasium.registry.get(env_id)


def _is_wrong_call(error: BaseException, kwargs: dict[str, Any]) -> bool:
    """Returns whether a constructor lacked an argument, or did not know one of these."""
    callers = [
        frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)
    ]
    never_began = callers[-1:] in ([__name__], [gymnasium.make.__module__])
    is_unknown = any(f"keyword argument {name!r}" in str(error) for name in kwargs)
    return isinstance(error, TypeError) and (never_began or is_unknown)


def _find_and_make(name: str, rendering: bool, kwargs: dict[str, Any]) -> tuple[Any, int | None]:
    """Makes an environment by the user's factory, or else by Gym's registry or Gymnasium's."""
    module_name, _, env_id = name.rpartition(":")
    if module_name:
        factory = getattr(_import_users_module(module_name), env_id, None)
        if callable(factory):
            return factory(**kwargs), None

    in_gymnasium = gymnasium_spec(env_id)
    # Gym is not imported for an Atari id, since it announces its retirement when it is.
    ask_gym = "gym" in sys.modules if module_name else not (in_gymnasium or roms.find(env_id))
    in_gym = _gym_registry().get(env_id) if ask_gym and importlib.util.find_spec("gym") else None
    # Where both have the id, Gym's counts only if the user's module put it there.
    entry = in_gym.entry_point if in_gym else ""
    if in_gym and not _is_atari(entry) and not (in_gymnasium and str(entry).startswith("gym.")):
        # Not gym.make: its wrappers break an environment that has the old API.
        create = entry if callable(entry) else sys.modules["gym.envs.registration"].load(entry)
        time_limit_steps = kwargs.pop("max_episode_steps", in_gym.max_episode_steps)
        env = create(**in_gym.kwargs | kwargs)
        env.unwrapped.spec = in_gym
        return env, time_limit_steps
    if in_gymnasium and not _is_atari(in_gymnasium.entry_point):
        asks = rendering and _renders_rgb_arrays(in_gymnasium)
        options: dict[str, Any] = {"render_mode": "rgb_array"} if asks else {}
        # Given the id, it would tell users to leave MinAtar's v0, which is the paper's, for v1.
        return gymnasium.make(in_gymnasium, **kwargs | options), None
    raise _not_found_error(module_name, env_id, kwargs)


@functools.cache
def _register_plugins(prefix: str) -> None:
    """Lets installed packages register their ids with this prefix, such as MinAtar's.

    Gymnasium itself called these entry points until its release 1.0.
    """
    for plugin in importlib.metadata.entry_points(group="gymnasium.envs"):
        if plugin.name in (prefix, "__root__"):
            with namespace(prefix) if plugin.name == prefix else contextlib.nullcontext():
                plugin.load()()


def _not_found_error(module_name: str, env_id: str, kwargs: dict[str, Any]) -> UserError:
    """Returns the error for an id that nobody has registered, with the likeliest way out."""
    specs = [spec for spec in gymnasium.registry.values() if not _is_atari(spec.entry_point)]
    missing, prefix = f"There is no environment {env_id!r}.", env_id.rpartition("/")[0]
    if versions := [spec.id for spec in specs if spec.name == env_id.rpartition("-v")[0]]:
        return UserError(f"{missing} Did you mean {' or '.join(versions)}?")
    if rom := roms.find(env_id):
        wants_ram = roms.is_ram_id(env_id) or kwargs.get("obs_type") == "ram"
        flags = f"--game {rom}" + " --observations ram" * wants_ram
        return UserError(
            f"{env_id} is an Atari game. Use {flags}, which follows the paper's protocol."
        )
    if module_name:
        return UserError(
            f"Module {module_name} has no factory {env_id!r}, and registers no such id."
        )
    if hint := did_you_mean(env_id, [x.id for x in specs if (x.namespace or "") == prefix]):
        return UserError(missing + hint)
    return UserError(
        f"{missing} If it is another package's, install that, and if need be name it too, "
        "as in --env minigrid:MiniGrid-Empty-5x5-v0. For your own, use --env module:factory."
    )


def _import_users_module(module_name: str) -> Any:
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise UserError(
            f"--env takes a module's name, such as my_env:make, not the path {module_name}."
        )
    allow_imports_from_working_folder()
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        raise UserError(
            f"--env could not import {module_name}: {error}. Install it, or run from its folder."
        ) from error


def _gym_registry() -> Any:
    """Returns the specs of Gym's registered environments, by id."""
    registry = importlib.import_module("gym.envs.registration").registry
    return registry if isinstance(registry, dict) else registry.env_specs  # Before Gym 0.24.


def _renders_rgb_arrays(spec: EnvSpec) -> bool:
    entry = spec.entry_point
    create = load_env_creator(entry) if isinstance(entry, str) else entry
    return "rgb_array" in getattr(create, "metadata", {}).get("render_modes", ())


def _is_atari(entry_point: str | Callable[..., Any] | None) -> bool:
    """Returns whether a registered id's entry point makes an Atari game."""
    return "AtariEnv" in str(entry_point)
