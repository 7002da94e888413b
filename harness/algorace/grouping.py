from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable


def group_by[ItemT, KeyT: Hashable](
    items: Iterable[ItemT], key: Callable[[ItemT], KeyT]
) -> dict[KeyT, list[ItemT]]:
    """Group `items` by `key(item)`. Groups are in the order of their first items."""
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)
