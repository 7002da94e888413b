"""Each chart of a run as an image file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from algorace.digests import file_stem
from algorace.plugins.registry import load_view
from algorace.reporting.run import Run

DOTS_PER_INCH = 200


def write_figures(run: Run, suffix: str) -> Iterator[Path]:
    directory = run.folder / "figures"
    directory.mkdir(exist_ok=True)
    drawers_by_benchmark: Any = load_view("figures")(run)
    for benchmark, drawers in drawers_by_benchmark.items():
        for number, figure in enumerate(filter(None, (draw() for draw in drawers)), 1):
            path = directory / f"{file_stem(benchmark or 'suite')}-{number}.{suffix}"
            figure.savefig(path, dpi=DOTS_PER_INCH)
            yield path
