"""Scratch storage and callbacks for a data source."""

import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from algorace_worker.object_store import SPOOL_SUFFIX


def _ignore_text(_text: str) -> None:
    return None


@dataclass(frozen=True)
class Workspace:
    """Scratch storage and callbacks, which `Source.load` and `Algorithm.perturb` receive."""

    folder: Path
    """A temporary directory that is deleted when the run ends."""

    progress: Callable[[str], None] = _ignore_text
    """Shows a line of progress, such as "words.txt: 40%"."""

    note: Callable[[str], None] = _ignore_text
    """Records what was read (rows, columns, types) for the report."""

    is_for_environments: bool = False
    """Whether the inputs go to other environments, whose packages may differ from this one's."""

    def spool(self, chunks: Iterable[NDArray[Any]], dtype: DTypeLike) -> NDArray[Any]:
        """Concatenate chunks in a memory-mapped file, which workers map without another copy.

        Args:
            chunks: One-dimensional arrays. They may be larger than memory in total.
            dtype: The type to which each chunk is converted.

        Returns:
            A read-only array.
        """
        with tempfile.NamedTemporaryFile(
            dir=self.folder, suffix=SPOOL_SUFFIX, delete=False
        ) as file:
            for chunk in chunks:
                file.write(np.ascontiguousarray(chunk, dtype).data)
            if not file.tell():
                return np.empty(0, dtype)
        return np.memmap(file.name, dtype, mode="r")
