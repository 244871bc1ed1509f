"""Lays tables out as text, for the terminal and for files."""

import shutil
from collections.abc import Collection, Mapping, Sequence

import rich.box
import rich.console
import rich.segment
import rich.table
from rich.text import Text

Rows = Sequence[Mapping[str, str | Text]]  # Each row's cells, by their headings.

_UNLIMITED = 1_000


def print_table(
    console: rich.console.Console, rows: Rows, words: Collection[str], name_width: int | None = None
) -> None:
    """Prints a table. Columns that do not fit go below, beside the first one again.

    Args:
        words: the columns to align left.
        name_width: the characters after which a cell of the first column takes another line.
    """
    options = console.options.update_width(_UNLIMITED)
    first, *waiting = rows[0]
    while waiting:
        for count in range(len(waiting), 0, -1):
            drawn = _as_rich_table(rows, [first, *waiting[:count]], words)
            drawn.columns[0].max_width = name_width
            if console.measure(drawn, options=options).maximum <= console.width:
                break
        console.print(rich.segment.Segments(console.render(drawn, options)))
        console.print()
        del waiting[:count]


def as_text(rows: Rows, words: Collection[str], wrapped: str = "") -> str:
    """Returns the text of `print_table`, or of one table that fits by wrapping that column."""
    width = max(80, shutil.get_terminal_size().columns)
    console = rich.console.Console(width=width, color_system=None, markup=False, emoji=False)
    with console.capture() as text:
        if wrapped:
            drawn = _as_rich_table(rows, list(rows[0]), words)
            drawn.pad_edge = False
            for column in drawn.columns:
                column.no_wrap = column.header != wrapped
            console.print(drawn, "")
        else:
            print_table(console, rows, words)
    return "\n".join(line.rstrip() for line in text.get().splitlines())


def _as_rich_table(rows: Rows, columns: list[str], words: Collection[str]) -> rich.table.Table:
    """Returns these columns of the rows as rich draws them."""
    drawn = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for name in columns:
        heading = name.replace(", ", "\n")
        drawn.add_column(heading, justify="left" if name in words else "right", overflow="fold")
    for row in rows:
        drawn.add_row(*(row[name] for name in columns))
    return drawn
