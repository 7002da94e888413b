"""The built-in problems: each defines its inputs, its timed phases and its validation."""
