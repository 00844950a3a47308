"""Geometric matching: where one picture lies in another, and on what evidence."""
