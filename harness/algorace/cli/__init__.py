"""The `algorace` command: its subcommands, and how their errors become exit codes."""

import io
import sys
from typing import Any

import click

from algorace.cli.commands.cache import cache
from algorace.cli.commands.check import check
from algorace.cli.commands.compare import compare
from algorace.cli.commands.history import bisect, show_history
from algorace.cli.commands.listing import list_plugins, print_schema
from algorace.cli.commands.new import new
from algorace.cli.commands.report import report
from algorace.cli.commands.run import run

INTERRUPTED_EXIT_CODE = 130
COMMANDS = [
    run,
    check,
    new,
    bisect,
    show_history,
    cache,
    list_plugins,
    print_schema,
    report,
    compare,
]


class _ErrorHandlingGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from algorace.errors import AlgoraceError

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except AlgoraceError as error:
            click.echo(f"error: {error}", err=True)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            # Such as a full temporary directory, or too many open files.
            click.echo(f"error: {error}", err=True)
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("interrupted", err=True)
            ctx.exit(INTERRUPTED_EXIT_CODE)


@click.group(
    cls=_ErrorHandlingGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="algorace")
def main() -> None:
    """Which implementation is fastest on your data, by how much, and do they agree?

    Start with: algorace run quick
    """
