import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.stats import ortho_group

import algorace
from algorace.problem import Workspace
from algorace_problems.clusterer.data import Communities, Rings
from algorace_problems.clusterer.embedding import (
    compute_eigenspace,
    make_undirected,
    normalise_rows,
)
from algorace_problems.clusterer.files import GraphFile, PointFile
from algorace_problems.clusterer.partitions import compute_error_rate
from support import BACKENDS, public_data

every_backend = pytest.mark.parametrize("backend", BACKENDS)


def fit_model(backend, points, algorithm="spectral", **params):
    model = algorace.create("clusterer", algorithm, backend, params)
    model.fit(points)
    return model


def make_path_graphs(*sizes):
    graph = sparse.block_diag([sparse.eye_array(size, k=1) for size in sizes if size > 1])
    graph.resize(sum(sizes), sum(sizes))
    return graph.tocsr(), np.repeat(range(len(sizes)), sizes)


def dense_laplacian(graph):
    adjacency = make_undirected(graph).toarray()
    degrees = adjacency.sum(axis=1)
    return np.eye(len(degrees)) - adjacency / np.sqrt(np.outer(degrees, degrees))


@every_backend
def test_separates_the_spiral_where_kmeans_cannot(backend, tmp_path):
    file, labels = public_data("kmeans/spiral.data.gz"), public_data("kmeans/spiral.labels0.gz")
    data = PointFile(file=file, labels=labels).load(Workspace(tmp_path))
    assert (
        compute_error_rate(
            fit_model(backend, data.points, k=3, neighbours=3).labels, data.true_labels
        )
        == 0
    )
    assert (
        compute_error_rate(fit_model(backend, data.points, "kmeans", k=3).labels, data.true_labels)
        > 0.5
    )


def test_karate_club_partition_matches_published_labels(tmp_path):
    graph = GraphFile(graph=public_data("graphs/karate.mtx")).load(Workspace(tmp_path)).points
    instructor = np.isin(range(1, 35), [*range(1, 10), 11, 12, 13, 14, 17, 18, 20, 22])
    assert (
        compute_error_rate(fit_model("cython", graph, k=2).labels, instructor.astype(int)) <= 2 / 34
    )


@every_backend
def test_recovers_components_exactly(backend):
    graph, truth = make_path_graphs(400, 400, 7, 2, 1)
    assert compute_error_rate(fit_model(backend, graph, k=5).labels, truth) == 0
    assert compute_error_rate(fit_model(backend, graph, k=3).labels, np.minimum(truth, 2)) == 0


@pytest.mark.parametrize("seed", range(5))
def test_any_basis_of_the_null_space_gives_the_components(seed):
    graph, truth = make_path_graphs(30, 9, 4, 2)
    basis = linalg.null_space(dense_laplacian(graph)) @ ortho_group.rvs(4, random_state=seed)
    rows = normalise_rows(basis)
    np.testing.assert_allclose(rows @ rows.T, truth[:, None] == truth, atol=1e-9)
    assert (
        compute_error_rate(fit_model("cython", rows, "kmeans", k=4, seed=seed).labels, truth) == 0
    )
    assert (
        linalg.subspace_angles(basis, compute_eigenspace(make_undirected(graph), 4)[1]).max() < 1e-7
    )


@pytest.mark.parametrize(
    "graph",
    [
        make_path_graphs(50, 20)[0],
        make_path_graphs(400, 400)[0],
        Communities(n=600, mixing=0.3).load(None).points,
    ],
    ids=["dense solver", "repeated eigenvalues by factoring", "Lanczos"],
)
def test_eigenvalues_match_dense_solver(graph):
    model, matrix = fit_model("cython", graph, k=4), dense_laplacian(graph)
    np.testing.assert_allclose(model.eigenvalues, linalg.eigvalsh(matrix)[:4], atol=1e-10)
    vectors = model.eigenvectors
    np.testing.assert_allclose(matrix @ vectors, vectors * model.eigenvalues, atol=1e-8)


@pytest.mark.parametrize("strength", [1e-4, 1e-2, 0.1])
def test_perturbed_eigenspace_satisfies_sin_theta_bound(strength):
    data = Communities(n=400, clusters=4, mixing=0).load(None)
    noise = Communities(n=400, degree=3, mixing=1, seed=1).load(None).points
    graphs = data.points, data.points + strength * noise
    before, after = (fit_model("cython", graph, k=4) for graph in graphs)
    clean, perturbed = map(dense_laplacian, graphs)
    # Davis and Kahan: the gap lies between one matrix's block and the rest of the other's spectrum.
    bound = np.linalg.norm(perturbed - clean, 2) / linalg.eigvalsh(perturbed)[4]
    sine = np.sin(linalg.subspace_angles(before.eigenvectors, after.eigenvectors).max())
    assert bound / 30 < sine <= bound < 1
    assert compute_error_rate(after.labels, data.true_labels) == 0


@pytest.mark.parametrize("backend", BACKENDS[1:])
@pytest.mark.parametrize("dimensions", [2, 12])
def test_rings_far_from_the_origin(backend, dimensions):
    data = Rings(n=1500).load(None)
    points = data.points @ ortho_group.rvs(dimensions, random_state=0)[:2] + 1e6
    assert compute_error_rate(fit_model(backend, points, k=3).labels, data.true_labels) == 0


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [([[0, 1, 1], [1, 0, 1]], "must be square"), ([[0, -1], [1, 0]], "negative")],
)
def test_invalid_graph_raises(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        fit_model("cython", sparse.csr_array(matrix), k=2)
