"""Reads best-worst files, whichever way they give their answers."""

import logging
import random
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from ...analysis.bws.judgments import NOT_ENGLISH, UNDERSTANDING, Judgments, judgments_of
from ...corpus.rejects import Reject
from ...storage.errors import InputError, RowError, quoted
from ...storage.files import absolute
from ...storage.tables import Dialect, Row, normalize_header, read_sheet
from ...storage.tables.numbers import DecimalMark, parse_number, settled_mark
from ...storage.tables.values import parse_flag, parse_id, require_unrounded
from .answer_styles import AnswerStyle
from .forms import EXPECTED_HEADERS, in_plain_form
from .forms.answers import Answers
from .forms.tuple_files import with_tuples
from .layout import Layout, TupleColumns, expected_headers, find_layout
from .misspellings import require_no_gap, require_no_hidden_item
from .store import Record
from .words import typed_anchors

log = logging.getLogger(__name__)

LINE = "line "
"""Starts the name of an assignment that is known only by its row."""
_UNDERSTANDING = {normalize_header(each): each for each in UNDERSTANDING} | {
    "yes": "understood",
    "no": "not_understood",
    "nie": NOT_ENGLISH,
    "notinenglish": NOT_ENGLISH,
}


@dataclass(frozen=True)
class JudgmentFile:
    records: list[tuple[Row, Record]]
    """Every readable judgment with its row. Those of rejected assignments are included, and marked."""
    rejects: list[Reject]
    odd: dict[str, int]
    """Counts of judgments, by what is unusual about them and what became of them."""

    @property
    def accepted(self) -> list[Record]:
        return [record for _, record in self.records if not record.rejected]

    @property
    def odd_notes(self) -> list[str]:
        return [f"{count:,} judgments {what}." for what, count in self.odd.items()]

    @property
    def notes(self) -> list[str]:
        return [*self.odd_notes, *map(str, self.rejects[:5])]


def read_judgments(
    path: str | Path,
    columns: Mapping[str, str] | None = None,
    *,
    answers: AnswerStyle | None = None,
    map: Mapping[str, str] | None = None,
    tuples: str | Path | None = None,
    encoding: str | None = None,
    decimal: DecimalMark | None = None,
) -> Judgments:
    """Reads a best-worst file for `memetrics.analysis.bws`. Odd rows are logged as warnings.

    Args:
        path: A table's path or URL.
        columns: The header of each field that is not found by its name, as with `--column`.
        answers: How best and worst are given: as `items`, as `positions`, or as items beside columns that list only
            the `unchosen`. By default it is told from the file.
        map: Which code marks the `best` item and which the `worst`, as in `{"2": "best", "1": "worst"}`.
        tuples: A table of the tuples, if the answers give only their ids.
        encoding: The text's encoding. By default it is told from the bytes.
        decimal: The decimal mark, `point` or `comma`, if the times leave it open.

    >>> read_judgments("judgments.csv")
    <... judgments of 12 items>
    """
    shown = absolute(tuples) if tuples else None
    file = read_file(absolute(path), columns or {}, answers, map or {}, shown, Dialect(encoding, decimal))
    for note in file.notes:
        log.warning("%s", note)
    return judgments_of(file.accepted)


def read_file(
    url: str,
    chosen: Mapping[str, str],
    style: AnswerStyle | None,
    codes: Mapping[str, str],
    tuples: str | None,
    dialect: Dialect,
) -> JudgmentFile:
    sheet = read_sheet(url, [*expected_headers(chosen), *EXPECTED_HEADERS], dialect.encoding)
    for note in sheet.notes:
        log.warning("%s", note)
    answers = Answers(url, sheet.headers, [row.without_bytes() for row in sheet.rows], chosen, codes, style)
    if not answers.rows:
        raise InputError(f"{url} has no rows. Check that it is the right file.")
    answers = in_plain_form(with_tuples(answers, tuples, dialect) if tuples else answers)
    if answers.codes:
        raise InputError(f"--map is for files that mark each item with a code, and {url} does not. Leave it out.")
    rows = answers.rows
    layout = find_layout(answers.headers, answers.chosen, url)
    if not layout.items_were_listed:
        items = [header for each in layout.tuples for header in each.items]
        require_no_hidden_item(items, answers.headers, layout.unused, rows, url)
    reader = _Reader(layout, rows, answers.style, url, dialect)
    records = []
    rejects = []
    for row in rows:
        for columns in layout.tuples:
            if columns is layout.tuples[0] or any(header in row.cells for header in columns.items):
                try:
                    records.append((row, reader.record(row, columns)))
                except RowError as error:
                    rejects.append(Reject.of(url, row, str(error)))
    accepted = [record for _, record in records if not record.rejected]
    odd = {
        "repeat an item in their tuple, and count": sum(len(set(each.items)) < len(each.items) for each in accepted),
        "have one item as best and worst, and count": sum(
            each.items[each.best] == each.items[each.worst] for each in accepted
        ),
        "are of rejected assignments, and are left out": len(records) - len(accepted),
        "cannot be read, and are left out": len(rejects),
    }
    file = JudgmentFile(records, rejects, {what: count for what, count in odd.items() if count})
    if len(rejects) > len(records) or not records:
        raise InputError("\n".join([f"{url} has too few usable judgments. Check --column and --answers.", *file.notes]))
    return file


class _Reader:
    def __init__(
        self, layout: Layout, rows: Sequence[Row], style: AnswerStyle | None, url: str, dialect: Dialect
    ) -> None:
        self._layout = layout
        named = [header for each in layout.tuples for header in (*each.items, each.best, each.worst)]
        cells = _distinct_cells(rows, named)
        require_unrounded(cells, url)
        self._spellings = _spellings(cells)
        self._parse_id = cache(parse_id)
        times = map(layout.single.get, ("seconds", "seconds_per_question"))
        self._mark = dialect.decimal or settled_mark(
            (_distinct_cells(rows, [header]) for header in times if header), url
        )
        self._order = random.Random(0)
        answers = [
            ([self._lenient(row.cells.get(header, "")) for header in columns.items], columns, row.cells[header])
            for row in rows[:: max(1, len(rows) // 5000)]
            for columns in layout.tuples
            for header in (columns.best, columns.worst)
            if header in row.cells and not row.problem
        ]
        numbers = Counter(self._lenient(answer) for *_, answer in answers)
        self._first = 0 if numbers["0"] > numbers[str(len(layout.tuples[0].items))] else 1
        self._style = style or self._guess_style(answers, url)
        for columns in layout.tuples if self._style == "positions" and not layout.items_were_listed else ():
            require_no_gap(columns.items, url)

    def _item(self, text: str) -> str:
        return self._parse_id(self._spellings.get(text, text))

    def _lenient(self, text: str) -> str:
        try:
            return self._item(text)
        except RowError:
            return text

    def _guess_style(self, answers: Sequence[tuple[list[str], TupleColumns, str]], url: str) -> AnswerStyle:
        answers = [(items, columns, self._lenient(answer)) for items, columns, answer in answers]
        as_items = [items.index(answer) if answer in items else None for items, _, answer in answers]
        as_positions = [self._position(answer, columns) for _, columns, answer in answers]
        items_fit, positions_fit = (len(answers) - places.count(None) for places in (as_items, as_positions))
        if items_fit == positions_fit and 2 * items_fit > len(answers) and as_items != as_positions:
            raise InputError(f"The answers in {url} could be items or positions. Say which with --answers.")
        if 2 * max(items_fit, positions_fit) >= len(answers):
            return "items" if items_fit >= positions_fit else "positions"
        options = {item for items, *_ in answers for item in items}
        if 2 * sum(answer in options for *_, answer in answers) >= len(answers):
            return "unchosen"
        raise InputError(
            f"Answers in {url} such as {quoted(answers[0][2])} are neither their row's items nor positions. "
            "Check --column. If the item columns list only those not chosen, give --answers unchosen."
        )

    def _position(self, answer: str, columns: TupleColumns) -> int | None:
        """Returns the position, from 0, that `2`, `B` or the header of an item's column stands for."""
        if re.fullmatch(r"[0-9]{1,3}", answer):
            place = int(answer) - self._first
        elif re.fullmatch(r"[A-Za-z]", answer):
            place = ord(answer.lower()) - ord("a")
        else:
            names = [normalize_header(header.removeprefix("Input.")) for header in columns.items]
            name = normalize_header(answer)
            place = names.index(name) if name in names else -1
        return place if 0 <= place < len(columns.items) else None

    def record(self, row: Row, columns: TupleColumns) -> Record:
        if row.problem:
            raise RowError(row.problem)
        slots = [slot for slot, header in enumerate(columns.items) if header in row.cells]
        items = [self._item(row.cells[columns.items[slot]]) for slot in slots]
        for header in (columns.best, columns.worst):
            if header not in row.cells:
                raise RowError(f"{quoted(header)} is empty")
        chosen = [self._item(row.cells[columns.best]), self._item(row.cells[columns.worst])]
        if self._style == "unchosen":
            # The order shown is lost. A random one keeps the test from taking the file's order for a habit.
            items = self._order.sample(items + chosen, len(items) + 2)
            slots = []
        best, worst = (self._place(answer, items, slots, columns) for answer in chosen)
        if len(set(items)) < 2:
            raise RowError("its tuple has fewer than two different items")
        return Record(items=items, best=best, worst=worst, **self._looks(row, columns, slots), **self._sitting(row))

    def _place(self, answer: str, items: list[str], slots: list[int], columns: TupleColumns) -> int:
        if self._style != "positions":
            if answer not in items:
                raise RowError(f"the answer {quoted(answer)} is not among its items")
            return items.index(answer)
        slot = self._position(answer, columns)
        if slot is None or slot not in slots:
            raise RowError(f"the answer {quoted(answer)} is not a position from {self._first} in its tuple")
        return slots.index(slot)

    def _looks(self, row: Row, columns: TupleColumns, slots: list[int]) -> dict[str, Any]:
        if not (columns.understanding or columns.anchors):
            return {}
        understanding = []
        anchors = []
        for slot in slots:
            said = row.cells.get(columns.understanding[slot], "") if columns.understanding else ""
            if said and normalize_header(said) not in _UNDERSTANDING:
                raise RowError(f"{quoted(said)} is not one of {', '.join(UNDERSTANDING)}")
            typed = " ".join(row.cells.get(header, "") for header in (columns.anchors[slot] if columns.anchors else ()))
            is_foreign = typed.strip().upper() == "NIE"
            understanding.append(NOT_ENGLISH if is_foreign else _UNDERSTANDING.get(normalize_header(said)))
            anchors.append([] if is_foreign else typed_anchors(typed))
        return {"understanding": understanding, "anchors": anchors}

    def _sitting(self, row: Row) -> dict[str, Any]:
        cells = {field: row.cells[header] for field, header in self._layout.single.items() if header in row.cells}
        seconds = parse_number(cells.get("seconds_per_question", ""), "the time", self._mark)
        total = parse_number(cells.get("seconds", ""), "the time", self._mark) if seconds is None else None
        if total is not None:
            seconds = total / self._layout.questions
        annotator = self._lenient(cells.get("annotator", "")) or None
        several = f"{LINE}{row.line}" if len(self._layout.tuples) > 1 else None
        flags = ("failed_check", "adaptive", "simulated")
        return {
            "annotator": annotator,
            "assignment": f"{annotator}:{self._lenient(cells['assignment'])}" if "assignment" in cells else several,
            "seconds": seconds,
            # Any mark in MTurk's Reject column rejects.
            "rejected": cells.get("status", "").casefold() == "rejected"
            or cells.get("reject", "0").casefold() not in ("0", "false", "no"),
            **{flag: bool(parse_flag(cells[flag], flag)) for flag in flags if flag in cells},
        }


def _distinct_cells(rows: Sequence[Row], headers: Sequence[str]) -> Collection[str]:
    cells = (row.cells.get(header) for row in rows if not row.problem for header in headers)
    return dict.fromkeys(filter(None, cells))


def _spellings(cells: Collection[str]) -> dict[str, str]:
    """Gives one spelling to items that differ only in their kind of space or of accent: the plain one, if any is."""
    first: dict[str, str] = {}
    plain = {cell: " ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells}
    return {cell: key if key in cells else first.setdefault(key, cell) for cell, key in plain.items()}
