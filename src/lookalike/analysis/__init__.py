"""Duplicates, clusters, evaluation and plots."""
