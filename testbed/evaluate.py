"""`python -m testbed evaluate`: a stored run's score under its paper's protocol."""

import dataclasses
import importlib
from pathlib import Path
from typing import Any, Literal

from testbed import evaluation
from testbed.config import RunConfig
from testbed.envs.environment import Environment
from testbed.errors import UserError
from testbed.runs import archive
from testbed.runs.folder import RunFolder
from testbed.runs.progress import say


def evaluate(
    run: str | Path,
    *,
    episodes: int | None = None,
    weights: Literal["best", "latest"] | None = None,
    kernels: Literal["tuned", "stock"] | None = None,
    env: str | None = None,
) -> dict[str, Any]:
    """Plays games that training never saw, and changes nothing in the folder.

    The arguments are those of the command. The result is what its --json prints.
    """
    if episodes is not None and episodes < 1:
        raise UserError("--episodes must be at least 1.")
    folder = RunFolder(run)
    config = folder.read_config()
    _check_env(config, env)
    config = dataclasses.replace(config, kernels=kernels or config.kernels)
    trial = evaluation.Trial.reported(config.protocol)
    trial = dataclasses.replace(trial, episodes=episodes or trial.episodes)

    if weights is None:
        weights = config.protocol.report_weights
        if weights == "best" and not folder.best_file.exists() and folder.checkpoints():
            say("No evaluation has selected best weights, so these are the latest.")
            weights = "latest"
    stored = archive.read(_weights_file(folder, weights), "frames", "agent")

    with Environment.for_training(config) as environment:
        spec = environment.spec
    with importlib.import_module(f"{config.package}.agent").Agent(config, spec) as agent:
        agent.load_weights(stored["agent"])
        results = evaluation.play(agent, config, trial, "reported score")
    return {
        "game": config.game or config.env,
        "weights": weights,
        "frames": stored["frames"],
        **evaluation.summarise(results, config, trial),
        "scores": [result.score for result in results],
    }


def describe(report: dict[str, Any]) -> str:
    spread = "" if report["std"] is None else f" (standard deviation {report['std']:.2f})"
    return (
        f"{report['game']}: mean {report['mean']:.2f}{spread} over {report['episodes']} games, "
        f"from {report['min']:g} to {report['max']:g}; "
        f"{report['episodes_cut']} cut by a time limit\n"
        f"weights: {report['weights']}, after {report['frames']:,} frames\n"
        f"protocol: {report['protocol']}; epsilon {report['epsilon']:g}"
    )


def _check_env(config: RunConfig, env: str | None) -> None:
    if env is not None and env != config.env:
        raise UserError(f"This run was trained on {config.game or config.env}, not on --env {env}.")
    if env is None and ":" in (config.env or ""):
        raise UserError(
            f"This run's environment is {config.env!r}, and making it imports code. "
            "If you trust it, name it again with --env."
        )


def _weights_file(folder: RunFolder, weights: str) -> Path:
    files = [folder.best_file] if weights == "best" else folder.checkpoints()
    if not files or not files[-1].exists():
        raise UserError(
            f"{folder.path} has no {weights} weights. Train further, or change --weights."
        )
    return files[-1]
