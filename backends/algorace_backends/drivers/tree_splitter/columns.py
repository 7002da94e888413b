"""Preparing each column once, as flags, in bins or sorted, for the searches of every level."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.arrays import round_up
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_backends.drivers.tree_splitter.entries import sort_entries
from algorace_backends.drivers.tree_splitter.kernels import (
    GROUP,
    Bins,
    Flags,
    Floats,
    Integers,
    Kernels,
    Sorted,
    Table,
    Tags,
)
from algorace_problems.tree_splitter.params import MAX_BINS

GRAIN_CELLS = 120_000
BLOCK_CELLS = 2**15
"""NumPy works on this many values at a time, which stay in the L2 cache."""
FLAG_CLASSES = 32
"""A flag costs each node a step for every class, so with more of them bins are faster."""
FEW_VALUES = 64
SAMPLE_ROWS = 512
NO_FLAGS = Flags(np.empty(0, np.int64), np.empty((0, 0), np.uint8), 0)


def _split_blocks(part: slice, step: int) -> list[slice]:
    return [slice(at, min(at + step, part.stop)) for at in range(part.start, part.stop, step)]


def _is_binary(rows: Floats) -> NDArray[np.bool_]:
    return np.logical_and.reduce((rows == 0) | (rows == 1))


def _find_flags(rows: Floats, classes: int) -> tuple[Flags, Integers]:
    """The columns of zeros and ones that hold both, and the features that hold anything else."""
    binary = _is_binary(rows[:16])
    likely = binary.nonzero()[0]
    if classes > FLAG_CLASSES or not len(likely):
        return NO_FLAGS, np.arange(len(binary))
    span = slice(likely[0], likely[-1] + 1)
    ones, known = rows[:, span] == 1, rows[:, span] == 0
    varied = ones.any(axis=0) & known.any(axis=0)
    known |= ones
    binary[span] = known.all(axis=0)
    features = (binary[span] & varied).nonzero()[0] + span.start
    return Flags(features, ones.view(np.uint8), span.start), (~binary).nonzero()[0]


@dataclass(frozen=True)
class Columns:
    kernels: Kernels
    rows: Floats
    classes: int
    threads: int

    def _for_each_block(self, features: Integers, use: Callable[[slice, Floats], None]) -> None:
        """Pass `use` a few groups of columns at a time, so that no whole transpose is made."""
        length = len(self.rows)
        step = round_up(max(1, BLOCK_CELLS // length), GROUP)

        def run_chunk(part: slice) -> None:
            buffer = np.empty((min(step, part.stop - part.start), length), self.rows.dtype)
            for block in _split_blocks(part, step):
                columns = buffer[: block.stop - block.start]
                self.kernels.gather(self.rows, features[block], columns)
                use(block, columns)

        if len(features):
            run_parallel(
                run_chunk, split_range(len(features), self.threads, -(-GRAIN_CELLS // length))
            )

    def _make_bins(self, features: Integers, max_bins: int, exact: bool) -> Bins:
        count, length = len(features), len(self.rows)
        codes = np.zeros((-(-count // GROUP), length, GROUP), np.uint8)
        bounds = np.empty((2, count, min(max_bins, length) + 1))
        bins = Bins(features, codes, np.empty(count, np.int64), bounds[0], bounds[1])

        def fill(block: slice, columns: Floats) -> None:
            self.kernels.fill_bins(columns, np.sort(columns), max_bins, exact, bins, block.start)

        self._for_each_block(features, fill)
        return bins

    def _sort_columns(self, features: Integers, tags: Tags) -> Sorted:
        entries = np.empty((len(features), len(tags)), np.uint64)

        def sort(block: slice, columns: Floats) -> None:
            for few in _split_blocks(slice(0, len(columns)), -(-2 * BLOCK_CELLS // len(tags))):
                sort_entries(columns[few], tags, entries[block][few])

        self._for_each_block(features, sort)
        return Sorted(features, entries)

    def _has_few_values(self, features: Integers) -> NDArray[np.bool_]:
        """Estimated from a sample. Short columns are searched in order whatever they hold."""
        if len(self.rows) < 4 * FEW_VALUES:
            return np.zeros(len(features), bool)
        step = len(self.rows) // min(SAMPLE_ROWS, len(self.rows) // 2)
        sample = np.sort(self.rows[::step].take(features, axis=1).T.copy())
        return (sample[:, 1:] > sample[:, :-1]).sum(axis=1) < FEW_VALUES

    def exact(self, tags: Tags) -> Table:
        """Columns of few values lose nothing in bins, and are searched faster there."""
        flags, features = _find_flags(self.rows, self.classes)
        few = self._has_few_values(features)
        bins = self._make_bins(features[few], MAX_BINS, exact=True)
        few[few] = bins.sizes > 0
        return Table(self.rows, flags, bins, self._sort_columns(features[~few], tags))

    def binned(self, tags: Tags, max_bins: int) -> Table:
        flags, features = _find_flags(self.rows, self.classes)
        bins = self._make_bins(features, max_bins, exact=False)
        return Table(self.rows, flags, bins, self._sort_columns(features[:0], tags))
