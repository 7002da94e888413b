"""`algorace new`."""

from pathlib import Path

import click

from algorace.cli.options import parse_percentage


@click.group()
def new() -> None:
    """Write a working starter."""


@new.command("suite")
@click.argument("path", default="suite.yaml", type=click.Path(path_type=Path))
def new_suite(path: Path) -> None:
    """A commented suite at PATH, with the schema that gives editors completion."""
    from algorace.scaffolding import starters

    click.echo(starters.write_suite(path))


@new.command("backend")
@click.argument("name")
@click.option(
    "--language",
    type=click.Choice(["python", "numba", "cython"]),
    default="python",
    show_default=True,
)
@click.option("--problem", default="sketch", show_default=True)
@click.option("--algorithm", help="By default, the problem's first.")
def new_backend(name: str, language: str, problem: str, algorithm: str | None) -> None:
    """An installable backend in the directory NAME, with its tests."""
    from algorace.scaffolding import starters

    click.echo(starters.write_backend(Path(name), language, problem, algorithm))


@new.command("ci")
@click.argument("suite", required=False)
@click.option(
    "--fail-slower", metavar="5%", default="5%", show_default=True, callback=parse_percentage
)
@click.option(
    "--install",
    metavar="REQUIREMENT",
    help="How pip gets algorace. [default: from where it came here]",
)
def new_ci(suite: str | None, fail_slower: float, install: str | None) -> None:
    """A GitHub Actions workflow that races each pull request's SUITE against its merge base."""
    from algorace.scaffolding.workflow import write_workflow

    click.echo(write_workflow(suite, fail_slower, install))


@new.command("problem")
@click.argument("name")
def new_problem(name: str) -> None:
    """An installable problem in the directory NAME: its hook, data, check, chart and backends."""
    from algorace.scaffolding import starters

    click.echo(starters.write_problem(Path(name)))
