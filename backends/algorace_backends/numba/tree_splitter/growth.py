"""Growing a tree: each level is searched, and then its rows go to their sides."""

from typing import Any

import numpy as np
from numpy import int64, uint64

from algorace_backends.drivers.arrays import as_read_only
from algorace_backends.drivers.tree_splitter.kernels import Splits, Work, allocate_scratch
from algorace_backends.numba.jit import helper, kernel
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.tree_splitter.search import (
    get_value,
    search_binned,
    search_flags,
    search_sorted,
)
from algorace_backends.numba.tree_splitter.sweeps import ENTROPY, GINI, add_class_purity, as_int64

PREFETCH_DISTANCE = 32
NO_SINGLES, NO_DOUBLES = as_read_only(np.empty(0, np.float32)), as_read_only(np.empty(0))


def _as_plain_tuples(work: Work) -> tuple[Any, ...]:
    """Tuples without names, which numba types quickly. One signature serves both float types."""
    rule, (rows, flags, bins, ordered), tree = work
    flat = as_read_only(rows.reshape(-1))
    values = (flat, NO_DOUBLES) if rows.dtype == np.float32 else (NO_SINGLES, flat)
    codes = bins.codes.reshape(len(bins.codes), len(rows) * bins.codes.shape[2])
    table = (
        (*values, rows.shape[1]),
        tuple(flags) if len(flags.features) else None,
        (bins.features, codes, *bins[2:]),
        (ordered.features, ordered.entries.view(int64)),
    )
    return rule[:4], rule[4:], table, tuple(tree), allocate_scratch(work)


@helper()
def _initialize_nodes(rule: Any, margins: Any, level: Any) -> None:
    """Compute each node's purity, and the score that its splits must beat."""
    (criterion, min_samples_leaf, _, terms), (spans, counts, purities, found, _) = rule, level
    for position in range(len(spans)):
        size, purity, max_count = spans[position, 1] - spans[position, 0], as_int64(0), 0
        for count in counts[position]:
            purity, max_count = (
                add_class_purity(criterion, terms, purity, count),
                max(max_count, count),
            )
        if criterion == GINI:
            unsplit = purity / size
        else:
            unsplit = purity - (terms[size] if criterion == ENTROPY else 0)
        purities[position], found[position, 1], found[position, 5] = purity, -1, unsplit
        closed = max_count == size or size < 2 * min_samples_leaf
        found[position, 0] = np.inf if closed else unsplit + (margins[0] - margins[1] * size)


@kernel(_nrt=False, inline="always")
def _search(work: Any, first: int, last: int, part: int, parts: int, found: Any) -> None:
    rule, margins, (rows, flags, bins, ordered), tree, (left, purities, counters, buffer) = work
    tags, sides, scores, spans, counts, _ = tree
    level = spans[first:last], counts[first:last], purities, found, scores
    partition = as_int64(part), as_int64(parts), len(tags)
    _initialize_nodes(rule, margins, level)
    search_flags(rule, level, partition, flags, tags, counters)
    search_binned(rule, level, partition, bins, tags, left, counters, buffer)
    search_sorted(rule, level, partition, ordered, rows, sides, left, buffer)


@helper()
def _partition_tags(rows: Any, split: Any, bits: int, tags: Any, sides: Any, buffer: Any) -> int:
    """Returns how many go left."""
    (singles, doubles, width), kept = rows, 0
    feature, low, missing_left = as_int64(split[1]), split[2], split[4] > 0
    for i in range(len(tags)):
        later = (
            as_int64(tags[uint64(min(i + PREFETCH_DISTANCE, len(tags) - 1))]) >> bits
        ) * width + feature
        if len(singles):
            prefetch(singles, later)
        else:
            prefetch(doubles, later)
        tag = tags[i]
        value = get_value(rows, as_int64(tag) >> bits, feature)
        left = (value <= low) | ((value != value) & missing_left)
        sides[uint64(as_int64(tag) >> bits)] = left
        tags[uint64(kept)] = tag
        buffer[uint64(i - kept)] = tag
        kept += left
    for i in range(len(tags) - kept):
        tags[uint64(kept + i)] = buffer[i]
    return kept


@kernel(_nrt=False, inline="always")
def _branch(work: Any, first: int, last: int, child: int) -> int:
    bits, rows, (tags, sides, _, spans, counts, splits) = work[0][2], work[2][0], work[3]
    for node in range(first, last):
        if splits[node, 1] < 0:
            continue
        start, stop, lefts = spans[node, 0], spans[node, 1], counts[child]
        middle = start + _partition_tags(
            rows, splits[node], bits, tags[start:stop], sides, work[4][3]
        )
        for c in range(len(lefts)):
            lefts[c] = 0
        for tag in tags[start:middle]:
            lefts[uint64(as_int64(tag) & ((1 << bits) - 1))] += 1
        for c in range(len(lefts)):
            counts[child + 1, c] = counts[node, c] - lefts[c]
        spans[child, 0], spans[child, 1] = start, middle
        spans[child + 1, 0], spans[child + 1, 1] = middle, stop
        splits[child, 1] = splits[child + 1, 1] = -1
        child += 2
    return child


@kernel(_nrt=False)
def _grow(work: Any, first: int, last: int, levels: int) -> tuple[int, int, int]:
    splits = work[3][5]
    while levels and first < last and 3 * last - 2 * first <= len(splits):
        _search(work, first, last, 0, 1, splits[first:last])
        child = _branch(work, first, last, last)
        first, last, levels = last, child, levels - 1
    return first, last, levels


def search(work: Work, first: int, last: int, part: int, parts: int, found: Splits) -> None:
    _search(_as_plain_tuples(work), first, last, part, parts, found)


def branch(work: Work, first: int, last: int, child: int) -> int:
    return _branch(_as_plain_tuples(work), first, last, child)


def grow(work: Work, first: int, last: int, levels: int) -> tuple[int, int, int]:
    return _grow(_as_plain_tuples(work), first, last, levels)
