"""Output that is a table on a terminal and plain lines in a pipe."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from algorace.records import NOT_RUN, Status


def make_console(*, stderr: bool = False) -> Console:
    """Users' text is never markup, and a pipe gets whole lines."""
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 10_000
    return console


def status_style(status: Status, ok: str = "") -> str:
    return ok if status == "ok" else "dim" if status in NOT_RUN else "red"


def printable(text: str) -> str:
    """Spell out control characters, which could otherwise drive the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def print_table(
    console: Console,
    headers: Sequence[str],
    rows: Iterable[tuple[Sequence[str], str]],
    numeric: Sequence[str] = (),
) -> None:
    """Each row comes with its style."""
    table = Table(box=box.SIMPLE_HEAD if console.is_terminal else None, pad_edge=False)
    for header in headers:
        table.add_column(header, justify="right" if header in numeric else "left", overflow="fold")
    for cells, style in rows:
        table.add_row(*(Text(printable(cell)) for cell in cells), style=style)
    if console.is_terminal:
        console.print(table)
        return
    with console.capture() as captured:
        console.print(table)
    for line in captured.get().splitlines():
        console.print(line.rstrip())
