"""`algorace bisect` and `algorace history`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from algorace.cli.options import budget_option, keyword_option, parse_percentage


def _add_history_options(command: Callable[..., None]) -> Callable[..., None]:
    options = [
        click.argument("suite"),
        click.option(
            "--out",
            metavar="DIR",
            required=True,
            type=click.Path(file_okay=False, path_type=Path),
            help="Where the results go. The same command resumes there.",
        ),
        keyword_option,
        click.option(
            "--python",
            "pythons",
            metavar="VERSION",
            callback=lambda _c, _p, v: (v,) if v else (),
            help="The interpreter, by version or path.",
        ),
        budget_option,
        click.option(
            "--precision",
            metavar="3%",
            callback=parse_percentage,
            help="Overrides measure.precision, the smallest step that counts.",
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


@click.command()
@_add_history_options
@click.option("--old", metavar="REV", required=True, help="The revision before the change.")
@click.option("--new", metavar="REV", default="HEAD", show_default=True, help="One after it.")
@click.option(
    "--max-steps", type=click.IntRange(1), default=5, show_default=True, help="For each benchmark."
)
def bisect(suite: str, out: Path, old: str, new: str, max_steps: int, **options: Any) -> None:
    """Name the commits at which SUITE became slower, faster or wrong."""
    from algorace.cli.history import run_bisection
    from algorace.suite.selection import Selection

    sys.exit(run_bisection(suite, Selection(**options), out, old, new, max_steps))


@click.command("history")
@_add_history_options
@click.option("--range", "range_", metavar="OLD..NEW", required=True, help="The commits.")
@click.option(
    "--samples",
    type=click.IntRange(2),
    default=16,
    show_default=True,
    help="The most commits to measure before refining near changes.",
)
def show_history(suite: str, out: Path, range_: str, samples: int, **options: Any) -> None:
    """Chart SUITE over a range of commits, and list the regressions that remain."""
    from algorace.cli.history import run_history
    from algorace.suite.selection import Selection

    sys.exit(run_history(suite, Selection(**options), out, range_, samples))
