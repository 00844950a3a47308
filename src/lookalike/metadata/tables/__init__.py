"""`--metadata`: users' tables about their images."""

from .loading import Table, TableOptions, TableReport, load_table, read_table

__all__ = ["Table", "TableOptions", "TableReport", "load_table", "read_table"]
