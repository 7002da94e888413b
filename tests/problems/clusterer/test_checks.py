"""Validation rejects incorrect clusterers, and accepts correct ones that differ."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import algorace
from algorace_problems.clusterer.dataset import Dataset
from support import validate_backend

BLOBS = {"generator": "blobs", "n": 3000, "clusters": 6, "separation": 1.5}
GRAPH = {"generator": "communities", "n": 200, "mixing": 0.5}
CASES = {
    "kmeans": (BLOBS, {"k": 6, "max_iter": 8}),
    "stream_kmeans": (BLOBS, {"k": 6, "max_iter": 2}),
    "gmm": (BLOBS, {"k": 3, "max_iter": 6, "tol": 0}),
    "spectral": (GRAPH, {"k": 4}),
}
CENTROID_ALGORITHMS = ["kmeans", "stream_kmeans", "gmm"]


def make_variant(
    algorithm, *, settings=lambda _: {}, transform=lambda points: points, after=lambda _: None
):
    """Return a backend with one modification. Its labels and cost match its centres."""

    class Variant:
        def __init__(self, params):
            self.params = params.model_copy(update=settings(params))

        def fit(self, points, weights=None):
            model = algorace.create("clusterer", algorithm, "cython", self.params)
            model.fit(transform(points))
            vars(self).update(vars(model))
            if algorithm in ("kmeans", "stream_kmeans"):
                self.centers = model.centers
                squares = cdist(points, self.centers, "sqeuclidean")
                self.labels, self.cost = squares.argmin(axis=1), squares.min(axis=1).sum()
            after(self)

    return Variant


def validate_clusterer(algorithm, factory, data=None, params=None, **options):
    default_data, default_params = CASES[algorithm]
    inputs_and_params = default_data if data is None else data, {**default_params, **(params or {})}
    return validate_backend(
        "clusterer", algorithm, *inputs_and_params, factory, reference="cython", **options
    )


def decrement_max_iter(params):
    return {"max_iter": params.max_iter - 1}


def round_to_float16(points):
    return points.astype(np.float16).astype(np.float64)


@pytest.mark.parametrize("algorithm", CASES)
def test_clusters_may_be_numbered_in_any_order(algorithm):
    def reverse(model):
        model.labels = model.params.k - 1 - model.labels
        for name in {"centers", "covariances", "mixing"} & set(vars(model)):
            setattr(model, name, getattr(model, name)[::-1])

    assert validate_clusterer(algorithm, make_variant(algorithm, after=reverse)).agreement in (
        "exact",
        "close",
    )


@pytest.mark.parametrize("algorithm", CENTROID_ALGORITHMS)
@pytest.mark.parametrize(
    "change",
    [
        {"settings": decrement_max_iter},
        {"transform": lambda points: points[:-1]},
        {"transform": round_to_float16},
    ],
    ids=["one update too few", "a dropped last point", "half precision"],
)
def test_subtle_faults_are_rejected(algorithm, change):
    result = validate_clusterer(algorithm, make_variant(algorithm, **change), {**BLOBS, "n": 400})
    assert result.status == "disagrees"


@pytest.mark.parametrize("algorithm", CENTROID_ALGORITHMS)
@pytest.mark.parametrize("own_method", [False, True])
def test_unchanged_initial_centers_are_rejected(algorithm, own_method):
    factory = make_variant(algorithm, settings=lambda _: {"max_iter": 0})
    assert validate_clusterer(algorithm, factory, own_method=own_method).status == "disagrees"


@pytest.mark.parametrize(
    "change",
    [
        {"settings": decrement_max_iter},
        {"transform": lambda points: points[: 256 * 6]},
        {"transform": lambda points: points[:-1], "settings": lambda _: {"max_iter": 10}},
    ],
    ids=["one update too few", "a sample", "half the updates on other points"],
)
def test_early_stop_is_rejected_despite_near_tie(change):
    data = {**BLOBS, "n": 40_000, "dtype": "float32"}
    params = {"max_iter": 20, "init": np.random.default_rng(0).normal(size=(6, 2))}
    result = validate_clusterer(
        "kmeans", make_variant("kmeans", **change), data, params, own_method=True
    )
    assert result.status == "disagrees"
    assert "stopped early" in result.message


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_dropped_point_is_rejected_despite_near_tie(dtype):
    rng = np.random.default_rng(0)
    start = np.array([[0, 0], [100, 0], [0, 100]])
    noise = rng.normal(size=(20_000, 1, 2))
    points = np.vstack([[50, 0], (noise - noise.mean(axis=0) + start).reshape(-1, 2)])
    inputs_and_params = Dataset(points.astype(dtype)), {"k": 3, "max_iter": 20, "init": start}
    result = validate_clusterer(
        "kmeans", make_variant("kmeans", transform=lambda points: points[:-1]), *inputs_and_params
    )
    assert (result.status, "leaves out point 60000" in result.message) == ("disagrees", True)
    other_tie_break = make_variant(
        "kmeans", settings=lambda _: {"init": ((-1e-9, 0), (100, 0), (0, 100))}
    )
    assert validate_clusterer("kmeans", other_tie_break, *inputs_and_params).agreement == "valid"


@pytest.mark.parametrize(
    ("values", "start"),
    [([0, 1, 3, 20, 21, 21], [0, 4]), ([2, 3.5, 3.5, 5, 20, 21, 21], [5, 5, 20])],
    ids=["a point has just moved", "an empty centre has just taken its own copies"],
)
def test_correct_run_is_not_reported_as_dropping_point(values, start):
    params = {"k": len(start), "init": np.c_[start], "max_iter": 1}
    data = Dataset(np.c_[values].astype(float))
    assert validate_clusterer("kmeans", make_variant("kmeans"), data, params).status == "ok"


@pytest.mark.parametrize("algorithm", CASES)
def test_one_incorrect_label_is_rejected(algorithm):
    def corrupt_label(model):
        model.labels[-1] = (model.labels[-1] + 1) % model.params.k

    result = validate_clusterer(algorithm, make_variant(algorithm, after=corrupt_label))
    assert (result.status, "labels[" in result.message) == ("disagrees", True)


@pytest.mark.parametrize(
    ("algorithm", "name"),
    [*((a, "cost") for a in CENTROID_ALGORITHMS), ("gmm", "covariances"), ("gmm", "mixing")],
)
def test_incorrect_normalisation_is_rejected(algorithm, name):
    def scale(model):
        setattr(model, name, getattr(model, name) * 3000 / 2999)

    assert validate_clusterer(algorithm, make_variant(algorithm, after=scale)).status == "disagrees"


def test_spectral_rows_that_are_not_normalised_are_rejected():
    def skip_normalising(model):
        inner = algorace.create("clusterer", "kmeans", "cython", {"k": 4, "restarts": 10})
        inner.fit(model.eigenvectors)
        model.labels = inner.labels

    faulty = make_variant("spectral", after=skip_normalising)
    assert validate_clusterer("spectral", faulty, {**GRAPH, "mixing": 0.7}).status == "disagrees"


def test_spectral_with_one_neighbour_too_few_is_rejected():
    faulty = make_variant("spectral", settings=lambda params: {"neighbours": params.neighbours - 1})
    assert validate_clusterer("spectral", faulty, {**BLOBS, "n": 250}).status == "disagrees"


def test_split_component_is_rejected_for_any_method():
    def split(model):
        model.labels[0] = model.labels[1]

    result = validate_clusterer(
        "spectral", make_variant("spectral", after=split), {**GRAPH, "mixing": 0}, own_method=True
    )
    assert "connected component" in result.message


def test_other_tie_break_is_valid():
    perturbed = make_variant("kmeans", settings=lambda _: {"init": ((-1e-15,), (2 - 1e-15,))})
    data = Dataset(np.array([[0.0], [1.0], [2.0]]))
    result = validate_clusterer("kmeans", perturbed, data, {"k": 2, "init": [[0], [2]]})
    assert (result.agreement, "within rounding" in result.message) == ("valid", True)


def make_peer_factory(name, algorithm):
    pytest.importorskip(name.partition("_")[0])
    return lambda params: algorace.create("clusterer", algorithm, name, params)


def test_sklearn_empty_cluster_relocation_is_valid():
    params = {"k": 3, "init": [[0, 0], [1, 1], [99, 99]], "max_iter": 100}
    result = validate_clusterer("kmeans", make_peer_factory("sklearn", "kmeans"), params=params)
    assert (result.agreement, "empty" in result.message) == ("valid", True)


@pytest.mark.parametrize(
    ("name", "algorithm"),
    [("sklearn", "kmeans"), ("sklearn_elkan", "kmeans"), ("faiss", "kmeans"), ("sklearn", "gmm")],
)
def test_peers_pass_with_large_offset(name, algorithm):
    result = validate_clusterer(
        algorithm, make_peer_factory(name, algorithm), {**BLOBS, "offset": 1e6}
    )
    assert result.status == "ok", result.message
