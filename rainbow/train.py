"""The command, `python -m rainbow.train --game breakout`. The algorithm is in loop.py."""

import importlib
import re
import sys
from pathlib import Path

from testbed import cli, papers
from testbed.config import RunConfig

PAPER = papers.containing(__file__, __package__)


def train(config: RunConfig) -> Path:
    """Starts or resumes the run, and returns its folder once it has finished or paused."""
    return cli.train(PAPER, config)


if __name__ == "__main__":
    if any(re.match(r"--(base.dir|gin.files|gin.bindings)(=|$)", word) for word in sys.argv):
        importlib.import_module(f"{PAPER.name}.dopamine.command").main()  # These are its flags.
    else:
        cli.main(PAPER)
