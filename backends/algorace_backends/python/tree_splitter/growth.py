"""Growing a tree: each level is searched, and then its rows go to their sides."""

from math import isnan

from algorace_backends.drivers.tree_splitter.kernels import FEATURE, Work
from algorace_backends.python.tree_splitter.search import search


def branch(work: Work, first: int, last: int, child: int) -> int:
    rule, table, tree = work
    for node in range(first, last):
        if tree.splits[node, FEATURE] < 0:
            continue
        _, feature, low, _, missing_left, _ = tree.splits[node].tolist()
        (start, stop), lefts = tree.spans[node].tolist(), [0] * tree.counts.shape[1]
        left: list[int] = []
        right: list[int] = []
        for tag in tree.tags[start:stop].tolist():
            row, label = divmod(tag, 1 << rule.bits)
            value = table.rows.item(row, int(feature))
            tree.sides[row] = is_left = bool(missing_left) if isnan(value) else value <= low
            lefts[label] += is_left
            (left if is_left else right).append(tag)
        tree.tags[start:stop] = left + right
        children = slice(child, child + 2)
        tree.spans[children] = (start, start + len(left)), (start + len(left), stop)
        tree.counts[children] = lefts, tree.counts[node] - lefts
        tree.splits[children, FEATURE] = -1
        child += 2
    return child


def grow(work: Work, first: int, last: int, levels: int) -> tuple[int, int, int]:
    splits = work[2].splits
    while levels and first < last and 3 * last - 2 * first <= len(splits):
        search(work, first, last, 0, 1, splits[first:last])
        first, last, levels = last, branch(work, first, last, last), levels - 1
    return first, last, levels
