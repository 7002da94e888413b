# The candidates in a block of codes, for four queries at a time. The driver's `scan` explains it.

from libc.math cimport INFINITY
from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t

from algorace_backends.cython.ann_index.space cimport Vectors
from algorace_backends.cython.simd.compiler cimport inlined_void
from algorace_backends.cython.simd.floats cimport (
    less_than_mask_f32, load_f32, minimum, splat_f32, store_f32,
)
from algorace_backends.cython.simd.integers cimport (
    HAS_BYTE_DOT, add_partial_dots, convert_to_f32, dot_i16, dot_u8_i8, even_u8, less_than_mask_i32,
    load_i32, load_splat_i32, minimum_u8, odd_u8, partial_dot_u8_i8, splat_i32, store_i32, sum_u8,
)
from algorace_backends.cython.simd.target cimport LANES_I32, VECTOR_BYTES, vector_f32, vector_i32

cdef enum:
    BLOCK = 32
    WORD = 4
    TILE = 4
    CHUNK_WORDS = 16


cdef union Operand:
    # Four dimensions of a query's code.
    uint8_t bytes[WORD]
    int16_t pairs[2][2]
    # For scaled codes: the levels, and in a chunk's first word its initial sums.
    int32_t words[2]


cdef struct Candidate:
    int32_t query, point
    float score, min_score


cdef struct ScaledQuery:
    float step, error
    float extent  # The norm plus the error.
    float threshold


cdef struct Scan:
    Vectors points
    const int32_t* biases
    double max_error
    int32_t max_level
    float half
    const double* boxes
    Py_ssize_t axis_count  # Of the boxes, or 0 if there are none.
    Vectors queries
    const double* projected
    Py_ssize_t projected_stride
    int64_t* ids
    double* distances
    Py_ssize_t k
    # Scratch space. The query after the last one pads a tile, and has no candidates.
    int64_t* hits  # A block's candidates, as `query << 32 | mask`.
    Operand* operands  # By query and word.
    double* squared_radii  # A box must be nearer than this.
    int32_t* thresholds
    int32_t* selected  # The queries that scan a block.
    int32_t* seeds  # The block with the nearest box.
    ScaledQuery* scaled
    float* scores  # By query and lane, where a block has a hit.
    double* bounds  # The negated k best of the minimum scores, as a row of results.
    int64_t* bound_ids
    Candidate* deferred
    Py_ssize_t deferred_count


cdef inline void pack_operands(const Vectors* queries, Operand* operands) noexcept nogil:
    """Write each word of the codes in the form that `_accumulate` takes."""
    cdef Py_ssize_t word_count = queries.width // WORD, query, word, i
    cdef const uint8_t* code = queries.codes
    cdef Operand* out
    for query in range(queries.count):
        for word in range(word_count):
            out = operands + query * word_count + word
            for i in range(WORD):
                if queries.l1 or HAS_BYTE_DOT:
                    out.bytes[i] = code[i] ^ (0 if queries.l1 else 128)
                else:
                    out.pairs[i & 1][i >> 1] = code[i] - 128
            code += WORD


cdef inline void pack_scaled_operands(const Scan* scan) noexcept nogil:
    cdef const Vectors* queries = &scan.queries
    cdef Py_ssize_t word_count = queries.width // WORD, query, chunk, word, i
    cdef const uint8_t* code
    cdef int32_t lanes[LANES_I32]
    cdef Operand negated
    cdef Operand* out
    cdef vector_i32 sums
    cdef float error
    for query in range(queries.count):
        code, out = queries.codes + query * queries.width, scan.operands + query * word_count
        for i in range(queries.dimensions):
            out[i >> 2].bytes[i & 3] = code[i] - scan.max_level
        for chunk from 0 <= chunk < word_count by CHUNK_WORDS:
            sums = splat_i32(0)
            for word in range(chunk, min(chunk + CHUNK_WORDS, word_count)):
                for i in range(WORD):
                    negated.bytes[i] = -out[word].bytes[i]
                sums = partial_dot_u8_i8(
                    sums, splat_i32(scan.max_level * 0x01010101), splat_i32(negated.words[0])
                )
            store_i32(lanes, sums)
            out[chunk].words[1] = lanes[0]
        error = queries.errors[query]
        scan.scaled[query] = ScaledQuery(
            queries.steps[query], error, queries.norms[query] + error, -INFINITY
        )
    scan.scaled[queries.count].threshold = INFINITY


cdef inline vector_i32 _accumulate(
    vector_i32 sums, vector_i32 codes, const Operand* operand, bint l1
) noexcept nogil:
    if l1:
        return sum_u8(sums, minimum_u8(codes, load_splat_i32(operand.bytes)))
    if HAS_BYTE_DOT:
        return dot_u8_i8(sums, codes, load_splat_i32(operand.bytes))
    sums = dot_i16(sums, even_u8(codes), load_splat_i32(operand.pairs[0]))
    return dot_i16(sums, odd_u8(codes), load_splat_i32(operand.pairs[1]))


cdef inline inlined_void _scan_tile(
    const Scan* scan, Py_ssize_t first, Py_ssize_t lane, const int32_t* queries,
    Py_ssize_t query_count, Py_ssize_t vectors, bint l1, Py_ssize_t* hit_count,
) noexcept nogil:
    """List the candidates of `query_count` queries, among `vectors` of a block from `lane` on."""
    cdef Py_ssize_t word_count = scan.points.width // WORD, word, q, v
    cdef const uint8_t* codes = scan.points.codes + WORD * (first * word_count + lane)
    cdef const Operand* operands[TILE]
    cdef vector_i32 sums[8]
    cdef vector_i32 loaded[8]
    cdef int64_t masks[TILE]
    cdef int64_t combined = 0
    for q in range(query_count):
        operands[q] = scan.operands + queries[q] * word_count
        for v in range(vectors):
            sums[q * vectors + v] = load_i32(scan.biases + first + lane + v * LANES_I32)
    for word in range(word_count):
        for v in range(vectors):
            loaded[v] = load_i32(codes + v * VECTOR_BYTES)
        for q in range(query_count):
            for v in range(vectors):
                sums[q * vectors + v] = _accumulate(
                    sums[q * vectors + v], loaded[v], operands[q] + word, l1
                )
        codes += WORD * BLOCK
    for q in range(query_count):
        masks[q] = 0
        for v in range(vectors):
            masks[q] |= less_than_mask_i32(
                splat_i32(scan.thresholds[queries[q]]), sums[q * vectors + v]
            ) << v * LANES_I32
        combined |= masks[q]
    if combined:
        for q in range(query_count):
            scan.hits[hit_count[0]] = <int64_t>queries[q] << 32 | masks[q] << lane
            hit_count[0] += masks[q] != 0


cdef inline inlined_void _scan_scaled_tile(
    const Scan* scan, Py_ssize_t first, Py_ssize_t lane, const int32_t* queries,
    Py_ssize_t query_count, Py_ssize_t vectors, Py_ssize_t* hit_count,
) noexcept nogil:
    """`_scan_tile` for scaled codes. It also writes the scores."""
    cdef Py_ssize_t word_count = scan.points.width // WORD, chunk, word, q, v, i, point
    cdef const uint8_t* codes = scan.points.codes + WORD * (first * word_count + lane)
    cdef const Operand* operands[TILE]
    cdef const ScaledQuery* query
    cdef vector_i32 sums[8]
    cdef vector_i32 totals[8]
    cdef vector_i32 loaded[8]
    cdef vector_f32 scores[8]
    cdef vector_f32 norms, lowest = splat_f32(0)
    cdef int64_t mask
    for q in range(query_count):
        operands[q] = scan.operands + queries[q] * word_count
        for v in range(vectors):
            totals[q * vectors + v] = splat_i32(0)
    for chunk from 0 <= chunk < word_count by CHUNK_WORDS:
        for q in range(query_count):
            for v in range(vectors):
                sums[q * vectors + v] = splat_i32(operands[q][chunk].words[1])
        for word in range(chunk, min(chunk + CHUNK_WORDS, word_count)):
            for v in range(vectors):
                loaded[v] = load_i32(codes + v * VECTOR_BYTES)
            for q in range(query_count):
                for v in range(vectors):
                    sums[q * vectors + v] = partial_dot_u8_i8(
                        sums[q * vectors + v], loaded[v], splat_i32(operands[q][word].words[0])
                    )
            codes += WORD * BLOCK
        for v in range(query_count * vectors):
            totals[v] = add_partial_dots(totals[v], sums[v])
    for q in range(query_count):
        query = scan.scaled + queries[q]
        for v in range(vectors):
            point, i = first + lane + v * LANES_I32, q * vectors + v
            norms = load_f32(scan.points.norms + point)
            scores[i] = convert_to_f32(totals[i]) * load_f32(scan.points.steps + point)
            scores[i] = scores[i] * query.step + norms * (query.error - norms * scan.half)
            scores[i] += load_f32(scan.points.errors + point) * query.extent
            lowest = minimum(query.threshold - scores[i], lowest)
    if not less_than_mask_f32(lowest, splat_f32(0)):
        return
    for q in range(query_count):
        query, mask = scan.scaled + queries[q], 0
        for v in range(vectors):
            i = q * vectors + v
            mask |= less_than_mask_f32(splat_f32(query.threshold), scores[i]) << v * LANES_I32
            store_f32(scan.scores + queries[q] * BLOCK + lane + v * LANES_I32, scores[i])
        scan.hits[hit_count[0]] = <int64_t>queries[q] << 32 | mask << lane
        hit_count[0] += mask != 0


cdef inline inlined_void find_hits(
    const Scan* scan, Py_ssize_t first, Py_ssize_t count, bint l1, Py_ssize_t* hit_count
) noexcept nogil:
    cdef Py_ssize_t lane, i
    if count % TILE == 1:
        count -= 1
        _scan_tile(scan, first, 0, scan.selected + count, 1, BLOCK // LANES_I32, l1, hit_count)
    for lane from 0 <= lane < BLOCK by 2 * LANES_I32:
        for i from 0 <= i < count by TILE:
            _scan_tile(scan, first, lane, scan.selected + i, TILE, 2, l1, hit_count)


cdef inline inlined_void find_scaled_hits(
    const Scan* scan, Py_ssize_t first, Py_ssize_t count, Py_ssize_t* hit_count
) noexcept nogil:
    cdef Py_ssize_t lane, i
    if count % TILE == 1:
        count -= 1
        _scan_scaled_tile(scan, first, 0, scan.selected + count, 1, BLOCK // LANES_I32, hit_count)
    for i from 0 <= i < count by TILE:
        for lane from 0 <= lane < BLOCK by 2 * LANES_I32:
            _scan_scaled_tile(scan, first, lane, scan.selected + i, TILE, 2, hit_count)
