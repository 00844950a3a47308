"""Clusters of pictures that look alike, and subsets of pictures that do not."""
