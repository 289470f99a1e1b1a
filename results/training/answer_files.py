"""Reads a file of predictions that were made elsewhere: a class for each meme, or probabilities."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...analysis.learning.predictions import as_columns, two_columns
from ...corpus.label_files import LabelRow
from ...corpus.label_matching import match_memes
from ...corpus.labels import YES_OR_NO
from ...corpus.meme_fields import MEME_FIELDS
from ...corpus.memes import Corpus
from ...corpus.sources.table import RowReader
from ...storage.errors import InputError, RowError, quoted, some_of
from ...storage.tables import Dialect, Row, Table, normalize_header, open_table
from ...storage.tables.numbers import parse_number
from ...storage.tables.values import parse_flag
from .class_matching import match_classes

_PROBABILITY = ("probability", "proba", "prob", "p")
_ANSWER = ("prediction", "predicted", "pred", "predicted_label", "predicted_class", "y_pred", "answer", "class")
_FIELDS = {
    "meme_id": MEME_FIELDS["meme_id"],
    "image": MEME_FIELDS["image"],
    "probability": _PROBABILITY,
    "answer": _ANSWER,
}
_ROUNDING = 0.02


@dataclass(frozen=True)
class AnswerFile:
    predictions: pd.DataFrame
    """A `meme_id` and probabilities, sorted by id."""
    note: str
    """Which columns were read."""


def read_answer_file(
    corpus: Corpus,
    url: str,
    classes: list[str],
    *,
    chosen: Mapping[str, str],
    renaming: Mapping[str, str],
    id_prefix: str,
    dialect: Dialect,
) -> AnswerFile:
    """Refuses the whole file for one bad row, since a score without the hard rows would be too high."""
    table = open_table(url, _FIELDS, chosen, dialect=dialect)
    rows = _with_their_memes(corpus, table, chosen, id_prefix)
    headers = [] if chosen.get("probability") == "" else _probability_headers(table, classes)
    answer = table.columns.get("answer") or _label_column(table, chosen)
    if headers:
        probabilities = _probabilities(table, rows, headers)
        if answer:
            _require_agreement(rows, probabilities, _classes(rows, answer, classes, renaming), answer)
        elif len(headers) == 1:
            _require_no_confidences(table, rows, probabilities, headers[0])
        note = f"The probabilities come from {some_of(headers)}"
        note += f", as that of the class {quoted(classes[1])}." if len(headers) == 1 else "."
    elif answer:
        probabilities = _classes(rows, answer, classes, renaming)
        note = f"The classes come from {answer!r}. Without probabilities, AUROC says little."
    else:
        of_probabilities = "Give each class's probability in a column probability_CLASS"
        if len(classes) == 2:
            of_probabilities = f"Name that of {quoted(classes[1])}'s probability with --column probability=HEADER"
        raise InputError(
            f"Cannot tell which column of {table.file} has the predictions: {some_of(table.headers, 12)}. "
            f"{of_probabilities}, or name that of the predicted class with --column answer=HEADER."
        )
    predictions = pd.DataFrame({"meme_id": [row.meme_id for row in rows], **as_columns(probabilities)})
    return AnswerFile(predictions.sort_values("meme_id", ignore_index=True), note)


def _label_column(table: Table, chosen: Mapping[str, str]) -> str | None:
    """Returns the column `label` if nothing else could be the prediction. Beside one, it is usually the truth."""
    unread = [header for header in table.headers if header not in table.columns.values()]
    is_alone = "probability" not in table.columns and list(map(normalize_header, unread)) == ["label"]
    return unread[0] if is_alone and "answer" not in chosen else None


def _require_no_confidences(table: Table, rows: Sequence[LabelRow], probabilities: np.ndarray, header: str) -> None:
    """Many libraries write the predicted `label` with its own probability, which is never below a half."""
    labels = [each for each in table.headers if normalize_header(each) == "label"]
    if labels and probabilities[:, 1].min() >= 0.5 and len({row.row.cells.get(labels[0]) for row in rows}) > 1:
        raise InputError(
            f"In {table.file}, {header!r} is never below 0.5, so it may be the confidence in {labels[0]!r}. If so, add "
            f"`--column answer={labels[0]} --column probability=`. If not, delete the column {labels[0]!r}."
        )


def _with_their_memes(corpus: Corpus, table: Table, chosen: Mapping[str, str], id_prefix: str) -> list[LabelRow]:
    reader = RowReader(table, chosen)
    if not reader.names_memes:
        raise InputError(
            f"{table.file} has no id column among {some_of(table.headers, 12)}. Use --column meme_id=HEADER."
        )
    rows = []
    for row in table.rows:
        try:
            meme_id, spare_id, image = reader.identify(row)
        except RowError as error:
            raise _bad_row(table.file, row, str(error)) from None
        rows.append(
            LabelRow(table.file, row, meme_id, spare_id, "meme_id" in table.columns, image, None, None, None, None)
        )
    if not rows:
        raise InputError(f"{table.file} has no rows. Check that it is the right file.")

    matched = match_memes(corpus, rows, id_prefix, chosen)
    removed = set(corpus.amendments.removed.to_pylist())
    unknown = [each for each in matched.unknown if each not in removed]
    if unknown:
        raise InputError(
            f"{table.file} answers for {len(unknown):,} memes that the workspace does not have: {some_of(unknown)}. "
            "Check --id-prefix and --column meme_id, or delete those rows."
        )
    if matched.rejects:
        raise InputError(f"{matched.rejects[0]}. Mend it, or check --column.")
    lines: dict[str, int] = {}
    for each in matched.rows:
        if each.meme_id in lines:
            raise _bad_row(table.file, each.row, f"line {lines[each.meme_id]} answers for {quoted(each.meme_id)} too")
        lines[each.meme_id] = each.row.line
    return matched.rows


def _probability_headers(table: Table, classes: list[str]) -> list[str]:
    """Returns a header for each class or, with two, the one header of the second's probability. It may find none."""
    if "probability" in table.columns and len(classes) == 2:
        return [table.columns["probability"]]
    by_name = {normalize_header(header): header for header in table.headers}
    for word in _PROBABILITY:
        headers = [by_name.get(word + normalize_header(name), "") for name in classes]
        if all(headers):
            return headers
        if len(classes) == 2 and headers[1]:
            return headers[1:]
    return []


def _probabilities(table: Table, rows: Sequence[LabelRow], headers: list[str]) -> np.ndarray:
    mark = table.decimal_mark(map(table.sampled, headers))
    values = np.empty((len(rows), len(headers)))
    for place, row in enumerate(rows):
        for column, header in enumerate(headers):
            cell = row.row.cells.get(header, "")
            try:
                value = parse_number(cell, repr(header), mark)
            except RowError as error:
                raise _bad_row(row.file, row.row, str(error)) from None
            if value is None or not 0 <= value <= 1:
                raise _bad_row(
                    row.file, row.row, f"{header!r} is {quoted(cell)}, where a probability from 0 to 1 should be"
                )
            values[place, column] = value
        if len(headers) > 1 and abs(values[place].sum() - 1) > _ROUNDING:
            raise _bad_row(row.file, row.row, f"its probabilities add up to {values[place].sum():.3g}, not to 1")
    return two_columns(values[:, 0]) if len(headers) == 1 else values


def _classes(rows: Sequence[LabelRow], header: str, classes: list[str], renaming: Mapping[str, str]) -> np.ndarray:
    """Returns a probability of 1 for each row's class."""
    names = []
    for row in rows:
        cell = row.row.cells.get(header, "")
        if not cell:
            raise _bad_row(row.file, row.row, f"{header!r} is empty")
        names.append(cell if cell in renaming else _as_class(cell, classes))
    places, answered = pd.factorize(pd.Series(names))
    return np.asarray(match_classes(list(answered), classes, renaming)[places])


def _as_class(cell: str, classes: list[str]) -> str:
    if tuple(classes) != YES_OR_NO:
        return cell
    try:
        flag = parse_flag(cell, "the answer")
    except RowError:
        return cell
    return cell if flag is None else YES_OR_NO[flag]


def _require_agreement(rows: Sequence[LabelRow], probabilities: np.ndarray, answers: np.ndarray, header: str) -> None:
    """They differ if the model has a threshold of its own, or if the probability is that of the other class."""
    differing = np.flatnonzero((probabilities * answers).sum(axis=1) < probabilities.max(axis=1) - _ROUNDING)
    if len(differing):
        first = rows[differing[0]]
        raise InputError(
            f"In {len(differing):,} rows of {first.file}, such as line {first.row.line}, {header!r} is not the class "
            "with the highest probability. Add `--column probability=` to score the classes, or `--column answer=` to "
            "score the probabilities."
        )


def _bad_row(file: str, row: Row, problem: str) -> InputError:
    return InputError(f"{file}, line {row.line}: {problem}. Mend it, or check --column.")
