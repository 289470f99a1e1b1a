"""The one reader of users' tables: CSV, TSV, JSON, Parquet and xlsx, as people save them. And the writer."""

from .cells import Embedded, Row, Sheet, clean_text
from .columns import match_columns, normalize_header
from .delimited import csv_text
from .reader import UNSAID, Dialect, Table, open_table, read_sheet, read_text

__all__ = [
    "UNSAID",
    "Dialect",
    "Embedded",
    "Row",
    "Sheet",
    "Table",
    "clean_text",
    "csv_text",
    "match_columns",
    "normalize_header",
    "open_table",
    "read_sheet",
    "read_text",
]
