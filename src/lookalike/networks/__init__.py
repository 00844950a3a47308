"""Neural networks: their weights, graphs and inference. Nothing heavy is imported until one is used."""
