"""`algorace compare`."""

import sys
from pathlib import Path

import click

from algorace.cli.options import json_option, parse_percentage


@click.command()
@click.argument("old", metavar="OLD_DIR", type=click.Path(path_type=Path))
@click.argument("new", metavar="NEW_DIR", type=click.Path(path_type=Path))
@click.option(
    "--fail-slower",
    metavar="5%",
    callback=parse_percentage,
    help="Exit with 1 if anything is surely this much slower, or is no longer ok.",
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where the Markdown and HTML go. [default: NEW_DIR]",
)
@json_option
def compare(
    old: Path, new: Path, fail_slower: float | None, out: Path | None, as_json: bool
) -> None:
    """List what became faster, slower, wrong, new or missing between two runs."""
    from algorace.cli.comparing import compare_directories

    sys.exit(compare_directories(old, new, fail_slower, out or new, as_json))
