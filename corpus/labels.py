"""Labels and scores by meme id: reading them from users' tables, and keeping them under a name."""

import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..storage.errors import InputError, RowError, some_of, suggest
from ..storage.parquet import parquet_bytes, read_note, read_parquet
from ..storage.tables import Row, Table, normalize_header, open_table
from ..storage.tables.values import parse_flag, parse_number
from ..storage.workspace import Workspace, digest
from .rejects import Reject
from .sets import names_in, within, write_set
from .sources.table import MEME_FIELDS, RowReader
from .template_links import grouped_memes

LABELS = pa.schema({"meme_id": pa.string(), "label": pa.int16(), "score": pa.float64()})
YES_OR_NO = ("0", "1")

_USUAL = {"label": ("label", "class", "target", "is_funny"), "score": ("score", "bws_score", "rating")}
_LIKELY = {"label": r"label$|class$|^target$|^is(funny|humor)", "score": r"score$|rating$"}


def likely_columns(headers: Sequence[str]) -> dict[str, str]:
    """Returns the headers that look like labels or scores, each with the field that it would fill."""
    return {
        header: field
        for field, pattern in _LIKELY.items()
        for header in headers
        if re.search(pattern, normalize_header(header))
    }


@dataclass(frozen=True)
class Scale:
    """Turns scores into classes. Only those at least `threshold` above or below `midpoint` get one."""

    midpoint: float
    threshold: float

    def classify(self, score: float | None) -> int | None:
        if score is None or round(abs(score - self.midpoint), 12) < self.threshold:  # 0.7 - 0.5 falls short of 0.2
            return None
        return int(score > self.midpoint)

    def __str__(self) -> str:
        return (
            f"class 1 from {self.midpoint + self.threshold:g} up, class 0 from {self.midpoint - self.threshold:g} down"
        )


@dataclass(frozen=True)
class LabelFile:
    labels: pa.Table
    """One row per id. Scores between the thresholds have no label."""
    rejects: list[Reject]
    rows: int
    origin: str
    """Which column gave the classes, in words."""


def read_label_file(url: str, chosen: Mapping[str, str], scale: Scale, *, prefer_score: bool) -> LabelFile:
    table = open_table(url, {**MEME_FIELDS, **_USUAL}, chosen)
    columns = _value_columns(table, chosen)
    by_score = "score" in columns and ("label" not in columns or (prefer_score and not chosen.get("label")))
    if table.columns.keys().isdisjoint({"meme_id", "boxes", "caption", "upper", "lower"}):
        raise InputError(f"{url} has no id column among {some_of(table.headers, 12)}. Use --column meme_id=HEADER.")
    reader = RowReader(table, chosen)

    def values(row: Row) -> tuple[int | None, float | None]:
        score = parse_number(row.cells.get(columns.get("score", ""), ""), "the score")
        if by_score:
            return scale.classify(score), score
        flag = parse_flag(row.cells.get(columns["label"], ""), "the label")
        return None if flag is None else int(flag), score

    found: dict[str, list[tuple[Row, Any]]] = {}
    rejects, count, classes = [], 0, Counter[str]()
    for row in table.rows:
        count += 1
        if not by_score:
            classes[row.cells.get(columns["label"], "")] += 1
        try:
            meme_id, value = reader.meme_id(row), values(row)
        except RowError as error:
            rejects.append(Reject.of(url, row, str(error)))
        else:
            found.setdefault(meme_id, []).append((row, value))
    if not by_score:
        _refuse_ratings(classes, columns["label"], url)
    labels = []
    for meme_id, mentions in found.items():
        if len({value for _, value in mentions}) > 1:
            rejects += [Reject.of(url, row, "its id has other values on another line") for row, _ in mentions]
        elif mentions[0][1] != (None, None):
            labels.append(dict(zip(LABELS.names, (meme_id, *mentions[0][1]), strict=True)))
    origin = f"{columns['score']!r} ({scale})" if by_score else repr(columns["label"])
    return LabelFile(pa.Table.from_pylist(labels, LABELS), rejects, count, origin)


def _refuse_ratings(cells: Counter[str], header: str, url: str) -> None:
    """Refuses ratings as labels, where 1 to 5 would make the worst memes class 1. A stray number is only a bad row."""
    numbers = Counter[float]()
    for text, count in cells.items():
        with suppress(RowError):
            if (number := parse_number(text, "the label")) is not None:
                numbers[number] += count
    others = numbers.total() - numbers[0] - numbers[1]
    if others > max(1, numbers.total() / 10):
        raise InputError(
            f"In {url}, {header!r} runs from {min(numbers):g} to {max(numbers):g}, and a label is 1 or 0. For ratings, "
            f"use --column {shlex.quote(f'score={header}')} with --midpoint. Leave a cell empty for no label."
        )


def _value_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    columns = {field: header for field, header in table.columns.items() if field in _USUAL}
    likely = likely_columns([header for header in table.headers if header not in table.columns.values()])
    for field in _USUAL.keys() - columns.keys() - chosen.keys():
        if len(candidates := [header for header in likely if likely[header] == field]) == 1:
            columns[field] = candidates[0]
    if not columns:
        raise InputError(
            f"Cannot tell which of {some_of(table.headers, 12)} holds the labels in {table.file}. "
            "Use --column label=HEADER for yes or no, or --column score=HEADER for ratings."
        )
    return columns


def write_labels(
    workspace: Workspace, name: str, labels: pa.Table, *, classes: Sequence[str] = YES_OR_NO, simulated: bool = False
) -> None:
    """Stores the labels, and a set of the same name with the memes that have a class.

    A `label` is a place in `classes`. The table may also have a `split`, and then rows with nothing else.
    """
    write_set(workspace, name, labels.filter(pc.is_valid(labels["label"]))["meme_id"])
    workspace.write(f"labels/{name}.parquet", parquet_bytes(labels, {"simulated": simulated, "classes": classes}))


def class_names(workspace: Workspace, name: str) -> list[str]:
    """Returns the name of each class, in the order of their numbers."""
    return list((read_note(workspace, f"labels/{name}.parquet") or {}).get("classes", YES_OR_NO))


def are_simulated(workspace: Workspace, name: str) -> bool:
    """Tells whether the labels come from simulated annotators."""
    return bool((read_note(workspace, f"labels/{name}.parquet") or {}).get("simulated"))


def read_labels(workspace: Workspace, name: str) -> pa.Table:
    try:
        return read_parquet(workspace, f"labels/{name}.parquet")
    except FileNotFoundError:
        raise InputError(
            f"There are no labels named {name!r}. {suggest(name, names_in(workspace, 'labels'))} "
            "Add some with `memetrics labels FILE --name NAME`."
        ) from None


def labels_digest(workspace: Workspace, name: str) -> str:
    """Returns a digest that changes when the labels do, and not when the same ones are added again."""
    return digest(read_labels(workspace, name).select(LABELS.names).sort_by("meme_id").to_pydict())


def labelled_memes(
    workspace: Workspace, name: str, set_name: str | None = None, *, unclassified: bool = False
) -> pa.Table:
    """Returns the memes that have a class, sorted by id, with their labels, `group` and `boxes`.

    With `unclassified`, those that have only a score are included.
    """
    labels = within(workspace, set_name, read_labels(workspace, name)).sort_by("meme_id")
    labels = labels if unclassified else labels.filter(pc.is_valid(labels["label"]))
    memes = grouped_memes(workspace)
    memes = memes.take(pc.index_in(labels["meme_id"], memes["meme_id"]))
    return labels.append_column("group", memes["group"]).append_column("boxes", memes["boxes"])
