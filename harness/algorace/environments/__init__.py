"""From an interpreter, requirements and a git revision to a cached virtual environment."""
