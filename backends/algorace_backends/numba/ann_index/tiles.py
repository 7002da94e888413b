"""The candidates in a block of codes, four queries at a time. The driver's `scan` explains it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from algorace_backends.drivers.ann_index.codes import BLOCK, WORD, QuantizedVectors
from algorace_backends.drivers.ann_index.index import Ids
from algorace_backends.drivers.ann_index.scaled import CHUNK_WORDS, HALF, MAX_LEVEL
from algorace_backends.drivers.ann_index.scan import ScanIndex
from algorace_backends.numba.ann_index.space import Floats
from algorace_backends.numba.jit import helper
from algorace_backends.numba.simd.floats import minimum, multiply_add
from algorace_backends.numba.simd.integers import (
    HAS_BYTE_DOT,
    add_partial_dots,
    convert_to_f32,
    dot_i16,
    dot_u8_i8,
    even_u8,
    load_i32,
    load_splat_i32,
    minimum_u8,
    odd_u8,
    partial_dot_u8_i8,
    sum_u8,
)
from algorace_backends.numba.simd.scalars import prefetch
from algorace_backends.numba.simd.target import LANES_I32, VECTOR_BYTES
from algorace_backends.numba.simd.vectors import less_than_mask, load, splat, store

TILE = 4
STEP, ERROR, EXTENT, THRESHOLD = range(4)
"""A query's extent is its norm plus its error."""
Integers = NDArray[np.int32]
Floats32 = NDArray[np.float32]


class Scratch(NamedTuple):
    """The query after the last one pads a tile, and has no candidates."""

    operands: Integers
    """By query and word."""
    thresholds: Integers
    selected: Ids
    """The queries that scan a block."""
    hits: Ids
    """A block's candidates, as `query << 32 | mask`."""
    squared_radii: Floats
    """A box must be nearer than this."""
    seeds: Ids
    """The block with the nearest box."""
    sizes: Floats32
    """For scaled codes, a row for each query: its `STEP`, `ERROR`, `EXTENT` and `THRESHOLD`."""
    scores: Floats32
    """By query and lane, where a block has a hit."""


@helper(forceinline=True)
def pack_operands(queries: QuantizedVectors, operands: Integers) -> None:
    """Write each word of the codes in the form that `_accumulate` takes."""
    for query in range(len(queries.codes)):
        for word in range(operands.shape[1]):
            code, out = queries.codes[query, WORD * word :], operands[query, word]
            a, b, c, d = np.int64(code[0]), np.int64(code[1]), np.int64(code[2]), np.int64(code[3])
            if queries.l1 or HAS_BYTE_DOT:
                out[0] = (a | b << 8 | c << 16 | d << 24) ^ (0 if queries.l1 else 0x80808080)
            else:
                out[0] = (a - 128) & 0xFFFF | (c - 128) << 16
                out[1] = (b - 128) & 0xFFFF | (d - 128) << 16


@helper(forceinline=True)
def _accumulate(sums: Any, low: Any, high: Any, operands: Integers, offset: int, l1: bool) -> Any:
    """Add the overlaps of one query's word with two vectors of codes."""
    first = load_splat_i32(operands, offset)
    if l1:
        return sum_u8(sums[0], minimum_u8(low, first)), sum_u8(sums[1], minimum_u8(high, first))
    if HAS_BYTE_DOT:
        return dot_u8_i8(sums[0], low, first), dot_u8_i8(sums[1], high, first)
    second = load_splat_i32(operands, offset + 1)
    return (
        dot_i16(dot_i16(sums[0], even_u8(low), first), odd_u8(low), second),
        dot_i16(dot_i16(sums[1], even_u8(high), first), odd_u8(high), second),
    )


@helper(forceinline=True)
def _compare(sums: Any, thresholds: Integers, query: int) -> int:
    limit = load_splat_i32(thresholds, query)
    return less_than_mask(limit, sums[0]) | less_than_mask(limit, sums[1]) << LANES_I32


@helper(forceinline=True)
def scan_tiles(
    index: ScanIndex, first: int, scratch: Scratch, count: int, hit_count: int, l1: bool
) -> int:
    """Append the candidates of the first `count` selected queries, and return the new total."""
    codes, biases, operands, selected = (
        index.points.codes,
        index.biases,
        scratch.operands,
        scratch.selected,
    )
    word_count = operands.shape[1]
    for lane in range(0, BLOCK, 2 * LANES_I32):
        start = WORD * (first * word_count + lane)
        for tile in range(count + TILE - 1 >> 2):
            i = TILE * tile
            queries = selected[i], selected[i + 1], selected[i + 2], selected[i + 3]
            a = b = c = d = load(biases, first + lane), load(biases, first + lane + LANES_I32)
            for word in range(word_count):
                low = load_i32(codes, start + WORD * BLOCK * word)
                high = load_i32(codes, start + WORD * BLOCK * word + VECTOR_BYTES)
                a = _accumulate(a, low, high, operands, 2 * (queries[0] * word_count + word), l1)
                b = _accumulate(b, low, high, operands, 2 * (queries[1] * word_count + word), l1)
                c = _accumulate(c, low, high, operands, 2 * (queries[2] * word_count + word), l1)
                d = _accumulate(d, low, high, operands, 2 * (queries[3] * word_count + word), l1)
            masks = (
                _compare(a, scratch.thresholds, queries[0]),
                _compare(b, scratch.thresholds, queries[1]),
                _compare(c, scratch.thresholds, queries[2]),
                _compare(d, scratch.thresholds, queries[3]),
            )
            if masks[0] | masks[1] | masks[2] | masks[3]:
                for j, mask in enumerate(masks):
                    scratch.hits[np.uint64(hit_count)] = selected[i + j] << 32 | mask << lane
                    hit_count += int(mask != 0)
    return hit_count


@helper(forceinline=True)
def scan_single(index: ScanIndex, first: int, scratch: Scratch, query: int) -> int:
    """List the candidates of one query, which a tile would pad to four."""
    codes, biases, operands, l1 = (
        index.points.codes,
        index.biases,
        scratch.operands,
        index.points.l1,
    )
    word_count, mask = operands.shape[1], 0
    for lane in range(0, BLOCK, 2 * LANES_I32):
        start = WORD * (first * word_count + lane)
        sums = load(biases, first + lane), load(biases, first + lane + LANES_I32)
        for word in range(word_count):
            offset = start + WORD * BLOCK * word
            prefetch(codes, offset + WORD * BLOCK * word_count)
            low, high = load_i32(codes, offset), load_i32(codes, offset + VECTOR_BYTES)
            sums = _accumulate(sums, low, high, operands, 2 * (query * word_count + word), l1)
        mask |= _compare(sums, scratch.thresholds, query) << lane
    scratch.hits[0] = query << 32 | mask
    return int(mask != 0)


@helper()
def pack_scaled_operands(queries: QuantizedVectors, scratch: Scratch) -> None:
    """Write each word's levels, and beside a chunk's first word its initial sums."""
    operands, word_count = scratch.operands, scratch.operands.shape[1]
    offsets = splat(np.int32(MAX_LEVEL * 0x01010101))
    for query in range(len(queries.codes)):
        for chunk in range(0, word_count, CHUNK_WORDS):
            sums = splat(np.int32(0))
            for word in range(chunk, min(chunk + CHUNK_WORDS, word_count)):
                levels = negated = 0
                for i in range(min(WORD, queries.dimensions - WORD * word)):
                    level = int(queries.codes[query, np.uint64(WORD * word + i)]) - MAX_LEVEL
                    levels |= (level & 255) << 8 * i
                    negated |= (-level & 255) << 8 * i
                operands[query, word, 0] = levels
                sums = partial_dot_u8_i8(sums, offsets, splat(np.int32(negated)))
            # The thresholds are a buffer here, since scaled codes do not use them.
            store(scratch.thresholds, 0, sums)
            operands[query, chunk, 1] = scratch.thresholds[0]
        sizes, error = scratch.sizes[query], queries.errors[query]
        sizes[STEP], sizes[ERROR] = queries.sizes[0, query], error
        sizes[EXTENT], sizes[THRESHOLD] = queries.sizes[1, query] + error, -np.inf
    scratch.sizes[len(queries.codes), THRESHOLD] = np.inf


@helper(forceinline=True)
def _add_products(sums: Any, codes: Any, operands: Integers, offset: int) -> Any:
    levels = load_splat_i32(operands, offset)
    return partial_dot_u8_i8(sums[0], codes[0], levels), partial_dot_u8_i8(
        sums[1], codes[1], levels
    )


@helper(forceinline=True)
def _load_initial_sums(operands: Integers, offset: int) -> Any:
    return load_splat_i32(operands, offset + 1), load_splat_i32(operands, offset + 1)


@helper(forceinline=True)
def _add_chunk(totals: Any, sums: Any) -> Any:
    return add_partial_dots(totals[0], sums[0]), add_partial_dots(totals[1], sums[1])


@helper(forceinline=True)
def _compute_scores(products: Any, terms: Any, sizes: Floats32, query: int) -> Any:
    (steps, norms, errors), row = terms, np.uint64(query)
    scores = norms * multiply_add(norms, splat(np.float32(-HALF)), splat(sizes[row, ERROR]))
    scores = multiply_add(errors, splat(sizes[row, EXTENT]), scores)
    return multiply_add(convert_to_f32(products) * steps, splat(sizes[row, STEP]), scores)


@helper(forceinline=True)
def _load_terms(points: QuantizedVectors, point: int) -> Any:
    sizes = points.sizes
    return load(sizes, point), load(sizes, sizes.shape[1] + point), load(points.errors, point)


@helper(forceinline=True)
def _score_query(totals: Any, terms: Any, sizes: Floats32, query: int, lowest: Any) -> Any:
    """Return two vectors of scores, and the running minimum of the threshold less a score."""
    low = _compute_scores(totals[0], terms[0], sizes, query)
    high = _compute_scores(totals[1], terms[1], sizes, query)
    threshold = splat(sizes[np.uint64(query), THRESHOLD])
    return (low, high), minimum(threshold - low, minimum(threshold - high, lowest))


@helper(forceinline=True)
def _append_hit(scores: Any, scratch: Scratch, query: int, lane: int, hit_count: int) -> int:
    limit = splat(scratch.sizes[np.uint64(query), THRESHOLD])
    mask = less_than_mask(limit, scores[0]) | less_than_mask(limit, scores[1]) << LANES_I32
    store(scratch.scores, query * BLOCK + lane, scores[0])
    store(scratch.scores, query * BLOCK + lane + LANES_I32, scores[1])
    scratch.hits[np.uint64(hit_count)] = query << 32 | mask << lane
    return hit_count + int(mask != 0)


@helper(forceinline=True)
def _scan_scaled_single(points: QuantizedVectors, first: int, scratch: Scratch, query: int) -> int:
    operands, word_count, hit_count = scratch.operands, scratch.operands.shape[1], 0
    for lane in range(0, BLOCK, 2 * LANES_I32):
        start, totals = WORD * (first * word_count + lane), (splat(np.int32(0)), splat(np.int32(0)))
        for chunk in range(0, word_count, CHUNK_WORDS):
            sums = _load_initial_sums(operands, 2 * (query * word_count + chunk))
            for word in range(chunk, min(chunk + CHUNK_WORDS, word_count)):
                offset = start + WORD * BLOCK * word
                prefetch(points.codes, offset + WORD * BLOCK * word_count)
                codes = (
                    load_i32(points.codes, offset),
                    load_i32(points.codes, offset + VECTOR_BYTES),
                )
                sums = _add_products(sums, codes, operands, 2 * (query * word_count + word))
            totals = _add_chunk(totals, sums)
        terms = _load_terms(points, first + lane), _load_terms(points, first + lane + LANES_I32)
        scores, _ = _score_query(totals, terms, scratch.sizes, query, splat(np.float32(0)))
        hit_count = _append_hit(scores, scratch, query, lane, hit_count)
    return hit_count


@helper()
def find_scaled_hits(points: QuantizedVectors, first: int, scratch: Scratch, count: int) -> int:
    """List the candidates of the first `count` selected queries, and return the number of hits."""
    operands, selected, sizes = scratch.operands, scratch.selected, scratch.sizes
    word_count, hit_count, zero = operands.shape[1], 0, splat(np.float32(0))
    if count % TILE == 1:
        count -= 1
        hit_count = _scan_scaled_single(points, first, scratch, selected[count])
    for tile in range(count + TILE - 1 >> 2):
        i = TILE * tile
        q0, q1, q2, q3 = selected[i], selected[i + 1], selected[i + 2], selected[i + 3]
        for lane in range(0, BLOCK, 2 * LANES_I32):
            start = WORD * (first * word_count + lane)
            a = b = c = d = splat(np.int32(0)), splat(np.int32(0))
            for chunk in range(0, word_count, CHUNK_WORDS):
                sums_a = _load_initial_sums(operands, 2 * (q0 * word_count + chunk))
                sums_b = _load_initial_sums(operands, 2 * (q1 * word_count + chunk))
                sums_c = _load_initial_sums(operands, 2 * (q2 * word_count + chunk))
                sums_d = _load_initial_sums(operands, 2 * (q3 * word_count + chunk))
                for word in range(chunk, min(chunk + CHUNK_WORDS, word_count)):
                    offset = start + WORD * BLOCK * word
                    codes = (
                        load_i32(points.codes, offset),
                        load_i32(points.codes, offset + VECTOR_BYTES),
                    )
                    sums_a = _add_products(sums_a, codes, operands, 2 * (q0 * word_count + word))
                    sums_b = _add_products(sums_b, codes, operands, 2 * (q1 * word_count + word))
                    sums_c = _add_products(sums_c, codes, operands, 2 * (q2 * word_count + word))
                    sums_d = _add_products(sums_d, codes, operands, 2 * (q3 * word_count + word))
                a, b = _add_chunk(a, sums_a), _add_chunk(b, sums_b)
                c, d = _add_chunk(c, sums_c), _add_chunk(d, sums_d)
            terms = _load_terms(points, first + lane), _load_terms(points, first + lane + LANES_I32)
            scores_a, lowest = _score_query(a, terms, sizes, q0, zero)
            scores_b, lowest = _score_query(b, terms, sizes, q1, lowest)
            scores_c, lowest = _score_query(c, terms, sizes, q2, lowest)
            scores_d, lowest = _score_query(d, terms, sizes, q3, lowest)
            if less_than_mask(lowest, zero):
                hit_count = _append_hit(scores_a, scratch, q0, lane, hit_count)
                hit_count = _append_hit(scores_b, scratch, q1, lane, hit_count)
                hit_count = _append_hit(scores_c, scratch, q2, lane, hit_count)
                hit_count = _append_hit(scores_d, scratch, q3, lane, hit_count)
    return hit_count
