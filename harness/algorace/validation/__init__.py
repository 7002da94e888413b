"""Generating inputs and validating outputs, in child processes or in a test."""
