"""`algorace run`."""

import contextlib
import sys
from typing import Any

import click

from algorace.cli.options import budget_option, json_option, keyword_option, parse_percentage


@click.command()
@click.argument("suite")
@click.option(
    "--out",
    metavar="DIR",
    help="The run directory; an earlier run's is resumed. [default: a new one under runs/]",
)
@keyword_option
@click.option("--backend", "backends", metavar="NAME", multiple=True, help="Only these backends.")
@click.option(
    "--revision",
    "revisions",
    metavar="REV",
    multiple=True,
    help='Race git revisions. "." is the working tree. The first is the baseline.',
)
@click.option(
    "--python",
    "pythons",
    metavar="VERSION",
    multiple=True,
    help="Race interpreters, by version or path.",
)
@click.option(
    "--requirements",
    metavar="PACKAGES",
    multiple=True,
    help='Race versions of packages, such as "numpy==2.3 scipy".',
)
@click.option("--env", metavar="NAME=VALUE", multiple=True, help="Race environment variables.")
@click.option(
    "--fail-slower",
    metavar="5%",
    callback=parse_percentage,
    help="Exit with 1 if an entry is surely this much slower than the baseline, or is not ok.",
)
@budget_option
@click.option(
    "--precision", metavar="3%", callback=parse_percentage, help="Overrides measure.precision."
)
@click.option("--profile", is_flag=True, help="Sample each backend after the timing.")
@click.option("--scheduler", metavar="ADDRESS", help="Race on this Dask cluster.")
@json_option
def run(suite: str, out: str | None, scheduler: str | None, as_json: bool, **options: Any) -> None:
    """Race SUITE: a YAML file, a bundled suite, a pytest file or directory, or asv.conf.json."""
    from algorace.api import measure_run
    from algorace.cli.progress import show_progress
    from algorace.cli.summary import print_and_report
    from algorace.reporting.writing import ReportWriter
    from algorace.suite.selection import Selection

    with ReportWriter() as writer, contextlib.ExitStack() as stack:
        with show_progress() as listener:
            measuring = measure_run(suite, out, Selection(**options), scheduler, listener, writer)
            finished_run = stack.enter_context(measuring)
        print_and_report(finished_run, writer, as_json)
    sys.exit(finished_run.exit_code)
