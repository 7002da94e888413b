"""The sketches' parameters, with their hash functions resolved."""

import math
import os
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, ValidationInfo, model_validator

from algorace.problem import QUERY_TIME, Count, Params, Workspace, resolve_file

MAX_WIDTH = 2**32 - 1
MAX_DEPTH = 1024
MAX_ACCUMULATORS = 2**24
MEDIAN_DECAY = -math.log(2 / math.e * (1 - 1 / (2 * math.e))) / 2
"""If each of d rows fails with probability 1 / 2e, their median does with exp(-d * this)."""
Estimator = Literal["hashed", "both", "inverse"]
Probability = Annotated[float, Field(gt=0, lt=1)]


def _round_up(value: float) -> int:
    """Round up, except for rounding error: epsilon = e / 10,000 means 10,000 columns."""
    return max(1, math.ceil(min(value, 1e18) * (1 - 1e-12)))


def _read_pairs(value: Any, info: ValidationInfo) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    from algorace_problems.io.columns import select_fields
    from algorace_problems.io.files import SourceFile
    from algorace_problems.io.options import TableOptions
    from algorace_problems.io.schema import Schema
    from algorace_problems.io.tables import read_table

    path, schema = resolve_file(value, info), Schema("a pair a, b", {"a": ["a"], "b": ["b"]})
    table = read_table(SourceFile(path, TableOptions(), Workspace(path.parent)), schema.words)
    a, b = (table.to_integers(column).tolist() for column in select_fields(table, schema))
    return list(zip(a, b, strict=True))


@lru_cache(maxsize=256)
def _draw_words(seed: int, rows: int, words_per_row: int = 3) -> NDArray[np.uint64]:
    words = np.random.PCG64(seed).random_raw(words_per_row * rows).reshape(rows, words_per_row)
    words.flags.writeable = False
    return words


class SketchParams(Params):
    def _set_derived_field(self, name: str, value: int, source: str, limit: int) -> None:
        if name in self.model_fields_set and getattr(self, name) != value:
            raise ValueError(f"set `{name}` or {source}, not both ({source} implies {value})")
        if value > limit:
            raise ValueError(f"{source} implies `{name}` of {value:,}, past the limit of {limit:,}")
        self.__dict__[name] = value

    @property
    def salt(self) -> int:
        """A random 64-bit word for `hashing.mix`."""
        return _draw_words(self.seed, 1, 1).item()


class CountMinParams(SketchParams):
    """Row r counts the key x, read as an unsigned 64-bit number, in one column.

    By default, with `(a, b, c) = coefficients[r]` and arithmetic modulo 2**64, that column is

        ((a + (x >> 32)) * (b + (x & 0xFFFFFFFF)) + c >> 32) * width >> 32

    This is the pair-multiply-shift family, whose 32-bit values are pairwise independent over all
    64-bit keys. With `(a, b) = hash_params[r]` it is `(a * (x % prime) + b) % prime % width`.
    """

    width: Annotated[int, Field(ge=1, le=MAX_WIDTH)] = Field(2048, description="Counters in a row.")
    depth: Annotated[Count, Field(le=MAX_DEPTH)] = Field(5, description="Rows.")
    epsilon: Probability | None = Field(None, description="Sets width to e / epsilon.")
    delta: Probability | None = Field(None, description="Sets depth to ln(1 / delta).")
    hash_params: Annotated[tuple[tuple[int, int], ...] | None, BeforeValidator(_read_pairs)] = (
        Field(None, description="Pairs a, b, or a file of them, one for each row.")
    )
    prime: Annotated[int, Field(ge=2, lt=2**32)] | None = None

    @model_validator(mode="after")
    def _resolve_fields(self) -> Self:
        if (self.hash_params is None) != (self.prime is None):
            raise ValueError("`hash_params` and `prime` must both be set, or neither")
        if self.epsilon is not None:
            self._set_derived_field("width", _round_up(math.e / self.epsilon), "epsilon", MAX_WIDTH)
        if self.delta is not None:
            self._set_derived_field("depth", self._compute_depth(self.delta), "delta", MAX_DEPTH)
        if self.hash_params is not None:
            if self.delta is None and "depth" not in self.model_fields_set:
                self._set_derived_field(
                    "depth", max(1, len(self.hash_params)), "hash_params", MAX_DEPTH
                )
            if len(self.hash_params) < self.depth:
                raise ValueError(
                    f"hash_params has {len(self.hash_params)} pairs for {self.depth} rows"
                )
        return self

    @staticmethod
    def _compute_depth(delta: float) -> int:
        return _round_up(-math.log(delta))

    @property
    def coefficients(self) -> NDArray[np.uint64]:
        """Three random 64-bit words for each row."""
        return _draw_words(self.seed, self.depth)


class CountMedianParams(CountMinParams):
    """Count-min's table and hash functions, with the further rows that a median needs."""

    delta: Probability | None = Field(
        None, description="Sets depth to 3.92 ln(1 / delta), made odd."
    )

    @staticmethod
    def _compute_depth(delta: float) -> int:
        return _round_up(-math.log(delta) / MEDIAN_DECAY) | 1


class SimpleCountParams(SketchParams):
    """Accumulator j subtracts the key x if bit `j % 64` of `mix(x, salts[j // 64])` is set."""

    k: Annotated[Count, Field(le=MAX_ACCUMULATORS)] = Field(256, description="Accumulators.")
    epsilon: Probability | None = Field(
        None, description="With delta, sets k to 1 / (delta epsilon^2)."
    )
    delta: Probability | None = Field(
        None, description="The probability of an error above epsilon."
    )

    @model_validator(mode="after")
    def _resolve_fields(self) -> Self:
        if self.epsilon and self.delta:
            size = _round_up(1 / self.delta / self.epsilon / self.epsilon)
            self._set_derived_field("k", size, "epsilon with delta", MAX_ACCUMULATORS)
        elif self.epsilon or self.delta:
            raise ValueError("`epsilon` and `delta` must both be set, or neither")
        return self

    @property
    def salts(self) -> NDArray[np.uint64]:
        return _draw_words(self.seed, -(-self.k // 64), 1)[:, 0]


class L0SamplerParams(SketchParams):
    """In repetition r, a key's level is the count of trailing zeros in `mix(key, salts[r])`.

    Levels stop at 63. A key's fingerprint is `mix(key, salt)`.
    """

    repetitions: Annotated[Count, Field(le=MAX_DEPTH)] = Field(
        12, description="Independent attempts, each of which fails with probability at most 1/3."
    )
    delta: Probability | None = Field(
        None, description="The failure probability; sets repetitions."
    )

    @model_validator(mode="after")
    def _resolve_fields(self) -> Self:
        if self.delta is not None:
            self._set_derived_field(
                "repetitions", _round_up(-math.log(self.delta, 3)), "delta", MAX_DEPTH
            )
        return self

    @property
    def salts(self) -> NDArray[np.uint64]:
        return _draw_words(self.seed, self.repetitions + 1, 1)[1:, 0]


class BottomKParams(SketchParams):
    """A sample is the k keys of lowest rank, `hashing.uniform(key, salt) / weight`."""

    k: Annotated[int, Field(ge=3, le=2**24)] = Field(256, description="Keys in a sample.")


class PpsSampleParams(SketchParams):
    """A key is sampled if `hashing.uniform(key, salt) / weight` is at most alpha."""

    alpha: float = Field(0.1, gt=0, description="A key's probability is min(1, alpha * weight).")
    estimator: Annotated[Estimator, QUERY_TIME] = Field(
        "hashed", description="How a difference of two weights is estimated."
    )


class MinHashParams(SketchParams):
    """Position j of a set's signature is the minimum of its members' hashes for that position.

    With `x, y = divmod(mix(member, salt), 2**32)`, a member's primary position is
    `y * permutations >> 32` and its hash there is `x >> 1`. Elsewhere it is
    `2**31 + ((a * x + b) % 2**32 >> 1)`, with `(a, b) = coefficients[:, j]`. Every member is
    equally likely to be the minimum, as in classic MinHash, but a large set fills its positions
    with one step for each member.
    """

    permutations: Annotated[Count, Field(le=2**16)] = Field(128, description="Signature length.")

    @property
    def coefficients(self) -> NDArray[np.uint32]:
        """A row of odd multipliers, and a row of offsets."""
        words = _draw_words(self.seed, self.permutations + 1, 1)[1:, 0]
        return np.array([words >> 32 | 1, words & 0xFFFFFFFF], np.uint32)
