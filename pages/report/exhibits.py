"""A page's figures and tables, as files for a paper."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure
from selectolax.lexbor import LexborHTMLParser, LexborNode

from ...analysis.plots import narrowed
from ...storage.tables import csv_text
from ..templates import data_url

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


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
            yield f"tables/{table.attributes['id']}.tex", _latex(table.css("th"), head, rows).encode()


def _drawn(figure: Figure, kind: str) -> bytes:
    file = io.BytesIO()
    with rc_context({"pdf.fonttype": 42}):  # publishers refuse the default, Type 3
        figure.savefig(file, format=kind, metadata={"Date" if kind == "svg" else "CreationDate": None})
    return file.getvalue()


def _latex(headers: list[LexborNode], head: list[str], rows: list[list[str]]) -> str:
    """Returns a table for the booktabs package."""
    columns = "".join("r" if header.attributes.get("class") == "number" else "l" for header in headers)
    first, *rest = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in (head, *rows))
    lines = [
        rf"\begin{{tabular}}{{{columns}}}",
        r"\toprule",
        first,
        r"\midrule",
        *rest,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
