"""Which entry wins for one build and N queries."""

import math
from collections.abc import Sequence

from algorace.analysis.rows import Row
from algorace.grouping import group_by


def list_winners(costs: dict[str, tuple[float, float]]) -> list[tuple[int, str]]:
    """Each label with the call count from which it wins. `costs` are (fixed, marginal)."""
    count, winners = 1, []
    while True:
        label = min(
            costs, key=lambda each: (costs[each][0] + count * costs[each][1], costs[each][1])
        )
        winners.append((count, label))
        fixed, marginal = costs[label]
        crossings = [(f - fixed) / (marginal - m) for f, m in costs.values() if m < marginal]
        if not crossings:
            return winners
        count = max(count + 1, math.ceil(min(crossings)))


def describe_amortization(rows: Sequence[Row]) -> str | None:
    """For the rows of one case, if it builds an object and then queries it."""
    case = rows[0].case
    ranked = group_by((row for row in rows if row.rank), lambda row: row.label)
    costs = {label: (r[0].seconds, r[1].seconds) for label, r in ranked.items() if len(r) == 2}
    if len(case.phases) != 2 or case.entries[0].params.get("phases") or len(costs) < 2:
        return None
    (_, first), *later = list_winners(costs)
    # A problem may say how many queries one call holds.
    items = case.quality.items if case.quality else None
    item_count = int(ranked[first][0].standing.metrics.get(items or "") or 0)
    unit = items if item_count else f"{case.phases[1]} calls"
    clauses = [f"{label} from N={count * (item_count or 1):,}" for count, label in later]
    winners = f"{first} wins at first, then {', '.join(clauses)}" if later else f"{first} wins"
    return f"for one {case.phases[0]} and N {unit}, {winners}"
