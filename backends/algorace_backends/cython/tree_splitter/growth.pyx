"""Growing a tree: each level is searched, and then its rows go to their sides."""

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from algorace_backends.cython.tree_splitter.search cimport (
    Best, Bins, GROUP, Level, Rows, Span, address, get_value, search_binned, search_flags,
    search_sorted,
)
from algorace_backends.cython.tree_splitter.sweeps cimport ENTROPY, GINI, Node, add_class_purity
from algorace_backends.cython.simd.compiler cimport prefetch

import numpy as np

from algorace_backends.drivers.tree_splitter.kernels import allocate_scratch

cdef enum:
    PREFETCH_DISTANCE = 32


cdef class _Work:
    """Pointers into the caller's arrays, which outlive it."""

    cdef Level level
    cdef Bins bins
    cdef double min_gain, rounding
    cdef int64_t first_flag
    cdef const int64_t[::1] flag_features, sorted_features
    cdef const uint8_t[:, ::1] ones
    cdef uint64_t[:, ::1] entries
    cdef int64_t[:, ::1] spans, counts
    cdef double[:, ::1] splits
    cdef object scratch

    def __init__(self, work):
        cdef const int64_t[::1] terms, features, sizes
        cdef const uint8_t[:, :, ::1] codes
        cdef const double[:, ::1] bottoms, tops
        cdef uint32_t[::1] tags, counters
        cdef uint8_t[::1] sides
        cdef double[::1] scores
        cdef int64_t[::1] left, purities, buffer
        cdef Level* level = &self.level
        rule, (rows, flags, bins, ordered), tree = work
        cdef const uint8_t[:, ::1] values = rows.view(np.uint8)
        level.node.criterion, level.node.min_samples_leaf, level.node.bits, terms = rule[:4]
        self.min_gain, self.rounding = rule[4:]
        self.flag_features, self.ones, self.first_flag = flags
        features, codes, sizes, bottoms, tops = bins
        self.sorted_features, self.entries = ordered
        tags, sides, scores, self.spans, self.counts, self.splits = tree
        left, purities, counters, buffer = self.scratch = allocate_scratch(work)

        level.rows = Rows(&values[0, 0], rows.shape[0], rows.shape[1], rows.itemsize)
        level.node.classes, level.node.terms, level.node.left = len(left), &terms[0], &left[0]
        level.tags, level.sides, level.purities = &tags[0], &sides[0], &purities[0]
        level.scores = &scores[0] if len(scores) else NULL
        level.counters, level.buffer = &counters[0], <uint64_t*>&buffer[0]
        level.part, level.parts = 0, 1
        self.bins = Bins(
            len(sizes), tops.shape[1], &features[0], &sizes[0], &codes[0, 0, 0], &bottoms[0, 0],
            &tops[0, 0],
        )

    cdef void initialize_node(self, int64_t position) noexcept nogil:
        """Compute a node's purity, and the score that its splits must beat."""
        cdef const Node* node = &self.level.node
        cdef const int64_t* counts = self.level.counts + position * node.classes
        cdef int64_t size = self.level.spans[position].stop - self.level.spans[position].start
        cdef int64_t purity = 0, max_count = 0, c
        cdef Best* best = self.level.found + position
        for c in range(node.classes):
            purity, max_count = add_class_purity(node, purity, counts[c]), max(max_count, counts[c])
        self.level.purities[position], best.feature = purity, -1
        if node.criterion == GINI:
            best.unsplit = <double>purity / size
        else:
            best.unsplit = purity - (node.terms[size] if node.criterion == ENTROPY else 0)
        best.score = best.unsplit + (self.min_gain - self.rounding * size)
        if max_count == size or size < 2 * node.min_samples_leaf:
            best.score = INFINITY

    cdef void search(self, int64_t first, int64_t last, double* found) noexcept nogil:
        cdef Level* level = &self.level
        cdef int64_t at, count = self.sorted_features.shape[0]
        level.length, level.found = last - first, <Best*>found
        level.spans, level.counts = <Span*>&self.spans[first, 0], &self.counts[first, 0]
        for at in range(level.length):
            self.initialize_node(at)
        if self.flag_features.shape[0]:
            search_flags(
                level, &self.flag_features[0], self.flag_features.shape[0], &self.ones[0, 0],
                self.first_flag, self.ones.shape[1],
            )
        for at in range((self.bins.count + GROUP - 1) // GROUP):
            search_binned(level, &self.bins, at)
        for at in range(count):
            search_sorted(level, at, count, self.sorted_features[at], &self.entries[at, 0])

    cdef int64_t partition_tags(
        self, const Best* split, uint32_t* tags, int64_t size
    ) noexcept nogil:
        """Returns how many go left."""
        cdef Rows rows = self.level.rows
        cdef uint32_t* buffer = <uint32_t*>self.level.buffer
        cdef uint8_t* sides = self.level.sides
        cdef int64_t feature = <int64_t>split.feature, kept = 0, i
        cdef int bits = self.level.node.bits
        cdef bint missing_left = split.missing_left > 0, left
        cdef double low = split.low, value
        cdef uint32_t tag
        for i in range(size):
            prefetch(address(rows, tags[min(i + PREFETCH_DISTANCE, size - 1)] >> bits, feature))
            tag = tags[i]
            value = get_value(rows, tag >> bits, feature)
            left = (value <= low) | ((value != value) & missing_left)
            sides[tag >> bits] = left
            tags[kept] = tag
            buffer[i - kept] = tag
            kept += left
        memcpy(tags + kept, buffer, (size - kept) * sizeof(uint32_t))
        return kept

    cdef int64_t branch(self, int64_t first, int64_t last, int64_t child) noexcept nogil:
        cdef int64_t classes = self.level.node.classes, node, start, stop, middle, i
        cdef uint32_t mask = (<uint64_t>1 << self.level.node.bits) - 1
        cdef uint32_t* tags = self.level.tags
        cdef int64_t* lefts
        for node in range(first, last):
            if self.splits[node, 1] < 0:
                continue
            start, stop, lefts = self.spans[node, 0], self.spans[node, 1], &self.counts[child, 0]
            middle = start + self.partition_tags(
                <Best*>&self.splits[node, 0], tags + start, stop - start
            )
            memset(lefts, 0, classes * sizeof(int64_t))
            for i in range(start, middle):
                lefts[tags[i] & mask] += 1
            for i in range(classes):
                lefts[classes + i] = self.counts[node, i] - lefts[i]
            self.spans[child, 0], self.spans[child, 1] = start, middle
            self.spans[child + 1, 0], self.spans[child + 1, 1] = middle, stop
            self.splits[child, 1] = self.splits[child + 1, 1] = -1
            child += 2
        return child


def search(work, int64_t first, int64_t last, int64_t part, int64_t parts, double[:, ::1] found):
    cdef _Work builder = _Work(work)
    builder.level.part, builder.level.parts = part, parts
    with nogil:
        builder.search(first, last, &found[0, 0])


def branch(work, int64_t first, int64_t last, int64_t child):
    cdef _Work builder = _Work(work)
    with nogil:
        child = builder.branch(first, last, child)
    return child


def grow(work, int64_t first, int64_t last, int64_t levels):
    cdef _Work builder = _Work(work)
    with nogil:
        while levels and first < last and 3 * last - 2 * first <= builder.spans.shape[0]:
            builder.search(first, last, &builder.splits[first, 0])
            first, last, levels = last, builder.branch(first, last, last), levels - 1
    return first, last, levels
