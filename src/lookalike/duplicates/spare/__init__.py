"""Which copy is the best, and which are spare."""
