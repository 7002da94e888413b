"""Writing the reports of a stored run."""

import contextlib
import gc
import multiprocessing
import signal
import sys
import threading
import warnings
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Self

from algorace.errors import AlgoraceError
from algorace.plugins.registry import load_reporter, reporter_names
from algorace.reporting.pyperf_files import format_pyperf_files
from algorace.reporting.run import Run, open_run
from algorace.storage.run_directory import replace_file


class ReportWriter:
    """Writes one run's reports, in a forked process where that is safe.

    The fork imports the plotting libraries while the run starts up, so that they delay nothing and
    never stay in the caller's process. It also skips garbage collection and finalization, which
    together take longer than drawing a small report.
    """

    def __init__(self) -> None:
        self._process: BaseProcess | None = None
        self._is_ready = False

    def __enter__(self) -> Self:
        can_fork = sys.platform == "linux" and threading.active_count() == 1
        if not can_fork or multiprocessing.current_process().daemon:
            return self
        context = multiprocessing.get_context("fork")
        self._connection, child_connection = context.Pipe()
        self._process = context.Process(target=self._serve, args=(child_connection,))
        with child_connection, warnings.catch_warnings():
            # The only other threads are BLAS's, which it stops before a fork.
            warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
            self._process.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._process.join()
            self._connection.close()

    def _serve(self, connection: Connection) -> None:
        # Close the inherited copy of the host's end, so that `recv` returns if the host dies.
        self._connection.close()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        gc.freeze()
        gc.set_threshold(200_000)
        for name in reporter_names():
            with contextlib.suppress(Exception):  # `_run_reporters` will report it.
                load_reporter(name)
        with contextlib.suppress(EOFError, ConnectionError):
            connection.send(None)
            directory = connection.recv()
            try:
                _run_reporters(open_run(directory))
            except (AlgoraceError, OSError) as error:
                connection.send(str(error))
            else:
                connection.send(None)

    def wait_until_idle(self) -> None:
        """Call this before anything is timed."""
        if self._process and not self._is_ready:
            self._is_ready = True
            with contextlib.suppress(EOFError):
                self._connection.recv()

    def write_reports(self, run: Run) -> None:
        if not self._process:
            _run_reporters(run)
            return
        self.wait_until_idle()
        try:
            self._connection.send(run.folder)
            message = self._connection.recv()
        except EOFError, ConnectionError:
            message = f"a reporter ended its process. The measurements are stored in {run.folder}"
        if message:
            raise AlgoraceError(message)


def _run_reporters(run: Run) -> None:
    """Run every reporter. One that fails does not stop the others."""
    pyperf_files = format_pyperf_files(run)
    for name, text in pyperf_files.items():
        replace_file(run.folder / "pyperf" / name, text)
    # A backend that was correct in an earlier attempt must not keep its stale file.
    for path in run.folder.glob("pyperf/*.json"):
        if path.name not in pyperf_files:
            path.unlink()
    failures = []
    for reporter in reporter_names():
        try:
            files = load_reporter(reporter)(run)
        except Exception as error:
            failures.append((reporter, error))
            continue
        for name, text in files.items():
            replace_file(run.folder / name, text)
    if failures:
        causes = "; ".join(f"reporter {name!r} failed: {error!r}" for name, error in failures)
        raise AlgoraceError(f"{causes}. The measurements are stored in {run.folder}") from failures[
            0
        ][1]
