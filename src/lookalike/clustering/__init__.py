"""Clusters of pictures that look alike."""
