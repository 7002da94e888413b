"""Outlives the host by a moment, to kill its children and remove its scratch directory.

The host writes a process group's id when it starts one, and the negated id when it has gone. The
pipe closes however the host ends, even by SIGKILL. This runs as a bare script, so that it starts
in milliseconds.
"""

import contextlib
import os
import shutil
import signal
import sys

if __name__ == "__main__":
    groups: set[int] = set()
    for group in map(int, sys.stdin):
        if group > 0:
            groups.add(group)
        else:
            groups.discard(-group)
    for group in groups:
        with contextlib.suppress(OSError):
            os.killpg(group, signal.SIGKILL)
    shutil.rmtree(sys.argv[1], ignore_errors=True)
