"""A tiny run of each paper on real Breakout, for the tests that concern all three."""

import importlib

from testbed import cli

_SHORT_GAMES = (
    "--game breakout --hidden-units 2 --max-episode-steps 25 --report-max-episode-steps 25 "
    "--report-episodes 2 --eval-episodes 1 --frames 4000000 --eval-every-frames 400"
)
_REPLAY = "--warmup-steps 30 --replay-capacity 60 --batch-size 2 --target-update-steps 20"
FLAGS = {
    "dqn_nature": f"{_SHORT_GAMES} {_REPLAY} --held-out-states 2 --epsilon-decay-steps 50".split(),
    "a3c": f"{_SHORT_GAMES} --workers 2 --lstm-units 2".split(),
    "rainbow": f"{_SHORT_GAMES} {_REPLAY} --convolutions data-efficient --atoms 5".split(),
}


def config(package, folder, *flags):
    presets = importlib.import_module(f"{package}.config").PRESETS
    return cli.parse(presets, [*FLAGS[package], *map(str, ("--run-dir", folder, *flags))])[0]


def train(package, folder, *flags):
    return importlib.import_module(f"{package}.train").train(config(package, folder, *flags))
