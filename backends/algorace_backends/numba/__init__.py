"""The numba backend. Each kernel compiles on first use, and is then cached on disk."""

from algorace_backends.drivers.plugin import BuiltInPlugin

plugin = BuiltInPlugin(__name__)
