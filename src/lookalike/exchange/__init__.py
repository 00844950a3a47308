"""Vectors to and from other tools."""
