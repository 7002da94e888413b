"""Everything about an algorithm but its hot loops, written once for the three backends.

Each problem's package has a `DRIVERS` table, from an algorithm's name to a module and a class.
The class takes `(kernels, params)`, where `kernels` is the backend's module of the same name.
"""
