"""Trying every threshold of one feature in one node. The driver's `kernels` has the terms.

A node is (criterion, min_samples_leaf, bits, size, purity). `left` holds zeros between sweeps. A
split is (score, low, high, missing_left), whose `low` is -1 until the score improves. Unsigned
indices avoid numba's test for negative ones.
"""

from collections.abc import Callable
from typing import Any, cast

from numpy import int64, uint64

from algorace_backends.numba.jit import helper

GINI, ENTROPY = 0, 1
Node = tuple[int, int, int, int, int]
Split = tuple[float, int, int, bool]
as_int64 = cast(Callable[[Any], int], int64)
"""Widens a number to int64. A literal or a narrower type would compile a helper again."""


@helper()
def add_class_purity(criterion: int, terms: Any, purity: int, count: int) -> Any:
    """A side's purity, with one more class's count taken in."""
    if criterion == GINI:
        return purity + count * count
    return purity + terms[uint64(count)] if criterion == ENTROPY else max(purity, count)


@helper()
def compute_score(
    criterion: int, terms: Any, left: int, right: int, moved: int, rest: int
) -> float:
    if criterion == GINI:
        return left / moved + right / rest
    if criterion == ENTROPY:
        return float(left - terms[uint64(moved)] + right - terms[uint64(rest)])
    return float(left + right)


@helper()
def _compute_gain_bound(node: Node, classes: int, score: float) -> float:
    """With two classes, Gini gains 2 d^2 / (n l r), where d is n times the left's excess of ones.

    So only a split with d^2 > gain_bound * l * r can beat `score`, and few features have one.
    """
    criterion, _, _, size, purity = node
    if criterion != GINI or classes != 2:
        return 0.0
    return (score - purity / size - 1e-13 * size) * size / 2


@helper()
def _entries_may_improve(entries: Any, size: int, ones: int, gain_bound: float) -> bool:
    seen = 0
    for i in range(1, size):
        seen += entries[uint64(i - 1)] & 1
        excess = float(seen * size - i * ones)
        if excess * excess > gain_bound * (i * (size - i)):
            return True
    return False


@helper()
def search_entries(
    node: Node, terms: Any, counts: Any, left: Any, entries: Any, missing_key: int, top: float
) -> Split:
    """`entries` are viewed as int64."""
    criterion, min_samples_leaf, bits, size, purity = node
    low, missing, missing_left, mask = -1, 0, False, (1 << bits) - 1
    if not (entries[0] ^ entries[size - 1]) >> 32:
        return top, low, low, missing_left
    while (entries[size - 1 - missing] >> 32) & 0xFFFFFFFF == missing_key:
        missing += 1
    gain_bound = _compute_gain_bound(node, len(counts), top)
    if (
        gain_bound > 0
        and not missing
        and not _entries_may_improve(entries, size, counts[1], gain_bound)
    ):
        return top, low, low, missing_left
    for side in range(1 + (missing > 0)):
        # The last `carried` entries, whose values are missing, start on the left.
        carried, near, far = side * missing, 0, purity
        for i in range(-carried, size - max(missing, carried + min_samples_leaf)):
            label = uint64(entries[uint64(i if i >= 0 else i + size)] & mask)
            left_count = left[label]
            left[label] = left_count + 1
            rest, moved = counts[label] - left_count, i + carried + 1
            if criterion == GINI:
                near += 2 * left_count + 1
                far -= 2 * rest - 1
                # The same comparison without its divisions, and with a margin for rounding.
                scaled = float(near) * (size - moved) + float(far) * moved
                if scaled < top * (1 - 1e-13) * (moved * (size - moved)):
                    continue
            elif criterion == ENTROPY:
                near += terms[uint64(left_count + 1)] - terms[uint64(left_count)]
                far -= terms[uint64(rest)] - terms[uint64(rest - 1)]
            else:
                near = max(near, left_count + 1)
                if len(counts) == 2:
                    far = max(rest - 1, size - moved - rest + 1)
                elif rest == far:
                    far = 0
                    for c in range(len(counts)):
                        far = max(far, counts[c] - left[c])
            score = compute_score(criterion, terms, near, far, moved, size - moved)
            if (
                score > top
                and i >= 0
                and moved >= min_samples_leaf
                and (entries[i] ^ entries[i + 1]) >> 32
            ):
                top, low, missing_left = score, i, side > 0 if missing else 2 * moved >= size
        if len(counts) < 8 * size:
            for c in range(len(counts)):
                left[c] = 0
        else:
            for i in range(size):
                left[entries[i] & mask] = 0
    return top, low, low + 1, missing_left


@helper()
def _bins_may_improve(histogram: Any, bins: int, counts: Any, gain_bound: float) -> bool:
    zeros, ones, all_zeros, all_ones = 0, 0, counts[0], counts[1]
    for b in range(bins - 1):
        zeros += histogram[uint64(2 * b)]
        ones += histogram[uint64(2 * b + 1)]
        excess = float(ones * all_zeros - zeros * all_ones)
        if excess * excess > gain_bound * ((zeros + ones) * (all_zeros + all_ones - zeros - ones)):
            return True
    return False


@helper()
def search_histogram(
    node: Node, terms: Any, counts: Any, left: Any, histogram: Any, bins: int, top: float
) -> Split:
    criterion, min_samples_leaf, bits, size, _ = node
    low, high, missing, missing_left, classes = -1, -1, 0, False, len(counts)
    for c in range(classes):
        missing += histogram[uint64((bins << bits) + c)]
    gain_bound = _compute_gain_bound(node, classes, top)
    if (
        gain_bound > 0
        and not missing
        and not _bins_may_improve(histogram, bins, counts, gain_bound)
    ):
        return top, low, high, missing_left
    for side in range(1 + (missing > 0)):
        near, far, moved, last = as_int64(0), as_int64(0), side * missing, -1
        for c in range(side * classes):
            left[c] = histogram[(bins << bits) + c]
        for b in range(bins + 1 - side):
            segment, bin_count = b << bits, 0
            for c in range(classes):
                bin_count += histogram[uint64(segment + c)]
            if not bin_count:
                continue
            if last >= 0 and min_samples_leaf <= moved <= size - min_samples_leaf:
                score = compute_score(criterion, terms, near, far, moved, size - moved)
                if score > top:
                    top, low, high = score, last, b
                    missing_left = side > 0 if missing else 2 * moved >= size
            near, far, last, moved = 0, 0, b, moved + bin_count
            for c in range(classes):
                left_count = left[c] + as_int64(histogram[uint64(segment + c)])
                left[c], rest = left_count, counts[c] - left_count
                near = add_class_purity(criterion, terms, near, left_count)
                far = add_class_purity(criterion, terms, far, rest)
        for c in range(classes):
            left[c] = 0
    return top, low, high, missing_left
