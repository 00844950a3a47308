"""Moving copies away, and bringing them back."""
