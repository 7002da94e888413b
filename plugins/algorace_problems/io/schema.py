"""The expected columns of tables with a fixed structure, such as edge lists."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

CLICK_FEATURES = ("depth", "position", "gender", "age")
"""The fields of a click log that become the leading feature columns."""


@dataclass(frozen=True)
class Schema:
    """The columns of a table of keys and optional values, and the header words that mark them."""

    description: str
    keys: Mapping[str, Collection[str]]
    """The header words of each key column, by its role."""
    values: Collection[str] = ()
    min_value_count: int = 0
    max_value_count: int = 0

    @property
    def words(self) -> list[str]:
        return [word for words in (*self.keys.values(), self.values) for word in words]
