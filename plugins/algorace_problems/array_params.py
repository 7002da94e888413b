"""Parameters whose value is a matrix, given inline or as a file."""

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationInfo

from algorace.problem import Workspace, resolve_file
from algorace_problems.io.options import TableOptions
from algorace_problems.matrices import validate_matrix

FrozenMatrix = tuple[tuple[float, ...], ...]
"""A matrix that is immutable, hashable and serializable as JSON."""


def _read_matrix_file(path: Path) -> Any:
    from algorace_problems.io.features import read_matrix
    from algorace_problems.io.files import SourceFile

    return read_matrix(SourceFile(path, TableOptions(), Workspace(path.parent)))


def parse_matrix(
    value: Any, info: ValidationInfo, keywords: Collection[str] = ()
) -> FrozenMatrix | str:
    """Convert an array, nested lists or a path, for a `BeforeValidator`. `keywords` are kept."""
    if isinstance(value, str) and value in keywords:
        return value
    if isinstance(value, str | os.PathLike):
        try:
            path = resolve_file(value, info)
        except ValueError as error:
            choices = f"; the other choices are a matrix, {', '.join(keywords)}" if keywords else ""
            raise ValueError(f"{error}{choices}") from None
        matrix = _read_matrix_file(path)
    else:
        try:
            array = np.asarray(value)
        except ValueError:
            raise ValueError("the matrix has rows of different lengths") from None
        matrix = validate_matrix("the matrix", array)
    return tuple(map(tuple, matrix.astype(np.float64).tolist()))
