"""Generated streams, vectors and sets."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from algorace.errors import InputError
from algorace.problem import Count, Source, Workspace
from algorace_problems.sketch.dataset import Sets, Stream, Vectors, iterate_chunks
from algorace_problems.sketch.words import make_word_stream


class Zipf(Source):
    """Keys from 1 to `universe`, where the probability of key k is proportional to k ** -skew."""

    n: Annotated[int, Field(ge=1, le=10**10)] = 100_000
    skew: float = Field(1.1, ge=0)
    universe: Annotated[Count, Field(le=10**8)] = 1_000_000
    deletions: float = Field(0, ge=0, le=1, description="The fraction of updates of weight -1.")

    def load(self, workspace: Workspace) -> Stream:
        rng = np.random.default_rng(self.seed)
        cumulative_weights = np.cumsum(np.arange(1.0, self.universe + 1) ** -self.skew)

        def draw_keys(chunk: slice) -> NDArray[Any]:
            return (
                np.searchsorted(
                    cumulative_weights,
                    rng.random(chunk.stop - chunk.start) * cumulative_weights[-1],
                )
                + 1
            )

        def draw_signs(chunk: slice) -> NDArray[Any]:
            return np.where(rng.random(chunk.stop - chunk.start) < self.deletions, -1, 1)

        keys = workspace.spool(map(draw_keys, iterate_chunks(self.n)), np.int64)
        if not self.deletions:
            return Stream.of(keys)
        return Stream.of(keys, workspace.spool(map(draw_signs, iterate_chunks(self.n)), np.int64))


class PythonDocs(Source):
    """The words of the documentation topics in Python's standard library."""

    def load(self, workspace: Workspace) -> Stream:
        from pydoc_data.topics import topics

        return make_word_stream("Python's help topics", "\n".join(topics.values()), workspace)


class RelatedVectors(Source):
    """Two vectors of log-normal weights, the second a noisy copy of the first."""

    n: Annotated[Count, Field(le=10**8)] = 100_000
    spread: float = Field(1.5, ge=0, le=20, description="The deviation of a weight's logarithm.")
    noise: float = Field(0.5, ge=0, le=20, description="The deviation of the log weight ratio.")
    zeros: float = Field(0.1, ge=0, le=1, description="The fraction of zeros in each vector.")

    def load(self, workspace: Workspace) -> Vectors:
        rng = np.random.default_rng(self.seed)
        first = rng.lognormal(0, self.spread, self.n)
        weights = np.array([first, first * rng.lognormal(0, self.noise, self.n)])
        weights[rng.random(weights.shape) < self.zeros] = 0
        return Vectors.of(rng.integers(0, 2**63, self.n), weights)


class OverlappingSets(Source):
    """Sets that each share a random fraction of their members with the previous set."""

    n: Annotated[Count, Field(le=10**8)] = 1000
    size: Annotated[Count, Field(le=10**8)] = Field(100, description="Mean members of a set.")

    def load(self, workspace: Workspace) -> Sets:
        if self.n * self.size > 5 * 10**8:
            raise InputError("`n * size` is past the limit of 500 million members")
        rng = np.random.default_rng(self.seed)
        sizes = rng.integers(self.size - self.size // 2, self.size + self.size // 2 + 1, self.n)
        steps = (sizes * rng.random(self.n)).astype(np.int64)
        # Each set is a window on one long random sequence.
        shifts = (np.cumsum(steps) - steps) - (np.cumsum(sizes) - sizes)
        positions = np.arange(sizes.sum()) + np.repeat(shifts, sizes)
        sequence = rng.integers(0, 2**31 - 1, positions.max() + 1)
        return Sets.of(np.repeat(np.arange(self.n), sizes), sequence[positions])


STREAM_GENERATORS: dict[str, type[Source]] = {"zipf": Zipf, "python_docs": PythonDocs}
VECTOR_GENERATORS: dict[str, type[Source]] = {"vectors": RelatedVectors}
SET_GENERATORS: dict[str, type[Source]] = {"sets": OverlappingSets}
