"""Finding and loading plugins. Built-in and third-party plugins use the same entry points."""
