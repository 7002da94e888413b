# Products of padded matrices, in tiles whose sums stay in registers.

from algorace_backends.cython.simd.compiler cimport inlined_void
from algorace_backends.cython.simd.floats cimport load_f64, relu_mask, splat_f64, store_f64
from algorace_backends.cython.simd.target cimport LANES_F64, TILE_VECTORS, vector_f64

cdef enum:
    TILE = 4
    CHUNK = 104

ctypedef struct One:
    double lanes[LANES_F64]

ctypedef struct Two:
    double lanes[2 * LANES_F64]

ctypedef struct Four:
    double lanes[4 * LANES_F64]

# A tile's width is a type, so that each width is compiled with its sums in registers.
ctypedef fused Strip:
    One
    Two
    Four

cdef struct Matrix:
    double* data
    Py_ssize_t rows
    Py_ssize_t width

cdef struct Factors:
    # Factor k of row r is data[r * across + k * along], for k below depth.
    const double* data
    Py_ssize_t across
    Py_ssize_t along
    Py_ssize_t depth

cdef enum Job:
    ADD  # To what is there. The others start from the bias.
    SET
    RECTIFY  # Then zero the sums that are not positive.
    GATE  # Then zero those whose gates are not. The gates are laid out as the sums are.


cdef inline double* row(Matrix matrix, Py_ssize_t r) noexcept nogil:
    return matrix.data + r * matrix.width


cdef inline Matrix rows(Matrix matrix, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
    return Matrix(row(matrix, first), count, matrix.width)


cdef inline inlined_void _multiply_tile(
    Strip* strip, Py_ssize_t down, Factors* a, const double* b, Py_ssize_t width, Job job,
    const double* gates,
) noexcept nogil:
    cdef vector_f64 sums[TILE][4]
    cdef vector_f64 factor, vector
    cdef double* out = <double*>strip
    cdef Py_ssize_t r, k, v, vectors = sizeof(Strip) // sizeof(One)
    cdef const double* start = <const double*>out if job == ADD else b + a.depth * width
    for r in range(TILE):
        for v in range(vectors):
            sums[r][v] = load_f64(start + (job == ADD) * r * down + v * LANES_F64)
    for k in range(a.depth):
        for r in range(TILE):
            factor = splat_f64(a.data[r * a.across + k * a.along])
            for v in range(vectors):
                sums[r][v] += factor * load_f64(b + k * width + v * LANES_F64)
    for r in range(TILE):
        for v in range(vectors):
            vector = sums[r][v]
            if job == RECTIFY:
                vector = relu_mask(vector, vector)
            elif job == GATE:
                vector = relu_mask(vector, load_f64(gates + r * down + v * LANES_F64))
            store_f64(out + r * down + v * LANES_F64, vector)


cdef inline inlined_void _multiply_strip(
    Strip* shape, Matrix out, Py_ssize_t left, Factors a, Matrix b, Job job, const double* gates
) noexcept nogil:
    cdef Py_ssize_t r, at
    for r from 0 <= r < out.rows by TILE:
        at = r * out.width + left
        _multiply_tile(
            <Strip*>(out.data + at), out.width, &a, b.data + left, b.width, job, gates + at
        )
        a.data += TILE * a.across


cdef inline inlined_void _multiply_matrices(
    Matrix out, Factors a, Matrix b, Job job, const double* gates
) noexcept nogil:
    """Each row of `out` sums the rows of `b`, times its own factors."""
    cdef Py_ssize_t left = 0
    while TILE_VECTORS == 4 and left + 4 * LANES_F64 <= b.width:
        _multiply_strip(<Four*>NULL, out, left, a, b, job, gates)
        left += 4 * LANES_F64
    while left + 2 * LANES_F64 <= b.width:
        _multiply_strip(<Two*>NULL, out, left, a, b, job, gates)
        left += 2 * LANES_F64
    if left < b.width:
        _multiply_strip(<One*>NULL, out, left, a, b, job, gates)


cdef inline inlined_void apply(
    Matrix out, Matrix layer_input, Matrix layer, Job job
) noexcept nogil:
    _multiply_matrices(
        out, Factors(layer_input.data, layer_input.width, 1, layer.rows - 1), layer, job, out.data
    )


cdef inline inlined_void apply_gated(
    Matrix out, Matrix layer_input, Matrix layer, const double* gates
) noexcept nogil:
    _multiply_matrices(
        out, Factors(layer_input.data, layer_input.width, 1, layer.rows - 1), layer, GATE, gates
    )


cdef inline inlined_void gather(
    Matrix gradient, Matrix layer_input, Matrix slopes, bint biased
) noexcept nogil:
    """Add given.T @ slopes to a layer's gradient, in chunks that stay in the L1 cache."""
    cdef Py_ssize_t at, k, r
    cdef Matrix chunk, weights = rows(gradient, 0, gradient.rows - 1)
    cdef double* bias = row(gradient, weights.rows)
    cdef vector_f64 sums
    for at from 0 <= at < slopes.rows by CHUNK:
        chunk = rows(slopes, at, min(<Py_ssize_t>CHUNK, slopes.rows - at))
        _multiply_matrices(
            weights, Factors(row(layer_input, at), 1, layer_input.width, chunk.rows), chunk, ADD,
            bias,
        )
        for k from 0 <= k < biased * chunk.width by LANES_F64:
            sums = load_f64(bias + k)
            for r from 0 <= r < chunk.rows by 2:
                sums += load_f64(row(chunk, r) + k) + load_f64(row(chunk, r + 1) + k)
            store_f64(bias + k, sums)
