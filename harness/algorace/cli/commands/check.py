"""`algorace check`."""

import sys
from pathlib import Path

import click

from algorace.cli.options import json_option


@click.command()
@click.argument("suite", required=False)
@click.option(
    "--backend",
    "backends",
    metavar="NAME",
    multiple=True,
    help="Only these backends or plugin files.",
)
@click.option(
    "--examples", type=click.IntRange(1), default=100, show_default=True, help="For each algorithm."
)
@click.option(
    "--out",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    default=".",
    help="Where scripts that reproduce failures go. [default: here]",
)
@json_option
def check(
    suite: str | None, backends: tuple[str, ...], examples: int, out: Path, as_json: bool
) -> None:
    """Check agreement, with no timing.

    Backends are tried against the reference on many small inputs and edge cases, and on SUITE's
    own cases if one is given.
    """
    from algorace.cli.checking import check_backends

    sys.exit(check_backends(suite, backends, examples, out, as_json))
