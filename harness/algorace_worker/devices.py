"""Waiting for the GPU, through whichever libraries the measured code has imported."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial


def list_synchronizers() -> list[Callable[[], object]]:
    """A function for each device in use, which blocks until its queued work has finished."""
    synchronizers: list[Callable[[], object]] = []
    if torch := sys.modules.get("torch"):
        for module in (torch.cuda, getattr(torch, "xpu", None)):
            if module and module.is_initialized():
                # Synchronizing an unused device would create a context on it.
                indexes = filter(module.memory_reserved, range(module.device_count()))
                synchronizers += [partial(module.synchronize, index) for index in indexes]
        if torch.backends.mps.is_available() and torch.mps.current_allocated_memory():
            synchronizers.append(torch.mps.synchronize)
    if cupy := sys.modules.get("cupy"):
        # The driver raises if it is absent, or if nothing has initialized it yet.
        with contextlib.suppress(RuntimeError, ImportError):
            if cupy.cuda.driver.ctxGetCurrent():
                synchronizers.append(cupy.cuda.runtime.deviceSynchronize)
    return synchronizers
