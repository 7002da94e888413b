"""The Cython backend. Kernels choose their vector instructions at run time."""

from algorace_backends.drivers.plugin import BuiltInPlugin

plugin = BuiltInPlugin(__name__)
