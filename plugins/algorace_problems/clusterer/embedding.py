"""The spectral embedding of a graph, which is the input to k-means."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from algorace_problems.clusterer.validation import Floats, check_graph

MAX_DENSE_NODES = 300
MAX_KD_TREE_DIMENSIONS = 8
"""Up to this many dimensions, a k-d tree finds neighbours faster than linear search."""
LANCZOS_RESTARTS = 150
EIGENSOLVER_TOLERANCE = 1e-10
SHIFT = 1e-8


def make_undirected(adjacency: Any) -> Any:
    """Symmetrise by the larger weight of each pair's two directions, and drop self-loops."""
    from scipy import sparse

    check_graph(adjacency)
    directed = sparse.csr_array(adjacency, dtype=np.float64, copy=True)
    upper = sparse.triu(directed.maximum(directed.T), 1, format="csr")
    return sparse.csr_array(upper + upper.T)


def build_neighbour_graph(nearest: NDArray[Any]) -> Any:
    """Connect each point to the others in its row of `nearest`, which normally includes itself."""
    from scipy import sparse

    count, width = nearest.shape
    is_other = nearest != np.arange(count)[:, None]
    # Among many copies of one point, a point may be missing from its own row.
    is_other[is_other.all(axis=1), -1] = False
    csr_parts = np.ones(count * (width - 1)), nearest[is_other], np.arange(count + 1) * (width - 1)
    return make_undirected(sparse.csr_array(csr_parts, shape=(count, count)))


def label_components(graph: Any) -> NDArray[Any]:
    """Return each node's connected component, numbered in order of decreasing size."""
    from scipy.sparse.csgraph import connected_components

    labels = connected_components(graph, directed=False)[1]
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels]


def compute_laplacian(graph: Any) -> Any:
    """Return I - D^-1/2 A D^-1/2, with a row of zeros for an isolated node."""
    from scipy.sparse import csgraph

    return csgraph.laplacian(graph, normed=True).tocsr()


def _has_large_diameter(graph: Any) -> bool:
    """Return whether the diameter is at least that of a three-dimensional lattice of this size.

    Such a graph has small separators, which make Lanczos slow and factorisation cheap.
    """
    from scipy.sparse.csgraph import breadth_first_order

    order, parents = breadth_first_order(graph, int(np.diff(graph.indptr).argmax()))
    node, hops = order[-1], 0
    while node != order[0]:
        node, hops = parents[node], hops + 1
    return hops**3 > len(order)


def _compute_nonzero_eigenpairs(
    graph: Any, null: Floats, count: int, seed: int
) -> tuple[Floats, Floats]:
    """Return the `count` lowest eigenpairs that are orthogonal to the null space `null`."""
    from scipy import linalg, sparse
    from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, splu

    size, matrix = len(null), compute_laplacian(graph)
    if size <= max(MAX_DENSE_NODES, 5 * count):
        # The Laplacian's eigenvalues are at most 2, so this puts the null space last.
        return linalg.eigh(matrix.toarray() + 3 * null @ null.T, subset_by_index=(0, count - 1))

    def project_out_null(vector: Floats) -> Floats:
        return vector - null @ (vector @ null)

    def find_largest_eigenpairs(product: Any, **options: Any) -> tuple[Floats, Floats]:
        operator = LinearOperator(
            matrix.shape, lambda v: project_out_null(product(v)), dtype=np.float64
        )
        start = project_out_null(np.random.default_rng(seed).standard_normal(size))
        values, vectors = eigsh(
            operator, count, which="LA", v0=start, tol=EIGENSOLVER_TOLERANCE, **options
        )
        return values[::-1], vectors[:, ::-1]

    if not _has_large_diameter(graph):
        limits = {"ncv": min(size, max(32, 3 * count)), "maxiter": LANCZOS_RESTARTS}
        with suppress(ArpackNoConvergence):
            values, vectors = find_largest_eigenpairs(lambda v: 3 * v - matrix @ v, **limits)
            return 3 - values, vectors
    shifted = (matrix + SHIFT * sparse.eye_array(size)).tocsc()
    factors = splu(shifted, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    values, vectors = find_largest_eigenpairs(lambda v: factors.solve(project_out_null(v)))
    return 1 / values - SHIFT, vectors


def compute_eigenspace(graph: Any, k: int, seed: int = 0) -> tuple[Floats, Floats]:
    """Return the Laplacian's `k` lowest eigenvalues, and orthonormal eigenvectors as columns.

    The null space is constructed from the components, because an iterative solver can miss
    copies of a repeated eigenvalue. With more than `k` components, the smallest share one vector.
    """
    component_labels = np.minimum(label_components(graph), k - 1)
    degrees = graph.sum(axis=1)
    null = np.zeros((len(component_labels), component_labels.max() + 1))
    null[np.arange(len(component_labels)), component_labels] = np.sqrt(
        np.where(degrees > 0, degrees, 1)
    )
    null /= np.linalg.norm(null, axis=0)
    if null.shape[1] == k:
        return np.zeros(k), null
    values, vectors = _compute_nonzero_eigenpairs(graph, null, k - null.shape[1], seed)
    return np.r_[np.zeros(null.shape[1]), values], np.hstack([null, vectors])


def normalise_rows(vectors: Floats) -> Floats:
    return np.ascontiguousarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
