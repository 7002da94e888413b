"""Options that several subcommands share."""

import re

import click


def parse_percentage(
    _context: click.Context, _parameter: click.Parameter, text: str | None
) -> float | None:
    if text is not None and not re.fullmatch(r"(\d+\.?\d*|\.\d+) ?%", text):
        raise click.BadParameter("give a percentage with its sign, such as 5%")
    return None if text is None else float(text[:-1]) / 100


json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print the verdicts, gates and failures as JSON."
)
keyword_option = click.option(
    "-k",
    "keywords",
    metavar="TEXT",
    multiple=True,
    help="Only the cases whose name contains TEXT. Repeat it to select more.",
)
budget_option = click.option(
    "--budget", metavar="SECONDS", type=click.FloatRange(0), help="Overrides measure.budget."
)
