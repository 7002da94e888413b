"""Training runs the layers' kernels both ways: backward, on reversed edges and transposes."""

from algorace_backends.numba.gnn_layer import layers as layers
