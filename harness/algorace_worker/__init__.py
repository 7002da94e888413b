"""The code that runs in the interpreter of the implementation that is measured.

It supports Python 3.11 and later. It requires only the standard library, pyperf and cloudpickle,
which the host lends to an interpreter that lacks them. It never imports `algorace`.
"""
