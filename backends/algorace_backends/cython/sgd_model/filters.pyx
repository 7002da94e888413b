"""Backpropagation through time, as products in register tiles. `tiles.py` has the layout."""

from functools import partial

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt

from algorace_backends.cython.simd.compiler cimport (
    inlined_double, inlined_void, noinline_void, prefetch,
)
from algorace_backends.cython.simd.floats cimport load_f64, reduce_add_f64, splat_f64, store_f64
from algorace_backends.cython.simd.target cimport LANES_F64, vector_f64
from algorace_backends.cython.sgd_model.tiles cimport (
    ADD, Matrix, RECTIFY, SET, TILE, apply, apply_gated, gather, row, rows,
)

from algorace_backends.drivers.sgd_model.tiles import TiledUnroller

cdef enum:
    GROUP = 2 * TILE

cdef struct Layers:
    Matrix first
    Matrix second
    Matrix readout

cdef struct Tape:
    Matrix inputs
    Matrix units
    Matrix errors
    Matrix state_slopes
    Matrix unit_slopes

cdef struct Batch:
    const double* observations
    const double* targets
    double* predictions
    Py_ssize_t count
    Py_ssize_t steps
    Py_ssize_t inputs
    Py_ssize_t outputs

cdef struct Group:
    # It starts at trajectory `first`, and has `height` rows on the tape at each of its steps.
    Py_ssize_t first
    Py_ssize_t height
    Py_ssize_t steps


cdef inline inlined_void _copy(Matrix out, Matrix source, Py_ssize_t count) noexcept nogil:
    """The first `count` columns of the rows that both have."""
    cdef Py_ssize_t r, k, height = min(out.rows, source.rows), vector_end = count & -LANES_F64
    for k from 0 <= k < vector_end by LANES_F64:
        for r in range(height):
            prefetch(row(source, r) + k + 2 * count)
            store_f64(row(out, r) + k, load_f64(row(source, r) + k))
    for k in range(vector_end, count):
        for r in range(height):
            row(out, r)[k] = row(source, r)[k]


cdef inline inlined_void _clear(Matrix matrix, Py_ssize_t first) noexcept nogil:
    cdef Py_ssize_t k
    for k from first * matrix.width <= k < matrix.rows * matrix.width by LANES_F64:
        store_f64(matrix.data + k, splat_f64(0))


cdef inline inlined_double _subtract(
    Matrix out, Matrix layer_output, Matrix targets, Py_ssize_t count
) noexcept nogil:
    """Return the sum of the errors' squares. A row without a target is its own, and has none."""
    cdef Py_ssize_t top, r, k, vector_end = count & -LANES_F64
    cdef const double* expected[TILE]
    cdef vector_f64 squares[TILE]
    cdef vector_f64 errors
    cdef double error, rest = 0
    for r in range(TILE):
        squares[r] = splat_f64(0)
    for top from 0 <= top < out.rows by TILE:
        for r in range(TILE):
            expected[r] = (
                row(targets, top + r) if top + r < targets.rows else row(layer_output, top + r)
            )
        for k from 0 <= k < vector_end by LANES_F64:
            for r in range(TILE):
                prefetch(expected[r] + k + 2 * count)
                errors = load_f64(row(layer_output, top + r) + k) - load_f64(expected[r] + k)
                store_f64(row(out, top + r) + k, errors)
                squares[r] += errors * errors
        for k in range(vector_end, count):
            for r in range(TILE):
                row(out, top + r)[k] = error = row(layer_output, top + r)[k] - expected[r][k]
                rest += error * error
    return rest + reduce_add_f64((squares[0] + squares[1]) + (squares[2] + squares[3]))


cdef inline Matrix _step(
    const double* trajectories, Py_ssize_t width, Batch batch, Group group, Py_ssize_t t
) noexcept nogil:
    """Step t of each of a group's trajectories."""
    cdef double* data = <double*>trajectories + (group.first * batch.steps + t) * width
    return Matrix(data, min(batch.count - group.first, group.height), batch.steps * width)


cdef inline Matrix _last_columns(Matrix matrix, Py_ssize_t count) noexcept nogil:
    return Matrix(matrix.data + matrix.width - count, matrix.rows, matrix.width)


cdef noinline_void _forward(
    Layers layers, Tape tape, Batch batch, Group group, double* loss
) noexcept nogil:
    """Write a group's predictions, or else its errors, and add the sum of their squares."""
    cdef Py_ssize_t t, at, to = 0, height = group.height
    cdef Matrix inputs = _last_columns(tape.inputs, batch.inputs + tape.state_slopes.width)
    cdef Matrix states = _last_columns(tape.inputs, tape.state_slopes.width)
    cdef Matrix layer_input, layer_output
    cdef Matrix errors = tape.errors if tape.errors.width else tape.state_slopes
    _clear(rows(tape.inputs, 0, height), 0)
    for t in range(group.steps):
        at = to
        to = at + height if batch.targets else height - at
        layer_input = _step(batch.observations, batch.inputs, batch, group, t)
        _copy(rows(inputs, at, height), layer_input, batch.inputs)
        # A group's padding rows start each step from zero, so that they cannot overflow.
        _clear(rows(tape.inputs, at, height), layer_input.rows)
        layer_input, layer_output = rows(inputs, at, height), rows(states, to, height)
        if tape.units.width:
            apply(rows(tape.units, at, height), layer_input, layers.first, RECTIFY)
            apply(layer_output, rows(tape.units, at, height), layers.second, SET)
        else:
            apply(layer_output, layer_input, layers.first, SET)
        if tape.errors.width:
            layer_input, layer_output = layer_output, rows(tape.errors, at, height)
            apply(layer_output, layer_input, layers.readout, SET)
        if batch.targets:
            layer_input = _step(batch.targets, batch.outputs, batch, group, t + 1)
            loss[0] += _subtract(rows(errors, at, height), layer_output, layer_input, batch.outputs)
        else:
            _copy(
                _step(batch.predictions, batch.outputs, batch, group, t), layer_output,
                batch.outputs,
            )


cdef noinline_void _backward(Layers transposes, Tape tape, Group group) noexcept nogil:
    """Turn a group's errors into slopes."""
    cdef Py_ssize_t t, at, height = group.height
    cdef Matrix slopes, inner = tape.unit_slopes if tape.units.width else tape.state_slopes
    for t in range(group.steps - 1, -1, -1):
        at = t * height
        slopes = rows(tape.state_slopes, at, height)
        if tape.errors.width:
            apply(slopes, rows(tape.errors, at, height), transposes.readout, SET)
        if t + 1 < group.steps:
            apply(slopes, rows(inner, at + height, height), transposes.first, ADD)
        if tape.units.width:
            apply_gated(rows(inner, at, height), slopes, transposes.second, row(tape.units, at))


cdef noinline_void _add_gradient(
    Layers gradients, Tape tape, Batch batch, Group group
) noexcept nogil:
    cdef Py_ssize_t count = group.steps * group.height, width = tape.state_slopes.width
    cdef bint hidden = tape.units.width > 0
    cdef Matrix layer_input = _last_columns(tape.inputs, batch.inputs + width)
    cdef Matrix inner = tape.unit_slopes if hidden else tape.state_slopes
    gather(gradients.first, layer_input, rows(inner, 0, count), hidden)
    if hidden:
        gather(gradients.second, tape.units, rows(tape.state_slopes, 0, count), True)
    if tape.errors.width:
        layer_input = rows(_last_columns(tape.inputs, width), group.height, count)
        gather(gradients.readout, layer_input, rows(tape.errors, 0, count), hidden)


cdef Matrix _view_matrix(array) except *:
    """Of a float64 array that outlives the call. A typed view takes several times as long."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS)
    cdef Matrix matrix = Matrix(<double*>view.buf, view.shape[0], 1)
    if view.ndim > 1:
        matrix.width = view.shape[1]
    PyBuffer_Release(&view)
    return matrix


cdef Layers _view_layers(arrays):
    return Layers(_view_matrix(arrays[0]), _view_matrix(arrays[1]), _view_matrix(arrays[2]))


def unroll(
    matrices, record, const double[:, :, ::1] observations,
    const double[:, :, ::1] targets, double[:, :, ::1] predictions,
):
    cdef Layers layers = _view_layers(matrices[0]), transposes = _view_layers(matrices[1])
    cdef Layers gradients = _view_layers(matrices[2])
    cdef Tape tape = Tape(
        _view_matrix(record[0]), _view_matrix(record[1]), _view_matrix(record[2]),
        _view_matrix(record[3]), _view_matrix(record[4]),
    )
    cdef bint training = targets.shape[0] > 0
    cdef Batch batch
    batch.observations, batch.predictions = &observations[0, 0, 0], &predictions[0, 0, 0]
    batch.targets = &targets[0, 0, 0] if training else NULL
    batch.count, batch.steps = observations.shape[0], observations.shape[1]
    batch.inputs = observations.shape[2]
    batch.outputs = targets.shape[2] if training else predictions.shape[2]
    cdef Group group = Group(0, 0, batch.steps - training)
    cdef double loss = 0
    with nogil:
        while group.first < batch.count:
            group.height = min((batch.count - group.first + TILE - 1) & -TILE, <int>GROUP)
            _forward(layers, tape, batch, group, &loss)
            if training:
                _backward(transposes, tape, group)
                _add_gradient(gradients, tape, batch, group)
            group.first += GROUP
    return loss


make_unroller = partial(TiledUnroller, unroll)


cdef noinline_void _sum_of_squares(
    const double* values, Py_ssize_t count, double* out
) noexcept nogil:
    cdef vector_f64 squares[TILE]
    cdef vector_f64 vector
    cdef Py_ssize_t k, v, vector_end = count & -TILE * LANES_F64
    for k in range(TILE):
        squares[k] = splat_f64(0)
    for k from 0 <= k < vector_end by TILE * LANES_F64:
        for v in range(TILE):
            vector = load_f64(values + k + v * LANES_F64)
            squares[v] += vector * vector
    out[0] = reduce_add_f64(squares[0] + squares[1] + squares[2] + squares[3])
    for k in range(vector_end, count):
        out[0] += values[k] * values[k]


def sum_of_squares(values):
    cdef Matrix flat = _view_matrix(values)
    cdef double total = 0
    _sum_of_squares(flat.data, flat.rows, &total)
    return total


cdef noinline_void _adam_move(
    double* weights, const double* gradient, double* mean, double* square, Py_ssize_t count,
    double mean_decay, double square_decay, double floor, double size,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(count):
        mean[k] = mean_decay * mean[k] + gradient[k]
        square[k] = square_decay * square[k] + gradient[k] * gradient[k]
    for k in range(count):
        weights[k] -= mean[k] / (sqrt(square[k]) + floor) * size


def adam_move(weights, gradient, mean, square, factors):
    cdef Matrix flat = _view_matrix(weights)
    _adam_move(
        flat.data, _view_matrix(gradient).data, _view_matrix(mean).data, _view_matrix(square).data,
        flat.rows, factors[0], factors[1], factors[2], factors[3],
    )
