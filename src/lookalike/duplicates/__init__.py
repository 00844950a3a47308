"""Identical files and edited copies."""
