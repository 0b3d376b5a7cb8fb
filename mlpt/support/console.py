"""Messages for people. They go to standard error, which leaves standard output to results."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table


def _console(stderr: bool) -> Console:
    # Without markup and emoji codes, a user's "[red]" or ":smile:" stays text.
    console = Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = 200
    return console


messages = _console(stderr=True)


def say(message: str) -> None:
    messages.print(message, soft_wrap=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], *, result: bool = True) -> None:
    """Print numbers to the right and text to the left; on standard output if the table is the command's result."""
    cells = [list(row) for row in rows]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for column, title in enumerate(header):
        numeric = all(_reads_as_number(row[column]) for row in cells)
        table.add_column(title, justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*(f"{cell:,}" if isinstance(cell, int) else str(cell) for cell in row))
    (_console(stderr=False) if result else messages).print(table)


def _reads_as_number(cell: object) -> bool:
    return not str(cell).strip("0123456789.,%+-")
