"""What linear sketches share: their state is a sum over the stream, in any order and grouping.

So threads can sum parts of a stream apart, and a frequent key's weights can be added up first and
sketched once. On a skewed stream, one look-up then replaces the hashing of most updates.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Protocol, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from algorace_backends.drivers.sketch.inputs import as_keys, as_weights, require_mergeable
from algorace_backends.drivers.threads import run_parallel, split_range
from algorace_problems.sketch.dataset import sum_magnitudes
from algorace_problems.sketch.params import SketchParams

Words = NDArray[np.uint64]
Counters = NDArray[np.int64]

GRAIN = 2_000_000
"""Steps that are worth a thread. A step is about what one key costs in one row of counters."""
EPOCH = 2**23
"""Keys after which the frequent ones are selected again."""
PIECE = 2**19
MIN_SLOT_BITS = 10
MAX_SLOT_BITS = {16: 14, 32: 14, 64: 15}
"""Slots of 16 bytes fill half a second-level cache, which is larger beside AVX-512."""
KEYS_PER_SLOT = 64
SAMPLE_PER_SLOT = 8
SHORT = KEYS_PER_SLOT << MIN_SLOT_BITS - 1
"""A stream shorter than this cannot fill the fewest slots."""
AGGREGATED_STEPS = 10
LOOKUP_STEPS = 2.0
"""The cost of looking a key up, which the hits must amortize."""
_ALL_ONES: Counters = np.empty(0, np.int64)


class HotKeys(Protocol):
    """`slots` has a row (key, sum) for each value of a hash that drops `shift` of 64 bits."""

    VECTOR_BYTES: int

    def sum_magnitudes(self, weights: Counters) -> tuple[int, int, bool]:
        """Return the sums of the magnitudes' low and high halves, and if any is negative."""

    def select_hot_keys(self, slots: Counters, shift: int, keys: Counters) -> int:
        """Store a frequent key in each slot, by majority vote. Return the number of hits."""

    def accumulate_hot_keys(
        self, slots: Counters, shift: int, keys: Counters, weights: Counters, rest: Counters
    ) -> int:
        """Add the weights of stored keys to their slots, and return the number of misses.

        Those go to `rest[0]`, and their weights, unless `weights` is empty, to `rest[1]`.
        """


def _aggregate_hot_keys(
    hot_keys: HotKeys | None, keys: Words, weights: Counters, steps: float
) -> Iterator[tuple[Words, Counters]]:
    """Pieces with the same total for each key. A piece is valid until the next is asked for."""
    min_hit_rate = LOOKUP_STEPS / steps
    done = 0
    if hot_keys and len(keys) >= SHORT and min_hit_rate < 1:
        bits = min((len(keys) // KEYS_PER_SLOT).bit_length(), MAX_SLOT_BITS[hot_keys.VECTOR_BYTES])
        slots, shift, signed = np.zeros((2**bits, 2), np.int64), 64 - bits, keys.view(np.int64)
        sample = signed[: min(SAMPLE_PER_SLOT * len(slots), len(keys) // 16)]
        hit_rate = hot_keys.select_hot_keys(slots, shift, sample) / len(sample)
        slots[:, 1] = 0
        rest = np.empty((2 if len(weights) else 1, min(PIECE, len(keys))), np.int64)
        while done < len(keys) and hit_rate > min_hit_rate:
            piece = slice(done, min(done + PIECE, len(keys)))
            left = hot_keys.accumulate_hot_keys(slots, shift, signed[piece], weights[piece], rest)
            yield rest[0, :left].view(np.uint64), rest[1:, :left].ravel()
            done, hit_rate = piece.stop, 1 - left / (piece.stop - done)
        if done:
            used = (slots[:, 1] != 0).nonzero()[0]
            yield slots[used, 0].view(np.uint64), slots[used, 1]
    if done < len(keys):
        yield keys[done:], weights[done:]


class LinearSketch(ABC):
    signed = True
    limit = 2**63
    """While the weights' magnitudes add up to less than this, nothing overflows."""

    def __init__(self, params: SketchParams, hot_keys: HotKeys | None, table: Counters) -> None:
        self.table = table
        self.total = 0
        self._threads = params.threads
        self._hot_keys = hot_keys

    @abstractmethod
    def _estimate_cost(self, weighted: bool) -> float:
        """Roughly what one key costs."""

    def _estimate_query_cost(self) -> float:
        return self._estimate_cost(weighted=True)

    @abstractmethod
    def _add(self, table: Counters, keys: Words, weights: Counters) -> None:
        """Sketch at most `EPOCH` keys into a table. Empty `weights` are all 1."""

    @abstractmethod
    def _has_same_hashes(self, other: Self) -> bool: ...

    def _add_table(self, table: Counters) -> None:
        self.table += table

    def _add_total(self, weight: int) -> None:
        if self.total + weight >= self.limit:
            raise OverflowError(f"the total weight, without signs, would pass {self.limit - 1:,}")
        self.total += weight

    def _split_keys(self, count: int) -> list[slice]:
        """A query's keys, for each thread."""
        return split_range(count, self._threads, int(GRAIN / self._estimate_query_cost()))

    def _sum_magnitudes(self, weights: Counters) -> int:
        if self._hot_keys is None or not 0 < len(weights) < 2**31:
            total = sum_magnitudes(weights)
            negative = not self.signed and bool(weights.min(initial=0) < 0)
        else:
            parts = [weights[chunk] for chunk in split_range(len(weights), self._threads, GRAIN)]
            lows, highs, signs = zip(
                *run_parallel(self._hot_keys.sum_magnitudes, parts), strict=True
            )
            total, negative = sum(lows) + (sum(highs) << 32), any(signs)
        if negative and not self.signed:
            raise ValueError("this sketch takes no negative weights; count_median does")
        return total

    def update(self, keys: ArrayLike, weights: ArrayLike | None = None) -> None:
        """Add to the keys' weights. A rejected update changes nothing."""
        words = as_keys(keys)
        amounts = _ALL_ONES if weights is None else as_weights(weights, len(words))
        self._add_total(len(words) if weights is None else self._sum_magnitudes(amounts))
        if len(words) < SHORT:
            self._add(self.table, words, amounts)
        else:
            self._add_parallel(words, amounts, self._estimate_cost(weights is not None))

    def _add_parallel(self, words: Words, amounts: Counters, steps: float) -> None:
        def sketch(chunk: slice) -> Counters:
            table = np.zeros(self.table.shape, np.int64) if chunk.start else self.table
            for start in range(chunk.start, chunk.stop, EPOCH):
                epoch = slice(start, min(start + EPOCH, chunk.stop))
                for piece in _aggregate_hot_keys(
                    self._hot_keys, words[epoch], amounts[epoch], steps
                ):
                    self._add(table, *piece)
            return table

        # Each further thread fills a table of its own, which must be worth clearing and adding.
        # Aggregation may remove most of a costly sketch's work, so its chunks are no smaller.
        grain = max(GRAIN / min(steps, AGGREGATED_STEPS), 4 * self.table.size / steps)
        chunks = split_range(len(words), self._threads, int(grain))
        for table in run_parallel(sketch, chunks)[1:]:
            self._add_table(table)

    def merge(self, other: Self) -> Self:
        """Absorb another sketch, from any built-in backend, as if its stream had come here."""
        require_mergeable(
            type(self) is type(other)
            and self.table.shape == other.table.shape
            and self._has_same_hashes(other)
        )
        self._add_total(other.total)
        self._add_table(other.table)
        return self
