"""Spectral clustering's hot loops are those of linear search and of k-means."""

from algorace_backends.cython.ann_index.exact import make_scanner
from algorace_backends.cython.clusterer.kmeans import make_assigner

__all__ = ["make_assigner", "make_scanner"]
