"""Nearest-neighbour search: exact, by hashing, and on a graph."""
