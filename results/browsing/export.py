"""A view's memes as a table, with all that is known of them."""

from collections.abc import Iterator

import pyarrow as pa

from ...storage.tables import csv_text
from .catalog import SHUFFLED, Catalog, Rows
from .finder import Found
from .views import View

_OWN = ("meme_id", "template", "caption", "upper", "lower", "votes", "views", "synthetic")
_ROWS_AT_ONCE = 10_000


def fields_in(view: View) -> list[str]:
    """Returns the fields that a view filters or sorts by. One part of some answers brings the others that tell."""
    named = [*(name for name, _ in view.filters), *filter(None, [view.sort] * (view.sort != SHUFFLED))]
    owners = [name.partition(":")[0] for name in named if ":" in name]
    return list(dict.fromkeys([*(f"{owner}:{part}" for owner in owners for part in ("label", "answer")), *named]))


def table_of(catalog: Catalog, view: View, rows: Rows) -> pa.Table:
    names = [*_OWN, *catalog.names.further, *catalog.owned, *fields_in(view)]
    return pa.table({name: catalog.field(name).values.take(rows) for name in names})


def csv_parts(catalog: Catalog, view: View, found: Found) -> Iterator[str]:
    """Yields the CSV in pieces, the header first."""
    for start in range(0, max(1, len(found.rows)), _ROWS_AT_ONCE):
        table = table_of(catalog, view, found.rows[start : start + _ROWS_AT_ONCE])
        if found.cosines is not None:
            table = table.append_column("cosine", pa.array(found.cosines[start : start + _ROWS_AT_ONCE]))
        text = csv_text(table.column_names, zip(*(column.to_pylist() for column in table.columns), strict=True))
        yield text.removeprefix(csv_text(table.column_names, [])) if start else text
