"""Finds the memes for which an expression is true."""

from contextlib import suppress
from dataclasses import dataclass

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...storage.errors import InputError, quoted, some_of, suggest
from ...storage.workspace import Workspace
from .dates import as_dates, hold_dates, is_date, is_plain_date, require_plain_dates
from .engine import engine
from .names import Column, Names
from .parsing import QUOTING, Expression, Mention

_NUMBER = r"^[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"  # not 007, which is an id


@dataclass(frozen=True)
class Matches:
    ids: pa.ChunkedArray
    """In the order stored."""
    undecided: int = 0
    """The memes for which the expression was null. They do not match."""


def matching_memes(workspace: Workspace, where: str, set_name: str | None = None) -> Matches:
    """Returns the memes, of a set or of all, that meet an SQL condition. A bad one raises an `InputError`."""
    expression = Expression(where)
    names = Names(workspace, set_name, [each.name for each in expression.mentions])
    answers = truths(expression, names)
    return Matches(names.ids.filter(answers), answers.null_count)


def truths(expression: Expression, names: Names) -> pa.ChunkedArray:
    """Returns true, false or null for each meme of `names`, in their order."""
    try:
        return _answers(expression, names)
    except InputError:
        # SQL reads `random-1` as a subtraction, so the error itself would mislead.
        for name in (name for name in names if "-" in name and name in expression.unquoted):
            raise InputError(f'The name {name} needs double quotes: write "{name}".') from None
        raise


def _answers(expression: Expression, names: Names) -> pa.ChunkedArray:
    """Each mention gets its own column, since its use sets its type."""
    columns = {}
    for place, mention in enumerate(expression.mentions, 1):
        column = names.column(mention.name)
        if column is None:
            as_text = f" If it is text, put it in single quotes: '{mention.name}'." if mention.is_equality else ""
            raise InputError(f"There is no name {quoted(mention.name)}. {names.suggestion(mention.name)}{as_text}")
        _require_no_set_for_labels(mention, column)
        _require_known_values(mention, column)
        columns[f"{mention.name} ({place})"] = _as_used(mention, column)
    with engine(QUOTING) as database:
        memes = database.from_arrow(pa.table({"row": np.arange(len(names.ids)), **columns}))
        answers = memes.select(
            duckdb.ColumnExpression("row"), expression.over(database, list(columns)).alias("matches")
        )
        kind = str(answers.types[1])
        if kind != "BOOLEAN":
            raise InputError(f"The expression gives {kind}, not true or false. Compare it with something, as in x > 0.")
        rows, matches = answers.to_arrow_table().columns
    # `unnest` gives a meme any number of answers, of which one true is enough.
    is_true, is_decided = np.zeros((2, len(names.ids)), bool)
    is_true[np.asarray(rows.filter(matches))] = True
    is_decided[np.asarray(rows.filter(pc.is_valid(matches)))] = True
    return pa.chunked_array([pa.array(is_true, mask=~is_decided)])


def _require_no_set_for_labels(mention: Mention, column: Column) -> None:
    """The set of some labels has the memes of every class, so `humor = 1` would match them all."""
    if column.labels and (mention.is_equality or mention.is_quantity):
        owner = column.labels if column.labels.isidentifier() else f'"{column.labels}"'
        raise InputError(
            f"{mention.name} alone is the set of all memes with a class. For their class, write labels.{owner}.label "
            f"in its place, or for their score, labels.{owner}.score."
        )


def _require_known_values(mention: Mention, column: Column) -> None:
    if mention.is_equality and column.choices:
        for value in (value for value in (*mention.texts, *mention.numbers) if value not in column.choices):
            raise InputError(f"{mention.name} is never {quoted(value)}. {suggest(value, column.choices)}")


def _as_used(mention: Mention, column: Column) -> pa.ChunkedArray:
    """Returns the values, with text as dates or numbers where it is used as those."""
    values = column.values
    if not pa.types.is_string(values.type):
        return values
    if _is_used_as_dates(mention, values):
        require_plain_dates(mention.name, [*mention.texts, *mention.numbers])
        return as_dates(mention.name, values)
    if not (mention.numbers or (mention.is_quantity and not mention.texts)):
        return values
    numbers = as_numbers(values)
    if numbers is not None:
        return numbers
    if mention.numbers:
        examples = some_of(pc.unique(_numbers_among(values)[1][:100]).to_pylist()[:3])
        raise InputError(
            f"{mention.name} holds text, such as {examples}. Compare it with text in 'single quotes', or convert it "
            "with TRY_CAST(... AS DOUBLE)."
        )
    return values


def _is_used_as_dates(mention: Mention, texts: pa.ChunkedArray) -> bool:
    if mention.is_quantity and any(map(is_date, mention.texts)):
        return True
    # A date may also be matched as it is written, or against a word such as `unknown`.
    equals_a_date = mention.is_equality and not mention.numbers and all(map(is_plain_date, mention.texts))
    return (mention.is_time or mention.is_quantity or equals_a_date) and hold_dates(texts)


def as_numbers(texts: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Returns a column of text as numbers, or None if any of it could be misread."""
    is_number, doubtful = _numbers_among(texts)
    if len(doubtful):
        return None
    numbers = pc.if_else(is_number, texts, None)
    with suppress(pa.ArrowInvalid):
        return numbers.cast(pa.int64())  # a float would round a long id
    return numbers.cast(pa.float64())


def _numbers_among(texts: pa.ChunkedArray) -> tuple[pa.ChunkedArray, pa.ChunkedArray]:
    """Returns which texts are numbers, and the others that could be misread."""
    # A word such as `unknown` is a missing number. But 007, 1,234 or a date could be misread.
    is_number = pc.match_substring_regex(texts, _NUMBER)
    others = texts.filter(pc.invert(is_number))
    return is_number, others.filter(pc.match_substring_regex(others, r"\d")) if pc.any(is_number).as_py() else others
