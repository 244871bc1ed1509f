"""Prints a report as tables in the terminal."""

from collections.abc import Iterable

import rich.console
from rich.text import Text

from testbed.tools import printing
from testbed.tools.compare.analyse.comparison import Comparison
from testbed.tools.compare.analyse.study import Study
from testbed.tools.compare.report import Report
from testbed.tools.compare.show import answers, listings, notes

_STYLES = {"differs": "bold yellow", "unknown": "dim", "unfinished": "yellow", "behind": "yellow"}
_NAME_COLUMNS = 40
_MOST_IN_BRIEF = 8  # Of more groups, each has only its row in a table.


def show(report: Report) -> None:
    """Prints the answer, the table that bears it out, and then the details and the notes."""
    console = rich.console.Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
    console.print(answers.of_report(report), style="bold")
    console.print(f"{answers.aside(report)}\n".lstrip())
    leading, comparisons = report.leading_study, report.comparisons
    if leading:
        _print_study(console, leading)
    if len(comparisons) > 1 and (overview := listings.of_report(report)).rows:
        _print_table(console, overview)
    others = [x for x in report.studies if x.has_fair_rival and x is not leading]
    for study in others:
        console.print(answers.of_study(study), end="\n\n")
        _print_study(console, study)
    in_tables = {row.group for study in [leading, *others] if study for row in study.contrasts}
    for comparison in (x for x in comparisons if x.group.name not in in_tables):
        if len(comparisons) == 1:
            _print_in_full(console, comparison)
        elif len(comparisons) <= _MOST_IN_BRIEF or not comparison.standing:
            _print_in_brief(console, comparison)
    more = ["--html and --json have each group in full."] * (len(comparisons) > 1)
    _print_notes(console, [*report.left_out, *notes.of_report(report), *more, notes.MANUAL])


def _print_study(console: rich.console.Console, study: Study) -> None:
    """Prints a study's table and its notes."""
    _print_table(console, listings.of_study(study))
    _print_notes(console, notes.of_study(study))
    console.print()


def _print_in_full(console: rich.console.Console, comparison: Comparison) -> None:
    """Prints all of a group's tables and notes."""
    console.print(answers.title(comparison), style="bold", end="\n\n")
    for table in listings.of_comparison(comparison).values():
        _print_table(console, table)
    _print_notes(console, notes.of_comparison(comparison))


def _print_in_brief(console: rich.console.Console, comparison: Comparison) -> None:
    """Prints a group's answer and caveat, with a table only if it has several games."""
    console.print(answers.title(comparison), style="bold")
    console.print(answers.with_caveat(comparison))
    if len(comparison.games) == 1:
        _print_notes(console, notes.in_brief(comparison))
    console.print()
    for name, table in listings.of_comparison(comparison).items():
        if name in ("authors", "games") and len(comparison.games) > 1:
            _print_table(console, table)


def _print_notes(console: rich.console.Console, sentences: Iterable[str]) -> None:
    """Prints sentences as a list."""
    for sentence in sentences:
        console.print(f"- {sentence}")


def _print_table(console: rich.console.Console, table: listings.Listing) -> None:
    """Prints a table under its title, with its verdicts in colour."""
    console.print(table.title, style="bold")
    header = table.header
    rows = [{x: Text(row[x], _STYLES.get(row[x], "")) for x in header} for row in table.rows]
    printing.print_table(console, rows, table.words, _NAME_COLUMNS)
