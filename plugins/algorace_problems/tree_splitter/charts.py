"""The tree_splitter problem's charts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace.problem import Chart, Output
from algorace_problems.tree_splitter.audit import traverse_tree, validate_nodes
from algorace_problems.tree_splitter.dataset import Dataset

MAX_FEATURES = 15
MAX_DEPTH = 3


def make_gain_chart(data: Dataset, gains: NDArray[Any]) -> Chart:
    best: dict[str, float] = {}
    for feature in np.argsort(-gains, kind="stable"):
        best.setdefault(data.get_feature_name(feature), max(0.0, float(gains[feature])))
    names = list(best)[:MAX_FEATURES]
    table: dict[str, list[Any]] = {"feature": names, "gain": [best[name] for name in names]}
    note = f"The best {MAX_FEATURES} of {len(best):,}." if len(best) > MAX_FEATURES else ""
    return Chart("Each feature's best gain", "bar", table, "feature", "gain", note=note)


def _format_condition(data: Dataset, feature: int, threshold: float) -> str:
    if threshold == np.inf:
        return f"{data.get_feature_name(feature)} is known"
    if feature in data.categories:
        return f"{data.get_feature_name(feature)} ≠ {data.categories[feature]}"
    return f"{data.get_feature_name(feature)} ≤ {threshold:.5g}"


def make_tree_chart(data: Dataset, label: str, output: Output) -> Chart:
    """Chart the top levels of a tree that a backend exposes."""
    nodes = validate_nodes(output, data.X.shape[1])
    top = traverse_tree(data, nodes, MAX_DEPTH)
    table: dict[str, list[Any]] = {"node": [], "parent": [], "text": [], "group": [], "ends": []}
    parents = {0: -1}
    for visit in top:
        counts, feature = np.bincount(data.y[visit.rows]), int(nodes.feature[visit.node])
        majority_class = data.classes[counts.argmax()] if data.classes else str(counts.argmax())
        lines = [f"{len(visit.rows):,} row{'s' if len(visit.rows) > 1 else ''}"]
        prefix = "class " if majority_class.lstrip("-").isdigit() else ""
        lines.append(f"{counts.max() / len(visit.rows):.1%} {prefix}{majority_class}")
        if visit.left is not None:
            lines.insert(0, _format_condition(data, feature, nodes.threshold[visit.node]))
            children = nodes.left[visit.node], nodes.right[visit.node]
            parents |= dict.fromkeys(map(int, children), visit.node)
        row = visit.node, parents[visit.node], "\n".join(lines), majority_class, feature < 0
        for column, value in zip(table.values(), row, strict=True):
            column.append(value)
    note = f"From {label}. Rows that pass a test go left. Colour shows the majority class."
    if int((nodes.feature >= 0).sum()) > len(top) // 2:
        note += " Dashed nodes split further."
    return Chart("The tree", "tree", table, "node", "parent", hue="group", note=note)
