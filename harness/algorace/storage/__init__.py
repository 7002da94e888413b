"""The run directory: its manifest and its journal."""
