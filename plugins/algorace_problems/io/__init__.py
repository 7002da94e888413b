"""Every data file format, for every problem.

Only `options` and `schema` are cheap to import. Import the others inside `Source.load`: they load
pyarrow, and every worker imports its problem although none of them reads a file.
"""
