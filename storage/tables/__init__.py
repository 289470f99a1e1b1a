"""The one reader of users' tables: CSV, TSV, JSON Lines, Parquet and xlsx, as people save them."""

from .columns import Fields, normalize_header
from .reader import Row, Table, clean_text, open_table

__all__ = ["Fields", "Row", "Table", "clean_text", "normalize_header", "open_table"]
