"""`algorace report`."""

from pathlib import Path

import click


@click.command()
@click.argument("directory", metavar="DIR", type=click.Path(path_type=Path))
@click.option(
    "--figures", type=click.Choice(["svg", "png"]), help="Write each chart as a file too."
)
def report(directory: Path, figures: str | None) -> None:
    """Render a run's reports again from its stored samples."""
    from algorace.cli.summary import print_and_report
    from algorace.reporting.figure_files import write_figures
    from algorace.reporting.run import open_run
    from algorace.reporting.writing import ReportWriter

    with ReportWriter() as writer:
        print_and_report(stored_run := open_run(directory), writer)
    if figures:
        paths = list(write_figures(stored_run, figures))
        click.echo(f"Figures: {len(paths)}, in {directory / 'figures'}")
