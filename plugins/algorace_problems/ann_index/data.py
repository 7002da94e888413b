"""Generated points and queries."""

from abc import abstractmethod
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Count, Source, Workspace
from algorace_problems.ann_index.dataset import Workload
from algorace_problems.ann_index.validation import MAX_DIMENSIONS
from algorace_problems.io.options import FileOptions

RowCount = Annotated[Count, Field(le=10**8)]
Dtype = Literal["uint8", "float32", "float64"]
MAX_VALUES = 2**32
DEFAULT_QUERIES = 100


def check_size(rows: int, width: int) -> None:
    if rows * width > MAX_VALUES:
        raise InputError(f"{rows:,} rows of {width:,} are past the limit of {MAX_VALUES:,} values")


class WorkloadSource(Source):
    batch: Count | None = Field(None, description="Queries in one call. By default, all.")

    @abstractmethod
    def _make_workload(self, rng: np.random.Generator, workspace: Workspace) -> Workload: ...

    def load(self, workspace: Workspace) -> Workload:
        return replace(
            self._make_workload(np.random.default_rng(self.seed), workspace), batch=self.batch
        )


class WorkloadGenerator(WorkloadSource):
    n: RowCount = 10_000
    queries: RowCount = DEFAULT_QUERIES


class Gaussian(WorkloadGenerator):
    """Standard normal points, each about one of `clusters` centres if there are several."""

    dimensions: Count = Field(32, le=MAX_DIMENSIONS)
    clusters: Count = Field(1, le=10**5)
    separation: float = Field(2, ge=0, le=1e30, description="The centres' standard deviation.")
    dtype: Dtype = "float32"

    def _make_workload(self, rng: np.random.Generator, workspace: Workspace) -> Workload:
        count = self.n + self.queries
        check_size(max(count, self.clusters), self.dimensions)
        precision: Any = np.float64 if self.dtype == "float64" else np.float32
        rows = rng.standard_normal((count, self.dimensions), precision)
        if self.clusters > 1:
            centres = rng.standard_normal((self.clusters, self.dimensions), precision)
            centres *= self.separation
            rows += centres[rng.integers(self.clusters, size=count)]
        if self.dtype == "uint8":
            rows = np.clip(np.rint(128 + 16 * rows), 0, 255).astype(np.uint8)
        return Workload(rows[: self.n], rows[self.n :])


class Sets(WorkloadGenerator):
    """Groups of about 20 similar sets: each replaces up to half of its group's items."""

    size: Count = Field(50, le=10**5, description="Items drawn for each set.")
    universe: int = Field(100_000, ge=2, le=10**8)

    def _make_workload(self, rng: np.random.Generator, workspace: Workspace) -> Workload:
        from scipy import sparse

        count = self.n + self.queries
        check_size(count, self.size)
        families = rng.integers(self.universe, size=(count // 20 + 1, self.size))
        items = families[rng.integers(len(families), size=count)]
        is_changed = rng.random(items.shape) < rng.random((count, 1)) / 2
        items[is_changed] = rng.integers(self.universe, size=is_changed.sum())
        parts = np.ones(items.size, bool), items.ravel(), np.arange(count + 1) * self.size
        sets = sparse.csr_array(parts, shape=(count, self.universe))
        sets.sum_duplicates()
        return Workload(sets[: self.n], sets[self.n :])


class Patches(WorkloadGenerator):
    """Grey square patches from distinct, random positions in matplotlib's sample photograph."""

    side: Count = Field(20, le=181, description="Pixels along a patch's edge.")
    dtype: Dtype = "uint8"

    def _get_image_file(self) -> tuple[Path, FileOptions]:
        from matplotlib import get_data_path

        return Path(get_data_path(), "sample_data", "grace_hopper.jpg"), FileOptions()

    def _make_workload(self, rng: np.random.Generator, workspace: Workspace) -> Workload:
        from algorace_problems.io.files import SourceFile
        from algorace_problems.io.images import read_grey_image

        file, count = SourceFile(*self._get_image_file(), workspace), self.n + self.queries
        check_size(count, self.side**2)
        grey = read_grey_image(file)
        row_count, column_count = (max(0, length - self.side + 1) for length in grey.shape)
        size = f"{grey.shape[1]} x {grey.shape[0]} pixels"
        if row_count * column_count < count:
            raise InputError(
                f"{file.name}: its {size} hold {row_count * column_count:,} patches, "
                f"and `n + queries` is {count:,}"
            )
        windows = np.lib.stride_tricks.sliding_window_view(grey, (self.side, self.side))
        positions = np.divmod(
            rng.choice(row_count * column_count, count, replace=False), column_count
        )
        rows = windows[positions].reshape(count, -1).astype(self.dtype)
        workspace.note(f"{file.name}: {size}, {count:,} patches of {self.side} x {self.side}")
        return Workload(rows[: self.n], rows[self.n :], patch_side=self.side)


GENERATORS: dict[str, type[Source]] = {"gaussian": Gaussian, "patches": Patches, "sets": Sets}
