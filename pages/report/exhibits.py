"""A page's figures and tables, as files for a paper."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from selectolax.lexbor import LexborHTMLParser

from ...analysis.plots import narrowed
from ...storage.tables import csv_text
from ...storage.tables.latex import latex_text
from ..templates import data_url


class Plot(NamedTuple):
    """A figure's address as an image, for a desk and for a phone."""

    wide: str
    narrow: str


class Exhibits:
    def __init__(self) -> None:
        self._figures: dict[str, tuple[Figure, pd.DataFrame]] = {}

    def show(self, name: str, figure: Figure, data: pd.DataFrame) -> Plot:
        """Remembers a figure with the data that it draws, and gives it as a page shows it."""
        self._figures[name] = figure, data
        return Plot(*(data_url("image/svg+xml", _drawn(each, "svg")) for each in (figure, narrowed(figure))))

    def files(self, page: str) -> Iterator[tuple[str, bytes]]:
        """Yields each file's name and content. Tables are read from the page, so that none can be missed or differ."""
        for name, (figure, data) in self._figures.items():
            yield f"figures/{name}.pdf", _drawn(figure, "pdf")
            yield f"figures/{name}.svg", _drawn(figure, "svg")
            yield f"figures/{name}.csv", csv_text(list(data.columns), data.itertuples(index=False)).encode()
        for table in LexborHTMLParser(page).css("table"):
            head, *rows = ([" ".join(cell.text().split()) for cell in row.css("th, td")] for row in table.css("tr"))
            yield f"tables/{table.attributes['id']}.csv", csv_text(head, rows).encode()
            alignment = "".join("r" if each.attributes.get("class") == "number" else "l" for each in table.css("th"))
            yield f"tables/{table.attributes['id']}.tex", latex_text(head, rows, alignment).encode()


def _drawn(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return file.getvalue()
