"""Linear search: choosing blocks, and measuring their candidates. The driver explains it."""

cimport cython

from functools import partial

from cpython.mem cimport PyMem_Calloc, PyMem_Free, PyMem_Malloc
from libc.math cimport INFINITY, ceil, sqrt
from libc.stdint cimport INT32_MAX, INT32_MIN, int32_t, int64_t

from algorace_backends.cython.ann_index.codes cimport Queries
from algorace_backends.cython.ann_index.nearest cimport (
    clear_results, finalize_results, insert_result,
)
from algorace_backends.cython.ann_index.space cimport (
    compute_distance, compute_radius, get_address, get_query_row, prefetch_row, view_vectors,
)
from algorace_backends.cython.ann_index.tiles cimport (
    BLOCK, TILE, WORD, Candidate, Operand, ScaledQuery, Scan, find_hits, find_scaled_hits,
    pack_operands, pack_scaled_operands,
)
from algorace_backends.cython.simd.compiler cimport count_trailing_zeros, noinline_void
from algorace_backends.cython.simd.floats cimport (
    absolute, less_than_mask_f64, load_f64, multiply_add, positive_part, splat_f64, store_f64,
)
from algorace_backends.cython.simd.target cimport LANES_F64, LANES_I32, vector_f64

from algorace_backends.cython.ann_index import boxes
from algorace_backends.cython.ann_index.codes import encode
from algorace_backends.drivers.ann_index import scaled
from algorace_backends.drivers.ann_index.exact import create_scanner
from algorace_backends.drivers.ann_index.scan import DEFERRED_PER_QUERY, RADIUS_FACTOR, SEED_BLOCKS

cdef double _radius_factor = RADIUS_FACTOR
cdef Py_ssize_t _seed_blocks = SEED_BLOCKS, _deferred_per_query = DEFERRED_PER_QUERY
cdef float _rounding = scaled.ROUNDING
cdef double _underflow = scaled.UNDERFLOW


cdef noinline_void _find_hits(
    const Scan* scan, Py_ssize_t first, Py_ssize_t count, Py_ssize_t* out
) noexcept nogil:
    cdef Py_ssize_t hit_count = 0
    if scan.points.steps:
        find_scaled_hits(scan, first, count, &hit_count)
    elif scan.points.l1:
        find_hits(scan, first, count, True, &hit_count)
    else:
        find_hits(scan, first, count, False, &hit_count)
    out[0] = hit_count


cdef inline int32_t _compute_threshold(
    const Scan* scan, Py_ssize_t query, double kth_distance
) noexcept nogil:
    """A point that is nearer than `kth_distance` has an accumulator above this."""
    cdef double limit = compute_radius(&scan.queries, query, kth_distance) + scan.max_error
    cdef int64_t max_distance = <int64_t>ceil(
        min(limit if scan.points.l1 else limit * limit, 2.0**33)
    )
    return max(scan.queries.terms[query] - max_distance >> 1, <int64_t>INT32_MIN)


cdef inline void _shrink_radius(Scan* scan, Py_ssize_t query, double kth_distance) noexcept nogil:
    cdef double radius
    if scan.axis_count:
        radius = scan.projected[scan.axis_count * scan.projected_stride + query]
        radius += kth_distance * _radius_factor
        scan.squared_radii[query] = min(scan.squared_radii[query], radius * radius)


cdef inline void _measure(Scan* scan, Py_ssize_t query, Py_ssize_t point) noexcept nogil:
    cdef double* distances = scan.distances + query * scan.k
    cdef double distance, radius, norm
    distance = compute_distance(&scan.points, point, get_query_row(&scan.queries, query))
    if not distance < distances[0]:
        return
    insert_result(scan.ids + query * scan.k, distances, scan.k, point, distance)
    _shrink_radius(scan, query, distances[0])
    if scan.points.steps:
        norm, radius = scan.queries.norms[query], distances[0] / scan.points.step
        scan.scaled[query].threshold = max(
            scan.scaled[query].threshold,
            scan.half * norm * norm - radius * radius / 2 - _underflow,
        )
    else:
        scan.thresholds[query] = _compute_threshold(scan, query, distances[0])


cdef void _measure_deferred(Scan* scan) noexcept nogil:
    """Those that set the thresholds go first, and their true distances reject most others."""
    cdef Candidate* deferred = scan.deferred
    cdef Candidate candidate
    cdef Py_ssize_t count = 0, best_count = 0, i
    for i in range(scan.deferred_count):
        deferred[count] = deferred[i]
        count += deferred[i].score > scan.scaled[deferred[i].query].threshold
    for i in range(count):
        candidate = deferred[i]
        deferred[i] = deferred[best_count]
        deferred[best_count] = candidate
        best_count += candidate.min_score >= scan.scaled[candidate.query].threshold
    for i in range(count):
        if i + 2 < best_count:
            prefetch_row(&scan.points, deferred[i + 2].point)
        if deferred[i].score > scan.scaled[deferred[i].query].threshold:
            _measure(scan, deferred[i].query, deferred[i].point)
    scan.deferred_count = 0


cdef inline void _defer(Scan* scan, Py_ssize_t query, Py_ssize_t point) noexcept nogil:
    cdef ScaledQuery* sizes = scan.scaled + query
    cdef double* bounds = scan.bounds + query * scan.k
    cdef float score = scan.scores[query * BLOCK + (point & BLOCK - 1)]
    cdef float norm = scan.points.norms[point]
    cdef float error = norm * sizes.error + scan.points.errors[point] * sizes.extent
    cdef float min_score = score - 2 * error - _rounding * norm * norm
    cdef double square
    if scan.deferred_count == _deferred_per_query * scan.queries.count:
        _measure_deferred(scan)
    scan.deferred[scan.deferred_count] = Candidate(query, point, score, min_score)
    scan.deferred_count += 1
    # An infinite error gives NaN, which fails this test.
    if min_score > sizes.threshold:
        insert_result(scan.bound_ids + query * scan.k, bounds, scan.k, point, -min_score)
        sizes.threshold = max(sizes.threshold, -bounds[0])
        if scan.axis_count:
            square = sizes.extent * sizes.extent + 2 * bounds[0]
            _shrink_radius(scan, query, sqrt(square) * scan.points.step)


cdef void _scan_block(Scan* scan, Py_ssize_t block, Py_ssize_t count) noexcept nogil:
    """Update the results of the first `count` of the selected queries."""
    cdef Py_ssize_t first = block * BLOCK, hit, hit_count, i, query, point
    cdef int64_t mask
    cdef int64_t present = (<int64_t>1 << min(<Py_ssize_t>BLOCK, scan.points.count - first)) - 1
    for i in range(TILE):
        scan.selected[count + i] = scan.queries.count
    _find_hits(scan, first, count, &hit_count)
    for hit in range(hit_count):
        query, mask = scan.hits[hit] >> 32, scan.hits[hit] & present
        while mask:
            point = first + count_trailing_zeros(mask)
            mask &= mask - 1
            if scan.points.steps:
                _defer(scan, query, point)
            else:
                _measure(scan, query, point)


cdef inline vector_f64 _compute_box_distances(
    const Scan* scan, Py_ssize_t block, Py_ssize_t query
) noexcept nogil:
    """The squared distances to a block's box, from a vector of queries."""
    cdef const double* box = scan.boxes + 2 * block * scan.axis_count
    cdef vector_f64 sums = splat_f64(0), excess
    cdef Py_ssize_t axis
    for axis in range(scan.axis_count):
        excess = load_f64(scan.projected + axis * scan.projected_stride + query) - box[2 * axis]
        excess = positive_part(absolute(excess) - box[2 * axis + 1])
        sums = multiply_add(excess, excess, sums)
    return sums


cdef void _scan_seeds(Scan* scan, Py_ssize_t block_count) noexcept nogil:
    """Scan each query's nearest box, and the others of its subtree."""
    cdef double nearest[LANES_F64]
    cdef double squares[LANES_F64]
    cdef vector_f64 distances
    cdef Py_ssize_t query, block, i
    cdef int64_t mask
    for query from 0 <= query < scan.queries.count by LANES_F64:
        store_f64(nearest, splat_f64(INFINITY))
        for block in range(block_count):
            distances = _compute_box_distances(scan, block, query)
            mask = less_than_mask_f64(distances, load_f64(nearest))
            while mask:
                store_f64(squares, distances)
                i = count_trailing_zeros(mask)
                mask &= mask - 1
                nearest[i], scan.seeds[query + i] = squares[i], block
    for query in range(scan.queries.count):
        scan.selected[0] = query
        for i in range(_seed_blocks):
            if (scan.seeds[query] ^ i) < block_count:
                _scan_block(scan, scan.seeds[query] ^ i, 1)


cdef inline Py_ssize_t _select_queries(Scan* scan, Py_ssize_t block) noexcept nogil:
    """List the queries that may have a neighbor in a block, and return their number."""
    cdef Py_ssize_t first, query, count = 0
    cdef int64_t mask
    for first from 0 <= first < scan.queries.count by LANES_F64:
        mask = less_than_mask_f64(
            _compute_box_distances(scan, block, first), load_f64(scan.squared_radii + first)
        )
        if mask:
            for query in range(first, first + LANES_F64):
                scan.selected[count] = query
                count += (mask >> query - first) & ((scan.seeds[query] ^ block) >= _seed_blocks)
    return count


cdef void _scan(Scan* scan) noexcept nogil:
    cdef Py_ssize_t query, block, k = scan.k, count = scan.queries.count
    cdef Py_ssize_t block_count = (scan.points.count + BLOCK - 1) // BLOCK
    if scan.points.steps:
        pack_scaled_operands(scan)
        clear_results(scan.bound_ids, scan.bounds, count * k)
    else:
        pack_operands(&scan.queries, scan.operands)
    clear_results(scan.ids, scan.distances, count * k)
    for query in range(count):
        scan.thresholds[query], scan.squared_radii[query] = INT32_MIN, INFINITY
        scan.selected[query] = query
    scan.thresholds[count] = INT32_MAX
    if scan.axis_count:
        _scan_seeds(scan, block_count)
    for block in range(block_count):
        _scan_block(scan, block, _select_queries(scan, block) if scan.axis_count else count)
    _measure_deferred(scan)
    for query in range(count):
        finalize_results(scan.ids + query * k, scan.distances + query * k, k, scan.points.unit)


@cython.final
cdef class _Scanner:
    cdef object index
    cdef Scan prototype

    def __init__(self, index):
        cdef Scan* scan = &self.prototype
        self.index, scan.points, scan.max_error = index, view_vectors(index.points), index.max_error
        scan.max_level, scan.half = scaled.MAX_LEVEL, scaled.HALF
        scan.biases = <int32_t*>get_address(index.biases)
        scan.boxes, scan.axis_count = <double*>get_address(index.boxes), index.boxes.shape[1]

    def __reduce__(self):
        return _Scanner, (self.index,)

    def search(self, queries, ids, distances, projected):
        cdef Scan scan = self.prototype
        cdef Queries query_vectors = Queries.from_points(&scan.points, queries)
        cdef Py_ssize_t capacity = query_vectors.vectors.count + max(<int>LANES_F64, <int>TILE)
        cdef Py_ssize_t word_count = scan.points.width // WORD, tiles = BLOCK // (2 * LANES_I32)
        cdef Py_ssize_t query_bytes
        cdef bint is_valid
        scan.queries, scan.k = query_vectors.vectors, ids.shape[1]
        scan.ids, scan.distances = <int64_t*>get_address(ids), <double*>get_address(distances)
        if scan.axis_count:
            scan.projected = <double*>get_address(projected)
            scan.projected_stride = projected.shape[1]
        scan.hits = <int64_t*>PyMem_Calloc(capacity * (tiles + word_count + 5), 8)
        if scan.points.steps:
            query_bytes = 4 * BLOCK + 16 * scan.k + _deferred_per_query * sizeof(Candidate)
            scan.scores = <float*>PyMem_Malloc(capacity * query_bytes)
            scan.bounds = <double*>(scan.scores + capacity * BLOCK)
            scan.bound_ids = <int64_t*>(scan.bounds + capacity * scan.k)
            scan.deferred = <Candidate*>(scan.bound_ids + capacity * scan.k)
        if scan.hits == NULL or (scan.points.steps and scan.scores == NULL):
            PyMem_Free(scan.hits)
            PyMem_Free(scan.scores)
            raise MemoryError
        scan.operands = <Operand*>(scan.hits + capacity * tiles)
        scan.squared_radii = <double*>(scan.operands + capacity * word_count)
        scan.scaled = <ScaledQuery*>(scan.squared_radii + capacity)
        scan.thresholds = <int32_t*>(scan.scaled + capacity)
        scan.selected, scan.seeds = scan.thresholds + capacity, scan.thresholds + 2 * capacity
        with nogil:
            is_valid = query_vectors.encode()
            if is_valid:
                _scan(&scan)
        PyMem_Free(scan.hits)
        PyMem_Free(scan.scores)
        return is_valid


def make_search(index):
    return _Scanner(index).search


make_scanner = partial(create_scanner, encode, make_search, boxes)
