"""Writes tables for LaTeX's booktabs package. Users' text stays text."""

from collections.abc import Iterable, Sequence

_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "±": r"$\pm$"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)


def latex_text(headers: Sequence[str], rows: Iterable[Sequence[str]], alignment: str) -> str:
    """`alignment` has an `l` or an `r` for each column."""
    first, *rest = (" & ".join(cell.translate(_ESCAPES) for cell in row) + r" \\" for row in (headers, *rows))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", first, r"\midrule", *rest, r"\bottomrule"]
    return "\n".join([*lines, r"\end{tabular}"]) + "\n"
