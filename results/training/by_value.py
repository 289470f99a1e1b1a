"""Groups and scores memes by the value of a column, which may be any name that a condition knows."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...analysis.learning.scores import Scores, score
from ...corpus.copies import encoded_groups
from ...corpus.kind import Input
from ...corpus.schema import with_columns
from ...features.inputs import Present, Source
from ...storage.errors import InputError
from ...storage.workspace import Workspace, digest

MOST_VALUES = 100


def read_values(workspace: Workspace, column: str, labels: str) -> "pd.Series[str]":
    from ..expressions.names import values_by_id  # `status` needs this module, and seldom DuckDB

    return values_by_id(workspace, column, labels)


def regrouped(memes: pa.Table, values: "pd.Series[str]", column: str) -> pa.Table:
    """Makes each meme's value its `group`, and keeps its old group as `template`. Without a value, it keeps that."""
    own = pa.array(values.reindex(memes["meme_id"].to_pandas()), pa.string())
    has_value = pc.invert(pc.is_in(own, pa.array(["", "(none)"])))
    if not pc.any(has_value).as_py():
        raise InputError(f"None of these memes has a value for {column!r}. Choose another --group-by.")
    keys = pc.binary_join_element_wise("value", own, ":")
    groups = pc.if_else(has_value, keys, memes["group"].combine_chunks().cast(pa.string()))
    group = encoded_groups(pa.table({"group": groups}))
    return with_columns(memes.append_column("template", memes["group"]), {"group": group})


def rows_by_value(predictions: pd.DataFrame, values: "pd.Series[str]") -> dict[str, pd.DataFrame]:
    """Returns the rows of each of the commonest values, the commonest first."""
    value_of_row = predictions["meme_id"].map(values)
    commonest = value_of_row[predictions["label"].notna()].value_counts().index
    return {value: predictions[value_of_row == value] for value in commonest[:MOST_VALUES]}


def recipes_by_value(predictions: pd.DataFrame, values: "pd.Series[str] | None") -> dict[str, dict[str, Scores]]:
    """Returns, for each value, each recipe's scores."""
    if values is None:
        return {}
    return {
        value: {str(recipe): score(own) for recipe, own in rows.groupby("recipe", sort=False)}
        for value, rows in rows_by_value(predictions, values).items()
    }


def too_many_values(predictions: pd.DataFrame, values: "pd.Series[str] | None") -> list[str]:
    """Returns a warning if some values are not scored."""
    count = 0 if values is None else predictions["meme_id"][predictions["label"].notna()].map(values).nunique()
    if count <= MOST_VALUES:
        return []
    return [f"Of the column's {count:,} values, only the {MOST_VALUES} commonest are scored apart."]


def _column_digest(present: Present, needed: Input) -> str:
    assert needed.scope is not None
    labels = needed.scope.table.removeprefix("labels/").removesuffix(".parquet")
    try:
        values = read_values(present.workspace, needed.name, labels)
    except InputError:
        raise FileNotFoundError(needed.name) from None
    return digest(values.reindex(sorted(present.in_use(needed.scope).to_pylist())).tolist())


COLUMN = Source(_column_digest, "a column", "CHANGED")
