"""A profile as nested boxes, which the page lays out with CSS alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from algorace.reporting import Frame, group_by

MIN_FRACTION = 0.01
MAX_DEPTH = 30


@dataclass(frozen=True)
class FlameNode:
    function: str
    file: str
    fraction: float
    """Of all the samples."""
    width: float
    """As a fraction of its parent's."""
    children: list[FlameNode]

    @property
    def is_native(self) -> bool:
        return not self.file.endswith(".py")


Stacks = Sequence[tuple[tuple[Frame, ...], int]]


def build_flame_graph(stacks: Stacks, depth: int = 0, total: int | None = None) -> list[FlameNode]:
    """The callees at `depth`, widest first."""
    parent_count = sum(count for _, count in stacks)
    total, nodes = total or parent_count, []
    child_stacks = (each for each in stacks if depth < min(len(each[0]), MAX_DEPTH))
    for key, group in group_by(
        child_stacks, lambda s: (s[0][depth].function, s[0][depth].file)
    ).items():
        count = sum(count for _, count in group)
        if count / total >= MIN_FRACTION:
            children = build_flame_graph(group, depth + 1, total)
            nodes.append(FlameNode(*key, count / total, count / parent_count, children))
    return sorted(nodes, key=lambda node: -node.fraction)
