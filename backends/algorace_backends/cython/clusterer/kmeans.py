"""k-means over this backend's kernels."""

from functools import partial

import algorace_backends.cython.clusterer.bounded as bounded
import algorace_backends.cython.clusterer.screening as screening
from algorace_backends.drivers.clusterer.bounded import create_assigner

make_assigner = partial(create_assigner, screening, bounded)
