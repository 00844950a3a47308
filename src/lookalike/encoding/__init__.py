"""Pictures to vectors without an index."""
