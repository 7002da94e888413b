"""The one event loop on which a process runs coroutines. asyncio is imported on first use."""

import sys
from collections.abc import Awaitable
from functools import cache
from typing import Any


@cache
def _get_event_loop() -> Any:
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def run_awaitable(awaitable: Awaitable[Any]) -> Any:
    return _get_event_loop().run_until_complete(awaitable)


def list_pending_tasks() -> set[Any]:
    if not _get_event_loop.cache_info().currsize:
        return set()
    return set(sys.modules["asyncio"].all_tasks(_get_event_loop()))
