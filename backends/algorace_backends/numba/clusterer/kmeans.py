"""k-means over this backend's screening kernels."""

from functools import partial

import algorace_backends.numba.clusterer.screening as screening
from algorace_backends.drivers.clusterer.screening import ScreeningAssigner

make_assigner = partial(ScreeningAssigner, screening)
