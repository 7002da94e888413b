"""Searching and linking the graph, by the distances between codes."""

cimport cython

from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memmove, memset

from algorace_backends.cython.ann_index.codes cimport Queries
from algorace_backends.cython.ann_index.nearest cimport (
    clear_results, finalize_results, insert_result,
)
from algorace_backends.cython.ann_index.space cimport (
    Vectors, compute_code_distances, compute_distance, compute_radius, compute_search_distances,
    expand_row, get_address, get_query_row, may_be_nearer, prefetch_code, refine_distances,
    view_vectors, widen_code,
)
from algorace_backends.cython.simd.compiler cimport prefetch

from algorace_backends.cython.ann_index.codes import make_space
from algorace_backends.drivers.ann_index.graph import PRUNING_ALPHA

cdef enum:
    SHORT_POOL = 48
    MAX_EXACT_FLOAT = 1 << 24

cdef double _pruning_alpha = PRUNING_ALPHA


# An entry is a distance's bits, a node, and a bit that says that the node has been visited. Floats
# that are not negative sort as their bits do.
cdef inline int64_t _make_entry(float code_distance, int64_t node) noexcept nogil:
    cdef int32_t bits
    memcpy(&bits, &code_distance, 4)
    return <int64_t>bits << 32 | node << 1


cdef inline int32_t _get_node(int64_t entry) noexcept nogil:
    return <int32_t>entry >> 1


cdef inline float _get_distance(int64_t entry) noexcept nogil:
    cdef int32_t bits = entry >> 32
    cdef float code_distance
    memcpy(&code_distance, &bits, 4)
    return code_distance


cdef inline Py_ssize_t _insert(int64_t* pool, Py_ssize_t size, int64_t entry) noexcept nogil:
    """Keep the pool in order, and return the entry's position."""
    cdef Py_ssize_t position = 0, span = size, half
    if size <= SHORT_POOL:
        position = size
        while position and pool[position - 1] > entry:
            pool[position] = pool[position - 1]
            position -= 1
    else:
        while span > 1:
            half = span >> 1
            position += half & -<Py_ssize_t>(pool[position + half - 1] < entry)
            span -= half
        position += pool[position] < entry
        memmove(pool + position + 1, pool + position, 8 * (size - position))
    pool[position] = entry
    return position


@cython.final
cdef class _GraphSearcher:
    """One thread's view of the graph, and its scratch space."""

    cdef Vectors points
    cdef int32_t* links
    cdef Py_ssize_t width
    cdef Py_ssize_t expanded  # The row of the source that is in `values`.
    cdef int64_t* pool
    cdef int64_t* entries
    cdef double* values
    cdef float* code_distances
    cdef int32_t* unvisited
    cdef uint8_t* widened
    cdef uint8_t* seen
    cdef uint8_t stamp
    cdef float alpha

    @staticmethod
    cdef _GraphSearcher from_graph(
        const Vectors* points, int32_t* links, Py_ssize_t width, Py_ssize_t effort,
        bint tracks_visits,
    ):
        cdef _GraphSearcher self = _GraphSearcher.__new__(_GraphSearcher)
        self.points, self.links, self.width, self.expanded = points[0], links, width, -1
        self.alpha = _pruning_alpha if points.l1 else _pruning_alpha * _pruning_alpha
        cdef Py_ssize_t row = width + 1, words = effort + 1 + 2 * row + points.dimensions
        self.pool = <int64_t*>PyMem_Calloc(
            8 * words + 2 * points.width + 64 + tracks_visits * points.count, 1
        )
        if self.pool == NULL:
            raise MemoryError
        self.entries = self.pool + effort + 1
        self.values = <double*>(self.entries + row)
        self.code_distances = <float*>(self.values + points.dimensions)
        self.unvisited = <int32_t*>(self.code_distances + row)
        self.widened = <uint8_t*>(<size_t>(self.unvisited + row) + 63 & ~<size_t>63)
        self.seen = self.widened + 2 * points.width
        return self

    def __dealloc__(self):
        PyMem_Free(self.pool)

    cdef inline void measure(
        self, const Vectors* source, Py_ssize_t row, const int32_t* nodes, Py_ssize_t count
    ) noexcept nogil:
        compute_code_distances(source, row, &self.points, nodes, count, self.code_distances)
        self.refine(source, row, nodes, count)

    cdef inline void refine(
        self, const Vectors* source, Py_ssize_t row, const int32_t* nodes, Py_ssize_t count
    ) noexcept nogil:
        """Replace `code_distances` with true distances where the quantization error is large."""
        cdef float error = source.errors[row], refine_threshold = source.noise_radius + 3 * error
        cdef Py_ssize_t i
        refine_threshold = refine_threshold if source.l1 else refine_threshold * refine_threshold
        # A step of 1 is the grid of bytes, which rounds none of them.
        for i in range(count if error or source.step != 1 else 0):
            if self.code_distances[i] < refine_threshold:
                if self.expanded != row:
                    expand_row(source, row, self.values)
                    self.expanded = row
                refine_distances(
                    &self.points, self.values, nodes, count, refine_threshold, self.code_distances
                )
                break

    cdef Py_ssize_t search_layer(
        self, const Vectors* source, Py_ssize_t row, Py_ssize_t layer, Py_ssize_t effort
    ) noexcept nogil:
        """Search one layer from the pool's first node, and return the pool's size."""
        cdef int64_t* pool = self.pool
        cdef int32_t* unvisited = self.unvisited
        cdef uint8_t* seen = self.seen
        cdef const int32_t* links = self.links + layer * self.width
        cdef const int32_t* neighbours
        cdef Py_ssize_t size = 1, cursor = 0, count, near, i, width = self.width
        cdef int32_t node
        cdef int64_t* entries = self.entries
        cdef int64_t kth_distance
        if self.stamp == 255:
            memset(seen, 0, self.points.count)
            self.stamp = 0
        self.stamp += 1
        cdef uint8_t stamp = self.stamp
        pool[0] &= ~1
        seen[_get_node(pool[0])] = stamp
        while cursor < size:
            neighbours = links + _get_node(pool[cursor]) * width
            pool[cursor] |= 1
            count = 0
            for i in range(width):
                node = neighbours[i]
                if node < 0:
                    break
                unvisited[count] = node
                count += seen[node] != stamp
                seen[node] = stamp
            compute_search_distances(
                source, row, self.widened, &self.points, unvisited, count, self.code_distances
            )
            self.refine(source, row, unvisited, count)
            # Filtered without a branch, which would be unpredictable.
            near, kth_distance = 0, pool[size - 1] if size == effort else INT64_MAX
            for i in range(count):
                entries[near] = _make_entry(self.code_distances[i], unvisited[i])
                near += entries[near] < kth_distance
            for i in range(near):
                prefetch(links + _get_node(entries[i]) * width)
                prefetch(links + _get_node(entries[i]) * width + 16)
                cursor = min(cursor, _insert(pool, size, entries[i]))
                size = min(size + 1, effort)
            while cursor < size and pool[cursor] & 1:
                cursor += 1
        return size

    cdef Py_ssize_t search_layers(
        self, const Vectors* source, Py_ssize_t row, const int64_t* layers, Py_ssize_t effort
    ) noexcept nogil:
        widen_code(source, row, self.widened)
        self.unvisited[0] = 0
        self.measure(source, row, self.unvisited, 1)
        self.pool[0] = _make_entry(self.code_distances[0], 0)
        while layers[0]:
            self.search_layer(source, row, layers[0], 1)
            layers += 1
        return self.search_layer(source, row, 0, effort)

    cdef bint is_occluded(
        self, const int32_t* chosen, Py_ssize_t count, int32_t node, float direct
    ) noexcept nogil:
        """Four at a time, which takes little longer than one."""
        cdef Py_ssize_t first, chunk, i
        cdef bint found = False
        for first in range(0, count, 4):
            chunk = min(4, count - first)
            self.measure(&self.points, node, chosen + first, chunk)
            for i in range(chunk):
                found |= self.alpha * self.code_distances[i] <= direct
            if found:
                break
        return found

    cdef void select_neighbors(
        self, Py_ssize_t owner, Py_ssize_t size, Py_ssize_t max_size
    ) noexcept nogil:
        """Link to the pool's nodes, nearest first, but for those that a chosen one leads to."""
        cdef int32_t* chosen = self.links + owner * self.width
        cdef Py_ssize_t count = 0, i
        cdef int32_t node
        cdef float direct
        for i in range(size):
            node, direct = _get_node(self.pool[i]), _get_distance(self.pool[i])
            if not self.is_occluded(chosen, count, node, direct):
                chosen[count] = node
                count += 1
                if count == max_size:
                    break
        for i in range(count, self.width):
            chosen[i] = -1

    cdef void add_link(self, Py_ssize_t owner, int32_t new_node) noexcept nogil:
        cdef int32_t* row = self.links + owner * self.width
        cdef Py_ssize_t width = self.width, i
        for i in range(width):
            if row[i] < 0:
                row[i] = new_node
                return
        for i in range(width + 1):
            self.unvisited[i] = row[i] if i < width else new_node
            prefetch_code(&self.points, self.unvisited[i])
        self.measure(&self.points, owner, self.unvisited, width + 1)
        for i in range(width + 1):
            _insert(self.pool, i, _make_entry(self.code_distances[i], self.unvisited[i]))
        self.select_neighbors(owner, width + 1, width)


cdef _GraphSearcher _create_linker(points, links, Py_ssize_t effort, bint tracks_visits):
    cdef Vectors vectors = view_vectors(points)
    return _GraphSearcher.from_graph(
        &vectors, <int32_t*>get_address(links), links.shape[1], effort, tracks_visits
    )


def link_new_nodes(
    points, links, const int64_t[::1] layers, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t effort
):
    cdef _GraphSearcher state = _create_linker(points, links, effort, True)
    cdef Py_ssize_t node, size
    with nogil:
        for node in range(start, stop):
            size = state.search_layers(&state.points, node, &layers[0], effort)
            state.select_neighbors(node, size, state.width // 2)


def add_reverse_links(
    points, links, Py_ssize_t start, Py_ssize_t stop, int partition, int partition_count
):
    cdef _GraphSearcher state = _create_linker(points, links, links.shape[1], False)
    cdef Py_ssize_t node, i
    cdef int32_t owner
    with nogil:
        for node in range(start, stop):
            for i in range(state.width // 2):
                owner = state.links[node * state.width + i]
                if owner >= 0 and owner % partition_count == partition:
                    state.add_link(owner, node)


@cython.final
cdef class _Searcher:
    cdef object owners
    cdef Vectors points
    cdef int32_t* links
    cdef const int64_t* layers
    cdef const int32_t* copies
    cdef Py_ssize_t width

    def __init__(self, points, links, layers, copies):
        self.owners, self.points = (points, links, layers, copies), view_vectors(points)
        self.links, self.width = <int32_t*>get_address(links), links.shape[1]
        self.layers, self.copies = <int64_t*>get_address(layers), <int32_t*>get_address(copies)

    def __reduce__(self):
        return _Searcher, self.owners

    cdef void rank(
        self, const Vectors* query_vectors, Py_ssize_t query, const int64_t* pool, Py_ssize_t size,
        int64_t* ids, double* out, Py_ssize_t k,
    ) noexcept nogil:
        cdef float radius = INFINITY
        cdef Py_ssize_t i, row
        cdef int64_t entry
        cdef double distance
        cdef bint is_on_grid = self.points.step == 1 and not query_vectors.errors[query]
        clear_results(ids, out, k)
        for i in range(size if size >= k else self.points.count):
            entry = pool[i] if size >= k else _make_entry(0, i)
            row = _get_node(entry)
            if not may_be_nearer(&self.points, row, _get_distance(entry), radius):
                continue
            distance = _get_distance(entry)
            # Between bytes, the code distance is the true one.
            if is_on_grid and not self.points.errors[row] and 0 < distance < MAX_EXACT_FLOAT:
                distance = distance if self.points.l1 else sqrt(distance)
            else:
                distance = compute_distance(&self.points, row, get_query_row(query_vectors, query))
            while distance < out[0]:
                insert_result(ids, out, k, self.copies[2 * row], distance)
                row = self.copies[2 * row + 1]
                if not row:
                    break
            radius = compute_radius(query_vectors, query, out[0])
        finalize_results(ids, out, k, self.points.unit)

    def search(self, queries, ids, distances, Py_ssize_t effort):
        cdef _GraphSearcher state = _GraphSearcher.from_graph(
            &self.points, self.links, self.width, effort, True
        )
        cdef Queries query_vectors = Queries.from_points(&self.points, queries)
        cdef int64_t* nearest = <int64_t*>get_address(ids)
        cdef double* out = <double*>get_address(distances)
        cdef Py_ssize_t query, size, k = ids.shape[1]
        cdef bint is_valid
        with nogil:
            is_valid = query_vectors.encode()
            for query in range(query_vectors.vectors.count if is_valid else 0):
                size = state.search_layers(&query_vectors.vectors, query, self.layers, effort)
                self.rank(
                    &query_vectors.vectors, query, state.pool, size, nearest + query * k,
                    out + query * k, k,
                )
        return is_valid


def make_search(space, links, layers, copies):
    return _Searcher(space.points, links, layers, copies).search
