"""Walk, read, describe, store."""
