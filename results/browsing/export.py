"""A search's memes as a table, with all that is known of them."""

from collections.abc import Iterator

import pyarrow as pa

from ...storage.tables import csv_text
from .catalog import SHUFFLED, Catalog, Rows
from .finder import Found
from .searches import Search

_OWN = ("meme_id", "template", "caption", "upper", "lower", "votes", "views", "synthetic")
_ROWS_AT_ONCE = 10_000


def fields_in(catalog: Catalog, search: Search) -> list[str]:
    """Returns the fields that a search filters or sorts by. A part of some answers brings their label and answer."""
    named = [*(name for name, _ in search.filters), *filter(None, [search.sort] * (search.sort != SHUFFLED))]
    owners = [owner for name in named if (owner := name.partition(":")[0]) in catalog.answers]
    return list(dict.fromkeys([*(f"{owner}:{part}" for owner in owners for part in ("label", "answer")), *named]))


def table_of(catalog: Catalog, search: Search, rows: Rows) -> pa.Table:
    names = [*_OWN, *catalog.names.further, *catalog.owned, *fields_in(catalog, search)]
    return pa.table({name: catalog.field(name).values.take(rows) for name in names})


def csv_parts(catalog: Catalog, search: Search, found: Found) -> Iterator[str]:
    """Yields the CSV in pieces, the header first."""
    for start in range(0, max(1, len(found.rows)), _ROWS_AT_ONCE):
        table = table_of(catalog, search, found.rows[start : start + _ROWS_AT_ONCE])
        if found.cosines is not None:
            table = table.append_column("cosine", pa.array(found.cosines[start : start + _ROWS_AT_ONCE]))
        text = csv_text(table.column_names, zip(*(column.to_pylist() for column in table.columns), strict=True))
        yield text.removeprefix(csv_text(table.column_names, [])) if start else text
