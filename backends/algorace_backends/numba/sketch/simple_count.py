"""Simple-count. One hash gives 64 signs, and vectors run along a block of keys."""

import numpy as np

from algorace_backends.drivers.sketch.linear import Counters, Words
from algorace_backends.numba.jit import kernel
from algorace_backends.numba.sketch import hot_keys as hot_keys
from algorace_backends.numba.sketch.hashing import mix

BLOCK = 1024
LANES = 32
NIBBLE_COUNTER_KEYS = 15 * LANES
BYTE_COUNTER_KEYS = 17 * NIBBLE_COUNTER_KEYS
NIBBLES = np.uint64(0x1111111111111111)
LOW_NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)
LOW_BYTES = np.uint64(0x00FF00FF00FF00FF)
BYTE, QUARTER = np.uint64(255), np.uint64(65535)


@kernel()
def _add_ones(
    sums: Counters, salt: np.uint64, keys: Words, words: Words, byte_counts: Words
) -> None:
    """Count set bits 16 at a time in the nibbles of a word, then 8 at a time in its bytes.

    A nibble holds the count of 15 keys, a byte that of 17 such counts, and 16 bits all lanes'.
    """
    for i in range(8 * LANES):
        byte_counts[i] = 0
    for start in range(0, len(keys), NIBBLE_COUNTER_KEYS):
        block = keys[start : start + NIBBLE_COUNTER_KEYS]
        for i in range(len(block)):
            words[i] = mix(block[i], salt)
        for i in range(len(block), NIBBLE_COUNTER_KEYS):
            words[i] = 0
        for lane in range(LANES):
            for bit in range(4):
                counts = np.uint64(0)
                for i in range(15):
                    counts += words[i * LANES + lane] >> np.uint64(bit) & NIBBLES
                byte_counts[bit * LANES + lane] += counts & LOW_NIBBLES
                byte_counts[(bit + 4) * LANES + lane] += counts >> np.uint64(4) & LOW_NIBBLES
    for bit in range(16):
        counts = np.uint64(0)
        for lane in range(LANES):
            counts += byte_counts[(bit & 7) * LANES + lane] >> np.uint64(bit & 8) & LOW_BYTES
        for shift in range(0, 64, 16):
            sums[bit + shift] += len(keys) - 2 * np.int64(counts >> np.uint64(shift) & QUARTER)


@kernel()
def _add_weights(
    sums: Counters, salt: np.uint64, keys: Words, weights: Counters, words: Words
) -> None:
    total = 0
    for i in range(len(keys)):
        words[i] = mix(keys[i], salt)
        total += weights[i]
    for bit in range(64):
        mask, negative = np.uint64(1) << np.uint64(bit), 0
        for i in range(len(keys)):
            negative += weights[i] * (words[i] & mask != 0)
        sums[bit] += total - 2 * negative


@kernel()
def add(table: Counters, salts: Words, keys: Words, weights: Counters) -> None:
    words, byte_counts = np.empty(BLOCK, np.uint64), np.empty(8 * LANES, np.uint64)
    step = BLOCK if len(weights) else BYTE_COUNTER_KEYS
    for start in range(0, len(keys), step):
        block, amounts = keys[start : start + step], weights[start : start + step]
        for row in range(len(table)):
            if len(weights):
                _add_weights(table[row], salts[row], block, amounts, words)
            else:
                _add_ones(table[row], salts[row], block, words, byte_counts)


@kernel()
def correlate(table: Counters, salts: Words, keys: Words, out: Counters) -> None:
    """Each byte of a hash looks up the signed sum of its eight accumulators."""
    sums = np.empty((8, 256), np.int64)
    words = np.empty(BLOCK, np.uint64)
    for row in range(len(table)):
        salt = salts[row]
        for byte in range(8):
            sums[byte, 0] = 0
            for bit in range(8):
                value = table[row, 8 * byte + bit]
                for lower in range(1 << bit):
                    sums[byte, lower + (1 << bit)] = sums[byte, lower] - value
                    sums[byte, lower] += value
        for start in range(0, len(keys), BLOCK):
            block, totals = keys[start : start + BLOCK], out[start : start + BLOCK]
            for i in range(len(block)):
                words[i] = mix(block[i], salt)
            for i in range(len(block)):
                total = totals[i]
                for byte in range(8):
                    total += sums[byte, words[i] >> np.uint64(8 * byte) & BYTE]
                totals[i] = total
