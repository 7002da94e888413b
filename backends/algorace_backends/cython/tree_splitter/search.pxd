# Searching a level's nodes for their best splits: in flags, in bins and in sorted columns.

from libc.math cimport INFINITY, nextafter
from libc.stdint cimport UINT32_MAX, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from algorace_backends.cython.tree_splitter.sweeps cimport (
    Node, Split, add_class_purity, compute_score, search_entries, search_histogram,
)

cdef enum:
    GROUP = 4
    BINS = 256
    CELLS_PER_ROW = 4  # a histogram is faster up to this many counters for each row
    FEW_ROWS = 16

cdef struct Span:
    int64_t start, stop

cdef struct Best:
    double score, feature, low, high, missing_left, unsplit

cdef struct Rows:
    const void* values
    int64_t count, width, itemsize

cdef struct Level:
    Node node
    Rows rows
    int64_t length, part, parts
    const Span* spans
    const int64_t* counts
    int64_t* purities
    Best* found
    double* scores  # NULL unless every feature's score is requested
    uint32_t* tags
    uint8_t* sides
    uint32_t* counters  # scratch, as is the next
    uint64_t* buffer

cdef struct Bins:
    int64_t count, stride
    const int64_t* features
    const int64_t* sizes
    const uint8_t* codes
    const double* bottoms
    const double* tops


cdef inline const void* address(Rows rows, int64_t row, int64_t feature) noexcept nogil:
    return <const char*>rows.values + (row * rows.width + feature) * rows.itemsize


cdef inline double get_value(Rows rows, int64_t row, int64_t feature) noexcept nogil:
    cdef const void* value = address(rows, row, feature)
    return (<const float*>value)[0] if rows.itemsize == 4 else (<const double*>value)[0]


cdef inline bint _is_in_partition(
    const Level* level, int64_t column, int64_t columns, int64_t start, int64_t stop
) noexcept nogil:
    """With the columns laid end to end, whether the middle of this span is in this part."""
    cdef int64_t total = columns * level.rows.count
    cdef int64_t middle = (column * level.rows.count + (start + stop) // 2) * level.parts
    return level.part * total <= middle < (level.part + 1) * total


cdef inline bint _select_node(Level* level, int64_t position) noexcept nogil:
    """Make this the current node, and return whether it may split."""
    level.node.size = level.spans[position].stop - level.spans[position].start
    level.node.counts = level.counts + position * level.node.classes
    level.node.purity = level.purities[position]
    return level.found[position].score < INFINITY


cdef inline double _get_min_score(
    const Level* level, const Best* best, int64_t feature
) noexcept nogil:
    if level.scores:
        return -INFINITY
    return nextafter(best.score, -INFINITY) if feature < best.feature else best.score


cdef inline void _update_best(
    const Level* level, Best* best, double score, int64_t feature, double low, double high,
    bint missing_left,
) noexcept nogil:
    if level.scores:
        level.scores[feature] = score
    if score > best.score or (score == best.score and feature < best.feature):
        best.score, best.feature, best.missing_left = score, feature, missing_left
        best.low, best.high = low, high


cdef inline void search_flags(
    Level* level, const int64_t* features, int64_t count, const uint8_t* ones, int64_t first,
    int64_t width,
) noexcept nogil:
    cdef Node* node = &level.node
    cdef uint32_t* totals = level.counters
    cdef uint32_t* sums = totals + width
    cdef uint32_t* segment
    cdef const uint8_t* row
    cdef int64_t mask = (<int64_t>1 << node.bits) - 1, position, i, j, c, moved, left, right
    cdef Span span
    for position in range(level.length):
        span = level.spans[position]
        if not (
            _select_node(level, position) and _is_in_partition(level, 0, 1, span.start, span.stop)
        ):
            continue
        memset(totals, 0, (1 + node.classes) * width * sizeof(uint32_t))
        for i in range(span.start, span.stop):
            row = ones + (level.tags[i] >> node.bits) * width
            segment = sums + (level.tags[i] & mask) * width
            for j in range(width):
                segment[j] += row[j]
        for c in range(node.classes):
            for j in range(width):
                totals[j] += sums[c * width + j]
        for i in range(count):
            j = features[i] - first
            if totals[j] < node.min_samples_leaf or node.size - totals[j] < node.min_samples_leaf:
                continue
            moved, left, right = node.size - totals[j], 0, 0
            for c in range(node.classes):
                left = add_class_purity(node, left, node.counts[c] - sums[c * width + j])
                right = add_class_purity(node, right, sums[c * width + j])
            _update_best(
                level, level.found + position,
                compute_score(node, node.criterion, left, right, moved), features[i], 0, 1,
                2 * moved >= node.size,
            )


cdef inline void _partition_entries(
    uint64_t* entries, int64_t size, const uint8_t* sides, int bits, uint64_t* buffer
) noexcept nogil:
    """Each entry is written to both sides and kept by one, as a branch is unpredictable."""
    cdef int64_t kept = 0, i
    cdef uint64_t entry
    for i in range(size):
        entry = entries[i]
        entries[kept] = entry
        buffer[i - kept] = entry
        kept += sides[<uint32_t>entry >> bits]
    memcpy(entries + kept, buffer, (size - kept) * sizeof(uint64_t))


cdef inline void search_sorted(
    Level* level, int64_t column, int64_t columns, int64_t feature, uint64_t* entries
) noexcept nogil:
    cdef int64_t siblings = min(2, level.length), pair, position, start, stop
    cdef int bits = level.node.bits
    cdef const uint64_t* segment
    cdef Split split
    for pair in range(level.length // siblings):
        start = level.spans[siblings * pair].start
        stop = level.spans[siblings * pair + siblings - 1].stop
        if not _is_in_partition(level, column, columns, start, stop):
            continue
        # Two siblings are partitioned just before they are searched, while they are in the cache.
        if (
            siblings == 2
            and min(level.found[2 * pair].score, level.found[2 * pair + 1].score) < INFINITY
        ):
            _partition_entries(entries + start, stop - start, level.sides, bits, level.buffer)
        for position in range(siblings * pair, siblings * pair + siblings):
            if not _select_node(level, position):
                continue
            segment = entries + level.spans[position].start
            split.score, split.low = _get_min_score(level, level.found + position, feature), -1
            search_entries(&level.node, segment, UINT32_MAX, &split)
            if split.low >= 0:
                _update_best(
                    level, level.found + position, split.score, feature,
                    get_value(level.rows, <uint32_t>segment[split.low] >> bits, feature) + 0.0,
                    get_value(level.rows, <uint32_t>segment[split.high] >> bits, feature) + 0.0,
                    split.missing_left,
                )


cdef inline void _count(
    const uint8_t* codes, const uint32_t* tags, int64_t size, int bits, int64_t cells,
    uint32_t* histograms,
) noexcept nogil:
    cdef uint32_t mask = (<uint64_t>1 << bits) - 1
    cdef const uint8_t* row
    cdef uint32_t* segment
    cdef int64_t i, lane
    memset(histograms, 0, GROUP * cells * sizeof(uint32_t))
    for i in range(size):
        row, segment = codes + <int64_t>(tags[i] >> bits) * GROUP, histograms + (tags[i] & mask)
        for lane in range(GROUP):
            segment[lane * cells + (<int64_t>row[lane] << bits)] += 1


cdef inline void _order(
    const uint8_t* codes, const uint32_t* tags, int64_t size, int bits, int64_t bins,
    uint64_t* entries, uint64_t* buffer,
) noexcept nogil:
    """Make a small node's sorted entries, with bins for keys."""
    cdef uint32_t starts[BINS + 1]
    cdef uint32_t total = 0
    cdef int64_t i, j, rank
    for i in range(size):
        buffer[i] = <uint64_t>codes[<int64_t>(tags[i] >> bits) * GROUP] << 32 | tags[i]
    if size <= FEW_ROWS:
        for i in range(size):
            rank = 0
            for j in range(size):
                rank += buffer[j] < buffer[i]
            entries[rank] = buffer[i]
        return
    memset(starts, 0, (bins + 1) * sizeof(uint32_t))
    for i in range(size):
        starts[buffer[i] >> 32] += 1
    for i in range(bins + 1):
        starts[i], total = total, total + starts[i]
    for i in range(size):
        entries[starts[buffer[i] >> 32]] = buffer[i]
        starts[buffer[i] >> 32] += 1


cdef inline void search_binned(
    Level* level, const Bins* bins, int64_t group
) noexcept nogil:
    cdef const uint8_t* codes = bins.codes + group * level.rows.count * GROUP
    cdef int64_t first = group * GROUP, last = min(first + GROUP, bins.count)
    cdef int64_t groups = (bins.count + GROUP - 1) // GROUP, cells = 0, position, column, size
    cdef uint64_t* entries = level.buffer
    cdef const uint32_t* tags
    cdef Node* node = &level.node
    cdef bint counted
    cdef Span span
    cdef Split split
    for column in range(first, last):
        cells = max(cells, (bins.sizes[column] + 1) << node.bits)
    for position in range(level.length):
        span = level.spans[position]
        if not (
            _select_node(level, position)
            and _is_in_partition(level, group, groups, span.start, span.stop)
        ):
            continue
        tags, counted = level.tags + span.start, cells <= CELLS_PER_ROW * node.size
        if counted and node.bits == 1:
            _count(codes, tags, node.size, 1, cells, level.counters)
        elif counted:
            _count(codes, tags, node.size, node.bits, cells, level.counters)
        for column in range(first, last):
            size = bins.sizes[column]
            split.score, split.low = _get_min_score(
                level, level.found + position, bins.features[column]
            ), -1
            if size and counted:
                search_histogram(node, level.counters + (column - first) * cells, size, &split)
            elif size:
                _order(
                    codes + column - first, tags, node.size, node.bits, size, entries,
                    entries + node.size,
                )
                search_entries(node, entries, size, &split)
                if split.low >= 0:
                    split.low, split.high = entries[split.low] >> 32, entries[split.high] >> 32
            if split.low >= 0:
                _update_best(
                    level, level.found + position, split.score, bins.features[column],
                    bins.tops[column * bins.stride + split.low],
                    bins.bottoms[column * bins.stride + split.high], split.missing_left,
                )
