"""`--metadata`: users' tables about their images."""

from .loading import Table, TableOptions, TableReport, load_table, orphans_of, read_table
from .refreshing import changed_label_sets, refresh_label_sets

__all__ = [
    "Table",
    "TableOptions",
    "TableReport",
    "changed_label_sets",
    "load_table",
    "orphans_of",
    "read_table",
    "refresh_label_sets",
]
