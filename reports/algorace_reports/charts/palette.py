"""One color and one marker for each backend, throughout a report."""

from collections.abc import Iterable
from dataclasses import dataclass

from algorace.reporting import Backend, Case

# Okabe and Ito's colors, then Paul Tol's muted ones: both are safe for color-blind readers.
COLORS = (
    "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#56B4E9",
    "#332288", "#999933", "#882255", "#44AA99", "#000000", "#888888",
)  # fmt: skip
GLYPHS = {"o": "●", "s": "■", "^": "▲", "D": "◆", "v": "▼"}
JOINED_COLOR = "#4d5866"


@dataclass(frozen=True)
class Mark:
    color: str
    marker: str

    @property
    def glyph(self) -> str:
        return GLYPHS[self.marker]


def _make_mark(index: int) -> Mark:
    return Mark(COLORS[index % len(COLORS)], list(GLYPHS)[index % len(GLYPHS)])


class Palette:
    def __init__(self, cases: Iterable[Case]) -> None:
        # The labels of one entry's sweep share its color.
        families = {entry.label: entry.process for case in cases for entry in case.entries}
        entries = sorted(dict.fromkeys(families.values()), key=lambda name: Backend(name).authority)
        self._marks = {entry: _make_mark(index) for index, entry in enumerate(entries)}
        self._marks |= {label: self._marks[entry] for label, entry in families.items()}

    def get_marks(self, names: Iterable[str]) -> dict[str, Mark]:
        """Backends get their own marks, and any other series take marks in order."""
        distinct = list(dict.fromkeys(names))
        if not all(name.partition(" = ")[0] in self._marks for name in distinct):
            return {name: _make_mark(index) for index, name in enumerate(distinct)}
        marks = {
            name: self._marks.get(name) or self._get_joined_mark(name, distinct)
            for name in distinct
        }
        seen: dict[Mark, int] = {}
        for name, mark in marks.items():
            seen[mark] = repeat = seen.get(mark, -1) + 1
            shapes = list(GLYPHS)
            marks[name] = Mark(
                mark.color, shapes[(shapes.index(mark.marker) + repeat) % len(shapes)]
            )
        return marks

    def _get_joined_mark(self, name: str, names: list[str]) -> Mark:
        """Backends with equal outputs are one series. It is grey, unless another such needs it."""
        first = next(each for each in names if each not in self._marks)
        return Mark(JOINED_COLOR, "o") if name == first else self._marks[name.partition(" = ")[0]]
