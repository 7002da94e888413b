"""A run directory, opened for reading."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from algorace.analysis.results import CaseResults
from algorace.analysis.run import AnalyzedRun
from algorace.columns import COLUMNS
from algorace.errors import InputError, format_unknown_name
from algorace.plugins.registry import load_view
from algorace.records import Profile
from algorace.storage.journal import JOURNAL, read_journal
from algorace.storage.manifest import read_manifest
from algorace.storage.migration import migrate_case, migrate_rounds
from algorace.storage.profiles import read_profiles

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_INTEGER_COLUMNS = ("rank", "break_even_calls", "peak_memory_bytes", "retained_memory_bytes")


class Run(AnalyzedRun):
    """A stored run, as `run`, `race` and `open_run` return it.

    Printing it shows the summary table. A notebook shows the table and a chart.
    """

    def __repr__(self) -> str:
        return load_view("text")(self)["text/plain"]

    def _repr_html_(self) -> str:
        return load_view("notebook")(self)["text/html"]

    @cached_property
    def profiles(self) -> list[Profile]:
        """The sampled stacks of each entry and phase. Empty unless the run was profiled."""
        digests = {
            (results.case.key, label): results.get_code_digest(label)
            for results in self.case_results
            for label in results.ok_labels
        }
        return read_profiles(self.folder, digests)

    def plot(self, benchmark: str | None = None, index: int = 0) -> Figure:
        """Draw one of the report's charts.

        Args:
            benchmark: The benchmark's name. The default is the first benchmark.
            index: The chart's position among that benchmark's charts in the report. Chart 0 shows
                the speed-ups.

        Returns:
            A matplotlib figure.

        Raises:
            InputError: There is no such benchmark or chart.
        """
        drawers: Any = load_view("figures")(self)
        name = self.manifest.cases[0].benchmark if benchmark is None else benchmark
        if name not in drawers:
            raise InputError(format_unknown_name("benchmark", name, filter(None, drawers)))
        figure = drawers[name][index]() if 0 <= index < len(drawers[name]) else None
        if figure is None:
            raise InputError(f"{name} has no chart with the index {index}")
        return figure

    @cached_property
    def table(self) -> pd.DataFrame:
        """The results as a pandas data frame, with the rows and columns of `results.csv`."""
        import pandas as pd

        machines = {r.case.key: r.machine or self.manifest.machine for r in self.case_results}
        cells = [row.to_columns() | {"machine": machines[row.case.key].id} for row in self.rows]
        names = dict.fromkeys(name for row in cells for name in row)
        extra = [n for p in ("data.", "param.", "metric.") for n in names if n.startswith(p)]
        table = pd.DataFrame(cells, columns=[*COLUMNS, *extra])
        floats = [name for name in COLUMNS if name.endswith("_s") or name.startswith("speedup")]
        return table.astype(dict.fromkeys(floats, float) | dict.fromkeys(_INTEGER_COLUMNS, "Int64"))


def open_run(folder: str | Path) -> Run:
    """Read a stored run, finished or not. The suite, the data and the backends are not needed.

    Args:
        folder: The run directory.

    Returns:
        The run.

    Raises:
        InputError: The directory holds no run, a damaged run, or a run in a newer format.
    """
    path = Path(folder)
    manifest = read_manifest(path)
    if not (path / JOURNAL).is_file():
        raise InputError(f"{path / JOURNAL} is missing, and it holds the run's timings")
    rounds = read_journal(path)
    for case in manifest.cases:
        labels = {entry.label for entry in case.entries}
        if any(round_.standings.keys() != labels for round_ in rounds.setdefault(case.key, [])):
            raise InputError(f"{path} is damaged: its journal does not match {case.title}")
    if manifest.format == 1:
        manifest = replace(manifest, cases=tuple(map(migrate_case, manifest.cases)))
        rounds = {case.key: migrate_rounds(case, rounds[case.key]) for case in manifest.cases}
    return Run(path, manifest, tuple(CaseResults(c, rounds[c.key]) for c in manifest.cases))
