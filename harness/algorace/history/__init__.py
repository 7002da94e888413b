"""Races along a repository's commits: bisection, and series over time."""
