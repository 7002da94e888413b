"""Searching for splits, with every score recomputed from its class counts."""

from collections.abc import Iterator
from itertools import chain
from math import inf
from typing import Any

from algorace_backends.drivers.tree_splitter.kernels import (
    ENTROPY,
    FEATURE,
    GINI,
    GROUP,
    MISSING_KEY,
    SCORE,
    UNSPLIT,
    Rule,
    Splits,
    Work,
)

Item = tuple[int, int]
"""A row's key and tag."""
Split = tuple[float, int, float, float, bool]
"""The fields from SCORE to MISSING_LEFT."""


def _score(rule: Rule, counts: list[int]) -> float:
    if rule.criterion == GINI:
        return float(sum(count * count for count in counts)) / sum(counts)
    if rule.criterion == ENTROPY:
        return sum(rule.terms.item(count) for count in counts) - rule.terms.item(sum(counts))
    return max(counts)


def _sweep(
    rule: Rule, counts: list[int], items: list[Item], missing_key: int
) -> tuple[float, Item, Item, bool] | None:
    """The score, the items on either side and the missing side of the best split."""
    present, size = sum(key != missing_key for key, _ in items), len(items)
    mask, best, split = (1 << rule.bits) - 1, -inf, None
    for carried in (0, size - present) if present < size else (0,):
        left, right = [0] * len(counts), counts.copy()
        for i in range(-carried, min(present, size - carried - rule.min_samples_leaf)):
            left[items[i][1] & mask] += 1
            right[items[i][1] & mask] -= 1
            moved = i + carried + 1
            if i >= 0 and moved >= rule.min_samples_leaf and items[i][0] != items[i + 1][0]:
                score = float(_score(rule, left) + _score(rule, right))
                if score > best:
                    missing_left = carried > 0 if present < size else 2 * moved >= size
                    best, split = score, (score, items[i], items[i + 1], missing_left)
    return split


def _iterate_sorted_splits(work: Work, node: int, columns_range: slice) -> Iterator[Split]:
    rule, table, tree = work
    span, counts = slice(*tree.spans[node]), tree.counts[node].tolist()
    for feature, entries in zip(
        table.sorted.features[columns_range], table.sorted.entries[columns_range], strict=True
    ):
        items = [divmod(entry, 2**32) for entry in entries[span].tolist()]
        if split := _sweep(rule, counts, items, MISSING_KEY):
            low, high = (table.rows.item(tag >> rule.bits, feature) + 0.0 for _, tag in split[1:3])
            yield split[0], feature, low, high, split[3]


def _iterate_binned_splits(work: Work, node: int, columns_range: slice) -> Iterator[Split]:
    """A flag is a column of two bins."""
    rule, (_, flags, bins, _), tree = work
    tags, counts = tree.tags[slice(*tree.spans[node])].tolist(), tree.counts[node].tolist()
    columns: list[Any] = [
        (feature, flags.ones[:, feature - flags.first], 2, (0, 1), (0, 1))
        for feature in flags.features
    ]
    for at, feature in enumerate(bins.features):
        codes = bins.codes[at // GROUP, :, at % GROUP]
        columns.append((feature, codes, bins.sizes.item(at), bins.bottoms[at], bins.tops[at]))
    for feature, codes, size, bottoms, tops in columns[columns_range]:
        items = sorted((codes.item(tag >> rule.bits), tag) for tag in tags)
        if split := _sweep(rule, counts, items, size):
            score, (low, _), (high, _), missing_left = split
            yield score, feature, tops[low], bottoms[high], missing_left


def _partition_entries(work: Work, first: int, last: int, columns_range: slice) -> None:
    rule, table, tree = work
    is_left = tree.sides.tolist()
    for left_child in range(first, last - 1, 2):
        for entries in table.sorted.entries[
            columns_range, tree.spans[left_child, 0] : tree.spans[left_child + 1, 1]
        ]:
            entries[:] = sorted(
                entries.tolist(), key=lambda entry: -is_left[entry % 2**32 >> rule.bits]
            )


def search(work: Work, first: int, last: int, part: int, parts: int, found: Splits) -> None:
    (rule, _, tree), columns_range = work, slice(part, None, parts)
    _partition_entries(work, first, last, columns_range)
    for node, best in zip(range(first, last), found, strict=True):
        counts = tree.counts[node].tolist()
        size, unsplit = sum(counts), _score(rule, counts)
        closed = max(counts) == size or size < 2 * rule.min_samples_leaf
        best[SCORE] = inf if closed else unsplit + (rule.min_gain - rule.rounding * size)
        best[FEATURE], best[UNSPLIT] = -1, unsplit
        if closed:
            continue
        for split in chain(
            _iterate_binned_splits(work, node, columns_range),
            _iterate_sorted_splits(work, node, columns_range),
        ):
            score, feature = split[:2]
            if len(tree.scores):
                tree.scores[feature] = score
            if (score, -feature) > (best[SCORE], -best[FEATURE]):
                best[:UNSPLIT] = split
