"""Estimates, verdicts, gates and comparisons, as pure functions of stored rounds."""
