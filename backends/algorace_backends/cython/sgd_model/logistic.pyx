"""Logistic regression by SGD. Each step waits for the last, so its chain of sums is kept short."""

from cython cimport floating
from libc.math cimport exp, fabs
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from algorace_backends.cython.simd.compiler cimport inlined_void, noinline_void, unlikely
from algorace_backends.cython.sgd_model.products cimport (
    CACHED_WEIGHTS, SHORT_ROW, add_row, dot, dot_four_rows, index, prefetch_row,
)

from algorace_backends.drivers.sgd_model import decay
from algorace_problems.sgd_model import protocols

cdef double MIN_SCALE = decay.MIN_SCALE, TIE = protocols.DECISION_THRESHOLD
cdef int64_t LOSS_EVERY = protocols.LOSS_INTERVAL

cdef struct Rule:
    double rate
    double decay
    double intercept_decay
    bint loss_by_label

cdef struct Model:
    double* stored
    int64_t size
    double* running
    int64_t* penalty_columns
    double* penalty_ratios
    int64_t penalty_count
    int64_t* stamps
    double* log_decays


cdef inline double _sigmoid(double margin) noexcept nogil:
    """Near zero, exp(margin / 16) is up / down, its [6/6] Padé approximant, to 13 digits or more.

    That has a shorter chain of operations than the library's exp.
    """
    cdef double square, fourth, even, odd, up, down
    cdef int _
    if unlikely(fabs(margin) > 16):
        return 1 / (1 + exp(-margin))
    square = margin * margin
    fourth = square * square
    even = 1 + square * (5.0 / 11264.0)
    even += fourth * (1.0 / 51904512.0 + square * (1.0 / 11161546260480.0))
    odd = margin * (1.0 / 32.0 + square * (1.0 / 270336.0) + fourth * (1.0 / 16609443840.0))
    up, down = even + odd, even - odd
    for _ in range(4):
        up, down = up * up, down * down
    return up / (up + down)


cdef inline void _apply_decay(
    Model model, const index* columns, int64_t start, int64_t stop, int64_t now
) noexcept nogil:
    cdef int64_t k, j
    for k in range(start, stop):
        j = columns[k] if columns else k - start
        if 0 <= j < model.size and model.stamps[j] < now:
            model.stored[j] *= exp((now - model.stamps[j]) * model.log_decays[j])
            model.stamps[j] = now


cdef inline double _shrink(Model* model, double scale) noexcept nogil:
    """Correct the weights that have their own penalty, and fold in a scale that is too small."""
    cdef int64_t k
    for k in range(model.penalty_count):
        model.stored[model.penalty_columns[k]] *= model.penalty_ratios[k]
    if not unlikely(scale < MIN_SCALE):
        return scale
    for k in range(model.size):
        model.stored[k] *= scale
    return 1


cdef inline inlined_void _run_steps(
    const index* starts, const index* columns, const floating* values, int64_t total, Model model,
    const uint8_t* labels, int64_t* left, Rule rule, double* losses, bint plain,
) noexcept nogil:
    """`left` counts the rows that have not had their step."""
    cdef double* running = model.running
    cdef double scale = running[0], intercept = running[1], loss = running[2]
    cdef double product, probability, error
    cdef int64_t i, start, stop, step = <int64_t>running[3]
    cdef int64_t next_report = LOSS_EVERY - step % LOSS_EVERY + step
    for i in range(left[0]):
        start = starts[i] if columns else i * model.size
        stop = starts[i + 1] if columns else start + model.size
        if plain:
            prefetch_row(columns, values, start)
        elif model.stamps:
            _apply_decay(model, columns, start, stop, step)
        product = dot(columns, values, start, stop, total, model.stored, model.size, plain)
        if unlikely(product - product != 0):
            return
        probability = _sigmoid(scale * product + intercept)
        step += 1
        if not plain and model.stamps:
            _apply_decay(model, columns, start, stop, step)
        else:
            scale = _shrink(&model, scale * rule.decay)
        error = labels[i] - probability
        intercept = rule.intercept_decay * intercept + rule.rate * error
        add_row(columns, values, start, stop, model.stored, rule.rate / scale * error)
        loss += <int>(probability > TIE) ^ labels[i] if rule.loss_by_label else error * error
        if unlikely(step == next_report):
            losses[0] = loss / step
            losses, next_report = losses + 1, next_report + LOSS_EVERY
    running[0], running[1], running[2], running[3], left[0] = scale, intercept, loss, step, 0


cdef noinline_void _train(
    const index* starts, const index* columns, const floating* values, int64_t total, Model model,
    const uint8_t* labels, int64_t* left, Rule rule, double* losses,
) noexcept nogil:
    """Short sparse rows are bound by their instructions, so a copy for them leaves some out."""
    if (
        columns and starts[left[0]] - starts[0] <= SHORT_ROW * left[0]
        and not model.stamps and not model.penalty_count and model.size <= CACHED_WEIGHTS
    ):
        model.penalty_count = 0  # As it is, but now the compiler knows.
        _run_steps(starts, columns, values, total, model, labels, left, rule, losses, True)
    else:
        _run_steps(starts, columns, values, total, model, labels, left, rule, losses, False)


cdef Model _view_model(arrays):
    cdef double[::1] stored, running, ratios, logs
    cdef int64_t[::1] penalty_indices, stamps
    stored, running, penalty_indices, ratios, stamps, logs = arrays
    cdef int64_t* stamped = &stamps[0] if stamps.shape[0] else NULL
    return Model(
        &stored[0], stored.shape[0], &running[0], &penalty_indices[0], &ratios[0],
        penalty_indices.shape[0], stamped, &logs[0],
    )


def train(
    const index[::1] starts, const index[::1] columns, const floating[::1] values, arrays,
    training_state,
):
    cdef const uint8_t[::1] labels = training_state[0]
    cdef Rule rule
    rule.rate, rule.decay, rule.intercept_decay, rule.loss_by_label = training_state[1]
    cdef double[::1] losses = training_state[2]
    cdef Model model = _view_model(arrays)
    cdef const index* column_indices = &columns[0] if starts.shape[0] else NULL
    cdef int64_t left = labels.shape[0]
    with nogil:
        _train(
            &starts[0], column_indices, &values[0], columns.shape[0], model, &labels[0], &left,
            rule, &losses[0],
        )
    return not left


cdef noinline_void _score(
    const index* starts, const index* columns, const floating* values, int64_t total,
    const double* weights, int64_t size, double* out, int64_t count, int64_t* invalid_count,
) noexcept nogil:
    cdef int64_t i, start, stop, quarter = 0 if columns else count // 4
    for i in range(quarter):
        dot_four_rows(values + i * size, quarter, weights, size, out + i)
    for i in range(4 * quarter, count):
        start = starts[i] if columns else i * size
        stop = starts[i + 1] if columns else start + size
        out[i] = dot(columns, values, start, stop, total, weights, size, False)
    for i in range(count):
        invalid_count[0] += out[i] - out[i] != 0


def score(
    const index[::1] starts, const index[::1] columns, const floating[::1] values,
    const double[::1] weights, double[::1] out,
):
    cdef const index* column_indices = &columns[0] if starts.shape[0] else NULL
    cdef int64_t invalid_count = 0
    with nogil:
        _score(
            &starts[0], column_indices, &values[0], columns.shape[0], &weights[0], weights.shape[0],
            &out[0], out.shape[0], &invalid_count,
        )
    return not invalid_count


cdef inline uint64_t _mix(uint64_t key) noexcept nogil:
    key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9ULL
    key = (key ^ key >> 27) * 0x94D049BB133111EBULL
    return key ^ key >> 31


cdef noinline_void _hash_entries(
    const index* columns, const floating* values, int64_t count, uint64_t salt, int32_t unhashed,
    uint64_t buckets, int32_t unhashed_factor, index* new_columns, floating* new_values,
) noexcept nogil:
    cdef int64_t k
    cdef uint64_t key
    cdef int32_t bucket, sign, column, plain
    for k in range(count):
        column = <int32_t>columns[k]
        key = _mix(column + salt)
        bucket = unhashed + <int32_t>((key >> 32) * buckets >> 32)
        sign = 1 - 2 * <int32_t>(key & 1)
        plain = -(column < unhashed)
        new_columns[k] = column & plain | bucket & ~plain
        new_values[k] = values[k] * (unhashed_factor & plain | sign & ~plain)


def hash_rows(
    const index[::1] starts, const index[::1] columns, const floating[::1] values, hashing, out
):
    cdef const uint64_t[::1] user_salts = hashing.user_salts
    cdef uint64_t salt = hashing.salt, buckets = hashing.buckets
    cdef int32_t unhashed = hashing.unhashed
    cdef index[::1] new_starts = out.starts, new_columns = out.columns
    cdef floating[::1] new_values = out.values
    cdef int64_t i, copy, count, filled = 0, total = columns.shape[0]
    cdef int64_t capacity = new_columns.shape[0]
    with nogil:
        new_starts[0] = 0
        for i in range(user_salts.shape[0]):
            count = starts[i + 1] - starts[i]
            # The user's copy keeps the unhashed columns as zeros, so that its loop has no branch.
            for copy in range(2 if user_salts[i] else 1):
                # Whole vectors run on into the next row, which then overwrites them.
                _hash_entries(
                    &columns[starts[i]], &values[starts[i]],
                    min((count + 15) & -16, total - starts[i], capacity - filled),
                    user_salts[i] if copy else salt, unhashed, buckets, 1 - copy,
                    &new_columns[filled], &new_values[filled],
                )
                filled += count
            new_starts[i + 1] = filled
