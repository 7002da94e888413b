"""Other people's libraries as backends, each with its best documented settings.

A peer's `plugin` module imports its library only when asked for an algorithm that it has, so that
finding backends stays quick, and a missing library shows only where it would have raced.
"""
