"""The textbook backend: the standard library only, with arrays converted at the boundary."""

from algorace_backends.drivers.plugin import BuiltInPlugin

plugin = BuiltInPlugin(__name__)
