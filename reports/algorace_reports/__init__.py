"""A run directory in; HTML, CSV and Markdown out."""
