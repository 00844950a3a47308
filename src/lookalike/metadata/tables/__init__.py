"""`--metadata`: users' tables about their images."""

from .loading import Table, TableOptions, TableReport, load_table, orphans_of, read_table

__all__ = ["Table", "TableOptions", "TableReport", "load_table", "orphans_of", "read_table"]
