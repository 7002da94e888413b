"""`algorace cache`."""

import time
from datetime import datetime

from algorace.cli.console import make_console, print_table, printable
from algorace.environments.cache import get_cache_directory, list_cache_items, prune_cache
from algorace.formatting import format_bytes

SECONDS_PER_DAY = 24 * 3600


def print_cache() -> None:
    console, items = make_console(), list_cache_items()
    sizes = [item.measure_size() for item in items]
    rows = [
        [
            item.directory.name.partition("-")[0],
            item.description,
            format_bytes(size),
            f"{datetime.fromtimestamp(item.last_used):%Y-%m-%d %H:%M}",
        ]
        for item, size in zip(items, sizes, strict=True)
    ]
    if rows:
        headers = "kind", "description", "size", "last used"
        print_table(console, headers, ((row, "") for row in rows), numeric=["size"])
    summary = f"{len(items)} items, {format_bytes(sum(sizes))}, in {get_cache_directory()}"
    console.print(printable(summary), soft_wrap=True)


def prune_and_report(days: float) -> None:
    deleted = list(prune_cache(time.time() - days * SECONDS_PER_DAY))
    make_console().print(f"Deleted {len(deleted)} items, and kept {len(list_cache_items())}.")
