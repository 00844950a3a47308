"""Candidates, fusion and re-ranking, for every way of asking."""
