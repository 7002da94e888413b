"""Simple-count, one key and one accumulator at a time."""

from algorace_backends.drivers.sketch.linear import Counters, Words
from algorace_problems.sketch.hashing import mix

hot_keys = None


def _compute_signs(key: int, salts: list[int]) -> list[int]:
    words = [mix(key, salt) for salt in salts]
    return [-1 if word >> bit & 1 else 1 for word in words for bit in range(64)]


def add(table: Counters, salts: Words, keys: Words, weights: Counters) -> None:
    sums, seeds = table.ravel().tolist(), salts.tolist()
    for key, weight in zip(keys.tolist(), weights.tolist() or [1] * len(keys), strict=True):
        sums = [
            total + sign * weight
            for total, sign in zip(sums, _compute_signs(key, seeds), strict=True)
        ]
    table.flat[:] = sums


def correlate(table: Counters, salts: Words, keys: Words, out: Counters) -> None:
    sums, seeds = table.ravel().tolist(), salts.tolist()
    for position, key in enumerate(keys.tolist()):
        out[position] += sum(
            total * sign for total, sign in zip(sums, _compute_signs(key, seeds), strict=True)
        )
