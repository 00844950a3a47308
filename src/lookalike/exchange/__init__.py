"""Vectors to and from other tools, and pictures to them as data sets."""
