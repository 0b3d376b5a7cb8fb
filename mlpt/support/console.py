"""Messages for people. They go to standard error, which leaves standard output to results.

They are silent outside `reporting`, so that a program that uses mlpt shows only what it asks for.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table


class _Console(Console):
    @property
    def is_terminal(self) -> bool:
        return not self.quiet and super().is_terminal  # a live display would swallow the caller's own prints


def _console(stderr: bool) -> Console:
    # Without markup and emoji codes, a user's "[red]" or ":smile:" stays text.
    console = _Console(stderr=stderr, markup=False, emoji=False, highlight=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = 200
    return console


messages = _console(stderr=True)
messages.quiet = True
_wishes: list[bool] = []  # one for each open `reporting`, in any thread


@contextmanager
def reporting(verbose: bool = True) -> Iterator[None]:
    """Show messages while any caller wants them. While all want silence, tables of results are held back too."""
    _wishes.append(verbose)
    messages.quiet = not any(_wishes)
    try:
        yield
    finally:
        _wishes.remove(verbose)
        messages.quiet = not any(_wishes)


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
    if any(_wishes) or not _wishes:
        (_console(stderr=False) if result else messages).print(table)


def _reads_as_number(cell: object) -> bool:
    return not str(cell).strip("0123456789.,%+-")
