"""Clustering: k-means, its streaming form, Gaussian mixtures and spectral clustering."""
