"""Pictures that the index keeps itself, under its users' keys."""
