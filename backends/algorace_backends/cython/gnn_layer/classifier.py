"""Training runs the layers' kernels both ways: backward, on reversed edges and transposes."""

import algorace_backends.cython.gnn_layer.layers as layers  # noqa: F401
