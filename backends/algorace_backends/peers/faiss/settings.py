"""Faiss's process-wide settings."""

import faiss

MIN_BLAS_QUERIES = 5
"""A flat index is faster through BLAS from this many queries in a call, at any dimension."""


def set_blas_threshold(dimensions: int) -> None:
    """Faiss compares queries times dimensions with it, and its default of 128,000 is too high."""
    faiss.cvar.distance_compute_blas_threshold = MIN_BLAS_QUERIES * dimensions
