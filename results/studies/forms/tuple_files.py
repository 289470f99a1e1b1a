"""Answers that give only their tuple's id, beside a table of the tuples, as Potato exports them."""

from dataclasses import replace

from ....storage.errors import InputError, quoted, some_of
from ....storage.tables import Dialect, Row, match_columns, open_table
from .answers import Answers, code_of

_KEY = {"tuple": ("tuple_id", "instance_id", "item_id", "id", "tuple")}


def with_tuples(answers: Answers, url: str, dialect: Dialect) -> Answers:
    """Adds to each answer the cells of the row with its tuple's id."""
    chosen = dict(answers.chosen)
    named = {"tuple": chosen.pop("tuple")} if "tuple" in chosen else {}
    table = open_table(url, _KEY, named, may_lack=named, dialect=dialect)
    theirs = table.columns or match_columns(table.headers, _KEY, {}, url)
    ours = match_columns(answers.headers, _KEY, named, answers.url)
    for file, headers, columns in ((answers.url, answers.headers, ours), (url, table.headers, theirs)):
        if not columns:
            raise InputError(f"{file} has no tuple id among {some_of(headers, 12)}. Use --column tuple=HEADER.")
    tuples: dict[str, Row] = {}
    for row in table.rows:
        key = code_of(row.cells.get(theirs["tuple"], ""))
        if tuples.setdefault(key, row).cells != row.cells and key:
            raise InputError(f"{url}, line {row.line}: an earlier tuple has the id {quoted(key)}. Give each its own.")

    def joined(row: Row) -> Row:
        key = row.cells.get(ours["tuple"], "")
        shown = tuples.get(code_of(key)) if key else None
        if not shown:
            return replace(row, problem=row.problem or f"{url} has no tuple {quoted(key)}")
        return Row(row.line, shown.cells | row.cells, row.problem or shown.problem)

    headers = list(dict.fromkeys([*answers.headers, *table.headers]))
    return replace(answers, headers=headers, rows=list(map(joined, answers.rows)), chosen=chosen)
