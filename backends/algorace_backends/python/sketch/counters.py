"""Counter tables, one key at a time."""

from collections.abc import Callable
from statistics import median_high, median_low

from algorace_backends.drivers.sketch.linear import Counters, Words

WORD = 2**64 - 1
HALF = 2**32 - 1

hot_keys = None


def _hash_function(words: list[int], prime: int, width: int) -> Callable[[int], int]:
    a, b, c = words
    if prime:
        return lambda key: (a * (key % prime) + b) % prime % width
    return lambda key: ((((a + (key >> 32)) * (b + (key & HALF)) + c) & WORD) >> 32) * width >> 32


def add(table: Counters, hashes: Words, prime: int, keys: Words, weights: Counters) -> None:
    stream = keys.tolist()
    amounts = weights.tolist() or [1] * len(stream)
    for row, words in zip(table, hashes.tolist(), strict=True):
        column = _hash_function(words, prime, len(row))
        counters = row.tolist()
        for key, weight in zip(stream, amounts, strict=True):
            counters[column(key)] += weight
        row[:] = counters


def query_minimum(table: Counters, hashes: Words, prime: int, keys: Words, out: Counters) -> None:
    columns = [_hash_function(words, prime, table.shape[1]) for words in hashes.tolist()]
    rows = list(zip(table.tolist(), columns, strict=True))
    out[:] = [min([counters[column(key)] for counters, column in rows]) for key in keys.tolist()]


def query_median(
    table: Counters, hashes: Words, prime: int, keys: Words, network: Counters, out: Counters
) -> None:
    columns = [_hash_function(words, prime, table.shape[1]) for words in hashes.tolist()]
    rows = list(zip(table.tolist(), columns, strict=True))
    for position, key in enumerate(keys.tolist()):
        values = [counters[column(key)] for counters, column in rows]
        out[position] = median_low(values), median_high(values)
