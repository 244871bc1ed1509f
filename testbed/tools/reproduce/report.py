"""Writes and prints an experiment's report: the answer, its tables, and then the notes."""

import csv
import io
import re
import textwrap
from collections.abc import Iterator

from testbed import experiments
from testbed.config import RunConfig
from testbed.support import messages
from testbed.support.messages import say
from testbed.tools import printing
from testbed.tools.compare import wording
from testbed.tools.compare.show import figures
from testbed.tools.reproduce import curves, findings, scores, timings
from testbed.tools.reproduce.attempt import Attempt, full_name
from testbed.tools.reproduce.findings import Cell, Finding
from testbed.tools.reproduce.outcomes import Outcomes
from testbed.tools.sweep import plan, reporting

FILES = _TEXT, _TABLE = "report.txt", "results.csv"
_LINE_LENGTH = 80
_MOST_COLUMNS = 7  # Of agents. More go down the page.


def refresh(attempt: Attempt, sweep: plan.Plan, finished: list[RunConfig]) -> None:
    """Writes the report, the table and the figures of the finished runs, and prints the report."""
    outcomes, contents = Outcomes(attempt, finished), {}
    with figures.style():
        found = {x.title: make_finding(outcomes, x) for x in attempt.experiment.results}
        changed = " (not the paper's whole experiment)" * bool(_departures(outcomes))
        for title, finding in found.items():
            finding.figure.suptitle(title + changed, x=0.01, ha="left", fontweight="bold")
            for kind in ("png", "pdf"):
                name = re.sub(r"\W+", "-", title.lower())
                contents[f"figures/{name}.{kind}"] = figures.save(finding.figure, kind)
    text = "\n".join(_paragraphs(outcomes, found))
    contents |= {_TEXT: f"{text}\n".encode(), _TABLE: _as_csv(found).encode()}
    reporting.write(sweep.folder, {sweep.folder / name: x for name, x in contents.items()})
    say(f"The report is {sweep.folder / _TEXT}, with {_TABLE} and figures/ beside it.\n")
    print(text)


def make_finding(outcomes: Outcomes, result: experiments.Result) -> Finding:
    """Makes one of the experiment's figures or tables from its finished runs."""
    match result:
        case experiments.ScoreTable():
            return scores.table(outcomes)
        case experiments.AgainstHuman():
            return scores.against_human(outcomes)
        case experiments.ScoresByValue():
            return scores.by_value(outcomes)
        case experiments.RankedScores():
            return scores.ranked(outcomes)
        case experiments.LearningCurves(against="frames"):
            return curves.by_frames(outcomes)
        case experiments.DiagnosticCurves():
            return curves.diagnostic(outcomes, result)
        case experiments.MedianCurves():
            return curves.medians(outcomes)
        case experiments.AreasUnderCurves():
            return curves.areas(outcomes, result)
        case experiments.LearningCurves():
            return timings.by_hours(outcomes)
        case experiments.Speedups():
            return timings.speedups(outcomes)
    raise TypeError(f"{result} is no kind of result that testbed.experiments defines.")


def _paragraphs(outcomes: Outcomes, found: dict[str, Finding]) -> Iterator[str]:
    """Yields the report's text, a paragraph or a table at a time."""
    attempt, experiment = outcomes.attempt, outcomes.experiment
    answer = next(iter(found.values())).answer
    yield _wrap(f"{full_name(attempt.paper, experiment)}: {answer}") + "\n"
    scope = "This is the paper's whole experiment."
    if changes := _departures(outcomes):
        scope = f"This is not the paper's whole experiment. It has {'; '.join(changes)}."
    unevaluated = sum(not run.evaluations for run in outcomes.runs)
    if unevaluated and experiment.rests_on_evaluations:
        scope += (
            f" In {unevaluated} of {len(outcomes.runs)} runs no evaluation gave a score, so the "
            "test after training stands in."
        )
    if cut := [run for run in outcomes.runs if run.sample.episodes_cut]:
        games = messages.names(dict.fromkeys(str(run.config.game) for run in cut))
        scope += (
            f" Of the {sum(run.sample.episodes or 0 for run in outcomes.runs):,} games behind the "
            f"scores, {sum(run.sample.episodes_cut or 0 for run in cut):,} were cut, and count at "
            f"the score that they had. They were on {games}."
        )
    yield _wrap(scope) + "\n"
    for title, finding in found.items():
        every = [cell for row in finding.cells.values() for cell in row.values()]
        legend = "We have no published numbers for it."
        if any(cell.theirs is not None for cell in every):
            legend = "Published numbers are in brackets."
        if any(cell.margin is not None for cell in every):
            legend += " ± is the 95% interval across seeds."
        if all(cell.ours is None for cell in every):
            legend += " Our runs are too few or too short to give any."
        yield _wrap(f"{title}: {finding.caption}. {legend}") + "\n"
        if table := _as_text(finding):
            yield table
    notes = [note for finding in found.values() for note in finding.notes]
    yield from (_wrap(f"- {note}", "  ") for note in dict.fromkeys(notes))
    if experiment.notes:
        yield "\n" * bool(notes) + "About the whole experiment:"
        yield from (_wrap(f"- {note}", "  ") for note in experiment.notes)


def _departures(outcomes: Outcomes) -> list[str]:
    """Returns a phrase for each way in which the finished runs are not the paper's experiment."""
    runs, planned = outcomes.runs, len(outcomes.attempt.sweep.runs)
    return [
        *outcomes.attempt.departures([run.frames for run in runs]),
        *[f"{planned - len(runs)} of {planned} runs unfinished"] * (len(runs) < planned),
        *["copied or edited code"] * any(run.is_edited for run in runs),
        *["a schedule that a resume changed"] * any(run.was_rescheduled for run in runs),
    ]


def _as_text(finding: Finding) -> str:
    """Lays a finding's cells out as a table, in which ours and the published each line up."""
    heading, rows = finding.row_heading, finding.cells
    if len(findings.transposed(rows)) > _MOST_COLUMNS:
        heading, rows = "agent", findings.transposed(rows)
    rows = {
        name: row for name, row in rows.items() if any(x[:2] != (None, None) for x in row.values())
    }
    if not rows:
        return ""
    table = {name: {heading: name} for name in rows}
    for column, cells in findings.transposed(rows).items():
        texts = {name: _cell_texts(cells.get(name, Cell(None, None))) for name in rows}
        width = max(len(theirs) for _, theirs in texts.values())
        for name, (ours, theirs) in texts.items():
            table[name][column] = f"{ours} {theirs:>{width}}".removesuffix(" " * (not width))
    return printing.as_text(list(table.values()), words=[heading])


def _cell_texts(cell: Cell) -> tuple[str, str]:
    """Writes our number with its margin, and the published one in brackets. Either may be empty."""
    ours = "" if cell.ours is None else cell.write(cell.ours)
    margin = "" if cell.margin is None else f" ±{wording.number(cell.margin)}"
    return ours + margin, "" if cell.theirs is None else f"({cell.write(cell.theirs)})"


def _as_csv(found: dict[str, Finding]) -> str:
    """Returns every cell of the findings as a row of a CSV file."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["result", "row", "column", "ours", "published"])
    for title, finding in found.items():
        for row, cells in finding.cells.items():
            for column, cell in cells.items():
                numbers = ("" if x is None else f"{x:.10g}" for x in (cell.ours, cell.theirs))
                writer.writerow([title, row, column, *numbers])
    return text.getvalue()


def _wrap(text: str, indent: str = "") -> str:
    """Breaks a paragraph into lines, between words only."""
    return textwrap.fill(text, _LINE_LENGTH, subsequent_indent=indent, break_on_hyphens=False)
