"""Reads users' tables of labels, as far as that can be done before the classes and the memes are known."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..storage.errors import InputError, RowError, quoted, some_of
from ..storage.files import File
from ..storage.tables import Dialect, Row, Table, normalize_header, open_table
from ..storage.tables.nested import parse_nested
from ..storage.tables.numbers import DecimalMark, parse_number
from ..storage.tables.values import is_blank
from .classes import spelling_key
from .label_sources import label_source
from .meme_fields import MEME_FIELDS
from .rejects import Reject
from .sources.names import IMAGE_ENDING
from .sources.table import RowReader
from .splits import role_of, splits_of_files

_USUAL = {"label": ("label", "class", "target", "is_funny"), "score": ("score", "bws_score", "rating")}
_LIKELY = {"label": r"labels?$|class$|^target$|^is(funny|humor)", "score": r"score$|rating$"}
_OF_LABELS = ("weight", "annotator", "answers", "by")
_FIELDS = {**MEME_FIELDS, **_USUAL, "split": ("split",), **dict.fromkeys(_OF_LABELS, ())}
_MOST_CLASSES_SUGGESTED = 20
_WITHOUT_SPLITS = "To do without splits"
_ROLE_ADVICE = "A split's name must have one of the words train, val, dev and test."


class ChoiceError(InputError):
    """A table can be read in several ways. Each comes with its purpose, and the settings that choose it."""

    def __init__(self, cause: str, choices: Mapping[str, Mapping[str, Any]]) -> None:
        super().__init__(cause)
        self.choices = choices


@dataclass(frozen=True)
class LabelRow:
    file: str
    row: Row
    meme_id: str
    spare_id: str | None
    has_own_id: bool
    """False if the id was made from the row's content."""
    image: str | None
    labels: tuple[str, ...] | None
    """The label cell's value, or those of its list. None if the cell is empty."""
    score: float | None
    split: str | None
    weight: float | None
    template: str | None = None
    caption: str | None = None
    annotator: str | None = None
    part: str | None = None
    """Its value in the column of `--by`."""

    def rejected(self, reason: str) -> Reject:
        return Reject.of(self.file, self.row, reason)


@dataclass(frozen=True)
class LabelRows:
    rows: list[LabelRow]
    rejects: list[Reject]
    header: str
    """The column that gives the classes."""
    by_score: bool
    """Whether that column holds scores."""
    notes: list[str]
    are_answers: bool = False
    """Whether a row is one person's answer."""


def likely_columns(headers: Sequence[str]) -> dict[str, str]:
    """Returns the headers that look like labels or scores, each with the field that it would fill."""
    return {
        header: field
        for field, pattern in _LIKELY.items()
        for header in headers
        if re.search(pattern, normalize_header(header))
    }


def read_label_files(
    urls: Sequence[str], chosen: Mapping[str, str], dialect: Dialect, *, prefer_score: bool
) -> LabelRows:
    """Reads one table, or one for each split. A test split's may have no labels at all."""

    if chosen.get("answers"):
        chosen = {**chosen, "label": chosen["answers"]}

    def has_labels(file: File) -> bool:
        return bool(_value_columns(opened(file, is_test=False), chosen))

    def opened(source: File | Table, *, is_test: bool) -> Table:
        if isinstance(source, Table):
            return source
        return open_table(source, _FIELDS, chosen, may_lack=[*_USUAL, *_OF_LABELS] if is_test else (), dialect=dialect)

    sources: dict[str, File | Table] = {}
    for url in urls:
        sources |= label_source(url, _FIELDS, chosen, dialect, has_labels)
    splits = splits_of_files(list(sources))
    is_test = {url: role_of(split) == "test" for url, split in splits.items()}
    tables = [opened(source, is_test=is_test.get(url, False)) for url, source in sources.items()]
    columns = {table.file: _value_columns(table, chosen) for table in tables}
    for table in tables:
        if not columns[table.file] and not (is_test.get(table.file) and any(columns.values())):
            raise _which_column(table)
    first = next(filter(None, columns.values()))
    by_score = "score" in first and ("label" not in first or (prefer_score and not chosen.get("label")))

    rows = []
    rejects = []
    parts: dict[str, str] = {}  # the first spelling of each
    for table in tables:
        reader = RowReader(table, chosen)
        if not reader.names_memes:
            raise InputError(
                f"{table.file} has no id or image column among {some_of(table.headers, 12)}. "
                "Use --column meme_id=HEADER, or --column image=HEADER."
            )
        if not (splits or "split" in table.columns or "split" in chosen):
            _require_no_hidden_splits(table, ignored=[*table.columns.values(), *columns[table.file].values()])
        headers = columns[table.file] | {field: table.columns.get(field, "") for field in ("split", "annotator", "by")}
        mark = table.decimal_mark(map(table.sampled, [headers.get("score"), table.columns.get("weight")]))
        for row in table.rows:
            cells = {field: row.cells.get(header, "") for field, header in headers.items()}
            try:
                meme_id, spare_id, image = reader.identify(row)
                score = parse_number(cells.get("score", ""), "the score", mark)
                labels = None if by_score else _values(cells.get("label", ""))
                if headers["annotator"] and not cells["annotator"]:
                    raise RowError("it names no annotator")
            except RowError as error:
                rejects.append(Reject.of(table.file, row, str(error)))
            else:
                split = _split_in(cells["split"]) or splits.get(table.file)
                weight = _weight(table, row, mark) if labels or score is not None else None
                template, caption = reader.describe(row)
                label_row = LabelRow(
                    file=table.file,
                    row=row.without_bytes(),
                    meme_id=meme_id,
                    spare_id=spare_id,
                    has_own_id="meme_id" in table.columns,
                    image=image,
                    labels=labels,
                    score=score,
                    split=split,
                    weight=weight,
                    template=template,
                    caption=caption,
                    annotator=spelling_key(cells["annotator"]) or None,
                    part=parts.setdefault(spelling_key(cells["by"]), cells["by"]) or None,
                )
                rows.append(label_row)
    if not (rows or rejects):
        raise InputError(f"{urls[0]} has no rows. Check that it is the right file.")
    if chosen.get("weight") and rows and not any(row.weight for row in rows):
        raise InputError(f"No row has a weight above 0 in {chosen['weight']!r}, so none would teach. Check --column.")
    notes = [note for table in tables for note in table.sheet.notes]
    _require_known_splits(rows, are_named_by_files=bool(splits))
    header = first["score" if by_score else "label"]
    return LabelRows(_without_placeholders(rows), rejects, header, by_score, notes, bool(chosen.get("annotator")))


def _require_no_hidden_splits(table: Table, ignored: Collection[str]) -> None:
    """To pass over a column of splits for its header would mix the test split into training."""
    for header in (header for header in table.headers if header not in ignored):
        values = set(table.sampled(header))
        if len(values) > _MOST_CLASSES_SUGGESTED or any(map(IMAGE_ENDING.search, values)):
            continue
        roles = set(map(role_of, values))
        if len(roles) > 1 and None not in roles:
            choices = {"To follow them": {"columns": {"split": header}}, _WITHOUT_SPLITS: {"columns": {"split": ""}}}
            raise ChoiceError(f"{header!r} seems to hold splits: {some_of(sorted(values))}.", choices)


def _require_known_splits(rows: Sequence[LabelRow], *, are_named_by_files: bool) -> None:
    """To ignore the column would mix a test split into training, and to skip its rows would change that split."""
    unclear = sorted(split for split in {row.split for row in rows} if split and not role_of(split))
    if not unclear:
        return
    first = next(row for row in rows if row.split in unclear)
    cause = (
        f"Cannot tell what the split {some_of(unclear)} is for ({first.file}, line {first.row.line}). {_ROLE_ADVICE}"
    )
    if are_named_by_files:
        raise InputError(f"{cause} Rename it.")
    raise ChoiceError(f"{cause} Rename it.", {_WITHOUT_SPLITS: {"columns": {"split": ""}}})


def _weight(table: Table, row: Row, mark: DecimalMark | None) -> float | None:
    """Returns the row's weight, if the table has any. A bad one stops all, since to guess it would bias every fit."""
    header = table.columns.get("weight")
    if not header:
        return None
    cell = row.cells.get(header, "")
    try:
        weight = parse_number(cell, "the weight", mark)
        if weight is None:
            raise RowError("the weight is absent")
        if weight < 0:
            raise RowError(f"the weight is negative: {quoted(cell)}")
    except RowError as error:
        raise InputError(
            f"{table.file}, line {row.line}: {error}. Give each labelled row a plain number of 0 or more in "
            f"{header!r}, or leave out --column weight."
        ) from None
    return weight


def _without_placeholders(rows: list[LabelRow]) -> list[LabelRow]:
    """Takes away the labels of a test split in which all are -1, as Hugging Face's data sets write hidden ones."""
    tests = {split for split in {row.split for row in rows} if split and role_of(split) == "test"}
    hidden = tests - {row.split for row in rows if row.labels != ("-1",)}
    return [replace(row, labels=None) if row.split in hidden else row for row in rows] if hidden else rows


def _split_in(cell: str) -> str | None:
    return None if is_blank(cell) else cell.lower()


def _values(cell: str) -> tuple[str, ...] | None:
    nested = parse_nested(cell)
    if nested is None:
        return (cell,) if cell else None
    if isinstance(nested, dict) or any(isinstance(each, list | dict) for each in nested):
        raise RowError(f"the label is {quoted(cell)}; name the field inside it, as in --column label=HEADER.KEY")
    return tuple(str(each) for each in nested if each is not None)


def _value_columns(table: Table, chosen: Mapping[str, str]) -> dict[str, str]:
    columns = {field: header for field, header in table.columns.items() if field in _USUAL}
    likely = likely_columns([header for header in table.headers if header not in table.columns.values()])
    for field in _USUAL.keys() - columns.keys() - chosen.keys():
        candidates = [header for header in likely if likely[header] == field]
        if len(candidates) == 1:
            columns[field] = candidates[0]
    return columns


def _which_column(table: Table) -> ChoiceError:
    """Returns the error for a table without a usual header. It offers the columns that hold a few short words."""
    values = defaultdict(set)
    for row in table.rows:
        for header in row.cells.keys() - table.columns.values():
            values[header].add(str(row.cells[header]))
    choices = {
        f"For {header!r} ({some_of(sorted(values[header]), 3)})": {"columns": {"label": header}}
        for header in table.headers
        if 0 < len(values[header]) <= _MOST_CLASSES_SUGGESTED
        and not re.match(r"column \d|Unnamed: ", header)
        and normalize_header(header) not in map(normalize_header, MEME_FIELDS["caption"])
    }
    return ChoiceError(
        f"Cannot tell which of {some_of(table.headers, 12)} holds the labels in {table.file}. "
        "Use --column label=HEADER for classes, or --column score=HEADER for ratings.",
        choices,
    )
