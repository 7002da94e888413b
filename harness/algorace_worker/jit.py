"""Timing numba's compiler. A load from its cache raises no compile event."""

import sys
from collections.abc import Callable
from time import perf_counter
from typing import Any


class JitTimer:
    def __init__(self, on_start: Callable[[], None], on_end: Callable[[], None]) -> None:
        self.seconds = 0.0
        self.is_attached = False
        self._on_start, self._on_end = on_start, on_end
        self._depth = 0
        self._start_time = 0.0

    def attach_listener(self) -> None:
        """Start listening, if the backend has imported numba."""
        events: Any = sys.modules.get("numba.core.event")
        if events is None or self.is_attached:
            return
        handlers = {"on_start": self._handle_start, "on_end": self._handle_end}
        events.register("numba:compile", type("Listener", (events.Listener,), handlers)())
        self.is_attached = True

    def _handle_start(self, _event: object) -> None:
        if self._depth == 0:
            self._on_start()
            self._start_time = perf_counter()
        self._depth += 1

    def _handle_end(self, _event: object) -> None:
        self._depth -= 1
        if self._depth == 0:
            self.seconds += perf_counter() - self._start_time
            self._on_end()
