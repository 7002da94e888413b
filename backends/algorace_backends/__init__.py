"""The built-in backends. `python`, `cython` and `numba` hold only hot loops; `drivers` the rest."""
