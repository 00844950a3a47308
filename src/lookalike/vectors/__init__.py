"""Matrices derived from the catalogue, and the search of them."""
