"""Finds an experiment by its name, and lists the experiments with their costs."""

from pathlib import Path

from testbed import papers
from testbed.experiments import Experiment
from testbed.runs.folder import CHECKPOINTS_KEPT
from testbed.support.errors import UserError, did_you_mean
from testbed.tools import printing
from testbed.tools.reproduce import attempt
from testbed.tools.sweep import forecast, plan

_REPLAY_BYTES_PER_STEP = 820  # The mean of the three games in docs/performance.md.

_HOW_TO_READ = """\
To run one:   python -m testbed reproduce {name}
Or a part:    add --games, --agents or --draws, or -- --frames 4000000

Core-hours are of training, before evaluations, at the speeds measured on an AMD
EPYC (Zen 5). Divide them by your cores. --dry-run times your own machine.
"""
_CANNOT_BE_RUN = """\
These cannot be run:
- Scores from human starts (A3C's Tables 1 and S3, and Rainbow's second test):
  the starting points were never published.
- A3C on TORCS: it needs that racing simulator, which we do not include.
- A3C on Labyrinth: it needs DeepMind's own simulator of mazes, as it was then."""


def find(name: str) -> tuple[papers.Paper | None, Experiment | None]:
    """Returns the paper and the experiment that a name stands for. It may be just a paper's."""
    if not name:
        return None, None
    if Path(name, "config.py").is_file() or "/" not in name.rstrip("/"):
        return _paper_named(name.rstrip("/")), None
    package, _, last = name.rstrip("/").rpartition("/")
    paper = _paper_named(package)
    known = {experiment.name: experiment for experiment in paper.experiments}
    if last not in known:
        raise UserError(
            f"{package} has no experiment {last!r}.{did_you_mean(last, known)} "
            f"Its experiments are: {', '.join(known)}."
        )
    return paper, known[last]


def show(paper: papers.Paper | None) -> None:
    """Prints a paper's experiments, or those of all of ours, with what each costs."""
    rows = [
        {"name": attempt.full_name(each, experiment), "shows": experiment.shows}
        | _cost_cells(each, experiment)
        for each in ([paper] if paper else map(papers.Paper, papers.OURS))
        for experiment in each.experiments
    ]
    print(printing.as_text(rows, words=("name", "shows"), wrapped="shows"))
    print(_HOW_TO_READ.format(name=rows[0]["name"]))
    print(_CANNOT_BE_RUN)


def estimate_cost(paper: papers.Paper, experiment: Experiment) -> tuple[float, float] | None:
    """Returns the core-hours and the bytes of disk of a whole experiment, if they are known."""
    hours = disk = 0.0
    for agent in experiment.agents:
        if not (cost := agent.cost or experiment.cost):
            return None
        config = attempt.paper_config(paper, experiment, agent)
        replay_steps = min(config.replay_steps, config.frames // config.frames_per_step)
        checkpoint = cost.agent_bytes + replay_steps * _REPLAY_BYTES_PER_STEP
        hours += config.frames / cost.frames_per_core_second / 3600
        disk += CHECKPOINTS_KEPT * checkpoint + cost.agent_bytes
    runs = _runs_of_each_agent(paper, experiment)
    return runs * hours, runs * disk


def _cost_cells(paper: papers.Paper, experiment: Experiment) -> dict[str, str]:
    """Returns the list's cells for an experiment's count of runs, hours and disk."""
    hours = disk = "unknown"
    if cost := estimate_cost(paper, experiment):
        rough_hours, rough_bytes = (float(f"{amount:.2g}") for amount in cost)
        hours, disk = f"{rough_hours:,.10g}", forecast.size_text(rough_bytes).replace(".0 ", " ")
    return {
        "runs": f"{_runs_of_each_agent(paper, experiment) * len(experiment.agents):,}",
        "core-hours": hours,
        "disk": disk,
    }


def _runs_of_each_agent(paper: papers.Paper, experiment: Experiment) -> int:
    """Counts an agent's runs: one for each game, seed and searched value."""
    values = attempt.searched_variants(paper, experiment, None)
    return len(plan.expand(experiment.games)) * len(experiment.seeds) * len(values)


def _paper_named(name: str) -> papers.Paper:
    """Imports a paper by its package's name or its short one. Refuses one without experiments."""
    packages = {short: package for package, short in attempt.SHORT_NAMES.items()}
    try:
        paper = papers.named(packages.get(name, name))
    except UserError as error:
        raise UserError(
            f"{error} An experiment's name begins with its paper's, as in dqn/table-3. "
            "`python -m testbed reproduce` lists them."
        ) from error
    if not paper.experiments:
        raise UserError(
            f"{name} lists no experiments. Give it an experiments.py, like that of dqn_nature."
        )
    return paper
