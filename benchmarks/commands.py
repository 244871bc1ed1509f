"""Times the commands and calls that users make, other than steady training, from start to end."""

import os
import resource
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import tyro

import testbed
from testbed import fields, papers
from testbed.published import tables
from testbed.runs import config_json
from testbed.runs.folder import RunFolder

_CAMERA = "dqn_nature.train --env commands:Camera --frames 1000 --eval-every-frames 0"
# Each is given to `python -m`. One that names a folder of `_INPUTS` has it made first.
COMMANDS = {
    "help, train": "rainbow.train --help",
    "help, train's every flag": "rainbow.train --help-all",
    "help, tools": "testbed --help",
    "start, dry run": "dqn_nature.train --env CartPole-v1 --dry-run",
    "start, dqn_nature on CartPole": "dqn_nature.train --preset control --frames 1100",
    "start, a3c on CartPole": "a3c.train --preset control --frames 400",
    "start, rainbow on Seaquest": "rainbow.train --game seaquest --frames 400",
    "start, a3c on Seaquest": "a3c.train --game seaquest --frames 400",
    "start, list of experiments": "testbed reproduce",
    "pictures, 1,000 of bytes": _CAMERA,
    "pictures, 1,000 of floats": f"{_CAMERA} --env-kwargs floats=True",
    "resume and save, 20,000 steps in the replay": "testbed resume paused --stop-at-frames 80400",
    "watch, 30 s": "testbed watch trained:breakout --video a.mp4 --max-seconds 30",
    "watch, 30 s, thoughts": "testbed watch trained:pong --video b.mp4 --max-seconds 30 --thoughts",
    "watch, 30 s, GIF": "testbed watch trained:dqn-pong --video c.gif --max-seconds 30",
    "export, zip": "testbed export trained:dqn-pong weights.zip",
    "export, SavedModel": "testbed export trained:pong model --format saved-model",
    "compare, a run": "testbed compare paused",
    "compare, 57 games": "testbed compare study",
    "compare, 57 games, page": "testbed compare study --html study.html",
    "compare, 57 games, figures": "testbed compare study --figures figures",
}
EVALUATIONS = {
    "dqn_nature": "trained:dqn-pong",
    "a3c": "trained:breakout",
    "rainbow": "trained:pong",
}
_SCREEN, _STATE = (210, 160, 3), (84, 84, 4)
# The agent, its method, and the shape of that method's argument.
CALLS = {
    "act, CartPole": ("cart", "act", (4,)),
    "predict, CartPole": ("cart", "predict", (1, 4)),
    "predict, CartPole, 10,000 states": ("cart", "predict", (10_000, 4)),
    **{f"act, {paper}": (agent, "act", _SCREEN) for paper, agent in EVALUATIONS.items()},
    "predict, dqn_nature": (EVALUATIONS["dqn_nature"], "predict", (1, *_STATE)),
    "predict, dqn_nature, 256 states": (EVALUATIONS["dqn_nature"], "predict", (256, *_STATE)),
}


class Camera(gymnasium.Env[np.ndarray, np.int64]):
    """An environment that takes no time itself, and shows one picture of 480 x 640."""

    def __init__(self, floats: bool = False) -> None:
        shape, high = (480, 640, 3), 1 if floats else 255
        kind: Any = np.float32 if floats else np.uint8
        self.observation_space = gymnasium.spaces.Box(0, high, shape, kind, seed=0)
        self.action_space = gymnasium.spaces.Discrete(4)
        self._picture = self.observation_space.sample()

    def reset(self, **_: Any) -> tuple[np.ndarray, dict[str, Any]]:
        return self._picture, {}

    def step(self, action: np.int64) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        return self._picture, 0.0, False, False, {}


def main(only: tuple[str, ...] = (), /) -> None:
    """Prints a table of commands, one of evaluations, and one of calls from Python.

    Args:
        only: Time just the rows whose names hold one of these words, such as watch or CartPole.
    """

    def chosen(names: Collection[str], heading: str) -> list[str]:
        """Returns the names that were asked for, and prints their table's heading if any were."""
        if found := [x for x in names if not only or any(word in x for word in only)]:
            print(f"\n| {heading} |\n|{'---|' * (heading.count('|') + 1)}")
        return found

    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in chosen(COMMANDS, "Command | Seconds | CPU seconds"):
            seconds, cpu_seconds = _run(COMMANDS[name])
            print(f"| {name} | {seconds:.1f} | {cpu_seconds:.1f} |", flush=True)

        agents = {f"evaluate, {paper}": agent for paper, agent in EVALUATIONS.items()}
        for name in chosen(agents, "Command | Seconds on one core | On two | Ratio"):
            command = f"testbed evaluate {agents[name]}"  # Each plays 30 games.
            (one, _), (two, _) = _run(command, cores=1), _run(command, cores=2)
            print(f"| {name} | {one:.1f} | {two:.1f} | {one / two:.2f} |", flush=True)

        for name in chosen(CALLS, "Call | CPU milliseconds"):
            print(f"| {name} | {1000 * _time_call(*CALLS[name]):.2f} |", flush=True)


def _time_call(run: str, method: str, shape: tuple[int, ...]) -> float:
    """Returns the CPU seconds that an agent's method takes for random bytes of this shape."""
    _make_inputs(run)
    given = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    with testbed.load(run, weights="latest" if run in _INPUTS else None) as agent:
        timer = timeit.Timer(lambda: getattr(agent, method)(given), timer=time.process_time)
        timer.timeit(1)  # The first call prepares its graph.
        count, seconds = timer.autorange()
    return seconds / count


def _make_inputs(command: str) -> None:
    """Makes each folder of `_INPUTS` that the command names, unless it is there already."""
    for word in {*command.split()} & _INPUTS.keys():
        if not Path(word).exists():
            _INPUTS[word]()


def _run(command: str, cores: int | None = None) -> tuple[float, float]:
    """Runs `python -m COMMAND` on so many cores, and returns its seconds and its CPU seconds."""
    _make_inputs(command)
    usable = ",".join(map(str, sorted(os.sched_getaffinity(0))[:cores]))
    words = ["taskset", "--cpu-list", usable, sys.executable, "-m", *command.split()]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}  # For `Camera`.
    start, cpu_start = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(words, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{done.stderr}error: {command} failed. Its messages are above.")
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_start
    return time.perf_counter() - start, cpu_seconds


def _write_study() -> None:
    """Makes up the logs of two agents on 57 games, with three seeds of 200M frames each."""
    random, presets = np.random.default_rng(0), papers.named("rainbow").presets
    for game, score in tables.scores("wang2016", "dqn", "noop30").items():
        for preset, seed in ((x, seed) for x in ("rainbow", "no-noisy") for seed in range(3)):
            run = RunFolder(f"study/{preset}-{game}-{seed}")
            run.checkpoints_dir.mkdir(parents=True)
            config = fields.replace(presets[preset], game=game, seed=seed).resolved()
            run.config_file.write_bytes(config_json.encode(config))
            for file, count, heading, row in (
                (run.episodes_file, 5_000, "score,length_steps,cut", "%d,%d,%d,1000,0"),
                (run.evaluations_file, 200, "mean,std,episodes", "%d,%d,%.2f,1,10"),
            ):
                share = np.arange(1, count + 1) / count
                scores = score * share * random.lognormal(0, 0.2) * random.lognormal(0, 0.2, count)
                table = np.c_[200e6 * share, 50e6 * share, scores]
                np.savetxt(file, table, row, header=f"frames,steps,{heading}", comments="")


_INPUTS: dict[str, Callable[[], object]] = {
    "study": _write_study,
    "paused": lambda: _run("dqn_nature.train --game qbert --stop-at-frames 80000 --run-dir=paused"),
    "cart": lambda: _run("rainbow.train --preset control --frames 100 --run-dir=cart"),
}


if __name__ == "__main__":
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    tyro.cli(main)
