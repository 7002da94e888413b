"""`algorace.run` and `algorace.race`: from a suite, or from functions, to a finished run."""

import contextlib
import shlex
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from algorace.implementation import Code, Implementation
from algorace.process.host_lock import acquire_host_lock
from algorace.process.launcher import Launcher
from algorace.reporting.run import Run, open_run
from algorace.reporting.writing import ReportWriter
from algorace.runner.dask.dispatch import connect_cluster
from algorace.runner.processes import RunProcesses
from algorace.runner.progress import ProgressListener
from algorace.runner.session import measure_suite
from algorace.storage.run_directory import RunDirectory
from algorace.suite.functions import make_function_suite
from algorace.suite.loading import SuiteLike, load_suite, select
from algorace.suite.selection import Selection
from algorace_worker.redaction import hide_home_directory


@contextlib.contextmanager
def measure_run(
    suite: SuiteLike,
    out: str | Path | None,
    selection: Selection,
    scheduler: str | None,
    listener: ProgressListener,
    writer: ReportWriter,
) -> Iterator[Run]:
    """Measure a suite, and hold its locks while the caller reports the run."""
    selected_suite = select(load_suite(suite), selection)
    arguments = (
        ["algorace", "run", str(suite), *selection.format_options()]
        if isinstance(suite, str | Path)
        else []
    )
    command = hide_home_directory(shlex.join(arguments))
    with contextlib.ExitStack() as stack:
        run_directory = stack.enter_context(RunDirectory(out, selected_suite.name))
        if not scheduler:
            # Generating inputs and drawing charts also load the CPU, so the lock covers them.
            stack.enter_context(acquire_host_lock(listener.on_warning))
        with (
            connect_cluster(scheduler) if scheduler else contextlib.nullcontext() as cluster,
            Launcher() as launcher,
        ):
            measure_suite(
                selected_suite,
                run_directory,
                RunProcesses(launcher),
                listener,
                command,
                cluster,
                writer.wait_until_idle,
            )
        yield open_run(run_directory.path)


def run(
    suite: SuiteLike,
    out: str | Path | None = None,
    *,
    keyword: str | None = None,
    backends: Sequence[str] = (),
    scheduler: str | None = None,
    revisions: Sequence[str] = (),
    pythons: Sequence[str] = (),
    requirements: Sequence[str] = (),
    env: Sequence[str] = (),
    fail_slower: float | None = None,
    profile: bool = False,
) -> Run:
    """Measure a suite, and write its run directory and reports.

    Args:
        suite: The path of a YAML file, a pytest file or directory, or an asv project; the name of a
            bundled suite; or a mapping with the keys of a YAML suite.
        out: The run directory. The default is a new directory under `runs/`. If it holds an earlier
            run of the suite, that run is resumed.
        keyword: Keep only the cases whose title contains this text, as `-k` does.
        backends: Keep only the entries with these names or labels, as `--backend` does.
        scheduler: The address of a Dask scheduler whose workers measure the cases.
        revisions: Git revisions to compare, as `--revision`. "." is the working tree.
        pythons: Interpreters to compare, as `--python`: versions or paths.
        requirements: Sets of packages to compare, as `--requirements`, such as "numpy==2.4".
        env: Environment variables to compare, as `--env`, each in the form "NAME=VALUE".
        fail_slower: The maximum slowdown against the baseline, as a fraction such as 0.05. If an
            entry is shown to exceed it, the run's `exit_code` is 1.
        profile: Whether to profile each `ok` entry after the timing.

    Returns:
        The finished `Run`. An entry that fails raises nothing here: it sets its row's status and
        the run's `exit_code`.

    Raises:
        InputError: The suite, a data file, an argument or `out` is invalid.
        AlgoraceError: A file cannot be written, or a reporter failed.
    """
    keywords = [keyword] if keyword else []
    selection = Selection(
        keywords, backends, revisions, pythons, requirements, env, fail_slower, profile=profile
    )
    with (
        ReportWriter() as writer,
        measure_run(suite, out, selection, scheduler, ProgressListener(), writer) as finished_run,
    ):
        writer.write_reports(finished_run)
    return finished_run


def race(
    functions: Mapping[str, Code | Implementation] | Sequence[Code | Implementation],
    make_args: Code | tuple[Any, ...] | None = None,
    *,
    phases: Mapping[str, Code] | None = None,
    name: str = "race",
    out: str | Path | None = None,
    baseline: str | None = None,
    fresh: bool = False,
    check_arguments: bool = False,
    tolerance: float | None = None,
    compare: Callable[[Any, Any], object] | None = None,
    measure: Mapping[str, Any] | None = None,
    profile: bool = False,
    **data: Any,
) -> Run:
    """Measure functions on the same arguments, and check that their results agree.

    Args:
        functions: A list of functions, or a mapping from label to function. The first is the
            reference. Each is a callable, an `Implementation`, or a name of the form
            "file.py:name", "file.pyx:name" or "module:name".
        make_args: A function that returns the tuple of arguments. It receives `data` as keywords,
            and a seeded NumPy generator if it takes `rng`. It may instead be the tuple itself, or
            `None` for functions without arguments.
        phases: A mapping from phase name to `step(instance, *args)`. With it, `functions` are
            classes, and each step is timed separately.
        name: The benchmark's name in the results.
        out: The run directory, as for `run`.
        baseline: The label of the entry that speed-ups are relative to. The default is the first
            entry that is `ok`.
        fresh: Whether each call gets its own deep copy of the arguments, made outside the timer.
            Functions that modify their arguments require it.
        check_arguments: Whether the functions must also leave their arguments equal. It requires
            `fresh`.
        tolerance: The maximum difference between floats, as a fraction of the largest magnitude in
            each array. It replaces the default rule for floats.
        compare: `compare(expected, actual)` returns whether two results agree, or asserts that they
            do. It replaces the built-in comparison.
        measure: A suite's `measure` settings, such as `{"threads": 2, "precision": 0.01}`.
        profile: Whether to profile each `ok` function after the timing.
        **data: Keywords for `make_args`, such as `n=[1000, 10**6]`. A list, range or array is a
            sweep, and a tuple is one value.

    Returns:
        The finished `Run`. A function that fails or disagrees raises nothing here: it sets its
        row's status and the run's `exit_code`.

    Raises:
        InputError: An argument is invalid, or a function cannot be pickled for a worker.
        AlgoraceError: A file cannot be written, or a reporter failed.
    """
    params = {"fresh": fresh, "check_arguments": check_arguments, "tolerance": tolerance}
    settings = {"name": name, "baseline": baseline, "measure": measure or {}}
    with tempfile.TemporaryDirectory(prefix="algorace-") as directory:
        suite = make_function_suite(
            Path(directory).resolve(), functions, make_args, compare, phases, data, params, settings
        )
        return run(suite, out, profile=profile)
