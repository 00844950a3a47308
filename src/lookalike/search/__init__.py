"""A query to hits, in five steps. `pipeline.py` shows them in order."""
