"""Labels that several people gave: a row for each person's answer, or a list of answers in one cell."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from ..storage.errors import InputError, quoted, some_of
from ..storage.tables.values import parse_flag
from .classes import parsed_values
from .label_files import ChoiceError, LabelRow, LabelRows

SHARE_OF_SLIPS = 0.01
"""Up to this share of the memes may be repeated or disputed by mistake."""
_SEPARATOR = re.compile(r"\s*[,;|]\s*")
"""Between the values of a list that is written as text."""
_NUMBER_WITH_COMMA = re.compile(r"\d+,\d+")


@dataclass(frozen=True, slots=True)
class Tally:
    """All the answers for one meme."""

    answers: tuple[float, ...]
    """Each is the number of a class, or a rating."""

    @property
    def majority(self) -> int | None:
        """The class with the most answers. A tie has none."""
        (first, most), *others = Counter(self.answers).most_common(2)
        return None if others and others[0][1] == most else int(first)

    def share(self, number: int) -> float:
        return self.answers.count(number) / len(self.answers)


def with_a_row_for_each_answer(file: LabelRows, chosen: Mapping[str, str]) -> LabelRows:
    """Takes lists of answers apart, if the cells hold those. A list of a meme's classes never names one twice."""
    if file.by_score:
        return file
    cells = [row.labels for row in file.rows if row.labels]
    surely_lists = [_listed(cell) for cell in cells if not _NUMBER_WITH_COMMA.fullmatch(cell[0])]
    if not (chosen.get("answers") or _repeat_values(file.header, surely_lists)):
        return file
    if file.are_answers:
        raise InputError(
            f"{file.header!r} holds lists, and one person gives one answer. Use --column label={file.header}.0 for the "
            "first of each, or leave out --column annotator."
        )
    rows = []
    for row in file.rows:
        rows += [replace(row, labels=(each,)) for each in _listed(row.labels)] if row.labels else [row]
    return replace(file, rows=rows, are_answers=True)


def _listed(cell: Sequence[str]) -> Sequence[str]:
    return _SEPARATOR.split(cell[0]) if len(cell) == 1 else cell


def _repeat_values(header: str, lists: Sequence[Sequence[str]]) -> bool:
    repeating = [each for each in lists if len(set(each)) < len(each)]
    if len(repeating) <= SHARE_OF_SLIPS * len(lists):
        return False
    values = {value for each in lists for value in each}
    are_yes_or_no = parsed_values(parse_flag, values).keys() == values
    if are_yes_or_no and len(set(map(len, lists))) == 1:
        raise ChoiceError(
            f"{header!r} holds lists such as [{some_of(repeating[0])}]. They may be several people's answers, or a yes "
            "or no for each of several classes.",
            {
                "As people's answers": {"columns": {"label": "", "answers": header}},
                "For the first of each list": {"columns": {"label": f"{header}.0"}},
            },
        )
    return True


def require_one_answer_each(rows: Sequence[LabelRow]) -> None:
    """A second answer would be a second vote. Without annotators, a second row of answers may be a repeat too."""
    first: dict[tuple[str, str | None, str | None], LabelRow] = {}
    repeats = []
    for row in rows:
        if row.labels or row.score is not None:
            earlier = first.setdefault((row.meme_id, row.annotator, row.part), row)
            if earlier.row is not row.row:
                repeats.append((earlier, row))
    if not repeats:
        return
    earlier, row = repeats[0]
    who = f"{quoted(row.annotator)} answered" if row.annotator else "There is a list of answers"
    raise InputError(
        f"{who} twice for the meme {quoted(row.meme_id)} ({earlier.file}, line {earlier.row.line}, and "
        f"{row.file}, line {row.row.line}). There are {len(repeats):,} such repeats. Keep one answer for each person "
        "and meme, or check the columns of the annotator and of the id."
    )


def by_meme(rows: Sequence[LabelRow]) -> dict[str, list[LabelRow]]:
    found = defaultdict(list)
    for row in rows:
        found[row.meme_id].append(row)
    return found


def mean_ratings(rows: Sequence[LabelRow]) -> list[LabelRow]:
    """Returns one row for each meme, with the mean of its ratings."""
    means = []
    for own in by_meme(rows).values():
        ratings = [row.score for row in own if row.score is not None]
        means.append(replace(own[0], score=fmean(ratings) if ratings else None))
    return means
