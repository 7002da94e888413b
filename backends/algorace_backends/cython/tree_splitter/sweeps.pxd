# Trying every threshold of one feature in one node. drivers/tree_splitter/kernels.py has the terms.

from libc.stdint cimport int64_t, uint32_t, uint64_t
from libc.string cimport memset

cdef enum:
    GINI, ENTROPY, ERROR

cdef struct Node:
    int criterion, bits
    int64_t min_samples_leaf, classes, size, purity
    const int64_t* terms
    const int64_t* counts
    int64_t* left  # zeros between sweeps

cdef struct Split:
    double score
    int64_t low, high  # positions among entries, or bins; low is -1 until the score improves
    bint missing_left


cdef inline int64_t add_class_purity(
    const Node* node, int64_t purity, int64_t count
) noexcept nogil:
    """A side's purity, with one more class's count taken in."""
    if node.criterion == GINI:
        return purity + count * count
    return purity + node.terms[count] if node.criterion == ENTROPY else max(purity, count)


cdef inline double compute_score(
    const Node* node, int criterion, int64_t left, int64_t right, int64_t moved
) noexcept nogil:
    if criterion == GINI:
        return <double>left / moved + <double>right / (node.size - moved)
    if criterion == ENTROPY:
        return left - node.terms[moved] + right - node.terms[node.size - moved]
    return left + right


cdef inline void _keep_best_split(
    Split* best, const Node* node, double score, int64_t low, int64_t high, int64_t moved,
    int64_t missing, int64_t carried,
) noexcept nogil:
    best.score, best.low, best.high = score, low, high
    best.missing_left = carried > 0 if missing else 2 * moved >= node.size


cdef inline double _compute_gain_bound(const Node* node, double score) noexcept nogil:
    """With two classes, Gini gains 2 d^2 / (n l r), where d is n times the left's excess of ones.

    So only a split with d^2 > gain_bound * l * r can beat `score`, and few features have one.
    """
    if node.criterion != GINI or node.classes != 2:
        return 0
    return (score - <double>node.purity / node.size - 1e-13 * node.size) * node.size / 2


cdef inline bint _entries_may_improve(
    const Node* node, const uint64_t* entries, double gain_bound
) noexcept nogil:
    cdef int64_t excess = 0, size = node.size, ones = node.counts[1], i
    for i in range(1, size):
        excess += <int64_t>(entries[i - 1] & 1) * size - ones
        if <double>excess * excess > gain_bound * (i * (size - i)):
            return True
    return False


cdef inline void _sweep_entries(
    Node node, int criterion, const uint64_t* entries, int64_t missing, int64_t carried, Split* best
) noexcept nogil:
    """The last `carried` entries, whose values are missing, start on the left."""
    cdef int64_t left = 0, right = node.purity, mask = (<int64_t>1 << node.bits) - 1
    cdef int64_t i, c, label, left_count, rest, moved
    cdef double score, top = best.score
    for i in range(-carried, node.size - max(missing, carried + node.min_samples_leaf)):
        label = entries[i if i >= 0 else i + node.size] & mask
        left_count = node.left[label]
        node.left[label] = left_count + 1
        rest, moved = node.counts[label] - left_count, i + carried + 1
        if criterion == GINI:
            left += 2 * left_count + 1
            right -= 2 * rest - 1
            # The same comparison without its divisions, and with a margin for rounding.
            if (
                <double>left * (node.size - moved) + <double>right * moved
                < top * (1 - 1e-13) * (moved * (node.size - moved))
            ):
                continue
        elif criterion == ENTROPY:
            left += node.terms[left_count + 1] - node.terms[left_count]
            right -= node.terms[rest] - node.terms[rest - 1]
        else:
            left = max(left, left_count + 1)
            if node.classes == 2:
                right = max(rest - 1, node.size - moved - rest + 1)
            elif rest == right:
                right = 0
                for c in range(node.classes):
                    right = max(right, node.counts[c] - node.left[c])
        score = compute_score(&node, criterion, left, right, moved)
        if (
            score > top and i >= 0 and moved >= node.min_samples_leaf
            and (entries[i] ^ entries[i + 1]) >> 32
        ):
            top = score
            _keep_best_split(best, &node, score, i, i + 1, moved, missing, carried)
    if node.classes < 8 * node.size:
        memset(node.left, 0, node.classes * sizeof(int64_t))
    else:
        for i in range(node.size):
            node.left[entries[i] & mask] = 0


cdef inline void search_entries(
    const Node* node, const uint64_t* entries, uint64_t missing_key, Split* best
) noexcept nogil:
    cdef int64_t missing = 0, side
    cdef double gain_bound = _compute_gain_bound(node, best.score)
    if entries[0] >> 32 == entries[node.size - 1] >> 32:
        return
    while entries[node.size - 1 - missing] >> 32 == missing_key:
        missing += 1
    if gain_bound > 0 and not missing and not _entries_may_improve(node, entries, gain_bound):
        return
    for side in range(1 + (missing > 0)):
        # A constant criterion gives each its own loop.
        if node.criterion == GINI:
            _sweep_entries(node[0], GINI, entries, missing, side * missing, best)
        else:
            _sweep_entries(node[0], node.criterion, entries, missing, side * missing, best)


cdef inline bint _bins_may_improve(
    const Node* node, const uint32_t* histogram, int64_t bins, double gain_bound
) noexcept nogil:
    cdef int64_t zeros = 0, ones = 0, b
    cdef double excess
    for b in range(bins - 1):
        zeros += histogram[2 * b]
        ones += histogram[2 * b + 1]
        excess = ones * node.counts[0] - zeros * node.counts[1]
        if excess * excess > gain_bound * ((zeros + ones) * (node.size - zeros - ones)):
            return True
    return False


cdef inline void _sweep_bins(
    Node node, const uint32_t* histogram, int64_t bins, int64_t missing, int64_t carried,
    Split* best,
) noexcept nogil:
    cdef int64_t left = 0, right = 0, moved = carried, low = -1, b, c, bin_count, left_count, rest
    cdef const uint32_t* segment = histogram + (bins << node.bits)
    cdef double score
    if carried:
        for c in range(node.classes):
            node.left[c] = segment[c]
    for b in range(bins + (carried == 0)):
        segment, bin_count = histogram + (b << node.bits), 0
        for c in range(node.classes):
            bin_count += segment[c]
        if not bin_count:
            continue
        if low >= 0 and node.min_samples_leaf <= moved <= node.size - node.min_samples_leaf:
            score = compute_score(&node, node.criterion, left, right, moved)
            if score > best.score:
                _keep_best_split(best, &node, score, low, b, moved, missing, carried)
        left, right, low, moved = 0, 0, b, moved + bin_count
        for c in range(node.classes):
            left_count = node.left[c] + segment[c]
            node.left[c], rest = left_count, node.counts[c] - left_count
            left = add_class_purity(&node, left, left_count)
            right = add_class_purity(&node, right, rest)
    memset(node.left, 0, node.classes * sizeof(int64_t))


cdef inline void search_histogram(
    const Node* node, const uint32_t* histogram, int64_t bins, Split* best
) noexcept nogil:
    cdef int64_t missing = 0, c, side
    cdef double gain_bound = _compute_gain_bound(node, best.score)
    for c in range(node.classes):
        missing += histogram[(bins << node.bits) + c]
    if gain_bound > 0 and not missing and not _bins_may_improve(node, histogram, bins, gain_bound):
        return
    for side in range(1 + (missing > 0)):
        _sweep_bins(node[0], histogram, bins, missing, side * missing, best)
