"""Fields and words: users' tables, filters and full-text search."""
