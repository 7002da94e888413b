"""The clusterers' parameters."""

from functools import partial
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from algorace.problem import Params
from algorace_problems.array_params import FrozenMatrix, parse_matrix

MAX_MAGNITUDE = 1e15
"""The limit on a coordinate, whose squares must add up within single precision."""
MAX_CLUSTERS = 2**16

Initialization = Annotated[
    Literal["kmeans++", "random"] | FrozenMatrix,
    BeforeValidator(partial(parse_matrix, keywords=("kmeans++", "random"))),
]
MixtureInitialization = Annotated[
    Literal["kmeans", "kmeans++", "random"] | FrozenMatrix,
    BeforeValidator(partial(parse_matrix, keywords=("kmeans", "kmeans++", "random"))),
]


def _check_initial_centers(name: str, centers: FrozenMatrix | str, k: int) -> None:
    if isinstance(centers, str):
        return
    if len(centers) != k:
        raise ValueError(f"{name} has {len(centers)} centres, and k is {k}")
    if max(max(map(abs, row)) for row in centers) >= MAX_MAGNITUDE:
        raise ValueError(f"{name} has a value past the limit of {MAX_MAGNITUDE:g}")


class ClusterParams(Params):
    k: int = Field(8, ge=1, le=MAX_CLUSTERS, description="Clusters.")
    max_iter: int = Field(100, ge=0, le=10**6, description="The maximum updates in one run.")

    def get_kmeans_params(
        self, restarts: int = 1, init: FrozenMatrix | str = "kmeans++"
    ) -> KMeansParams:
        """Return the parameters of the k-means that another algorithm runs."""
        shared = self.model_dump(include=set(ClusterParams.model_fields))
        return KMeansParams.model_validate({**shared, "restarts": restarts, "init": init})


class KMeansParams(ClusterParams):
    """`seeding.starting_centers(params, points, weights, run)` gives the initial centres."""

    init: Initialization = Field(
        "kmeans++", description="kmeans++, random (rows), a matrix of centres, or a file of them."
    )
    tol: float = Field(
        0,
        ge=0,
        description="Stop once the centres' squared shift is this fraction of the variance.",
    )
    restarts: int = Field(1, ge=1, le=1000, description="Runs; the one of lowest cost is kept.")

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        _check_initial_centers("init", self.init, self.k)
        if self.restarts > 1 and not isinstance(self.init, str):
            raise ValueError("`restarts` above 1 with explicit centres would repeat one run")
        return self


class StreamParams(ClusterParams):
    chunk: int | None = Field(None, ge=1, description="Points in a chunk; by default sqrt(nk).")
    restarts: int = Field(1, ge=1, le=1000, description="Runs of each k-means.")


class MixtureParams(ClusterParams):
    init: MixtureInitialization = Field(
        "kmeans", description="The initial means: kmeans, or any `init` of k-means."
    )
    kmeans_init: Initialization = Field(
        "kmeans++", description="The `init` of the k-means for `init: kmeans`."
    )
    tol: float = Field(
        1e-4, ge=0, description="Stop once the mean log-likelihood changes by less than this."
    )
    ridge: float = Field(1e-6, ge=1e-100, le=1e30, description="Added to every variance.")

    @model_validator(mode="after")
    def _validate_size(self) -> Self:
        _check_initial_centers("init", self.init, self.k)
        _check_initial_centers("kmeans_init", self.kmeans_init, self.k)
        if self.init != "kmeans" and self.kmeans_init != "kmeans++":
            raise ValueError("`kmeans_init` applies only with `init: kmeans`")
        return self

    def get_initial_kmeans_params(self) -> KMeansParams:
        """Return the k-means that gives the initial means. Only `init: kmeans` makes updates."""
        if self.init == "kmeans":
            updates = ClusterParams.model_fields["max_iter"].default
            return self.get_kmeans_params(init=self.kmeans_init).model_copy(
                update={"max_iter": updates}
            )
        return self.get_kmeans_params(init=self.init).model_copy(update={"max_iter": 0})


class SpectralParams(ClusterParams):
    neighbours: int = Field(10, ge=1, le=1000, description="For points, the k of the k-NN graph.")
    restarts: int = Field(10, ge=1, le=1000, description="Runs of k-means on the eigenvectors.")
