"""`algorace cache`."""

import click


@click.group()
def cache() -> None:
    """Manage the environments that runs have built."""


@cache.command("list")
def list_cache() -> None:
    """Show each cached item, with its size and its last use."""
    from algorace.cli.caching import print_cache

    print_cache()


@cache.command("prune")
@click.option(
    "--days",
    type=click.FloatRange(0),
    default=30,
    show_default=True,
    help="Keep what was used in this many days.",
)
@click.option("--all", "deletes_all", is_flag=True, help="Keep only what a run is using now.")
def prune(days: float, deletes_all: bool) -> None:
    """Delete the cached items that have not been used lately."""
    from algorace.cli.caching import prune_and_report

    prune_and_report(0 if deletes_all else days)
