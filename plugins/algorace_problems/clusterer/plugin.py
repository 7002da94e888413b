from algorace import hookimpl
from algorace.problem import Problem
from algorace_problems.clusterer.kmeans import KMeans, StreamKMeans
from algorace_problems.clusterer.mixture import GaussianMixture
from algorace_problems.clusterer.spectral import Spectral


@hookimpl
def algorace_problem() -> Problem:
    return Problem("clusterer", [KMeans(), StreamKMeans(), GaussianMixture(), Spectral()])
