"""Encoders: their weights, graphs and running. Nothing heavy is imported until one is used."""
