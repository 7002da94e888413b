"""Searching a level's nodes for their best splits: in flags, in bins and in sorted columns.

A `rule` is (criterion, min_samples_leaf, bits, terms), a `level` is (spans, counts, purities,
found, scores), a `partition` is (part, parts, rows), and `rows` are (singles, doubles, width), of
which one is empty.
"""

from typing import Any

import numpy as np
from numpy import uint64

from algorace_backends.numba.jit import helper
from algorace_backends.numba.tree_splitter.sweeps import (
    add_class_purity,
    as_int64,
    compute_score,
    search_entries,
    search_histogram,
)

GROUP = 4
LOW_HALF = 2**32 - 1
CELLS_PER_ROW = 4
"""A histogram is faster while it has at most this many counters for each row."""
FEW_ROWS = 16


@helper()
def get_value(rows: Any, row: int, feature: int) -> Any:
    singles, doubles, width = rows
    at = uint64(row * width + feature)
    return singles[at] if len(singles) else doubles[at]


@helper()
def _is_in_partition(partition: Any, column: int, columns: int, start: int, stop: int) -> Any:
    """With the columns laid end to end, whether the middle of this span is in this part."""
    part, parts, count = partition
    middle = (column * count + ((start + stop) >> 1)) * parts
    return part * columns * count <= middle < (part + 1) * columns * count


@helper()
def _get_min_score(scores: Any, best: Any, feature: int) -> Any:
    if len(scores):
        return -np.inf
    return np.nextafter(best[0], -np.inf) if feature < best[1] else best[0]


@helper()
def _update_best(scores: Any, best: Any, feature: int, split: Any) -> None:
    score, low, high, missing_left = split
    if len(scores):
        scores[feature] = score
    if score > best[0] or (score == best[0] and feature < best[1]):
        best[0], best[1], best[2], best[3], best[4] = score, feature, low, high, missing_left


@helper()
def search_flags(
    rule: Any, level: Any, partition: Any, flags: Any, tags: Any, counters: Any
) -> None:
    """With None for `flags`, numba compiles none of this."""
    if flags is None:
        return
    (criterion, min_samples_leaf, bits, terms), (spans, counts, _, found, scores) = rule, level
    features, ones, first = flags
    width, classes = ones.shape[1], counts.shape[1]
    totals, sums = counters[:width], counters[width:]
    for position in range(len(spans)):
        start, stop = spans[position, 0], spans[position, 1]
        if found[position, 0] == np.inf or not _is_in_partition(
            partition, as_int64(0), as_int64(1), start, stop
        ):
            continue
        for j in range((1 + classes) * width):
            counters[j] = 0
        for tag in tags[start:stop]:
            row, segment = (
                ones[as_int64(tag) >> bits],
                sums[(as_int64(tag) & ((1 << bits) - 1)) * width :],
            )
            for j in range(width):
                segment[j] += row[j]
        for c in range(classes):
            for j in range(width):
                totals[j] += sums[uint64(c * width + j)]
        for feature in features:
            rest = as_int64(totals[uint64(feature - first)])
            moved, left, right = stop - start - rest, as_int64(0), as_int64(0)
            if min(moved, rest) < min_samples_leaf:
                continue
            for c in range(classes):
                bin_count = as_int64(sums[uint64(c * width + feature - first)])
                left = add_class_purity(criterion, terms, left, counts[position, c] - bin_count)
                right = add_class_purity(criterion, terms, right, bin_count)
            score = compute_score(criterion, terms, left, right, moved, rest)
            _update_best(scores, found[position], feature, (score, 0.0, 1.0, moved >= rest))


@helper()
def _partition_entries(entries: Any, sides: Any, bits: int, buffer: Any) -> None:
    """Each entry is written to both sides and kept by one, as a branch is unpredictable."""
    kept = 0
    for i in range(len(entries)):
        entry = entries[i]
        entries[uint64(kept)] = entry
        buffer[uint64(i - kept)] = entry
        kept += sides[uint64((entry & LOW_HALF) >> bits)]
    for i in range(len(entries) - kept):
        entries[uint64(kept + i)] = buffer[i]


@helper()
def search_sorted(
    rule: Any,
    level: Any,
    partition: Any,
    ordered: Any,
    rows: Any,
    sides: Any,
    left: Any,
    buffer: Any,
) -> None:
    (criterion, min_samples_leaf, bits, terms), (spans, counts, purities, found, scores) = (
        rule,
        level,
    )
    (features, entries), sibling_count = ordered, min(2, len(spans))
    # As a literal, it would compile the sweep a second time.
    missing_key: Any = as_int64(LOW_HALF)
    for column in range(len(features)):
        feature = features[column]
        for first_sibling in range(0, len(spans), sibling_count):
            start, stop = spans[first_sibling, 0], spans[first_sibling + sibling_count - 1, 1]
            if not _is_in_partition(partition, column, len(features), start, stop):
                continue
            # Two siblings are partitioned just before they are searched, while they are in the
            # cache.
            if (
                sibling_count == 2
                and min(found[first_sibling, 0], found[first_sibling + 1, 0]) < np.inf
            ):
                _partition_entries(entries[column][start:stop], sides, bits, buffer)
            for position in range(first_sibling, first_sibling + sibling_count):
                segment, best = (
                    entries[column][spans[position, 0] : spans[position, 1]],
                    found[position],
                )
                if best[0] == np.inf:
                    continue
                node = criterion, min_samples_leaf, bits, len(segment), purities[position]
                top = _get_min_score(scores, best, feature)
                score, low, high, missing_left = search_entries(
                    node, terms, counts[position], left, segment, missing_key, top
                )
                if low >= 0:
                    below = get_value(rows, (segment[low] & LOW_HALF) >> bits, feature) + 0.0
                    above = get_value(rows, (segment[high] & LOW_HALF) >> bits, feature) + 0.0
                    _update_best(scores, best, feature, (score, below, above, missing_left))


@helper()
def _count(codes: Any, tags: Any, bits: int, cells: int, histograms: Any) -> None:
    mask = (1 << bits) - 1
    for i in range(GROUP * cells):
        histograms[i] = 0
    for i in range(len(tags)):
        row, label = (as_int64(tags[i]) >> bits) * GROUP, as_int64(tags[i]) & mask
        for lane in range(GROUP):
            code = as_int64(codes[uint64(row + lane)])
            histograms[uint64(lane * cells + label + (code << bits))] += 1


@helper()
def _order(
    codes: Any, tags: Any, bits: int, bins: int, entries: Any, buffer: Any, starts: Any
) -> None:
    """Make a small node's sorted entries, with bins for keys."""
    size, total = len(tags), 0
    for i in range(size):
        buffer[i] = as_int64(codes[uint64((as_int64(tags[i]) >> bits) * GROUP)]) << 32 | as_int64(
            tags[i]
        )
    if size <= FEW_ROWS:
        for i in range(size):
            rank = 0
            for j in range(size):
                rank += buffer[j] < buffer[i]
            entries[uint64(rank)] = buffer[i]
        return
    for i in range(bins + 1):
        starts[i] = 0
    for i in range(size):
        starts[uint64(buffer[i] >> 32)] += 1
    for i in range(bins + 1):
        starts[i], total = total, total + as_int64(starts[i])
    for i in range(size):
        key = uint64(buffer[i] >> 32)
        entries[uint64(starts[key])] = buffer[i]
        starts[key] += 1


@helper()
def search_binned(
    rule: Any,
    level: Any,
    partition: Any,
    bins: Any,
    tags: Any,
    left: Any,
    counters: Any,
    buffer: Any,
) -> None:
    (criterion, min_samples_leaf, bits, terms), (spans, counts, purities, found, scores) = (
        rule,
        level,
    )
    features, codes, sizes, bottoms, tops = bins
    for group in range(len(codes)):
        first, cells = group * GROUP, as_int64(0)
        last = min(first + GROUP, len(sizes))
        for column in range(first, last):
            cells = max(cells, (sizes[column] + 1) << bits)
        for position in range(len(spans)):
            start, stop, best = spans[position, 0], spans[position, 1], found[position]
            if best[0] == np.inf or not _is_in_partition(partition, group, len(codes), start, stop):
                continue
            segment, node = (
                tags[start:stop],
                (criterion, min_samples_leaf, bits, stop - start, purities[position]),
            )
            counted = cells <= CELLS_PER_ROW * len(segment)
            if counted:
                _count(codes[group], segment, bits, cells, counters)
            for column in range(first, last):
                size, top = sizes[column], _get_min_score(scores, best, features[column])
                if not size:
                    continue
                if counted:
                    histogram = counters[(column - first) * cells :]
                    score, low, high, missing_left = search_histogram(
                        node, terms, counts[position], left, histogram, size, top
                    )
                else:
                    lane = codes[group][column - first :]
                    _order(lane, segment, bits, size, buffer, buffer[len(segment) :], counters)
                    score, low, high, missing_left = search_entries(
                        node, terms, counts[position], left, buffer, size, top
                    )
                    if low >= 0:
                        low, high = buffer[low] >> 32, buffer[high] >> 32
                if low >= 0:
                    split = score, tops[column, low], bottoms[column, high], missing_left
                    _update_best(scores, best, features[column], split)
