"""`algorace list` and `algorace schema`."""

import click


@click.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of suites, for the problems that are installed."""
    from algorace.suite.json_schema import format_json_schema

    click.echo(format_json_schema())


@click.command("list")
def list_plugins() -> None:
    """Show the problems, algorithms, backends and suites."""
    from algorace.cli.listing import print_listing

    print_listing()
