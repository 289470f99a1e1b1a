"""The one reader of users' tables: CSV, TSV, JSON Lines, Parquet and xlsx, as people save them. And the writer."""

from .columns import match_columns, normalize_header
from .delimited import csv_text
from .reader import Row, Table, clean_text, open_table, read_rows, read_text

__all__ = [
    "Row",
    "Table",
    "clean_text",
    "csv_text",
    "match_columns",
    "normalize_header",
    "open_table",
    "read_rows",
    "read_text",
]
