"""Which columns of a best-worst file hold what. A row may hold several tuples."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...storage.errors import InputError, some_of, suggest
from ...storage.tables import match_columns, normalize_header

_SINGLE = {
    "annotator": ("annotator", "annotator_id", "worker_id", "worker", "prolific_pid", "participant", "participant_id",
                  "uuid", "subject", "subject_id", "rater", "respondent", "user", "user_id"),
    "assignment": ("assignment", "assignment_id"),
    "status": ("assignment_status",),
    "reject": ("reject", "rejected"),
    "seconds": ("work_time_in_seconds", "seconds"),
    "seconds_per_question": ("seconds_per_question",),
    "failed_check": ("failed_check",),
    "adaptive": ("adaptive",),
    "simulated": ("simulated",),
}  # fmt: skip
_ENDINGS = ("", "item", "id", "choice", "option", "word", "position", "meme", "humorous", "funny")
# The usual stems of numbered columns, the most telling first.
_STEMS = {
    "best": [word + ending for word in ("best", "most", "funniest") for ending in _ENDINGS],
    "worst": [word + ending for word in ("worst", "least") for ending in _ENDINGS],
    "understanding": ["understanding", "understood", "understand"],
    "anchor": ["anchor", "anchors", "humoranchor"],
    "item": [
        "item",
        "itemid",
        "memeid",
        "id",
        "meme",
        "option",
        "choice",
        "alternative",
        "stimulus",
        "word",
        "text",
        "",
    ],
}


@dataclass(frozen=True)
class TupleColumns:
    items: list[str]
    best: str
    worst: str
    understanding: list[str]
    anchors: list[list[str]]


@dataclass(frozen=True)
class Layout:
    tuples: list[TupleColumns]
    single: dict[str, str]

    @property
    def questions(self) -> int:
        """How many questions a row answers. The paper's task has 27."""
        return sum(1 + len(each.understanding) + len(each.anchors) for each in self.tuples)


def expected_headers(chosen: Mapping[str, str]) -> list[str]:
    numbered = [f"{stem}{number}" for stem in _STEMS["item"][:-1] for number in (1, 2)]
    named = [header for value in chosen.values() for header in value.split(",")]
    return [*_STEMS["best"], *_STEMS["worst"], *numbered, *named, *(name for each in _SINGLE.values() for name in each)]


def find_layout(headers: Sequence[str], chosen: Mapping[str, str], file: str) -> Layout:
    chosen = dict(chosen)
    if numbered := sorted((field for field in chosen if re.fullmatch(r"item\d+", field)), key=_numbers):
        chosen["item"] = ",".join(chosen.pop(field) for field in numbered)
    for field in chosen.keys() - _SINGLE.keys() - _STEMS.keys():
        raise InputError(f"--column names the unknown field {field!r}. {suggest(field, [*_SINGLE, *_STEMS])}")
    single = match_columns(headers, _SINGLE, {field: chosen[field] for field in chosen.keys() & _SINGLE}, file)
    found = {field: _named(chosen[field], headers, file) for field in _STEMS if field in chosen}
    for field in [field for field in _STEMS if field not in found]:
        taken = {*single.values(), *(header for each in found.values() for header in each)}
        found[field] = _usual(field, [header for header in headers if header not in taken])
    for field in ("best", "worst", "item"):
        if not found[field]:
            raise InputError(
                f"Cannot tell which of {some_of(headers, 12)} holds the {field} in {file}. "
                f"Use --column {field}=HEADER, with commas between several or * for a number."
            )
    return Layout(_tuples(found, file), single)


def _named(value: str, headers: Sequence[str], file: str) -> list[str]:
    """Returns the headers that `value` lists, with commas between them. A * stands for numbers or a letter."""
    named = []
    for name in [value] if value in headers else filter(None, map(str.strip, value.split(","))):
        pattern = re.compile(r"(\d+|[a-z])".join(map(normalize_header, name.split("*"))))
        matches = [name] if name in headers else [each for each in headers if pattern.fullmatch(normalize_header(each))]
        if not matches:
            raise InputError(f"{file} has no column {name!r}. {suggest(name, headers)}")
        named += sorted(matches, key=_numbers)
    return named


def _usual(field: str, headers: Sequence[str]) -> list[str]:
    families: dict[str, list[str]] = {}
    for header in sorted(headers, key=_numbers):
        families.setdefault(_stem(header), []).append(header)
    if field == "item":
        families = {stem: family for stem, family in families.items() if len(family) > 1}
    usual = next((families[stem] for stem in _STEMS[field] if stem in families), [])
    return usual or (next(iter(families.values())) if field == "item" and len(families) == 1 else [])


def _stem(header: str) -> str:
    """Strips a header of its numbering: `Input.item2_1`, `Item 3`, `ItemA` and `item_a` all give `item`."""
    bare = re.sub(r"^(?i:input|answer)\.", "", header)
    return re.sub(r"\d+", "", normalize_header(re.sub(r"(^|[\W_])[A-Ha-h]$|(?<=[a-z])[A-H]$", "", bare)))


def _numbers(header: str) -> tuple[list[int], str]:
    return [int(number) for number in re.findall(r"\d+", header)], header.casefold()


def _tuples(found: Mapping[str, list[str]], file: str) -> list[TupleColumns]:
    count, items, understanding = len(found["best"]), found["item"], found["understanding"]
    size = len(items) // count
    anchors = _anchors_by_item(found["anchor"], len(items))
    if (
        len(found["worst"]) != count
        or len(items) % count
        or len(understanding) not in (0, len(items))
        or len(anchors) not in (0, len(items))
    ):
        counts = "; ".join(f"{field}: {some_of(headers, 4)}" for field, headers in found.items() if headers)
        raise InputError(f"The columns of {file} do not divide into tuples ({counts}). Name them with --column.")
    spans = [slice(start, start + size) for start in range(0, len(items), size)]
    return [
        TupleColumns(items[span], best, worst, understanding[span], anchors[span])
        for span, best, worst in zip(spans, found["best"], found["worst"], strict=True)
    ]


def _anchors_by_item(headers: list[str], items: int) -> list[list[str]]:
    """Splits the headers by all but their last number, since MTurk omits boxes that nobody filled. Else evenly."""
    by_item = [list(same) for _, same in groupby(headers, lambda header: _numbers(header)[0][:-1])]
    if len(by_item) == items or not headers:
        return by_item
    each = len(headers) // items
    return [headers] if len(headers) % items else [headers[at : at + each] for at in range(0, len(headers), each)]
