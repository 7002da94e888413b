"""Users' own functions, which need no plugin."""
