"""The tools: `python -m testbed COMMAND`. Each loads what it needs only once its flags are read."""

import contextlib
import json as json_format
import sys
from pathlib import Path
from typing import Literal

import tyro

from testbed import cli


def evaluate(
    run: Path,
    /,
    episodes: int | None = None,
    weights: Literal["best", "latest"] | None = None,
    kernels: Literal["tuned", "stock"] | None = None,
    env: str | None = None,
    json: bool = False,
) -> None:
    """Score a run under its paper's protocol.

    Args:
        run: The run's folder.
        episodes: Games to play. By default, as many as the protocol says.
        weights: By default, those that the protocol reports.
        kernels: By default, the run's.
        env: The run's module:factory, which is imported only if you repeat it here.
        json: Print JSON, with `mean` and `scores` among others.
    """
    from testbed import evaluate as tool

    with contextlib.redirect_stdout(sys.stderr):  # The user's environment may print.
        report = tool.evaluate(run, episodes=episodes, weights=weights, kernels=kernels, env=env)
    print(json_format.dumps(report, indent=2) if json else tool.describe(report))


if __name__ == "__main__":
    with cli.command():
        tyro.extras.subcommand_cli_from_dict(
            {"evaluate": evaluate}, prog="python -m testbed", config=(tyro.conf.FlagCreatePairsOff,)
        )
